"""Printing, Python callbacks, checks, devices and tf.test."""

import collections
import sys
import threading
import unittest

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import settings
from tests.state.comparing import assert_same_error, assert_same_result, each


def raising(error):
    def function():
        raise error

    return function


def traced(tf, function, *arguments):
    return tf.function(function, autograph=False)(*arguments)


@each(
    [
        lambda tf: [tf.constant("alone\n")],
        lambda tf: ["text", tf.constant("quoted"), 1.5, None, b"x", tf.Variable([1]), "{} %s"],
        lambda tf: [["a", tf.constant([0.1])], {"b": tf.constant(1), "a": (tf.constant(2),)}],
        lambda tf: [tf.range(100), np.arange(3), tf.TensorShape([1]), tf.float32],
        lambda tf: [[tf.constant(1)] * 3],
        lambda tf: [],
        lambda tf: ["rows", [tf.ragged.constant([[1], [2, 3]])], tf.constant(1)],
    ]
)
def test_prints_what_tensorflow_does(program, real_tf, tmp_path):
    def printed(tf):
        path = tmp_path / tf.__name__
        tf.print(*program(tf), output_stream=f"file://{path}")
        tf.print(*program(tf), output_stream=f"file://{path}", sep="|", end="!", summarize=-1)
        return path.read_text()

    assert_same_result(printed, real_tf)


def test_each_value_is_printed_beside_its_own_key(capsys):
    tf.print(collections.OrderedDict(b=tf.constant(1), a=tf.constant(2)), tf.sparse.from_dense([7]))
    text = capsys.readouterr().err
    assert text.index("b") < text.index("1") < text.index("a'") < text.index("2")
    assert "SparseTensor(indices=[[0]], values=[7], shape=[1])" in text


def test_a_graph_prints_on_every_run_and_in_order(capsys, jit):
    v = tf.Variable(0)

    @tf.function
    def step():
        tf.print("before", v, output_stream=sys.stdout)
        v.assign_add(1)
        tf.print("after", v, output_stream=sys.stdout)

    step(), step()
    assert capsys.readouterr().out == "before 0\nafter 1\nbefore 1\nafter 2\n"


def test_printing_to_the_logger(caplog):
    tf.print(tf.constant([1]), output_stream=tf.get_logger().error)
    assert [(record.levelname, record.message) for record in caplog.records] == [("ERROR", "[1]")]


@each(
    [
        lambda tf: tf.py_function(lambda: (1, 2), [], (tf.float32, tf.int32)),
        lambda tf: tf.py_function(lambda: np.ones(1), [], [tf.float32]),
        lambda tf: traced(
            tf, lambda x: tf.py_function(lambda s: s.numpy() * 2, [x], "string"), "a"
        ),
        lambda tf: traced(tf, tf.py_function(Tout=tf.int32)(lambda x: int(x) + 1), tf.constant(1)),
        lambda tf: traced(
            tf,
            lambda x: tf.py_function(lambda r: r + 1, [x], tf.RaggedTensorSpec([2, None], "int32")),
            tf.ragged.constant([[1], []]),
        ),
        lambda tf: tf.numpy_function(lambda x: x + 1, [np.ones(1)], tf.float32),
        lambda tf: traced(tf, lambda: tf.numpy_function(bytes.upper, ["a"], [tf.string])),
        lambda tf: traced(tf, tf.numpy_function(Tout=tf.float64)(lambda x: x.cumsum()), np.ones(2)),
        lambda tf: [tf.config.list_physical_devices(), tf.config.list_logical_devices("GPU")],
        lambda tf: [repr(tf.config.list_logical_devices()), tf.test.gpu_device_name()],
        lambda tf: [
            tf.DeviceSpec.from_string(name).to_string()
            for name in ("/cpu:0", "GPU:1", "/job:a/task:1/device:TPU:*", "", "/device:XPU:2")
        ],
        lambda tf: (
            tf.DeviceSpec(job="a", device_type="gpu")
            .make_merged_spec(tf.DeviceSpec(job="b", device_index=1))
            .replace(task=2)
            .to_string()
        ),
        lambda tf: tf.CriticalSection().execute(lambda: {"a": tf.Variable(1).assign_add(1)}),
    ]
)
def test_same_results(program, real_tf):
    assert_same_result(program, real_tf)


@each(
    [
        lambda tf: tf.print(1, colour="red"),
        lambda tf: tf.print(1, output_stream="somewhere"),
        lambda tf: tf.py_function(abs, [1]),
        lambda tf: tf.py_function(raising(ValueError()), [], []),
        lambda tf: tf.py_function(lambda: 1, [], [tf.int32] * 2),
        lambda tf: traced(tf, lambda: tf.py_function(raising(StopIteration()), [], tf.int32)),
        lambda tf: traced(tf, lambda: tf.py_function(raising(NotImplementedError()), [], tf.int32)),
        lambda tf: traced(tf, lambda: tf.numpy_function(raising(IndexError()), [], tf.int32)),
        lambda tf: traced(tf, lambda: tf.numpy_function(lambda: 1.0, [], tf.float32)),
        lambda tf: tf.numpy_function(raising(IndexError()), [], tf.int32),
        lambda tf: traced(tf, lambda: tf.debugging.assert_equal(1, 2)),
        lambda tf: tf.device("no such thing").__enter__(),
        lambda tf: tf.device(print),
        lambda tf: tf.DeviceSpec.from_string("/cpu:0/gpu:0"),
        lambda tf: tf.config.experimental.set_memory_growth("GPU:0", True),
        lambda tf: (lock := tf.CriticalSection()).execute(lambda: lock.execute(int)),
    ]
)
def test_same_errors(program, real_tf):
    assert_same_error(program, real_tf)


