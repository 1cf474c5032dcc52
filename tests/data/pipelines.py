"""Pipelines, as functions of a library and its Dataset class. Several tests run each of them."""

import collections

import numpy as np

Point = collections.namedtuple("Point", "x y")
GRID = np.arange(600, dtype=np.float32).reshape(200, 3)
ROWS = [[[1], [2, 3]], [], [[4, 5, 6]], [[], [7]]]


def sparse(tf):
    return tf.SparseTensor([[0, 1], [2, 0], [2, 3], [3, 2]], [1.0, 2.0, 3.0, 4.0], [5, 4])


def lengths(tf, D, count=9):
    return D.range(count).map(lambda x: tf.range(x * 5 % 7))


def failing(tf, D, count=300, every=70):
    return D.range(count).map(lambda x: tf.gather(np.arange(every - 1), x % every))


def runs(D, **options):
    return D.range(1, 8).interleave(lambda x: D.range(100 * x, 100 * x + x * 37 % 50), **options)


def branching(x):
    if x % 3 == 0:
        x = x * 10
    return x


def reduced(tf, D):
    reducer = tf.data.experimental.Reducer(
        lambda _: np.zeros(0, np.int64), lambda s, x: tf.concat([s, [x]], 0), lambda s: s * 2
    )
    return D.range(9).apply(tf.data.experimental.group_by_reducer(lambda x: -x % 4, reducer))


def parsed(tf, D, features):
    def record(i):
        feature = {
            "n": {"int64_list": {"value": [i, -i]}},
            "raw": {"bytes_list": {"value": [bytes([i % 256] * 4)]}},
        }
        feature |= {"f": {"float_list": {"value": [i / 2]}}} if i % 3 else {}
        return tf.train.Example(features={"feature": feature}).SerializeToString()

    records = D.from_tensor_slices([record(i) for i in range(300)])
    return records.map(lambda text: tf.io.parse_single_example(text, features))


def fixed_features(tf):
    fixed = tf.io.FixedLenFeature
    return {"n": fixed([2], tf.int64), "f": fixed([], tf.float32, -1), "raw": fixed([], tf.string)}


def looked_up(tf, D):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1", "b"], [5, 6]), -1)
    return D.range(300).map(lambda x: table.lookup(tf.strings.as_string(x % 4)))


def bucketed(tf, D, **options):
    return lengths(tf, D, 20).bucket_by_sequence_length(tf.size, [3, 7], [2, 3, 4], **options)


