"""Reductions over the rows that share a segment id."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import divide_toward_zero
from tensorbrook._src.ops.building import cast, conj
from tensorbrook._src.ops.elementwise import select
from tensorbrook._src.ops.precision import widen, widest_dtype

# Rows of at least this many elements are quicker to sort and merge whole than to scatter singly.
_WIDE_ROW = 16
_FEW_ELEMENTS = 4096


def merge_equal_ids(combine: np.ufunc, rows: Array, ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order, and for each the combination of its rows.

    Rows are merged pairwise, so a sum stays accurate and the rounds are logarithmic in number.
    """
    order = np.argsort(ids, kind="stable")
    distinct, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    merged = widen(rows[order])
    position = np.arange(len(ids)) - np.repeat(starts, counts)
    # The rows that have yet to be merged into an earlier one.
    waiting, step = np.flatnonzero(position), 1
    while waiting.size:
        is_due = position[waiting] & step != 0
        due, waiting = waiting[is_due], waiting[~is_due]
        merged[due - step] = combine(merged[due - step], merged[due])
        step *= 2
    return distinct, merged[starts]


def reduce_segments(combine: np.ufunc, rows: Array, ids: Array, count: int, initial: Any) -> Array:
    """`count` rows of `initial`, each combined with the rows whose id is its position."""
    width = math.prod(rows.shape[1:])
    shape = (count, *rows.shape[1:])
    is_small = rows.size + count * width <= _FEW_ELEMENTS
    if width >= _WIDE_ROW and not is_small:
        distinct, merged = merge_equal_ids(combine, rows, ids)
        result = np.full(shape, initial, rows.dtype) if initial else np.zeros(shape, rows.dtype)
        result[distinct] = merged if combine is np.add else combine(result[distinct], merged)
        return result
    wide = widest_dtype(rows)
    result = np.full(count * width, initial, wide)
    targets = ids.astype(np.intp)[:, None] * width + np.arange(width)
    combine.at(result, targets.ravel(), rows.astype(wide, copy=False).ravel())
    return result.astype(rows.dtype, copy=False).reshape(shape)


def _gather_segments(values: Tensor, ids: Tensor) -> Tensor:
    """Each id's row of `values`, and zeros for a negative id."""
    known = static_value(ids)
    if known is not None and not (known < 0).any():
        return ops.GatherV2(values, ids, 0)
    extra_shape = ops.ConcatV2([[1], ops.Shape(values)[1:]], 0)
    extra_row = ops.Fill(extra_shape, np.zeros((), values.dtype.numpy))
    return ops.GatherV2(ops.ConcatV2([extra_row, values], 0), ops.Maximum(ids, -1) + 1, 0)


def _segment_count(call: Call) -> Tensor:
    return call.inputs[2] if len(call.inputs) > 2 else ops.Shape(call.outputs[0])[0]


def _sum_gradient(call: Call, grad: Tensor) -> Tensor:
    return _gather_segments(grad, call.inputs[1])


def _shared_gradient(call: Call, grad: Tensor, weights: Tensor) -> Tensor:
    """Divides each segment's gradient equally among its elements of weight 1."""
    ids = call.inputs[1]
    totals = ops.UnsortedSegmentSum(weights, ids, _segment_count(call))
    return weights * _gather_segments(ops.DivNoNan(grad, totals), ids)


def _mean_gradient(call: Call, grad: Tensor) -> Tensor:
    return _shared_gradient(call, grad, ops.OnesLike(call.inputs[0]))


def _extreme_gradient(call: Call, grad: Tensor) -> Tensor:
    data, ids = call.inputs[:2]
    chosen = ops.Equal(data, _gather_segments(call.outputs[0], ids))
    return _shared_gradient(call, grad, cast(chosen, data.dtype))


def _product_gradient(call: Call, grad: Tensor) -> Tensor:
    """Each element gets the product of the others, with zeros set apart so as not to divide."""
    data, ids = call.inputs[:2]
    count = _segment_count(call)
    is_zero = ops.Equal(data, 0)
    nonzero = select(is_zero, 1, data)
    nonzero_product = _gather_segments(ops.UnsortedSegmentProd(nonzero, ids, count), ids)
    zeros = _gather_segments(ops.UnsortedSegmentSum(cast(is_zero, dtypes.int32), ids, count), ids)
    others = select(zeros > cast(is_zero, dtypes.int32), 0, nonzero_product / nonzero)
    return _gather_segments(grad, ids) * conj(others)


def _for_data(gradient: Rule) -> Rule:
    def complete(call: Call, grad: Tensor) -> list[Tensor | None]:
        result = gradient(call, grad)
        result.set_shape(call.inputs[0].shape)
        return [result, *[None] * (len(call.inputs) - 1)]

    return complete


class _Reduction(NamedTuple):
    combine: np.ufunc
    types: str
    # What an empty segment holds, by dtype.
    initial: Rule
    gradient: Rule


