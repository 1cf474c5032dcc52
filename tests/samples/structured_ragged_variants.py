"""Ragged tensors in variants."""

import numpy as np

from tests.conformance import normal, rejects, sample

OUTER, INNER = np.array([0, 2, 2, 3]), np.array([0, 1, 4, 5])


def round_trip(tf, splits, values, batched, stated_rank=None):
    encoded = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=splits, rt_dense_values=values, batched_input=batched
    )
    rank = len(splits) if stated_rank is None else stated_rank
    decoded = tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=encoded,
        input_ragged_rank=rank - batched,
        output_ragged_rank=rank,
        Tvalues=values.dtype,
    )
    return tf.shape(encoded), list(decoded[0]), decoded[1]


SAMPLES = [
    *(
        sample(round_trip, splits, values, batched)
        for batched in (False, True)
        for splits, values in [([INNER], normal(5)), ([OUTER, INNER], normal(5, 2))]
    ),
    sample(round_trip, [OUTER], np.array([b"a", b"", b"bc"], object), True),
    sample(round_trip, [], normal(2, 2), False),
    sample(round_trip, [np.array([0])], normal(0), True).options(gradient=False),
    rejects(round_trip, [INNER], normal(4), True),
    rejects(round_trip, [INNER], normal(5), True, stated_rank=2),
]
