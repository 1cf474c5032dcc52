"""Sparse and ragged tensors as values: in structures, functions, tapes and control flow."""

import copy
import pickle

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.library.ragged.row_partition import RowPartition

ROWS = [[1.0, 2.0], [], [3.0]]


def matrix():
    return tf.sparse.from_dense([[0.0, 2.0], [3.0, 0.0]])


def test_nest_takes_composites_apart_only_when_asked():
    ragged, sparse = tf.ragged.constant(ROWS), matrix()
    assert len(tf.nest.flatten([ragged, sparse])) == 2
    parts = tf.nest.flatten([ragged, sparse], expand_composites=True)
    assert [part.dtype for part in parts] == [tf.float32, tf.int64, tf.int64, tf.float32, tf.int64]
    again, _ = tf.nest.pack_sequence_as([ragged, sparse], parts, expand_composites=True)
    assert again.to_list() == ROWS


def test_one_trace_serves_any_row_lengths():
    traces = []

    @tf.function
    def totals(x):
        traces.append(x.shape)
        return {"doubled": x * 2, "sums": tf.reduce_sum(x, 1)}

    assert totals(tf.ragged.constant(ROWS))["doubled"].to_list() == [[2, 4], [], [6]]
    assert totals(tf.ragged.constant([[], [5.0, 1.0], []]))["sums"].numpy().tolist() == [0, 6, 0]
    assert traces == [(3, None)]


def test_signatures_take_and_refuse_composites():
    specs = [tf.RaggedTensorSpec([None, None]), tf.SparseTensorSpec([None, 2])]
    function = tf.function(lambda r, s: (r[:, :1], tf.sparse.transpose(s)), input_signature=specs)
    firsts, transposed = function(tf.ragged.constant(ROWS), matrix())
    assert firsts.to_list() == [[1], [], [3]]
    assert tf.sparse.to_dense(transposed).numpy().tolist() == [[0, 3], [2, 0]]
    with pytest.raises(TypeError):
        function(tf.constant([[1.0]]), matrix())
    with pytest.raises(TypeError):
        function(tf.ragged.constant(ROWS), tf.sparse.eye(3))


def test_a_uniform_dimension_survives_a_call():
    pairs = tf.RaggedTensor.from_uniform_row_length(tf.ragged.constant([[1], [], [2, 3], [4]]), 2)
    result = tf.function(lambda x: (x, x[:, 1]))(pairs)
    assert result[0].shape == (2, 2, None)
    assert result[1].to_list() == [[], [4]]


def test_a_ragged_shape_passes_through_a_function():
    shape = tf.function(tf.shape)(tf.ragged.constant(ROWS))
    assert shape.static_lengths() == [3, (2, 0, 1)]
    assert tf.fill(shape, 7).to_list() == [[7, 7], [], [7]]
    with pytest.raises(ValueError, match="ragged"):
        shape[1]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "function"])
def test_a_tape_gives_composite_gradients(wrap):
    ragged, sparse = tf.ragged.constant(ROWS), matrix()
    with tf.GradientTape() as tape:
        tape.watch([ragged, sparse])
        squares, total = wrap(lambda r, s: (r * r, tf.sparse.reduce_sum(s * 4.0)))(ragged, sparse)
    of_ragged, of_sparse = tape.gradient([squares, total], [ragged, sparse])
    assert of_ragged.to_list() == [[2, 4], [], [6]]
    assert of_sparse.values.numpy().tolist() == [4, 4]


def test_branches_and_loops_carry_composites():
    @tf.function
    def grow(x, s, steps):
        for _ in tf.range(steps):
            x = tf.concat([x, x[:, :1]], 1)
            s = tf.sparse.add(s, s)
        if steps > 1:
            x = -x
        return x, s

    ragged, sparse = grow(tf.ragged.constant(ROWS), matrix(), tf.constant(2))
    assert ragged.to_list() == [[-1, -2, -1, -1], [], [-3, -3, -3]]
    assert sparse.values.numpy().tolist() == [8, 12]


def test_map_fn_maps_ragged_rows():
    reversed_rows = tf.map_fn(lambda row: row[::-1], tf.ragged.constant(ROWS))
    assert reversed_rows.to_list() == [[2, 1], [], [3]]


