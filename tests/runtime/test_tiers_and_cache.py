import gc
import multiprocessing
import os
import threading
import tracemalloc

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.runtime import code_cache, graph_function, native_code, native_segment


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    native_code.executor()  # Loaded once in a process, so no test counts it.
    monkeypatch.setenv("TENSORBROOK_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    gc.collect()
    return tmp_path / "code"


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a: calls.append(None) or original(*a))
    return calls


@pytest.fixture
def compilations(monkeypatch):
    return counting(monkeypatch, llvm, "compile_object")


@pytest.fixture
def native_calls(monkeypatch):
    return counting(monkeypatch, native_segment.NativeSegment, "__call__")


def formula(x):
    return tf.math.log1p(tf.exp(x)) * tf.cos(x)


def run_afresh(**options):
    """As a new process would: with no code in memory."""
    gc.collect()
    result = tf.function(formula, **options)(tf.constant([0.0, 0.0]))
    np.testing.assert_allclose(result, np.log(2), rtol=1e-6)


def test_auto_interprets_until_compiling_has_paid(monkeypatch, native_calls):
    monkeypatch.setenv("TENSORBROOK_JIT", "auto")
    clock = iter(np.arange(0, 1000, 0.001))
    monkeypatch.setattr(graph_function, "perf_counter", lambda: next(clock))
    function, x = tf.function(formula), tf.zeros(2)
    function(x)
    assert not native_calls
    for _ in range(100):
        function(x)
    assert len(native_calls) > 50
    native_calls.clear()
    run_afresh()  # The cache now says that it is worth it.
    assert len(native_calls) == 1


@pytest.mark.parametrize(
    ("mode", "jit_compile", "expected"), [("auto", True, 1), ("off", True, 0), ("ALWAYS", None, 1)]
)
def test_pinned_tiers(mode, jit_compile, expected, monkeypatch, native_calls):
    monkeypatch.setenv("TENSORBROOK_JIT", mode)
    run_afresh(jit_compile=jit_compile)
    assert len(native_calls) == expected


def test_an_unknown_mode_is_refused(monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "yes")
    with pytest.raises(ValueError, match="auto, always, off"):
        run_afresh()


def test_new_batch_sizes_compile_nothing_and_plans_are_bounded(compilations):
    weights = tf.Variable(tf.ones([20, 7]))

    @tf.function(input_signature=[tf.TensorSpec([None, 20])])
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.reduce_logsumexp(tf.tanh(x @ weights), axis=1))
        weights.assign_sub(tape.gradient(loss, weights))

    for batch in (9, 10):
        step(tf.ones([batch, 20]))
    compilations.clear()
    for batch in range(11, 80):
        step(tf.ones([batch, 20]))
    assert not compilations
    assert len(step.get_concrete_function()._function._tiers.entries) <= graph_function.PLANS_KEPT


def test_code_is_unloaded_with_its_function():
    before = len(native_code._loaded)
    function = tf.function(formula)
    function(tf.zeros(2))
    assert len(native_code._loaded) == before + 1
    del function
    gc.collect()
    assert len(native_code._loaded) == before


def test_the_cache_is_used_and_private(cache, compilations):
    run_afresh()
    run_afresh()
    assert len(compilations) == 1
    assert not any(path.stat().st_mode & 0o077 for path in [cache, *cache.iterdir()])


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"ELF", b"ELG")),
        lambda path: path.chmod(0o666),
    ],
)
def test_a_damaged_or_exposed_entry_is_compiled_again(damage, cache, compilations):
    run_afresh()
    for path in cache.iterdir():
        damage(path)
    run_afresh()
    run_afresh()
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_only_costs_time(cache, compilations):
    cache.write_text("A file where the folder should be.")
    run_afresh()
    assert len(compilations) == 1


def test_trimming_keeps_the_entries_used_last(cache, monkeypatch):
    for age in range(10):
        code_cache.write(f"entry{age}", bytes(10_000))
        os.utime(cache / f"entry{age}", (0, 1000 - age))
    code_cache.read("entry9")
    monkeypatch.setattr(code_cache, "SIZE_LIMIT", 35_000)
    code_cache.trim()
    assert sorted(path.name for path in cache.iterdir()) == ["entry0", "entry1", "entry9"]


def threaded_work(scale):
    function = tf.function(lambda x: tf.reduce_max(tf.tanh(x @ x) + x @ x * scale))
    assert float(function(tf.ones([256, 256]))) == 1 + 256 * scale


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forking_while_another_thread_compiles():
    def compile_many():
        for power in range(2, 9):
            tf.function(lambda x, power=power: tf.math.erf(x) ** power)(tf.ones(3))

    threaded_work(1)
    compiler = threading.Thread(target=compile_many)
    compiler.start()
    children = [
        multiprocessing.get_context("fork").Process(target=threaded_work, args=[n])
        for n in (1, 2, 3)
    ]
    for child in children:
        child.start()
    compiler.join()
    for child in children:
        child.join(60)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0, 0]


def test_traces_for_many_sizes_share_their_memory():
    weights = tf.Variable(tf.ones([300, 300]))
    function = tf.function(
        lambda x: tf.reduce_max(weights @ tf.transpose(x @ weights) @ x), jit_compile=True
    )
    images = [tf.ones([rows, 300]) for rows in range(2000, 2009)]
    function(images[0])
    tracemalloc.start()
    try:
        for each in images:
            function(each)
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        held = sum(each.size for each in tracemalloc.take_snapshot().filter_traces([arrays]).traces)
    finally:
        tracemalloc.stop()
    assert held < 5 * images[0].numpy().nbytes
