"""Moving blocks of space into the batch or the channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """Pads the spatial axes, then gives each position in a block a batch of its own."""
    return ops.SpaceToBatchND(input, block_shape, paddings)


@api
def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """Interleaves batches into blocks of space, then crops: the inverse of `space_to_batch`."""
    if isinstance(block_shape, int):
        block_shape = [block_shape] * 2
    return ops.BatchToSpaceND(input, block_shape, crops)


@api
def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings that make a shape divisible into blocks, and the crops that undo the extra."""
    extents, blocks = convert(input_shape, dtypes.int32), convert(block_shape, dtypes.int32)
    (count,) = blocks.shape.merge_with([None]).merge_with(extents.shape)
    zeros = ops.ZerosLike(blocks)
    before = after = zeros
    if base_paddings is not None:
        base = convert(base_paddings, dtypes.int32)
        base.shape.merge_with([count, 2])
        before, after = ops.Unpack.many(base, num=2, axis=1)
    extra = -(extents + before + after) % blocks
    return ops.Pack([before, after + extra], axis=1), ops.Pack([zeros, extra], axis=1)


@api
def extract_volume_patches(
    input: Any, ksizes: Sequence[int], strides: Sequence[int], padding: str, name: str | None = None
) -> Tensor:
    """Each window of a batch of volumes, flattened into the channels."""
    return ops.ExtractVolumePatches(
        input, ksizes=tuple(ksizes), strides=tuple(strides), padding=padding
    )