def test_python_sees_rows():
    ragged = tf.ragged.constant(ROWS)
    assert [row.numpy().tolist() for row in ragged] == ROWS
    assert ragged.numpy().dtype == object
    assert tf.ragged.constant([[1], [2]]).numpy().shape == (2, 1)
    assert repr(ragged) == "<tf.RaggedTensor [[1.0, 2.0], [], [3.0]]>"
    assert repr(tf.ragged.range([2000])) == "<tf.RaggedTensor [[0, 1, 2, ..., 1997, 1998, 1999]]>"
    assert (ragged == tf.ragged.constant([[1.0], [], []])) is False
    assert (np.float32(2) * ragged).to_list() == [[2, 4], [], [6]]
    assert (tf.Variable([[1.0], [2.0], [3.0]]) + ragged).to_list() == [[2, 3], [], [6]]
    with pytest.raises(TypeError):
        bool(ragged)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_composites_can_be_copied(clone):
    assert clone(tf.ragged.constant(ROWS)).to_list() == ROWS
    assert clone(matrix()).shape == (2, 2)


def test_assertions_compare_ragged_tensors():
    ragged = tf.ragged.constant(ROWS)
    tf.debugging.assert_greater(ragged, 0.0)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.debugging.assert_equal(ragged, ragged + 1)


def test_huge_sparse_shapes_cost_nothing_until_made_dense():
    huge = tf.SparseTensor([[0, 2**61], [2**61, 5]], [1.0, 2.0], [2**62, 2**62])
    doubled = tf.sparse.transpose(tf.sparse.add(huge, huge)) * 2.0
    assert doubled.indices.numpy().tolist() == [[5, 2**61], [2**61, 0]]
    assert tf.sparse.reduce_sum(doubled).numpy() == 12
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.sparse.to_dense(huge)


def test_absurd_ragged_sizes_are_refused():
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.ragged.range(np.array([2**50]))
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.ragged.constant(ROWS).to_tensor(shape=[None, 2**50])


@pytest.mark.parametrize(
    ("factory", "arguments"),
    [
        ("from_row_splits", ([0, 2, 2, 5],)),
        ("from_row_lengths", ([2, 0, 3],)),
        ("from_row_limits", ([2, 2, 5],)),
        ("from_row_starts", ([0, 2, 2], 5)),
        ("from_value_rowids", ([0, 0, 2], 4)),
        ("from_uniform_row_length", (2, 6)),
    ],
)
def test_a_row_partition_gives_every_encoding(real_tf, factory, arguments):
    ours = getattr(RowPartition, factory)(*arguments)
    theirs = getattr(real_tf.experimental.RowPartition, factory)(*arguments)
    names = "row_splits row_lengths row_starts row_limits value_rowids offsets_in_rows nrows nvals"
    for name in names.split():
        np.testing.assert_array_equal(getattr(ours, name)(), getattr(theirs, name)(), strict=True)
    assert (ours.static_nrows, ours.is_uniform()) == (theirs.static_nrows, theirs.is_uniform())
    passed = tf.function(lambda partition: partition.with_dtype(tf.int32))(ours)
    assert (passed.dtype, passed.is_uniform()) == (tf.int32, ours.is_uniform())


@pytest.mark.parametrize("lengths", [[], [3], [2, 3], [2, (1, 2), 3], [2, (1, 2), (1, 0, 2)]])
def test_ragged_shapes_are_as_in_tensorflow(lengths, real_tf):
    def describe(tf):
        shape = tf.experimental.DynamicRaggedShape.from_lengths(lengths)
        broadcast = tf.broadcast_dynamic_shape(shape, tf.constant([1], tf.int64))
        parts = [shape, *(shape[:stop] for stop in range(1, len(lengths))), broadcast]
        return [(part.static_lengths(), part.num_row_partitions, part.rank) for part in parts]

    assert describe(tf) == describe(real_tf)


@pytest.mark.parametrize(
    "rows",
    [
        [[[1, 2, 3], [4]], [[5, 6], []]],
        [[1.5, 2.0], [3.0, 4.0]],
        [["a"], []],
        [list(range(40)), [1]],
        [list(range(2000)), []],
    ],
)
def test_ragged_tensors_print_as_in_tensorflow(rows, real_tf):
    assert repr(tf.ragged.constant(rows)) == repr(real_tf.ragged.constant(rows))
