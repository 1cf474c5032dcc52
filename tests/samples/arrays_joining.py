"""Joining, splitting, repeating and padding, and moving blocks about."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample

WORDS = np.array([[b"a", b"bc"], [b"", b"d"]], object)


def ints(*values, dtype="int32"):
    return np.array(values, dtype)


NO_NCHW = "TensorFlow's CPU kernel takes only NHWC"
PLANES = np.arange(8, dtype="float32").reshape(1, 1, 2, 4)
FOLDED = np.array([0, 2, 1, 3, 4, 6, 5, 7], "float32").reshape(1, 4, 1, 2)

SAMPLES = [
    sample("concat", [normal(2, 3), normal(0, 3), normal(1, 3)], 0),
    sample("concat", [normal(2, 3), normal(2, 1)], -1),
    sample("concat", [normal(2, 3), normal(2, 1)], np.int64(1)),
    sample("concat", [normal(2)], 0),
    sample("concat", [WORDS, WORDS], 1),
    sample("concat", [[1, 2], normal(1)], 0),
    sample("raw_ops.Concat", concat_dim=1, values=[normal(2, 1), normal(2, 2)]),
    sample("raw_ops.ConcatOffset", concat_dim=1, shape=[ints(2, 3), ints(2, 1), ints(2, 5)]),
    rejects("concat", [normal(2, 3), normal(2, 1)], 0),
    rejects("concat", [normal(2), normal(2, 1)], 0),
    rejects("concat", [normal(), normal()], 0),
    rejects("concat", [normal(2), normal(2)], 1),
    rejects("concat", [normal(2), integers(2)], 0),
    sample("stack", [normal(2, 3), normal(2, 3)], 1),
    sample("stack", [normal(), 2.0]),
    sample("stack", [normal(0)], -1),
    sample("stack", [1, 2.5]),
    sample("stack", [np.array(b"a", object), "b"]),
    sample("parallel_stack", [ints(1, 2), ints(3, 4)]).options(
        expected=ints([1, 2], [3, 4]), why="TensorFlow runs it only in graphs"
    ),
    rejects("stack", [normal(2), normal(3)]),
    rejects("stack", [normal(2), normal(2)], 2),
    sample("unstack", normal(2, 3), 3, 1),
    sample("unstack", normal(2)),
    sample("unstack", WORDS[0]),
    rejects("unstack", normal(2), 3),
    rejects("unstack", normal(2), axis=1),
    sample("split", normal(2, 6), 3, 1),
    sample("split", normal(2), 1),
    sample("split", normal(0, 2), 2),
    sample("split", normal(5, 2), [1, -1, 0]),
    sample("split", normal(2, 5), ints(2, 3), np.int32(-1), num=2),
    sample(lambda tf, x: tf.split(x, 2)[1], normal(4)),
    rejects("split", normal(5), 2),
    rejects("split", normal(5), [2, 2]),
    rejects("split", normal(5), [-1, -1]),
    sample("tile", normal(2, 3), [2, 1]),
    sample("tile", normal(2, 1), ints(3, 2, dtype="int64")),
    sample("tile", normal(2), [0]),
    sample("tile", normal(), []),
    sample("tile", WORDS, [1, 2]),
    rejects("tile", normal(2), [1, 1]),
    rejects("tile", normal(2), [-1]),
    sample("repeat", normal(2, 3), 2),
    sample("repeat", normal(2, 3), np.int32(2), -1),
    sample("repeat", normal(2, 3), [2, 0, 1], 1),
    sample("repeat", normal(2, 3), ints(1, 2, dtype="int64"), 0),
    sample("repeat", normal(2), ints(3), 0),
    sample("repeat", normal(), 2, 0).options(unknown_shapes=False),
    sample("repeat", WORDS, [1, 0, 2, 1]),
    rejects("repeat", normal(2), [1, 2, 3], 0),
    rejects("repeat", normal(2), -1),
    sample("meshgrid", normal(2), normal(3), normal(4)),
    sample("meshgrid", integers(2), integers(3), indexing="ij"),
    sample("meshgrid", normal(2)),
    rejects("meshgrid", normal(2), indexing="x"),
    sample("pad", normal(2, 3), [[1, 0], [2, 1]]),
    sample("pad", normal(2), ints([1, 2], dtype="int64"), constant_values=-1.5),
    sample("pad", normal(0), [[1, 1]]),
    sample("pad", WORDS, [[0, 1], [1, 0]]),
    sample("pad", WORDS, [[0, 1], [1, 0]], constant_values="x"),
    sample("pad", normal(3, 4), [[2, 1], [0, 3]], "reflect"),
    sample("pad", normal(2, 3), ints([2, 1], [3, 3]), "SYMMETRIC"),
    sample("raw_ops.MirrorPadGrad", input=normal(6), paddings=[[2, 1]], mode="REFLECT"),
    rejects("pad", normal(2), [[2, 0]], "REFLECT"),
    rejects("pad", normal(2), ints([-1, 0])),
    rejects("pad", normal(2, 2), [[1, 0]]),
    rejects("pad", normal(2), [[1, 0]], "WRAP"),
    sample("dynamic_partition", normal(4, 2), ints(2, 0, 2, 0), 3),
    sample("dynamic_partition", normal(2), np.int32(1), 2),
    rejects("dynamic_partition", normal(2), ints(0, 2), 2),
    rejects("dynamic_partition", normal(3), ints(0, 1), 2),
    sample("dynamic_stitch", [ints(2, 0), np.int32(1)], [normal(2, 3), normal(3)]),
    sample("dynamic_stitch", [[0, 1], [1]], [integers(2), integers(1)]),
    sample("raw_ops.ParallelDynamicStitch", indices=[[1], [0]], data=[normal(1), normal(1)]),
    rejects("dynamic_stitch", [ints(0, -1)], [normal(2)]),
    sample("space_to_batch", normal(2, 3, 4, 2), [2, 3], [[1, 0], [1, 1]]),
    sample("space_to_batch_nd", normal(1, 4), ints(2), ints([0, 0])),
    sample("batch_to_space", normal(6, 2, 2, 1), [2, 3], [[1, 0], [1, 1]]),
    sample("batch_to_space", normal(4, 1, 2, 1), 2, [[0, 0], [0, 1]]),
    sample(
        "raw_ops.SpaceToBatch", input=normal(1, 2, 3, 1), paddings=[[0, 0], [0, 1]], block_size=2
    ),
    sample("raw_ops.BatchToSpace", input=normal(4, 1, 2, 1), crops=[[0, 0], [1, 0]], block_size=2),
    rejects("space_to_batch", normal(1, 3), [2], [[0, 0]]),
    rejects("batch_to_space", normal(3, 3), [2], [[0, 0]]),
    sample("required_space_to_batch_paddings", ints(5, 4), [2, 3], [[1, 0], [0, 0]]),
    sample("required_space_to_batch_paddings", ints(5), [4]),
    sample("raw_ops.SpaceToDepth", input=normal(2, 4, 2, 3), block_size=2),
    sample("raw_ops.DepthToSpace", input=normal(2, 1, 2, 8), block_size=2),
    sample("raw_ops.SpaceToDepth", input=PLANES, block_size=2, data_format="NCHW").options(
        expected=FOLDED, why=NO_NCHW
    ),
    sample("raw_ops.DepthToSpace", input=FOLDED, block_size=2, data_format="NCHW").options(
        expected=PLANES, why=NO_NCHW
    ),
    rejects("raw_ops.SpaceToDepth", input=normal(1, 3, 2, 1), block_size=2),
    rejects("raw_ops.DepthToSpace", input=normal(1, 1, 1, 3), block_size=2),
]