_REDUCTIONS = {
    "Sum": _Reduction(np.add, "numbers", lambda dtype: 0, _sum_gradient),
    "Prod": _Reduction(np.multiply, "numbers", lambda dtype: 1, _product_gradient),
    "Max": _Reduction(np.maximum, "reals", lambda dtype: dtype.min, _extreme_gradient),
    "Min": _Reduction(np.minimum, "reals", lambda dtype: dtype.max, _extreme_gradient),
}


def _unsorted_shape(data: Fact, segment_ids: Fact, num_segments: Fact) -> Shape:
    rules.with_rank(num_segments, 0, "num_segments")
    count = num_segments.scalar()
    if count is not None and count < 0:
        raise ValueError(f"`num_segments` is {count}, but must not be negative")
    if data.shape is None or segment_ids.shape is None:
        return None
    rank = len(segment_ids.shape)
    if not shapes.compatible(data.shape[:rank], segment_ids.shape):
        raise ValueError(
            f"The shape of `data`, {format_shape(data.shape)}, must start with that of "
            f"`segment_ids`, {format_shape(segment_ids.shape)}"
        )
    return (count, *data.shape[rank:])


def _unsorted_kernel(reduction: _Reduction) -> Rule:
    def kernel(data: Array, segment_ids: Array, num_segments: Array, *, T: DType) -> Array:
        ids, count = segment_ids.ravel(), num_segments.item()
        rows = data.reshape(ids.size, *data.shape[segment_ids.ndim :])
        if ids.size and ids.max() >= count:
            raise ValueError(f"Segment id {ids.max()} is out of range [0, {count})")
        if ids.size and ids.min() < 0:
            rows, ids = rows[ids >= 0], ids[ids >= 0]
        return reduce_segments(reduction.combine, rows, ids, count, reduction.initial(T))

    return kernel


def _sorted_shape(data: Fact, segment_ids: Fact, num_segments: Fact | None = None) -> Shape:
    rules.with_rank(segment_ids, 1, "segment_ids")
    return _unsorted_shape(data, Fact(segment_ids.shape or (None,)), num_segments or Fact(()))


def _run_starts(ids: Array) -> Array:
    """Where each run of equal ids begins. The ids must be sorted."""
    steps = np.diff(ids, prepend=-1)
    if ids.size and ids[0] < 0:
        raise ValueError(f"Segment ids must be >= 0, but the first is {ids[0]}")
    if (steps < 0).any():
        raise ValueError(f"Segment ids are not increasing at position {np.argmax(steps < 0)}")
    return np.flatnonzero(steps)


def _sorted_kernel(combine: np.ufunc, *, average: bool = False) -> Rule:
    def kernel(data: Array, segment_ids: Array, *, T: DType) -> Array:
        starts = _run_starts(segment_ids)
        shape = (segment_ids[-1].item() + 1 if starts.size else 0, *data.shape[1:])
        require_memory(Fact(shape, T))
        if math.prod(data.shape[1:]) >= _WIDE_ROW:
            _, merged = merge_equal_ids(combine, data, segment_ids)
        else:
            wide = widen(data)
            merged = combine.reduceat(wide, starts, 0, wide.dtype)
        if average:
            sizes = np.diff(starts, append=len(data)).reshape(-1, *[1] * (data.ndim - 1))
            merged = divide_toward_zero(merged, sizes) if T.is_integer else merged / sizes
        result = np.full(shape, combine.identity or 0, data.dtype)
        result[segment_ids[starts]] = merged
        return result

    return kernel


def _counted_kernel(reduction: _Reduction) -> Rule:
    unsorted = _unsorted_kernel(reduction)

    def kernel(data: Array, segment_ids: Array, num_segments: Array, *, T: DType) -> Any:
        _run_starts(segment_ids)
        return unsorted(data, segment_ids, num_segments, T=T)

    return kernel


def _define_sorted(name: str, types: str, kernel: Rule, gradient: Rule) -> None:
    define(
        name,
        "data: T, segment_ids: Tindices -> output: T",
        f"T: {types}; Tindices: int32 | int64",
        shape=_sorted_shape,
        kernel=kernel,
        gradient=_for_data(gradient),
    )


def _define_counted(name: str, reduction: _Reduction, shape: Rule, kernel: Rule) -> None:
    id_types = "int16 | int32 | int64" if name == "UnsortedSegmentSum" else "int32 | int64"
    define(
        name,
        "data: T, segment_ids: Tindices, num_segments: Tnumsegments -> output: T",
        f"T: {reduction.types}; Tindices: {id_types}; Tnumsegments: int32 | int64 = int32",
        shape=shape,
        constants=["num_segments"],
        kernel=kernel,
        gradient=_for_data(reduction.gradient),
    )


_define_sorted("SegmentMean", "numbers", _sorted_kernel(np.add, average=True), _mean_gradient)
for _name, _how in _REDUCTIONS.items():
    _define_sorted(f"Segment{_name}", _how.types, _sorted_kernel(_how.combine), _how.gradient)
    _define_counted(f"Segment{_name}V2", _how, _sorted_shape, _counted_kernel(_how))
    _define_counted(f"UnsortedSegment{_name}", _how, _unsorted_shape, _unsorted_kernel(_how))
