"""Parameter servers, failures and preemption. `test_confined` runs this."""

import functools
import os
import random
import signal
import time

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.distribute.cluster import transactions
from tests.cluster.harness import Cluster

partitioners = tf.distribute.experimental.partitioners
worker_index = tf.distribute.coordinator.experimental_get_current_worker_index


@pytest.fixture(scope="module")
def servers():
    with Cluster(worker=2, ps=2) as cluster:
        yield cluster


@pytest.fixture
def cluster(servers):
    return servers.start()


def coordinate(cluster, partitioner=None):
    strategy = tf.distribute.ParameterServerStrategy(cluster.resolver, partitioner)
    return strategy, tf.distribute.coordinator.ClusterCoordinator(strategy)


def test_variables_take_turns_and_slots_follow_them(cluster):
    strategy, coordinator = coordinate(cluster)
    assert tf.distribute.coordinator.ClusterCoordinator(strategy) is coordinator
    with strategy.scope():
        variables = [tf.Variable(0.0) for _ in range(3)]
        with strategy.extended.colocate_vars_with(variables[0]):
            variables.append(tf.Variable(0.0))
        with tf.device("/job:ps/task:0"):
            variables.append(tf.Variable(0.0))
    assert [tf.DeviceSpec.from_string(v.device).task for v in variables] == [0, 1, 0, 0, 0]


class Model(tf.Module):
    def __init__(self):
        numbers = np.random.default_rng(0)
        self.table = tf.Variable(numbers.normal(size=(11, 4)).astype("float32"))
        self.weights = tf.Variable(numbers.normal(size=(4, 1)).astype("float32"))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def predict(self, ids):
        return tf.nn.embedding_lookup(self.table, ids) @ self.weights

    @tf.function
    def step(self, ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self.predict(ids) - tf.cast(ids[:, None], tf.float32)) ** 2)
        variables = self.trainable_variables
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            if isinstance(gradient, tf.IndexedSlices):
                variable.scatter_sub(tf.IndexedSlices(gradient.values * 0.02, gradient.indices))
            else:
                variable.assign_sub(gradient * 0.02)
        return {"loss": loss}


def test_sharded_model_trains_saves_and_exports_as_a_plain_one(cluster, tmp_path, real_tf):
    strategy, coordinator = coordinate(cluster, partitioners.FixedShardsPartitioner(3))
    with strategy.scope():
        model = Model()
    plain = Model()
    assert [shard.shape[0] for shard in model.table.variables] == [4, 4, 3]
    for ids in np.random.default_rng(1).integers(11, size=(8, 6), dtype="int32"):
        result = coordinator.schedule(model.step, [ids])
        assert result.fetch()["loss"] == pytest.approx(float(plain.step(ids)["loss"]), rel=1e-4)
    np.testing.assert_allclose(model.table, plain.table, rtol=1e-4)
    path = tf.train.Checkpoint(model=model).save(tmp_path / "c")
    theirs = real_tf.train.Checkpoint(table=real_tf.Variable(real_tf.zeros([11, 4])))
    real_tf.train.Checkpoint(model=theirs).restore(path).expect_partial()
    np.testing.assert_array_equal(theirs.table, model.table)
    tf.saved_model.save(model, tmp_path / "m")
    for library in (tf, real_tf):
        loaded = library.saved_model.load(str(tmp_path / "m"))
        np.testing.assert_allclose(loaded.predict([0, 10]), plain.predict([0, 10]), rtol=1e-4)
    with coordinate(cluster, partitioners.FixedShardsPartitioner(2))[0].scope():
        resharded = Model()
    tf.train.Checkpoint(model=resharded).restore(path).assert_consumed()
    np.testing.assert_array_equal(resharded.table, model.table)


def test_sharded_variable_acts_as_a_whole(cluster):
    def rows(shape, partition_shape=None, partition_offset=None):
        assert partition_shape[0] < shape[0]
        return tf.range(partition_offset[0], partition_offset[0] + partition_shape[0], 1.0)

    strategy, coordinator = coordinate(cluster, partitioners.FixedShardsPartitioner(2))
    with strategy.scope():
        sharded = tf.Variable(functools.partial(rows, [5]), shape=[5], dtype=tf.float32)
    plain = tf.Variable(tf.range(5.0))
    for variable in (sharded, plain):
        variable.assign_add(tf.ones(5))
        variable.scatter_mul(tf.IndexedSlices([2.0, 3.0, 4.0], [4, 0, 4]))
    np.testing.assert_array_equal(sharded[1:] * 2, plain[1:] * 2)
    square = tf.function(lambda variable: variable * variable)
    np.testing.assert_array_equal(coordinator.schedule(square, [sharded]).fetch(), square(plain))
    with tf.GradientTape() as tape:
        result = square(sharded)
    np.testing.assert_array_equal(tf.concat(tape.gradient(result, sharded.variables), 0), plain * 2)
    with pytest.raises(tf.errors.InvalidArgumentError):
        sharded.scatter_add(tf.IndexedSlices([1.0], [5]))


