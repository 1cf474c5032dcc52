"""Non-max suppression: keeping the best boxes and dropping those that overlap them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Rule, define, no_gradient
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.native import box_routines

# The overlap of one box, given by its index, with each of some others.
Overlap = Callable[[int, Array], Array]

_HALF_OR_FLOAT = "float16 | float32 = float32"
_TYPES = f"T: {_HALF_OR_FLOAT}; T_threshold: {_HALF_OR_FLOAT}"
_PADDED = "pad_to_max_output_size: bool = False"


def _measured(boxes: Array) -> Array:
    """Rows for the low corners, the high corners and the areas."""
    corners = boxes.astype(np.float32).T.reshape(2, 2, len(boxes))
    low, high = np.minimum(*corners), np.maximum(*corners)
    return np.vstack([low, high, np.multiply(*(high - low))])


def _intersection_over_union(measured: Array) -> Overlap:
    low, high, areas = measured[:2], measured[2:4], measured[4]

    def overlap(best: int, others: Array) -> Array:
        starts = np.maximum(low.take(others, 1), low[:, best, None])
        sides = np.maximum(np.minimum(high.take(others, 1), high[:, best, None]) - starts, 0)
        shared = sides[0] * sides[1]
        return np.where(shared > 0, shared / (areas[best] + areas[others] - shared), 0)

    return overlap


def _select(
    overlap: Overlap, scores: Array, limit: Any, most: Any, least_score: Any, sigma: Any = 0
) -> tuple[Array, Array]:
    """The indices and scores of the boxes kept. With `sigma`, an overlap only lowers a score."""
    if limit < 0:
        raise ValueError(f"The number of boxes to keep must not be negative, but is {limit}")
    if sigma < 0:
        raise ValueError(f"`soft_nms_sigma` must not be negative, but is {sigma}")
    left = np.flatnonzero(scores > least_score)
    current = scores[left].astype(np.float32)
    kept: list[int] = []
    kept_scores = []
    while left.size and len(kept) < limit:
        best = current.argmax()
        kept.append(left[best])
        kept_scores.append(current[best])
        overlaps = overlap(left[best], left)
        if sigma:
            current = current * np.exp(np.float32(-0.5 / sigma) * overlaps * overlaps)
        stays = current > least_score if sigma else ~(overlaps > most)
        stays[best] = False
        left, current = left[stays], current[stays]
    return np.array(kept, np.int32), np.array(kept_scores, scores.dtype)


def _select_boxes(
    boxes: Array, scores: Array, limit: Any, most: Any, least_score: Any = -np.inf, sigma: Any = 0
) -> tuple[Array, Array]:
    if not 0 <= most <= 1:
        raise ValueError(f"`iou_threshold` must be in [0, 1], but is {most}")
    measured = _measured(boxes)
    if limit >= 0 and not sigma:
        native = box_routines()
        if (kept := native.suppress(measured, scores, int(limit), most, least_score)) is not None:
            return kept, scores[kept]
    return _select(_intersection_over_union(measured), scores, limit, most, least_score, sigma)


def _check_scalars(facts: Sequence[Fact]) -> None:
    for fact in facts:
        rules.with_rank(fact, 0, "each size and threshold")


def _indices_shape(
    boxes: Fact, scores: Fact, *scalars: Fact, pad_to_max_output_size: bool = False
) -> Shape:
    (count,) = rules.with_rank(scores, 1, "scores")
    if not shapes.compatible(boxes.shape, (count, 4)):
        raise ValueError(
            f"`boxes` must have shape {format_shape((count, 4))}, one row for each score, "
            f"but has shape {format_shape(boxes.shape)}"
        )
    _check_scalars(scalars)
    return (
        rules.shape_from_tensor(scalars[0], "max_output_size")
        if pad_to_max_output_size
        else (None,)
    )


def _padded(values: Array, length: Any) -> Array:
    return np.pad(values, [(0, int(length) - len(values))] + [(0, 0)] * (values.ndim - 1))


def _counted(*inputs: Array, pad_to_max_output_size: bool) -> list[Array]:
    """The indices, their scores and their number."""
    results = _select_boxes(*inputs)
    length = inputs[2] if pad_to_max_output_size else len(results[0])
    return [*(_padded(result, length) for result in results), np.array(len(results[0]), np.int32)]


def _counted_shape(*inputs: Fact, pad_to_max_output_size: bool) -> list[Shape]:
    return [_indices_shape(*inputs, pad_to_max_output_size=pad_to_max_output_size)] * 2 + [()]


def _without_scores(rule: Rule) -> Rule:
    return lambda *inputs, pad_to_max_output_size: rule(
        *inputs, pad_to_max_output_size=pad_to_max_output_size
    )[::2]


_define = functools.partial(define, gradient=no_gradient)
_BOXES = "boxes: T, scores: T, max_output_size: int32"
_THRESHOLDS = "iou_threshold: T_threshold, score_threshold: T_threshold"

_define(
    "NonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size: int32 -> selected_indices: int32",
    "iou_threshold: float = 0.5",
    shape=_indices_shape,
    kernel=lambda boxes, scores, limit, *, iou_threshold: _select_boxes(
        boxes, scores, limit, iou_threshold
    )[0],
)

for _version, _thresholds in [("V2", "iou_threshold: T_threshold"), ("V3", _THRESHOLDS)]:
    _define(
        f"NonMaxSuppression{_version}",
        f"{_BOXES}, {_thresholds} -> selected_indices: int32",
        _TYPES,
        shape=_indices_shape,
        kernel=lambda *inputs: _select_boxes(*inputs)[0],
    )

_define(
    "NonMaxSuppressionV4",
    f"{_BOXES}, {_THRESHOLDS} -> selected_indices: int32, valid_outputs: int32",
    f"{_TYPES}; {_PADDED}",
    shape=_without_scores(_counted_shape),
    constants=["max_output_size"],
    kernel=_without_scores(_counted),
)

_define(
    "NonMaxSuppressionV5",
    f"{_BOXES}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T "
    "-> selected_indices: int32, selected_scores: T, valid_outputs: int32",
    f"T: {_HALF_OR_FLOAT}; {_PADDED}",
    shape=_counted_shape,
    constants=["max_output_size"],
    kernel=_counted,
)


def _overlaps_shape(overlaps: Fact, scores: Fact, *scalars: Fact) -> Shape:
    rows, columns = shapes.merge(overlaps.shape, rules.with_rank(scores, 1, "scores") * 2) or ()
    shapes.merge((rows,), (columns,))
    _check_scalars(scalars)
    return (None,)


_define(
    "NonMaxSuppressionWithOverlaps",
    "overlaps: float32, scores: float32, max_output_size: int32, overlap_threshold: float32, "
    "score_threshold: float32 -> selected_indices: int32",
    shape=_overlaps_shape,
    kernel=lambda overlaps, *rest: _select(lambda best, others: overlaps[others, best], *rest)[0],
)


def _detection_count(per_class: Any, total: Any, classes: Any, pad_per_class: bool) -> Any:
    if any(size is not None and size <= 0 for size in (per_class, total)):
        raise ValueError(f"The sizes per class and in all must be positive: {per_class}, {total}")
    if not pad_per_class:
        return total
    return None if None in (per_class, total, classes) else min(total, per_class * classes)


def _combined_shape(boxes: Fact, scores: Fact, *scalars: Fact, pad_per_class: bool) -> list[Shape]:
    batch, count, classes = rules.with_rank(scores, 3, "scores")
    batch, _, sets, _ = shapes.merge(boxes.shape, (batch, count, None, 4)) or ()
    if classes is not None and sets not in (1, classes, None):
        raise ValueError(
            f"Each place must have 1 box, or one for each of {classes} classes: {sets}"
        )
    _check_scalars(scalars)
    size = _detection_count(scalars[0].scalar(), scalars[1].scalar(), classes, pad_per_class)
    return [(batch, size, 4), (batch, size), (batch, size), (batch,)]


def _combined(
    boxes: Array,
    scores: Array,
    per_class: Array,
    total: Array,
    *thresholds: Array,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[Array]:
    batch, count, classes = scores.shape
    size = _detection_count(int(per_class), int(total), classes, pad_per_class)
    boxes = np.broadcast_to(boxes, (batch, count, classes, 4))
    # Four coordinates, the score and the class.
    found, counts = np.zeros((batch, size, 6), np.float32), np.zeros(batch, np.int32)
    for image in range(batch):
        kept = np.zeros((classes, count), bool)
        for label in range(classes):
            candidates = boxes[image, :, label], scores[image, :, label]
            kept[label, _select_boxes(*candidates, per_class, *thresholds)[0]] = True
        labels, places = np.nonzero(kept)
        rows = np.column_stack(
            [boxes[image, places, labels], scores[image, places, labels], labels]
        )
        best = rows[np.argsort(-rows[:, 4], kind="stable")[:size]]
        found[image, : len(best)], counts[image] = best, len(best)
    corners = found[..., :4].clip(0, 1) if clip_boxes else found[..., :4]
    return [corners, found[..., 4], found[..., 5], counts]


_define(
    "CombinedNonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size_per_class: int32, max_total_size: int32, "
    "iou_threshold: float32, score_threshold: float32 -> nmsed_boxes: float32, "
    "nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32",
    "pad_per_class: bool = False; clip_boxes: bool = True",
    shape=_combined_shape,
    constants=["max_output_size_per_class", "max_total_size"],
    kernel=_combined,
)
