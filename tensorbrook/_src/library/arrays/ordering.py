"""Sequences: spacing, reversing, sorting and searching them."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.creation import as_integers
from tensorbrook._src.ops import building


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


@api
def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: Any = 0) -> Tensor:
    """`num` evenly spaced values from `start` to `stop` inclusive, along a new axis."""
    start = convert(start)
    stop, count = convert(stop, start.dtype), building.index_value(num)
    if start.dtype.is_integer:
        start, stop = start / 1, stop / 1
    zeros = ops.ZerosLike(start + stop)
    first, last = (ops.ExpandDims(end + zeros, axis) for end in (start, stop))
    rank = building.rank(first)
    along = ops.Equal(ops.Range(0, rank, 1), building.index_value(axis) % rank)
    steps = ops.Reshape(ops.Range(0, count, 1), ops.SelectV2(along, -1, 1))
    intervals = ops.Maximum(count - 1, 1)
    delta = (last - first) / building.cast(intervals, first.dtype)
    inner = first + delta * building.cast(steps, first.dtype)
    # The ends are exact, whatever the rounding in between.
    inner = ops.SelectV2(ops.Equal(steps, intervals), last, inner)
    return ops.SelectV2(ops.Equal(steps, 0), first, inner)


@api
def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    """A new last axis that is true for the first `lengths` of its `maxlen` positions."""
    lengths = convert(lengths)
    if maxlen is None:
        maxlen = ops.Maximum(ops.Max(ops.Reshape(lengths, [-1]), 0), 0)
    maxlen = convert(maxlen)
    if rank_of(maxlen):
        raise ValueError(f"`maxlen` must be a scalar, but has shape {maxlen.shape}.")
    limits = building.cast(ops.ExpandDims(lengths, -1), maxlen.dtype)
    return building.cast(ops.Range(0, maxlen, 1) < limits, dtypes.as_dtype(dtype))


@api
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Reverses `tensor` along each axis in the vector `axis`."""
    return ops.ReverseV2(tensor, as_integers(axis))


@api
def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Reverses the first `seq_lengths[i]` steps of each sequence in a batch."""
    return ops.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis)


@api
def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Shifts elements along axes; those that fall off the end come back at the start."""
    return ops.Roll(input, shift, axis)


def _sorted(values: Any, axis: Any, direction: str, output: int) -> Tensor:
    """One output of TopKV2, the values or the indices, for all elements along an axis."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"`direction` must be ASCENDING or DESCENDING, not {direction!r}.")
    x, axis = convert(values), building.index_value(axis)
    if isinstance(axis, Tensor):
        raise ValueError("`axis` must be a constant.")
    length, rank, swap = ops.Shape(x)[axis], building.rank(x), None
    if axis != -1:
        ends = building.joined([axis % rank, rank - 1])
        swap = ops.TensorScatterUpdate(ops.Range(0, rank, 1), ends[:, None], ends[::-1])
        x = ops.Transpose(x, swap)
    if direction == "DESCENDING":
        result = ops.TopKV2.many(x, length)[output]
    else:
        # Negating would overflow at the smallest integer, and fail for unsigned ones.
        mirror = ops.Invert if x.dtype.is_integer else ops.Neg
        result = ops.TopKV2.many(mirror(x), length)[output]
        result = mirror(result) if output == 0 else result
    return result if swap is None else ops.Transpose(result, swap)


@api
def sort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """The values in order along an axis."""
    return _sorted(values, axis, direction, output=0)


@api
def argsort(
    values: Any,
    axis: Any = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The indices that put the values in order along an axis. Ties always keep their order."""
    return _sorted(values, axis, direction, output=1)


def _as_matrix(x: Tensor) -> Tensor:
    return ops.Reshape(x, building.joined([building.extent_product(x, 0, -1), ops.Shape(x)[-1]]))


@api
def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where each value would go in its sorted row: before equal values, or after them."""
    if side not in ("left", "right"):
        raise ValueError(f"`side` must be 'left' or 'right', not {side!r}.")
    rows, values = convert_together(sorted_sequence, values)
    op = ops.LowerBound if side == "left" else ops.UpperBound
    return building.reshape_like(
        op(_as_matrix(rows), _as_matrix(values), out_type=out_type), values
    )


@api
def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct values of a vector as they first appear, and each element's index among them."""
    return Unique(*ops.Unique.many(x, out_idx=out_idx))


@api
def unique_with_counts(
    x: Any, out_idx: Any = dtypes.int32, name: str | None = None
) -> UniqueWithCounts:
    """What `unique` gives, and how often each value appears."""
    return UniqueWithCounts(*ops.UniqueWithCounts.many(x, out_idx=out_idx))