def test_embedding_moves_only_the_rows_in_use(cluster, monkeypatch):
    with coordinate(cluster)[0].scope():
        table = tf.Variable(tf.ones([1000, 8]))
    sent, exchange = [], transactions.Transaction._exchange

    def recorded(self, reads, **options):
        sent.extend(each.op.name for group in reads.values() for each in group)
        return exchange(self, reads, **options)

    @tf.function
    def step(ids):
        table.scatter_add(tf.IndexedSlices(tf.gather(table, ids), ids))
        return tf.gather(table, ids)[:, 0]

    monkeypatch.setattr(transactions.Transaction, "_exchange", recorded)
    assert [step(tf.constant([7])).numpy().tolist() for _ in range(2)] == [[2], [4]]
    assert set(sent) == {"ResourceGather"}


def test_each_worker_has_its_own_dataset_and_values(cluster):
    strategy, coordinator = coordinate(cluster)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [5]), 0)
    with strategy.scope():
        offset = tf.Variable(100)

    def dataset(worker):
        spec = tf.TensorSpec((), tf.string)
        words = tf.data.Dataset.from_generator(lambda: iter("a"), output_signature=spec).repeat()
        numbers = tf.data.Dataset.range(99).shard(
            worker.num_input_pipelines, worker.input_pipeline_id
        )
        return tf.data.Dataset.zip(numbers, words.map(lambda word: table.lookup(word) + offset))

    make = tf.function(lambda: strategy.distribute_datasets_from_function(dataset))
    iterator = iter(coordinator.create_per_worker_dataset(make))
    own = tf.distribute.coordinator.PerWorkerValue([tf.constant(10), tf.constant(11)])
    step = tf.function(lambda iterator, own: (worker_index(), own, *next(iterator)))
    results = []
    while len({result[0] for result in results}) < 2:
        results += coordinator.fetch([coordinator.schedule(step, (iterator, own)) for _ in "ab"])
    for index in (0, 1):
        seen = [result[1:] for result in results if result[0] == index]
        assert seen == [(10 + index, index + 2 * turn, 105) for turn in range(len(seen))]
    with pytest.raises(NotImplementedError, match="schedule"):
        next(iterator)


def test_no_update_is_lost_between_workers(cluster):
    strategy, coordinator = coordinate(cluster)
    with strategy.scope():
        added, assigned = tf.Variable(0), tf.Variable(0.0)
    local = tf.Variable(0)

    @tf.function
    def step():
        assigned.assign(assigned - 1.0)  # As Keras counts.
        local.assign_add(1)
        for _ in tf.range(3):
            added.assign_add(1)

    for _ in range(40):
        coordinator.schedule(step)
    coordinator.join()
    assert coordinator.done()
    assert (int(added), int(assigned), int(local)) == (120, -40, 40)


def test_failed_step_cancels_the_rest_and_is_reported_once(cluster):
    coordinator = coordinate(cluster)[1]
    iterator = iter(coordinator.create_per_worker_dataset(tf.data.Dataset.range(1)))
    step = tf.function(lambda: next(iterator))
    with coordinator._changed:  # So that all are queued before any fails.
        results = [coordinator.schedule(step) for _ in range(9)]
    with pytest.raises(tf.errors.OutOfRangeError):
        coordinator.join()
    with pytest.raises(tf.errors.CancelledError, match="End of sequence"):
        results[-1].fetch()
    assert coordinator.schedule(tf.function(lambda x: x + 1), [results[0]]).fetch() == 1
    coordinator.join()
    with pytest.raises(TypeError, match=r"tf\.function"):
        coordinator.schedule(print)
    with pytest.raises(ValueError, match="create_per_worker_dataset"):
        coordinator.schedule(tf.function(lambda it: next(it)), [iter(tf.data.Dataset.range(1))])


def test_step_that_dies_after_its_push_is_applied_once(cluster, tmp_path):
    strategy, coordinator = coordinate(cluster)
    with strategy.scope():
        early, late = tf.Variable(0), tf.Variable(0)
    marker = tmp_path / "died"

    def die_once(index, count):
        if not marker.exists():
            marker.write_text(f"{int(index)} {int(count)}")
            os.kill(os.getpid(), signal.SIGKILL)

    @tf.function
    def step():
        early.assign_add(1)
        tf.py_function(die_once, [worker_index(), early.read_value()], [])  # The read pushes.
        early.assign_add(10)
        late.assign_add(1)

    coordinator.schedule(step).get()
    index, pushed = map(int, marker.read_text().split())
    cluster.kill("worker", index)
    assert (pushed, int(early), int(late)) == (1, 11, 1)