def test_a_callbacks_error_keeps_its_cause(jit):
    with pytest.raises(tf.errors.UnknownError, match="KeyError: 'lost'") as caught:
        traced(tf, lambda: tf.py_function(raising(KeyError("lost")), [], tf.int32))
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_failed_assertion_says_where_and_stops_what_follows(jit):
    v = tf.Variable(0)

    def function(x):
        tf.debugging.assert_less(x, 3, message="too big")
        v.assign(1)

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too big.*first at \[1\]"):
        function(tf.constant([1, 5]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too big.*x < y.*\[1 5\]"):
        tf.function(function)(tf.constant([1, 5]))
    assert int(v) == 0


def test_checking_numerics_names_the_op():
    tf.debugging.enable_check_numerics()
    try:
        tf.constant(1.0) / 2
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"Inf values.*RealDiv"):
            tf.constant(1.0) / 0
    finally:
        tf.debugging.disable_check_numerics()
    assert float(tf.constant(1.0) / 0) == np.inf


def test_logging_placement(capsys):
    tf.debugging.set_log_device_placement(True)
    try:
        assert tf.debugging.get_log_device_placement()
        tf.sin(1.0)
    finally:
        tf.debugging.set_log_device_placement(False)
    tf.cos(1.0)
    assert capsys.readouterr().err == f"Executing op Sin in device {tf.constant(1).device}\n"


def test_settings_reach_the_runtime(monkeypatch):
    monkeypatch.setattr(settings, "thread_count", 0)
    monkeypatch.setattr(settings, "deterministic", False)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.experimental.enable_op_determinism()
    assert (settings.thread_count, settings.deterministic) == (1, True)
    with pytest.raises(ValueError, match="-1"):
        tf.config.threading.set_intra_op_parallelism_threads(-1)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_a_critical_section_makes_a_read_and_a_write_one_step(wrap):
    section, v = tf.CriticalSection(), tf.Variable(0)

    def slow_increment():
        count = v.read_value()
        tf.py_function(lambda: threading.Event().wait(0.001), [], [])
        return v.assign(count + 1)

    step = wrap(lambda: section.execute(slow_increment))
    assert int(step()) == 1
    threads = [threading.Thread(target=lambda: [step() for _ in range(5)]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert int(v) == 16


ASSERTIONS = [
    ("assertAllEqual", lambda tf: (tf.constant(["a"]), ["a"]), lambda tf: (tf.ones(2), 1)),
    ("assertAllEqual", lambda tf: (tf.ragged.constant([[1], []]), [[1], []]), lambda tf: (1, 2)),
    ("assertNotAllEqual", lambda tf: (tf.ones(2), [1, 2]), lambda tf: (tf.ones(1), [1])),
    (
        "assertAllClose",
        lambda tf: ({"a": [tf.ones(2), tf.Variable(1.0)]}, {"a": [[1, 1], 1 + 1e-7]}),
        lambda tf: ({"a": [tf.ones(2), 1]}, {"a": [[1, 1], 1.1]}),
    ),
    ("assertNotAllClose", lambda tf: (tf.ones(1), [2]), lambda tf: (tf.ones(1), [1])),
    (
        "assertAllCloseAccordingToType",
        lambda tf: (tf.ones(1, tf.bfloat16), [1.005]),
        lambda tf: (tf.ones(1), [1.005]),
    ),
    ("assertNear", lambda tf: (1, 1.1, 0.2), lambda tf: (1, 1.3, 0.2)),
    ("assertNDArrayNear", lambda tf: (np.ones(2), 1, 0.1), lambda tf: (np.ones(4), 0, 1.5)),
    ("assertAllGreater", lambda tf: (tf.ones(2), 0), lambda tf: (tf.range(2), 0)),
    ("assertAllLessEqual", lambda tf: (tf.ones(2), 1), lambda tf: (tf.range(3), 1)),
    ("assertAllInRange", lambda tf: (tf.ones(1), 0, 1), lambda tf: (tf.ones(1), 0, 1, 0, 1)),
    ("assertAllInSet", lambda tf: (tf.range(2), [0, 1]), lambda tf: (tf.range(3), [0, 1])),
    ("assertDTypeEqual", lambda tf: (tf.ones(1), np.float32), lambda tf: (tf.ones(1), np.int32)),
    ("assertShapeEqual", lambda tf: (np.ones(2), tf.ones(2)), lambda tf: (np.ones(2), tf.ones(3))),
    ("assertLen", lambda tf: (tf.ones(2), 2), lambda tf: ([], 1)),
]


@pytest.mark.parametrize(("name", "passing", "failing"), ASSERTIONS)
def test_assertions_pass_and_fail_as_tensorflows(name, passing, failing, real_tf):
    for library in (real_tf, tf):
        assertion = getattr(library.test.TestCase(), name)
        assertion(*passing(library))
        with pytest.raises(AssertionError):
            assertion(*failing(library))


def test_each_test_case_starts_from_the_same_seeds():
    draws = []

    class Case(tf.test.TestCase):
        def runTest(self):
            draws.append(self.evaluate([tf.random.uniform([]), np.random.rand()]))
            with self.assertRaisesOpError("failed"):
                tf.Assert(False, [self.get_temp_dir()])

    try:
        assert unittest.TestSuite([Case(), Case()]).run(unittest.TestResult()).wasSuccessful()
    finally:
        tf.random.set_seed(None)
    assert draws[0] == draws[1]
