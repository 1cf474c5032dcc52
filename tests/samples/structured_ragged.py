"""Ragged tensors, and the ordinary functions that take them."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample
from tests.samples._composites import on, ragged, sparse, text

X = ragged([[1.5, -2, 3], [], [4], [0.5, 6]])
Y = ragged([[7], [8, 9], [], [2, 1]])
DEEP = ragged([[[1, 2], [3]], [], [[4], [], [5, -6, 7]]], ragged_rank=2)
PAIRS = ragged([[[1, 2], [3, -4]], [], [[5, 6]]])
NARROW = ragged([[1, 2], [3]], splits_dtype="int32")
NO_ROWS = ragged([])
IDS = ragged([[2, 0, 2], [], [0], [1, 1]], "int32")
FLAGS = ragged([[True, False, True], [], [False], [True, True]], "bool")
WORDS = ragged([["a", "b"], [], ["c"], ["d", "e"]], "string")
ALL = slice(None)
VALUES_ONLY = {"gradient": False}


def method(name):
    def call(tf, x, *args, **kwargs):
        return getattr(x, name)(*args, **kwargs)

    call.__name__ = name
    return on(call)


def uniform_rows(tf, x):
    return tf.RaggedTensor.from_uniform_row_length(x, 2)


def _long(*values):
    return np.array(values, "int64")


MAKING = [
    sample("ragged.constant", [[1, 2], [], [3]]),
    sample("ragged.constant", [[[1.5], []], [[2, 3]]], row_splits_dtype="int32"),
    sample("ragged.constant", [[[1, 2]], [[3, 4], [5, 6]]], "int64", ragged_rank=1),
    sample("ragged.constant", [[[1, 2]], []], inner_shape=(2,)),
    sample("ragged.constant", [["a"], ["b", "é"]]),
    sample("ragged.constant", [[], []], ragged_rank=2),
    *[sample("ragged.constant", value) for value in [[], [[]], [1, 2], 3]],
    sample(lambda tf: tf.ragged.constant([np.arange(2), np.arange(3)])),
    sample(lambda tf: tf.ragged.constant([np.ones((2, 2)), np.ones((1, 2))], ragged_rank=1)),
    rejects("ragged.constant", [[1], 2]),
    rejects("ragged.constant", [[[1, 2]], [[3]]], ragged_rank=1),
    rejects("ragged.constant", [[1]], ragged_rank=2),
    sample("ragged.range", np.array([3, 0, 2], "int32")),
    sample("ragged.range", np.array([5, 0]), np.array([0, -3]), np.int64(-2)),
    sample("ragged.range", 0, np.array([1.1, 0], "float32"), 0.25).options(**VALUES_ONLY),
    sample("ragged.range", 4, row_splits_dtype="int32"),
    rejects("ragged.range", [1], [2], [0]),
    rejects("ragged.range", [1, 2], [2, 3, 4]),
    sample("RaggedTensor.from_row_splits", normal(4, 2), _long(0, 3, 3, 4)),
    sample("RaggedTensor.from_row_lengths", normal(4), np.array([3, 0, 1], "int32")),
    sample("RaggedTensor.from_row_starts", normal(4), [0, 3, 3]),
    sample("RaggedTensor.from_row_limits", normal(4), _long(3, 3, 4)),
    sample("RaggedTensor.from_value_rowids", normal(4), _long(0, 0, 2, 2)),
    sample("RaggedTensor.from_value_rowids", normal(0), _long(), nrows=2),
    sample(on("RaggedTensor.from_uniform_row_length"), X, 2),
    sample("RaggedTensor.from_uniform_row_length", normal(0), 0, nrows=3),
    sample("RaggedTensor.from_nested_row_lengths", normal(4), [_long(2, 1), _long(1, 0, 3)]),
    sample("RaggedTensor.from_nested_value_rowids", normal(3), [[0, 0], [0, 1, 1]], [2, 2]),
    rejects("RaggedTensor.from_row_splits", normal(4), _long(0, 3)),
    rejects("RaggedTensor.from_row_splits", normal(4), _long(1, 4)),
    rejects("RaggedTensor.from_row_splits", normal(4), _long(0, 5, 4)),
    rejects("RaggedTensor.from_row_splits", normal(4), _long()),
    rejects("RaggedTensor.from_row_lengths", normal(2), _long(3, -1)),
    rejects("RaggedTensor.from_value_rowids", normal(2), _long(1, 0)),
    rejects("RaggedTensor.from_value_rowids", normal(2), _long(0, 3), 2),
    rejects("RaggedTensor.from_uniform_row_length", normal(5), 2),
    sample("RaggedTensor.from_tensor", normal(2, 3)),
    sample("RaggedTensor.from_tensor", normal(3, 2, 2), lengths=_long(1, -1, 5)),
    sample("RaggedTensor.from_tensor", np.array([[1, 0, 2, 0], [0, 0, 0, 0]]), padding=0),
    sample("RaggedTensor.from_tensor", np.array([[[1, 0], [0, 0]]]), padding=[0, 0]),
    sample("RaggedTensor.from_tensor", integers(2, 2, 3, high=2), padding=0, ragged_rank=2),
    sample("RaggedTensor.from_tensor", normal(2, 2, 3), lengths=([2, 1], [3, 0, 1])),
    rejects("RaggedTensor.from_tensor", normal(3)),
    sample(on("RaggedTensor.from_sparse"), sparse([[1, 2], [0, 0], [3, 0]])),
    rejects(on("RaggedTensor.from_sparse"), sparse([[0, 2]])),
    sample("ragged.row_splits_to_segment_ids", _long(0, 2, 2, 5)),
    sample("ragged.segment_ids_to_row_splits", np.array([0, 0, 2], "int32"), 4),
    sample(on(lambda tf, x: tf.ragged.map_flat_values(tf.matmul, x, b=tf.ones([2, 3]))), PAIRS),
    rejects(on(lambda tf, x, y: tf.ragged.map_flat_values(tf.add, x, y)), X, ragged([[1] * 6])),
]

METHODS = [
    *[sample(method("to_tensor"), x) for x in [X, DEEP, PAIRS, NO_ROWS, WORDS, NARROW]],
    sample(method("to_tensor"), X, 9.0, shape=[None, 2]),
    sample(method("to_tensor"), DEEP, shape=_long(4, 2, 4)),
    sample(method("to_tensor"), PAIRS, [8.0, 9.0]),
    sample(method("to_tensor"), PAIRS, shape=[2, 1, 2]).options(**VALUES_ONLY),
    rejects(method("to_tensor"), X, [1.0, 2.0]),
    sample(
        "raw_ops.RaggedTensorToTensor",
        shape=np.int64(-1),
        values=integers(3),
        default_value=np.int32(0),
        row_partition_tensors=[np.int64(4), _long(0, 2, 2)],
        row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
    ),
    *[sample(method("to_sparse"), x) for x in [X, DEEP, PAIRS]],
    *[sample(method("bounding_shape"), x) for x in [DEEP, PAIRS, NO_ROWS]],
    sample(method("bounding_shape"), DEEP, axis=[2, 0], out_type="int32"),
    *[sample(method("row_lengths"), x, 2) for x in [DEEP, PAIRS]],
    *[
        sample(method(name), DEEP)
        for name in ["nested_row_lengths", "nested_value_rowids", "nrows", "row_starts"]
    ],
    *[sample(method("merge_dims"), DEEP, *axes) for axes in [(0, 1), (1, 2), (0, -1)]],
    sample(method("merge_dims"), PAIRS, 1, 2),
    sample(method("with_row_splits_dtype"), DEEP, "int32"),
    *[
        sample(method("__getitem__"), x, key)
        for x, keys in [
            (X, [0, -1, (3, 1), slice(1, 3), slice(3, 1), slice(None, None, -2), None]),
            (X, [(ALL, slice(2)), (ALL, slice(-2, None)), (ALL, slice(None, None, -1))]),
            (X, [(ALL, slice(5, 0, -2)), (ALL, None), (..., None)]),
            (DEEP, [2, (2, slice(1, None)), (ALL, slice(1), slice(1, None)), (..., slice(1))]),
            (PAIRS, [(ALL, ALL, 1), (0, ALL, 0)]),
        ]
        for key in keys
    ],
    sample(on(lambda tf, x, i: (x[i], x[i:], x[:, :i])), X, np.int32(2)),
    sample(on(lambda tf, x: (uniform_rows(tf, x)[:, -1], uniform_rows(tf, x)[1:, :1])), X),
    sample(on(lambda tf, x: uniform_rows(tf, x)[::-1, 0]), X),
    rejects(method("__getitem__"), X, 4),
    rejects(method("__getitem__"), X, (ALL, 0)),
    rejects(method("__getitem__"), X, (1, 0)),
]

ELEMENTWISE = [
    sample(on(lambda tf, x: (-x, abs(x), 2 - x, x**2, x / x, x > 1, x // 2, x % 2)), X).options(
        finite_differences=False
    ),
    sample(on(lambda tf, x: (~x, x & True, x | x, x ^ x)), FLAGS),
    sample(on(lambda tf, x, y: (x == x, x != 4.0, y * x)), X, normal(4, 1)),
    sample(on("add"), X, X),
    sample(on("multiply"), PAIRS, normal(2)),
    sample(on("multiply"), PAIRS, normal(3, 1, 2)),
    sample(on("subtract"), normal(2, 1, 1), X),
    sample(on("add"), DEEP, ragged([[[1], [2]], [], [[3], [4], [5]]])),
    sample(on("add"), ragged([[1, 2]]), normal(3, 2)),
    sample(on("add"), ragged([[1, 2], [3, 4]]), normal(2, 2)),
    sample(on("add"), NO_ROWS, 1.0),
    sample(on("add"), NARROW, normal(2, 1)),
    rejects(on("add"), X, Y),
    rejects(on("add"), X, normal(3, 1)),
    rejects(on("add"), X, normal(4, 3)),
    *[sample(on(name), DEEP) for name in ["tanh", "nn.gelu", "zeros_like", "size", "rank"]],
    sample(on("cast"), X, dtype="int64"),
    sample(on("clip_by_value"), X, 0.0, 3.5),
    sample(on("image.adjust_brightness"), X, 0.25).options(finite_differences=False),
    sample(
        on("image.resize"), ragged([[[[1], [2]]], [[[3]], [[5]]]], ragged_rank=2), [2, 2]
    ).options(**VALUES_ONLY),
    sample(on("add_n"), [X, X]),
    sample(on("one_hot"), IDS, 3),
    sample(on("where"), FLAGS, X, 0.0),
    sample(on("where"), np.array([[True], [False], [True], [False]]), X, X),
    sample(on("where"), FLAGS),
    sample(on("nn.experimental.stateless_dropout"), X, 0.5, [1, 2]).options(finite_differences=0),
    sample(on(lambda tf, x: (tf.shape(x)[0], tf.shape(x)[-1], tf.ones(tf.shape(x)))), PAIRS),
    sample(on(lambda tf, x, y: tf.broadcast_to(y, tf.shape(x))), X, normal(4, 1)),
    sample(on(lambda tf, x, y: tf.reshape(y, tf.shape(x))), X, normal(2, 3)),
]

REDUCING = [
    sample(on("reduce_logsumexp"), NARROW, axis=1),
    sample(on("nn.moments"), NARROW, axes=[1]),
    *[sample(on("reduce_sum"), DEEP, axis) for axis in [None, 0, 1, -1, [0, 2], []]],
    *[sample(on("reduce_sum"), PAIRS, axis, keepdims=True) for axis in [0, 1, 2]],
    sample(on("reduce_sum"), NARROW, keepdims=True),
    sample(on("reduce_sum"), PAIRS, keepdims=True).options(
        expected=[[[13]]], why="TensorFlow's result has one dimension too many."
    ),
    *[sample(on(f"reduce_{name}"), X, 1) for name in ["max", "min", "prod"]],
    sample(on("reduce_max"), DEEP, 0),
    sample(on("reduce_sum"), NO_ROWS, 0),
    sample(on("reduce_mean"), X, 0),
    sample(on("reduce_mean"), IDS, 1),
    sample(on("reduce_mean"), DEEP),
    sample(on("math.reduce_variance"), X, 0).options(finite_differences=False),
    sample(on("math.reduce_std"), NARROW),
    sample(on("reduce_all"), FLAGS, 1),
    sample(on("reduce_any"), FLAGS, 0),
    rejects(on("reduce_sum"), X, 2),
    *[
        sample(on(f"math.unsorted_segment_{name}"), X, _long(1, 0, 1, 1), 3)
        for name in ["sum", "max", "min", "prod", "mean", "sqrt_n"]
    ],
    sample(on("math.unsorted_segment_sum"), X, IDS, 3),
    sample(on("nn.softmax"), X),
    sample(on("nn.softmax"), DEEP),
    sample(on("nn.softmax"), PAIRS),
    sample(on("nn.log_softmax"), ragged([[0, 0], [3]])).options(
        expected=[[0, 2, 3], [-np.log(2), -np.log(2), 0]],
        why="TensorFlow takes no ragged tensor here.",
    ),
    *[sample(on("cumsum"), DEEP, axis) for axis in [0, 1, 2]],
    sample(on("cumsum"), X, 1, exclusive=True, reverse=True),
    sample(on("math.bincount"), IDS, X, axis=-1).options(**VALUES_ONLY),
    sample(on("matmul"), PAIRS, normal(3, 2, 4)),
    sample(on("matmul"), PAIRS, PAIRS, transpose_b=True),
    sample(on("matmul"), PAIRS, PAIRS, transpose_a=True),
    sample(on("matmul"), ragged([[1, 2], [3, 4]]), normal(2, 3)),
    rejects(on("matmul"), X, normal(3, 2)),
]

ARRANGING = [
    *[sample(on("concat"), [X, Y], axis) for axis in [0, 1]],
    *[sample(on("concat"), [DEEP, DEEP], axis) for axis in [0, 1, -1]],
    sample(on("concat"), [normal(4, 1), X, normal(4, 2)], 1),
    sample(on("concat"), [PAIRS, PAIRS], 2),
    sample(on("concat"), [PAIRS, DEEP], 0),
    sample(on("concat"), [[["<"]] * 4, WORDS], 1),
    rejects(on("concat"), [X, NARROW], 1),
    rejects(on("concat"), [X, DEEP], 0),
    *[sample(on("stack"), [X, Y], axis) for axis in [0, 1]],
    sample(on("stack"), [X, X], 2),
    sample(on("stack"), [X]),
    sample("ragged.stack", [normal(2), normal(3)]),
    sample("ragged.stack", [normal(2, 3), normal(1, 2)]),
    sample(on("tile"), X, [2, 3]),
    sample(on("tile"), DEEP, _long(1, 2, 2)),
    sample(on("tile"), PAIRS, [2, 0, 2]),
    *[sample(on("reverse"), DEEP, axes) for axes in [[0], [1, -1]]],
    *[sample(on("expand_dims"), X, axis) for axis in [0, 1, -1]],
    sample(on("squeeze"), ragged([[[1, 2]], [[3]]], ragged_rank=2), [1]),
    sample(on("squeeze"), ragged([[[1], [2]]]), [0, 2]),
    rejects(on("squeeze"), X, [1]),
    sample(on("split"), X, 2),
    sample(on("split"), X, [1, 3]),
    sample(on("split"), PAIRS, 2, axis=2),
    rejects(on("split"), X, 2, axis=1),
    sample(on("gather"), X, np.array([3, 0, 0])),
    sample(on("gather"), DEEP, np.array([[2, 0], [1, 2]])),
    sample(on("gather"), DEEP, 2),
    sample(lambda tf, x: tf.gather(uniform_rows(tf, x), [1, 1]).shape.as_list(), normal(4)),
    sample(on("gather"), normal(3, 2), IDS),
    sample(on("gather"), DEEP, IDS),
    sample(on("gather"), X, IDS, batch_dims=1),
    sample(on("gather"), normal(4, 3), IDS, batch_dims=1),
    sample(on("gather"), normal(2, 3), IDS, axis=1),
    sample(on("gather"), NARROW, np.array([0, 0]), axis=1),
    sample(on("gather"), PAIRS, np.array([1, 0, 1]), axis=2),
    sample(on("gather"), PAIRS, ragged([[[1], [0, 0]], [], [[]]], "int32", 2), batch_dims=2),
    rejects(on("gather"), X, np.array([4])),
    rejects(on("gather"), X, np.array([-1])),
    rejects(on("gather"), NARROW, np.array([[2], [0]]), batch_dims=1).options(
        expected="InvalidArgumentError", why="TensorFlow reads from the next row."
    ),
    sample(on("gather_nd"), X, np.array([[0, 2], [3, 0]])),
    sample(on("gather_nd"), DEEP, np.array([[[2, 2]], [[0, 1]]])),
    sample(on("gather_nd"), DEEP, np.array([0])).options(
        expected=[[0, 2, 3], [1, 2, 3]], why="TensorFlow's result has one dimension too many."
    ),
    sample(on("gather_nd"), normal(7, 7), ragged([[[1, 2], [3, 4]], [], [[5, 6]]], "int32")),
    sample(on("ragged.boolean_mask"), X, FLAGS),
    sample(on("ragged.boolean_mask"), DEEP, np.array([True, False, True])),
    sample("ragged.boolean_mask", normal(2, 3, 2), integers(2, 3) > 4),
    sample("ragged.boolean_mask", normal(2, 3, 2), integers(2, 3, 2) > 4),
    rejects(on("ragged.boolean_mask"), Y, FLAGS),
    sample(on("boolean_mask"), NARROW, np.array([False, True])).options(
        expected=[[0, 1], [3]],
        why="TensorFlow takes ragged tensors only in tf.ragged.boolean_mask.",
    ),
    sample("ragged.stack_dynamic_partitions", normal(4, 2), np.array([2, 0, 2, 0], "int32"), 4),
    sample(on("ragged.stack_dynamic_partitions"), X, IDS, 3),
    sample(on("dynamic_partition"), X, np.array([1, 0, 1, 1], "int32"), 2),
    sample(on("nn.embedding_lookup"), normal(3, 2), IDS),
    sample(on("nn.safe_embedding_lookup_sparse"), normal(3, 2), IDS),
    sample(on("ragged.cross"), [WORDS, IDS, text([["x"]] * 4)]),
    sample(on("ragged.cross_hashed"), [WORDS, IDS, sparse([[1, 2]] * 4, "int64")], 100),
    sample(on("ragged.cross_hashed"), [WORDS], hash_key=5),
]

SAMPLES = [*MAKING, *METHODS, *ELEMENTWISE, *REDUCING, *ARRANGING]
