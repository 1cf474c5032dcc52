"""Convolution and morphology."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample

EXPLICIT = [[0, 0], [1, 2], [0, 1], [0, 0]]
UNIT = [1, 1, 1, 1]
ONES = np.ones((1, 2, 2, 1), np.float32)
NO_KERNEL = "TensorFlow has no CPU kernel for this"


def channels_first(name, *args, **kwargs):
    """TensorFlow's CPU kernels refuse this format, so there the call is made in the other."""

    def transposed(tf, x, filters):
        function = getattr(tf.nn, name)
        if tf.__name__ == "tensorflow":
            return function(x, filters, *args, **kwargs)
        rank = len(filters.shape)
        x = tf.transpose(x, [0, rank - 1, *range(1, rank - 1)])
        y = function(x, filters, *args, data_format="NC" + "DHW"[5 - rank :], **kwargs)
        return tf.transpose(y, [0, *range(2, rank), 1])

    return transposed


def grouped(tf, x, filters):
    """TensorFlow's CPU kernels have no gradient for groups, so there each is convolved apart."""
    if tf.__name__ != "tensorflow":
        return tf.nn.conv2d(x, filters, [2, 1], "SAME")
    count = x.shape[-1] // filters.shape[-2]
    pairs = zip(tf.split(x, count, -1), tf.split(filters, count, -1), strict=True)
    return tf.concat([tf.nn.conv2d(*pair, [2, 1], "SAME") for pair in pairs], -1)


def upsample(tf, x, filters):
    return tf.nn.conv2d_transpose(x, filters, [tf.shape(x)[0], 4, 6, 2], 2)


def dilated_by_blocks(padding):
    def convolve(tf, x, filters):
        def op(part, count, padding):
            return tf.nn.conv2d(part, filters, 1, padding)

        return tf.nn.with_space_to_batch(x, [2, 1], padding, op, tf.shape(filters))

    return convolve


def fused_matmul(*names):
    def product(tf, a, b, bias):
        if tf.__name__ == "tensorflow":
            x = tf.matmul(a, b, transpose_b=True) + bias
            return {"Relu": tf.nn.relu, "GeluExact": tf.nn.gelu}.get(names[-1], tf.identity)(x)
        from tensorbrook._src.core.registry import ops

        return ops._FusedMatMul(a, b, [bias], transpose_b=True, fused_ops=names)

    return product


