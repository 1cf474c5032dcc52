"""Samplers that do not give TensorFlow's numbers must still give the right distribution."""

import numpy as np
import pytest
from scipy import stats

import tensorbrook as tf

SEED = [1, 2]
# Means, deviations and bounds: wide, narrow, in each tail, and open on one side.
TRUNCATIONS = np.array(
    [
        [0, 1, -2, 2],
        [1, 2, 0.5, 1.5],
        [0, 1, 3, np.inf],
        [0, 1, -9, -6],
        [2, 3, -np.inf, 1],
        [0, 1, -0.5, 1],
    ]
)


def truncated(mean, deviation, low, high):
    return stats.truncnorm((low - mean) / deviation, (high - mean) / deviation, mean, deviation)


def stateless_columns(count):
    shape = [count, len(TRUNCATIONS)]
    return tf.random.stateless_parameterized_truncated_normal(shape, SEED, *TRUNCATIONS.T)


def stateful_columns(count):
    parameters = dict(zip(["means", "stdevs", "minvals", "maxvals"], TRUNCATIONS.T, strict=True))
    shape = [len(TRUNCATIONS), count]
    return tf.transpose(tf.raw_ops.ParameterizedTruncatedNormal(shape=shape, seed=1, **parameters))


@pytest.mark.parametrize("draw", [stateless_columns, stateful_columns])
def test_truncated_normals(draw):
    for column, parameters in zip(draw(4000).numpy().T, TRUNCATIONS, strict=True):
        assert stats.kstest(column, truncated(*parameters).cdf).pvalue > 1e-3


def test_truncated_normal_gradient_holds_the_quantile_fixed():
    parameters = [tf.constant(values) for values in TRUNCATIONS.T]
    with tf.GradientTape() as tape:
        tape.watch(parameters)
        values = tf.random.stateless_parameterized_truncated_normal([6], SEED, *parameters)
    quantiles = truncated(*TRUNCATIONS.T).cdf(values.numpy())
    for step, grad in zip(np.eye(4) * 1e-6, tape.gradient(values, parameters), strict=True):
        above, below = (truncated(*(TRUNCATIONS + move).T).ppf(quantiles) for move in (step, -step))
        np.testing.assert_allclose(grad, (above - below) / 2e-6, atol=1e-5)


def test_categorical_rows_follow_their_own_logits():
    probabilities = np.array([[0.1, 0.2, 0.3, 0.4], [0.7, 0.1, 0.1, 0.1]])
    draws = tf.random.stateless_categorical(np.log(probabilities), 5000, SEED).numpy()
    for row, expected in zip(draws, probabilities, strict=True):
        assert stats.chisquare(np.bincount(row), expected * 5000).pvalue > 1e-3


def test_index_shuffle_depends_on_its_seed_and_covers_a_power_of_four():
    indices = np.arange(4**8 + 1)
    first, second = (
        tf.random.experimental.index_shuffle(indices, seed, 4**8).numpy() for seed in (SEED, [1, 3])
    )
    np.testing.assert_array_equal(np.sort(first), indices)
    assert np.mean(first == second) < 0.01
    assert abs(np.corrcoef(first, indices)[0, 1]) < 0.05
