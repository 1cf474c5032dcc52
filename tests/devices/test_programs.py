"""Whole programs give under each kind of scope what they give under none."""

import numpy as np
import pytest

import tensorbrook as tf


@pytest.fixture(params=["CPU:1", "/device:LOG:0", "TOY:0", "async"])
def scope(request, cpus, toy, recording):
    if request.param == "async":
        return tf.experimental.async_scope
    return lambda: tf.device(request.param)


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(tf.random.stateless_normal([2, 2], [1, 2]))
        self.scale = tf.tanh(1.0)

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def __call__(self, x):
        for _ in tf.range(2):
            x = tf.tanh(x @ self.w) * self.scale
        return x


def train_save_and_load(folder):
    model = Model()
    rows = tf.reshape(tf.range(10.0), [5, 2])
    for batch in tf.data.Dataset.from_tensor_slices(rows).map(lambda x: x * model.scale).batch(3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(model(batch)))
        model.w.assign_sub(0.1 * tape.gradient(loss, model.w))
    tf.saved_model.save(model, folder / "model")
    restored = Model()
    tf.train.Checkpoint(restored).restore(tf.train.Checkpoint(model).save(folder / "weights"))
    return [each(rows).numpy() for each in (model, restored, tf.saved_model.load(folder / "model"))]


def test_training_saving_and_loading(scope, tmp_path):
    with scope():
        results = train_save_and_load(tmp_path / "scoped")
    np.testing.assert_allclose(results, train_save_and_load(tmp_path), rtol=1e-5)


def test_python_functions_and_custom_gradients(scope):
    @tf.custom_gradient
    def halved_backward(x):
        return tf.py_function(lambda x: x * x, [x], tf.float32), lambda grad: grad / 2

    with scope():
        x = tf.tanh(100.0) * 3
        for function in (halved_backward, tf.function(halved_backward)):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = function(x)
            assert (float(y), float(tape.gradient(y, x))) == (9, 0.5)
