"""An ordinary script, which uses the plug-in's op, pass and filesystem without importing it."""

import os
import tempfile

import numpy as np

import tensorbrook as tf


class Model(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(tf.fill([4, 8], 0.1))

    @tf.function(input_signature=[tf.TensorSpec([None, 4])], jit_compile=True)
    def __call__(self, x):
        return tf.raw_ops.Snake(x=x @ self.weights, frequency=2.0)


model, x = Model(), tf.ones([16, 4])
with tf.GradientTape() as tape:
    y = model(x)
np.testing.assert_allclose(y, 0.4 + np.sin(0.8) ** 2 / 2, rtol=1e-5)
np.testing.assert_allclose(tape.gradient(y, model.weights), 16 * (1 + np.sin(1.6)), rtol=1e-5)

explanation = model.__call__.explain(x)
print(explanation)
assert "in 1 kernel(s)" in explanation and "Snake" in explanation


def growth(rate):
    return tf.math.log(1 + rate)


tiny = tf.constant(1e-10)
print(f"log(1 + 1e-10) is {growth(tiny):g} eagerly, and {tf.function(growth)(tiny):g} in a graph")
assert growth(tiny) == 0 < tf.function(growth)(tiny)

with tempfile.TemporaryDirectory() as folder:
    os.environ["EXAMPLE_WORKSPACE"] = folder
    tf.saved_model.save(model, "workspace://models/snake")
    print(tf.io.gfile.glob("workspace://models/snake/*.pb"))
    assert os.path.exists(f"{folder}/models/snake/saved_model.pb")
    np.testing.assert_allclose(tf.saved_model.load("workspace://models/snake")(x), y, rtol=1e-5)
