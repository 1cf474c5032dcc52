"""Segments, ranking and counting."""

import numpy as np
from numpy import inf, nan

from tests.conformance import integers, normal, rejects, sample, uniform
from tests.maths.shorthand import complexes, each, floats, ints

SORTED = [f"segment_{kind}" for kind in ["sum", "mean", "prod", "max", "min"]]
UNSORTED = [f"unsorted_{name}" for name in SORTED] + ["unsorted_segment_sqrt_n"]
LOWEST, HIGHEST = np.finfo(np.float32).min, np.finfo(np.float32).max

SEGMENTS = [
    *(sample(f"math.{name}", normal(5, 2), ints(0, 0, 2, 2, 3)) for name in SORTED),
    *(sample(f"math.{name}", normal(5, 2), ints(2, 0, -1, 2, 0), 4) for name in UNSORTED),
    sample(each(*SORTED), ints(-3, -4, 5), ints(0, 0, 2, dtype="int64")),
    sample(each(*SORTED), normal(3, dtype="float16"), [0, 1, 1]),
    sample(each(*SORTED), normal(0, 2), ints()),
    sample(each(*UNSORTED), normal(2, 2, 3), ints([0, 1], [1, 1], dtype="int64"), np.int64(2)),
    sample(each(*UNSORTED), normal(3, dtype="bfloat16"), [1, 0, 1], 2).options(gradient=False),
    sample(each(*UNSORTED[:5]), ints(-3, -4, 5), ints(0, 0, 2), 4),
    sample(each(*UNSORTED), normal(0, 2), ints(), 2),
    sample("math.unsorted_segment_sum", normal(2), np.int32(1), 2),
    sample("math.unsorted_segment_sum", complexes(3), ints(1, 0, 1), 2),
    sample("math.unsorted_segment_sum", normal(2), ints(-1, -1), 0),
    sample(
        "math.unsorted_segment_prod", floats(2, 0, 3, 0, 0, 4), ints(0, 0, 0, 1, 1, 1), 2
    ).options(finite_differences=1),
    sample("math.unsorted_segment_max", floats(1, 1, 0), ints(0, 0, 0), 1).options(
        finite_differences=False
    ),
    sample("math.unsorted_segment_max", floats(-inf, nan, 1), ints(0, 1, 1), 3).options(
        gradient=False
    ),
    *(
        sample(
            f"raw_ops.Segment{kind}V2", data=floats(2, 3), segment_ids=ints(0, 0), num_segments=2
        ).options(expected=expected, why="TensorFlow has these kernels only for XLA.")
        for kind, expected in [
            ("Sum", floats(5, 0)),
            ("Prod", floats(6, 1)),
            ("Max", floats(3, LOWEST)),
            ("Min", floats(2, HIGHEST)),
        ]
    ),
    rejects("math.segment_sum", normal(3), ints(1, 0, 1)),
    rejects("math.segment_sum", normal(2), ints(-1, 0)),
    rejects("math.segment_sum", normal(3), ints(0, 1)),
    rejects("math.segment_sum", normal(), ints(0)),
    rejects("math.unsorted_segment_sum", normal(2), ints(0, 2), 2),
    rejects("math.unsorted_segment_sum", normal(2), ints(0, 1), -1),
    rejects("math.unsorted_segment_max", normal(3), ints(0, 1), 2),
]

