"""Checks and conversions that the image functions share."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims, rank_of
from tensorbrook._src.ops import building


def as_image(value: Any, any_batch: bool = False) -> Tensor:
    """One image, or a batch: the last three axes are the height, the width and the channels."""
    image = convert(value)
    rank, wanted = building.rank(image), "at least 3" if any_batch else "3 or 4"
    fits = rank >= 3 if any_batch else (rank >= 3) & (rank <= 4)
    require(fits, f"An image must have {wanted} dimensions, but has shape {image.shape}.")
    if 0 in (dims(image) or ())[-3:]:
        raise ValueError(f"An image must have pixels and channels, but has shape {image.shape}.")
    return image


def height_and_width(image: Tensor) -> tuple[Any, Any]:
    """Each is a Python integer if it is static, else a tensor."""
    return building.extent(image, -3), building.extent(image, -2)


def require(holds: Any, message: str) -> None:
    """A false Python condition raises ValueError; a false tensor, InvalidArgumentError."""
    if isinstance(holds, Tensor):
        ops.Assert.many(holds, [message])
    elif not holds:
        raise ValueError(message)


def as_scalar(value: Any) -> Any:
    """A Python integer as it is, and any other integer as an int32 tensor."""
    return (
        building.cast(convert(value), dtypes.int32)
        if is_tensor_like(value)
        else operator.index(value)
    )


def as_number(value: Any, dtype: DType = dtypes.float32) -> Tensor:
    return building.cast(convert(value, hint=dtype), dtype)


def on_batch(function: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Applies a function of a batch of images to any number of leading axes."""
    rank = rank_of(images)
    if rank == 4:
        return function(images)
    if rank == 3:
        return ops.Squeeze(function(ops.ExpandDims(images, 0)), squeeze_dims=(0,))
    flat = building.joined([-1], [building.extent(images, axis) for axis in (-3, -2, -1)])
    result = function(ops.Reshape(images, flat))
    return ops.Reshape(
        result, building.joined(building.extents(images, 0, -3), building.extents(result, 1))
    )
