"""Effects, errors and threads. A test that needs two threads to meet fails by a timeout."""

import gc
import itertools
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.data import functions, threads
from tensorbrook._src.data.stages import mapping
from tests.data.pipelines import PIPELINES, failing
from tests.data.support import numbers, outcomes
from tests.flow.parity import assert_same

D = tf.data.Dataset
PATIENCE = 120


def calling(function):
    return lambda x: tf.numpy_function(lambda value: (function(value), value)[1], [x], tf.int64)


def pipeline_threads():
    return {thread for thread in threading.enumerate() if thread.name == "tf.data"}


@pytest.fixture
def always_threads(monkeypatch):
    monkeypatch.setattr(threads.Pace, "note", lambda pace, *_: setattr(pace, "is_slow", True))


@pytest.mark.parametrize("name", PIPELINES)
def test_threads_change_nothing(name, request):
    expected = outcomes(tf, iter(PIPELINES[name](tf, D)), 90)
    request.getfixturevalue("always_threads")
    iterator, restored = (iter(PIPELINES[name](tf, D).prefetch(2)) for _ in range(2))
    found = outcomes(tf, iterator, 5)
    restored._restore_from_tensors(iterator._serialize_to_tensors())
    assert_same(found + outcomes(tf, restored, 85), expected)


def test_effects_come_in_order_and_only_on_demand():
    log = []
    first, second = (calling(lambda x, tag=tag: log.append(f"{tag}{x}")) for tag in "ab")
    iterator = iter(D.range(99).map(first).map(lambda x: x + 1).map(second).batch(2))
    assert numbers(iterator, 2) == [[1, 2], [3, 4]]
    assert " ".join(log) == "a0 b1 a1 b2 a2 b3 a3 b4"


def test_a_map_sees_a_variable_as_it_is_when_the_element_is_wanted():
    scale, seen = tf.Variable(0, dtype=tf.int64), []
    for value in D.range(300).map(lambda _: scale + 0):
        seen.append(int(value))
        scale.assign_add(1)
    assert seen == list(range(300))


@pytest.mark.parametrize("name", ["parse", "lookup", "filter", "strings", "one hot", "map"])
def test_pure_functions_run_on_whole_blocks(name, monkeypatch):
    dataset, calls = PIPELINES[name](tf, D), itertools.count()
    list(dataset)
    call = functions.BoundFunction.__call__
    monkeypatch.setattr(functions.BoundFunction, "__call__", lambda *a: (next(calls), call(*a))[1])
    list(dataset)
    assert next(calls) < 20


def test_parallel_calls_overlap():
    barrier = threading.Barrier(3, timeout=PATIENCE)
    assert numbers(D.range(6).map(calling(lambda _: barrier.wait()), 3)) == list(range(6))


def test_interleaved_datasets_overlap():
    barrier = threading.Barrier(2, timeout=PATIENCE)

    def items(start):
        barrier.wait()
        yield from (start, start + 10)

    inner = lambda x: D.from_generator(items, tf.int64, args=[x])  # noqa: E731
    assert numbers(D.range(2).interleave(inner, 2, num_parallel_calls=2)) == [0, 1, 10, 11]


def test_prefetch_runs_ahead_by_its_buffer_and_no_further():
    made, is_full = [], threading.Event()

    def items():
        for index in itertools.count():
            made.append(index)
            if index == 3:
                is_full.set()
            yield index

    iterator = iter(D.from_generator(items, tf.int64).prefetch(3))
    next(iterator)
    assert is_full.wait(PATIENCE)
    del iterator
    assert made == [0, 1, 2, 3]


def test_a_workers_error_reaches_the_consumer_in_its_place():
    def refuse(x):
        if x == 2:
            raise KeyError("no such key")

    iterator = iter(D.range(4).map(calling(refuse), 2).prefetch(2))
    assert numbers(iterator, 2) == [0, 1]
    with pytest.raises(tf.errors.UnknownError, match="no such key"):
        next(iterator)
    assert numbers(iterator) == [3]


