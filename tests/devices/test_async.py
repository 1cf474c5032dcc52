import contextlib
import gc
import os
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.core.context import local
from tests.devices.fakes import where

PATIENCE = 120


def calling(python_function):
    """An op that calls Python on whichever thread runs it."""
    return tf.function(lambda: tf.numpy_function(python_function, [], []), autograph=False)


@contextlib.contextmanager
def held():
    """Nothing that the block enqueues runs before it ends."""
    gate = threading.Event()
    calling(lambda: gate.wait(PATIENCE) and None)()
    try:
        yield gate
    finally:
        gate.set()


def test_ops_return_before_they_run_and_run_in_order():
    v, x = tf.Variable([1.0, 1.0]), tf.ones([2, 2])
    double = tf.function(lambda: v.assign(v * 2))
    with tf.experimental.async_scope(), held():
        v.assign_add([1.0, 2.0])
        first = v + 0
        double()
        with tf.GradientTape() as tape:
            y = tf.reduce_sum(tf.square(x @ (x * v)))
        gradient = tape.gradient(y, v)
        v.assign([0.0, 0.0])
        assert (gradient.shape, gradient.dtype, where(gradient)) == ([2], tf.float32, "CPU:0")
        assert not first._future.done()
    assert [t.numpy().tolist() for t in (first, gradient, v)] == [[2, 3], [64, 96], [0, 0]]
    assert local.state.placer is None and (first + 1).numpy().tolist() == [3, 4]


def test_a_shape_that_depends_on_data_waits():
    with tf.experimental.async_scope():
        assert tf.unique([1, 1, 2]).y.shape == [2]
        assert tf.get_static_value(tf.sin(0.0)) == 0 and not tf.is_symbolic_tensor(tf.sin(0.0))


def test_the_switch_belongs_to_its_thread():
    config, seen = tf.config.experimental, []
    config.set_synchronous_execution(False)
    try:
        thread = threading.Thread(target=lambda: seen.append(config.get_synchronous_execution()))
        thread.start()
        thread.join()
        seen.append(config.get_synchronous_execution())
        calling(lambda: seen.append(threading.current_thread() is threading.main_thread()))()
    finally:
        config.set_synchronous_execution(None)
    assert seen == [True, False, False] and config.get_synchronous_execution()


@pytest.mark.parametrize("bad", [lambda x: tf.gather(x, 7), lambda x: x + tf.ones(3)])
@pytest.mark.parametrize("wrap", [lambda bad: bad, tf.function], ids=["op", "function"])
def test_an_error_comes_at_the_next_wait_with_its_line(bad, wrap):
    v, x = tf.Variable(0), tf.ones(2)
    if wrap is tf.function:
        bad = tf.function(bad, [tf.TensorSpec([None])])
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:  # noqa: SIM117
        with tf.experimental.async_scope(), held():
            before = v.assign_add(1) + 0
            failed, line = bad(x), sys._getframe().f_lineno
            v.assign_add(1)
    line = line if wrap is tf.function else bad.__code__.co_firstlineno
    assert f'enqueued at "{__file__}", line {line}.' in caught.value.message
    assert before == 1 and v == 1
    with pytest.raises(tf.errors.InvalidArgumentError):
        failed.numpy()


def test_ops_fail_until_the_error_is_cleared():
    with tf.experimental.async_scope():
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.gather([1.0], 7).numpy()
        with pytest.raises(tf.errors.InvalidArgumentError, match="GatherV2"):
            tf.sin(1.0)
        tf.experimental.async_clear_error()
        assert tf.sin(0.0) == 0


def test_a_scopes_own_exception_wins_and_the_ops_becomes_a_warning():
    warning = pytest.warns(RuntimeWarning, match="(?s)nothing waited.*GatherV2")
    with warning, pytest.raises(KeyError), tf.experimental.async_scope():
        tf.gather([1.0], 7)
        raise KeyError
    assert tf.config.experimental.get_synchronous_execution()


