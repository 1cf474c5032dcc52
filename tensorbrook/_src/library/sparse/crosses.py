"""Feature crosses as sparse tensors."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.library.ragged import crosses
from tensorbrook._src.library.ragged.conversion import sparse_parts


@api
def cross(inputs: Any, name: str | None = None, separator: Any = None) -> SparseTensor:
    """Each combination of the items in a row of dense or sparse matrices, joined as a string."""
    separator = crosses.SEPARATOR if separator is None else separator
    return SparseTensor(*sparse_parts(crosses.joined(inputs, separator)))


@api
def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """The hash, modulo any `num_buckets`, of each combination of the items in a row."""
    return SparseTensor(*sparse_parts(crosses.cross_hashed(inputs, num_buckets, hash_key)))
