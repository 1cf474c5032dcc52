"""Remote devices. `test_confined` runs this."""

import gc
import os
import threading
import time

import distributed
import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.distribute.cluster import store, tasks
from tests.cluster.harness import Cluster
from tests.project import test_examples

FIRST, SECOND = (f"/job:worker/replica:0/task:{index}/device:CPU:0" for index in (0, 1))


@pytest.fixture(scope="module")
def servers():
    with Cluster(worker=2) as cluster:
        yield cluster


@pytest.fixture
def cluster(servers):
    tf.config.experimental_connect_to_cluster(servers.start().spec)
    return servers


def process_id():
    return tf.py_function(lambda: os.getpid(), [], tf.int32)


def test_tasks_are_listed_and_named_by_any_part(cluster):
    assert [device.name for device in tf.config.list_logical_devices("CPU")][1:] == [FIRST, SECOND]
    for name, full in [("/job:worker", FIRST), ("/job:worker/task:1/GPU:0", SECOND)]:
        with tf.device(name):
            assert (tf.ones(2) + 1).device == full
    with pytest.raises(tf.errors.InvalidArgumentError, match="task:2"), tf.device(FIRST):  # noqa: SIM117
        with tf.device("/task:2"):
            tf.ones(2) + 1


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "complex64", "string"])
@pytest.mark.parametrize("rows", [0, 3, 20_000])
def test_tensors_go_from_task_to_task(cluster, dtype, rows):
    numbers = tf.reshape(tf.range(rows * 2) % 100, [rows, 2])
    x = tf.strings.as_string(numbers) if dtype == "string" else tf.cast(numbers, dtype)
    with tf.device(FIRST):
        y = tf.transpose(x)
    with tf.device(SECOND):
        z = tf.concat([y, y], 0)
    assert (y.device, z.device, tf.identity(z).device) == (FIRST, SECOND, x.device)
    np.testing.assert_array_equal(z, tf.tile(tf.transpose(x), [2, 1]))


def test_variables_and_tables_stay_on_their_task(cluster):
    with tf.device(SECOND):
        v = tf.Variable([1.0, 2.0])
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
    v.assign_add([1.0, 1.0])
    v[0].assign(5.0)
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(v * v)
    assert (v.device, table.resource_handle.device) == (SECOND, SECOND)
    assert tape.gradient(total, v).numpy().tolist() == [10.0, 6.0]
    table.insert(["a"], [1])
    lookup = tf.function(lambda keys: table.lookup(keys))
    assert lookup(tf.constant(["a", "b"])).numpy().tolist() == [1, -1]


def test_functions_run_where_they_are_placed(cluster):
    @tf.function
    def both():
        with tf.device(SECOND):
            second = process_id()
        return process_id(), second

    first, second = (cluster.processes["worker", index].pid for index in (0, 1))
    assert list(map(int, both())) == [os.getpid(), second]
    with tf.device(FIRST):
        assert int(tf.function(process_id)()) == first
        assert list(map(int, both())) == [first, second]


@pytest.mark.parametrize("caller", ["CPU:0", FIRST, SECOND])
def test_function_on_variables_of_three_processes_acts_as_in_one(cluster, jit, caller):
    def results(places, caller):
        variables = []
        for place, value in zip(places, [1.0, 2.0, 3.0], strict=True):
            with tf.device(place):
                variables.append(tf.Variable([value, -value]))
        a, b, c = variables

        @tf.function
        def loop(x):
            for step in tf.range(3):
                a.assign_add(x * b)
                if step > 0:
                    b.assign(b - a * 0.5)
                    c.scatter_add(tf.IndexedSlices(tf.gather(b, [1]), [0]))
            old = a.read_value()
            a.assign_add(x)
            a.assign(old + x)
            return a * b + tf.gather(c, [1, 0])

        with tf.device(caller):
            looped = [loop(tf.constant([0.5, 1.5])) for _ in range(3)]
            with tf.GradientTape() as tape:
                product = tf.function(lambda: tf.reduce_sum(a * b * c))()
            return [*looped, *variables, *tape.gradient(product, variables)]

    found, expected = results([FIRST, SECOND, "CPU:0"], caller), results(["CPU:0"] * 3, "CPU:0")
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_remote_error_keeps_its_class_and_line(cluster):
    with tf.device(FIRST):
        v = tf.Variable([1.0, 2.0])
    for gather in (tf.gather, tf.function(lambda x, i: tf.gather(x, i))):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"7.*confined_devices\.py"):
            gather(v, tf.constant([7]))


