"""Example and SequenceExample records."""

import numpy as np

from tensorbrook._src.formats.protos.messages import pb
from tests.conformance import rejects, sample
from tests.samples._composites import text

_LISTS = {float: "float_list", int: "int64_list", bytes: "bytes_list"}


def feature(values):
    """A list of values, the type of an empty list, or None for a feature of no kind."""
    if isinstance(values, list):
        return {_LISTS[type(values[0])]: {"value": values}}
    return {} if values is None else {_LISTS[values]: {}}


def features(named):
    return {"feature": {key: feature(values) for key, values in named.items()}}


def example(**named):
    return pb.Example(features=features(named)).SerializeToString()


def sequence(context, **lists):
    steps = {key: {"feature": list(map(feature, rows))} for key, rows in lists.items()}
    message = pb.SequenceExample(context=features(context), feature_lists={"feature_list": steps})
    return message.SerializeToString()


def parsing(function, *descriptions):
    """Each description gives features from `tf.io`, which differs between the two libraries."""

    def parse(tf, records):
        return getattr(tf.io, function)(records, *(describe(tf.io) for describe in descriptions))

    parse.__name__ = function
    return parse


def examples(describe):
    return parsing("parse_example", describe)


def one(kind, key, *args, **kwargs):
    return examples(lambda io: {key: getattr(io, kind)(*args, **kwargs)})


BATCH = text(
    [
        example(x=[1.5, 2.5], n=[-(2**63)], s=[b"a\0", b""], pairs=[1, 2, 3, 4], none=None),
        example(x=[3.0, 4.0], s=[b"c"], pairs=int, long=[0.5] * 200, hollow=float),
        example(x=[5.0, np.inf], n=[7], pairs=[5, 6], long=[1.5] * 3),
    ]
)
ROWS = text(
    [
        example(v=[1, 2, 3, 4], splits=[0, 1, 4], lengths=[1, 3], starts=[0, 1], limits=[1, 4],
                ids=[0, 2, 2, 2], outer=[2], at=[5, 0, 3, 1], column=[0, 1, 0, 1]),
        example(splits=[0]),
        example(v=[5, 6], splits=[0, 0, 2], lengths=[0, 2], starts=[0, 0], limits=[0, 2],
                ids=[1, 1], outer=[1, 1], at=[2, 1], column=[1, 1]),
    ]
)  # fmt: skip
SEQUENCES = text(
    [
        sequence({"n": [1], "s": [b"a"]}, x=[[1.0, 2.0], [3.0, 4.0]],
                 w=[[b"a", b"b"], bytes, [b"c"]], v=[[1, 2], [3, 4]], lengths=[[2], [1, 1]]),
        sequence({}, x=[[5.0, 6.0]], v=[[5, 6]], lengths=[[0, 2]]),
    ]
)  # fmt: skip


def usual(io):
    return {
        "x": io.FixedLenFeature([2], "float32"),
        "n": io.FixedLenFeature([], "int64", -1),
        "none": io.FixedLenFeature([1, 2], "string", ["p", "q"]),
        "s": io.VarLenFeature("string"),
        "absent": io.VarLenFeature("float32"),
        "pairs": io.FixedLenSequenceFeature([2], "int64", allow_missing=True, default_value=9),
        "long": io.FixedLenSequenceFeature([], "float32", allow_missing=True),
    }


def ragged(io):
    kind = io.RaggedFeature
    partitions = {
        "flat": [],
        "by_splits": [kind.RowSplits("splits")],
        "by_lengths": [kind.RowLengths("lengths")],
        "by_starts": [kind.RowStarts("starts")],
        "by_limits": [kind.RowLimits("limits")],
        "by_ids": [kind.ValueRowIds("ids")],
        "uniform": [kind.UniformRowLength(2)],
        "nested": [kind.RowLengths("outer"), kind.RowSplits("splits")],
        "uniform_outside": [kind.UniformRowLength(2), kind.RowLengths("lengths")],
    }
    return {key: kind("int64", "v", each, validate=True) for key, each in partitions.items()}


def sparse(io):
    return {
        "vector": io.SparseFeature("at", "v", "int64", 6),
        "matrix": io.SparseFeature(["at", "column"], "v", "int64", [6, 2]),
        "unsorted": io.SparseFeature("at", "v", "int64", 6, already_sorted=True),
    }


def context(io):
    return {"n": io.FixedLenFeature([], "int64", 0), "s": io.VarLenFeature("string")}


def steps(io):
    return {
        "x": io.FixedLenSequenceFeature([2], "float32"),
        "absent": io.FixedLenSequenceFeature([], "string", allow_missing=True),
        "w": io.VarLenFeature("string"),
    }


def ragged_steps(io):
    kind = io.RaggedFeature
    return {
        "w": kind("string", row_splits_dtype="int64"),
        "rows": kind("int64", "v", [kind.RowLengths("lengths")]),
        "pairs": kind("int64", "v", [kind.UniformRowLength(2)]),
    }