def test_twenty_kills_at_random_moments(cluster):
    strategy, coordinator = coordinate(cluster)
    steps, moments = 60, random.Random(0)
    with strategy.scope():
        tallies = [tf.Variable(tf.zeros([steps], tf.int32)) for _ in range(2)]
    iterator = iter(coordinator.create_per_worker_dataset(tf.data.Dataset.from_tensors(1).repeat()))

    @tf.function
    def step(number):
        for tally in tallies:
            tally.scatter_add(tf.IndexedSlices(next(iterator)[None], number[None]))
        return worker_index()

    for run in range(1, 21):
        victim = moments.randrange(2)
        while coordinator.schedule(tf.function(worker_index)).fetch() != victim:
            pass  # Until it has rejoined.
        results = [coordinator.schedule(step, [tf.constant(number)]) for number in range(steps)]
        results[moments.randrange(steps // 2)].get()
        time.sleep(moments.uniform(0, 0.005))
        cluster.kill("worker", victim)
        cluster.start()
        coordinator.join()
        assert [tally.numpy().tolist() for tally in tallies] == [[run] * steps] * 2


def test_lost_parameter_server_and_resuming(cluster, tmp_path):
    strategy, coordinator = coordinate(cluster)
    with strategy.scope():
        count = tf.Variable(0)
    checkpoint, step = tf.train.Checkpoint(count=count), tf.function(lambda: count.assign_add(1))
    coordinator.schedule(step).get()
    path = checkpoint.save(tmp_path / "c")
    cluster.kill("ps", 0)
    for reason in (cluster.jobs["ps"][0], "restarted"):
        coordinator.schedule(step)
        with pytest.raises(tf.errors.UnavailableError, match=reason):
            coordinator.join()
        cluster.start()
    checkpoint.restore(path)
    assert coordinator.schedule(step).fetch() == 2


def test_no_worker_at_all_is_an_error_and_a_new_one_is_taken_on(cluster, monkeypatch):
    with Cluster(worker=1) as absent:
        spec = tf.train.ClusterSpec(cluster.jobs | absent.jobs)
        absent.resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(spec)
        coordinator = coordinate(absent)[1]
        with monkeypatch.context() as patch:
            patch.setenv("TENSORBROOK_CONNECT_TIMEOUT", "0.1")
            coordinator.schedule(tf.function(worker_index))
            with pytest.raises(tf.errors.UnavailableError, match="No worker"):
                coordinator.join()
        larger = cluster.jobs | {"worker": {1: cluster.jobs["worker"][1]}}
        tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec(larger))
        assert coordinator.schedule(tf.function(worker_index)).fetch() == 1


NOT_JOINED = """
import sys, time
import tensorbrook as tf
sys.stderr = sys.stdout
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
if sys.argv[1] == "InvalidArgumentError":
    coordinator.schedule(tf.function(tf.gather), ([1.0], tf.constant(7)))._future.exception()
else:
    coordinator.schedule(tf.function(lambda: 0)).get()  # Now the worker is connected.
    coordinator.schedule(tf.function(lambda: tf.numpy_function(time.sleep, [9], [])))
"""


@pytest.mark.parametrize("reported", ["InvalidArgumentError", "1 scheduled step(s) unfinished"])
def test_a_program_that_never_joins_is_told_what_it_missed(reported):
    with Cluster(worker=1, ps=1) as own:
        program = own.start().launch("chief", 0, NOT_JOINED, (reported,))
        output = program.communicate()[0]
    assert "RuntimeWarning" in output and reported in output


PREEMPTED = """
import sys
import tensorbrook as tf
folder, total, kind = sys.argv[1], int(sys.argv[2]), sys.argv[3]
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
strategy = getattr(tf.distribute, kind)(resolver)
with strategy.scope():
    count = tf.Variable(0, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
step = tf.function(lambda: strategy.run(lambda: count.assign_add(1, read_value=False)))
handler = tf.distribute.experimental.PreemptionCheckpointHandler(
    resolver, tf.train.Checkpoint(count=count), folder
)
print(handler.total_run_calls, int(count), flush=True)
while handler.total_run_calls < total:
    if kind == "ParameterServerStrategy":
        handler.run(tf.distribute.coordinator.ClusterCoordinator(strategy).schedule, step).get()
    else:
        handler.run(step)
    if handler.total_run_calls == 3:
        print("training", flush=True)
"""


@pytest.mark.parametrize("kind", ["MultiWorkerMirroredStrategy", "ParameterServerStrategy"])
def test_sigterm_saves_a_checkpoint_that_a_restart_resumes(cluster, tmp_path, kind):
    with Cluster(worker=2) as own:
        members = [("worker", 0), ("worker", 1)]
        if kind == "ParameterServerStrategy":
            own.jobs, members = cluster.jobs, [("chief", 0)]

        def launch(total):
            return [own.launch(*member, PREEMPTED, (tmp_path, total, kind)) for member in members]

        first = launch(10**9)
        assert all(p.stdout.readline() + p.stdout.readline() == "0 0\ntraining\n" for p in first)
        first[-1].terminate()
        assert [process.wait() for process in first] == [42] * len(members)
        outputs = {process.communicate()[0] for process in launch(0)}
        ((calls, count),) = (map(int, output.split()) for output in outputs)
        assert calls == count >= 3
