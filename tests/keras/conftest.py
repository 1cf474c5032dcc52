import concurrent.futures
import importlib
import multiprocessing
import os

import pytest


def _start_on_tensorbrook():
    os.environ["KERAS_BACKEND"] = "tensorflow"
    importlib.import_module("tensorbrook").replace_tensorflow()


def _program(name):
    """A function of `programs`, or of another module here if its name comes first."""
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"tests.keras.{module or 'programs'}"), function)


def _call(name, jit, *args):
    os.environ["TENSORBROOK_JIT"] = jit
    return _program(name)(*args)


@pytest.fixture(scope="session")
def ours():
    """Calls a function of `programs` in a process where Keras is on tensorbrook."""
    spawn = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, spawn, _start_on_tensorbrook) as pool:
        yield lambda name, *args, jit="auto": pool.submit(_call, name, jit, *args).result()


@pytest.fixture(scope="session")
def theirs(real_tf):
    """Calls a function of `programs` here, where Keras is on TensorFlow."""
    return lambda name, *args: _program(name)(*args)
