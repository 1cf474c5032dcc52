"""Norms of vectors and matrices."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.operators import absolute
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.math.reductions import all_axes
from tensorbrook._src.ops import building, rules

_MATRIX_ORDERS = ("euclidean", "fro", 1, 2, math.inf)


def _euclidean_norm(x: Tensor, axes: Tensor, keepdims: bool) -> Tensor:
    real = absolute(x) if x.dtype.is_complex else x
    return building.cast(ops.EuclideanNorm(real, axes, keep_dims=keepdims), x.dtype)


def _vector_norm(x: Tensor, order: Any, axes: Tensor, keepdims: bool) -> Tensor:
    if order in ("euclidean", 2):
        return _euclidean_norm(x, axes, keepdims)
    if not isinstance(order, numbers.Real) or order <= 0:
        raise ValueError(f"`ord` must be 'euclidean' or a positive number, but is {order!r}.")
    sizes = absolute(x)
    if order in (1, math.inf):
        return (ops.Sum if order == 1 else ops.Max)(sizes, axes, keep_dims=keepdims)
    # Measured against the largest, no power overflows or vanishes.
    largest = ops.StopGradient(ops.Max(sizes, axes, keep_dims=True))
    unit = ops.SelectV2((largest > 0) & ops.IsFinite(largest), largest, 1)
    total = ops.Sum((sizes / unit) ** float(order), axes, keep_dims=keepdims)
    # The root has no derivative at zero, where the norm's smallest subgradient is zero.
    vanishes = ops.Equal(total, 0)
    root = ops.SelectV2(vanishes, 1, total) ** (1 / float(order))
    return ops.SelectV2(vanishes, 0, root) * ops.Sum(unit, axes, keep_dims=keepdims)


def _spectral_norm(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The largest singular values, with `axes` kept."""
    rank = rank_of(x)
    if rank is None:
        last = building.int_vector(axes) % ops.Rank(x)
        order = ops.ConcatV2([ops.ListDiff(all_axes(x), last), last], 0)
    else:
        ends = [rules.normalize_axis(axis, rank) for axis in axes]
        order = building.int_vector([*(axis for axis in range(rank) if axis not in ends), *ends])
    values = ops.Svd(ops.Transpose(x, order), compute_uv=False)
    largest = ops.Max(absolute(values), -1, keep_dims=True)
    return ops.Transpose(ops.ExpandDims(largest, -1), ops.InvertPermutation(order))


def _matrix_norm(x: Tensor, order: Any, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    if order not in _MATRIX_ORDERS:
        raise ValueError(f"`ord` must be one of {_MATRIX_ORDERS} for matrices, but is {order!r}.")
    if order in ("euclidean", "fro"):
        return _euclidean_norm(x, building.int_vector(axes), keepdims)
    if order == 2:
        candidates = _spectral_norm(x, axes)
    else:
        candidates = ops.Sum(absolute(x), axes[0 if order == 1 else 1], keep_dims=True)
    return ops.Max(candidates, building.int_vector(axes), keep_dims=keepdims)


@api
def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The norm of all elements, of the vectors along one axis, or of the matrices along two."""
    x = convert(tensor)
    if axis is None:
        return _vector_norm(x, ord, all_axes(x), bool(keepdims))
    axes = tuple(axis) if isinstance(axis, tuple | list) else (axis,)
    valid = all(isinstance(item, int | np.integer) for item in axes)
    if not valid or len(axes) not in (1, 2) or len(set(axes)) != len(axes):
        raise ValueError(f"`axis` must be None, an integer or two different ones, not {axis!r}.")
    if len(axes) == 2:
        return _matrix_norm(x, ord, axes, bool(keepdims))
    return _vector_norm(x, ord, building.int_vector(axes), bool(keepdims))


@api
def normalize(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`tensor` divided by its norm, and that norm with its axes kept."""
    x = convert(tensor)
    size = building.cast(norm(x, ord, axis, keepdims=True), x.dtype)
    return x / size, size
