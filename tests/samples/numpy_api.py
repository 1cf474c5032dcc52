"""Gradients and compiled runs of tf.experimental.numpy, and what else Keras's ops rely on."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform


def numpy_sample(name, *args, **kwargs):
    return sample(f"experimental.numpy.{name}", *args, **kwargs)


def through_float8(tf, x, name):
    narrow = tf.cast(x, getattr(tf.dtypes.experimental, name))
    return tf.cast(tf.reshape(narrow, [-1]), x.dtype), narrow.dtype


def static_integer(tf, x):
    axis = tf.where(True, -1, 0) + tf.rank(x)
    return tf.reduce_sum(x, axis if tf.get_static_value(axis) is None else int(axis))


SAMPLES = [
    numpy_sample("logaddexp", normal(2, 3), normal(3, dtype="float64")),
    numpy_sample("hypot", normal(2, 3), normal(3)),
    numpy_sample("sinc", normal(4)),
    numpy_sample("cbrt", normal(4)),
    numpy_sample("clip", normal(2, 3), -0.5, uniform(3)),
    numpy_sample("select", [normal(3) > 0, normal(3) > 0], [normal(3), normal(3)], 2),
    numpy_sample("take_along_axis", normal(2, 3), integers(2, 4, high=3), 1),
    numpy_sample("kron", normal(2, 2), normal(3)),
    numpy_sample("tril", normal(2, 3, 3), -1).options(unknown_shapes=False),
    numpy_sample("dot", normal(2, 3), normal(2, 3, 2)),
    *(
        sample(through_float8, np.array([[0.3, -17, 1e-3, 440]], dtype), name).options(
            gradient=False
        )
        for dtype, name in [("float32", "float8_e4m3fn"), ("bfloat16", "float8_e5m2")]
    ),
    rejects(lambda tf, x: tf.exp(tf.cast(x, "float8_e5m2")), normal(2)),
    sample(static_integer, normal(2, 3)),
]
