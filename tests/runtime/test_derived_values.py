"""Weights are packed once for each version, shared between plans, and never out of date."""

import gc
import weakref

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.runtime import derived_values
from tests.compiler.tiers import in_tier
from tests.conformance import normal


@pytest.fixture(autouse=True)
def packings(monkeypatch):
    """Weak references to the derived values that have been computed."""
    made, create = [], derived_values._Value

    def counted(*arguments):
        value = create(*arguments)
        made.append(weakref.ref(value))
        return value

    monkeypatch.setattr(derived_values, "_Value", counted)
    with in_tier("always"):
        yield made


def assert_current(function, x, weights):
    np.testing.assert_allclose(function(x), x @ weights.numpy(), rtol=1e-4, atol=1e-4)


def test_one_copy_serves_all_batch_sizes_and_functions(packings):
    weights = tf.Variable(normal(20, 30))
    for function in (tf.function(lambda x: x @ weights), tf.function(lambda x: x @ weights + 0)):
        for rows in (2, 3, 40, 2):
            assert_current(function, normal(rows, 20), weights)
    assert len(packings) == 1


def test_constants_are_packed_once(packings):
    weights = tf.constant(normal(70, 90))
    function = tf.function(lambda x: x @ weights, input_signature=[tf.TensorSpec([None, 70])])
    for rows in (2, 3, 2):
        assert_current(function, normal(rows, 70), weights)
    assert len(packings) == 1


def restore(weights, folder):
    path = tf.train.Checkpoint(w=tf.Variable(np.ones(weights.shape, "float32"))).write(
        f"{folder}/c"
    )
    tf.train.Checkpoint(w=weights).read(path)


CHANGES = {
    "assign": lambda w, _: w.assign(w * 2),
    "assign_add": lambda w, _: w.assign_add(tf.ones_like(w)),
    "slice": lambda w, _: w[1].assign(w[0]),
    "scatter": lambda w, _: w.scatter_nd_add([[0, 1]], [5.0]),
    "optimizer": lambda w, _: tf.raw_ops.ResourceApplyGradientDescent(
        var=w.handle, alpha=0.5, delta=tf.ones_like(w)
    ),
    "compiled": lambda w, _: tf.function(lambda: w.assign_sub(w * 0.5, read_value=False))(),
    "checkpoint": restore,
}


@pytest.mark.parametrize("size", [8, 200])
@pytest.mark.parametrize("change", CHANGES)
def test_every_change_is_seen(change, size, packings, tmp_path):
    weights, x = tf.Variable(normal(size, size)), normal(3, size)
    function = tf.function(lambda x: x @ weights)
    for _ in range(2):
        assert_current(function, x, weights)
        CHANGES[change](weights, tmp_path)
        gc.collect(0)
        assert packings[-1]() is None
    assert_current(function, x, weights)


def test_variables_passed_as_arguments():
    first, second, x = tf.Variable(normal(5, 6)), tf.Variable(normal(5, 6) + 1), normal(3, 5)
    function = tf.function(lambda x, weights: x @ weights)
    for weights in (first, first, second, first):
        assert_current(lambda x, weights=weights: function(x, weights), x, weights)


def test_weights_that_keep_changing_are_not_packed_until_they_settle(packings):
    weights, x = tf.Variable(normal(8, 8)), normal(3, 8)
    function = tf.function(lambda x: x @ weights)
    step = tf.function(lambda: weights.assign(weights * 0.99, read_value=False))
    for _ in range(60):
        assert_current(function, x, weights)
        step()
    assert len(packings) <= 5
    for _ in range(70):
        assert_current(function, x, weights)
    assert packings[-1]() is not None
