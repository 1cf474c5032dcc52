import gc
import subprocess
import sys
import threading

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.devices.parallel import ParallelDevice, unpack
from tensorbrook._src.ops import collectives
from tests.devices.fakes import where


@pytest.fixture
def device(cpus):
    return ParallelDevice(["CPU:0", "CPU:1"])


def pack(device, *values):
    return device.pack([tf.constant(value) for value in values])


def values(device, tensor):
    return [part.numpy().tolist() for part in device.unpack(tensor)]


def all_reduce(x, merge_op="Add", final_op="Id", **options):
    return tf.raw_ops.CollectiveReduceV2(
        input=x,
        group_size=2,
        group_key=1,
        instance_key=1,
        ordering_token=[],
        merge_op=merge_op,
        final_op=final_op,
        **options,
    )


def test_it_is_at_tensorflows_path():
    program = """
import tensorbrook; tensorbrook.replace_tensorflow()
import tensorflow as tf
from tensorflow.python.distribute.parallel_device import parallel_device
from tensorflow.python.eager import context, executor
device = parallel_device.ParallelDevice(["CPU:0", "CPU:0"])
with context.executor_scope(executor.new_executor(True)), device:
    ids = device.device_ids + 1
print(context.is_custom_device(device._name), *map(int, device.unpack(ids)))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("True 1 2\n", "")


def test_each_op_runs_on_every_component(device):
    x = pack(device, [1.0, 2.0], [3.0])
    with device:
        y = x * 2 + tf.cast(device.device_ids, tf.float32)
        size = tf.size(y)
    assert (values(device, y), values(device, size)) == ([[2, 4], [7]], [2, 1])
    assert y.shape.as_list() == [None] and [*map(where, unpack(y))] == ["CPU:0", "CPU:1"]
    assert str(size) == 'tf.Tensor({"CPU:0": 2, "CPU:1": 1}, shape=(), dtype=int32)'


def test_structures_composites_and_variables_are_packed(device):
    given = [{"r": tf.ragged.constant([[n], [n, n]]), "v": tf.Variable(n)} for n in (1, 2)]
    packed = device.pack(given)
    with device:
        result = {"r": packed["r"] + packed["v"]}
    assert [each["r"].to_list() for each in device.unpack(result)] == [[[2], [2, 2]], [[4], [4, 4]]]


def test_nothing_enters_or_leaves_implicitly(device):
    x, plain, v = pack(device, 1.0, 2.0), tf.constant(1.0), tf.Variable(1.0)
    with pytest.raises(tf.errors.UnimplementedError, match="unpacked explicitly"):
        x.numpy()
    with pytest.raises(tf.errors.InternalError, match="placed on the parallel device explicitly"):
        x + x
    for other in (plain, v):
        with device, pytest.raises(tf.errors.InvalidArgumentError, match="First pack"):
            x + other
    with pytest.raises(tf.errors.InvalidArgumentError, match="Expected a parallel tensor"):
        device.unpack(plain)
    with pytest.raises(ValueError, match="one tensor per component"):
        device.pack([plain])
    with pytest.raises(tf.errors.InternalError, match="one dtype"):
        pack(device, 1.0, 2)
    with pytest.raises(NotImplementedError, match=r"inside a tf\.function"):
        tf.function(lambda: device.pack([plain, plain]))()


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function], ids=["eager", "function"])
def test_training_keeps_the_components_variables_equal(device, wrap, jit):
    x, made = pack(device, [1.0, 2.0], [3.0, 4.0]), []

    @wrap
    def step(x):
        if not made:
            made.append(tf.Variable(tf.ones(2)))
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(made[0] * x))
        made[0].assign_sub(0.01 * all_reduce(tape.gradient(loss, made[0]), final_op="Div"))

    with device:
        step(x)
        step(x)
    np.testing.assert_allclose(values(device, made[0]), [[0.81, 0.64]] * 2, rtol=1e-6)


def test_components_take_their_own_branches_under_a_tape(device):
    x, scale = pack(device, -2.0, 3.0), tf.constant(5.0)
    function = tf.function(lambda x: x * x if x > 0 else x * scale)
    with device:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        gradient = tape.gradient(y, x)
    assert (values(device, y), values(device, gradient)) == ([-10, 9], [5, 6])


def test_seeded_components_draw_alike(device):
    function = tf.function(lambda: tf.random.uniform([2], seed=1))
    with device:
        seeded = [tf.random.uniform([2], seed=1), function()]
    for tensor in seeded:
        first, second = values(device, tensor)
        assert first == second


def test_components_run_at_once(device):
    barrier = threading.Barrier(2, timeout=120)
    function = tf.function(
        lambda: tf.numpy_function(lambda: np.int64(barrier.wait()), [], tf.int64)
    )
    with device:
        assert sorted(values(device, function())) == [0, 1]


@pytest.mark.parametrize("indices", [(0, 9), (9, 0)])
def test_an_error_cancels_the_components_that_wait(device, indices):
    function = tf.function(lambda index: all_reduce(tf.gather([1.0], index)))
    bad, good = pack(device, *indices), pack(device, 0, 0)
    with device:
        with pytest.raises(tf.errors.InvalidArgumentError, match="9 is not in"):
            function(bad)
        assert not collectives._meetings
        assert values(device, function(good)) == [2, 2]


@pytest.mark.parametrize(
    ("merge", "final", "expected"),
    [("Add", "Div", -2), ("Mul", "Id", -14), ("Min", "Id", -7), ("Max", "Id", 2)],
)
def test_collectives(device, merge, final, expected):
    x = pack(device, -7, 2)
    with device:
        assert values(device, all_reduce(x, merge, final)) == [expected] * 2


def test_a_collective_refuses_unlike_members_and_times_out(device):
    x = pack(device, [1.0], [1.0, 2.0])
    with device, pytest.raises(tf.errors.InvalidArgumentError, match="alike tensors"):
        all_reduce(x)
    with pytest.raises(tf.errors.DeadlineExceededError, match="2 members"):
        all_reduce(1.0, timeout_seconds=0.01)


def test_components_may_be_any_devices(toy, recording):
    device = ParallelDevice(["TOY:0", "/device:LOG:0"])
    x = pack(device, 1.0, 2.0)
    with device:
        y = tf.Variable(x).assign_add(x * x) + 1
    assert values(device, y) == [3, 7] and [*map(where, unpack(y))] == ["TOY:0", "LOG:0"]


def test_its_name_goes_with_it():
    name = ParallelDevice(["CPU:0"])._name
    gc.collect()
    assert not extend.is_custom_device(name)
