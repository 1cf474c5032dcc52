"""Keras's variables wrap ours, and their dtype is a string. Every function must still take them."""

import numpy as np
import pytest

import tensorbrook as tf
from tests.conformance.declaring import load_sample_files
from tests.conformance.running import Run, outcome


class Wrapped(tf.__internal__.types.Tensor, tf.__internal__.tracking.Trackable):
    """Offers what a `keras.Variable` does, which in this process is tied to TensorFlow."""

    _should_act_as_resource_variable = True
    __hash__ = None

    def __init__(self, value):
        self.value = tf.Variable(value)
        self.handle, self.shape = self.value.handle, self.value.shape
        self.dtype, self.ndim = self.value.dtype.name, self.shape.rank

    def __tf_tensor__(self, dtype=None, name=None):
        return tf.convert_to_tensor(self.value, dtype)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.value, dtype)

    def __getitem__(self, key):
        return self.value[key]

    def __eq__(self, other):
        return self.value == other


def summary(run, wrap):
    """The dtypes and shapes of the results, which unlike their values never depend on chance."""
    inputs = [wrap(each) if isinstance(each, tf.Tensor) else each for each in run.inputs]
    leaves = run.call(inputs).values()
    return [(tf.as_dtype(x.dtype), x.shape.rank) for x in leaves if tf.is_tensor(x)]


@pytest.mark.parametrize("file", load_sample_files(), ids=lambda file: file.stem)
def test_functions_take_a_wrapper_wherever_they_take_a_variable(file):
    faults = {}
    for sample in file.samples:
        if isinstance(sample.target, str) and "raw_ops" not in sample.name:
            expected = outcome(lambda s=sample: summary(Run(tf, s), tf.Variable))
            found = outcome(lambda s=sample: summary(Run(tf, s), Wrapped))
            if not isinstance(expected, Exception) and found != expected:
                faults[sample.name] = found
    assert not faults
