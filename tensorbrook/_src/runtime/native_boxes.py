"""Runs a detector's ops natively. The number of boxes depends on the image, so no plan would recur.

Each function gives None where NumPy should do it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorbrook._src.compiler.cpu import box_kernels
from tensorbrook._src.core.facts import Array
from tensorbrook._src.runtime.routines import Routine

# What NumPy takes.
_SECONDS_PER_OUTPUT, _SECONDS_PER_BOX = 3e-8, 2e-6
_CROP = Routine(box_kernels.emit_crop, len(box_kernels.CROP_PARAMETERS))
_SUPPRESS = Routine(box_kernels.emit_suppress, len(box_kernels.SUPPRESS_PARAMETERS))


def crop(
    images: Array, owners: Array, rows: Sequence[Array], columns: Sequence[Array], fill: float
) -> Array | None:
    """`rows` and `columns` have two indices, a weight, and whether that is inside the image."""
    _, image_height, image_width, channels = images.shape
    shape = len(owners), rows[0].shape[1], columns[0].shape[2], channels
    if images.dtype != np.float32 or 0 in shape:
        return None
    routine = _CROP.if_worthwhile(int(np.prod(shape)) * _SECONDS_PER_OUTPUT)
    if routine is None:
        return None

    def tables(line: Sequence[Array], first: Array | int, stride: int) -> list[Array]:
        low, high, weights, inside = line[:4]
        offsets = np.stack([np.where(inside, first + low, -1), first + high], -1) * stride
        return [offsets.astype(np.int64), np.ascontiguousarray(weights, np.float32)]

    crops = np.empty(shape, np.float32)
    arrays = [np.ascontiguousarray(images), crops]
    arrays += tables(rows, owners.astype(np.int64) * image_height, image_width * channels)
    arrays += *tables(columns, 0, channels), np.array(fill, np.float32)
    routine(*(array.ctypes.data for array in arrays), *shape)
    return crops


def suppress(boxes: Array, scores: Array, limit: int, most: float, least: float) -> Array | None:
    """The indices of the boxes kept. `boxes` has a row for each of a box's fields."""
    routine = _SUPPRESS.if_worthwhile(len(scores) * _SECONDS_PER_BOX)
    if routine is None:
        return None
    candidates = np.flatnonzero(scores > least)
    order = candidates[np.argsort(-scores[candidates], kind="stable")].astype(np.int64)
    arrays = np.ascontiguousarray(boxes.T), order, np.array(most, np.float32)
    count = routine(*(array.ctypes.data for array in arrays), len(order), limit)
    return order[:count].astype(np.int32)
