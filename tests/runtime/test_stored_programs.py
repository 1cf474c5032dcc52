"""What lets a new process skip the passes, the planning and LLVM."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
import time

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.core import settings
from tensorbrook._src.passes import options, pipeline
from tensorbrook._src.runtime import code_cache, native_code, object_loader, specialization

PACKAGE_VERSION = code_cache.package_version.__wrapped__
on_x86_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="LLVM loads the code"
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    monkeypatch.setattr(code_cache, "package_version", lambda: "one")
    return tmp_path / "code"


@pytest.fixture
def passes_run(monkeypatch):
    runs, specialize = [], specialization.specialize
    monkeypatch.setattr(specialization, "specialize", lambda *a: runs.append(0) or specialize(*a))
    return runs


def dense(x, weights):
    return tf.nn.relu(tf.reshape(x, [-1, 96]) @ weights)


def training(x, weights):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.nn.moments(dense(x, weights), [0])[1])
    weights.assign_sub(0.001 * tape.gradient(loss, weights))
    return loss, weights.read_value()


def looping(x, weights):
    for step in tf.range(4):
        x = tf.tanh(x @ weights) if step % 2 == 0 else x * 0.5
    return x


def mixed(x, weights):
    kept = tf.boolean_mask(dense(x, weights), x[:, 0] > 0)
    return tf.cumsum(tf.exp(-kept) * 2 + 1), tf.strings.as_string(tf.shape(kept)), tf.ones(2)


def drawing(x, weights):
    return tf.nn.dropout(dense(x, weights), 0.5)


def outcome(program, seed, eagerly=False):
    random = np.random.default_rng(seed)
    x, values = (random.standard_normal((rows, 96), np.float32) / 4 for rows in (8, 96))
    weights = tf.Variable(values)
    tf.random.set_seed(seed)
    function = tf.function(lambda x: program(x, weights))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSORBROOK_JIT", "off" if eagerly else "always")
        return [t.numpy() for t in tf.nest.flatten([function(tf.constant(x)) for _ in range(2)])]


@pytest.mark.parametrize("program", [dense, training, looping, mixed, drawing])
def test_a_stored_program_runs_with_other_variables(program, passes_run):
    outcome(program, seed=1)
    outcome(program, seed=2)  # A part whose shapes depend on data is compiled for these too.
    outcome(program, seed=1)
    passes_run.clear()
    results = outcome(program, seed=2)
    assert not passes_run
    for result, expected in zip(results, outcome(program, seed=2, eagerly=True), strict=True):
        if result.dtype == object:
            np.testing.assert_array_equal(result, expected)
        else:
            np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)


def test_its_errors_name_the_line_that_is_running(passes_run):
    for file_name in ("first.py", "second.py"):
        scope = {"tf": tf}
        exec(compile("def f(x, i): return tf.gather(x * 2, i)", file_name, "exec"), scope)
        with pytest.raises(tf.errors.InvalidArgumentError, match=file_name):
            tf.function(scope["f"], autograph=False)(tf.ones(3), tf.constant(7))
    assert len(passes_run) == 1


def test_every_element_of_a_constant_counts():
    def total(values):
        return float(tf.function(lambda x: x + tf.reduce_sum(values))(tf.zeros([])))

    values = np.zeros(10_000, np.float32)
    assert total(values) == 0
    values[4321] = 5
    assert total(values) == 5


@pytest.mark.parametrize(
    ("use", "is_stored"),
    [(lambda w: w, True), (lambda w: tf.reshape(w, [48, 192])[:, :96], True), (tf.abs, False)],
)
def test_frozen_weights_are_not_stored(use, is_stored, cache, passes_run):
    weights = np.random.default_rng(0).uniform(1, 2, (96, 96)).astype(np.float32)
    for _ in range(2):
        function = tf.function(lambda x: tf.matmul(x, use(weights), transpose_b=True))
        np.testing.assert_allclose(function(tf.eye(96)), np.transpose(use(weights)))
    assert len(passes_run) == 2 - is_stored
    assert not any(weights[0, :4].tobytes() in path.read_bytes() for path in cache.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        lambda patch, _: patch.setattr(code_cache, "package_version", lambda: "two"),
        lambda patch, _: patch.setattr(code_cache, "package_version", lambda: None),
        lambda patch, _: patch.setattr(settings, "thread_count", 5),
        lambda patch, _: patch.setitem(options.chosen, "constant_folding", False),
        lambda patch, _: patch.setitem(pipeline.PASSES.entries, "other", lambda graph: graph),
        lambda patch, _: patch.setattr(
            native_code, "host", lambda: llvm.host()._replace(cpu="generic")
        ),
        lambda _, cache: [path.write_bytes(path.read_bytes()[:-1]) for path in cache.iterdir()],
        lambda _, cache: [path.chmod(0o666) for path in cache.iterdir()],
        lambda _, cache: [code_cache.write(path.name, b"?") for path in programs_in(cache)],
    ],
)
def test_it_is_not_used_after_a_change(change, monkeypatch, cache, passes_run):
    expected = outcome(dense, seed=1)
    change(monkeypatch, cache)
    gc.collect()
    np.testing.assert_allclose(outcome(dense, seed=1), expected, atol=1e-5)
    assert len(passes_run) == 2


def programs_in(cache):
    return [path for path in cache.iterdir() if b"_graph_from" in path.read_bytes()]


def test_the_version_follows_the_source(tmp_path, monkeypatch):
    source = tmp_path / "package"
    source.mkdir()
    monkeypatch.setattr(code_cache, "__file__", str(source / "runtime" / "code_cache.py"))
    monkeypatch.setattr(code_cache, "IMPORTED_AT", time.time() + 1000)
    versions = set()
    for text in ("a = 1", "a = 2", "a = 1"):
        (source / "module.py").write_text(text)
        versions.add(PACKAGE_VERSION())
    assert len(versions - {None}) == 2
    monkeypatch.setattr(code_cache, "IMPORTED_AT", 0)
    assert PACKAGE_VERSION() is None


@on_x86_linux
def test_a_warm_process_does_not_load_llvm():
    program = """if True:
        import sys, tensorbrook as tf
        function = tf.function(lambda x: tf.reduce_sum(tf.sin(x @ x) ** x), autograph=False)
        print(float(function(tf.eye(300))), "llvmlite.binding" in sys.modules)
    """
    command = [sys.executable, "-c", program]
    cold, warm = (
        subprocess.check_output(command, text=True, env=os.environ).split() for _ in range(2)
    )
    assert (cold[1], warm) == ("True", [cold[0], "False"])


@on_x86_linux
def test_code_with_writable_data_is_left_to_llvm():
    source = """
        @count = internal global i64 0
        define i64 @next() {
          %old = atomicrmw add ptr @count, i64 1 monotonic
          ret i64 %old
        }
    """
    with pytest.raises(object_loader.UnsupportedObjectError):
        object_loader.MappedCode(llvm.compile_object(source, llvm.host()))
    code = native_code._load(lambda target: source, llvm.host(), ["next"])
    count = ctypes.CFUNCTYPE(ctypes.c_int64)(code.address("next"))
    assert [count(), count()] == [0, 1]
