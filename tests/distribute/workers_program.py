"""What the workers in `test_multi_worker.py` run: `NAME FOLDER`. Each leaves its result there."""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

BATCH, STEPS_PER_EPOCH, EPOCHS = 8, 4, 3
_RANDOM = np.random.default_rng(0)
IDS = _RANDOM.integers(5, size=25)
FEATURES = _RANDOM.standard_normal((25, 3), np.float32)
TARGETS = _RANDOM.standard_normal((25, 1), np.float32)


def train(strategy, folder, rank, after_step=lambda step: None):
    """The last batch has one row, so some workers get none. Only the chief starts right."""
    with strategy.scope():
        table = tf.Variable(FEATURES[:5] + rank)
        kernel = tf.Variable(TARGETS[:3] + rank)
        step = tf.Variable(0, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
        seen = tf.Variable(
            0,
            aggregation=tf.VariableAggregation.SUM,
            synchronization=tf.VariableSynchronization.ON_READ,
        )
    checkpoint = tf.train.Checkpoint(table=table, kernel=kernel, step=step, seen=seen)
    manager = tf.train.CheckpointManager(checkpoint, folder / "checkpoints", max_to_keep=2)
    manager.restore_or_initialize()
    first_step = int(step.numpy())

    def replica_step(ids, x, y):
        with tf.GradientTape() as tape:
            errors = tf.square((tf.gather(table, ids) + x) @ kernel - y)
            loss = tf.nn.compute_average_loss(errors, global_batch_size=BATCH)
        grads = tape.gradient(loss, [table, kernel])
        rows, dense = tf.distribute.get_replica_context().all_reduce("SUM", grads)
        table.scatter_sub(tf.IndexedSlices(0.05 * rows.values, rows.indices))
        kernel.assign_sub(0.05 * dense)
        step.assign_add(1)
        seen.assign_add(tf.size(ids))
        return loss

    train_step = tf.function(lambda b: strategy.reduce("SUM", strategy.run(replica_step, b), None))
    data = tf.data.Dataset.from_tensor_slices((IDS, FEATURES, TARGETS)).batch(BATCH)
    for batch in strategy.experimental_distribute_dataset(data.repeat(EPOCHS).skip(first_step)):
        train_step(batch)
        manager.save()
        after_step(int(step.numpy()))
    return {
        "weights": np.append(table.numpy(), kernel.numpy()).tolist(),
        "counts": [int(step.numpy()), int(seen.numpy())],
        "first step": first_step,
        "kept": [Path(path).name for path in manager.checkpoints],
        "plan": getattr(train_step, "explain", repr)(batch),
    }


def train_until_killed(strategy, folder, rank):
    def after_step(step):
        if (step, rank) == (5, 1):
            os.kill(os.getpid(), signal.SIGKILL)

    return train(strategy, folder, rank, after_step)


def _collectives(strategy, rank):
    def step():
        context = tf.distribute.get_replica_context()
        own = [tf.cast([rank + 1] * 50_000, dtype) for dtype in ("float32", "bfloat16", "int8")]
        options = tf.distribute.experimental.CommunicationOptions(bytes_per_pack=1000)
        sums = context.all_reduce("SUM", [*own, tf.zeros([0]), float(rank)], options)
        x = tf.constant(float(rank))
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = context.all_reduce("SUM", x) * (rank + 1)
        words = context.all_gather(tf.constant(["w"] * rank, tf.string), 0)
        return [tf.reduce_max(tf.cast(s, "float32")) for s in sums[:3]], tape.gradient(y, x), words

    sums, gradient, words = tf.function(lambda: strategy.run(step))()
    mean = strategy.reduce("MEAN", tf.fill([rank + 1], float(rank)), axis=0)
    return [list(map(float, sums)), float(gradient), len(words), round(float(mean), 4)]


def _batches(strategy, dataset, policy="AUTO"):
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy[policy]
    distributed = strategy.experimental_distribute_dataset(dataset.with_options(options))
    return [batch.numpy().tolist() for batch in distributed]


def _inputs(strategy, folder):
    def numbers(lines):
        return lines.map(lambda line: tf.strings.to_number(line, tf.int32)).batch(6)

    names = sorted(map(str, folder.glob("*.txt")))
    listed = tf.data.Dataset.list_files(names).interleave(tf.data.TextLineDataset, 1)
    return {
        "files": _batches(strategy, numbers(tf.data.TextLineDataset(names)).prefetch(1)),
        "listed": _batches(strategy, numbers(listed)),
        "one file": _batches(strategy, numbers(tf.data.TextLineDataset(names[:1]))),
        "shuffled": _batches(strategy, tf.data.Dataset.range(20).shuffle(20).batch(6)),
        "off": _batches(strategy, tf.data.Dataset.range(6).batch(6), "OFF"),
    }


def _error(function):
    try:
        function()
    except tf.errors.OpError as error:
        return f"{type(error).__name__}: {error.message}"
    return None


def everything(strategy, folder, rank):
    result = train(strategy, folder, rank)
    result |= {"collectives": _collectives(strategy, rank), **_inputs(strategy, folder)}
    checkpoint = tf.train.Checkpoint(own=tf.Variable(rank))
    if rank == 0:
        checkpoint.write(folder / "chief alone")
    result["mismatch"] = _error(lambda: strategy.reduce("SUM", tf.zeros([rank + 1]), None))
    checkpoint.write(folder / "shared")
    checkpoint.write(folder / f"own {rank}")
    if rank == 0:
        result["left"] = _error(lambda: strategy.reduce("SUM", 1.0, None))
    return result


def stuck(strategy, folder, rank):
    os.environ["TENSORBROOK_COLLECTIVE_TIMEOUT"] = "1"
    if rank == 1:
        time.sleep(3600)
    strategy.reduce("SUM", 1.0, None)


def fit(strategy, folder, rank):
    keras = tf.keras
    with strategy.scope():
        keras.utils.set_random_seed(rank)
        layers = keras.layers.Dense(4), keras.layers.BatchNormalization(synchronized=True)
        model = keras.Sequential([keras.Input([3]), *layers, keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.05, momentum=0.5), "mse", metrics=["mae"])
    x, y = FEATURES[:24], TARGETS[:24]

    def fit_with(*callbacks):
        backup = keras.callbacks.BackupAndRestore(str(folder / f"backup {rank}"))
        options = {"shuffle": False, "verbose": 0, "callbacks": [backup, *callbacks]}
        return model.fit(x, y, BATCH, epochs=3, **options).history

    with contextlib.suppress(ZeroDivisionError):
        fit_with(keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: 1 / (epoch - 1)))
    history = fit_with()
    assert len(history["loss"]) == 2
    parts = [*model.get_weights(), *history.values(), model.predict(FEATURES, BATCH, verbose=0)]
    return np.concatenate(parts, axis=None).tolist()


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    rank = int(strategy.run(lambda: tf.distribute.get_replica_context().replica_id_in_sync_group))
    result = globals()[name](strategy, folder, rank)
    task = strategy.cluster_resolver.task_type, strategy.cluster_resolver.task_id
    (folder / f"{rank}.json").write_text(json.dumps({"task": task, "result": result}))
