"""Groups that work row by row become one step, and give the same results."""

import random
import re

import pytest

import tensorbrook as tf
from tensorbrook._src.compiler import chains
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
