"""Trading an image's resolution for channels, and back."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def space_to_depth(
    input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Turns each square block of pixels into one pixel that has all of their channels."""
    return ops.SpaceToDepth(input, block_size=block_size, data_format=data_format)


@api
def depth_to_space(
    input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Spreads each pixel's channels over a square block of pixels."""
    return ops.DepthToSpace(input, block_size=block_size, data_format=data_format)