SAMPLES = [
    sample("nn.conv2d", normal(2, 5, 4, 2), normal(3, 2, 2, 3), 1, "VALID"),
    sample("nn.conv2d", normal(2, 5, 6, 2), normal(2, 3, 2, 3), [2, 3], "SAME"),
    sample("nn.conv2d", normal(1, 4, 4, 1), normal(2, 2, 1, 2), [1, 2, 1, 1], EXPLICIT),
    sample("nn.conv2d", normal(1, 5, 5, 2), normal(1, 1, 2, 3), 2, "SAME"),
    sample("nn.conv2d", normal(1, 6, 6, 2), normal(2, 3, 2, 1), 1, "SAME", dilations=[3, 2]),
    sample("nn.conv2d", normal(1, 7, 7, 1), normal(2, 2, 1, 1), 2, "SAME", dilations=2),
    sample("nn.conv2d", normal(1, 2, 2, 1), normal(5, 5, 1, 2), 1, "SAME"),
    sample("nn.conv2d", normal(2, 2, 3, 3, 1), normal(2, 2, 1, 2), 1, "VALID").options(
        unknown_shapes=False
    ),
    sample("nn.conv2d", normal(0, 3, 3, 1), normal(2, 2, 1, 2), 1, "SAME"),
    sample("nn.conv2d", normal(1, 3, 3, 1), normal(4, 4, 1, 2), 1, "VALID").options(gradient=False),
    sample("nn.conv2d", integers(1, 3, 3, 2), integers(2, 2, 2, 2), 1, "SAME"),
    sample(
        "nn.conv2d",
        normal(1, 3, 3, 2, dtype="float16"),
        normal(2, 2, 2, 2, dtype="float16"),
        1,
        "SAME",
    ),
    sample(grouped, normal(2, 4, 3, 4), normal(2, 2, 2, 6)),
    sample(grouped, normal(2, 4, 3, 3), normal(2, 2, 1, 6)),
    sample(
        channels_first("conv2d", [2, 1], "SAME"), normal(2, 5, 4, 2), normal(3, 2, 2, 3)
    ).options(unknown_shapes=False),
    sample(channels_first("conv1d", 2, "SAME"), normal(2, 5, 2), normal(3, 2, 3)).options(
        unknown_shapes=False
    ),
    sample(
        channels_first("conv3d", [1] * 5, "SAME"), normal(1, 2, 3, 2, 2), normal(2, 2, 1, 2, 3)
    ).options(unknown_shapes=False),
    sample(
        channels_first("depthwise_conv2d", UNIT, "SAME"), normal(1, 3, 4, 2), normal(2, 2, 2, 2)
    ).options(unknown_shapes=False),
    rejects("nn.conv2d", normal(1, 3, 3, 3), normal(2, 2, 2, 1), 1, "SAME"),
    rejects("nn.conv2d", normal(1, 3, 3, 4), normal(2, 2, 2, 3), 1, "SAME"),
    rejects("nn.conv2d", normal(1, 3, 3, 1), normal(6, 6, 1, 1), 1, "VALID"),
    rejects("nn.conv2d", normal(3, 3, 1), normal(2, 2, 1, 1), 1, "VALID"),
    rejects("nn.conv2d", normal(1, 3, 3, 1), normal(2, 2, 1, 1), 0, "VALID"),
    rejects("nn.conv2d", normal(1, 3, 3, 1), normal(2, 2, 1, 1), [1, 1, 1], "VALID"),
    rejects("nn.conv2d", normal(1, 3, 3, 1), normal(2, 2, 1, 1), [2, 1, 1, 1], "VALID"),
    rejects("nn.conv2d", normal(1, 3, 3, 1), normal(2, 2, 1, 1), 1, "FULL"),
    rejects("nn.conv2d", normal(1, 3, 3, 1), normal(2, 2, 1, 1), 1, [[1, 0], *EXPLICIT[1:]]),
    sample("nn.conv1d", normal(2, 7, 2), normal(3, 2, 3), 2, "SAME"),
    sample("nn.conv1d", normal(2, 7, 2), normal(3, 2, 1), 1, "VALID", dilations=2),
    sample("nn.conv3d", normal(1, 3, 4, 3, 2), normal(2, 2, 2, 2, 2), [1, 1, 2, 1, 1], "SAME"),
    sample("nn.convolution", normal(2, 6, 2), normal(2, 2, 3), padding="SAME", dilations=[3]),
    sample("nn.convolution", normal(1, 4, 4, 2), normal(2, 2, 2, 3), 2, "VALID"),
    sample("nn.convolution", normal(1, 4, 3, 3, 1), normal(2, 2, 2, 1, 2), dilations=[2, 1, 1]),
    rejects("nn.convolution", normal(1, 7, 1), normal(2, 1, 1), 2, dilations=2),
    rejects("nn.convolution", normal(1, 7), normal(7, 1)),
    sample("nn.atrous_conv2d", normal(1, 5, 5, 2), normal(2, 3, 2, 1), 2, "SAME"),
    sample(dilated_by_blocks("SAME"), normal(1, 5, 4, 1), normal(3, 2, 1, 2)),
    sample(dilated_by_blocks("VALID"), normal(2, 5, 4, 1), normal(2, 2, 1, 2)),
    sample(dilated_by_blocks(EXPLICIT), normal(1, 4, 4, 1), normal(2, 2, 1, 2)),
    # Transposed
    sample(upsample, normal(2, 2, 3, 3), normal(3, 3, 2, 3)),
    sample("nn.conv2d_transpose", normal(1, 2, 2, 1), normal(2, 2, 2, 1), [1, 7, 5, 2], 3, "VALID"),
    sample(
        "nn.conv2d_transpose", normal(1, 3, 2, 1), normal(2, 2, 2, 1), [1, 4, 4, 2], 2, EXPLICIT
    ),
    sample("nn.conv1d_transpose", normal(2, 3, 2), normal(3, 1, 2), [2, 5, 1], 2),
    sample("nn.conv3d_transpose", normal(1, 2, 1, 2, 2), normal(2, 2, 2, 1, 2), [1, 4, 2, 3, 1], 2),
    sample("nn.conv_transpose", normal(2, 3, 2), normal(2, 3, 2), np.int32([2, 6, 3]), 2),
    sample(
        "nn.atrous_conv2d_transpose",
        normal(1, 2, 2, 1),
        normal(2, 2, 2, 1),
        [1, 4, 4, 2],
        2,
        "VALID",
    ),
    sample(
        "raw_ops.Conv2DBackpropInput",
        input_sizes=[4, 4],
        filter=normal(2, 2, 3, 1),
        out_backprop=normal(2, 3, 3, 1),
        strides=UNIT,
        padding="VALID",
    ),
    sample(
        "raw_ops.Conv2DBackpropFilter",
        input=normal(2, 4, 4, 2),
        filter_sizes=[2, 2, 2, 1],
        out_backprop=normal(2, 3, 3, 1),
        strides=UNIT,
        padding="VALID",
    ),
    rejects("nn.conv2d_transpose", normal(1, 2, 2, 1), normal(2, 2, 1, 1), [1, 9, 9, 1], 2),
    rejects("nn.conv2d_transpose", normal(1, 2, 2, 1), normal(2, 2, 1, 1), [4, 4], 2),
    sample("conv", normal(2, 1, 3, 3, 2), normal(2, 2, 2, 2), UNIT, "SAME", batch_dims=2).options(
        gradient=False
    ),
    sample(
        "conv", normal(3, 3, 3, 1), normal(2, 2, 2, 1, 2), [1] * 5, "VALID", batch_dims=0
    ).options(gradient=False),
    rejects("conv", normal(1, 3, 3, 2), normal(2, 2, 1, 2), UNIT, "VALID"),
    sample(
        "conv", ONES.repeat(2, 3), np.ones((2, 2, 1, 2), np.float32), UNIT, "VALID", groups=2
    ).options(expected=np.full((1, 1, 1, 2), 4, np.float32), why=NO_KERNEL),
    sample("conv2d_backprop_input_v2", ONES, ONES.reshape(2, 2, 1, 1), ONES, UNIT, "SAME").options(
        expected=np.float32([1, 2, 2, 4]).reshape(1, 2, 2, 1), why=NO_KERNEL
    ),
    sample("conv2d_backprop_filter_v2", ONES, ONES.reshape(2, 2, 1, 1), ONES, UNIT, "SAME").options(
        expected=np.float32([4, 2, 2, 1]).reshape(2, 2, 1, 1), why=NO_KERNEL
    ),
    # Depthwise
    sample("nn.depthwise_conv2d", normal(2, 4, 5, 3), normal(2, 3, 3, 1), UNIT, "SAME"),
    sample("nn.depthwise_conv2d", normal(1, 5, 5, 2), normal(2, 2, 2, 3), [1, 2, 2, 1], "VALID"),
    sample("nn.depthwise_conv2d", normal(1, 3, 3, 1), normal(2, 2, 1, 2), UNIT, EXPLICIT),
    sample(
        "nn.depthwise_conv2d",
        normal(1, 5, 5, 2),
        normal(2, 2, 2, 1),
        UNIT,
        "SAME",
        dilations=[2, 3],
    ),
    rejects("nn.depthwise_conv2d", normal(1, 3, 3, 4), normal(2, 2, 2, 1), UNIT, "SAME"),
    sample(
        "nn.depthwise_conv2d_backprop_input",
        [1, 3, 3, 2],
        normal(2, 2, 2, 2),
        normal(1, 2, 2, 4),
        UNIT,
        "VALID",
    ),
    sample(
        "nn.depthwise_conv2d_backprop_filter",
        normal(1, 3, 3, 2),
        [2, 2, 2, 2],
        normal(1, 2, 2, 4),
        UNIT,
        "VALID",
    ),
    sample(
        "nn.separable_conv2d",
        normal(1, 4, 4, 2),
        normal(2, 2, 2, 2),
        normal(1, 1, 4, 3),
        [1, 2, 2, 1],
        "SAME",
    ),
    rejects(
        "nn.separable_conv2d",
        normal(1, 4, 4, 1),
        normal(2, 2, 1, 1),
        normal(2, 2, 1, 1),
        UNIT,
        "SAME",
    ),
    # Morphology
    sample(
        "nn.dilation2d", normal(2, 4, 5, 2), normal(3, 2, 2), [1, 2, 1, 1], "SAME", "NHWC", UNIT
    ).options(finite_differences=1),
    sample(
        "nn.dilation2d",
        integers(1, 4, 4, 1, low=-9),
        integers(2, 2, 1, low=-9),
        UNIT,
        "SAME",
        "NHWC",
        UNIT,
    ),
    sample(
        "nn.erosion2d", normal(1, 5, 5, 2), normal(2, 2, 2), UNIT, "VALID", "NHWC", [1, 2, 3, 1]
    ).options(finite_differences=1),
    rejects("nn.dilation2d", normal(1, 3, 3, 2), normal(2, 2, 1), UNIT, "SAME", "NHWC", UNIT),
    *(
        sample(fused_matmul("BiasAdd", *last), normal(2, 3), normal(4, 3), normal(4))
        for last in [(), ("Relu",), ("GeluExact",)]
    ),
]
