"""Programs on a GPU: placement, variables, replays, errors, memory and other libraries."""

import gc
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.cli.main import main
from tensorbrook._src.devices.cuda import discovery, driver
from tests.conformance import integers, normal

pytestmark = pytest.mark.usefixtures("gpus")


class Classifier:
    def __init__(self):
        random = np.random.default_rng(0)
        shapes = [(11, 6), (6, 20), (20,), (20, 5)]
        self.weights = [tf.Variable(random.normal(size=shape).astype("f") / 3) for shape in shapes]
        self.means = [tf.Variable(tf.zeros_like(weight)) for weight in self.weights]
        self.step = tf.function(self.eager_step)

    def eager_step(self, ids, labels):
        table, first, bias, second = self.weights
        with tf.GradientTape() as tape:
            logits = tf.nn.relu(tf.gather(table, ids) @ first + bias) @ second
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        gradients = tape.gradient(loss, self.weights)
        table.scatter_sub(tf.IndexedSlices(gradients[0].values * 0.1, ids))
        for weight, mean, gradient in list(zip(self.weights, self.means, gradients, strict=True))[
            1:
        ]:
            weight.assign_sub(0.1 * mean.assign(0.9 * mean + gradient))
        return loss

    def values(self):
        return np.concatenate([each.numpy().ravel() for each in self.weights + self.means])


def batch(number):
    ids = (np.arange(17) * (number + 2)) % 11
    return tf.constant(ids), tf.constant(ids % 5)


def test_the_gpu_is_listed_and_takes_ops():
    gpu = tf.config.list_physical_devices("GPU")[0]
    assert tf.config.experimental.get_device_details(gpu)["compute_capability"] >= (7, 0)
    x = tf.constant([1.0, 2.0]) + 1
    assert x.device.endswith("GPU:0")
    assert tf.Variable(x).device.endswith("GPU:0")
    assert tf.strings.as_string(x).device.endswith("CPU:0")
    assert (tf.shape(x) * 2).device.endswith("CPU:0")


@pytest.mark.parametrize("step", ["step", "eager_step"])
def test_training_agrees_with_the_cpu(step):
    outcomes = []
    for device in ("GPU:0", "CPU:0"):
        with tf.device(device):
            model = Classifier()
            losses = [getattr(model, step)(*batch(number)) for number in range(5)]
            outcomes.append(np.append(model.values(), losses))
    np.testing.assert_allclose(*outcomes, rtol=1e-4, atol=1e-6)


def test_a_step_replays_as_one_graph_in_flat_memory(emulated):
    model = Classifier()
    assert model.step.explain(*batch(0)).count("\n") == 1
    for number in range(3):
        model.step(*batch(number))
    gc.collect()
    graphs, kernels = emulated.Stream.graph_launches, emulated.Stream.kernel_launches
    used = tf.config.experimental.get_memory_info("GPU:0")["current"]
    for number in range(4):
        model.step(*batch(number))
    assert (emulated.Stream.graph_launches, emulated.Stream.kernel_launches) == (
        graphs + 4,
        kernels,
    )
    assert tf.config.experimental.get_memory_info("GPU:0")["current"] <= used


