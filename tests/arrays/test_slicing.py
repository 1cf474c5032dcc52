"""Subscripts agree with NumPy's."""

import random

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.ops.strided_slice import resolve_strided_slice


def random_key(generator, shape):
    def item(extent):
        if generator.random() < 0.3:
            return generator.randrange(-extent, extent)
        bounds = [None, *range(-extent - 2, extent + 3)]
        return slice(*generator.choices(bounds, k=2), generator.choice([None, 1, 2, -1, -3]))

    items = [item(extent) for extent in shape]
    start, stop = sorted(generator.choices(range(len(shape) + 1), k=2))
    items[start:stop] = [...]
    items.insert(generator.randrange(len(items) + 1), None)
    return tuple(items)


def test_random_subscripts():
    generator, array = random.Random(0), np.arange(60).reshape(3, 4, 5)
    tensor = tf.constant(array)
    for _ in range(500):
        key = random_key(generator, array.shape)
        np.testing.assert_array_equal(tensor[key], array[key], str(key), strict=True)
        with tf.GradientTape():  # Which makes it an op.
            np.testing.assert_array_equal(tensor[key], array[key], str(key), strict=True)


@pytest.mark.parametrize("key", [3, (0, 0), slice(None, None, 0), (..., ...), 2**70])
def test_bad_subscript_is_refused(key):
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.range(3)[key]


def test_resolved_index_is_normalized():
    masks = {"end_mask": 0b100, "new_axis_mask": 0b10, "shrink_axis_mask": 0b1}
    index = resolve_strided_slice((3, 4, 2), [-1, 0, -2], [0, 0, 0], [1, 1, -2], **masks)
    assert index == (2, None, slice(2, None, -2), slice(0, 2, 1))


def test_gradient_of_gathering_rows_is_sparse():
    table = tf.ones([5, 2])
    with tf.GradientTape() as tape:
        tape.watch(table)
        rows = tf.gather(table, [[3], [3]])
    gradient = tape.gradient(rows, table)
    assert isinstance(gradient, tf.IndexedSlices)
    assert gradient.indices.numpy().tolist() == [3, 3]


def test_gradient_of_gathering_at_one_coordinate():
    table = tf.ones([2, 2])
    with tf.GradientTape() as tape:
        tape.watch(table)
        element = tf.gather_nd(table, [0, 1])
    assert tape.gradient(element, table).numpy().tolist() == [[0, 1], [0, 0]]


def test_bad_index_is_named():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1, 0\] = 7 .* \[0, 3\)"):
        tf.gather([1, 2, 3], [[0], [7]])


def test_half_precision_scatter_does_not_stall():
    total = tf.scatter_nd(tf.zeros([1000, 1], tf.int32), tf.ones([1000], tf.bfloat16), [1])
    assert float(total[0]) == 1000
