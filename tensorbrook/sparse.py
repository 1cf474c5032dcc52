"""Tensors that list only some of their elements."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.sparse_tensor import (
        SparseTensor as SparseTensor,
    )
    from tensorbrook._src.library.sparse.arithmetic import (
        add as add,
        maximum as maximum,
        minimum as minimum,
        reduce_max as reduce_max,
        reduce_sum as reduce_sum,
        sampled_addmm as sampled_addmm,
        segment_mean as segment_mean,
        segment_sqrt_n as segment_sqrt_n,
        segment_sum as segment_sum,
        softmax as softmax,
        sparse_dense_matmul as sparse_dense_matmul,
    )
    from tensorbrook._src.library.sparse.conversion import (
        eye as eye,
        from_dense as from_dense,
        map_values as map_values,
        to_dense as to_dense,
        to_indicator as to_indicator,
    )
    from tensorbrook._src.library.sparse.counting import (
        bincount as bincount,
    )
    from tensorbrook._src.library.sparse.crosses import cross as cross, cross_hashed as cross_hashed
    from tensorbrook._src.library.sparse.layout import (
        concat as concat,
        expand_dims as expand_dims,
        fill_empty_rows as fill_empty_rows,
        mask as mask,
        reorder as reorder,
        reset_shape as reset_shape,
        reshape as reshape,
        retain as retain,
        slice as slice,
        split as split,
        transpose as transpose,
    )

__getattr__, __dir__ = lazy_exports(__name__)
