"""The periodic activation x + sin(ax)^2 / a, as an op that the compiler fuses."""

import tensorbrook as tf
from tensorbrook import extend


def shape(x: extend.TensorInfo, *, frequency: float) -> tf.TensorShape:
    if frequency == 0:
        raise ValueError("`frequency` must not be zero")
    return x.shape


def decomposition(x: tf.Tensor, *, frequency: float) -> tf.Tensor:
    return x + tf.square(tf.sin(frequency * x)) / frequency


def gradient(op, grad: tf.Tensor) -> tf.Tensor:
    """Cheaper than the decomposition's own, which would be used without it."""
    return grad * (1 + tf.sin(2 * op.get_attr("frequency") * op.inputs[0]))


def register() -> None:
    extend.define_op(
        "Snake",
        "x: T -> y: T",
        "T: floats; frequency: float = 1.0",
        shape=shape,
        decomposition=decomposition,
        gradient=gradient,
    )