@pytest.mark.parametrize("reads", [1, 4, 99])
def test_a_dropped_iterator_leaves_no_thread(reads):
    before = pipeline_threads()
    inner = failing(tf, D, 9, 2).map(calling(int), 2)
    dataset = D.range(3).interleave(lambda _: inner, 2, num_parallel_calls=2).prefetch(2)
    gc.disable()
    try:
        iterator = iter(dataset)
        outcomes(tf, iterator, reads)
        started = pipeline_threads() - before
        del iterator
        for thread in started | pipeline_threads() - before:
            thread.join(PATIENCE)
        assert pipeline_threads() <= before
    finally:
        gc.enable()
    assert started or reads == 99


def test_a_dropped_iterator_closes_its_generator():
    closed = threading.Event()

    def items():
        try:
            yield from itertools.count()
        finally:
            closed.set()

    next(iter(D.from_generator(items, tf.int64).prefetch(1)))
    assert closed.wait(PATIENCE)


def test_threads_may_share_an_iterator():
    iterator, found = iter(D.range(2000).map(lambda x: x + 1)), []
    readers = [threading.Thread(target=lambda: found.extend(numbers(iterator))) for _ in range(3)]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    assert sorted(found) == list(range(1, 2001))


def test_a_shape_that_was_wrongly_declared_is_an_error(jit):
    def lie(x):
        short = tf.numpy_function(lambda: np.ones(2, np.float32), [], tf.float32)
        short.set_shape([4096])
        return short

    lying = D.range(1).map(lie)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(lambda iterator: next(iterator) * 2)(iter(lying))
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(lying.map(lambda x: x * np.arange(4096, dtype=np.float32)))


def test_debug_mode_calls_functions_eagerly(monkeypatch):
    monkeypatch.setattr(functions, "_is_debugging", False)
    tf.data.experimental.enable_debug_mode()
    modes = []
    dataset = D.range(2).map(lambda x: (modes.append(tf.executing_eagerly()), x + 1)[1], 2)
    assert numbers(dataset.prefetch(1)) == [1, 2]
    assert modes == [False, True, True]


QUIET_PROGRAM = """
import os
import tensorbrook as tf
list(tf.data.Dataset.range(3))
dataset = tf.data.Dataset.from_generator(lambda: range(99), tf.int64).prefetch(1)
iterator = iter(dataset)
next(iterator)
if child := os.fork():
    os.waitpid(child, 0)
else:
    try:
        list(iterator)
    except tf.errors.FailedPreconditionError:
        print(len(list(dataset)), flush=True)
    os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_program_is_quiet_and_neither_a_fork_nor_its_end_hangs(pytestconfig):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", QUIET_PROGRAM]
    done = subprocess.run(command, capture_output=True, timeout=300, cwd=pytestconfig.rootpath)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"99\n", b"")


def _example(number):
    """Some lack the lists, and number 40 has a wrong number of pairs."""
    lists = {"ids": range(number % 4), "pairs": range(2 * (number % 3) + (number == 40))}
    lists = {key: values for key, values in lists.items() if number % 5 or number == 40}
    feature = {k: {"int64_list": {"value": v}} for k, v in (lists | {"y": [number]}).items()}
    return tf.train.Example(features={"feature": feature}).SerializeToString()


@pytest.mark.parametrize("ids", [tf.io.VarLenFeature(tf.int64), tf.io.RaggedFeature(tf.int64)])
def test_records_that_are_parsed_ahead_give_what_each_gives_alone(ids, monkeypatch):
    features = {
        "ids": ids,
        "pairs": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True),
        "y": tf.io.FixedLenFeature([], tf.int64),
        "absent": tf.io.FixedLenFeature([2], tf.string, ["a", "b"]),
    }

    def parse(offset, record):
        parsed = tf.io.parse_single_example(record, features)
        return parsed, offset // (parsed["y"] - 70)

    def parts(element):
        return [(t.dtype, t.shape, t.numpy().tolist()) for t in tf.nest.flatten(element, True)]

    monkeypatch.setattr(mapping, "_BLOCK_SECONDS", 1e9)
    records = list(map(_example, range(100)))
    dataset = tf.data.Dataset.from_tensor_slices(records).enumerate().map(parse, synchronous=True)
    expected = [parse(np.int64(n), record) for n, record in enumerate(records) if n not in (40, 70)]
    assert list(map(parts, dataset.ignore_errors())) == list(map(parts, expected))
    assert "rest" in vars(dataset._variant_tensor._value.arguments[1].traced.parsing_ahead)