def ragged_context(io):
    return {"s": io.RaggedFeature("string")}


def sequences(*descriptions):
    return parsing("parse_sequence_example", *descriptions)


def first(records):
    return records[0, ...]


OLD = {"sparse_types": ["string"], "dense_shapes": [[2]]}
OLD_SEQUENCE = {
    "context_sparse_keys": ["s"],
    "context_dense_keys": ["n"],
    "feature_list_sparse_keys": ["w"],
    "feature_list_dense_keys": ["x", "absent"],
    "feature_list_dense_missing_assumed_empty": ["absent"],
    "context_dense_defaults": [np.array(0)],
    "context_sparse_types": ["string"],
    "context_dense_shapes": [[]],
    "feature_list_sparse_types": ["string"],
    "feature_list_dense_types": ["float32", "int64"],
    "feature_list_dense_shapes": [[2], []],
}
OLD_COUNTS = {"Ncontext_sparse": 1, "Ncontext_dense": 1, "Nfeature_list_sparse": 1}
NO_DEFAULT = [np.zeros(0, "float32")]

PARSED = [
    *(sample(examples(usual), records) for records in (BATCH, BATCH[:0], first(BATCH))),
    sample(parsing("parse_single_example", usual), first(BATCH[1:])),
    *(sample(examples(sparse), records) for records in (ROWS, first(ROWS))),
    sample(sequences(context, steps), SEQUENCES),
    sample(parsing("parse_single_sequence_example", context, steps), first(SEQUENCES)),
    sample(one("VarLenFeature", "x", "float32"), text([b"", example(x=[1.0]) + example(x=[2.0])])),
    sample(
        "raw_ops.ParseExample",
        serialized=BATCH,
        names=text(list("abc")),
        sparse_keys=["s"],
        dense_keys=["x"],
        dense_defaults=NO_DEFAULT,
        **OLD,
    ),
    sample(
        "raw_ops.ParseSingleExample",
        serialized=first(BATCH),
        num_sparse=1,
        sparse_keys=["s"],
        dense_keys=["x"],
        dense_defaults=NO_DEFAULT,
        **OLD,
    ),
    sample(
        "raw_ops.ParseSequenceExample",
        serialized=SEQUENCES,
        debug_name=[],
        **OLD_SEQUENCE,
        **OLD_COUNTS,
        Nfeature_list_dense=2,
    ),
    sample(
        "raw_ops.ParseSingleSequenceExample",
        serialized=first(SEQUENCES),
        debug_name="one",
        **OLD_SEQUENCE,
    ),
    sample(
        "io.decode_json_example",
        text(['{"features": {"feature": {"s": {"bytesList": {"value": ["", "YWI="]}}}}}']),
    ),
    sample(
        "io.decode_json_example",
        text('{"features": {"feature": {"s": {"bytes_list": {"value": ["YQ=="]}}}}}'),
    ),
]
RAGGED = [
    *(sample(examples(ragged), records) for records in (ROWS, first(ROWS))),
    *(sample(sequences(ragged_context, ragged_steps), r) for r in (SEQUENCES, first(SEQUENCES))),
]

SAMPLES = [
    *(each.options(gradient=False) for each in PARSED + RAGGED),
    rejects(one("FixedLenFeature", "n", [], "int64"), BATCH),
    rejects(one("FixedLenFeature", "x", [3], "float32"), BATCH),
    rejects(one("FixedLenFeature", "x", [2], "int64", [0, 0]), BATCH),
    rejects(one("FixedLenFeature", "x", [2], "float64"), BATCH),
    rejects(one("FixedLenFeature", "x", [None], "float32"), BATCH),
    rejects(one("FixedLenFeature", "hollow", [], "float32", 0.0), BATCH),
    rejects(one("VarLenFeature", "x", "string"), BATCH),
    rejects(one("FixedLenSequenceFeature", "x", [], "float32"), BATCH),
    rejects(one("FixedLenSequenceFeature", "pairs", [4], "int64", True), BATCH),
    rejects(examples(usual), text([b"not a record"])),
    rejects(examples(usual), BATCH[None]),
    rejects(examples(lambda io: {}), BATCH),
    rejects(examples(lambda io: {"x": "float32"}), BATCH),
    rejects(parsing("parse_single_example", usual), BATCH),
    rejects(
        sequences(context, lambda io: {"w": io.FixedLenSequenceFeature([], "string")}), SEQUENCES
    ),
    rejects(
        sequences(context, lambda io: {"x": io.FixedLenSequenceFeature([], "float32")}), SEQUENCES
    ),
    rejects(sequences(lambda io: {"n": io.FixedLenFeature([], "int64")}), SEQUENCES),
    rejects("io.decode_json_example", text("{")),
]
