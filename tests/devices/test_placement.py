import contextlib
import threading

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.core import device_names, kernels
from tensorbrook._src.core.context import local
from tensorbrook._src.devices import catalog
from tests.devices import fakes
from tests.devices.fakes import where


def on(*devices, run):
    with contextlib.ExitStack() as scopes:
        for device in devices:
            scopes.enter_context(tf.device(device))
        return run()


def test_logical_cpus_are_listed(cpus):
    assert [each.name for each in tf.config.list_logical_devices("CPU")] == [
        f"/device:CPU:{index}" for index in range(3)
    ]
    (cpu,) = tf.config.list_physical_devices("CPU")
    assert len(tf.config.get_logical_device_configuration(cpu)) == 3
    with pytest.raises(ValueError, match="no memory limit"):
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration(1)])
    with pytest.raises(ValueError, match="cannot be hidden"):
        tf.config.set_visible_devices([])


@pytest.mark.parametrize(
    ("scopes", "expected"),
    [
        ([], "CPU:0"),
        (["CPU:2"], "CPU:2"),
        (["/cpu:2"], "CPU:2"),
        ([tf.DeviceSpec(device_type="CPU", device_index=2)], "CPU:2"),
        ([tf.config.LogicalDevice("/device:CPU:2", "CPU")], "CPU:2"),
        (["CPU:2", "CPU"], "CPU:2"),
        (["CPU:2", ""], "CPU:2"),
        (["CPU:2", "/job:localhost"], "CPU:2"),
        (["CPU:2", None], "CPU:0"),
        (["CPU:2", "CPU:0"], "CPU:0"),
        (["CPU:7"], "CPU:0"),
        (["GPU:0"], "CPU:0"),
    ],
)
def test_an_op_runs_where_the_scopes_say(cpus, scopes, expected):
    x = on("CPU:1", run=lambda: tf.constant([1.0, 2.0]))
    double = tf.function(lambda x: x * 2)
    for result in on(*scopes, run=lambda: [x + x, double(x)]):
        assert (where(result), result.numpy().tolist()) == (expected, [2, 4])
    assert where(x) == "CPU:1" and local.state.placer is None


def test_a_scope_can_be_entered_again_and_belongs_to_its_thread(cpus):
    scope, seen = tf.device("CPU:1"), []
    for _ in range(2):
        with scope:
            thread = threading.Thread(target=lambda: seen.append(where(tf.ones(1))))
            thread.start()
            thread.join()
            seen.append(where(tf.ones(1)))
    assert seen == ["CPU:0", "CPU:1"] * 2


def test_a_variable_stays_where_it_was_made(cpus):
    v = on("CPU:2", run=lambda: tf.Variable([1.0, 2.0]))
    on("CPU:1", run=lambda: v.assign_add([1.0, 1.0]))
    assert [*map(where, [v, v.handle, v.value(), v.sparse_read([0]), v + 1])] == [
        *["CPU:2"] * 4,
        "CPU:0",
    ]
    with tf.compat.v1.colocate_with(v):
        assert where(tf.ones(1)) == where(tf.Variable(0)) == "CPU:2"
    assert "numpy=array([2., 3.]" in repr(v)


def test_tracing_notes_devices_on_nodes_and_places_new_variables(cpus):
    made = []

    @tf.function
    def function(x):
        with tf.device("CPU:2"):
            if not made:
                made.append(tf.Variable(tf.ones(1)))
            y = x * made[0]
        with tf.compat.v1.colocate_with(y):
            assert (y + 1).device == y.device == "/device:CPU:2"
        assert (y + 1).device == ""
        return y

    assert on("CPU:1", run=lambda: function(tf.constant([3.0]))).numpy() == 3
    assert where(made[0]) == "CPU:2"


def test_a_missing_device_fails_only_ops_and_only_without_soft_placement(hard_placement):
    x = tf.ones(1)
    function = tf.function(lambda x: on("GPU:0", run=lambda: x + x), autograph=False)
    with tf.device("GPU:0"), pytest.raises(tf.errors.InvalidArgumentError, match="GPU:0"):
        x + x
    with pytest.raises(tf.errors.InvalidArgumentError, match="Could not satisfy"):
        function(x)
    assert on("CPU:0", run=lambda: x + x) == 2


def test_device_policy(cpus):
    x = on("CPU:1", run=lambda: tf.constant(1.0))
    try:
        tf.config.experimental.set_device_policy("explicit")
        with pytest.raises(tf.errors.InvalidArgumentError, match="conflicting devices"):
            x + x
        assert tf.identity(x) + 1 == 2
        tf.config.experimental.set_device_policy("warn")
        with pytest.warns(RuntimeWarning, match="CPU:1"):
            tf.negative(x)
    finally:
        tf.config.experimental.set_device_policy(None)
    with pytest.raises(ValueError, match="must be one of"):
        tf.config.experimental.set_device_policy("loud")


