"""Lookup tables. Those that read files are in tests/structured."""

import numpy as np

from tests.conformance import normal, rejects, sample
from tests.samples._composites import on, ragged, sparse, text

QUERIES = text([["b", "zebra"], ["", "a"]])


def letters(tf):
    return tf.lookup.KeyValueTensorInitializer(["a", "b", "c"], [5, 6, 7], value_dtype=tf.int64)


def static_lookup(tf, keys):
    table = tf.lookup.StaticHashTable(letters(tf), -1, experimental_is_anonymous=True)
    return table[keys], table.size(), tf.sort(table.export()[1])


def vocabulary_lookup(tf, keys):
    table = tf.lookup.StaticVocabularyTable(letters(tf), 100)
    return table.lookup(keys), table.size()


def integer_vocabulary_lookup(tf, keys):
    initializer = tf.lookup.KeyValueTensorInitializer([4, 9], [0, 1], tf.int64, tf.int64)
    return tf.lookup.StaticVocabularyTable(initializer, 7, lookup_key_dtype=keys.dtype)[keys]


def changed(tf, table, keys, values):
    table.insert(keys, values)
    before = table.size()
    table.remove(keys[:1])
    return before, table.size(), table.lookup(keys)


def mutable(tf, keys, values, default):
    table = tf.lookup.experimental.MutableHashTable(keys.dtype, values.dtype, default)
    return changed(tf, table, keys, values)


def dense(tf, keys, values, default, empty, deleted):
    table = tf.lookup.experimental.DenseHashTable(keys.dtype, values.dtype, default, empty, deleted)
    return changed(tf, table, keys, values)


def with_own_defaults(tf, keys, defaults):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    table.insert("a", 2.0)
    return table.lookup(keys, dynamic_default_values=defaults)


def static_from(tf, keys, values):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), -1).size()


def initialized_by_op(tf, keys, values):
    handle = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="pair")
    tf.raw_ops.InitializeTableV2(table_handle=handle, keys=keys, values=values)
    return tf.raw_ops.LookupTableSizeV2(table_handle=handle)


def imported_by_op(tf, maker, keys, values, **options):
    handle = getattr(tf.raw_ops, maker)(value_dtype=values.dtype, **options)
    tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=values)
    return tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=values[0])


def read_by_op(tf, path):
    handle = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.string, shared_name="lines")
    tf.raw_ops.InitializeTableFromTextFileV2(
        table_handle=handle, filename=path, key_index=-1, value_index=-2, vocab_size=1
    )
    return tf.raw_ops.LookupTableSizeV2(table_handle=handle)


def dense_by_op(tf, empty, deleted):
    handle = tf.raw_ops.MutableDenseHashTableV2(
        empty_key=empty, deleted_key=deleted, value_dtype=tf.float32
    )
    return tf.raw_ops.LookupTableSizeV2(table_handle=handle)


def from_file(tf, path):
    index = tf.lookup.TextFileIndex
    initializer = tf.lookup.TextFileInitializer(
        path, tf.int64, index.LINE_NUMBER, tf.string, index.WHOLE_LINE, vocab_size=1
    )
    return tf.lookup.StaticHashTable(initializer, "?")[tf.range(2, dtype=tf.int64)]


# A traced function keeps its table from call to call, so those that change one run eagerly only.
STATEFUL = {"traced": False, "gradient": False}
# A bare handle does not tell the shape of its values; the table classes supply it.
UNSHAPED = {"precise_shapes": False}

SAMPLES = [
    sample(static_lookup, QUERIES),
    sample(static_lookup, text("c")),
    sample(static_lookup, text([])),
    sample(on(static_lookup), ragged([["a", "x"], []], "string")),
    sample(on(static_lookup), sparse([["", "c"], ["x", ""]], "string")),
    rejects(static_lookup, np.array([1])),
    sample(vocabulary_lookup, QUERIES),
    sample(on(vocabulary_lookup), ragged([["a", "x"], []], "string")),
    sample(integer_vocabulary_lookup, np.array([9, 5, -3])),
    sample(lambda tf, keys: tf.lookup.StaticVocabularyTable(None, 9)[keys], QUERIES),
    rejects(lambda tf: tf.lookup.StaticVocabularyTable(letters(tf), 0)),
    sample(static_from, ["a", "a"], [1, 1]),
    rejects(static_from, ["a", "a"], [1, 2]),
    rejects(static_from, ["a", "b"], [1]),
    sample(initialized_by_op, text(["a", "b"]), np.array([1, 2])),
    sample(
        imported_by_op, "MutableHashTableV2", text(["a"]), np.array([3]), key_dtype="string"
    ).options(**UNSHAPED),
    sample(
        imported_by_op,
        "MutableHashTableOfTensorsV2",
        text(["a"]),
        np.array([[3, 4]]),
        key_dtype="string",
        value_shape=[2],
    ).options(**UNSHAPED),
    sample(dense_by_op, np.int64(0), np.int64(-1)),
    sample(read_by_op, __file__),
    sample(from_file, __file__),
    rejects(from_file, __file__ + ".missing"),
    sample(mutable, text(["a", "b", "b"]), normal(3), -1.0).options(**STATEFUL),
    sample(mutable, np.array([4, 7]), normal(2, 3), [0.0, 1.0, 2.0]).options(**STATEFUL),
    rejects(mutable, text(["a", "b"]), normal(3), -1.0),
    sample(with_own_defaults, QUERIES, normal(2, 2)).options(**STATEFUL),
    sample(dense, text(["a", "b"]), np.array([1, 2]), -1, "", "$").options(**STATEFUL),
    sample(dense, np.array([[1, 2], [3, 4]]), normal(2), 0.0, [0, 0], [0, 1]).options(**STATEFUL),
    rejects(dense, np.array([0, 1]), normal(2), 0.0, 0, -1),
    rejects(dense, np.array([2, 1]), normal(2), 0.0, 0, 0),
]
