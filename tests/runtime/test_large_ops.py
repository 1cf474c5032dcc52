"""Large eager ops, on generated kernels."""

import ctypes
import itertools
import subprocess
import sys

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import registry
from tensorbrook._src.runtime import graph_function, large_ops
from tensorbrook._src.runtime.linked import Linked

RANDOM = np.random.default_rng(0)
MATRIX = tf.constant(RANDOM.standard_normal((363, 365), np.float32))
IMAGES = tf.constant(RANDOM.standard_normal((3, 37, 35, 9), np.float32))
FILTERS = tf.constant(RANDOM.standard_normal((3, 3, 9, 5), np.float32))
CHANNELS = tf.constant(RANDOM.uniform(1, 2, 9).astype(np.float32))
PROGRAMS = {
    "operator": lambda: MATRIX - MATRIX[0],
    "reflected": lambda: 2.0 - MATRIX,
    "view": lambda: tf.transpose(MATRIX) * 3.0,
    "unary": lambda: tf.tanh(MATRIX),
    "comparison": lambda: MATRIX > 0.5,
    "product": lambda: tf.matmul(MATRIX, MATRIX, transpose_b=True),
    "einsum": lambda: tf.einsum("nhwc,c->nwh", IMAGES, CHANNELS),
    "sum": lambda: tf.reduce_sum(IMAGES, [0, 2]),
    "other sum": lambda: tf.reduce_sum(IMAGES, [1, 3]),
    "argmax": lambda: tf.argmax(MATRIX, 1),
    "softmax": lambda: tf.nn.softmax(MATRIX),
    "list": lambda: tf.add_n([MATRIX, MATRIX, MATRIX]),
    "convolution": lambda: tf.nn.conv2d(IMAGES, FILTERS, 2, "SAME"),
    "pooling": lambda: tf.nn.max_pool2d(IMAGES, 3, 2, "SAME"),
    "several outputs": lambda: tf.compat.v1.nn.fused_batch_norm(IMAGES, CHANNELS, CHANNELS),
}


def forget():
    large_ops._large_op.cache_clear()
    large_ops._compiled_before.clear()
    for op in registry.OPS.entries.values():
        op.forget_checked_calls()


@pytest.fixture(autouse=True)
def native_runs(monkeypatch):
    runs, run = [], Linked.run
    monkeypatch.setattr(Linked, "run", lambda *arguments: runs.append(None) or run(*arguments))
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    forget()
    yield runs
    forget()


def take_seconds(monkeypatch, on_numpy, natively, native_runs):
    """Makes each call seem to take so long."""
    calls = itertools.count()

    def clock():
        return next(calls) * on_numpy + len(native_runs) * (natively - on_numpy)

    monkeypatch.setattr(large_ops, "perf_counter", clock)
    monkeypatch.setenv("TENSORBROOK_JIT", "auto")


@pytest.mark.parametrize("name", PROGRAMS)
def test_they_agree_with_numpy(name, monkeypatch, native_runs):
    results = tf.nest.flatten(PROGRAMS[name]())
    assert native_runs
    native_runs.clear()
    monkeypatch.setenv("TENSORBROOK_JIT", "off")
    for result, expected in zip(results, tf.nest.flatten(PROGRAMS[name]()), strict=True):
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-4)
    assert not native_runs


@pytest.mark.parametrize("seed", [None, 3])
def test_random_numbers_keep_their_bits(seed, monkeypatch, native_runs):
    def draws():
        tf.random.set_seed(1)
        shapes = [201, 203], [5], [201, 203]
        stateless = tf.random.stateless_uniform(shapes[0], [1, 2])
        return [*(tf.random.uniform(shape, seed=seed) for shape in shapes), stateless]

    results = draws()
    assert len(native_runs) >= 3
    monkeypatch.setattr(large_ops, "kernel_for", lambda op, attrs, inputs, reference: reference)
    forget()
    for result, expected in zip(results, draws(), strict=True):
        np.testing.assert_array_equal(result, expected)


def test_every_listed_op_exists():
    assert all(map(registry.find, large_ops._COMPILED_OPS))


def test_small_ops_stay_on_numpy_between_large_ones(native_runs):
    small = tf.ones(16)
    for _ in range(2):
        for x in (MATRIX, small):
            _ = x + x, tf.exp(x), tf.reduce_sum(x)
    assert len(native_runs) == 6


def test_tapes_see_them_and_their_results_are_their_own():
    with tf.GradientTape() as tape:
        tape.watch(MATRIX)
        first, second = 1.0 - MATRIX, 2.0 - MATRIX
        product = first * second
    np.testing.assert_array_equal(first, 1 - MATRIX.numpy())
    np.testing.assert_allclose(tape.gradient(product, MATRIX), 2 * MATRIX.numpy() - 3, atol=1e-5)


def test_a_failed_check_raises_the_usual_error(monkeypatch):
    def message():
        with pytest.raises(tf.errors.InvalidArgumentError) as raised:
            tf.ones(1 << 17, tf.int32) // tf.range(1 << 17)
        return raised.value.message

    native = message()
    monkeypatch.setenv("TENSORBROOK_JIT", "off")
    assert native == message()


def test_an_op_that_runs_once_is_never_compiled(monkeypatch, native_runs):
    take_seconds(monkeypatch, 100, 1, native_runs)
    for length in range(40_000, 40_005):
        tf.tanh(tf.ones(length))
    assert not native_runs


@pytest.mark.parametrize(("natively", "is_kept"), [(0.001, True), (0.1, False)])
def test_a_recurring_op_is_compiled_and_kept_if_faster(natively, is_kept, monkeypatch, native_runs):
    take_seconds(monkeypatch, 0.01, natively, native_runs)
    for _ in range(3):
        tf.tanh(MATRIX)
    assert not native_runs
    for _ in range(50):
        tf.tanh(MATRIX)
    assert len(native_runs) > 20 if is_kept else len(native_runs) == large_ops._TRIAL_CALLS


def test_a_fault_of_the_compiler_costs_only_time(monkeypatch, native_runs):
    take_seconds(monkeypatch, 1, 1, native_runs)
    monkeypatch.setattr(graph_function._Tiers, "_compile", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="Tanh could not be compiled") as warned:
        results = [tf.tanh(MATRIX) for _ in range(5)]
    assert len(warned) == 1
    np.testing.assert_array_equal(results[0], results[-1])


@pytest.mark.parametrize(("chosen", "expected"), [(None, 19), ("25", 25)])
def test_blas_threads_sleep_soon_unless_the_user_has_chosen(chosen, expected, monkeypatch):
    path = np._core._multiarray_umath.__file__
    if not hasattr(ctypes.CDLL(path), "openblas_thread_timeout"):
        pytest.skip("NumPy does not use OpenBLAS")
    monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", chosen or "")
    if not chosen:
        monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT")
    program = f"""if True:
        import ctypes, os, numpy as np, tensorbrook as tf
        x = np.ones((300, 300))
        assert (x @ x == tf.matmul(x, x).numpy()).all()
        assert os.environ.get("OPENBLAS_THREAD_TIMEOUT") == {chosen!r}
        assert ctypes.CDLL({path!r}).openblas_thread_timeout() == {expected}
    """
    monkeypatch.setenv("TENSORBROOK_JIT", "off")
    subprocess.run([sys.executable, "-c", program], check=True)