def test_checkpoint_of_remote_variables(cluster, tmp_path):
    with tf.device(SECOND):
        remote = tf.Variable([1, 2])
    local = tf.Variable([0, 0])
    tf.train.Checkpoint(v=local).restore(tf.train.Checkpoint(v=remote).save(tmp_path / "c"))
    assert local.numpy().tolist() == [1, 2]


def test_connecting_waits_for_a_late_task_and_updates_keep_variables(cluster):
    with tf.device(FIRST):
        v = tf.Variable(3)
    with Cluster(late=1) as late:
        larger = tf.train.ClusterSpec(cluster.jobs | late.jobs)
        with pytest.raises(tf.errors.UnavailableError, match=r"0\.2 s.*/job:late/task:0"):
            tf.config.experimental_connect_to_cluster(larger, timeout=0.2)
        starter = threading.Timer(0.5, late.start)
        starter.start()
        tf.config.experimental_connect_to_cluster(larger)
        starter.join()
        with tf.device("/job:late/task:0"):
            assert int(tf.function(lambda: v.assign_add(1))()) == 4


def test_restarted_task_takes_old_functions_but_has_lost_its_variables(cluster):
    double = tf.function(lambda x: x * 2)
    with tf.device(SECOND):
        v = tf.Variable(1)
        assert int(double(tf.constant(2))) == 4
    cluster.kill("worker", 1)
    cluster.start()
    with tf.device(SECOND):
        assert int(double(tf.constant(3))) == 6
    with pytest.raises(tf.errors.UnavailableError, match="restarted"):
        v.numpy()


def test_master_becomes_the_default_device(cluster):
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        cluster.spec, master=cluster.jobs["worker"][1], rpc_layer="grpc"
    )
    tf.config.experimental_connect_to_cluster(resolver)
    assert (tf.ones(1) + 1).device == SECOND
    tf.config.experimental_connect_to_cluster(resolver, make_master_device_default=False)
    assert "localhost" in (tf.ones(1) + 1).device


def test_task_frees_what_its_clients_have_dropped_or_left(monkeypatch):
    server = tf.distribute.Server.create_local_server()
    tf.config.experimental_connect_to_host(server.target)
    with tf.device("/job:worker/task:0"):
        kept, dropped = tf.Variable(1.0), tf.random.uniform([100_000]) + 1
    del dropped
    gc.collect()
    assert float(kept) == 1
    assert list(server._store.values) == [kept.handle._value.key]
    monkeypatch.setattr(store, "SESSION_SECONDS", 0.01)
    time.sleep(0.05)
    monkeypatch.setattr(tasks.this_client, "name", "another")
    tf.config.experimental_connect_to_host(server.target)
    assert not server._store.values


def test_port_in_use_is_reported(cluster):
    with pytest.raises(tf.errors.UnknownError, match="Cannot listen"):
        tf.distribute.Server(cluster.spec, "worker", 0)


def test_existing_dask_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as dask:
        tf.config.experimental_connect_to_cluster(dask.scheduler_address)
        with tf.device(SECOND):
            assert int(tf.function(process_id)()) in [each.pid for each in dask.workers.values()]
        resolver = tf.distribute.cluster_resolver.DaskClusterResolver(dask.scheduler_address, 1)
        strategy = tf.distribute.ParameterServerStrategy(resolver)
        coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
        with strategy.scope():
            count = tf.Variable(0)
        step = tf.function(lambda: (count.assign_add(1), process_id()))
        os.kill(coordinator.schedule(step).fetch()[1], 9)  # Dask restarts it on another port.
        for _ in range(10):
            coordinator.schedule(step)
        coordinator.join()
        assert int(count) == 11


def test_examples_in_the_docs_run(tmp_path, pytestconfig):
    test_examples.test_examples_in_the_docs_run("clusters.md", tmp_path, pytestconfig)
