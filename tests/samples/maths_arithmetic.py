"""Arithmetic, comparisons, bits, complex numbers and casts."""

import numpy as np
from numpy import inf, nan

from tests.conformance import integers, normal, rejects, sample, variable
from tests.maths.shorthand import bools, complexes, each, floats, ints, positive

INT_MIN = np.iinfo(np.int32).min
EDGES = floats(0, -0.0, 1.5, -2.5, inf, -inf, nan)
NUMERATORS, DENOMINATORS = ints(7, -7, 7, -7, 0), ints(2, 2, -2, -2, 3)
COMPARISONS = each("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
GUARDED = ["multiply_no_nan", "divide_no_nan", "xdivy", "xlogy", "xlog1py"]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]

BINARY = [
    *(
        sample(f"math.{name}", positive(2, 1), positive(3))
        for name in [
            *("add", "subtract", "multiply", "divide", "truediv", "floordiv", "mod", "pow"),
            *("maximum", "minimum", "squared_difference", "atan2", *GUARDED),
        ]
    ),
    *(
        sample(f"math.{name}", complexes(3), complexes(3))
        for name in ["add", "multiply", "divide", "pow", "divide_no_nan"]
    ),
    # TensorFlow leaves the conjugate out of these gradients; test_gradients.py checks ours.
    sample(each(*GUARDED), complexes(3), complexes(3)).options(gradient=False),
    sample("math.squared_difference", complexes(3), complexes(3)).options(finite_differences=False),
    *(
        sample(
            each("add", "subtract", "multiply", "divide", "maximum", "minimum"),
            integers(4, low=1, high=120, dtype=dtype),
            integers(4, low=1, high=120, dtype=dtype),
        )
        for dtype in ["int8", "uint8", "int16", "uint32", "int64", "uint64"]
    ),
    *(
        sample(
            each("add", "multiply", "divide", "pow", "maximum", "floormod", *GUARDED),
            positive(3, dtype=dtype),
            positive(3, dtype=dtype),
        ).options(gradient=dtype == "float64")
        for dtype in ["float16", "bfloat16", "float64"]
    ),
    sample(each("add", "multiply", "divide", "maximum"), normal(0, 3), normal(3)),
    sample(each("add", "multiply", "divide", "pow"), positive(), positive()),
    sample(
        each("add", "multiply", "divide", "maximum", "minimum", "pow", *GUARDED),
        EDGES[:, None],
        floats(0, 2, inf, nan),
    ).options(gradient=False),
    sample("add", np.array([b"a", b""], object), np.array(b"b", object)),
    sample("multiply", 2, normal(3)),
    sample("multiply", variable(normal(3)), 2),
    sample("divide", 1, 2),
    sample("raw_ops.Add", x=normal(2), y=normal()),
    sample("raw_ops.Div", x=normal(2), y=positive(2)),
    sample("raw_ops.Div", x=NUMERATORS, y=DENOMINATORS),
    sample("raw_ops.Mod", x=NUMERATORS, y=DENOMINATORS),
    sample("realdiv", normal(3), positive(3)),
    sample(each("floordiv", "floormod"), NUMERATORS, DENOMINATORS),
    sample(each("floordiv", "floormod"), floats(1, -7, 7), floats(0.1, 2, -2)),
    sample(each("floordiv", "floormod"), ints(), ints(0)),
    sample(each("floordiv", "floormod"), ints(INT_MIN), ints(-1)).options(
        expected=[ints(INT_MIN), ints(0)], why="The quotient wraps; TensorFlow may trap."
    ),
    sample("truncatediv", NUMERATORS, DENOMINATORS),
    sample("truncatediv", floats(-7, 7), floats(2, 2)),
    sample("truncatemod", NUMERATORS, DENOMINATORS),
    sample("truncatemod", floats(-7.5, 7.5), floats(2, -2)).options(
        expected=floats(-1.5, 1.5), why="TensorFlow has no gradient for it."
    ),
    *(rejects(f"math.{name}", ints(1, 2), ints(1, 0)) for name in ["floordiv", "floormod"]),
    *(
        rejects(name, ints(1, 2), ints(1, 0)).options(
            expected="InvalidArgumentError", why="TensorFlow reports an internal error."
        )
        for name in ["truncatediv", "truncatemod"]
    ),
    *(sample("pow", normal(4), exponent) for exponent in [1, 2, 3, 4, -1]),
    sample("pow", normal(4, dtype="bfloat16"), 3),
    sample("pow", floats(0, 0, -2), floats(1, 2, 2)).options(finite_differences=False),
    sample("pow", ints(-2, 0, 3), ints(3, 0, 2)),
    sample("pow", 2.0, normal(3)),
    rejects("pow", ints(2), ints(-1)),
    sample(each("maximum", "minimum"), floats(1, 2, 3), floats(1, 3, 2)),
    sample(each("multiply_no_nan", "divide_no_nan"), floats(1, 2), floats(0, 3)).options(
        finite_differences=False
    ),
    sample(each("xdivy", "xlogy", "xlog1py"), floats(0, 2), floats(2, 3)).options(
        finite_differences=False
    ),
    sample("math.divide_no_nan", ints(7, 1), ints(2, 0)),
    sample("math.nextafter", floats(1, 0.5), floats(2, -1)).options(rtol=0, atol=0),
    rejects("add", normal(2), normal(3)),
    rejects("add", normal(2), ints(1, 2)),
    rejects("multiply", bools(2), bools(2)),
    rejects("truediv", normal(2), ints(1, 2)),
    rejects("maximum", complexes(2), complexes(2)),
]

