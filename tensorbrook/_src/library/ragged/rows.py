"""Picking, nesting and flattening rows. Each function takes ragged and dense tensors alike."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged.row_partition import (
    RowPartition,
    from_splits,
    ranges,
    uniform,
)
from tensorbrook._src.library.ragged.tensor import (
    is_ragged,
    partitioned,
    partitions_of,
    positions_dtype,
    row_count,
)
from tensorbrook._src.library.vectors import (
    arange,
    extent,
    join,
    merge_leading,
    positive_axis,
    reshape_leading,
    take,
)
from tensorbrook._src.ops.building import shape_of


def as_rows(x: Any, dtype: DType) -> tuple[RowPartition, Any]:
    """The partition that is the second dimension of `x`, and the values under it."""
    if is_ragged(x):
        x = x.with_row_splits_dtype(dtype)
        return x._row_partition, x.values
    if x.shape.rank is not None and x.shape.rank < 2:
        raise ValueError(f"A tensor of shape {x.shape} has too few dimensions to hold rows.")
    return uniform(extent(x, 0), extent(x, 1), dtype), merge_leading(x, 2)


def peel(x: Any, depth: int, dtype: DType) -> tuple[list[RowPartition], Any]:
    """`as_rows`, for `depth` dimensions."""
    partitions = []
    for _ in range(depth):
        partition, x = as_rows(x, dtype)
        partitions.append(partition)
    return partitions, x


def with_ragged_rank(x: Any, ragged_rank: int, dtype: DType) -> Any:
    """`x`, with uniform partitions in place of dense dimensions if it has too few."""
    partitions, values = peel(x, ragged_rank, dtype)
    return partitioned(values, *partitions)


def take_rows(x: Any, rows: Tensor) -> Any:
    """The rows of `x` that a vector names."""
    if not is_ragged(x):
        return take(x, rows)
    partition, positions = ranges(take(x.row_starts(), rows), take(x.row_limits(), rows))
    partition = from_splits(partition.row_splits(), x.uniform_row_length)
    return partitioned(take_rows(x.values, positions), partition)


def rows_between(x: Any, start: Tensor, stop: Tensor) -> Any:
    """Adjacent rows, for bounds that are in range and in order."""
    if not is_ragged(x):
        return x[start:stop]
    splits = x.row_splits[start : stop + 1]
    partition = from_splits(splits - splits[0], x.uniform_row_length)
    return partitioned(rows_between(x.values, splits[0], splits[-1]), partition)


def unflatten(x: Any, extents: Tensor, count: int) -> Any:
    """`x` with its first dimension split into `count` uniform ones."""
    if not is_ragged(x):
        return reshape_leading(x, 1, extents)
    if count == 0:
        return x.values
    dtype = x.row_splits.dtype
    levels = [uniform(ops.Prod(extents[:i], 0), extents[i], dtype) for i in range(1, count)]
    return partitioned(x, *levels)


def expand_dims(x: Any, axis: int) -> Any:
    if not is_ragged(x):
        return ops.ExpandDims(x, axis)
    if axis > 1:
        return x.with_values(expand_dims(x.values, axis - 1))
    count, length = (x.nrows(), 1) if axis else (1, x.nrows())
    return partitioned(x, uniform(count, length, positions_dtype(x)))


def _merge_with_next(x: Any, axis: int) -> Any:
    if not is_ragged(x):
        shape = shape_of(x, dtypes.int64)
        merged = (shape[axis] * shape[axis + 1])[None]
        return reshape_leading(x, axis + 2, join(shape[:axis], merged))
    if axis == 0:
        return x.values
    if axis > 1:
        return x.with_values(_merge_with_next(x.values, axis - 1))
    inner, values = as_rows(x.values, positions_dtype(x))
    return partitioned(values, from_splits(take(inner.row_splits(), x.row_splits)))


def merge_dims(x: Any, outer_axis: int, inner_axis: int) -> Any:
    outer = positive_axis(outer_axis, x.shape.rank, "outer_axis")
    inner = positive_axis(inner_axis, x.shape.rank, "inner_axis")
    if outer > inner:
        raise ValueError(f"`outer_axis`, {outer}, must not come after `inner_axis`, {inner}.")
    for _ in range(inner - outer):
        x = _merge_with_next(x, outer)
    return x


def coordinates(x: Any) -> Tensor:
    """For each flat value, its position along the first and each partitioned dimension."""
    columns = [arange(row_count(x, positions_dtype(x)))]
    for partition in partitions_of(x):
        rows = partition.value_rowids()
        columns = [*(take(column, rows) for column in columns), partition.offsets_in_rows()]
    return ops.Pack(columns, axis=1)
