"""TensorFlow saves `map_fn` over ragged rows as a loop over a vector of variants."""

import numpy as np
import pytest

import tensorbrook as tf

ROWS = [[[1.0, 2.0], []], [], [[3.0], [4.0, 5.0, 6.0], [7.0]]]


@pytest.fixture(scope="module")
def folder(real_tf, tmp_path_factory):
    model = real_tf.Module()
    model.scale = real_tf.Variable(2.0)

    @real_tf.function(input_signature=[real_tf.RaggedTensorSpec([None] * 3)])
    def call(rows):
        scaled = real_tf.map_fn(lambda row: row * row * model.scale, rows)
        spec = real_tf.RaggedTensorSpec([None], ragged_rank=0)
        sums = real_tf.map_fn(lambda row: real_tf.reduce_sum(row, 1), rows, spec)
        return scaled, sums, real_tf.map_fn(real_tf.reduce_sum, scaled, "float32")

    model.call = call
    path = str(tmp_path_factory.mktemp("ragged"))
    real_tf.saved_model.save(model, path)
    return path


def test_results(folder, jit):
    scaled, sums, totals = tf.saved_model.load(folder).call(tf.ragged.constant(ROWS))
    assert scaled.to_list() == [[[2, 8], []], [], [[18], [32, 50, 72], [98]]]
    assert sums.to_list() == [[3, 0], [], [3, 15, 7]]
    assert totals.numpy().tolist() == [10, 0, 270]


def test_gradients(folder):
    model, rows = tf.saved_model.load(folder), tf.ragged.constant(ROWS)
    with tf.GradientTape() as tape:
        tape.watch(rows.flat_values)
        _, sums, totals = model.call(rows)
        loss = tf.reduce_sum(sums) + tf.reduce_sum(totals)
    for_values, for_scale = tape.gradient(loss, [rows.flat_values, model.scale])
    np.testing.assert_allclose(for_values, 4 * rows.flat_values + 1)
    assert for_scale == 140
