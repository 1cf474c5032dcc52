"""tf.vectorized_map against a Python loop over the examples."""

import numpy as np
import pytest

import tensorbrook as tf
from tests.flow.parity import assert_same, derivatives, plain

RNG = np.random.default_rng(0)
X = tf.constant(RNG.normal(size=(5, 4, 3)))
W = tf.constant(RNG.normal(size=(3, 3)))
IDS = tf.constant(RNG.integers(0, 3, (5, 4)), tf.int32)


def image(x):
    return tf.reshape(x, [1, 2, 3, 2])


def kernel(w):
    return tf.reshape(w[:2, :2], [1, 2, 2, 1])


@tf.custom_gradient
def scaled_back(x, w):
    y = tf.tanh(x @ w)
    return y, lambda grad: (grad * y, tf.transpose(y) @ grad)


VECTORIZED = {
    "broadcasting": lambda x, i, w: tf.exp(x[0, 0]) * w + x[1] / 2,
    "comparing": lambda x, i, w: tf.where(i[:, None] == 1, x, tf.cast(x > 0, x.dtype)),
    "activations": lambda x, i, w: tf.nn.relu(x) + tf.nn.softmax(x) + tf.nn.gelu(x),
    "matmul": lambda x, i, w: tf.matmul(x @ w, x, transpose_b=True) @ x @ tf.matmul(x, x, True),
    "einsum": lambda x, i, w: tf.einsum("ab,bc->ca", x, w),
    "reductions": lambda x, i, w: tf.reduce_max(x, -1) + tf.reduce_mean(x) + tf.cumsum(x)[:, 0],
    "argmax": lambda x, i, w: x * tf.one_hot(tf.argmax(x, 1), 3, dtype=x.dtype),
    "layout": lambda x, i, w: tf.tile(tf.squeeze(tf.transpose(x)[:, None]), [2, 1])[::-1, 1:],
    "joining": lambda x, i, w: tf.stack([*tf.split(tf.concat([x, w[:2]], 0), 3), w[1:]], -1),
    "unstacking": lambda x, i, w: tf.add_n(tf.unstack(tf.pad(x, [[1, 0], [0, 2]]), axis=1)),
    "slicing": lambda x, i, w: tf.slice(x, [1, 0], [2, -1]) * tf.reverse(x, [0])[..., :2, :],
    "gathering": lambda x, i, w: tf.gather(x, i) * tf.gather(w, i) + tf.gather(x, [2], axis=1),
    "segments": lambda x, i, w: tf.math.unsorted_segment_sum(x, i - 1, 2),
    "filling": lambda x, i, w: tf.fill(tf.shape(x), x[0, 0]) + tf.broadcast_to(x[1], [4, 3]),
    "entropy": lambda x, i, w: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x),
    "bias": lambda x, i, w: tf.nn.bias_add(x, w[0]) * tf.nn.l2_loss(x),
    "convolution": lambda x, i, w: tf.nn.avg_pool2d(
        tf.nn.conv2d(image(x), kernel(w), 1, "SAME"), 2, 1, "VALID"
    ),
    "call": lambda x, i, w: tf.function(lambda y: tf.sin(y @ w))(x),
    "stopped": lambda x, i, w: x * tf.stop_gradient(x),
    "constant": lambda x, i, w: w * w,
    "shared branch": lambda x, i, w: tf.cond(w[0, 0] > 0, lambda: x * x, lambda: x @ w),
    "custom gradient": lambda x, i, w: scaled_back(x, w),
    "nested": lambda x, i, w: tf.vectorized_map(lambda row: row * w * x[0], x),
    "index": lambda x, i, w: x[i[0] - 1] * w[i[1]],
}
LOOPED = {
    "branch": lambda x, i, w: tf.cond(i[0] > 0, lambda: x * x, lambda: x @ w),
    "loop": lambda x, i, w: tf.scan(lambda a, row: tf.sin(a * row + w[0]), x),
    "scatter": lambda x, i, w: tf.scatter_nd(i[:, None], x, [3, 3]),
}


def by_python(function):
    return tf.stack([function(x, i, W) for x, i in zip(X, IDS, strict=True)])


def vectorized(function, x=X, ids=IDS, **options):
    return tf.vectorized_map(lambda pair: function(*pair, W), (x, ids), **options)


@pytest.mark.parametrize("name", [*VECTORIZED, *LOOPED])
def test_values_and_gradients(name):
    function = (VECTORIZED | LOOPED)[name]
    expected = plain(derivatives(tf, lambda: by_python(function), [X, W], order=1))

    def run(x, ids):
        mapped = lambda: vectorized(function, x, ids, fallback_to_while_loop=name in LOOPED)  # noqa: E731
        return derivatives(tf, mapped, [x, W], order=1)

    assert_same(plain(run(X, IDS)), expected)
    specs = [tf.TensorSpec([None, 4, 3], X.dtype), tf.TensorSpec([None, 4], IDS.dtype)]
    assert_same(plain(tf.function(run, input_signature=specs)(X, IDS)), expected)


@pytest.mark.parametrize("name", [*VECTORIZED, *LOOPED])
def test_gradient_of_each_example(name):
    function = (VECTORIZED | LOOPED)[name]

    def gradients(x, i, w):
        _, (for_x, for_w) = derivatives(tf, lambda: function(x, i, w) ** 2, [x, w], order=1)
        return tf.concat([for_x, for_w], 0)

    assert_same(plain(vectorized(gradients)), plain(by_python(gradients)))


def test_an_op_without_a_rule_is_named():
    with pytest.raises(ValueError, match="ScatterNd"):
        vectorized(LOOPED["scatter"], fallback_to_while_loop=False)


def test_effects_happen_once_for_each_example():
    count = tf.Variable(0)

    def noisy(x):
        count.assign_add(1)
        return tf.random.uniform([]), tf.random.shuffle(tf.range(20))

    numbers, orders = tf.vectorized_map(noisy, tf.range(6))
    assert int(count) == len(set(numbers.numpy())) == len(np.unique(orders, axis=0)) == 6


def test_inputs_of_length_one_are_broadcast():
    result = tf.vectorized_map(lambda pair: pair[0] + pair[1], (tf.range(3), tf.constant([10])))
    assert result.numpy().tolist() == [10, 11, 12]
    with pytest.raises(ValueError, match="different lengths"):
        tf.vectorized_map(lambda pair: pair[0], (tf.range(3), tf.range(2)))
