"""Each window of an image or a volume, flattened into the channels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, windows


def _sliding(ksizes: tuple[int, ...], *moves: Any) -> windows.Sliding:
    strides, padding, rates = moves
    data_format = "NHWC" if len(ksizes) == 4 else "NDHWC"
    sliding = windows.make_sliding(strides, padding, data_format, rates, ksize=ksizes)
    if sliding.channel_axis is None:
        raise errors.unimplemented("Patches cannot slide over the channels")
    return sliding


def _patches_shape(
    x: Fact, *, ksizes: tuple[int, ...], strides: Any, padding: str, rates: Any = None
) -> Shape:
    sliding = _sliding(ksizes, strides, padding, rates)
    batch, space, channels = sliding.split(x)
    depth = None if channels is None else channels * math.prod(ksizes)
    return sliding.join(batch, sliding.positions(space, sliding.window), depth)


def _patches(
    x: Array, *, ksizes: tuple[int, ...], strides: Any, padding: str, rates: Any = None
) -> Array:
    sliding = _sliding(ksizes, strides, padding, rates)
    view = sliding.windows(x, sliding.window)
    return view.copy().reshape(*view.shape[: x.ndim - 1], x.shape[-1] * math.prod(ksizes))


def _expand_patches(
    x: Tensor, *, ksizes: tuple[int, ...], strides: Any, padding: str, rates: Any = None
) -> Tensor:
    batch, *space, channels = building.extents(x)
    numbers = np.arange(1, math.prod(space) + 1, dtype=np.int32).reshape(1, *space, 1)
    sources = _patches(numbers, ksizes=ksizes, strides=strides, padding=padding, rates=rates)[0]
    pixels = ops.Pad(ops.Reshape(x, [batch, numbers.size, channels]), [[0, 0], [1, 0], [0, 0]])
    shape = [batch, *sources.shape[:-1], sources.shape[-1] * channels]
    return ops.Reshape(ops.GatherV2(pixels, sources, 1), shape)


def _patches_gradient(call: Call, grad: Tensor) -> Tensor:
    """Extracts patches of pixel numbers, to learn where each part of the gradient belongs."""
    (x,) = call.inputs
    batch, channels = building.extent(x, 0), building.extent(x, -1)
    pixels = building.extent_product(x, 1, -1)
    numbers = ops.Range(1, pixels + 1, 1)  # The padding gets 0.
    numbers = ops.Reshape(numbers, building.joined([1], building.extents(x, 1, -1), [1]))
    sources = ops.Reshape(getattr(ops, call.type)(numbers, **windows.window_attrs(call)), [-1])
    parts = ops.Reshape(grad, building.joined([batch, building.extent(sources, 0), channels]))
    total = ops.UnsortedSegmentSum(ops.Transpose(parts, [1, 0, 2]), sources, pixels + 1)
    return building.reshape_like(ops.Transpose(total[1:], [1, 0, 2]), x)


define(
    "ExtractImagePatches",
    "images: T -> patches: T",
    "ksizes: list(int) >= 4; strides: list(int) >= 4; rates: list(int) >= 4; "
    f"T: numbers | bool; {windows.PADDING}",
    shape=_patches_shape,
    kernel=_patches,
    expand=_expand_patches,
    gradient=_patches_gradient,
)

define(
    "ExtractVolumePatches",
    "input: T -> patches: T",
    f"ksizes: list(int) >= 5; strides: list(int) >= 5; T: reals; {windows.PADDING}",
    shape=_patches_shape,
    kernel=_patches,
    expand=_expand_patches,
    gradient=_patches_gradient,
)