def test_reads_keep_their_values_and_other_writes_are_seen():
    models = Classifier(), Classifier()
    for model, device in zip(models, ("GPU:0", "CPU:0"), strict=True):
        with tf.device(device):
            model.__init__()
            for number in range(9):
                if number == 3:
                    held, copy = model.weights[1].read_value(), model.weights[1].numpy()
                if number == 6:
                    model.weights[3].assign(model.weights[3] * 0.5)
                model.step(*batch(number))
            np.testing.assert_array_equal(held, copy)
    np.testing.assert_allclose(models[0].values(), models[1].values(), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("steps_before", [0, 4])
def test_a_bad_index_raises_as_on_the_cpu_and_changes_nothing(steps_before):
    model = Classifier()
    for number in range(steps_before):
        model.step(*batch(number))
    before, (ids, labels) = model.values(), batch(0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="11"):
        model.step(tf.maximum(ids, 11), labels)
    np.testing.assert_array_equal(model.values(), before)
    assert np.isfinite(model.step(ids, labels))
    with pytest.raises(tf.errors.InvalidArgumentError, match="zero"):
        integers(20, low=1, high=9) // tf.zeros([20], tf.int32)


def test_other_ops_run_on_the_cpu_and_explain_shows_the_copies():
    function = tf.function(lambda x: tf.linalg.inv(x + 1) * 2)
    x = tf.constant(normal(3, 3)) * 1
    report = function.explain(x)
    assert "for want of a kernel on GPU:0: MatrixInverse" in report
    assert report.count("copy: float32[3,3] (36 bytes)") == 2
    np.testing.assert_allclose(function(x), np.linalg.inv(x.numpy() + 1) * 2, rtol=1e-4)


def test_running_out_of_memory(emulated):
    with pytest.raises(tf.errors.ResourceExhaustedError, match="GPU:0 has no room"):
        tf.broadcast_to(tf.ones([1]) * 2, [emulated.MEMORY_BYTES // 3])
    assert tf.ones([2]).numpy().tolist() == [1, 1]


def test_dlpack_stays_on_the_gpu_and_copies():
    x = tf.constant(normal(3, 4)) + 1
    assert x.__dlpack_device__() == (2, 0)
    capsule = tf.experimental.dlpack.to_dlpack(x)
    back = tf.experimental.dlpack.from_dlpack(capsule)
    assert back.device == x.device
    np.testing.assert_array_equal(back, x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="unused"):
        tf.experimental.dlpack.from_dlpack(capsule)


def test_info_lists_the_gpus_or_says_why_there_are_none(capsys, monkeypatch):
    monkeypatch.setattr(discovery, "search", discovery.search.__wrapped__)
    for value, has_driver, wanted in [
        ("", True, "none: GPUs are off unless TENSORBROOK_CUDA=1"),
        ("1", False, "none: NVIDIA's driver"),
        ("Yes", True, "compute capability"),
    ]:
        monkeypatch.setenv("TENSORBROOK_CUDA", value)
        monkeypatch.setattr(discovery, "_has_driver", lambda has_driver=has_driver: has_driver)
        main(["info"])
        text = capsys.readouterr().out
        assert wanted in text
        assert all(title in text for title in ("vectors", "threads", "cache", "plug-ins"))


def test_with_no_gpu_a_program_runs_silently_on_the_cpu(monkeypatch):
    monkeypatch.setenv("TENSORBROOK_CUDA", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    program = (
        "import tensorbrook as tf; print((tf.ones([1]) + 1).device, tf.test.gpu_device_name())"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.strip()[-5:], done.stderr) == ("CPU:0", "")


@pytest.mark.parametrize("wrap", [tf.function, lambda function: function])
def test_mirrored_replicas_reduce_through_nccl(wrap):
    if len(tf.config.list_logical_devices("GPU")) < 2:
        pytest.skip("needs two GPUs")
    strategy = tf.distribute.MirroredStrategy(["GPU:0", "GPU:1"])
    start, x = normal(4, 3), normal(2, 5, 4)
    with strategy.scope():
        weights = tf.Variable(start)
    batches = strategy.experimental_distribute_values_from_function(
        lambda context: tf.constant(x[context.replica_id_in_sync_group])
    )

    def gradient(batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(batch @ weights))
        return tf.distribute.get_replica_context().all_reduce("mean", tape.gradient(loss, weights))

    with mock.patch.object(driver, "all_reduce", wraps=driver.all_reduce) as nccl:
        means = wrap(lambda: strategy.run(gradient, [batches]))()
    assert nccl.call_count == 1
    for mean in strategy.experimental_local_results(means):
        np.testing.assert_allclose(mean, (x.mT @ x @ start).sum(0), rtol=1e-4)
