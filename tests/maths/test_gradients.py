"""Gradients that TensorFlow lacks or gets wrong, so that no sample can compare them."""

import numpy as np
import pytest

import tensorbrook as tf
from tests.maths.shorthand import gradient_at

POINT = np.array([1 + 2j, -0.5 + 1j, 2 - 1j])
OTHER = POINT[::-1] + 1


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("multiply_no_nan", lambda x, y: x * y),
        ("xdivy", lambda x, y: x / y),
        ("xlogy", lambda x, y: x * tf.math.log(y)),
        ("xlog1py", lambda x, y: x * tf.math.log1p(y)),
    ],
)
def test_guarded_ops_have_the_complex_gradient_of_their_formula(name, formula):
    def gradient(function):
        return gradient_at(lambda pair: function(*pair), np.stack([POINT, OTHER]))

    np.testing.assert_allclose(gradient(getattr(tf.math, name)), gradient(formula))


def test_complex_running_product():
    expected = gradient_at(lambda x: x[0] + x[0] * x[1] + x[0] * x[1] * x[2], POINT)
    np.testing.assert_allclose(gradient_at(tf.math.cumprod, POINT), expected)


def test_running_logsumexp_gives_nothing_to_minus_infinity():
    assert gradient_at(tf.math.cumulative_logsumexp, [-np.inf, 0.0]).tolist() == [0, 1]


def test_trigamma_of_a_negative_number_obeys_the_reflection_formula():
    slopes = gradient_at(tf.math.digamma, np.array([-11.7, 12.7]))
    assert slopes.sum() == pytest.approx((np.pi / np.sin(np.pi * 11.7)) ** 2)


@pytest.mark.parametrize(("axis", "expected"), [(0, [[0, 1], [1, 0]]), (-1, [[0, 1], [0, 1]])])
def test_approximate_top_k(axis, expected):
    def largest(x):
        return tf.math.approx_max_k(x, 1, reduction_dimension=axis).values

    assert gradient_at(largest, [[1.0, 5.0], [3.0, 4.0]]).tolist() == expected
