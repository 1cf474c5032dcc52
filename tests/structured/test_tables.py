"""Lookup tables: their files, their state, and their use in functions."""

import threading

import pytest

import tensorbrook as tf

WHOLE_LINE = tf.lookup.TextFileIndex.WHOLE_LINE
LINE_NUMBER = tf.lookup.TextFileIndex.LINE_NUMBER


def vocabulary(path, **options):
    initializer = tf.lookup.TextFileInitializer(
        path, tf.string, WHOLE_LINE, tf.int64, LINE_NUMBER, **options
    )
    return tf.lookup.StaticHashTable(initializer, -1)


@pytest.mark.parametrize(
    "content",
    [
        "tea\ncafé\n".encode(),
        "tea\ncafé".encode(),
        "tea\r\ncafé\r\n".encode(),
        "tea\ncafé\n\n".encode(),
        "tea\rcafé\r".encode(),
        "te\ra\ncafé\n".encode(),
        "tea\r\ncafé".encode("utf-8-sig"),
        "tea\r\ncafé\r\n".encode("utf-16"),
    ],
)
def test_a_vocabulary_reads_alike_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "words.txt").write_bytes(content)
    table = vocabulary(path)
    assert table[tf.constant(["café", "tea", "milk"])].numpy().tolist() == [1, 0, -1]
    assert table.size() == 2


def test_a_vocabulary_can_be_cut_and_offset(tmp_path):
    (path := tmp_path / "words.txt").write_text("a\nb\nc\n")
    table = vocabulary(str(path), vocab_size=2, value_index_offset=10)
    assert table[tf.constant(["a", "b", "c"])].numpy().tolist() == [10, 11, -1]


def test_columns_hold_numbers(tmp_path):
    (path := tmp_path / "weights.csv").write_text("x,7,0.5\r\ny,9,1e3\r\n")
    initializer = tf.lookup.TextFileInitializer(path, tf.int64, 1, tf.float32, 2, delimiter=",")
    assert tf.lookup.StaticHashTable(initializer, 0)[[9, 7, 8]].numpy().tolist() == [1000, 0.5, 0]


@pytest.mark.parametrize(
    ("content", "column", "size", "error", "message"),
    [
        ("a\t1\n\nb\t2\n", 1, None, "InvalidArgumentError", "Line 2 .* is empty"),
        ("a\t1\nb\n", 1, None, "InvalidArgumentError", "Line 2, .* has no column 1"),
        ("a\tone\n", 1, None, "InvalidArgumentError", "Line 1: Could not convert"),
        ("a\n", LINE_NUMBER, 5, "InvalidArgumentError", "has only 1 lines"),
        ("a\nb\na\n", LINE_NUMBER, None, "FailedPreconditionError", "b'a' is given two values"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, content, column, size, error, message):
    (path := tmp_path / "words.txt").write_text(content)
    initializer = tf.lookup.TextFileInitializer(path, tf.string, 0, tf.int64, column, size)
    with pytest.raises(getattr(tf.errors, error), match=message):
        tf.lookup.StaticHashTable(initializer, -1)


def test_a_function_reads_and_writes_a_table_in_order(jit):
    counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)

    @tf.function
    def count(word):
        before = counts.lookup(word)
        counts.insert(word, before + 1)
        return before, counts.lookup(word)

    results = [count(tf.constant(word)) for word in ["a", "b", "a"]]
    assert [[int(n) for n in pair] for pair in results] == [[0, 1], [0, 1], [1, 2]]


def test_a_tape_differentiates_a_function_that_uses_a_table():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1]), 2)
    embedding = tf.Variable([1.0, 2.0, 3.0])
    score = tf.function(lambda words: tf.reduce_sum(tf.gather(embedding, table[words]) ** 2))
    with tf.GradientTape() as tape:
        total = score(tf.constant(["b", "?"]))
    assert tf.convert_to_tensor(tape.gradient(total, embedding)).numpy().tolist() == [0, 4, 6]


def test_a_table_is_restored_from_its_tensors():
    saved, restored = (
        tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0, 0], -1, -2) for _ in "ab"
    )
    saved.insert([5, 6, 7], [[1, 2], [3, 4], [5, 6]])
    saved.erase([6, 6, 100])
    saved.insert_or_assign([8], [[7, 8]])
    restored.insert([9], [[9, 9]])
    restored._restore_from_tensors(saved._serialize_to_tensors())
    expected = [[1, 2], [0, 0], [5, 6], [7, 8], [0, 0]]
    assert restored[[5, 6, 7, 8, 9]].numpy().tolist() == expected


def test_a_module_tracks_its_table():
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    assert module._trackable_children()["table"] is module.table


def test_threads_insert_into_one_table():
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def fill(start):
        for key in range(start, 800, 4):
            table.insert(key, key)

    threads = [threading.Thread(target=fill, args=(start,)) for start in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert table[list(range(800))].numpy().tolist() == list(range(800))
