"""tf.sparse as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.sparse import *

    # isort: split
    import tensorbrook as v2
    import tensorbrook._src.compat.graph_mode as _graph_mode
    import tensorbrook._src.compat.v1.structured as _structured

    add = _structured.sparse_add
    concat = _structured.sparse_concat
    matmul = v2.sparse.sparse_dense_matmul
    merge = _structured.sparse_merge
    placeholder = _graph_mode.sparse_placeholder
    reduce_max = _structured.sparse_reduce_max
    reduce_max_sparse = _structured.sparse_reduce_max_sparse
    reduce_sum = _structured.sparse_reduce_sum
    reduce_sum_sparse = _structured.sparse_reduce_sum_sparse
    segment_mean = _structured.sparse_segment_mean
    segment_sqrt_n = _structured.sparse_segment_sqrt_n
    segment_sum = _structured.sparse_segment_sum
    split = _structured.sparse_split
    del map_values, sampled_addmm

__getattr__, __dir__ = lazy_exports(__name__)
