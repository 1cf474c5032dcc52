"""Older names of functions that rearrange tensors."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.tensors import (
        batch_to_space_nd as batch_to_space_nd,
        gather_nd as gather_nd,
    )

    reshape = v2.reshape
    reverse = v2.reverse
    roll = v2.roll
    scatter_nd = v2.scatter_nd
    space_to_batch_nd = v2.space_to_batch
    tile = v2.tile

__getattr__, __dir__ = lazy_exports(__name__)
