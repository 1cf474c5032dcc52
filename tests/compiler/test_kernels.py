"""Generated kernels against NumPy, at awkward sizes and on each width of vector."""

import itertools
import math
import random
import re

import numpy as np
import pytest
import scipy.special

import tensorbrook as tf
from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.executor import emit_executor
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core import settings
from tensorbrook._src.runtime import native_code
from tests.compiler.test_convolution import WINOGRAD_SHAPES, check_pooling, check_winograd
from tests.compiler.test_random_graphs import outcome
from tests.compiler.tiers import assert_close, assert_tiers_agree, explain, run
from tests.conformance import normal

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def check_product(choices, dtype, sizes):
    batch = choices.choice([(), (), (3,), (2, 1, 3), (2, 2, 1, 2)]) if max(sizes) < 100 else ()
    m, k, n = choices.choices(sizes, k=3)
    flip_a, flip_b = choices.choices([False, True], k=2)
    a = normal(*batch, *((k, m) if flip_a else (m, k)), dtype=dtype)
    b = normal(*choices.choice([batch, ()]), *((n, k) if flip_b else (k, n)), dtype=dtype)
    bias = normal(n, dtype=dtype)

    weights, is_returned = choices.choice([None, tf.Variable(b)]), choices.random() < 0.5

    def function(a, b, bias):
        b = b if weights is None else weights  # A variable is packed beforehand.
        product = tf.matmul(a, b, transpose_a=flip_a, transpose_b=flip_b)
        return [product + bias, product][: 1 + is_returned]

    wide = (a.mT if flip_a else a).astype("float64") @ (b.mT if flip_b else b)
    expected = [(wide + bias).astype(dtype), wide.astype(dtype)][: 1 + is_returned]
    assert_close(run("always", function, a, b, bias), expected, 20 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_products(dtype, threads, monkeypatch, guard_zones):
    monkeypatch.setattr(settings, "thread_count", threads)
    choices = random.Random(threads)
    for sizes in [(1, 2, 3, 5, 6, 7, 8, 15, 16, 17, 33, 64)] * 25 + [(2, 97, 128, 321, 700)] * 10:
        check_product(choices, dtype, sizes)


@pytest.mark.parametrize("threads", [1, 3])
def test_sums_over_the_rows_of_a_product(threads, monkeypatch, guard_zones):
    monkeypatch.setattr(settings, "thread_count", threads)

    def function(a, b, gate):
        gated = tf.where(gate > 0, a @ b, 0.0)
        return gated, tf.reduce_sum(gated, 0)

    for m, k, n in [(7, 5, 3), (128, 70, 450), (129, 9, 33), (700, 400, 65), (1000, 20, 17)]:
        arrays = normal(m, k), normal(k, n), normal(m, n)
        assert re.search(r"product .* Sum", explain(function, *arrays))
        assert_tiers_agree(function, *arrays)


@pytest.mark.parametrize("depth", [1024, 1031, 3003])
def test_long_products_with_small_results(depth, guard_zones):
    weights = tf.Variable(normal(depth, 19))
    assert_tiers_agree(lambda a, b: tf.matmul(a, b, True), normal(depth, 37), normal(depth, 70))
    assert_tiers_agree(lambda a: tf.tanh(a @ weights / depth), normal(5, depth))


def test_threads_share_the_columns_of_a_scatter(monkeypatch, guard_zones):
    monkeypatch.setattr(settings, "thread_count", 3)
    ids = np.random.default_rng(0).integers(-1, 5, 2000)
    assert_tiers_agree(
        lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 5), normal(2000, 203), ids
    )


def test_products_of_strided_operands():
    def function(a, b):
        return a[::2, ::-3] @ b[1::3, ::2], tf.transpose(a[:, ::2]) @ a[::-1]

    assert_tiers_agree(function, normal(170, 60), normal(60, 75))


def test_narrower_processors(masked_cpu):
    choices = random.Random(0)
    for dtype in ["float32", "float64"] * 4:
        check_product(choices, dtype, (3, 17, 64, 97, 330))
    for seed in range(1, 6):
        assert_close(outcome(seed, "always"), outcome(seed, "off"), 2e-4)
    for name in ("exp", "log", "tanh", "erfc", "sin"):
        assert worst_error(name, "float32") <= FUNCTIONS[name][2] + 1


@pytest.mark.parametrize(
    ("target", "machine"),
    [
        (Target("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx512f"), 62),
        (Target("aarch64-unknown-linux-gnu", "generic", "+neon"), 183),
    ],
)
def test_objects_for_other_processors(target, machine, monkeypatch):
    kernels, load = set(), native_code.load_kernel
    monkeypatch.setattr(native_code, "load_kernel", lambda k, t: kernels.add(k) or load(k, t))
    for seed in (1, 2, 5):
        outcome(seed, "always")
    run("always", tf.matmul, normal(4, 4), normal(4, 4))
    check_winograd(*WINOGRAD_SHAPES[0], "SAME")
    check_pooling(random.Random(0))
    sources = [native_code.kernel_source(kernel, target) for kernel in kernels]
    assert any(f"<{target.vector_bytes // 4} x float>" in source for source in sources)
    for source in [emit_executor(target), *sources]:
        elf = llvm.compile_object(source, target)
        assert (elf[:4], int.from_bytes(elf[18:20], "little")) == (b"\x7fELF", machine)