def test_the_log_names_the_device_that_ran_each_op(toy, capsys):
    tf.debugging.set_log_device_placement(True)
    try:
        on("TOY:1", run=lambda: tf.sin(tf.tanh(1.0)))
    finally:
        tf.debugging.set_log_device_placement(False)
    prefix = "in device /job:localhost/replica:0/task:0/device:"
    assert capsys.readouterr().err.splitlines() == [
        f"Executing op Tanh {prefix}TOY:1",
        f"Executing op Sin {prefix}CPU:0",
    ]


def test_a_custom_device_receives_every_op_placed_there(recording):
    x = tf.constant([1.0, 2.0])
    with tf.device("/device:LOG:0"):
        y = tf.sin(x) + 1
    z = -y  # Ops follow their inputs.
    assert recording.ops == ["Sin", "AddV2", "Neg"]
    assert (recording.copies_in, recording.copies_out, z.shape) == (2, 0, [2])
    assert extend.debug_info(z) == (y.device, (2,)) and where(z) == "LOG:0"
    np.testing.assert_allclose(on("CPU:0", run=lambda: -z), np.sin([1, 2]) + 1, rtol=1e-6)
    assert recording.copies_out == 1 and len(recording.ops) == 3
    assert extend.is_custom_device("/device:LOG:0") and extend.is_custom_device(y.device)
    assert not any(map(extend.is_custom_device, ["/device:LOG:1", "CPU:0", "no such", ""]))


def test_variables_tapes_and_functions_on_a_custom_device(recording):
    v = on("/device:LOG:0", run=lambda: tf.Variable(3.0))
    assert recording.ops == ["VarHandleOp", "AssignVariableOp"]
    with tf.GradientTape() as tape:
        y = tf.function(lambda: v * v)()
    assert tape.gradient(y, v).numpy() == 6 and where(y) == "LOG:0"
    assert recording.ops.count("StatefulPartitionedCall") == 2
    assert "whole call goes to" in tf.function(lambda: v + 1).explain()


def test_a_function_sends_a_custom_device_the_ops_that_name_it(recording, jit):
    @tf.function
    def function(x):
        with tf.device("/device:LOG:0"):
            y = tf.sin(x)
        return y + 1

    assert function(tf.constant(0.0)) == 1 and recording.ops == ["Sin"]


def test_errors_on_a_custom_device_name_the_users_line(recording):
    with tf.device("/device:LOG:0"), pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.gather([1.0], 3)
    assert __file__ in caught.value.message
    recording.execute = lambda op, handles: []
    with tf.device("/device:LOG:0"), pytest.raises(tf.errors.InternalError, match="0 results"):
        tf.sin(1.0)


def test_a_custom_device_may_belong_to_another_task():
    device, name = fakes.Recording(), "/job:worker/task:1/device:CPU:0"
    with fakes.installed(lambda: extend.register_custom_device(name, device)):
        assert "/job:worker" in on("/job:worker/task:1", run=lambda: tf.sin(1.0)).device
        assert "/job:localhost" in on("CPU:0", run=lambda: tf.sin(1.0)).device


@pytest.mark.parametrize(
    "refused",
    [
        lambda: extend.register_custom_device("", fakes.Recording()),
        lambda: extend.register_custom_device("/device:NEW:*", fakes.Recording()),
        lambda: extend.register_custom_device("/device:LOG:0", fakes.Recording()),
        lambda: extend.register_custom_device("CPU:5", fakes.Recording()),
        lambda: extend.register_custom_device("TOY:5", fakes.Recording()),
        lambda: extend.register_custom_device("/device:NEW:1", object()),
        *(
            lambda name=name: extend.register_device_type(name, list)
            for name in ["", "a b", "CPU", "TOY", "LOG"]
        ),
        lambda: extend.register_device_type("OTHER", None),
    ],
)
def test_a_refusal_names_the_plugin_and_leaves_nothing(toy, recording, refused):
    def registered():
        tables = catalog.CUSTOM_DEVICES, device_names.DEVICE_TYPES, kernels.KERNELS
        return (
            [table.all() for table in tables],
            tf.config.list_logical_devices(),
            where(tf.ones(1)),
        )

    def register():
        extend.register_custom_device("/device:NEW:0", fakes.Recording())
        extend.register_device_type("FAST", lambda: [fakes.Toy()], preferred=True)
        fakes.add_kernels("FAST")
        refused()

    before = registered()
    with pytest.raises(extend.PluginError, match="Plug-in 'test-"), fakes.installed(register):
        pass
    assert registered() == before and local.state.placer is None
