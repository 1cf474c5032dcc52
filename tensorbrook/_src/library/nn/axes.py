"""Bringing a tensor into the layout that a row-wise op needs, whatever is known of its shape."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value
from tensorbrook._src.library.math.reductions import all_axes
from tensorbrook._src.ops import building


def _position(x: Tensor, axis: Any) -> Any:
    """`axis` counted from the front: a Python integer if that is known, else a tensor."""
    axis = convert(axis)
    rank, known = rank_of(x), static_value(axis)
    if rank is None or known is None:
        axis = building.cast(axis, dtypes.int32)
        return ops.SelectV2(axis < 0, axis + ops.Rank(x), axis)
    if not -rank <= known < rank:
        raise errors.invalid_argument(f"`axis` is {known}, which is not in [{-rank}, {rank}).")
    return int(known) % rank


def _is_last(axis: Any) -> bool:
    return axis is None or (type(axis) is int and axis == -1)


def move_to_last(x: Tensor, axis: Any) -> Tensor:
    """Makes `axis` the last one, and keeps the order of the others."""
    return x if _is_last(axis) else _transpose(x, _position(x, axis), inverse=False)


def move_from_last(x: Tensor, axis: Any) -> Tensor:
    """Undoes `move_to_last`."""
    return x if _is_last(axis) else _transpose(x, _position(x, axis), inverse=True)


def _transpose(x: Tensor, position: Any, inverse: bool) -> Tensor:
    if isinstance(position, int) and position == len(x.shape) - 1:
        return x
    axes = all_axes(x)
    order = ops.ConcatV2([axes[:position], axes[position + 1 :], [position]], 0)
    return ops.Transpose(x, ops.InvertPermutation(order) if inverse else order)


def leading_shape(x: Tensor) -> Tensor:
    """The shape of `x` without its last axis."""
    return building.joined(building.extents(x, stop=-1))


def as_rows(x: Tensor) -> Tensor:
    """`x` as a matrix that keeps its last axis."""
    return ops.Reshape(x, [building.extent_product(x, stop=-1), building.extent(x, -1)])
