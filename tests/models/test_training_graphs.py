"""Gradients and updates as a training step uses them."""

import threading

import numpy as np
import pytest

import tensorbrook as tf


def gradient_op_types(loss_of, shape):
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = loss_of(x)
        return tape.gradient(loss, x)

    graph = tf.function(step).get_concrete_function(tf.TensorSpec(shape)).graph
    return [node.type for node in graph.get_operations()]


@pytest.mark.parametrize(
    "loss_of",
    [
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1], x),
        lambda x: tf.nn.softmax_cross_entropy_with_logits([[1.0, 0, 0], [0, 1, 0]], x),
    ],
)
def test_a_first_derivative_of_cross_entropy_reuses_the_forward_pass(loss_of):
    assert not {"Softmax", "LogSoftmax", "ZerosLike"} & set(gradient_op_types(loss_of, [2, 3]))


def test_the_gradient_of_a_variance_needs_no_further_reduction():
    assert "Sum" not in gradient_op_types(lambda x: tf.nn.moments(x, [1], keepdims=True)[1], [2, 3])


def test_max_pooling_with_explicit_padding_has_a_second_derivative():
    x = tf.constant([[[[-1.0], [-3.0]]]])
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.nn.max_pool2d(x, [1, 2], 1, [[0, 0], [0, 0], [1, 1], [0, 0]]) ** 3
        slope = inner.gradient(y, x)
    # The first pixel wins two windows, and the second wins one.
    np.testing.assert_allclose(outer.gradient(slope, x).numpy().ravel(), [2 * 6 * -1, 6 * -3])


def sparse_adagrad(var, accum, indices):
    grad = tf.ones([len(indices), 2])
    tf.raw_ops.ResourceSparseApplyAdagrad(
        var=var.handle, accum=accum.handle, lr=1.0, grad=grad, indices=indices
    )


def test_a_sparse_update_with_a_bad_index_changes_nothing():
    var, accum = tf.Variable(tf.ones([3, 2])), tf.Variable(tf.ones([3, 2]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="3 is not in"):
        sparse_adagrad(var, accum, [0, 3])
    np.testing.assert_array_equal([var.numpy(), accum.numpy()], 1)


def test_a_sparse_update_leaves_earlier_reads_alone():
    var, accum = tf.Variable(tf.ones([3, 2])), tf.Variable(tf.zeros([3, 2]))
    before = var.read_value()
    sparse_adagrad(var, accum, [1])
    np.testing.assert_array_equal(before, 1)
    np.testing.assert_array_equal(var[:, 0], [1, 0, 1])


def test_no_update_is_lost_between_threads():
    var, accum = tf.Variable(tf.ones([3, 2])), tf.Variable(tf.zeros([3, 2]))

    def work():
        for _ in range(50):
            sparse_adagrad(var, accum, [0, 2])

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(accum[:, 0], [200, 0, 200])
