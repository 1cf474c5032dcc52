"""What only shows in tensors that are too large for samples: blocks, wide windows, long sums."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.ops import windows

UNIT = [1, 1, 1, 1]
CASES = {
    "dense": ((3, 2, 4, 5), lambda x, w: tf.nn.conv2d(x, w, [2, 1], "SAME", dilations=[1, 2])),
    "grouped": ((2, 2, 2, 6), lambda x, w: tf.nn.conv2d(x, w, 1, "VALID")),
    "depthwise": ((3, 3, 4, 2), lambda x, w: tf.nn.depthwise_conv2d(x, w, UNIT, "SAME")),
    "max_pool": ((4,), lambda x, w: tf.nn.max_pool2d(x * w, 3, 2, "SAME")),
    "dilation": ((2, 3, 4), lambda x, w: tf.nn.dilation2d(x, w, UNIT, "SAME", "NHWC", UNIT)),
}


def with_gradients(library, function, *arrays):
    inputs = [library.constant(array) for array in arrays]
    with library.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs)
        loss = result * result
    return [tensor.numpy() for tensor in (result, *tape.gradient(loss, inputs))]


@pytest.mark.parametrize("limit", [1, 100, 700])
@pytest.mark.parametrize("name", CASES)
def test_results_do_not_depend_on_the_block_size(monkeypatch, name, limit):
    filter_shape, function = CASES[name]
    rng = np.random.default_rng(0)
    arrays = rng.standard_normal((3, 6, 7, 4)), rng.standard_normal(filter_shape)
    whole = with_gradients(tf, function, *arrays)
    monkeypatch.setattr(windows, "_BLOCK_ELEMENTS", limit)
    for got, wanted in zip(with_gradients(tf, function, *arrays), whole, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("size", [15, 16, 17])
def test_a_window_may_have_more_taps_than_a_byte_can_count(real_tf, size):
    x = np.random.default_rng(1).standard_normal((2, 20, 20, 2)).astype(np.float32)
    got = tf.nn.max_pool_with_argmax(x, size, 2, "SAME")
    wanted = real_tf.nn.max_pool_with_argmax(x, size, 2, "SAME")
    np.testing.assert_array_equal(got.argmax, wanted.argmax)


def test_an_average_over_a_whole_image_does_not_drift():
    x = tf.fill([1, 1024, 1024, 2], 100.1)
    np.testing.assert_allclose(tf.nn.avg_pool2d(x, 1024, 1, "VALID")[0, 0, 0], 100.1, rtol=1e-6)


def test_the_gradient_of_a_bias_does_not_drift():
    total = tf.raw_ops.BiasAddGrad(out_backprop=tf.fill([2**20, 2], 100.1))
    np.testing.assert_allclose(total, 100.1 * 2**20, rtol=1e-5)


def test_absurd_padding_is_refused_even_if_the_result_is_small():
    x = tf.ones([1, 1, 1, 1])
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.nn.conv2d(x, x, 2**30, [[0, 0], [0, 2**30], [0, 2**30], [0, 0]])
