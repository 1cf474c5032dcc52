"""Each metric over two batches, against TensorFlow's."""

import numpy as np
import pytest

import tensorbrook

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.uniform(size=(12, 5)).astype("float32")
TRUTH = RANDOM.uniform(size=(12, 5)) < SCORES
CLASSES = RANDOM.integers(5, size=(12, 3))
WEIGHTS = RANDOM.uniform(size=(12, 1)).astype("float32")
OUTCOMES = "true_positives true_negatives false_positives false_negatives precision recall"

BINARY = [TRUTH, SCORES]
CASES = [
    *((name, [TRUTH, SCORES > 0.5], {}) for name in OUTCOMES.split()),
    *((f"{name}_at_thresholds", [*BINARY, [0.2, 0.7]], {}) for name in OUTCOMES.split()),
    ("auc", BINARY, {}),
    ("auc", BINARY, {"curve": "PR", "summation_method": "careful_interpolation"}),
    ("auc", BINARY, {"curve": "PR", "summation_method": "minoring", "thresholds": [0.6, 0.3]}),
    ("sensitivity_at_specificity", [*BINARY, 0.6], {}),
    ("specificity_at_sensitivity", [*BINARY, 0.6], {}),
    ("mean_iou", [CLASSES, CLASSES[::-1], 6], {"weights": None}),
    ("mean_per_class_accuracy", [CLASSES, CLASSES[::-1], 6], {"weights": None}),
    ("mean_tensor", [SCORES], {}),
    ("percentage_below", [SCORES, 0.3], {}),
    ("mean_relative_error", [SCORES, SCORES[::-1], TRUTH.astype("float32")], {}),
    ("mean_cosine_distance", [SCORES, SCORES[::-1], 1], {}),
    *(
        (name, [labels, SCORES, 2], {"weights": WEIGHTS[:, 0], **options})
        for labels in (CLASSES, CLASSES[:, 0])
        for name, options in [
            ("precision_at_k", {}),
            ("recall_at_k", {}),
            ("precision_at_k", {"class_id": 1}),
            ("recall_at_k", {"class_id": 1}),
            ("average_precision_at_k", {}),
        ]
    ),
    ("recall_at_top_k", [CLASSES, CLASSES[::-1, :1]], {"weights": None}),
]


@pytest.fixture
def both(real_tf):
    return tensorbrook.compat.v1, real_tf.compat.v1


@pytest.mark.parametrize(("name", "arguments", "options"), CASES, ids=[case[0] for case in CASES])
def test_metric(agree, name, arguments, options):
    def program(tf, session):
        given = [tf.constant(x) if isinstance(x, np.ndarray) else x for x in arguments]
        value, update = getattr(tf.metrics, name)(*given, **{"weights": WEIGHTS, **options})
        session.run(tf.local_variables_initializer())
        return session.run(update), session.run(update), session.run(value)

    agree(program)


def test_sparse_labels(agree):
    def program(tf, session):
        labels = tf.sparse.from_dense(np.sort(CLASSES) * [1, 0, 0] + [0, 0, 4])
        kinds = tf.metrics.recall_at_k, tf.metrics.precision_at_k
        updates = [kind(labels, SCORES, 2)[1] for kind in kinds]
        session.run(tf.local_variables_initializer())
        return session.run(updates)

    agree(program)
