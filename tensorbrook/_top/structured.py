"""Top-level names for sparse and ragged tensors, strings, sets and tables."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.sparse_tensor import (
        SparseTensor as SparseTensor,
        SparseTensorSpec as SparseTensorSpec,
    )

__getattr__, __dir__ = lazy_exports(__name__)