UNARY = [
    *(
        sample(f"math.{name}", normal(2, 3))
        for name in ["negative", "abs", "sign", "square", "floor", "ceil", "round", "rint"]
    ),
    *(
        sample(f"math.{name}", complexes(3))
        for name in ["negative", "abs", "sign", "square", "reciprocal"]
    ),
    sample(each("negative", "abs", "sign", "square", "round"), ints(-3, 0, 5, INT_MIN)),
    *(
        sample(
            each("abs", "sign", "floor", "ceil", "round", "reciprocal_no_nan"),
            EDGES.astype(dtype),
        ).options(gradient=False)
        for dtype in ["float32", "float16", "bfloat16"]
    ),
    sample("abs", floats(0, 1)),
    sample("math.reciprocal", positive(3)),
    sample("math.reciprocal_no_nan", floats(0, 2)).options(finite_differences=False),
    sample("raw_ops.Inv", x=positive(3)),
    sample("raw_ops.Round", x=ints(1, 2)).options(
        expected=ints(1, 2), why="TensorFlow's kernel gives zeros for integers."
    ),
    rejects("round", complexes(2)),
    rejects("math.floor", ints(1)),
]

SUMS = [
    sample("add_n", [normal(2, 3), normal(2, 3), normal(2, 3)]),
    sample("add_n", [ints(1, 2)]),
    sample("add_n", [normal(2, dtype="float16")] * 3),
    sample(lambda tf, x: tf.add_n([tf.IndexedSlices(x, [1, 1], [3, 2])] * 2), normal(2, 2)),
    sample("math.accumulate_n", [normal(2), normal(2)], shape=[2], tensor_dtype="float32"),
    sample("raw_ops.AccumulateNV2", inputs=[floats(1), floats(2)], shape=[1]).options(
        expected=floats(3), why="TensorFlow runs it only after a graph rewrite."
    ),
    rejects("add_n", []),
    rejects("add_n", [normal(2), normal(1)]),
    rejects("math.accumulate_n", [normal(2)], shape=[3]),
    rejects("math.accumulate_n", [normal(2)], tensor_dtype="int32"),
    sample("scalar_mul", 2.0, normal(3)),
    sample(lambda tf, a, x: tf.scalar_mul(a, tf.IndexedSlices(x, [0])).values, normal(), normal(1)),
    rejects("scalar_mul", normal(2), normal(2)),
    sample("math.polyval", [normal(), normal(3), 2.0], normal(3)),
    sample("math.polyval", [], normal(3)),
    rejects("math.polyval", (1.0,), normal(3)),
]

