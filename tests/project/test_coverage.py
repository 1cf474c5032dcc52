"""How much of TensorFlow is implemented, and what users are told about the rest."""

import os
import subprocess
import sys

import pytest

import tensorbrook as tf
from tools.public_api import counted_names, missing_names, namespaces

LIBRARY = """
    math nn linalg image signal random strings sparse ragged sets lookup bitwise debugging
    dtypes nest
"""
NOT_HERE = "is part of TensorFlow, but tensorbrook does not implement it"


@pytest.mark.parametrize("path", ["tf", *(f"tf.{name}" for name in LIBRARY.split())])
def test_nine_tenths_of_the_namespace_exist(path, real_tf):
    missing = missing_names(real_tf, path)
    assert len(missing) <= 0.1 * len(counted_names(real_tf, path)), missing


def test_generated_files_are_current(pytestconfig):
    # In a new process, since both libraries gain attributes as other tests use them.
    program = """
import tensorflow as real_tf
from tensorbrook._src.missing import NAMES_FILE
from tools import compatibility, tensorflow_names
assert compatibility.PAGE.read_text() == compatibility.render(real_tf), "the compatibility page"
assert NAMES_FILE.read_text() == tensorflow_names.render(real_tf), "the list of names"
"""
    command = [sys.executable, "-c", program]
    process = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert process.returncode == 0, f"Run `make generate`.\n{process.stderr}"


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("tf", "tpu"),
        ("tf.linalg", "LinearOperatorCirculant"),
        ("tf.raw_ops", "TPUReplicateMetadata"),
    ],
)
def test_missing_name_is_called_tensorflows(module, name):
    owner = namespaces()[module]
    assert not hasattr(owner, name)
    with pytest.raises(AttributeError, match=f"{module}.{name} {NOT_HERE}"):
        getattr(owner, name)
    with pytest.raises(ImportError, match=f"{module}.{name} {NOT_HERE}"):
        exec(f"from {owner.__name__} import {name}")


@pytest.mark.parametrize("owner", [tf, tf.nn, tf.nest, tf.raw_ops])
@pytest.mark.parametrize("name", ["typo", "__wrapped__", "a.b", ""])
def test_other_names_get_pythons_usual_error(owner, name):
    with pytest.raises(AttributeError, match="has no attribute"):
        getattr(owner, name)


@pytest.mark.parametrize("path", list(namespaces())[1:])
def test_public_module_is_listed_by_its_parent(path):
    """Only then do editors, type checkers and `dir` see it."""
    parent, _, name = path.rpartition(".")
    assert name in dir(namespaces()[parent])


def test_each_module_can_be_imported_first(tmp_path):
    """An import cycle shows only when a module is imported before the others."""
    script = """
import importlib, pkgutil, sys, tensorbrook
for module in list(pkgutil.walk_packages(tensorbrook.__path__, "tensorbrook.")):
    for name in [name for name in sys.modules if name.startswith("tensorbrook")]:
        del sys.modules[name]
    importlib.import_module(module.name)
"""
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path)}
    process = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | bytecode, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
