"""Top-level names for sparse and ragged tensors, strings, sets and tables."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import (
        lookup as lookup,
        ragged as ragged,
        sets as sets,
        sparse as sparse,
        strings as strings,
    )
    from tensorbrook._src.core.sparse_tensor import (
        SparseTensor as SparseTensor,
        SparseTensorSpec as SparseTensorSpec,
    )
    from tensorbrook._src.library.ragged.creation import (
        ragged_fill_empty_rows as ragged_fill_empty_rows,
        ragged_fill_empty_rows_grad as ragged_fill_empty_rows_grad,
    )
    from tensorbrook._src.library.ragged.tensor import (
        RaggedTensor as RaggedTensor,
        RaggedTensorSpec as RaggedTensorSpec,
    )
    from tensorbrook._src.library.sparse.sets import (
        edit_distance as edit_distance,
    )
    from tensorbrook._src.library.strings.elementwise import (
        as_string as as_string,
        fingerprint as fingerprint,
    )

__getattr__, __dir__ = lazy_exports(__name__)
