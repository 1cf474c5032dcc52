"""What shares a kernel, as `explain` reports it."""

import re

import numpy as np

import tensorbrook as tf
from tests.compiler.tiers import assert_tiers_agree, explain
from tests.conformance import normal


def kernels(function, *arrays):
    assert_tiers_agree(function, *arrays)
    report = explain(function, *arrays)
    assert "interpreted" not in report
    return [line.strip() for line in report.splitlines() if line.startswith("  ")]


def layer_norm(x, gain):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5) * gain


def test_an_elementwise_chain_is_one_kernel():
    assert len(kernels(lambda x, y: tf.tanh(x * y + 1) / tf.exp(x), normal(5, 7), normal(7))) == 1


def test_softmax_and_layer_norm_are_one_kernel_each():
    assert len(kernels(tf.nn.softmax, normal(4, 3, 50))) == 1
    assert len(kernels(layer_norm, normal(4, 3, 50), normal(50))) == 1


def test_a_dense_layer_is_one_kernel():
    arrays = normal(9, 5), normal(5, 20), normal(20)
    (kernel,) = kernels(lambda x, w, b: tf.nn.relu(x @ w + b), *arrays)
    assert kernel == "product [9, 5] @ [5, 20]: MatMul + AddV2 + Relu"


def test_transposes_and_slices_cost_no_kernel():
    def scores(x):
        query, key = (tf.transpose(part, [1, 0, 2]) for part in tf.split(x, 2, axis=-1))
        return tf.nn.softmax(tf.matmul(query, key, transpose_b=True))

    assert len(kernels(scores, normal(7, 3, 10))) == 1


def test_an_optimizer_update_is_one_kernel_and_in_place():
    weights, mean = tf.Variable(normal(30)), tf.Variable(normal(30))

    def update(grad):
        mean.assign(0.9 * mean + 0.1 * grad)
        weights.assign_sub(0.01 * mean)

    assert "in 1 kernel(s), 0 bytes of arena, 2 variable(s) updated in place" in explain(
        update, normal(30)
    )


def test_the_arena_is_reused_along_a_chain():
    def chain(x, w):
        for _ in range(20):
            x = tf.tanh(x @ w)
        return x

    size = re.search(r"([\d,]+) bytes of arena", explain(chain, normal(100, 10), normal(10, 10)))
    assert int(size[1].replace(",", "")) < 3 * 100 * 10 * 4


def test_explain_says_why_an_op_is_interpreted():
    def function(x):
        return tf.cumsum(x * 2) + 1, tf.cast(x, tf.float16) * 2

    report = explain(function, normal(5))
    assert "interpreted: Cumsum (the op has no lowering)" in report
    assert "interpreted: Mul (float16 is not compiled)" in report
    assert report.count("native:") == 2


def test_ops_after_a_data_dependent_shape_are_still_compiled():
    def function(x):
        kept = tf.boolean_mask(x, x > 0)
        return tf.reduce_sum(tf.tanh(kept * 2) + tf.cast(tf.shape(kept)[0], tf.float32))

    assert "deferred" in explain(function, normal(50))
    assert_tiers_agree(function, normal(50))
    assert_tiers_agree(function, -np.ones(50, np.float32))


def test_a_very_deep_graph_compiles_without_recursion():
    def function(x):
        for _ in range(1500):
            x = x * 0.999 + 0.001
        return x

    assert_tiers_agree(function, normal(3), tolerance=1e-4)
