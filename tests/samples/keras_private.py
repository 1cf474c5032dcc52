"""The private functions that Keras calls."""

import numpy as np

from tensorbrook._src.compat.private import xla as our_xla
from tests.conformance import integers, normal, rejects, sample


def update_slice(tf, x, update, indices):
    if tf.__name__ == "tensorbrook":
        return our_xla.dynamic_update_slice(x, update, indices)
    from tensorflow.compiler.tf2xla.python import xla

    return xla.dynamic_update_slice(x, update, indices)


def _at(x, update, *position, dtype="int32"):
    return sample(update_slice, x, update, np.array(position, dtype))


SAMPLES = [
    _at(normal(4, 5), normal(2, 3), 1, 2),
    _at(normal(4, 5), normal(2, 3), 7, -3, dtype="int64"),
    _at(normal(2, 5, 3), normal(2, 1, 3), 0, 3, 0),
    _at(normal(3), normal(3), 1),
    _at(normal(3, 2), normal(0, 2), 1, 0),
    _at(integers(6), integers(2), 3),
    rejects(update_slice, normal(2, 2), normal(3, 2), np.int32([0, 0])),
    rejects(update_slice, normal(2, 2), normal(1, 2), np.int32([0])),
]
