"""Results that must stay accurate where plain NumPy, or TensorFlow, would not."""

import math

import numpy as np
import pytest
import scipy.special

import tensorbrook as tf
from tests.maths.shorthand import gradient_at


def test_mean_down_a_long_leading_axis_does_not_drift():
    assert tf.reduce_mean(tf.fill([2**24, 2], 100.0), axis=0).numpy().tolist() == [100, 100]


@pytest.mark.parametrize(
    ("shape", "axes"), [((2**18, 2), [0]), ((2, 2**18), [1]), ((2**16, 2, 4), [0, 2])]
)
@pytest.mark.parametrize("transposed", [False, True])
def test_long_sums_are_accurate_in_any_layout(shape, axes, transposed):
    x = tf.transpose(tf.fill(shape[::-1], 0.1)) if transposed else tf.fill(shape, 0.1)
    np.testing.assert_allclose(tf.reduce_sum(x, axes), 0.1 * 2**18, rtol=1e-6)


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16])
def test_half_types_accumulate_in_a_wider_one(dtype):
    ones = tf.ones([4096], dtype)
    assert float(tf.reduce_sum(ones)) == 4096
    assert float(tf.cumsum(ones)[-1]) == 4096
    assert float(tf.math.segment_sum(ones, tf.zeros([4096], tf.int32))[0]) == 4096
    assert float(tf.math.unsorted_segment_sum(ones, tf.zeros([4096], tf.int32), 1)[0]) == 4096


def test_float16_mean_of_more_elements_than_float16_can_count():
    ones = np.ones(2**17, np.float16)
    assert float(tf.reduce_mean(ones)) == 1
    assert gradient_at(lambda x: 1024 * tf.reduce_mean(x), ones)[0] == 2**-7


def test_long_running_sum_does_not_drift():
    assert float(tf.cumsum(tf.fill([2**20], 0.1))[-1]) == pytest.approx(0.1 * 2**20, rel=1e-6)


@pytest.mark.parametrize(
    ("point", "expected"),
    [([0.0, 0.0], [0, 0]), ([1e-19, 0.0], [1, 0]), ([3e30, 4e30], [0.6, 0.8])],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_norm_gradient_at_extreme_points(point, expected, compiled):
    norm = tf.math.reduce_euclidean_norm
    function = tf.function(norm, jit_compile=True) if compiled else norm
    np.testing.assert_allclose(gradient_at(function, point), expected, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 9), (np.float64, 26)])
@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_error_functions_are_within_a_few_units_in_the_last_place(name, dtype, limit):
    spread = np.random.default_rng(0).uniform(-limit, limit, 40_000)
    x = np.concatenate([spread, np.geomspace(1e-30, 1, 2000)]).astype(dtype)
    expected = [getattr(math, name)(value) for value in x.tolist()]
    np.testing.assert_allclose(getattr(tf.math, name)(x), expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("name", "reference", "x"),
    [
        ("erfinv", scipy.special.erfinv, np.linspace(-1, 1, 2001)),
        ("erfinv", scipy.special.erfinv, np.geomspace(1e-300, 0.1, 500)),
        ("ndtri", scipy.special.ndtri, np.geomspace(1e-300, 0.4, 500)),
        ("ndtri", scipy.special.ndtri, 1 - np.geomspace(1e-16, 0.4, 500)),
        ("lgamma", scipy.special.gammaln, np.geomspace(3, 1e300, 500)),
        ("lgamma", scipy.special.gammaln, np.geomspace(1e-300, 0.5, 500)),
        ("digamma", scipy.special.digamma, np.geomspace(1e-300, 1e300, 500)),
    ],
)
def test_special_functions_keep_their_relative_accuracy(name, reference, x):
    np.testing.assert_allclose(getattr(tf.math, name)(x), reference(x), rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "reference"), [("lgamma", scipy.special.gammaln), ("digamma", scipy.special.digamma)]
)
def test_gamma_functions_among_their_roots_and_poles(name, reference):
    x = np.random.default_rng(0).uniform(-20, 20, 2000)
    np.testing.assert_allclose(getattr(tf.math, name)(x), reference(x), rtol=1e-11, atol=1e-13)
