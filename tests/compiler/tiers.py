"""Running one function in a chosen tier."""

import os
from unittest import mock

import numpy as np

import tensorbrook as tf


def in_tier(mode):
    return mock.patch.dict(os.environ, TENSORBROOK_JIT=mode)


def run(mode, function, *arrays):
    with in_tier(mode):
        results = tf.function(function, autograph=False)(*map(tf.constant, arrays))
    return [np.asarray(tf.convert_to_tensor(result)) for result in tf.nest.flatten(results)]


def explain(function, *arrays):
    with in_tier("always"):
        return tf.function(function, autograph=False).explain(*arrays)


def assert_close(got, expected, tolerance):
    for a, b in zip(got, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if a.dtype.kind == "f":
            scale = np.abs(b[np.isfinite(b)]).max(initial=1)
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(a, b)


def assert_tiers_agree(function, *arrays, tolerance=1e-5):
    assert_close(run("always", function, *arrays), run("off", function, *arrays), tolerance)