LOGIC = [
    sample(COMPARISONS, EDGES[:, None], EDGES),
    sample(COMPARISONS, integers(2, 3, high=3, dtype="uint8"), integers(3, high=3, dtype="uint8")),
    sample(COMPARISONS, normal(3, dtype="bfloat16"), 0),
    sample(each("equal", "not_equal"), np.array([b"a", b"b"], object), "a"),
    sample(each("equal", "not_equal"), bools(4), bools(4)),
    sample(lambda tf, x, y: [x == y, x != y], ints(1, 2), ints(1, 2, 3)).options(
        unknown_shapes=False
    ),
    rejects("equal", ints(1, 2), ints(1, 2, 3)),
    rejects("less", complexes(2), complexes(2)),
    sample("raw_ops.ApproximateEqual", x=floats(1, 1, 1), y=floats(1.25, 1.5, 2), tolerance=0.5),
    sample(each("logical_and", "logical_or", "logical_xor"), bools(4, 1), bools(4)),
    sample("logical_not", bools(4)),
    rejects("logical_and", ints(1), ints(1)),
    *(
        sample(each("is_nan", "is_inf", "is_finite"), EDGES.astype(dtype))
        for dtype in ["float32", "bfloat16"]
    ),
    *(
        sample(f"bitwise.{name}", integers(4, low=-99, high=99), integers(2, 1, low=-99, high=99))
        for name in BITWISE
    ),
    *(
        sample(f"bitwise.{name}", ints(100, -100, 3, 5, dtype="int64").astype(dtype), shifts)
        for name in ["left_shift", "right_shift"]
        for dtype in ["int8", "int32", "uint64"]
        for shifts in [ints(-1, 2, 70, 1).astype(dtype)]
    ),
    sample("bitwise.invert", integers(3, dtype="uint16")),
    sample("raw_ops.PopulationCount", x=ints(-1, 0, 7, -128, dtype="int16")),
    rejects("bitwise.bitwise_and", normal(2), normal(2)),
]

COMPLEX = [
    sample("complex", normal(2, 1), normal(3)),
    sample("dtypes.complex", normal(2, dtype="float64"), normal(2, dtype="float64")),
    sample("complex", floats(1, nan), floats(inf, 1)).options(gradient=False),
    rejects("complex", ints(1), ints(2)),
    rejects("complex", normal(1), normal(1, dtype="float64")),
    *(
        sample(f"math.{name}", normal(3, dtype=dtype))
        for name in ["real", "imag", "angle", "conj"]
        for dtype in ["complex64", "complex128", "float32"]
    ),
    sample("abs", np.zeros(2, "complex64")),
    rejects("math.conj", bools(2)),
]

CASTS = [
    *(
        sample("cast", normal(4, dtype=source) * 5, target)
        for source, target in [
            ("float32", "int32"),
            ("float32", "float64"),
            ("float32", "bfloat16"),
            ("float64", "complex64"),
            ("complex64", "float32"),
            ("float32", "bool"),
            ("float32", "float32"),
        ]
    ),
    sample("cast", bools(3), "float32"),
    sample("cast", ints(300, -1), "uint8"),
    sample("cast", 1.1, "float64").options(rtol=0),
    sample(lambda tf, x: tf.cast(tf.IndexedSlices(x, [0, 1]), "float64").values, normal(2)),
    *(
        sample("saturate_cast", floats(-inf, -3e9, -1.5, 300, 3e9, inf), target)
        for target in ["uint8", "int32", "float16", "float64"]
    ),
    sample("saturate_cast", ints(-5, 70000), "uint16"),
    sample("saturate_cast", ints(-70000, 70000), "float16"),
    sample("saturate_cast", ints(2**64 - 1, dtype="uint64"), "int8").options(
        expected=ints(127, dtype="int8"), why="TensorFlow has no kernel for it."
    ),
    sample("saturate_cast", np.array([1e300 - 1e300j, 1 + 2j]), "complex64").options(
        gradient=False
    ),
    sample("saturate_cast", np.array([300 + 1j], "complex64"), "int8"),
    sample("saturate_cast", floats(1e30), "int64").options(
        expected=ints(2**63 - 2**39, dtype="int64"), why="TensorFlow's result wraps to -2**63."
    ),
    rejects("saturate_cast", normal(2), "bool"),
]

SAMPLES = [*BINARY, *UNARY, *SUMS, *LOGIC, *COMPLEX, *CASTS]
