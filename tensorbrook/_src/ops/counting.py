"""Sorting numbers into bins, and counting them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import are_below
from tensorbrook._src.ops.building import cast
from tensorbrook._src.ops.segments import reduce_segments

_COUNTABLE = "int32 | int64 | float32 | float64"
# With more than this, a binary search beats comparing with each.
_FEW_BOUNDARIES = 64


def _bincount_shape(values: Fact, size: Fact, weights: Fact) -> tuple[int | None]:
    rules.with_rank(size, 0, "size")
    count = size.scalar()
    if count is not None and count < 0:
        raise ValueError(f"`size` is {count}, but must not be negative")
    if shapes.element_count(weights.shape) and not shapes.compatible(values.shape, weights.shape):
        raise ValueError(
            f"`weights` must be empty or have the shape of the values, {format_shape(values.shape)}"
            f", but has shape {format_shape(weights.shape)}"
        )
    return (count,)


def _count_rows(rows: Array, size: int, weights: Array) -> Array:
    """For each row of a matrix, the total weight of every value below `size`."""
    if len(rows) == 1 and not weights.size and are_below(rows, size):
        return np.bincount(rows[0], minlength=size).astype(weights.dtype, copy=False)[None]
    if rows.size and rows.min() < 0:
        raise ValueError(f"The values to count must not be negative, but one is {rows.min()}")
    is_counted = rows < size
    bins = (rows + np.arange(len(rows))[:, None] * size)[is_counted]
    if weights.size:
        amounts = weights.reshape(rows.shape)[is_counted]
        totals = reduce_segments(np.add, amounts, bins, len(rows) * size, 0)
    else:
        totals = np.bincount(bins, minlength=len(rows) * size).astype(weights.dtype)
    return totals.reshape(len(rows), size)


define(
    "Bincount",
    "arr: int32, size: int32, weights: T -> bins: T",
    f"T: {_COUNTABLE}",
    shape=_bincount_shape,
    constants=["size"],
    kernel=lambda arr, size, weights: _count_rows(arr.reshape(1, -1), size.item(), weights)[0],
)


def _dense_bincount_shape(values: Fact, size: Fact, weights: Fact) -> Shape:
    bins = _bincount_shape(values, size, weights)
    if values.shape is not None and len(values.shape) > 2:
        raise ValueError(f"`input` must be at most rank 2, but is {format_shape(values.shape)}")
    return None if values.shape is None else values.shape[:-1] + bins


def _dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    used_weights = np.empty(0, weights.dtype) if binary_output else weights
    totals = _count_rows(np.atleast_2d(values), size.item(), used_weights)
    if binary_output:
        totals = np.sign(totals)
    return totals.reshape(*values.shape[:-1], size.item())


define(
    "DenseBincount",
    "input: Tidx, size: Tidx, weights: T -> output: T",
    f"Tidx: int32 | int64; T: {_COUNTABLE}; binary_output: bool = False",
    shape=_dense_bincount_shape,
    constants=["size"],
    kernel=_dense_bincount,
)


def _histogram_shape(values: Fact, value_range: Fact, nbins: Fact) -> Shape:
    if not shapes.compatible(value_range.shape, (2,)):
        raise ValueError(
            f"`value_range` must have shape [2], not {format_shape(value_range.shape)}"
        )
    rules.with_rank(nbins, 0, "nbins")
    count = nbins.scalar()
    if count is not None and count <= 0:
        raise ValueError(f"`nbins` is {count}, but must be positive")
    return (count,)


def _histogram(values: Array, value_range: Array, nbins: Array, *, dtype: DType) -> Array:
    (low, high), count = value_range.tolist(), nbins.item()
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"`value_range` is {[low, high]}, but must be finite and increasing")
    if np.isnan(values).any():
        raise ValueError("The values of a histogram must not contain NaN")
    positions = (values.ravel().astype(np.float64) - low) / ((high - low) / count)
    bins = positions.clip(0, count - 1).astype(np.intp)
    return np.bincount(bins, minlength=count).astype(dtype.numpy)


define(
    "HistogramFixedWidth",
    "values: T, value_range: T, nbins: int32 -> out: dtype",
    f"T: {_COUNTABLE}; dtype: int32 | int64 = int32",
    shape=_histogram_shape,
    constants=["nbins"],
    kernel=_histogram,
    gradient=no_gradient,
)


def _bucketize_shape(x: Fact, *, boundaries: tuple[float, ...]) -> Shape:
    if sorted(boundaries) != list(boundaries):
        raise ValueError(f"`boundaries` must be sorted, but is {list(boundaries)}")
    return x.shape


def _bucketize(x: Array, *, boundaries: tuple[float, ...]) -> Array:
    # Float attributes are single precision in TensorFlow, whatever the input is.
    return np.searchsorted(np.array(boundaries, np.float32), x, "right").astype(np.int32)


def _expand_bucketize(x: Tensor, *, boundaries: tuple[float, ...]) -> Any:
    if len(boundaries) > _FEW_BOUNDARIES:
        return NotImplemented
    x = x if x.dtype.is_floating else cast(x, dtypes.float64)
    is_below = ops.ExpandDims(x, -1) < np.array(boundaries, np.float32)
    return ops.Sum(cast(~is_below, dtypes.int32), -1)


define(
    "Bucketize",
    "input: T -> output: int32",
    f"T: {_COUNTABLE}; boundaries: list(float)",
    shape=_bucketize_shape,
    kernel=_bucketize,
    expand=_expand_bucketize,
    gradient=no_gradient,
)
