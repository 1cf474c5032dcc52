"""An ordinary script, which uses the plug-in's two devices without importing it."""

import contextlib
import io

import numpy as np

import tensorbrook as tf
from tensorbrook import extend

x = tf.ones([2, 3])

with contextlib.redirect_stdout(io.StringIO()) as log, tf.device("/device:LOG:0"):
    total = tf.reduce_sum(x * x, axis=1)
print(log.getvalue(), end="")
assert log.getvalue().startswith("Mul(float32[2, 3], float32[2, 3])\nSum(")
assert extend.is_custom_device(total.device) and total.numpy().tolist() == [3, 3]

print(tf.config.list_physical_devices())
with tf.device("PAGED:0"):
    weights = tf.Variable(tf.fill([3, 5], 0.5))
    hidden = tf.tanh(x @ weights)
assert hidden.device == weights.device and hidden.device.endswith("PAGED:0")
assert extend.debug_info(hidden).shape_on_device == (2, 8)
print(tf.config.experimental.get_memory_info("PAGED:0"))


@tf.function
def step(x):
    weights.assign_sub(0.5 * weights)
    return tf.sin(x @ weights)


explanation = step.explain(x)
print(explanation)
assert "copy: float32[2,5] (40 bytes) from PAGED:0 to CPU:0" in explanation
np.testing.assert_allclose(step(x), np.full([2, 5], np.sin(0.75)), rtol=1e-6)
