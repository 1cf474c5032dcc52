"""The provider of `tensor.Algorithms`."""

from tensorbrook._src.library.ragged.broadcasting import elementwise
from tensorbrook._src.library.ragged.conversion import (
    from_dense,
    from_sparse,
    lengths_along,
    sparse_parts,
    to_dense,
)
from tensorbrook._src.library.ragged.rows import merge_dims
from tensorbrook._src.library.ragged.slicing import get_item

__all__ = [
    "elementwise",
    "from_dense",
    "from_sparse",
    "get_item",
    "lengths_along",
    "merge_dims",
    "sparse_parts",
    "to_dense",
]
