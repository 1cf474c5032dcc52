"""Arguments in the loose forms that programs pass: whole floats, and NumPy's doubles."""

import numpy as np

from tests.conformance import normal, rejects, sample

DOUBLES = normal(1, 4, 4, 3, dtype="float64")

SAMPLES = [
    sample("nn.avg_pool2d", normal(1, 4, 4, 1), 4 / 2, [1, 2.0, 2.0, 1], "VALID"),
    sample("nn.conv2d", normal(1, 4, 4, 1), normal(2, 2, 1, 1), 2.0, "SAME"),
    sample(lambda tf, x: tf.one_hot(x, 3, axis=tf.Variable(0)), np.int32([1])).options(
        traced=False
    ),
    sample(lambda tf, x: tf.signal.idct(x, n=np.int64(3)), normal(4)),
    sample(lambda tf: tf.nn.max_pool2d(DOUBLES, 2, 2, "SAME")),
    sample(lambda tf: tf.nn.local_response_normalization(DOUBLES)),
    sample(lambda tf, bias: tf.nn.bias_add(DOUBLES, bias), normal(3)).options(
        traced=False, finite_differences=False
    ),
    rejects("nn.avg_pool2d", normal(1, 4, 4, 1), 1.5, 1, "VALID").options(
        expected=TypeError, why="TensorFlow drops the fraction."
    ),
]
