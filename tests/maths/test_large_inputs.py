"""The paths that kernels take only for inputs larger than the samples."""

import numpy as np
import pytest

import tensorbrook as tf


@pytest.mark.parametrize("kind", ["sum", "prod", "max", "min"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("rows", [0, 300])
def test_wide_segments_match_tensorflow(kind, dtype, rows, real_tf):
    generator = np.random.default_rng(0)
    data = generator.uniform(0.5, 2.5, (rows, 4, 8)).astype(dtype)
    # A few ids are frequent, most are rare or absent, and some rows are dropped.
    ids = generator.zipf(1.5, rows).clip(max=150) - 2
    name = f"unsorted_segment_{kind}"
    expected = getattr(real_tf.math, name)(data, ids, 150)
    np.testing.assert_allclose(getattr(tf.math, name)(data, ids, 150), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "max", "min"])
def test_wide_sorted_segments_match_tensorflow(kind, real_tf):
    generator = np.random.default_rng(0)
    data, ids = generator.uniform(0.5, 2, (50, 20)), np.sort(generator.integers(20, size=50))
    name = f"segment_{kind}"
    expected = getattr(real_tf.math, name)(data, ids)
    np.testing.assert_allclose(getattr(tf.math, name)(data, ids), expected, rtol=1e-12)


@pytest.mark.parametrize("width", [1, 3, 32])
def test_a_long_segment_does_not_drift(width):
    data, ids = tf.fill([2**16, width], 0.1), tf.zeros([2**16], tf.int32)
    for total in tf.math.segment_sum(data, ids), tf.math.unsorted_segment_sum(data, ids, 1):
        np.testing.assert_allclose(total, 0.1 * 2**16, rtol=1e-6)


@pytest.mark.parametrize("distinct", [3, 100, 10**6])
def test_top_k_of_long_rows_keeps_ties_in_order(distinct):
    x = np.random.default_rng(0).integers(distinct, size=(20, 500)).astype(np.float32)
    x[0, 3:] = np.nan
    np.testing.assert_array_equal(tf.math.top_k(x, 7).indices, np.argsort(-x, kind="stable")[:, :7])


@pytest.mark.parametrize(
    "call",
    [
        lambda: tf.math.segment_sum([1.0], tf.constant([2**50], tf.int64)),
        lambda: tf.math.unsorted_segment_sum([1.0], [0], tf.constant(2**50, tf.int64)),
        lambda: tf.math.bincount(tf.constant([2**50], tf.int64)),
        lambda: tf.math.confusion_matrix([2**30], [0]),
    ],
)
def test_absurd_sizes_are_refused(call):
    with pytest.raises(tf.errors.ResourceExhaustedError):
        call()
