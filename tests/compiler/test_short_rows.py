"""Loops over very short rows are turned, and give the same results."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.compiler import builder, fusion
from tensorbrook._src.compiler.cpu import steps
from tensorbrook._src.core import settings
from tests.compiler import random_graphs
from tests.compiler.test_convolution import with_gradients
from tests.compiler.test_random_graphs import outcome
from tests.compiler.tiers import assert_close, assert_tiers_agree
from tests.conformance import normal


@pytest.fixture
def turns(monkeypatch, guard_zones):
    """The extents of each loop that has been turned."""
    seen, turned = [], steps.turned
    monkeypatch.setattr(settings, "thread_count", 3)
    monkeypatch.setattr(steps, "turned", lambda *given: seen.append(given[2]) or turned(*given))
    return seen


def overlaps(a, b):
    half = a.shape[1] // 2
    low = tf.maximum(a[:, None, :half], b[None, :17, :half])
    return tf.reduce_prod(tf.minimum(a[:, None, -half:], b[None, :17, -half:]) - low, -1)


FUNCTIONS = {
    "softmax": with_gradients(lambda a, b: tf.nn.softmax(a * b[0])),
    "lengths": lambda a, b: (a / tf.norm(a, axis=1, keepdims=True), tf.reduce_max(a * b, 1)),
    "overlaps": overlaps,
    "backwards": lambda a, b: a[::-1, ::-1] - tf.transpose(tf.transpose(b) * 2)[:, :1],
    "masks": lambda a, b: (a > b[0], tf.reduce_any(a > 1, 1), tf.argmax(a, 1)),
    "gathered": lambda a, b: tf.gather(b, tf.range(len(a)) * 7 % len(a)) + a[0],
    "padded": lambda a, b: tf.pad(a * b[0], [[1, 2], [2, 0]]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_turned_loops(name, turns):
    for rows, columns, dtype in [
        (1024, 2, "float64"),
        (1031, 3, "float32"),
        (40_001, 7, "float32"),
    ]:
        assert_tiers_agree(FUNCTIONS[name], *(normal(rows, columns, dtype=dtype) for _ in "ab"))
    assert turns


def test_a_bad_index_in_a_turned_loop_raises(turns):
    function = tf.function(lambda x, rows: tf.gather(x, rows) * x[0], jit_compile=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="1030"):
        function(normal(1030, 3), np.arange(1031))
    assert turns


@pytest.mark.parametrize("shape", [(2048, 3), (5, 1004, 2), (4099, 5)])
def test_sums_down_short_rows(shape, turns):
    assert_tiers_agree(lambda x: (tf.reduce_sum(x * x, -2), tf.reduce_min(x, -2)), normal(*shape))


@pytest.mark.parametrize(
    ("a", "b"), [((1500, 3), (3, 4)), ((700, 3, 2), (700, 2, 3)), ((300, 4, 4), (300, 4, 1))]
)
def test_products_of_tiny_matrices(a, b, turns):
    assert_tiers_agree(with_gradients(tf.matmul), normal(*a), normal(*b))


def test_random_graphs(turns, monkeypatch):
    monkeypatch.setattr(fusion, "_MANY_ROWS", 0)
    monkeypatch.setattr(builder, "_MANY_ELEMENTS", 0)
    monkeypatch.setattr(random_graphs, "SMALL", (2, 3, 4, 7, 16, 33))
    for seed in range(1, 30, 3):
        assert_close(outcome(seed, "always"), outcome(seed, "off"), 2e-4)
    assert turns
