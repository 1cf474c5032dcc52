"""Groups that work row by row become one step, and give the same results."""

import random
import re

import pytest

import tensorbrook as tf
from tensorbrook._src.compiler import chains, halos
from tensorbrook._src.core import settings
from tests.compiler.test_convolution import with_gradients
from tests.compiler.test_random_graphs import outcome
from tests.compiler.tiers import assert_close, assert_tiers_agree, explain
from tests.conformance import normal


@pytest.fixture(params=[1, 3])
def eager_to_chain(request, monkeypatch, guard_zones):
    monkeypatch.setattr(settings, "thread_count", request.param)
    monkeypatch.setattr(chains, "_SMALLEST_LINK_BYTES", 0)
    monkeypatch.setattr(chains, "_SMALLEST_WINDOW_BYTES", 0)
    monkeypatch.setattr(chains, "_TASK_BYTES", 2000)
    monkeypatch.setattr(halos, "_SMALLEST_INPUT_BYTES", 0)
    return random.Random(request.param)


def attention(query, key, value):
    return tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * 0.3) @ value


def test_attention_never_holds_all_its_scores(monkeypatch):
    monkeypatch.setattr(settings, "thread_count", 2)
    heads, tokens = 3, 700
    arrays = [normal(heads, tokens, 16) for _ in range(3)]
    arena = re.search(r"([\d,]+) bytes of arena", explain(attention, *arrays))[1]
    assert int(arena.replace(",", "")) < heads * tokens * tokens * 4 / 5
    assert_tiers_agree(attention, *arrays)


def test_attention_at_odd_sizes(eager_to_chain):
    for queries, keys, width in [(53, 7, 5), (77, 530, 19), (5, 33, 16)]:
        batch = 3 if queries > 5 else 40
        arrays = normal(batch, queries, width), normal(batch, keys, width), normal(batch, keys, 21)
        assert ", then product" in explain(attention, *arrays)
        assert_tiers_agree(attention, *arrays)
        assert_tiers_agree(with_gradients(attention), *arrays)


def test_a_separable_convolution(eager_to_chain):
    weights = [
        tf.Variable(normal(*shape)) for shape in [(3, 3, 19, 1), (1, 1, 19, 9), (3, 3, 9, 4)]
    ]

    def function(x):
        spread = tf.nn.relu6(tf.nn.depthwise_conv2d(x, weights[0], [1] * 4, "SAME"))
        mixed = tf.nn.conv2d(spread, weights[1], 1, "SAME")
        return mixed, tf.nn.conv2d(tf.tanh(mixed), weights[2], 1, "SAME")

    x = normal(2, 13, 11, 19)
    assert explain(function, x).count(", then product") == 1  # Not the one that needs other rows.
    assert_tiers_agree(function, x)


def test_a_widened_image_is_never_whole(monkeypatch):
    monkeypatch.setattr(settings, "thread_count", 2)
    shapes = (1, 1, 4, 40), (3, 3, 40, 1), (1, 1, 40, 4)
    widen, spread, narrow = (tf.Variable(normal(*shape)) for shape in shapes)

    def function(x):
        x = tf.nn.relu6(tf.nn.conv2d(x, widen, 1, "SAME"))
        return tf.nn.conv2d(tf.nn.depthwise_conv2d(x, spread, [1] * 4, "SAME"), narrow, 1, "SAME")

    x = normal(4, 90, 90, 4)
    arena = re.search(r"([\d,]+) bytes of arena", explain(function, x))[1]
    assert int(arena.replace(",", "")) < x.nbytes * 10 / 4
    assert_tiers_agree(function, x)


def random_window(choices, dtype):
    """A function that makes an image, pads it and takes windows of it, and its argument."""
    channels, side, stride = (
        choices.choice([3, 16, 19]),
        choices.randint(1, 4),
        choices.randint(1, 3),
    )
    pads = [(0, 0), *([choices.choice([0, 0, 1, 2, 6]) for _ in "ab"] for _ in "hw"), (0, 0)]
    mix = tf.Variable(normal(*choices.choice([(1, 1), (2, 3)]), 5, channels, dtype=dtype))
    taps, narrow = normal(side, side, channels, 1, dtype=dtype), normal(channels, 7, dtype=dtype)
    padding, fill = choices.choice(["SAME", "VALID"]), choices.choice([0, -2.5])
    head = choices.choice(
        [
            lambda x: tf.nn.conv2d(x, mix, 1, "VALID"),
            lambda x: tf.tanh(tf.nn.conv2d(x, mix, 1, "SAME") + 1),
            lambda x: tf.exp(tf.concat([x] * 4, -1)[..., :channels]),
        ]
    )
    window = choices.choice(
        [
            lambda x: tf.nn.depthwise_conv2d(x, taps, [1, stride, stride, 1], padding),
            lambda x: tf.nn.depthwise_conv2d(x, taps, [1] * 4, "SAME", dilations=[stride] * 2),
            lambda x: tf.nn.max_pool2d(x, side, stride, padding),
            lambda x: tf.nn.avg_pool2d(x[:, 2:], side, stride, padding),
        ]
    )
    tail = choices.choice([tf.identity, lambda y: tf.nn.relu(y) @ narrow])
    x = normal(
        choices.randint(1, 3), choices.randint(20, 45), choices.randint(9, 30), 5, dtype=dtype
    )
    return lambda x: tail(window(tf.pad(head(x), pads, constant_values=fill))), x


def test_windows_that_make_their_own_input(eager_to_chain):
    joined = 0
    for dtype in ["float32"] * 14 + ["float64"] * 2:
        function, x = random_window(eager_to_chain, dtype)
        joined += ", then window" in explain(function, x)
        assert_tiers_agree(function, x)
    assert joined >= 5


@pytest.mark.parametrize(
    "second",
    [
        lambda y, w: tf.transpose(y) @ w,
        lambda y, w: w @ y,
        lambda y, w: y[::-1] @ w,
        lambda y, w: y @ w + tf.transpose(y),
        lambda y, w: y @ w + tf.reduce_max(y, axis=1),
        lambda y, w: y @ w + tf.reduce_max(y, axis=1, keepdims=True),
        lambda y, w: y @ w + tf.gather(y, tf.range(150) * 7 % 150),
    ],
)
def test_what_needs_other_rows_waits_for_them(eager_to_chain, second):
    assert_tiers_agree(lambda x, w: second(tf.tanh(x @ w), w), normal(150, 150), normal(150, 150))


def test_random_graphs(eager_to_chain):
    for seed in eager_to_chain.sample(range(100), 6):
        assert_close(outcome(seed, "always"), outcome(seed, "off"), 2e-4)
