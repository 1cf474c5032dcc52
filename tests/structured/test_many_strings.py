"""Kernels that take another way through many elements than through few."""

import numpy as np
import pytest

import tensorbrook as tf

HASHES = {
    "farm": lambda tf, x: tf.strings.to_hash_bucket_fast(x, 2**63 - 1),
    "murmur": lambda tf, x: tf.strings.to_hash_bucket(x, 2**63 - 1),
    "sip": lambda tf, x: tf.strings.to_hash_bucket_strong(x, 2**63 - 1, [5, -(2**62)]),
    "fingerprint": lambda tf, x: tf.fingerprint(x),
}


@pytest.mark.parametrize("name", HASHES)
def test_strings_of_every_length_hash_together_as_in_tensorflow(real_tf, name):
    random = np.random.default_rng(0)
    sizes = random.permutation([*range(200)] * 17 + [256, 257, 1000])
    strings = [random.bytes(size) for size in sizes]
    np.testing.assert_array_equal(HASHES[name](tf, strings), HASHES[name](real_tf, strings))


@pytest.mark.parametrize("wanted", [b"", b"pad"])
def test_equal_strings_need_not_be_one_object(wanted):
    items = [wanted, bytes(bytearray(wanted)), b"other", b"pad\0"] * 600
    strings = tf.transpose(tf.reshape(tf.constant(items), [-1, 4]))
    expected = np.repeat([[True], [True], [False], [False]], 600, 1)
    np.testing.assert_array_equal(strings == wanted, expected)
    np.testing.assert_array_equal(strings != wanted, ~expected)


@pytest.mark.parametrize("dtype", ["int64", "float32", "bytes"])
def test_unique_keeps_the_order_of_first_appearance(real_tf, dtype):
    x = np.random.default_rng(1).integers(-300, 300, 2000).astype(dtype)
    for ours, theirs in zip(tf.unique_with_counts(x), real_tf.unique_with_counts(x), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_long_segments_are_summed_as_short_ones_are(real_tf):
    random = np.random.default_rng(2)
    data = random.normal(size=(50, 40)).astype("float32")
    indices, ids = random.integers(0, 50, 300), np.repeat([0, 2, 3], 100)
    ours, theirs = (each.sparse.segment_mean(data, indices, ids) for each in (tf, real_tf))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_node_that_passed_for_some_values_is_checked_for_others():
    specs = [tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)]
    item = tf.function(lambda x, index: x[index], input_signature=specs)
    assert item([1.0, 2.0], 1) == item([1.0, 2.0], 1) == 2
    for x, index in [([1.0, 2.0], 2), ([1.0], 1)]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="out of bounds"):
            item(x, index)