# The reference, the largest argument, and the bound in units in the last place.
FUNCTIONS = {
    "exp": (np.exp, 87, 2),
    "expm1": (np.expm1, 87, 3),
    "log": (np.log, 1e38, 2),
    "log1p": (np.log1p, 1e38, 2),
    "tanh": (np.tanh, 30, 4),
    "sigmoid": (scipy.special.expit, 80, 4),
    "erf": (scipy.special.erf, 10, 6),
    "erfc": (scipy.special.erfc, 9, 8),
    "sin": (np.sin, 1e9, 2),
    "cos": (np.cos, 1e9, 2),
}


def worst_error(name, dtype):
    reference, largest, _ = FUNCTIONS[name]
    sizes = np.concatenate([np.geomspace(1e-30, largest, 40_000), np.linspace(1e-3, 9, 40_000)])
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    x = x[x > {"log": 0, "log1p": -1}.get(name, -math.inf)]
    exact = reference(x.astype("float64" if name in ("erf", "erfc") else np.longdouble))
    (got,) = run("always", getattr(tf.math, name), x)
    return (np.abs(got - exact) / np.spacing(np.abs(exact).astype(dtype))).max()


@pytest.mark.parametrize(
    ("name", "dtype"),
    # In float64, erf and erfc are the C library's.
    [(n, d) for n in FUNCTIONS for d in ("float32", "float64") if d == "float32" or "erf" not in n],
)
def test_vector_maths_error_in_ulps(name, dtype):
    assert worst_error(name, dtype) <= FUNCTIONS[name][2]


@pytest.mark.parametrize(("name", "dtype"), [*itertools.product(FUNCTIONS, ["float32", "float64"])])
def test_vector_maths_at_special_values(name, dtype):
    x = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 800, -800, 1e30, -1e30], dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name][0](x)
    (got,) = run("always", getattr(tf.math, name), x)
    np.testing.assert_allclose(got, expected, rtol=1e-6)
    np.testing.assert_array_equal(
        np.signbit(got[expected == 0]), np.signbit(expected[expected == 0])
    )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_at_the_limits(dtype):
    limits = np.iinfo(dtype)
    values = {limits.min, limits.min + 1, max(limits.min, -7), max(limits.min, -1), 0, 1, 7}
    x = np.array([*values, limits.max], dtype)

    def function(x, y):
        arithmetic = [x + y, x - y, x * y, x // y, x % y, tf.truncatediv(x, y), tf.maximum(x, y)]
        shifts = [tf.bitwise.left_shift(x, y), tf.bitwise.right_shift(x, y)]
        casts = [tf.cast(x, other) for other in [*INTEGERS, "float32", "float64", "bool"]]
        return [*arithmetic, *shifts, *casts, x < y, tf.reduce_max(x), tf.reduce_sum(x)]

    assert_tiers_agree(function, x[:, None], x[x != 0])


@pytest.mark.parametrize("shape", [(2**22, 2), (3, 1_000_003), (5, 1001, 70), (129, 130)])
def test_long_reductions_stay_accurate(shape):
    x = np.full(shape, 100.1, np.float32)
    axes = [*range(len(shape)), None]
    for mean in run("always", lambda x: [tf.reduce_mean(x, axis) for axis in axes], x):
        np.testing.assert_allclose(mean, 100.1, rtol=1e-5)


def test_denormals_are_flushed_only_inside_native_code():
    tiny = np.full(100_000, 1e-20, np.float32)
    (squares,) = run("always", lambda x: tf.exp(x) * x * x, tiny)
    assert not squares.any()
    assert (tiny * tiny).all()


@pytest.mark.parametrize(
    ("function", "reference", "bound"), [(tf.pow, np.power, 1), (tf.truncatemod, np.fmod, 0)]
)
def test_functions_of_two_floats(function, reference, bound):
    numbers = np.random.default_rng(0)
    edges = [0, -0.0, 1, -1, 2, -3, 0.1, 2**24, 1e30, np.inf, -np.inf, np.nan]
    grid = np.reshape(np.meshgrid(edges, edges), (2, -1))
    ordinary = np.exp(numbers.uniform(-9, 9, 20_000)), numbers.uniform(-8, 8, 20_000)
    x, y = np.concatenate([grid, ordinary, numbers.normal(size=(2, 999))], 1).astype("float32")
    with np.errstate(all="ignore"):
        expected = reference(x.astype("float64"), y).astype("float32")
    (result,) = run("always", lambda x, y: [function(x, y)], x, y)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(result), ~is_number)
    np.testing.assert_array_equal(np.signbit(result[is_number]), np.signbit(expected[is_number]))
    np.testing.assert_array_max_ulp(result[is_number], expected[is_number], bound)
