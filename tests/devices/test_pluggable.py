import gc
import pickle
import threading
import weakref

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook import extend
from tests.devices import fakes
from tests.devices.fakes import where

memory = tf.config.experimental.get_memory_info


def test_devices_are_listed_and_can_be_hidden(toy):
    first, second = tf.config.list_physical_devices("TOY")
    assert (
        second == ("/physical_device:TOY:1", "TOY") and first in tf.config.list_physical_devices()
    )
    assert tf.config.experimental.get_device_details(first) == {"device_name": "toy"}
    tf.config.set_visible_devices(second, "TOY")
    assert tf.config.list_logical_devices("TOY") == [("/device:TOY:0", "TOY")]
    with tf.device("toy:0"):
        assert where(tf.tanh(1.0)) == "TOY:0" and toy.uploads == 0


def test_a_type_whose_search_fails_has_no_devices():
    with fakes.installed(lambda: extend.register_device_type("TOY", lambda: 1 / 0)):
        with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
            assert not tf.config.list_physical_devices("TOY")
        assert tf.config.list_physical_devices("CPU")


def test_values_stay_on_the_device_until_they_are_read(toy):
    with tf.device("TOY:0"):
        x = tf.constant([[1.0, 2.0]])
        y = tf.tanh(x * x) - x
    z = tf.add_n([y, tf.identity(y), y])  # It has no kernel, and expands to sums.
    assert tf.shape(z).numpy().tolist() == [1, 2] and z.shape == [1, 2]
    assert (where(z), toy.uploads, toy.downloads) == ("TOY:0", 1, 0)
    assert extend.debug_info(z) == (z.device, (2, 1))
    np.testing.assert_allclose(z, (np.tanh([[1, 4]]) - [1, 2]) * 3, rtol=1e-5)
    assert where(pickle.loads(pickle.dumps(z))) == where(z.cpu()) == "CPU:0"
    with tf.device("TOY:1"):
        assert where(z + z) == "TOY:1" and np.array_equal(z + z, 2 * z.numpy())


def test_ops_and_dtypes_without_a_kernel_fall_back(toy):
    with tf.device("TOY:0"):
        results = [tf.sin(1.0), tf.tanh(np.float64(1)), tf.strings.upper("a")]
    assert {*map(where, results)} == {"CPU:0"} and results[2] == "A"


def test_nothing_falls_back_without_soft_placement(toy, hard_placement):
    with tf.device("TOY:0"):
        x = tf.tanh(1.0)
        for function in (tf.sin, tf.function(tf.sin)):
            with pytest.raises(tf.errors.InvalidArgumentError, match="TOY:0 has no kernel"):
                function(x)
    assert where(tf.sin(x)) == "CPU:0"


def test_bad_inputs_are_refused_before_the_kernel(toy):
    with tf.device("TOY:0"), pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.constant([1.0, 2.0]) + tf.constant([1.0, 2.0, 3.0])
    assert "AddV2" in caught.value.message and __file__ in caught.value.message


def test_a_kernel_gets_attributes_and_has_constant_inputs_on_the_host(toy):
    def total(x, axes, *, keep_dims, context):
        context.device.synchronize(context.stream)
        return context.upload(np.asarray(x.contents.sum(tuple(axes.flat), keepdims=keep_dims)))

    def register():
        extend.register_kernel("Sum", total, device="TOY")
        extend.register_kernel("Sin", lambda x: None, device="TOY")

    with tf.device("TOY:0"):
        x = tf.constant([[1, 2]])
        assert where(tf.reduce_sum(tf.cast(x, tf.float32), 1, keepdims=True)) == "CPU:0"
        with fakes.installed(register):
            result = tf.reduce_sum(tf.cast(x, tf.float32), 1, keepdims=True)
            with pytest.raises(tf.errors.InternalError, match="must give 1 buffer"):
                tf.sin(1.0)
    assert where(result) == "TOY:0" and result.numpy().tolist() == [[3]]