@pytest.mark.parametrize("ending", ["nothing", "wait", "value", "clear"])
def test_a_dropped_executor_warns_of_an_error_that_nobody_saw(ending, recwarn):
    executor = extend.Executor()
    with extend.executor_scope(executor):
        failed = tf.gather([1.0], 7)
    executor._worker.drain()
    endings = {"wait": executor.wait, "value": failed.numpy, "clear": executor.clear_error}
    with contextlib.suppress(tf.errors.InvalidArgumentError):
        endings.get(ending, tuple)()
    del executor, failed, endings
    gc.collect()
    assert ["GatherV2" in str(each.message) for each in recwarn] == [True] * (ending == "nothing")


def test_an_error_in_the_last_op_of_a_program_is_reported():
    program = """
import tensorbrook as tf
tf.config.experimental.set_synchronous_execution(False)
tf.gather([1.0], 7)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "nothing waited for it. InvalidArgumentError" in result.stderr


def test_separate_executors_run_in_parallel():
    barrier = threading.Barrier(2, timeout=PATIENCE)
    meet = calling(lambda: (barrier.wait() and None) or None)
    executors, results = [extend.Executor(), extend.Executor()], [tf.constant(1.0)]
    for executor in executors:
        with extend.executor_scope(executor):
            meet()
            results.append(results[-1] * 2)
    for executor in executors:
        executor.wait()
    assert results[-1] == 4 and not barrier.broken


def peak_while_held(limit, size, count):
    """The most bytes in use while a producer feeds an executor that starts late."""
    executor, stalled = extend.Executor(in_flight_limit=limit), threading.Event()
    room = executor._worker._room
    acquire = room.acquire
    room.acquire = lambda: acquire(blocking=False) or stalled.set() or acquire()
    tracemalloc.start()
    try:
        with extend.executor_scope(executor):
            calling(lambda: stalled.wait(PATIENCE) and None)()
            for _ in range(count):
                tf.raw_ops.Max(input=np.ones(size, np.uint8), axis=0)
        stalled.set()
        executor.wait()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_in_flight_limit_bounds_memory():
    size, count = 1 << 20, 40
    assert peak_while_held(0, size, count) > count * size
    assert peak_while_held(4, size, count) < 9 * size
    with pytest.raises(ValueError, match="0 or more"):
        extend.Executor(in_flight_limit=-1)


def test_seeds_and_files_wait_for_pending_ops(tmp_path):
    def draws():
        results = []
        for _ in range(2):
            tf.random.set_seed(1)
            results += [tf.random.uniform([]) for _ in range(3)]
        tf.random.set_seed(None)
        return np.array(results)

    with tf.experimental.async_scope():
        pending, v = draws(), tf.Variable(1.0)
        v.assign_add(1.0)
        path = tf.train.Checkpoint(v=v).save(tmp_path / "v")
        tf.io.write_file(str(tmp_path / "text"), tf.strings.upper("a"))
        assert (tmp_path / "text").read_text() == "A"
    assert np.array_equal(pending, draws())
    assert tf.train.load_variable(path, "v/.ATTRIBUTES/VARIABLE_VALUE") == 2


def test_devices_work_asynchronously(toy, recording):
    with tf.experimental.async_scope(), held():
        with tf.device("TOY:0"):
            v = tf.Variable(2.0)
            x = v.assign_add(1.0) * v
        with tf.device("/device:LOG:0"):
            y = x + 1
        assert not recording.ops
    assert (y.numpy(), where(x), where(y)) == (10, "TOY:0", "LOG:0")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_pending_tensors_and_go_on():
    with tf.experimental.async_scope():
        x = tf.ones(2) * 3
        if (child := os.fork()) == 0:
            os._exit(int(tf.reduce_sum(x + x)))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 12


def test_a_scope_leaves_no_thread():
    with tf.experimental.async_scope():
        threads = []
        calling(lambda: threads.append(threading.current_thread()))()
    threads[0].join(PATIENCE)
    assert not threads[0].is_alive()
