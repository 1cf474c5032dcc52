"""Queues and readers. Those with threads and files are in tests/v1."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample

GRAPH_ONLY = "TensorFlow runs readers only in a session."


def first_in_first_out(tf, rows):
    queue = tf.queue.FIFOQueue(9, [rows.dtype, tf.string], [[2], []], names=["x", "label"])
    queue.enqueue({"x": rows[0], "label": "first"})
    queue.enqueue_many({"x": rows, "label": ["a", "b", "c", "d"]})
    size, one, two = queue.size(), queue.dequeue(), queue.dequeue_many(2)
    queue.close()
    return size, one, two, queue.dequeue_up_to(5), queue.is_closed()


def padded(tf, row):
    queue = tf.queue.PaddingFIFOQueue(3, row.dtype, [[None]])
    queue.enqueue([row])
    queue.enqueue([row[:1]])
    return queue.dequeue_many(2)


def by_priority(tf, values):
    queue = tf.queue.PriorityQueue(9, [values.dtype], [[]])
    queue.enqueue_many([tf.constant([5, -1, 3], tf.int64), values])
    return queue.dequeue_many(3)


def shuffled(tf, values):
    queue = tf.queue.RandomShuffleQueue(9, 2, values.dtype, [[]], seed=1)
    queue.enqueue_many([values])
    queue.close()
    return tf.sort(queue.dequeue_many(5))


def closed(tf):
    queue = tf.queue.FIFOQueue(2, tf.int32, [[]])
    queue.enqueue(1)
    queue.close()
    return queue


def identities(tf):
    names = tf.queue.FIFOQueue(9, tf.string)
    names.enqueue_many([["a", "b"]])
    both = {"reader_handle": tf.raw_ops.IdentityReaderV2(), "queue_handle": names.queue_ref}
    reader = {"reader_handle": both["reader_handle"]}
    results = [
        *tf.raw_ops.ReaderReadV2(**both),
        *tf.raw_ops.ReaderReadUpToV2(**both, num_records=3),
    ]
    results += [tf.raw_ops.ReaderNumWorkUnitsCompletedV2(**reader)]
    tf.raw_ops.ReaderResetV2(**reader)
    return [*results, tf.raw_ops.ReaderNumRecordsProducedV2(**reader)]


def unread(tf):
    readers = [
        tf.raw_ops.TFRecordReaderV2(),
        tf.raw_ops.TextLineReaderV2(),
        tf.raw_ops.WholeFileReaderV2(),
        tf.raw_ops.FixedLengthRecordReaderV2(record_bytes=2),
    ]
    return [tf.raw_ops.ReaderNumRecordsProducedV2(reader_handle=each) for each in readers]


# A queue belongs to its node, and so is still closed when a traced sample runs again.
SAMPLES = [
    each.options(traced=False, gradient=False)
    for each in [
        sample(first_in_first_out, normal(4, 2)),
        sample(padded, integers(3)),
        sample(by_priority, normal(3)),
        sample(shuffled, normal(5)),
        sample(identities).options(
            expected=[b"a", b"a", np.array([b"b"]), np.array([b"b"]), np.int64(2), np.int64(0)],
            why=GRAPH_ONLY,
        ),
        sample(unread).options(expected=[np.int64(0)] * 4, why=GRAPH_ONLY),
        rejects(lambda tf: closed(tf).enqueue(2)),
        rejects(lambda tf: closed(tf).dequeue_many(2)),
        rejects(lambda tf: tf.queue.FIFOQueue(2, tf.int32, [[2]]).enqueue([[1, 2, 3]])),
        rejects(lambda tf: tf.queue.FIFOQueue(2, tf.int32, [[None]])),
        rejects(lambda tf: tf.queue.FIFOQueue(2, tf.int32).dequeue_many(1)),
    ]
]
