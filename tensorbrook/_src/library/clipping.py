"""Limiting the values or the norms of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.library.math.reductions import reduction_axes
from tensorbrook._src.ops import building


def _values(t: Any) -> Tensor:
    return t.values if isinstance(t, IndexedSlices) else convert(t)


def _like(t: Any, values: Tensor) -> Any:
    """`values` in the place of those of `t`, which may be IndexedSlices."""
    if isinstance(t, IndexedSlices):
        return IndexedSlices(values, t.indices, t.dense_shape)
    return values


def _require_shape_kept(values: Tensor, result: Tensor) -> None:
    if not shapes.compatible(dims(values), dims(result)):
        raise ValueError(
            f"The limit would broadcast a tensor of shape {values.shape} to shape {result.shape}."
        )


def _listed(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"`t_list` must be a sequence of tensors, not a {type(t_list).__name__}.")
    return list(t_list)


@api
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """`t` with each element kept between the two limits."""
    values = _values(t)
    result = ops.Maximum(ops.Minimum(values, clip_value_max), clip_value_min)
    _require_shape_kept(values, result)
    return _like(t, result)


@api
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """`t`, scaled down where its L2 norm over `axes` (all by default) is above `clip_norm`."""
    values = _values(t)
    squares = ops.Sum(values * values, reduction_axes(values, axes), keep_dims=True)
    # The root of zero has an infinite slope, which would make the gradient NaN.
    positive = squares > 0
    norm = ops.SelectV2(positive, ops.Sqrt(ops.SelectV2(positive, squares, 1)), squares)
    limit = ops.Maximum(convert(clip_norm, hint=values.dtype), 0)
    result = ops.DivNoNan(values * limit, ops.Maximum(norm, limit))
    _require_shape_kept(values, result)
    return _like(t, result)


@api
def global_norm(t_list: Any, name: str | None = None) -> Tensor:
    """The L2 norm of the elements of all these tensors together. Any None is left out."""
    halves = [ops.L2Loss(_values(t)) for t in _listed(t_list) if t is not None]
    return ops.Sqrt(ops.AddN(halves) * 2) if halves else convert(0.0)


@api
def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """The tensors, all scaled alike to a global norm of at most `clip_norm`, and the old norm.

    If that norm is not finite, every element becomes NaN.
    """
    tensors = [
        t if t is None or isinstance(t, IndexedSlices) else convert(t) for t in _listed(t_list)
    ]
    norm = global_norm(tensors) if use_norm is None else convert(use_norm)
    limit = convert(clip_norm, hint=norm.dtype)
    scale = limit * ops.Minimum(1 / norm, 1 / limit) + (norm - norm)
    clipped = [
        None if t is None else _like(t, _values(t) * building.cast(scale, t.dtype)) for t in tensors
    ]
    return clipped, norm
