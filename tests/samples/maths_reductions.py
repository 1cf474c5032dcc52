"""Reductions over axes, and scans along one."""

import numpy as np
from numpy import inf, nan

from tests.conformance import integers, normal, rejects, sample
from tests.maths.shorthand import bools, complexes, each, floats, ints

BASIC = ["reduce_sum", "reduce_mean", "reduce_prod", "reduce_max", "reduce_min"]
DERIVED = ["reduce_euclidean_norm", "reduce_logsumexp", "reduce_variance", "reduce_std"]
SCANS = ["cumsum", "cumprod", "cumulative_logsumexp"]
DIRECTIONS = [{}, {"exclusive": True}, {"reverse": True}, {"exclusive": True, "reverse": True}]

REDUCTIONS = [
    *(
        sample(f"math.{name}", normal(2, 3, 2), **arguments)
        for name in BASIC + DERIVED
        for arguments in [{}, {"axis": 1}, {"axis": [-1, 0], "keepdims": True}]
    ),
    *(sample(f"math.{name}", normal(2, 3, 2), ints(2, 0, dtype="int64")) for name in BASIC),
    sample("reduce_mean", normal(2, 3), np.int32(-1), keepdims=True),
    sample(each(*BASIC), normal(2, 3), []),
    sample(each(*BASIC), normal()),
    sample(each(*BASIC, *DERIVED), normal(2, 0), 1),
    sample(each(*BASIC), normal(0, 2), 1),
    sample(each(*BASIC), integers(0, 2), 0),
    *(
        sample(each(*BASIC), integers(3, 4, low=-100, high=120, dtype=dtype), 0)
        for dtype in ["int8", "uint8", "int32", "int64"]
    ),
    *(
        sample(each(*BASIC, "reduce_euclidean_norm"), normal(2, 3, dtype=dtype), 1)
        for dtype in ["float16", "bfloat16", "float64"]
    ),
    *(
        sample(f"math.{name}", complexes(2, 3), 1)
        for name in ["reduce_sum", "reduce_mean", "reduce_prod", "reduce_variance"]
    ),
    sample("math.reduce_euclidean_norm", complexes(2, 3), 1).options(finite_differences=False),
    sample("math.reduce_euclidean_norm", ints(3, 5)),
    sample("reduce_mean", ints(2**31 - 1, 2**31 - 1)),
    sample(each(*BASIC, *DERIVED), floats([1, nan, 2], [nan, 1, 2], [1, 2, 3]), 1).options(
        gradient=False
    ),
    sample(each("reduce_max", "reduce_min"), floats([1, 3, 3], [2, 2, 2]), 1).options(
        finite_differences=False
    ),
    sample("reduce_prod", floats([2, 0, 3], [0, 0, 3]), 1),
    sample("reduce_logsumexp", floats([1000, 1000], [-inf, 0]), 1),
    sample("reduce_logsumexp", floats([-inf, -inf], [inf, 0]), 1).options(gradient=False),
    sample("math.reduce_euclidean_norm", floats([3e30, 4e30], [3e-30, 4e-30], [inf, 1]), 1).options(
        expected=floats(5e30, 5e-30, inf),
        why="TensorFlow's squares overflow.",
        gradient=False,
        atol=0,
    ),
    sample(each("reduce_all", "reduce_any"), bools(3, 2), 1),
    sample(each("reduce_all", "reduce_any"), bools(3, 2), keepdims=True),
    sample(each("reduce_all", "reduce_any"), []),
    rejects("reduce_sum", normal(2, 3), 2),
    rejects("reduce_sum", normal(2, 3), [1, -1]),
    rejects("reduce_max", normal(), 0),
    rejects("reduce_sum", bools(2)),
    rejects("reduce_sum", normal(2), 0.5),
    rejects("reduce_all", ints(1)),
    rejects("math.reduce_variance", ints(1, 2)),
    sample("math.count_nonzero", floats([0, 1, nan], [-0.0, 0, 2]), 1),
    sample("math.count_nonzero", bools(2, 3), keepdims=True, dtype="float32"),
    sample("math.count_nonzero", np.array([b"", b"a"], object)),
    sample("math.zero_fraction", floats(0, 1, 0)),
    sample("math.zero_fraction", floats()),
    sample("math.l2_normalize", normal(2, 3)),
    sample("math.l2_normalize", normal(2, 3), axis=1, epsilon=2.0),
    sample("math.l2_normalize", complexes(2, 3), dim=0),
    sample("math.l2_normalize", floats(0, 0)).options(finite_differences=False),
    *(
        sample(each("is_non_decreasing", "is_strictly_increasing"), x)
        for x in [ints([1, 2], [2, 3]), floats(1, 2), floats(2, 1), floats()]
    ),
]

POSITIONS = [
    sample(each("argmax", "argmin"), normal(3, 4)),
    sample(each("argmax", "argmin"), normal(2, 3, 4), -2, "int32"),
    sample(each("argmax", "argmin"), integers(3, 6, high=2), np.int64(1)),
    sample(each("argmax", "argmin"), bools(3, 4), 1),
    sample(each("argmax", "argmin"), normal(5, dtype="bfloat16")),
    sample(each("argmax", "argmin"), floats([1, nan, 3], [nan, 1, 3], [nan, nan, nan]), 1),
    sample("argmax", normal(0, 3), 1),
    rejects("argmax", normal(0, 3), 0),
    rejects("argmin", normal(3), 1),
    rejects("argmax", normal()),
]

RUNNING = [
    *(sample(f"math.{name}", normal(2, 4), -1, **way) for name in SCANS for way in DIRECTIONS),
    *(
        sample("math.cumprod", floats([2, 0, 3, 4], [2, 0, 3, 0]), 1, **way).options(
            finite_differences=1
        )
        for way in DIRECTIONS
    ),
    sample(each(*SCANS), normal(2, 3, 2), np.int64(1)),
    sample(each(*SCANS), normal(0, 2), exclusive=True),
    sample(each(*SCANS), normal(4, dtype="float16")).options(gradient=False),
    sample(each("cumsum", "cumprod"), ints(100, 100, 3, dtype="int8")),
    sample("cumsum", complexes(3)),
    # TensorFlow leaves the conjugate out of this gradient; test_gradients.py checks ours.
    sample("math.cumprod", complexes(3)).options(gradient=False),
    sample("math.cumulative_logsumexp", floats(-inf, 1000, 1000, inf, inf)).options(gradient=False),
    rejects("cumsum", normal(3), 1),
    rejects("cumsum", normal(3), [0]),
    rejects("cumsum", normal()),
]

SAMPLES = [*REDUCTIONS, *POSITIONS, *RUNNING]