RANKING = [
    sample("math.top_k", normal(2, 3, 5), 2),
    sample("math.top_k", normal(5), np.int32(5), index_type="int64"),
    sample("math.top_k", normal(2, 3), 0),
    sample("math.top_k", normal(0, 3), 2),
    sample("math.top_k", normal(4, dtype="bfloat16")),
    sample("math.top_k", integers(3, 8, high=3, dtype="uint8"), 4),
    sample("math.top_k", ints(-(2**31), 0, 2**31 - 1), 3),
    sample("math.top_k", integers(4, 200, high=60), 5),
    sample("math.top_k", floats(1, nan, 3)).options(gradient=False),
    sample("raw_ops.TopK", input=floats(1, 3, 2), k=2).options(
        expected=[floats(3, 2), ints(1, 2)], why="TensorFlow no longer runs this op."
    ),
    rejects("math.top_k", normal(2), 3),
    rejects("math.top_k", normal(2), -1),
    rejects("math.top_k", normal()),
    sample("math.approx_max_k", normal(2, 5), 2).options(gradient=False),
    sample("approx_top_k", normal(5), 2).options(gradient=False),
    sample("math.approx_min_k", floats([1, 5], [3, 4]), 1, reduction_dimension=0).options(
        expected=[floats([1, 4]), ints([0, 1])], why="TensorFlow runs it only with XLA."
    ),
    sample("raw_ops.NthElement", input=normal(2, 5), n=1),
    sample("raw_ops.NthElement", input=integers(5), n=np.int32(0), reverse=True),
    rejects("raw_ops.NthElement", input=normal(3), n=3),
    sample("math.in_top_k", integers(6, high=4), normal(6, 4), 2),
    sample(
        "math.in_top_k",
        ints(2, 1, 5, -1, 0, dtype="int64"),
        floats([1, 1, 1], [nan, 2, 1], [1, 2, 3], [1, 2, 3], [inf, 1, 1]),
        1,
    ),
    sample("raw_ops.InTopK", predictions=normal(3, 4), targets=ints(0, 1, 3), k=2),
    rejects("math.in_top_k", ints(0, 1), normal(3, 4), 1),
]

COUNTING = [
    sample("math.bincount", integers(8, high=5)),
    sample("math.bincount", ints()),
    sample("math.bincount", integers(2, 4, dtype="int64"), minlength=12, dtype="float32"),
    sample("math.bincount", integers(8), maxlength=np.int32(4)),
    sample("math.bincount", integers(2, 4), normal(2, 4)).options(gradient=False),
    sample("math.bincount", integers(2, 4), integers(2, 4), axis=-1),
    sample("math.bincount", integers(2, 6, high=3), axis=-1, binary_output=True),
    sample("math.bincount", floats(1.5, 0)),
    sample("raw_ops.Bincount", arr=integers(2, 3), size=5, weights=floats()).options(
        gradient=False
    ),
    rejects("math.bincount", ints(1, -1)),
    rejects("math.bincount", ints(1, 1), ints(1)),
    rejects("math.bincount", ints(1), ints(1), binary_output=True),
    rejects("math.bincount", ints(1), axis=1),
    rejects("math.bincount", ints(1), minlength=4, maxlength=3),
    rejects("math.bincount", integers(1, 1, 1), axis=-1),
    sample("math.confusion_matrix", integers(8, high=3), integers(8, high=4, dtype="int64")),
    sample("math.confusion_matrix", ints(0, 1), ints(1, 1), 3, uniform(2), "float32"),
    sample("math.confusion_matrix", ints([0], [1]), floats(1, 1)),
    rejects("math.confusion_matrix", ints(0, -1), ints(0, 1)),
    rejects("math.confusion_matrix", ints(0, 3), ints(0, 1), num_classes=2),
    rejects("math.confusion_matrix", ints(0, 1), ints(0, 1, 1)),
    rejects("math.confusion_matrix", ints(0, 1), ints(0, 1), weights=ints(1)),
    sample("histogram_fixed_width", floats(-1, 0, 1, 2.5, 5, inf, -inf), [0.0, 5.0], 5),
    sample("histogram_fixed_width", integers(3, 4), ints(0, 7), np.int32(3), dtype="int64"),
    rejects("histogram_fixed_width", floats(nan), [0.0, 5.0]),
    rejects("histogram_fixed_width", floats(1), [5.0, 5.0]),
    rejects("histogram_fixed_width", floats(1), [0.0, 5.0], 0),
    sample("histogram_fixed_width_bins", floats([-1, 0, 1], [2.5, 5, 9]), [0.0, 5.0], 5),
    rejects("histogram_fixed_width_bins", floats(1), [0.0, 5.0], 0),
    sample("raw_ops.Bucketize", input=floats(nan, 1, 0, 0.1), boundaries=[0.1, 1.0]),
    sample("raw_ops.Bucketize", input=np.array([0.1, 0.7]), boundaries=[0.1, 0.7]),
    sample("raw_ops.Bucketize", input=integers(2, 3), boundaries=[2.5, 7.0]),
    rejects("raw_ops.Bucketize", input=floats(1), boundaries=[2.0, 1.0]),
]

SAMPLES = [*SEGMENTS, *RANKING, *COUNTING]
