"""Runs a small program, a function of `tf`, on both libraries and compares what comes of it."""

import numpy as np
import pytest

import tensorbrook


def plain(tf, value):
    """A value in a form that compares equal across the two libraries."""
    if isinstance(value, tf.Tensor | tf.Variable):
        kind = "tensor" if isinstance(value, tf.Tensor) else "variable"
        return kind, value.dtype.name, plain(tf, np.asarray(value.numpy()))
    if isinstance(value, tf.IndexedSlices):
        return "slices", plain(tf, [value.values, value.indices, value.dense_shape])
    if hasattr(value, "row_splits"):
        return "ragged", plain(tf, [value.values, value.row_splits])
    if hasattr(value, "dense_shape"):
        return "sparse", plain(tf, [value.values, value.indices, value.dense_shape])
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.name, value.shape, value.ravel().tolist()
    if isinstance(value, dict):
        return type(value).__name__, [(key, plain(tf, item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return isinstance(value, list), [plain(tf, item) for item in value]
    return value if isinstance(value, int | float | str | bytes | None) else repr(value)


def assert_close(actual, expected, whole=None):
    whole = whole or f"\n{actual}\nis not\n{expected}"
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        assert len(actual) == len(expected), whole
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, whole)
    elif isinstance(expected, float | complex):
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True), whole
    else:
        assert actual == expected, whole


def assert_same_result(program, real_tf):
    expected = plain(real_tf, program(real_tf))
    assert_close(plain(tensorbrook, program(tensorbrook)), expected)


def assert_same_error(program, real_tf):
    names = []
    for tf in (real_tf, tensorbrook):
        with pytest.raises(Exception) as caught:
            program(tf)
        names.append(caught.type.__name__)
    assert names[1] == names[0], caught.value


def each(programs):
    """Parametrizes a test by `program`. A lambda is known by its line."""
    return pytest.mark.parametrize(
        "program",
        programs,
        ids=lambda f: f.__name__.replace("<lambda>", f"line{f.__code__.co_firstlineno}"),
    )


def collector():
    """A list, and a decorator that adds to it."""
    programs = []
    return programs, lambda program: programs.append(program) or program