PIPELINES = {
    "range": lambda tf, D: D.range(9, -4, -3, output_type=tf.float32),
    "empty range": lambda tf, D: D.range(3, 1),
    "counter": lambda tf, D: D.counter(4, -2, tf.int32).take(4),
    "tensors": lambda tf, D: D.from_tensors(
        ({"b": [1, 2], "a": "x"}, None, Point(1.0, True))
    ).repeat(2),
    "slices": lambda tf, D: D.from_tensor_slices({"z": GRID[:3], "a": (["a", "b", ""], None)}),
    "no slices": lambda tf, D: D.from_tensor_slices(GRID[:0]).shuffle(3).repeat(),
    "sparse slices": lambda tf, D: D.from_tensor_slices(sparse(tf)),
    "ragged slices": lambda tf, D: D.from_tensor_slices(tf.ragged.constant(ROWS)),
    "slices of datasets": lambda tf, D: D.from_tensor_slices(
        [D.range(2), D.range(5, 8)]
    ).interleave(lambda x: x, 2),
    "list": lambda tf, D: tf.data.experimental.from_list([(1, "a"), (2, "b")]),
    "random": lambda tf, D: D.random(4).take(5).repeat(2),
    "rerandomized": lambda tf, D: D.random(4, True).take(5).repeat(2),
    "shuffle": lambda tf, D: D.range(300).shuffle(40, seed=3),
    "shuffle and repeat": lambda tf, D: D.range(20).shuffle(7, seed=0).repeat(3).batch(6),
    "shuffle between": lambda tf, D: D.range(20).shuffle(50, seed=1).batch(3).repeat(2),
    "same shuffle": lambda tf, D: D.range(9).shuffle(4, 5, False).batch(9).repeat(2),
    "shuffle of slices": lambda tf, D: (
        D.from_tensor_slices((GRID, GRID[:, 0])).shuffle(64, 9).batch(16)
    ),
    "shuffle of all": lambda tf, D: lengths(tf, D).shuffle(tf.data.UNKNOWN_CARDINALITY, 2),
    "shuffle of changing shapes": lambda tf, D: (
        D.from_tensor_slices(GRID[:9]).concatenate(D.from_tensor_slices(GRID[:9, :2])).shuffle(5, 1)
    ),
    "shuffle of windows": lambda tf, D: D.range(9).window(2).shuffle(3, 1).flat_map(lambda w: w),
    "map": lambda tf, D: D.from_tensor_slices(GRID).map(lambda r: [r[::-1] / 2, tf.argmax(r), 1]),
    "parallel map": lambda tf, D: D.range(200).enumerate(3).map(lambda i, x: {"s": i + x}, 3),
    "autograph": lambda tf, D: D.range(200).map(branching),
    "named tuple": lambda tf, D: D.from_tensor_slices(Point([1, 2], [3, 4])).map(lambda p: p.y),
    "one hot": lambda tf, D: D.range(300).map(lambda x: tf.one_hot(x % 3, 3)).batch(64),
    "strings": lambda tf, D: (
        D.range(200).map(tf.strings.as_string).map(lambda s: tf.strings.join([s, "x"])).batch(50)
    ),
    "lookup": looked_up,
    "parse": lambda tf, D: (
        parsed(tf, D, fixed_features(tf))
        .map(lambda f: (f, tf.io.decode_raw(f["raw"], tf.uint8)))
        .batch(32)
    ),
    "parse sparse": lambda tf, D: parsed(tf, D, {"f": tf.io.VarLenFeature(tf.float32)}).batch(32),
    "parse sequences": lambda tf, D: parsed(
        tf, D, {"f": tf.io.FixedLenSequenceFeature([], tf.float32, True)}
    ),
    "python": lambda tf, D: (
        D.range(9).map(lambda x: tf.numpy_function(np.square, [x], tf.int64), 2).prefetch(2)
    ),
    "filter": lambda tf, D: D.range(500).filter(lambda x: x % 7 == 3),
    "take while": lambda tf, D: D.counter().take_while(lambda x: x < 200),
    "scan": lambda tf, D: D.range(4).scan(
        np.zeros(0, np.int64), lambda s, x: (tf.concat([s, [x]], 0), s)
    ),
    "take and skip": lambda tf, D: D.range(9).repeat().skip(7).take(6).take(-1),
    "skip all": lambda tf, D: D.range(9).skip(-1),
    "shard": lambda tf, D: D.range(11).repeat(9).shard(4, 3),
    "zip": lambda tf, D: D.zip({"a": D.range(9), "b": (D.counter(), lengths(tf, D, 5))}),
    "concatenate": lambda tf, D: D.from_tensors([1]).concatenate(D.from_tensors([2, 3]).repeat(2)),
    "unique": lambda tf, D: D.from_tensor_slices(["b", "a", "b", "", "a"]).unique(),
    "cache": lambda tf, D: lengths(tf, D).cache().repeat(3),
    "cache of a shuffle": lambda tf, D: D.range(9).shuffle(9, 1).cache().repeat(2),
    "batch": lambda tf, D: D.from_tensor_slices(GRID).batch(7).batch(2, True),
    "batch of sparse": lambda tf, D: D.from_tensor_slices(sparse(tf)).batch(3),
    "batch of ragged": lambda tf, D: D.from_tensor_slices(tf.ragged.constant(ROWS)).batch(3),
    "batch of rows": lambda tf, D: D.from_tensor_slices(tf.ragged.constant(ROWS[0])).batch(2),
    "batch of fixed ragged": lambda tf, D: (
        D.from_tensors(tf.ragged.constant(ROWS[0])).repeat(3).batch(2)
    ),
    "uneven batch": lambda tf, D: D.range(8).map(lambda x: tf.range(x // 3)).batch(2),
    "ragged batch": lambda tf, D: lengths(tf, D).map(lambda x: (x, 1)).ragged_batch(4),
    "deep ragged batch": lambda tf, D: (
        D.range(4).map(lambda x: tf.ones([2, x, 3])).ragged_batch(2, True)
    ),
    "sparse batch": lambda tf, D: lengths(tf, D).sparse_batch(4, [6]),
    "padded batch": lambda tf, D: (
        lengths(tf, D).map(lambda x: (x, tf.as_string(x))).padded_batch(4)
    ),
    "padded to shapes": lambda tf, D: (
        lengths(tf, D)
        .map(lambda x: {"a": x, "b": x[None]})
        .padded_batch(4, {"a": 8, "b": [2, None]}, np.int64(-1), True)
    ),
    "padded too little": lambda tf, D: lengths(tf, D).padded_batch(2, [4]),
    "unbatch": lambda tf, D: D.from_tensor_slices(GRID[:20]).batch(6, True).unbatch(),
    "unbatch of composites": lambda tf, D: (
        D.from_tensor_slices((tf.ragged.constant([*ROWS, []]), sparse(tf))).batch(2).unbatch()
    ),
    "rebatch": lambda tf, D: D.range(20).batch(8, True).rebatch(4),
    "rebatch by turns": lambda tf, D: D.range(11).batch(4).rebatch([1, 3, 2]),
    "window": lambda tf, D: D.range(11).enumerate().window(3, 2, 2),
    "sparse windows": lambda tf, D: D.range(30).window(2, 7, drop_remainder=True),
    "sliding": lambda tf, D: (
        D.range(40).window(5, 1, drop_remainder=True).flat_map(lambda w: w.batch(5))
    ),
    "flat map": lambda tf, D: D.range(6).flat_map(lambda x: D.range(x).map(lambda y: x * y)),
    "interleave": lambda tf, D: runs(D, cycle_length=3).batch(20),
    "interleave runs": lambda tf, D: runs(D, cycle_length=4, block_length=3).batch(50),
    "parallel interleave": lambda tf, D: runs(
        D, cycle_length=3, block_length=2, num_parallel_calls=2
    ),
    "wide interleave": lambda tf, D: runs(D, cycle_length=20).batch(100),
    "group by window": lambda tf, D: D.range(14).group_by_window(
        lambda x: -x % 3, lambda _, w: w.batch(9), 3
    ),
    "group by reducer": reduced,
    "buckets": bucketed,
    "full buckets": lambda tf, D: bucketed(tf, D, pad_to_bucket_boundary=True),
    "choose": lambda tf, D: D.choose_from_datasets(
        [D.range(2), D.range(5, 9)], D.range(2).repeat()
    ),
    "choose to the end": lambda tf, D: D.choose_from_datasets(
        [D.range(2), D.range(5, 9)], D.range(2).repeat(), False
    ),
    "sample": lambda tf, D: D.sample_from_datasets([D.range(9), D.range(20, 40)], seed=2),
    "weighted sample": lambda tf, D: D.sample_from_datasets(
        [D.range(9), D.range(3), D.range(20, 40)], [0.3, 0.0, 0.7], 5, True
    ),
    "sample by a dataset": lambda tf, D: D.sample_from_datasets(
        [D.range(9), D.range(20, 40)], D.from_tensors([0.2, 0.8]).repeat(12), 1
    ),
    "errors": failing,
    "errors in a batch": lambda tf, D: failing(tf, D).skip(1).batch(16).prefetch(1),
    "errors in a shuffle": lambda tf, D: failing(tf, D, 40, 9).shuffle(5, 1),
    "errors in a zip": lambda tf, D: D.zip(D.counter(), failing(tf, D, 20, 6), D.counter()),
    "errors in an interleave": lambda tf, D: D.range(3).interleave(
        lambda _: failing(tf, D, 7, 3), 2, 2
    ),
    "ignored errors": lambda tf, D: failing(tf, D).ignore_errors(),
    "wrong cardinality": lambda tf, D: D.range(3).apply(tf.data.experimental.assert_cardinality(2)),
    "padded cardinality": lambda tf, D: D.from_tensor_slices({"a": [1, 2]}).apply(
        tf.data.experimental.pad_to_cardinality(3)
    ),
}
