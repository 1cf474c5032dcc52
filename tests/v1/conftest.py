import contextlib

import numpy as np
import pytest

import tensorbrook


@contextlib.contextmanager
def variables_of_kind(v1, kind):
    (v1.disable_resource_variables if kind == "reference" else v1.enable_resource_variables)()
    try:
        yield
    finally:
        v1.enable_resource_variables()


@pytest.fixture(params=["resource", "reference"])
def both(request, real_tf):
    """Our tf.compat.v1 and TensorFlow's, making each kind of variable in turn."""
    ours, theirs = tensorbrook.compat.v1, real_tf.compat.v1
    with variables_of_kind(ours, request.param), variables_of_kind(theirs, request.param):
        yield ours, theirs


@pytest.fixture(params=["ours to theirs", "theirs to ours", "ours to ours"])
def exchange(request, both):
    """The library that writes a file, and the one that reads it."""
    libraries = dict(zip(("ours", "theirs"), both, strict=True))
    return [libraries[side] for side in request.param.split(" to ")]


def assert_alike(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif np.asarray(theirs).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-6, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.fixture
def agree(both):
    """Runs `program(v1, session)` in a new graph under both libraries, and compares the results."""

    def run(v1, program):
        with v1.Graph().as_default(), v1.Session() as session:
            return program(v1, session)

    return lambda program: assert_alike(*(run(v1, program) for v1 in both))