def test_memory_is_counted_and_limited(toy):
    first, _ = tf.config.list_physical_devices("TOY")
    tf.config.set_logical_device_configuration(first, [tf.config.LogicalDeviceConfiguration(1)] * 2)
    assert len(tf.config.list_logical_devices("TOY")) == 3
    with tf.device("TOY:1"):
        x = tf.tanh(np.ones(1000, np.float32))
        tf.test.experimental.sync_devices()
        assert memory("TOY:1") == {"current": 4000, "peak": 8000}
        with pytest.raises(
            tf.errors.ResourceExhaustedError, match=r"TOY:1 has no room.*\[300000\]"
        ):
            tf.tanh(np.ones(300_000, np.float32))
    del x
    tf.config.experimental.reset_memory_stats("TOY:1")
    assert memory("TOY:1") == memory("TOY:0") == {"current": 0, "peak": 0}
    for name in ("CPU:0", "TOY:9"):
        with pytest.raises(ValueError, match=name):
            memory(name)


def test_variables_live_on_the_device_and_any_op_can_update_them(toy, tmp_path):
    with tf.device("TOY:0"):
        v = tf.Variable([1.0, 2.0])
    v.assign_add(v * v)
    before = v.value()
    assert (where(v), toy.uploads, toy.downloads) == ("TOY:0", 1, 0)
    v.scatter_nd_update([[0]], [5.0])
    assert v.numpy().tolist() == [5, 6] and before.numpy().tolist() == [2, 6]
    path = tf.train.Checkpoint(v=v).save(tmp_path / "v")
    v.assign_sub(v)
    tf.train.Checkpoint(v=v).restore(path)
    assert (v + 1).numpy().tolist() == [6, 7] and where(v + 1) == "TOY:0"


def test_a_model_on_the_device_can_be_saved(toy, tmp_path):
    model = tf.Module()
    with tf.device("TOY:0"):
        model.v, scale = tf.Variable(2.0), tf.tanh(100.0) + 2
    model.f = tf.function(lambda x: x * model.v * scale, [tf.TensorSpec([])])
    tf.saved_model.save(model, tmp_path)
    assert tf.saved_model.load(tmp_path).f(tf.constant(5.0)) == 30


def test_eager_updates_are_atomic(toy):
    with tf.device("TOY:0"):
        v = tf.Variable(0.0)
    threads = [
        threading.Thread(target=lambda: [v.assign_add(1.0) for _ in range(100)]) for _ in range(3)
    ]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert v.numpy() == 300


def test_explain_shows_each_copy(toy, jit):
    function = tf.function(lambda x: tf.tanh(tf.sin(x * x) + tf.sin(x * x + x)) * 2)
    x = tf.ones(3)
    with tf.device("TOY:0"):
        assert function.explain(x).splitlines()[1:] == [
            "copy: float32[3] (12 bytes) from CPU:0 to TOY:0",
            "on TOY:0, op by op: Mul, AddV2",
            *["copy: float32[3] (12 bytes) from TOY:0 to CPU:0"] * 2,
            "on CPU:0, for want of a kernel on TOY:0: Sin x2",
            *["copy: float32[3] (12 bytes) from CPU:0 to TOY:0"] * 2,
            "on TOY:0, op by op: AddV2, Tanh, Mul",
        ]
        function(x)
        toy.uploads = toy.downloads = 0
        result = function(x)
    assert (toy.uploads, toy.downloads, where(result)) == (3, 2, "TOY:0")
    np.testing.assert_allclose(result, function(x), rtol=1e-6)


def test_a_function_may_name_devices_itself(toy, jit):
    @tf.function
    def inner(x):
        with tf.device("TOY:0"):
            y = x * x
        with tf.device("CPU:0"):
            return y + 1

    outer, x = tf.function(lambda x: inner(x) * x), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = outer(x)
    assert (y, where(y), toy.uploads, tape.gradient(y, x)) == (30, "CPU:0", 1, 28)
    assert "on TOY:0, op by op: Mul\n" in outer.explain(x)
    with tf.device("TOY:1"):
        assert "on CPU:0: AddV2" in outer.explain(x) and outer(x).numpy() == 30


