"""Suppressing, drawing and sampling bounding boxes."""

import numpy as np

from tests.conformance import rejects, sample, uniform


def random_boxes(*shape):
    corners = uniform(*shape, 2, high=0.5, seed=1)
    return np.concatenate([corners, corners + uniform(*shape, 2, low=0.2, high=0.7, seed=2)], -1)


def values_only(*args, **kwargs):
    return sample(*args, **kwargs).options(gradient=False)


BOXES, SCORES = random_boxes(20), uniform(20, seed=3)
# The first two overlap by exactly one half; the third has its corners swapped; the last is flat.
TIED = np.array([[0, 0, 2, 2], [0, 0, 2, 1], [2, 2, 0, 0], [1, 1, 1, 3]], "float32")
RAW = {"boxes": BOXES, "scores": SCORES, "max_output_size": 15, "iou_threshold": 0.3}
OUTLINES = np.array(
    [[[0.1, 0.2, 0.8, 0.9], [-0.5, 0.4, 0.5, 1.5], [0.9, 0, 0.1, 1], [2, 0, 3, 1]]], "float32"
)
OBJECT = np.array([[[0.2, 0.3, 0.7, 0.9]]], "float32")

SAMPLES = [
    sample("image.non_max_suppression", BOXES, SCORES, 20, 0.3),
    sample("image.non_max_suppression", BOXES, SCORES, np.int32(3), 0.5, 0.4),
    sample("image.non_max_suppression", TIED, np.ones(4, "float32"), 4),
    sample("image.non_max_suppression", BOXES[:0], SCORES[:0], 4),
    rejects("image.non_max_suppression", BOXES, SCORES[:3], 4),
    rejects("image.non_max_suppression", BOXES, SCORES, 4, 1.5),
    sample("raw_ops.NonMaxSuppression", **RAW),
    sample("raw_ops.NonMaxSuppressionV2", **RAW),
    sample("raw_ops.NonMaxSuppressionV4", **RAW, score_threshold=0.2, pad_to_max_output_size=True),
    values_only("image.non_max_suppression_with_scores", BOXES, SCORES, 20, 0.3),
    values_only("image.non_max_suppression_with_scores", BOXES, SCORES, 20, 0.3, 0.2, 0.5),
    sample("image.non_max_suppression_overlaps", uniform(8, 8), SCORES[:8], 8, 0.7, 0.1),
    rejects("image.non_max_suppression_overlaps", uniform(8, 7), SCORES[:8], 8),
    values_only("image.non_max_suppression_padded", BOXES, SCORES, 15, 0.3, 0.1),
    values_only(
        "image.non_max_suppression_padded",
        TIED[:2],
        np.ones(2, "float32"),
        4,
        pad_to_max_output_size=True,
    ),
    values_only(
        "image.non_max_suppression_padded",
        random_boxes(2, 9),
        uniform(2, 9),
        7,
        0.3,
        pad_to_max_output_size=True,
    ),
    values_only(
        "image.combined_non_max_suppression", random_boxes(2, 9, 1), uniform(2, 9, 3), 2, 8, 0.3
    ),
    values_only(
        "image.combined_non_max_suppression",
        random_boxes(1, 9, 2),
        uniform(1, 9, 2),
        3,
        8,
        0.4,
        0.6,
        True,
        False,
    ),
    rejects("image.combined_non_max_suppression", random_boxes(1, 9, 2), uniform(1, 9, 3), 3, 8),
    values_only("image.draw_bounding_boxes", uniform(1, 7, 8, 3), OUTLINES, uniform(3, 4)),
    values_only("image.draw_bounding_boxes", uniform(1, 9, 9, 4), random_boxes(1, 11), None),
    rejects("image.draw_bounding_boxes", uniform(1, 7, 8, 2), OUTLINES, uniform(3, 4)),
    *[
        values_only(
            "image.stateless_sample_distorted_bounding_box", [40, 61, 3], OBJECT, [seed, 2], 0.6
        )
        for seed in range(4)
    ],
    values_only(
        "image.stateless_sample_distorted_bounding_box",
        [50, 9, 1],
        OBJECT[:, :0],
        [1, 2],
        0.1,
        [0.5, 2],
        [0.1, 0.4],
        10,
        True,
    ),
    # Only a crop of the whole image has enough area, so the result does not depend on the stream.
    values_only("image.sample_distorted_bounding_box", [8, 8, 3], OBJECT, area_range=[1, 1]),
    rejects("image.sample_distorted_bounding_box", [8, 8, 3], OBJECT[:, :0]),
    rejects("image.sample_distorted_bounding_box", [8, 8, 3], OBJECT * 2),
]
