"""Eager short cuts give what the general way does, once their op has run on the dtype."""

import operator

import numpy as np
import pytest

import tensorbrook as tf

OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "ge"]
FUNCTIONS = [tf.multiply, tf.maximum, tf.equal, *(getattr(operator, name) for name in OPERATORS)]


def outcome(function, *operands):
    try:
        result = function(*operands)
    except (TypeError, ValueError, tf.errors.InvalidArgumentError):
        return "refused"
    return result.dtype, result.shape, result.numpy().tobytes()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "uint8", "complex64"])
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_python_numbers_convert_as_they_do_elsewhere(function, dtype):
    def with_converted(x, number, order):
        return function(*[x, tf.convert_to_tensor(number, dtype)][::order])

    for x in (tf.constant([1, 3], dtype), tf.Variable(2, dtype=dtype)):
        outcome(function, x, x)
        for number in (2, 2.0, 0, 0.0, -0.0, 0.5, -1, 300):
            for order in (1, -1):
                expected = outcome(with_converted, x, number, order)
                assert outcome(function, *[x, number][::order]) == expected, (number, order)


def test_the_two_zeros_stay_apart():
    x = tf.constant(1.0)
    for _ in range(2):
        assert [float(x / zero) for zero in (0.0, -0.0, 0)] == [np.inf, -np.inf, np.inf]


def test_dividing_integers_gives_floats_after_the_raw_op_has_run():
    x = tf.constant([7])
    assert tf.raw_ops.RealDiv(x=x, y=x).dtype == tf.int32
    assert (x / 2).numpy().tolist() == [3.5]
