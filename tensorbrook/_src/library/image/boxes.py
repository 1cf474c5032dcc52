"""Bounding boxes: suppressing, drawing and sampling them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.arrays.ordering import argsort
from tensorbrook._src.library.image.checks import as_number
from tensorbrook._src.library.random.seeds import seed_attrs
from tensorbrook._src.ops import building


@api
def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, without those that overlap a better one too much."""
    return ops.NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, score_threshold)


@api
def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices and scores of the best boxes. With a sigma, overlapping only lowers a score."""
    indices, kept_scores, _ = ops.NonMaxSuppressionV5.many(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma
    )
    return indices, kept_scores


@api
def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression`, from a square matrix of overlaps in place of boxes."""
    return ops.NonMaxSuppressionWithOverlaps(
        overlaps, scores, max_output_size, overlap_threshold, score_threshold
    )


def _suppress_batch(
    boxes: Tensor, scores: Tensor, size: Any, most: Tensor, least: Tensor
) -> list[Tensor]:
    """For each row of boxes, the indices of those kept, padded with zeros, and their number."""
    order = argsort(scores, direction="DESCENDING")
    # A box with no positive coordinate is padding.
    is_candidate = ops.GatherV2((scores > least) & ops.Any(boxes > 0, -1), order, 1, batch_dims=1)
    # The op returns scores and not indices, so each box is scored by its rank from the end.
    # TensorFlow's kernel, which runs what we export, loses boxes whose scores are negative.
    count = building.extent(scores, 1)
    merits = as_number(ops.Range(count, 0, -1))
    _, kept, _, counts = ops.CombinedNonMaxSuppression.many(
        ops.GatherV2(boxes, order, 1, batch_dims=1)[:, :, None],
        ops.SelectV2(is_candidate, merits, -math.inf)[..., None],
        size,
        size,
        ops.NextAfter(most, 0),  # Here an overlap equal to the threshold suppresses too.
        -math.inf,
    )
    order = ops.Pad(order, [[0, 0], [0, 1]])  # An unused place has the score 0, and points here.
    indices = ops.GatherV2(order, count - building.cast(kept, dtypes.int32), 1, batch_dims=1)
    return [indices, counts]


@api
def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """Suppression over any batch axes: the indices kept, and how many of them are valid.

    The last three arguments are hints about speed, and the result does not depend on them.
    """
    boxes, scores = as_number(boxes), as_number(scores)
    if not pad_to_max_output_size and rank_of(boxes) not in (2, None):
        raise ValueError(
            f"Batched boxes, of shape {boxes.shape}, need pad_to_max_output_size=True."
        )
    size, batch = building.index_value(max_output_size), building.extents(scores, 0, -1)
    rows = [building.extent_product(scores, 0, -1), building.extent(scores, -1)]
    indices, counts = _suppress_batch(
        ops.Reshape(boxes, building.joined(rows, [4])),
        ops.Reshape(scores, building.joined(rows)),
        size,
        as_number(iou_threshold),
        as_number(score_threshold),
    )
    counts = ops.Reshape(counts, building.joined(batch))
    if pad_to_max_output_size:
        return ops.Reshape(indices, building.joined(batch, [size])), counts
    return indices[0, :counts], counts


class CombinedNonMaxSuppression(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


@api
def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> CombinedNonMaxSuppression:
    """Suppresses within each class of each image, and keeps the best of all classes."""
    limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
    return CombinedNonMaxSuppression(
        *ops.CombinedNonMaxSuppression.many(
            boxes, scores, *limits, pad_per_class=pad_per_class, clip_boxes=clip_boxes
        )
    )


@api
def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Tensor:
    """A batch of images with the outlines of their boxes, in each of `colors` in turn."""
    if colors is None:
        return ops.DrawBoundingBoxes(images, boxes)
    return ops.DrawBoundingBoxesV2(images, boxes, colors)


class SampledBox(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _sampled_box(
    op: Any, inputs: Sequence[Any], ratios: Any, areas: Any, **attrs: Any
) -> SampledBox:
    ratios, areas = (None if pair is None else tuple(pair) for pair in (ratios, areas))
    return SampledBox(*op.many(*inputs, aspect_ratio_range=ratios, area_range=areas, **attrs))


@api
def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampledBox:
    """A random crop that covers enough of some box: the arguments of `tf.slice`, and as a box."""
    return _sampled_box(
        ops.SampleDistortedBoundingBoxV2,
        [image_size, bounding_boxes, min_object_covered],
        aspect_ratio_range,
        area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        **(seed_attrs(seed) if seed else {}),
    )


@api
def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampledBox:
    """`sample_distorted_bounding_box`, decided by `seed` alone."""
    return _sampled_box(
        ops.StatelessSampleDistortedBoundingBox,
        [image_size, bounding_boxes, min_object_covered, seed],
        aspect_ratio_range,
        area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
    )
