"""The ops on sparse and ragged tensors that files from TensorFlow hold."""

import numpy as np

from tests.conformance import normal, sample
from tests.samples._composites import sparse, text

A = sparse([[0, 1.5, 0], [0, 0, 0], [2, 0, 3]])
B = sparse([[4, -1, 0], [0, 5, 0], [0, 0, 0]])
IDS = sparse([[1, 1, 3], [0, 0, 0], [2, 0, 9]], "int64")
WORDS = sparse([["a", "b"], ["", ""], ["c", ""]], "string")
SPLITS = [np.array([0, 2, 2, 3]), np.array([0, 1, 3, 4])]


def parts(tensor, *names):
    return dict(zip(names, tensor.values(), strict=True))


def listed(*tensors):
    lists = zip(*(tensor.values() for tensor in tensors), strict=True)
    return dict(zip(("indices", "values", "shapes"), map(list, lists), strict=True))


def prefixed(tensor, prefix):
    return parts(tensor, *(f"{prefix}{name}" for name in ("indices", "values", "shape")))


PAIR = prefixed(A, "a_") | prefixed(B, "b_")
CROSS = listed(WORDS, IDS) | {"dense_inputs": [text([["x"], ["y"], ["z"]])]}

SAMPLES = [
    sample("raw_ops.SparseAdd", **PAIR, thresh=0.0),
    sample("raw_ops.SparseAdd", **PAIR, thresh=1.0),
    sample("raw_ops.SparseSparseMaximum", **PAIR).options(gradient=False),
    sample("raw_ops.SparseSparseMinimum", **PAIR).options(gradient=False),
    sample("raw_ops.SparseTensorDenseAdd", **prefixed(A, "a_"), b=normal(3, 3)),
    sample("raw_ops.SparseSoftmax", **prefixed(A, "sp_")),
    *(
        sample(
            f"raw_ops.SparseReduce{kind}",
            **prefixed(A, "input_"),
            reduction_axes=[1],
            keep_dims=keep,
        ).options(gradient=False)
        for kind in ("Sum", "Max", "SumSparse", "MaxSparse")
        for keep in (False, True)
    ),
    sample("raw_ops.SparseConcat", **listed(A, B), concat_dim=1).options(gradient=False),
    sample("raw_ops.SparseSlice", **prefixed(A, ""), start=[0, 1], size=[3, 5]),
    sample("raw_ops.SparseSplit", split_dim=1, **prefixed(A, ""), num_split=2).options(
        gradient=False
    ),
    sample("raw_ops.RaggedTensorToSparse", rt_nested_splits=SPLITS, rt_dense_values=normal(4, 2)),
    *(
        sample(
            "raw_ops.RaggedGather",
            params_nested_splits=SPLITS[:depth],
            params_dense_values=normal(2 + depth, 2),
            indices=np.array(indices),
            OUTPUT_RAGGED_RANK=depth + np.ndim(indices) - 1,
        )
        for depth, indices in [(1, 0), (1, [2, 0, 0]), (2, [[2, 1], [0, 2]])]
    ),
    *(
        sample(
            f"raw_ops.{name}", **items, size=np.int64(4), weights=weights, binary_output=binary
        ).options(gradient=False)
        for name, items in [
            ("SparseBincount", IDS),
            ("RaggedBincount", {"splits": np.array([0, 3, 3, 5]), "values": IDS["values"]}),
        ]
        for weights, binary in [(normal(0), False), (normal(0), True), (normal(5), False)]
    ),
    sample("raw_ops.SparseCrossV2", **CROSS, sep="+"),
    sample(
        "raw_ops.SparseCross",
        **CROSS,
        hashed_output=True,
        num_buckets=100,
        hash_key=956888297470,
        out_type="int64",
        internal_type="int64",
    ),
    sample(
        "raw_ops.RaggedCross",
        ragged_values=[text(list("pqr"))],
        ragged_row_splits=SPLITS[:1],
        **{f"sparse_{name}": [part] for name, part in prefixed(WORDS, "").items()},
        dense_inputs=CROSS["dense_inputs"],
        input_order="DRS",
        hashed_output=False,
        num_buckets=0,
        hash_key=0,
        out_values_type="string",
        out_row_splits_type="int64",
    ),
]
