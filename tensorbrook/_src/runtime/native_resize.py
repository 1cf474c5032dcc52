"""Runs bilinear resizing natively. Decoded photographs differ in size, so no plan would recur."""

from __future__ import annotations

import functools

import numpy as np

from tensorbrook._src.compiler.cpu import resize_kernel
from tensorbrook._src.core.facts import Array
from tensorbrook._src.ops.image_filters import Taps
from tensorbrook._src.runtime.routines import Routine

_SECONDS_PER_OUTPUT = 2e-8  # What NumPy takes.
_ROUTINES = {
    np.dtype(name): Routine(
        functools.partial(resize_kernel.emit_resize, element), len(resize_kernel.PARAMETERS)
    )
    for name, element in [("uint8", "i8"), ("float32", "float")]
}


def bilinear(images: Array, rows: Taps, columns: Taps) -> Array | None:
    """None where NumPy should do it."""
    count, _, width, channels = images.shape
    size = len(rows.indices), len(columns.indices)
    routine = _ROUTINES.get(images.dtype)
    seconds = count * size[0] * size[1] * channels * _SECONDS_PER_OUTPUT
    if routine is None or not images.size or (resize := routine.if_worthwhile(seconds)) is None:
        return None
    images, results = np.ascontiguousarray(images), np.empty((count, *size, channels), np.float32)
    scratch = np.zeros((2 * size[1] + width) * channels + 3 * resize_kernel.PIXEL_LANES, np.float32)
    tables = [
        table.tobytes()
        for taps in (rows, columns)
        for table in (
            np.asarray(taps.indices, np.int64),
            np.asarray(taps.weights[:, 1], np.float32),
        )
    ]
    for image, result in zip(images, results, strict=True):
        addresses = image.ctypes.data, result.ctypes.data, scratch.ctypes.data
        resize(*addresses, *tables, width, channels, *size)
    return results
