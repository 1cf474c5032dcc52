"""Generated convolution and pooling against the reference kernels, over awkward geometry."""

import functools
import random

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import settings
from tensorbrook._src.passes import options
from tests.compiler.tiers import assert_close, assert_tiers_agree, explain, run
from tests.conformance import normal


@pytest.fixture(params=[1, 2, 5])
def choices(request, monkeypatch, guard_zones):
    monkeypatch.setattr(settings, "thread_count", request.param)
    return random.Random(request.param)


def with_gradients(function):
    def both(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            result = function(*inputs)
        seed = tf.reshape(tf.sin(tf.cast(tf.range(tf.size(result)), result.dtype)), result.shape)
        return result, tape.gradient(result, inputs, seed)

    return both


def check(function, *arrays, tolerance=2e-5):
    function = with_gradients(function)
    wide = [array.astype("float64") for array in arrays]
    expected = [each.astype(arrays[0].dtype) for each in run("off", function, *wide)]
    assert_close(run("always", function, *arrays), expected, tolerance)


def random_geometry(choices, rank, pooling=False):
    """The sizes of an image and a window, and an op's attributes but for their other two axes."""
    sizes = choices.choices([1, 2, 3, 3, 4, 5][: 6 if rank == 2 else 3], k=rank)
    strides = choices.choice([[1] * rank, sizes, choices.choices([1, 2, 3], k=rank)])
    dilations = choices.choices([1, 1, 1 if pooling else choices.choice([2, 3])], k=rank)
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    image = [span + choices.choice([0, 1, 2, 5, 8]) for span in spans]
    padding = choices.choice(["SAME", "VALID", *["EXPLICIT"] * (rank == 2 and not pooling)])
    attrs = {"strides": strides, "padding": padding, "dilations": dilations}
    if padding == "EXPLICIT":
        attrs["explicit_paddings"] = choices.choices(range(4), k=4)
    return image, sizes, attrs


def in_format(attrs, is_first, rank):
    def spread(values, other):
        return [*other, *other, *values] if is_first else [*other, *values, *other]

    letters = "DHW"[-rank:]
    spread_out = {
        name: spread(value, [0, 0] if name == "explicit_paddings" else [1])
        for name, value in attrs.items()
        if name != "padding"
    }
    return attrs | spread_out | {"data_format": f"NC{letters}" if is_first else f"N{letters}C"}


def random_images(choices, image, channels, is_first):
    shape = [channels, *image] if is_first else [*image, channels]
    dtype = choices.choice(["float32", "float32", "float64"])
    return normal(choices.choice([1, 2, 3]), *shape, dtype=dtype)


def check_convolution(choices):
    kind = choices.choice(["Conv2D"] * 3 + ["DepthwiseConv2dNative"] * 2 + ["Conv3D"])
    rank, is_first = 3 if kind == "Conv3D" else 2, choices.random() < 0.2
    image, sizes, attrs = random_geometry(choices, rank)
    depth, outputs = choices.choices([1, 2, 3, 8, 17, 35], k=2)
    groups = choices.choice([1, 1, 1, 2, 3]) if kind == "Conv2D" else 1
    if kind == "DepthwiseConv2dNative":
        outputs = choices.choice([1, 1, 2])
    x = random_images(choices, image, depth * groups, is_first)
    filters = normal(*sizes, depth, outputs * groups, dtype=x.dtype)
    op, attrs = getattr(tf.raw_ops, kind), in_format(attrs, is_first, rank)
    check(lambda x, filters: op(input=x, filter=filters, **attrs), x, filters)


def test_convolutions(choices):
    for _ in range(14):
        check_convolution(choices)


def test_convolutions_with_few_outputs(choices):
    for rank in (2, 2, 2, 2, 2, 3):
        image, sizes, attrs = random_geometry(choices, rank)
        attrs = in_format(attrs, False, rank) | {"strides": [1] * (rank + 2)}
        x = random_images(choices, image, choices.choice([8, 19]), False)
        filters = normal(*sizes, x.shape[-1], choices.randint(1, 4), dtype=x.dtype)
        op = functools.partial(getattr(tf.raw_ops, f"Conv{rank}D"), **attrs)
        check(lambda x, filters, op=op: op(input=x, filter=filters), x, filters)


def check_pooling(choices):
    rank, is_first = choices.choice([2, 2, 3]), choices.random() < 0.2
    image, sizes, attrs = random_geometry(choices, rank, pooling=True)
    del attrs["dilations"]
    attrs = in_format(attrs | {"ksize": sizes}, is_first, rank)
    # Few distinct values, so that there are ties.
    x = random_images(choices, image, choices.choice([1, 3, 8, 21]), is_first).round()
    op = getattr(tf.nn, choices.choice(["max_pool", "avg_pool"]) + f"{rank}d")
    function = with_gradients(lambda x: op(x, **attrs))
    assert_tiers_agree(function, x.astype("float32"))


def test_pooling(choices):
    for _ in range(10):
        check_pooling(choices)


def test_the_first_real_maximum_takes_the_gradient():
    x = np.full((1, 5, 5, 2), -np.inf, "float32")
    x[0, 1:4:2, 2, 0] = np.nan
    for size, stride in [(3, 2), (3, 3), (2, 2)]:
        assert_tiers_agree(with_gradients(lambda x: tf.nn.max_pool2d(x, size, stride, "SAME")), x)  # noqa: B023


WINOGRAD_SHAPES = [
    ((3, 17, 22, 33), 19, "4x4"),
    ((1, 30, 29, 64), 130, "4x4"),
    ((40, 2, 5, 48), 70, "2x2"),
]


def check_winograd(shape, outputs, tile, padding):
    x, filters = normal(*shape), normal(3, 3, shape[-1], outputs)

    def function(x, filters):
        return tf.nn.conv2d(x, filters, 1, padding)

    assert f"winograd {tile}" in explain(function, x, filters)
    assert f"winograd filter {tile}" in explain(with_gradients(function), x, filters)
    check(function, x, filters, tolerance=1e-5)


@pytest.mark.parametrize(("shape", "outputs", "tile"), WINOGRAD_SHAPES)
def test_winograd(choices, shape, outputs, tile):
    check_winograd(shape, outputs, tile, choices.choice(["SAME", [[0, 0], [0, 2], [3, 0], [0, 0]]]))


def test_narrower_processors(masked_cpu, guard_zones):
    choices = random.Random(7)
    for _ in range(3):
        check_convolution(choices)
        check_pooling(choices)
    check_winograd(*WINOGRAD_SHAPES[0], "SAME")


@pytest.mark.parametrize(("size", "channels"), [(9, 5), (27, 40), (12, 150)])
def test_what_follows_a_convolution(choices, size, channels):
    weights = [tf.Variable(normal(k, k, channels, channels) / channels) for k in (3, 1, 2)]
    depthwise, scale = tf.Variable(normal(3, 3, channels, 1)), tf.Variable(normal(channels))

    def function(x):
        raw = tf.nn.conv2d(x, weights[0], 1, "SAME")
        y = tf.nn.relu6(raw * tf.math.rsqrt(scale * scale + 1) + scale)
        y = tf.nn.softmax(tf.nn.depthwise_conv2d(y, depthwise, [1] * 4, "SAME"))
        y = tf.nn.relu(tf.nn.conv2d(y, weights[1], 1, "SAME") + x)
        y = tf.nn.log_softmax(tf.nn.conv2d(y, weights[0], 1, "SAME"))
        return raw, tf.nn.max_pool2d(tf.nn.conv2d(y, weights[2], 2, "SAME"), 3, 2, "SAME") + 1

    assert_tiers_agree(function, normal(2, size, size + 1, channels))


def test_without_remapping_an_infinity_stays_in_its_windows(monkeypatch):
    monkeypatch.setattr(options, "chosen", {"remapping": False})
    x, filters = normal(3, 17, 22, 33), np.abs(normal(3, 3, 33, 19))
    x[1, 5, 5, 0] = np.inf
    assert_tiers_agree(lambda x, filters: tf.nn.conv2d(x, filters, 1, "SAME"), x, filters)
