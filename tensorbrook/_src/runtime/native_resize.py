"""Runs bilinear resizing natively. Decoded photographs differ in size, so no plan would recur."""

from __future__ import annotations

import functools

import numpy as np

from tensorbrook._src.compiler.cpu import resize_kernel
from tensorbrook._src.core.facts import Array
from tensorbrook._src.runtime.routines import Routine

_SECONDS_PER_OUTPUT = 2e-8  # What NumPy takes.
_ROUTINES = {
    np.dtype(name): Routine(
        functools.partial(resize_kernel.emit_resize, element), len(resize_kernel.PARAMETERS)
    )
    for name, element in [("uint8", "i8"), ("float32", "float")]
}


def bilinear(images: Array, size: list[int], align_corners: bool, half_pixel: bool) -> Array | None:
    """None where NumPy should do it."""
    count, *shape = images.shape
    routine, outputs = _ROUTINES.get(images.dtype), size[0] * size[1] * shape[2]
    resize = routine.if_worthwhile(count * outputs * _SECONDS_PER_OUTPUT) if routine else None
    if resize is None or not images.size:
        return None
    images, results = np.ascontiguousarray(images), np.empty((count, *size, shape[2]), np.float32)
    lines = np.zeros(
        (2 * size[1] + shape[1]) * shape[2] + 3 * resize_kernel.PIXEL_LANES, np.float32
    )
    table = np.empty(3 * size[1], np.int64)
    image, result, *scratch = (array.ctypes.data for array in (images, results, lines, table))
    for index in range(count):
        places = image + index * (images.nbytes // count), result + index * outputs * 4
        resize(*places, *scratch, *shape, *size, align_corners, half_pixel)
    return results
