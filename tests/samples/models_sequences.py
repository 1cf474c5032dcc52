"""Connectionist temporal classification."""

import numpy as np

from tests.conformance import normal, rejects, sample

LABELS = np.int32([[1, 2, 2], [3, 1, 0], [2, 0, 0]])
LABEL_LENGTHS, FRAME_COUNTS = np.int32([3, 2, 0]), np.int32([6, 4, 5])
SPARSE = {
    "labels_indices": np.int64([[0, 0], [0, 1], [0, 2], [1, 0]]),
    "labels_values": np.int32([1, 1, 0, 2]),
}


def loss(*args, **kwargs):
    return sample(*args, **kwargs).options(finite_differences=1, atol=1e-5)


def sparse_loss(tf, logits, blank_index):
    labels = tf.SparseTensor(SPARSE["labels_indices"], [1, 1, 2, 2], [2, 3])
    return tf.nn.ctc_loss(labels, logits, None, [5, 3], blank_index=blank_index)


def loss_with_unique(tf, logits):
    unique = tf.nn.ctc_unique_labels(LABELS)
    return tf.nn.ctc_loss(LABELS, logits, LABEL_LENGTHS, FRAME_COUNTS, unique=unique)


def raw_loss(lengths=(5, 3), **attrs):
    def compute(tf, inputs):
        return tf.raw_ops.CTCLoss(inputs=inputs, **SPARSE, sequence_length=lengths, **attrs).loss

    return compute


SAMPLES = [
    loss("nn.ctc_loss", LABELS, normal(6, 3, 4), LABEL_LENGTHS, FRAME_COUNTS),
    loss(
        "nn.ctc_loss", LABELS, normal(3, 6, 5), LABEL_LENGTHS, FRAME_COUNTS, False, blank_index=-1
    ),
    loss("nn.ctc_loss", np.int64([[0, 2]]), normal(4, 1, 3), [2], np.int64([4]), blank_index=1),
    loss("nn.ctc_loss", [[1, 1, 1], [1, 2, 1]], normal(3, 2, 3), [3, 3], [3, 2]).options(
        gradient=False
    ),
    # With a blank among the labels, TensorFlow's gradient is not the derivative of its loss.
    loss(
        "nn.ctc_loss", [[1, 2, 0], [1, 0, 2], [0, 0, 1]], normal(6, 3, 3), [3, 3, 3], [6, 5, 6]
    ).options(gradient=False),
    loss(loss_with_unique, normal(6, 3, 4)),
    loss(sparse_loss, normal(5, 2, 4), 0),
    loss(sparse_loss, normal(5, 2, 4, dtype="float64"), -1),
    rejects(sparse_loss, normal(5, 2, 4), None),
    rejects("nn.ctc_loss", np.int32([[1, 5]]), normal(3, 1, 3), [2], [3]).options(
        expected="InvalidArgumentError", why="TensorFlow returns a negative loss"
    ),
    loss(raw_loss(), normal(5, 2, 4)),
    loss(raw_loss(preprocess_collapse_repeated=True), normal(5, 2, 4)),
    loss(raw_loss(ctc_merge_repeated=False), normal(5, 2, 4)),
    loss(raw_loss([2, 0], ignore_longer_outputs_than_inputs=True), normal(5, 2, 4)),
    sample(raw_loss([3, 3]), normal(5, 2, 4)).options(gradient=False),
    rejects(raw_loss([2, 3]), normal(5, 2, 4)),
    rejects(raw_loss([5]), normal(5, 2, 4)),
    sample("nn.ctc_greedy_decoder", normal(6, 3, 3), FRAME_COUNTS),
    sample("nn.ctc_greedy_decoder", normal(6, 3, 3), FRAME_COUNTS, False, blank_index=0),
    sample("nn.ctc_greedy_decoder", normal(2, 2, 3), [0, 0]),
    rejects("nn.ctc_greedy_decoder", normal(2, 1, 3), [2], blank_index=3),
    sample("nn.ctc_beam_search_decoder", normal(6, 3, 4), FRAME_COUNTS, top_paths=3),
    sample("nn.ctc_beam_search_decoder", normal(9, 2, 5) * 2, [9, 7], 4, 2),
    sample("nn.ctc_beam_search_decoder", normal(25, 8, 8) * 2, [25] * 8, 5),
    sample("nn.ctc_beam_search_decoder", normal(6, 2, 3), [6, 0], 1),
    sample(
        "raw_ops.CTCBeamSearchDecoder",
        inputs=normal(7, 2, 3),
        sequence_length=[7, 6],
        beam_width=20,
        top_paths=2,
    ),
    rejects("nn.ctc_beam_search_decoder", normal(3, 1, 3), [3], 2, 3),
    rejects("nn.ctc_beam_search_decoder", normal(1, 1, 2), [1], 5, 3),
    sample("nn.collapse_repeated", np.int32([[1, 1, 2, 2, 1], [1, 2, 3, 4, 5]]), np.int64([5, 2])),
    sample("nn.ctc_unique_labels", np.int32([[3, 4, 4, 3], [1, 2, 0, 0]])),
]
