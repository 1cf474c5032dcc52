"""Reductions, running totals and sorting."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.arrays import ordering
from tensorbrook._src.library.math import reductions
from tensorbrook._src.library.numpy.elementwise import isnan, truth
from tensorbrook._src.library.numpy.promotion import as_inexact, asarray, promoted, refuse
from tensorbrook._src.library.numpy.shaping import along, axis_number, ravel
from tensorbrook._src.library.vectors import require_equal
from tensorbrook._src.ops import building
from tensorbrook._src.ops.building import cast
from tensorbrook._src.ops.elementwise import select


def _accumulating(a: Any, dtype: Any) -> Tensor:
    """`a` in the dtype of its sums: integers and bools are widened unless `dtype` is given."""
    x = asarray(a, dtype)
    if dtype is None and (x.dtype.is_bool or x.dtype.is_integer):
        return cast(x, dtypes.uint64 if x.dtype.is_unsigned else dtypes.int64)
    return x


def all(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """Whether no element along some axes, or all of them, is zero."""
    return reductions.reduce_all(truth(a), axis, keepdims)


def any(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """Whether some element along some axes, or all of them, is not zero."""
    return reductions.reduce_any(truth(a), axis, keepdims)


def count_nonzero(a: Any, axis: Any = None) -> Tensor:
    """How many elements along some axes, or all of them, are not zero."""
    return reductions.count_nonzero(asarray(a), axis)


def sum(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = None) -> Tensor:
    """The sum over some axes, or over all of them."""
    a = _accumulating(a, dtype)
    return (any if a.dtype.is_bool else reductions.reduce_sum)(a, axis, keepdims=keepdims)


def prod(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = None) -> Tensor:
    """The product over some axes, or over all of them."""
    a = _accumulating(a, dtype)
    return (all if a.dtype.is_bool else reductions.reduce_prod)(a, axis, keepdims=keepdims)


def max(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The largest element along some axes, or all of them."""
    a = asarray(a)
    return (any if a.dtype.is_bool else reductions.reduce_max)(a, axis, keepdims)


def min(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The least element along some axes, or all of them."""
    a = asarray(a)
    return (all if a.dtype.is_bool else reductions.reduce_min)(a, axis, keepdims)


def amax(a: Any, axis: Any = None, out: Any = None, keepdims: Any = None) -> Tensor:
    """As `max`."""
    refuse(out=out)
    return max(a, axis, keepdims)


def amin(a: Any, axis: Any = None, out: Any = None, keepdims: Any = None) -> Tensor:
    """As `min`."""
    refuse(out=out)
    return min(a, axis, keepdims)


def ptp(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The largest element less the least."""
    return max(a, axis, keepdims) - min(a, axis, keepdims)


def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = None
) -> Tensor:
    """The mean over some axes, or over all of them."""
    refuse(out=out)
    a = as_inexact(a) if dtype is None else asarray(a, dtype)
    return reductions.reduce_mean(a, axis, keepdims)


def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: int = 0,
    keepdims: Any = None,
) -> Tensor:
    """The sum of squared distances from the mean, over their number less `ddof`."""
    refuse(out=out)
    a = as_inexact(asarray(a, dtype))
    variance = reductions.reduce_variance(a, axis, keepdims)
    if ddof:
        count = ops.Size(a) / ops.Size(variance)
        variance *= cast(count / ops.Maximum(count - ddof, 0), variance.dtype)
    return asarray(variance, dtype)


def std(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The standard deviation over some axes, or over all of them."""
    return ops.Sqrt(var(a, axis, keepdims=keepdims))


def average(a: Any, axis: int | None = None, weights: Any = None, returned: bool = False) -> Any:
    """The weighted mean; with `returned`, also the sum of the weights."""
    if weights is None:
        weights = ops.OnesLike(a := asarray(a))
    a, weights = map(as_inexact, promoted(a, weights))
    if axis is not None and rank_of(weights) == 1:
        length = building.joined([building.extent(a, axis)])
        require_equal(ops.Shape(weights), length, "`weights` must be as long as the axis")
        weights = ops.BroadcastTo(along(weights, axis, a), building.shape_of(a))
    require_equal(ops.Shape(weights), ops.Shape(a), "`weights` must have the shape of `a`")
    total = sum(weights, axis)
    result = sum(a * weights, axis) / total
    return (result, total) if returned else result


def _nan_replaced(a: Any, number: int) -> Tensor:
    a = asarray(a)
    return a if a.dtype.is_bool else select(isnan(a), number, a)


def nansum(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = False) -> Tensor:
    """The sum of the elements that are not NaN."""
    return sum(_nan_replaced(a, 0), axis, dtype, keepdims)


def nanprod(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = False) -> Tensor:
    """The product of the elements that are not NaN."""
    return prod(_nan_replaced(a, 1), axis, dtype, keepdims)


def nanmean(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = None) -> Tensor:
    """The mean of the elements that are not NaN."""
    a = as_inexact(a)
    total = nansum(a, axis, dtype, keepdims)
    return total / cast(sum(~isnan(a), axis, keepdims=keepdims), total.dtype)


def _lines(a: Tensor, axis: Any) -> tuple[Tensor, Any]:
    """`a` and its axis, where None stands for the only axis of the flattened array."""
    return (ravel(a), axis or 0) if axis is None or rank_of(a) == 0 else (a, axis)


def _running(a: Any, axis: Any, dtype: Any) -> tuple[Tensor, Any]:
    a = asarray(a, dtype)
    is_narrow = a.dtype.is_bool or (a.dtype.is_integer and a.dtype.size < 8)
    return _lines(cast(a, dtypes.int64) if is_narrow and dtype is None else a, axis)


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    """Running sums along an axis, or through all elements."""
    return ops.Cumsum(*_running(a, axis, dtype))


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    """Running products along an axis, or through all elements."""
    return ops.Cumprod(*_running(a, axis, dtype))


def argmax(a: Any, axis: Any = None) -> Tensor:
    """The position of the first largest element along an axis, or among all."""
    return ops.ArgMax(*_lines(asarray(a), axis))


def argmin(a: Any, axis: Any = None) -> Tensor:
    """The position of the first least element along an axis, or among all."""
    return ops.ArgMin(*_lines(asarray(a), axis))


def _sortable(a: Tensor, axis: Any, kind: str | None, order: Any) -> tuple[Tensor, Any]:
    refuse(order=order)
    # A stable sort is as good as any other kind.
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        raise ValueError(f"{kind!r} is not a kind of sort.")
    return _lines(cast(a, dtypes.int32) if a.dtype.is_bool else a, axis)


def sort(a: Any, axis: Any = -1, kind: str = "quicksort", order: Any = None) -> Tensor:
    """The elements in rising order along an axis."""
    a = asarray(a)
    return cast(ordering.sort(*_sortable(a, axis, kind, order)), a.dtype)


def argsort(a: Any, axis: Any = -1, kind: str = "quicksort", order: Any = None) -> Tensor:
    """The positions that put the elements in rising order along an axis."""
    return cast(ordering.argsort(*_sortable(asarray(a), axis, kind, order)), dtypes.int64)


def diff(a: Any, n: int = 1, axis: int = -1) -> Tensor:
    """The differences of neighbours along an axis, taken `n` times over."""
    if n < 0:
        raise ValueError(f"`n` must not be negative, but is {n}.")
    x = asarray(a)
    before = (slice(None),) * axis_number(axis, x)
    for _ in range(n):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later ^ earlier if x.dtype.is_bool else later - earlier
    return x
