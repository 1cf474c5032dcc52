"""Reductions along ragged dimensions, and the functions that are built on them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.math import reductions as dense
from tensorbrook._src.library.ragged import rows
from tensorbrook._src.library.ragged.conversion import to_dense
from tensorbrook._src.library.ragged.joining import flatten_alike
from tensorbrook._src.library.ragged.row_partition import from_lengths
from tensorbrook._src.library.ragged.tensor import (
    RaggedTensor,
    as_ragged_or_dense,
    flat_values_of,
    is_ragged,
    partitioned,
    partitions_of,
)
from tensorbrook._src.library.vectors import (
    as_positions,
    distinct_rows,
    extent,
    known_rank,
    log_softmax_by_group,
    positive_axis,
    take,
)
from tensorbrook._src.ops.building import cast

# From dense values, the segment of each and the number of segments, to one value for each segment.
SegmentFunction = Callable[[Tensor, Tensor, Tensor], Tensor]


def on_flat_values(function: Callable[[Tensor], Tensor], x: Any) -> Any:
    return partitioned(function(flat_values_of(x)), *partitions_of(x))


def _aggregate(combine: SegmentFunction, data: Any, ids: Tensor, count: Tensor) -> Any:
    """Combines the rows of each segment. Ragged rows are combined position by position."""
    if not is_ragged(data):
        return combine(data, ids, count)
    partition = data._row_partition
    longest = ops.UnsortedSegmentMax(partition.row_lengths(), ids, count)
    result = from_lengths(ops.Maximum(longest, 0))
    starts = take(take(result.row_starts(), ids), partition.value_rowids())
    inner_ids = starts + partition.offsets_in_rows()
    return partitioned(_aggregate(combine, data.values, inner_ids, result.nvals()), result)


def by_segment(combine: SegmentFunction, data: Any, segment_ids: Any, num_segments: Any) -> Any:
    data, ids = as_ragged_or_dense(data), as_ragged_or_dense(segment_ids)
    depth = known_rank(ids, "to take it as segment ids") - 1
    data, ids = flatten_alike(data, ids, depth, "`data` and `segment_ids`")
    return _aggregate(combine, data, ids, as_positions(num_segments))


def _reduce_axis(of_dense: Callable[..., Any], combine: SegmentFunction, x: Any, axis: int) -> Any:
    if not is_ragged(x):
        return of_dense(x, axis)
    if axis == 0:
        return _aggregate(combine, x, ops.ZerosLike(x.row_starts()), convert(1)).values
    if axis == 1:
        return _aggregate(combine, x.values, x.value_rowids(), x.nrows())
    return x.with_values(_reduce_axis(of_dense, combine, x.values, axis - 1))


def reduce(
    of_dense: Callable[..., Any], combine: SegmentFunction, x: Any, axis: Any, keepdims: Any
) -> Any:
    """Reduces with `of_dense(x, axis)` along dense dimensions, and `combine` along the others."""
    if axis is None:
        total = of_dense(x.flat_values, None)
        return ops.Reshape(total, [1] * known_rank(x, "to keep it")) if keepdims else total
    known = static_value(as_positions(axis))
    if known is None:
        raise ValueError("To reduce a RaggedTensor, `axis` must be known while tracing.")
    axes = {positive_axis(each, x.shape.rank) for each in known.ravel().tolist()}
    for each in sorted(axes, reverse=True):
        x = _reduce_axis(of_dense, combine, x, each)
    return functools.reduce(rows.expand_dims, sorted(axes), x) if keepdims else x


def _reduction(of_dense: Callable[..., Any], op_name: str) -> Callable[..., Any]:
    def function(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
        return reduce(of_dense, getattr(ops, op_name), input_tensor, axis, keepdims)

    return function


reduce_sum = _reduction(dense.reduce_sum, "UnsortedSegmentSum")
reduce_prod = _reduction(dense.reduce_prod, "UnsortedSegmentProd")
reduce_max = _reduction(dense.reduce_max, "UnsortedSegmentMax")
reduce_min = _reduction(dense.reduce_min, "UnsortedSegmentMin")


def _cast(x: Any, dtype: dtypes.DType) -> Any:
    return on_flat_values(lambda values: cast(values, dtype), x)


def _divide(totals: Any, counts: Any) -> Any:
    return on_flat_values(lambda values: values / flat_values_of(counts), totals)


def reduce_mean(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    ones = on_flat_values(ops.OnesLike, input_tensor)
    return _divide(reduce_sum(input_tensor, axis, keepdims), reduce_sum(ones, axis, keepdims))


def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    dtype = input_tensor.dtype
    if dtype.is_complex:
        raise ValueError("The variance of a complex RaggedTensor is not supported.")
    # Means along an outer axis do not broadcast back to ragged rows, so the variance is a
    # difference of two means, for which single precision is too little.
    wide = _cast(input_tensor, dtypes.float64)
    mean = flat_values_of(reduce_mean(wide, axis, keepdims))
    variance = on_flat_values(
        lambda mean_square: ops.Maximum(mean_square - mean * mean, 0),
        reduce_mean(wide * wide, axis, keepdims),
    )
    return _cast(variance, dtype) if dtype.is_floating else variance


def reduce_std(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return on_flat_values(ops.Sqrt, reduce_variance(input_tensor, axis, keepdims))


def moments(x: Any, axes: Any, shift: Any = None, keepdims: Any = False) -> tuple[Any, Any]:
    return reduce_mean(x, axes, keepdims), reduce_variance(x, axes, keepdims)


def _segment_logsumexp(values: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    largest = ops.StopGradient(ops.UnsortedSegmentMax(values, ids, count))
    shift = ops.SelectV2(ops.IsFinite(largest), largest, 0)
    return ops.Log(ops.UnsortedSegmentSum(ops.Exp(values - take(shift, ids)), ids, count)) + shift


def reduce_logsumexp(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return reduce(dense.reduce_logsumexp, _segment_logsumexp, input_tensor, axis, keepdims)


def reduce_all(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return _cast(reduce_prod(_cast(input_tensor, dtypes.int32), axis, keepdims), dtypes.bool)


def reduce_any(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return _cast(reduce_sum(_cast(input_tensor, dtypes.int64), axis, keepdims), dtypes.bool)


def segment_mean(values: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    sizes = ops.UnsortedSegmentSum(ops.OnesLike(values), ids, count)
    return ops.UnsortedSegmentSum(values, ids, count) / sizes


def segment_sqrt_n(values: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    sizes = ops.UnsortedSegmentSum(ops.OnesLike(values), ids, count)
    return ops.UnsortedSegmentSum(values, ids, count) / ops.Sqrt(sizes)


def _groups_along(x: RaggedTensor, axis: int) -> tuple[Tensor, Tensor]:
    """Numbers the flat values so that those that differ only along `axis` share a number."""
    if axis == x.ragged_rank:
        last = x._partitions[-1]
        return last.value_rowids(), last.nrows()
    others = [column for column in range(x.ragged_rank + 1) if column != axis]
    places = cast(rows.coordinates(x), dtypes.int64)
    distinct, ids = distinct_rows(ops.GatherV2(places, others, 1))
    return ids, extent(distinct)


def normalize(of_dense: Callable[..., Any], is_log: bool, logits: Any, axis: Any = None) -> Any:
    """Softmax, or its logarithm, over the values that there are."""
    axis = positive_axis(-1 if axis is None else axis, logits.shape.rank)
    if axis > logits.ragged_rank:
        return logits.with_flat_values(of_dense(logits.flat_values, axis - logits.ragged_rank))
    result = log_softmax_by_group(logits.flat_values, *_groups_along(logits, axis))
    return logits.with_flat_values(result if is_log else ops.Exp(result))


def cumsum(x: RaggedTensor, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Any:
    axis = positive_axis(axis, x.shape.rank)
    scan = functools.partial(ops.Cumsum, exclusive=exclusive, reverse=reverse)
    if axis > x.ragged_rank:
        return x.with_flat_values(scan(x.flat_values, axis - x.ragged_rank))
    if axis > 1:
        return x.with_values(cumsum(x.values, axis - 1, exclusive, reverse))
    totals = ops.GatherNd(scan(to_dense(x), axis), rows.coordinates(x))
    totals.set_shape(x.flat_values.shape)
    return x.with_flat_values(totals)
