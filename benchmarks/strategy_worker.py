"""Trains the transformer under a strategy. Its argument is "workers", or a number of mirrors.

The chief answers requests as `benchmarks.worker` does, and tells the others when to take steps.
"""

import json
import statistics
import sys
import time

import tensorflow as tf

from benchmarks import problems
from benchmarks.engines import in_tensorflow

_UNTIMED_STEPS = 2


def _strategy(kind):
    if kind == "workers":
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        return tf.distribute.MultiWorkerMirroredStrategy()
    (cpu,) = tf.config.list_physical_devices("CPU")
    parts = [tf.config.LogicalDeviceConfiguration()] * int(kind)
    tf.config.set_logical_device_configuration(cpu, parts)
    return tf.distribute.MirroredStrategy([f"CPU:{index}" for index in range(len(parts))])


def _step(strategy, sizes):
    """Each replica has a batch of the workload's size."""
    replicas = strategy.num_replicas_in_sync
    problem = problems.transformer(**sizes | {"batch": replicas * sizes["batch"]})
    with strategy.scope():
        weights = {name: tf.Variable(array) for name, array in problem.weights.items()}
        variables = list(weights.values())
        optimizer = in_tensorflow.Adam(variables)
    data = tf.data.Dataset.from_tensor_slices(
        tuple(map(tf.stack, zip(*problem.batches, strict=True)))
    )
    batches = iter(strategy.experimental_distribute_dataset(data.repeat()))

    def replica_step(x, y):
        x, y = (tf.ensure_shape(each, [sizes["batch"], sizes["tokens"]]) for each in (x, y))
        with tf.GradientTape() as tape:
            logits = in_tensorflow.transformer(weights, x, sizes)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits)
            loss = tf.reduce_mean(losses) / replicas
        gradients = list(map(tf.convert_to_tensor, tape.gradient(loss, variables)))
        optimizer.apply(tf.distribute.get_replica_context().all_reduce("SUM", gradients))
        return loss

    @tf.function
    def step(batch):
        return strategy.reduce("SUM", strategy.run(replica_step, batch), None)

    return lambda: float(step(next(batches)))


def _seconds(step):
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def main(kind, sizes):
    strategy = _strategy(kind)
    is_chief = not getattr(strategy.cluster_resolver, "task_id", 0)
    step = _step(strategy, sizes)
    for _ in range(_UNTIMED_STEPS):
        step()
    reply = {}
    while True:
        count = 0
        if is_chief:
            print(json.dumps(reply), flush=True)
            count = json.loads(sys.stdin.readline() or "{}").get("steps", 0)
        if kind == "workers":
            count = int(strategy.reduce("SUM", tf.constant(float(count)), None))
        if not count:
            return
        reply = {"seconds": statistics.median(_seconds(step) for _ in range(count))}


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
