"""What a user might have stored: how each file is written, and the objects that go with it.

`python -m tests.stored.contents NAME` writes them all to `tests/fixtures/stored/NAME`. Do that when
a release changes a format. Every later release must open those files, so neither they nor what
this module says of them may change.
"""

import contextlib
import pickle
import sys
from pathlib import Path

import numpy as np

import tensorbrook as tf

FOLDER = Path(__file__).parents[1] / "fixtures" / "stored"
ELEMENTS_BEFORE_SAVING = 3
D = tf.data.Dataset
X = tf.data.experimental


def _rows(count=12):
    return D.range(count).map(lambda x: tf.range(x % 4))


def _inner(x):
    return D.range(10 * x, 10 * x + 4)


def _through_python(dataset, calls):
    def note(x):
        calls.append(x)
        return x

    return dataset.map(lambda x: tf.numpy_function(note, [x], tf.int64))


def _saved():
    return D.range(5).map(
        lambda x: {"text": tf.as_string(x), "ragged": tf.ragged.range(tf.range(x))}
    )


_SUMS = X.Reducer(lambda _: np.int64(0), lambda total, x: total + x, lambda total: total)

# Together they hold every stage that has a state. Their paths are relative to a release's folder.
PIPELINES = {
    "shuffle": lambda: D.range(9).shuffle(4, seed=1).repeat(2).batch(2),
    "slices": lambda: D.from_tensor_slices(list("abcdefg")).shuffle(7, seed=2).skip(1).take(5),
    "constant": lambda: D.from_tensors(1.5).repeat(2).concatenate(D.from_tensors(2.5).repeat(4)),
    "random_map": lambda: D.range(6).map(lambda _: tf.random.uniform([], seed=3)),
    "threads": lambda: (
        D.range(9).map(lambda x: tf.numpy_function(abs, [x], "int64"), 2).prefetch(2)
    ),
    "filters": lambda: (
        D.range(40).filter(lambda x: x % 3 > 0).take_while(lambda x: x < 30).shard(2, 1)
    ),
    "scan": lambda: D.range(7).scan(np.int64(0), lambda total, x: (total + x, total)).enumerate(),
    "batches": lambda: _rows().padded_batch(3).unbatch().rebatch([1, 2]),
    "interleave": lambda: D.range(4).interleave(_inner, 2, 2),
    "parallel_interleave": lambda: D.range(4).interleave(_inner, 2, 1, num_parallel_calls=2),
    "window": lambda: D.range(9).window(4, 2).flat_map(lambda window: window),
    "groups": lambda: D.range(14).group_by_window(lambda x: x % 3, lambda _, d: d.batch(2), 2),
    "reducer": lambda: D.range(12).apply(X.group_by_reducer(lambda x: x % 5, _SUMS)),
    "unique": lambda: D.range(20).map(lambda x: x * x % 11).unique().ignore_errors(),
    "sampled": lambda: D.sample_from_datasets([D.range(5), D.range(10, 15)], seed=4),
    "cache": lambda: D.range(6).cache().apply(X.assert_cardinality(6)),
    "lines": lambda: tf.data.TextLineDataset("rows.csv"),
    "csv": lambda: X.CsvDataset("rows.csv", [0, ""]),
    "fixed_length": lambda: tf.data.FixedLengthRecordDataset("rows.csv", 4),
    "records": lambda: tf.data.TFRecordDataset("rows.tfrecord", "GZIP"),
    "loaded": lambda: D.load("dataset").map(lambda element: element["text"]),
    "file_cache": lambda: D.range(6).cache("unfinished"),
}


def cached(calls):
    return _through_python(D.range(5), calls).cache("numbers")


def snapshotted(calls):
    return _through_python(D.range(5), calls).snapshot("snapshots")


class Model(tf.Module):
    def __init__(self):
        super().__init__(name="model")
        self.weight = tf.Variable([1.0, 2.0], name="weight")
        self.history = [tf.Variable(7, trainable=False)]

    @tf.function(input_signature=[tf.TensorSpec([2]), tf.TensorSpec([], tf.int32)])
    def power(self, x, steps):
        for _ in tf.range(steps):
            x = _doubled_gradient(x * self.weight)
        return x


@tf.custom_gradient
def _doubled_gradient(x):
    return tf.identity(x), lambda gradient: 2 * gradient


def job():
    """What a training job keeps in its checkpoint."""
    return tf.train.Checkpoint(
        model=Model(),
        generator=tf.random.Generator.from_seed(5),
        table=tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1),
        iterator=iter(PIPELINES["shuffle"]()),
    )


def values():
    """Objects that programs pickle."""
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = X.AutoShardPolicy.DATA
    return {
        "tensor": tf.constant([[1.5, 2.0]], tf.bfloat16),
        "strings": tf.constant(["a", "b"]),
        "dtype": tf.int8,
        "shape": tf.TensorShape([None, 3]),
        "specs": [
            tf.TensorSpec([None], tf.int32, "ids"),
            tf.SparseTensorSpec([2, None]),
            tf.RaggedTensorSpec([2, None], tf.string),
        ],
        "variable": tf.Variable([3, 4], name="count", aggregation=tf.VariableAggregation.SUM),
        "sparse": tf.SparseTensor([[0, 1]], [5.0], [2, 2]),
        "ragged": tf.ragged.constant([[1], [], [2, 3]]),
        "slices": tf.IndexedSlices(tf.ones([1, 2]), tf.constant([1]), tf.constant([3, 2])),
        "model": Model(),
        "error": tf.errors.NotFoundError(None, None, "gone"),
        "example": tf.train.Example(features={"feature": {"n": {"int64_list": {"value": [1]}}}}),
        "features": [tf.io.FixedLenFeature([2], tf.int64), tf.io.VarLenFeature(tf.string)],
        "options": options,
        "function": tf.nn.relu,
    }


def _write_datasets():
    rows = [b"%d,%c\n" % (n, 97 + n) for n in range(6)]
    Path("rows.csv").write_bytes(b"".join(rows))
    with tf.io.TFRecordWriter("rows.tfrecord", "GZIP") as writer:
        for row in rows:
            writer.write(row)
    _saved().save("dataset")
    list(cached([]))
    list(snapshotted([]))


def _write_iterators():
    iterators = {name: iter(build()) for name, build in PIPELINES.items()}
    for iterator in iterators.values():
        for _ in range(ELEMENTS_BEFORE_SAVING):
            next(iterator)
    tf.train.Checkpoint(**iterators).write("iterators")


def _write_job():
    trained = job()
    trained.model.weight.assign([3.0, 4.0])
    trained.generator.normal([])
    trained.table.insert("key", np.int64(6))
    next(trained.iterator)
    tf.train.CheckpointManager(trained, "job", max_to_keep=1).save()
    tf.saved_model.save(trained.model, "export")


def write(folder):
    from tests.stored import contents  # Pickles must not name `__main__`.

    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        _write_datasets()
        _write_iterators()
        _write_job()
        Path("values.pickle").write_bytes(pickle.dumps(contents.values()))


if __name__ == "__main__":
    write(FOLDER / sys.argv[1])
