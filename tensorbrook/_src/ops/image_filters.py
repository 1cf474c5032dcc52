"""Resampling one axis of an image: which inputs each output is made of, and their weights.

Positions are computed in float32, since which pixel is nearest can turn on the rounding.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops.arrays import places_in_runs

_ONE = np.float32(1)
# Bicubic resizing rounds each position to this fraction of a pixel.
_CUBIC_STEPS = 1024
_SMALLEST_TOTAL = 1000 * np.finfo(np.float32).tiny


class Taps(NamedTuple):
    """A linear map along one axis. Both arrays have a row for each output.

    An index equal to the input's length stands for a zero, and fills up the shorter rows.
    """

    indices: Array
    weights: Array

    def transposed(self, length: int) -> Taps:
        """The map that takes gradients back to an input of this length."""
        outputs, columns = np.nonzero((self.weights != 0) & (self.indices < length))
        order = np.argsort(self.indices[outputs, columns], kind="stable")
        outputs, columns = outputs[order], columns[order]
        sources = self.indices[outputs, columns]
        places = places_in_runs(sources)
        indices = np.full((length, places.max(initial=0) + 1), len(self.indices))
        weights = np.zeros(indices.shape, np.float32)
        indices[sources, places], weights[sources, places] = outputs, self.weights[outputs, columns]
        return Taps(indices, weights)

    def _margins(self, axis: int) -> list[tuple[int, int]]:
        return [(0, int(other == axis)) for other in range(4)]

    def apply(self, images: Array, axis: int) -> Array:
        if self.indices.max(initial=0) >= images.shape[axis]:
            images = np.pad(images, self._margins(axis))
        trailing = (1,) * (3 - axis)
        terms = (
            images.take(indices, axis) * weights.reshape(-1, *trailing)
            for indices, weights in zip(self.indices.T, self.weights.T, strict=True)
        )
        return functools.reduce(lambda total, term: np.add(total, term, out=total), terms)

    def build(self, images: Tensor, axis: int) -> Tensor:
        """`apply`, in ops."""
        taken = ops.GatherV2(ops.Pad(images, self._margins(axis)), self.indices, axis)
        weights = self.weights.reshape(self.weights.shape + (1,) * (3 - axis))
        return ops.Sum(ops.Mul(taken, weights), axis + 1)


def round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))  # type: ignore[no-any-return]


def _step(length: int, size: int, align_corners: bool) -> np.float32:
    shrink = align_corners and size > 1
    return np.float32(length - shrink) / np.float32(size - shrink)


def _positions(length: int, size: int, align_corners: bool, half_pixel: bool) -> Array:
    outputs, step = np.arange(size, dtype=np.float32), _step(length, size, align_corners)
    return (outputs + 0.5) * step - 0.5 if half_pixel else outputs * step


def nearest(length: int, size: int, align_corners: bool, half_pixel: bool) -> Taps:
    outputs = np.arange(size, dtype=np.float32) + 0.5 * half_pixel
    snap = round_half_away if align_corners else np.floor
    indices = snap(outputs * _step(length, size, align_corners)).astype(np.intp)
    return Taps(indices.clip(0, length - 1)[:, None], np.ones((size, 1), np.float32))


def linear(length: int, size: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = _positions(length, size, align_corners, half_pixel)
    indices = np.column_stack([np.floor(positions), np.ceil(positions)]).astype(np.intp)
    fractions = positions - np.floor(positions)
    return Taps(indices.clip(0, length - 1), np.column_stack([1 - fractions, fractions]))


def _cubic_convolution(x: Array, a: float = -0.5) -> Array:
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _normalized(weights: Array) -> Array:
    totals = weights.sum(axis=1, keepdims=True)
    return np.where(abs(totals) >= _SMALLEST_TOTAL, weights / totals, 0).astype(np.float32)


def cubic(length: int, size: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = _positions(length, size, align_corners, half_pixel)[:, None]
    offsets = np.arange(-1, 3)
    fractions = np.rint((positions - np.floor(positions)) * _CUBIC_STEPS) / _CUBIC_STEPS
    indices = np.floor(positions).astype(np.intp) + offsets
    inside = indices.clip(0, length - 1)
    if not half_pixel:  # The older form repeats the edge, and uses a sharper kernel.
        return Taps(inside, _cubic_convolution(abs(offsets - fractions), -0.75).astype(np.float32))
    weights = _cubic_convolution(abs(offsets - fractions))
    return Taps(inside, _normalized(weights * (inside == indices)))


def area(length: int, size: int, align_corners: bool, half_pixel: bool) -> Taps:
    step = _step(length, size, align_corners)
    edges = np.arange(size + 1, dtype=np.float32)[:, None] * step
    cells = np.floor(edges[:-1]) + np.arange(math.ceil(step) + 1, dtype=np.float32)
    covered = np.minimum(cells + 1, edges[1:]) - np.maximum(cells, edges[:-1])
    indices = np.where(covered > 0, cells.astype(np.intp).clip(0, length - 1), length)
    return Taps(indices, covered.clip(0) / step)


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda x: np.where(x > radius, 0, np.sinc(x) * np.sinc(x / radius))


def _mitchell(x: Array) -> Array:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, near, np.where(x < 2, far, 0))


# By name: how far a kernel reaches, and its weight at each distance.
KERNELS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": (1.5, lambda x: np.where(x < 1.5, np.exp(-2 * x * x), 0)),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, _cubic_convolution),
    "mitchellcubic": (2, _mitchell),
}


def filtered(kernel: str, antialias: bool, length: int, size: int, scale: Any, shift: Any) -> Taps:
    """Scales and then shifts. With `antialias`, the kernel widens as the image shrinks."""
    if not (0 < scale < np.inf and np.isfinite(shift)):
        raise ValueError(f"A scale of {scale} and a translation of {shift} are not valid")
    radius, weigh = KERNELS[kernel.lower()]
    step = _ONE / scale
    width = max(step, _ONE) if antialias else _ONE
    centers = (np.arange(size, dtype=np.float32)[:, None] + 0.5) * step - step * shift
    first = np.ceil(centers - radius * width - 0.5).clip(0, length - 1)
    last = np.floor(centers + radius * width - 0.5).clip(0, length - 1)
    cells = first + np.arange(int((last - first).max(initial=0)) + 1, dtype=np.float32)
    used = (cells <= last) & (centers >= 0) & (centers <= length)
    weights = _normalized(used * weigh(abs((cells + 0.5 - centers) * (_ONE / width))))
    return Taps(np.where(used, cells, length).astype(np.intp), weights)
