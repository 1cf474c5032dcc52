"""Sums, products and reductions of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.linalg.products import matrix_transpose
from tensorbrook._src.library.sparse.conversion import parts_of, sparse_like, to_dense
from tensorbrook._src.library.sparse.layout import retain, wrap_axes
from tensorbrook._src.library.vectors import (
    count_by,
    distinct_rows,
    extent,
    join,
    known_rank,
    log_softmax_by_group,
    nonzero,
    require,
    require_equal,
    take,
)
from tensorbrook._src.ops.building import cast, conj, shape_of


def _combine(function: Callable[..., Tensor], a: Any, b: Any) -> tuple[SparseTensor, Tensor]:
    """Applies a function wherever either tensor has an entry. Also tells where both have one."""
    (a_indices, a_values, a_shape), (b_indices, b_values, b_shape) = parts_of(a), parts_of(b)
    require_equal(a_shape, b_shape, "The two sparse tensors must have the same shape")
    indices, ids = distinct_rows(join(a_indices, b_indices))
    count, first = extent(indices), extent(a_values)
    values = function(
        ops.UnsortedSegmentSum(a_values, ids[:first], count),
        ops.UnsortedSegmentSum(b_values, ids[first:], count),
    )
    return sparse_like(a, indices, values), count_by(ids, count, dtypes.int32) > 1


@api
def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """The sum: sparse if both are, and then without sums of magnitude under `threshold`."""
    if isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        total, is_shared = _combine(ops.AddV2, a, b)
        is_small = abs(total.values) < convert(threshold, a.dtype.real_dtype)
        return retain(total, ~(is_shared & is_small))
    sparse, dense = (b, a) if isinstance(b, SparseTensor) else (a, b)
    indices, values, dense_shape = parts_of(sparse)
    dense = convert(dense, hint=values.dtype)
    require_equal(dense_shape, shape_of(dense), "The two tensors must have the same shape")
    return ops.TensorScatterAdd(dense, indices, values)


@api
def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The elementwise maximum of two sparse tensors of one shape."""
    return _combine(ops.Maximum, sp_a, sp_b)[0]


@api
def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The elementwise minimum of two sparse tensors of one shape."""
    return _combine(ops.Minimum, sp_a, sp_b)[0]


def _reduce(
    by_segment: Callable[..., Tensor], sparse: Any, axis: Any, keepdims: Any, is_sparse: bool
) -> Any:
    indices, values, dense_shape = parts_of(sparse)
    rank = extent(dense_shape)
    if axis is None:
        is_kept = ops.ZerosLike(dense_shape)
    else:
        is_kept = cast(count_by(wrap_axes(axis, rank), rank, dtypes.int64) < 1, dtypes.int64)
    if keepdims:
        indices, dense_shape = indices * is_kept, dense_shape * is_kept + 1 - is_kept
    else:
        kept = nonzero(is_kept)
        indices, dense_shape = ops.GatherV2(indices, kept, 1), take(dense_shape, kept)
    indices, ids = distinct_rows(indices)
    result = SparseTensor(indices, by_segment(values, ids, extent(indices)), dense_shape)
    if is_sparse:
        return result
    dense = to_dense(result, validate_indices=False)
    known = SparseTensor(*parts_of(sparse)).shape._dims
    axes = None if axis is None else static_value(convert(axis))
    if known is not None and (axis is None or axes is not None):
        reduced = range(len(known)) if axes is None else axes.ravel() % max(1, len(known))
        dims = [(i, 1 if i in reduced else size) for i, size in enumerate(known)]
        dense.set_shape([size for i, size in dims if keepdims or i not in reduced])
    return dense


@api
def reduce_sum(
    sp_input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The sum of the entries along the given axes, or along all."""
    return _reduce(ops.UnsortedSegmentSum, sp_input, axis, keepdims, output_is_sparse)


@api
def reduce_max(
    sp_input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The largest entry along the given axes. Elements that have no entry do not count."""
    return _reduce(ops.UnsortedSegmentMax, sp_input, axis, keepdims, output_is_sparse)


@api
def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """Softmax over the entries of each innermost row."""
    indices, values, dense_shape = parts_of(sp_input)
    require(extent(dense_shape) >= 2, "A sparse softmax needs at least two dimensions")
    rows, ids = distinct_rows(indices[:, :-1])
    return sparse_like(sp_input, indices, ops.Exp(log_softmax_by_group(values, ids, extent(rows))))


@api
def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The product of two matrices, of which either one is sparse and the other dense."""
    if isinstance(b, SparseTensor):
        product = ops.SparseTensorDenseMatMul(
            *parts_of(b), sp_a, adjoint_a=not adjoint_b, adjoint_b=not adjoint_a
        )
        return conj(matrix_transpose(product))
    return ops.SparseTensorDenseMatMul(*parts_of(sp_a), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


@api
def sampled_addmm(
    indices: Any,
    values: Any,
    dense_shape: Any,
    mat1: Any,
    mat2: Any,
    beta: Any = 1.0,
    alpha: Any = 1.0,
    output_type: Any = dtypes.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """`alpha * mat1 @ mat2 + beta * values`, computed only at the (row, column) `indices`."""
    dtype = dtypes.as_dtype(output_type)
    indices, dense_shape = convert(indices), convert(dense_shape)
    values, mat1, mat2 = (cast(convert(x, hint=dtype), dtype) for x in (values, mat1, mat2))
    product_shape = ops.Pack([extent(mat1, -2), extent(mat2, -1)])
    require_equal(product_shape, dense_shape, "`dense_shape` must be the shape of the product")
    batch_dims = known_rank(mat1, "to sample its product") - 2
    rows, columns = (
        ops.GatherV2(matrix, indices[..., side], batch_dims, batch_dims=batch_dims)
        for side, matrix in enumerate([mat1, matrix_transpose(mat2)])
    )
    return indices, alpha * ops.Sum(rows * columns, -1) + beta * values, dense_shape


def _by_segment(
    op_name: str, data: Any, indices: Any, segment_ids: Any, count: Any, sparse_gradient: bool
) -> Tensor:
    op = getattr(ops, op_name if count is None else f"{op_name}WithNumSegments")
    counts = [] if count is None else [count]
    return convert(op(data, indices, segment_ids, *counts, sparse_gradient=sparse_gradient))


@api
def segment_sum(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Picks the rows `indices` of `data`, and sums those of each segment."""
    return _by_segment(
        "SparseSegmentSum", data, indices, segment_ids, num_segments, sparse_gradient
    )


@api
def segment_mean(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Picks the rows `indices` of `data`, and averages those of each segment."""
    return _by_segment(
        "SparseSegmentMean", data, indices, segment_ids, num_segments, sparse_gradient
    )


@api
def segment_sqrt_n(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """As `segment_sum`, with each sum divided by the square root of its segment's size."""
    return _by_segment(
        "SparseSegmentSqrtN", data, indices, segment_ids, num_segments, sparse_gradient
    )
