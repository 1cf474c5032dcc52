"""Sparse tensors and sets."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample
from tests.samples._composites import entries, on, ragged, sparse, text

A = sparse([[0, 2, 0, -1], [0, 0, 0, 0], [1.5, 0, 3, 0]])
B = sparse([[4, -2, 0, 0], [0, 0, 5, 0], [0, 0, 0.5, 0]])
CUBE = sparse(normal(2, 3, 2) * (integers(2, 3, 2) > 3))
COMPLEX = sparse([[0, 1 + 2j, 0], [3j, 0, -1]], "complex64")
EMPTY = sparse(np.zeros((3, 4)))
SHUFFLED = entries([[2, 0], [0, 3], [0, 1]], [1, 2, 3], [3, 4])
OUTSIDE = entries([[0, 4]], [1], [3, 4])
IDS = sparse([[3, 1, 3], [0, 0, 0], [2, 0, 6]], "int64")
OTHER_IDS = sparse([[1, 0], [4, 0], [6, 2]], "int64")
WORDS = sparse([["a", "b"], ["", ""], ["", "c"]], "string")
PICKED, SEGMENTS = np.array([3, 0, 0, 2], "int32"), np.array([0, 0, 2, 2], "int32")
# TensorFlow has no gradient for these.
VALUES_ONLY = {"gradient": False}

SAMPLES = [
    sample("sparse.from_dense", np.array([[0, 2.5], [1, 0]], "float32")).options(
        finite_differences=False
    ),
    sample("sparse.from_dense", text(["", "a"])),
    sample("sparse.from_dense", np.array([True, False])),
    sample(on("sparse.to_dense"), A),
    sample(on("sparse.to_dense"), CUBE, np.float32(7)),
    sample(on("sparse.to_dense"), WORDS),
    sample(on("sparse.to_dense"), EMPTY),
    sample(on("sparse.to_dense"), SHUFFLED, validate_indices=False),
    rejects(on("sparse.to_dense"), SHUFFLED),
    rejects(on("sparse.to_dense"), entries([[1], [1]], [1, 2], [3])),
    rejects(on("sparse.to_dense"), OUTSIDE),
    rejects(on("sparse.to_dense"), entries([[-1, 0]], [1], [3, 4])),
    rejects("sparse.to_dense", normal(2)),
    rejects("SparseTensor", [[0, 0]], [1, 2], [2, 2]),
    rejects("SparseTensor", [0, 0], [1], [2, 2]),
    sample(
        "raw_ops.SparseToDense",
        sparse_indices=np.array([1, 3]),
        output_shape=np.array([5]),
        sparse_values=np.int32(7),
        default_value=np.int32(1),
    ),
    sample(on("sparse.to_indicator"), IDS, 7),
    sample("sparse.eye", 3, 2),
    sample("sparse.eye", np.int64(2), dtype="int32"),
    sample(on(lambda tf, a: tf.sparse.map_values(tf.add, a, y=a)), A),
    rejects(on(lambda tf, a, b: tf.sparse.map_values(tf.add, a, b)), A, B),
    sample(on("sparse.reorder"), SHUFFLED),
    sample(on("sparse.reorder"), EMPTY),
    sample(on("sparse.reshape"), A, [2, -1, 2]),
    sample(on("sparse.reshape"), CUBE, np.array([12])),
    rejects(on("sparse.reshape"), A, [5, -1]),
    rejects(on("sparse.reshape"), A, [-1, -1]),
    sample(on("sparse.reset_shape"), entries([[0, 1]], [1], [3, 4])),
    sample(on("sparse.reset_shape"), EMPTY),
    sample(on("sparse.reset_shape"), A, [4, 4]),
    rejects(on("sparse.reset_shape"), A, [2, 4]),
    *[sample(on("sparse.expand_dims"), A, axis) for axis in [None, 0, -2]],
    sample(on("sparse.transpose"), A),
    sample(on("sparse.transpose"), CUBE, [1, 2, 0]),
    sample(on("sparse.retain"), A, np.array([True, False, False, True])),
    rejects(on("sparse.retain"), A, np.array([True])),
    sample(
        lambda tf, x: tf.sparse.mask(
            tf.IndexedSlices(x, tf.constant([5, 2, 7]), tf.constant([9, 2])), [2]
        ),
        normal(3, 2),
    ),
    sample(on("sparse.fill_empty_rows"), A, np.float32(9)),
    sample(on("sparse.fill_empty_rows"), SHUFFLED, 0.0),
    sample(on("sparse.fill_empty_rows"), EMPTY, 1.0),
    sample(on("sparse.fill_empty_rows"), WORDS, "?"),
    rejects(on("sparse.fill_empty_rows"), entries([[3, 0]], [1], [3, 4]), 0.0),
    sample(
        "raw_ops.SparseFillEmptyRowsGrad", reverse_index_map=np.array([0, 3]), grad_values=normal(4)
    ),
    sample("ragged_fill_empty_rows", np.array([0, 2, 2]), normal(3), np.int64(4), np.float32(5)),
    sample("ragged_fill_empty_rows_grad", np.array([0, 3]), normal(4)),
    sample(on("sparse.slice"), A, [0, 1], [3, 2]),
    sample(on("sparse.slice"), CUBE, np.array([1, 1, 0]), np.array([9, 9, 1])),
    sample(on("sparse.split"), A, 3, 1).options(**VALUES_ONLY),
    sample(on("sparse.split"), CUBE, 2, -2).options(**VALUES_ONLY),
    rejects(on("sparse.split"), A, 5, 0),
    sample(on("sparse.concat"), 0, [A, B]).options(**VALUES_ONLY),
    sample(on("sparse.concat"), -1, [A, EMPTY, B]).options(**VALUES_ONLY),
    sample(on("sparse.concat"), 0, [IDS, OTHER_IDS], expand_nonconcat_dims=True),
    rejects(on("sparse.concat"), 0, [IDS, OTHER_IDS]),
    sample(on("sparse.add"), A, B),
    sample(on("sparse.add"), A, B, threshold=1.2).options(finite_differences=False),
    sample(on("sparse.add"), A, EMPTY),
    sample(on("sparse.add"), A, normal(3, 4)),
    sample(on("sparse.add"), normal(3, 4), B),
    rejects(on("sparse.add"), IDS, OTHER_IDS),
    rejects(on("sparse.add"), A, normal(3, 5)),
    rejects("sparse.add", normal(2), normal(2)),
    sample(on("sparse.maximum"), A, B).options(**VALUES_ONLY),
    sample(on("sparse.minimum"), A, B).options(**VALUES_ONLY),
    *[sample(on("sparse.reduce_sum"), CUBE, axis) for axis in [None, 1, [0, -1], []]],
    sample(on("sparse.reduce_sum"), A, 0, keepdims=True),
    sample(on("sparse.reduce_sum"), EMPTY),
    sample(on("sparse.reduce_sum"), CUBE, 1, output_is_sparse=True).options(**VALUES_ONLY),
    sample(on("sparse.reduce_max"), A, 0).options(**VALUES_ONLY),
    sample(on("sparse.reduce_max"), A, 1, True, True).options(**VALUES_ONLY),
    rejects(on("sparse.reduce_sum"), A, 2),
    sample(on("sparse.softmax"), A),
    sample(on("sparse.softmax"), CUBE),
    sample(on("sparse.sparse_dense_matmul"), A, normal(4, 2)),
    sample(on("sparse.sparse_dense_matmul"), SHUFFLED, normal(2, 3), True, True),
    sample(on("sparse.sparse_dense_matmul"), EMPTY, normal(4, 2)),
    sample(on("sparse.sparse_dense_matmul"), normal(2, 3), A),
    sample(on("sparse.sparse_dense_matmul"), normal(4, 2), A, True, True),
    sample(on("sparse.sparse_dense_matmul"), COMPLEX, normal(3, 2, dtype="complex64")),
    sample(on("sparse.sparse_dense_matmul"), COMPLEX, normal(4, 2, dtype="complex64"), True, True),
    rejects(on("sparse.sparse_dense_matmul"), A, normal(3, 2)),
    rejects(on("sparse.sparse_dense_matmul"), OUTSIDE, normal(4, 2)),
    sample(
        "sparse.sampled_addmm",
        np.array([[0, 0], [1, 2]], "int32"),
        normal(2),
        np.array([2, 3], "int32"),
        normal(2, 4),
        normal(4, 3),
        beta=0.5,
        alpha=2.0,
    ),
    sample(
        "sparse.sampled_addmm",
        integers(2, 3, 2, high=2),
        normal(2, 3),
        np.array([2, 2], "int32"),
        normal(2, 2, 4),
        normal(2, 4, 2),
    ),
    *[
        sample(f"sparse.segment_{name}", normal(4, 2), PICKED, SEGMENTS, count)
        for name in ["sum", "mean", "sqrt_n"]
        for count in [None, 5]
    ],
    sample("sparse.segment_mean", normal(4), PICKED, SEGMENTS, sparse_gradient=True),
    sample("sparse.segment_sum", integers(4, 2), PICKED, SEGMENTS.astype("int64")),
    sample("sparse.segment_sum", normal(4, 2), PICKED[:0], SEGMENTS[:0]).options(
        expected=np.zeros((0, 2)), why="TensorFlow's gradient is uninitialized memory."
    ),
    rejects("sparse.segment_sum", normal(3, 2), PICKED, SEGMENTS),
    rejects("sparse.segment_sum", normal(4, 2), PICKED, SEGMENTS[::-1]),
    rejects("sparse.segment_mean", normal(4, 2), PICKED, SEGMENTS, 2),
    sample(on(lambda tf, a, b: a * b), A, normal(4)),
    sample(on(lambda tf, a: a * 2.0), A),
    sample(on(lambda tf, a, b: a / b), CUBE, normal(3, 1) + 4),
    sample(on(lambda tf, a: a / np.int64(2)), IDS),
    rejects(on(lambda tf, a, b: a * b), A, normal(2, 3, 4)),
    sample(
        "raw_ops.SparseDenseCwiseAdd",
        sp_indices=A["indices"],
        sp_values=A["values"],
        sp_shape=A["dense_shape"],
        dense=normal(3, 1),
    ).options(**VALUES_ONLY),
    *[sample(on(name), A) for name in ["abs", "negative", "square", "tanh", "sign", "identity"]],
    sample(on("cast"), A, "int32"),
    *[sample(on(name), CUBE) for name in ["shape", "size", "rank"]],
    rejects(on("exp"), A),
    sample("sparse.bincount", integers(2, 5, dtype="int64")),
    sample("sparse.bincount", integers(2, 5), normal(2, 5), axis=-1).options(**VALUES_ONLY),
    sample("sparse.bincount", integers(2, 5), axis=-1, maxlength=4, binary_output=True),
    sample(on("sparse.bincount"), IDS, axis=-1, minlength=9),
    sample(on("sparse.bincount"), IDS, IDS),
    sample(on("sparse.bincount"), ragged([[1, 1, 4], [], [0]], "int32"), axis=-1),
    rejects("sparse.bincount", np.array([-1])),
    sample(on("math.bincount"), IDS, axis=-1),
    sample(on("math.bincount"), IDS, minlength=9, binary_output=True),
    sample(on("sparse.cross"), [WORDS, IDS, text([["x", "y"]] * 3)]),
    sample(on("sparse.cross"), [WORDS, WORDS], separator="+"),
    sample(on("sparse.cross_hashed"), [WORDS, IDS, text([["x", "y"]] * 3)]),
    sample(on("sparse.cross_hashed"), [IDS, -integers(3, 2)], num_buckets=1000, hash_key=7),
    rejects(on("sparse.cross"), [WORDS, text([["x"]])]),
    *[
        sample(on(f"sets.{name}"), a, b)
        for name in ["intersection", "union", "difference"]
        for a, b in [(IDS, OTHER_IDS), (integers(3, 4, dtype="int64"), IDS)]
    ],
    sample("sets.difference", integers(2, 2, 4), integers(2, 2, 3), aminusb=False),
    sample("sets.intersection", text([["b", "a", "b"]]), text([["c", "b", "a"]])),
    sample("sets.intersection", integers(2, 2), integers(2, 2) + 10),
    sample(on("sets.intersection"), IDS, integers(3, 4, dtype="int64")),
    sample(on("sets.size"), IDS),
    sample(on("sets.size"), sparse(np.zeros((2, 2, 2)), "int32")),
    rejects("sets.union", integers(2, 2), integers(3, 2)),
    rejects("sets.union", integers(2), integers(2)),
    rejects("sets.union", normal(2, 2), normal(2, 2)),
    sample(on("edit_distance"), IDS, OTHER_IDS),
    sample(on("edit_distance"), OTHER_IDS, IDS),
    sample(
        on("edit_distance"),
        sparse(integers(2, 3, 7, high=4), "int32"),
        sparse(integers(2, 2, 9, high=4), "int32"),
        normalize=False,
    ),
]
