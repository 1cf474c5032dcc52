"""Pooling."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample

EXPLICIT = [[0, 0], [1, 1], [0, 1], [0, 0]]
WINDOW = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 2, 1], "padding": "SAME"}


def channels_first(name):
    """TensorFlow's CPU kernels refuse this format, so there the call is made in the other."""

    def transposed(tf, x):
        pool = getattr(tf.nn, name)
        if tf.__name__ == "tensorflow":
            return pool(x, [2, 3], 2, "SAME")
        y = pool(tf.transpose(x, [0, 3, 1, 2]), [2, 3], 2, "SAME", "NCHW")
        return tf.transpose(y, [0, 2, 3, 1])

    return transposed


def slope_of(pool):
    """A gradient as the function, so that its own gradient is compared and traced too."""

    def slope(tf, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = pool(tf, x) ** 3
        return tape.gradient(y, x)

    return slope


SAMPLES = [
    *(
        case
        for kind in ["max", "avg"]
        for case in [
            sample(f"nn.{kind}_pool2d", normal(2, 4, 5, 2), 2, 2, "VALID"),
            sample(f"nn.{kind}_pool2d", normal(1, 5, 4, 2), [3, 2], [2, 1], "SAME"),
            sample(f"nn.{kind}_pool2d", normal(1, 5, 5, 1, dtype="float64"), 2, 3, "SAME"),
            sample(f"nn.{kind}_pool2d", normal(1, 3, 3, 2, dtype="float16"), 3, 1, "VALID"),
            sample(f"nn.{kind}_pool2d", normal(0, 4, 4, 1), 2, 2, "VALID"),
            sample(f"nn.{kind}_pool1d", normal(2, 7, 2), 3, 2, "SAME"),
            sample(f"nn.{kind}_pool3d", normal(1, 3, 4, 3, 2), 2, [1, 2, 2], "SAME"),
            sample(f"nn.{kind}_pool", normal(2, 6, 1), [1, 2, 1], [2], "VALID"),
            sample(channels_first(f"{kind}_pool"), normal(2, 4, 5, 3)),
            sample("nn.pool", normal(1, 5, 4, 2), [2, 2], kind.upper(), [2, 1], "SAME"),
            sample("nn.pool", normal(2, 7, 2), [2], kind.upper(), dilations=[3]),
            rejects(f"nn.{kind}_pool2d", normal(1, 3, 3, 1), 5, 1, "VALID"),
            rejects(f"nn.{kind}_pool2d", normal(2, 3, 3, 1), [2, 1, 1, 1], 1, "VALID"),
            rejects(f"nn.{kind}_pool", normal(3, 3), 2, 1, "VALID"),
            sample(f"nn.fractional_{kind}_pool", normal(2, 7, 9, 2), [1, 1.44, 1.73, 1], seed=5),
            sample(
                f"nn.fractional_{kind}_pool",
                normal(1, 20, 9, 1),
                [1, 2.3, 1.2, 1],
                True,
                True,
                seed=3,
            ),
            sample(
                f"nn.fractional_{kind}_pool", integers(1, 5, 6, 1, low=-9), [1, 1.5, 1.5, 1], seed=1
            ),
            rejects(f"nn.fractional_{kind}_pool", normal(1, 2, 2, 1), [1, 3, 1, 1], seed=1),
        ]
    ),
    sample("nn.max_pool2d", -(normal(1, 3, 3, 2) ** 2), 2, 1, EXPLICIT),
    sample("nn.max_pool2d", np.ones((1, 3, 3, 1), np.float32), 2, 1, "SAME"),
    sample("nn.max_pool2d", integers(1, 3, 3, 1, low=-9, high=0), 2, 2, "SAME"),
    sample("nn.max_pool2d", normal(1, 2, 2, 4), [1, 1, 1, 2], [1, 1, 1, 2], "VALID").options(
        gradient=False
    ),
    sample("nn.max_pool1d", np.float32([[[1], [np.nan], [3]]]), 3, 1, "VALID").options(
        expected=np.float32([[[np.nan]]]), why="TensorFlow hides the NaN", gradient=False
    ),
    rejects("nn.max_pool2d", normal(1, 3, 3, 1), 1, 1, EXPLICIT),
    rejects("nn.pool", normal(1, 5, 1), [2], "SUM"),
    rejects("nn.pool", normal(1, 5, 1), [2], "MAX", [3]),
    rejects("nn.pool", normal(1, 5, 1), [2], "MAX", padding="SAME", dilations=[2]),
    sample("raw_ops.MaxPoolV2", input=normal(1, 3, 4, 2), **WINDOW),
    sample("nn.space_to_depth", normal(1, 4, 2, 3), 2),
    sample("nn.depth_to_space", normal(2, 1, 2, 8), 2),
    sample("nn.max_pool_with_argmax", normal(2, 3, 4, 2), **WINDOW),
    sample(
        "nn.max_pool_with_argmax", normal(2, 4, 4, 2), 3, 2, "SAME", include_batch_in_index=True
    ),
    sample("nn.max_pool_with_argmax", np.zeros((1, 2, 2, 1), np.uint8), 3, 1, "SAME"),
    sample(slope_of(lambda tf, x: tf.nn.max_pool2d(x, **WINDOW)), normal(1, 3, 4, 2)),
    sample(slope_of(lambda tf, x: tf.nn.avg_pool2d(x, **WINDOW)), normal(1, 3, 4, 2)),
    sample(slope_of(lambda tf, x: tf.raw_ops.MaxPoolV2(input=x, **WINDOW)), normal(1, 3, 4, 2)),
    sample(slope_of(lambda tf, x: tf.nn.max_pool3d(x, 2, 1, "VALID")), normal(1, 2, 3, 2, 2)),
    sample(
        "raw_ops.MaxPoolGradGradWithArgmax",
        input=normal(2, 1, 2, 1),
        grad=np.float32([1, 2, 3, 4]).reshape(2, 1, 2, 1),
        argmax=np.int64([1, 0]).reshape(2, 1, 1, 1),
        **WINDOW,
    ).options(
        expected=np.float32([2, 3]).reshape(2, 1, 1, 1), why="TensorFlow has no CPU kernel for this"
    ),
    rejects(
        "raw_ops.MaxPoolGradWithArgmax",
        input=normal(1, 1, 2, 1),
        grad=normal(1, 1, 1, 1),
        argmax=np.int64([[[[2]]]]),
        **WINDOW,
    ).options(expected="InvalidArgumentError", why="TensorFlow does not check the index"),
]