def test_compiled_cpu_code_and_the_device_share_a_variable(toy, jit):
    with tf.device("TOY:0"):
        v = tf.Variable([0.0, 0.0])
    step = tf.function(lambda: v.assign(tf.cos(v) + tf.sin(v)).scatter_nd_add([[0]], [1.0]))
    expected = np.zeros(2)
    for place in ["TOY:0", "CPU:0"] * 3:
        with tf.device(place):
            step()
        v.assign_add([1.0, 1.0])
        expected = np.cos(expected) + np.sin(expected) + [2, 1]
    np.testing.assert_allclose(v, expected, rtol=1e-4)


def test_loops_and_branches_keep_their_values_on_the_device(toy):
    @tf.function
    def function(x, count):
        for step in tf.range(count):
            x = tf.tanh(x) if step % 2 == 0 else x + x
        return x

    x, count = tf.ones(4), tf.constant(6)
    with tf.device("TOY:0"):
        result = function(x, count)
    assert (where(result), toy.downloads) == ("TOY:0", 0)
    np.testing.assert_allclose(result, function(x, count), rtol=1e-6)


def train(steps):
    x, w = tf.constant([[1.0, 2.0], [0.5, -1.0]]), tf.Variable([[0.1, 0.2], [0.3, -0.4]])

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1], x @ w))
        w.assign_sub(0.1 * tape.gradient(loss, w))
        return loss

    return [step() for _ in range(steps)][-1], w, step


def test_a_device_compiles_a_whole_training_step_once(compiling):
    with tf.device("TOY:0"):
        loss, w, step = train(3)
    assert (len(compiling.graphs), compiling.downloads) == (1, 0), step.explain()
    assert "on TOY:0, compiled: ReadVariableOp" in step.explain()
    expected_loss, expected_w, _ = train(3)
    np.testing.assert_allclose(loss, expected_loss, rtol=1e-5)
    np.testing.assert_allclose(w, expected_w, rtol=1e-5)


def test_a_segment_sees_that_two_arguments_are_one_variable(compiling):
    @tf.function
    def function(a, b):
        a.assign_add(1.0)
        return b * 2

    with tf.device("TOY:0"):
        v, w = tf.Variable(1.0), tf.Variable(10.0)
    concrete = function.get_concrete_function(v, w)
    assert [concrete(v, w).numpy(), concrete(v, v).numpy()] == [20, 6]


def test_a_segments_error_keeps_its_class_and_changes_no_variable(compiling):
    with tf.device("TOY:0"):
        v = tf.Variable([1.0, 2.0])
    function = tf.function(lambda index: tf.gather(v.assign_add([1.0, 1.0]) * 2, index))
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in"):
        function(tf.constant(7))
    assert v.numpy().tolist() == [1, 2]


def test_plans_go_with_their_function(compiling):
    with tf.device("TOY:0"):
        train(1)
    graph = weakref.ref(compiling.graphs.pop())
    gc.collect()
    assert graph() is None and memory("TOY:0")["current"] == 0


def test_a_preferred_device_takes_the_ops_that_name_none():
    def register():
        extend.register_device_type("GPU", lambda: [fakes.Compiling()], preferred=True)

    seen = []
    with fakes.installed(register):
        thread = threading.Thread(target=lambda: seen.append(tf.sin(1.0)))
        thread.start()
        thread.join()
        seen.append(tf.Variable(1.0))
        with tf.device("CPU:0"):
            seen.append(tf.sin(1.0))
        assert tf.test.is_gpu_available() and tf.test.gpu_device_name() == "/device:GPU:0"
        tf.config.set_visible_devices([], "GPU")
        seen.append(tf.sin(1.0))
    assert [*map(where, seen)] == ["GPU:0", "GPU:0", "CPU:0", "CPU:0"]
