"""Shorthand for the maths samples and tests."""

import numpy as np

import tensorbrook
from tests.conformance import integers, normal, uniform


def floats(*values):
    return np.array(values, "float32")


def ints(*values, dtype="int32"):
    return np.array(values, dtype)


def positive(*shape, dtype="float32"):
    return uniform(*shape, low=0.5, high=2, dtype=dtype)


def bools(*shape):
    return integers(*shape, high=2, dtype="bool")


def complexes(*shape):
    return normal(*shape, dtype="complex64")


def each(*names):
    """Several functions of tf.math on the same arguments, as one sample."""

    def together(tf, *args, **kwargs):
        return [getattr(tf.math, name)(*args, **kwargs) for name in names]

    return together


def gradient_at(function, value):
    x = tensorbrook.constant(value)
    with tensorbrook.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x).numpy()
