"""Keras's variables as the arguments of a function with a gradient of its own."""

import tensorbrook as tf
from tests.keras.test_wrapped_variables import Wrapped


def test_a_wrapped_variable_is_an_argument_and_not_a_captured_variable():
    @tf.custom_gradient
    def double(x):
        return tf.multiply(x, 2), lambda grad: 7 * grad

    weight = Wrapped(3.0)
    with tf.GradientTape() as tape:
        result = double(weight)
    assert (result, tape.gradient(result, weight.value)) == (6, 7)
