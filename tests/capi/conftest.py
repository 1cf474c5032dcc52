"""One library, and one set of object files, for all the tests."""

import importlib.util
import pathlib
import shutil
import subprocess
import sys

import pytest

from tests.capi.compiling import compile_programs, link


@pytest.fixture(scope="session")
def wheel():
    """The folder of real TensorFlow."""
    return pathlib.Path(importlib.util.find_spec("tensorflow").origin).parent


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder that the command has filled."""
    assert shutil.which("cc"), "These tests need a C compiler."
    folder = tmp_path_factory.mktemp("capi") / "with space, and comma"
    subprocess.run([sys.executable, "-m", "tensorbrook", "libtensorflow", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def objects(wheel, tmp_path_factory):
    return compile_programs(wheel / "include", tmp_path_factory.mktemp("objects"))


@pytest.fixture(scope="session")
def ours(objects, built):
    return link(objects, [built / "lib/libtensorflow.so"], objects[0].with_name("ours"))


@pytest.fixture(scope="session")
def theirs(objects, wheel):
    libraries = [wheel / "libtensorflow_cc.so.2", wheel / "libtensorflow_framework.so.2"]
    return link(objects, libraries, objects[0].with_name("theirs"))
