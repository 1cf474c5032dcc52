"""Making ragged tensors, and changing their values."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.library.ragged.row_partition import (
    RowPartition,
    from_splits,
    require_same_rows,
    splits_dtype,
)
from tensorbrook._src.library.ragged.tensor import (
    as_ragged_or_dense,
    is_ragged,
    partitioned,
    partitions_of,
)
from tensorbrook._src.library.raw_ops import raw_op
from tensorbrook._src.ops.building import cast, int_vector

# The dtypes of ranges, each of which can hold those before it.
_RANGE_DTYPES = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or (
        isinstance(item, np.ndarray | Tensor) and item.ndim != 0
    )


def _levels(pylist: Any) -> list[list[Any]]:
    """The items at each depth of nesting. The last level holds only scalars, if anything."""
    levels = [[pylist]]
    while any(map(_is_row, levels[-1])):
        if not all(map(_is_row, levels[-1])):
            raise ValueError("All scalars must be nested equally deep.")
        rows = [row.numpy() if isinstance(row, EagerTensor) else row for row in levels[-1]]
        levels.append(list(itertools.chain.from_iterable(rows)))
    return levels


def _inner_shape(levels: list[list[Any]], wanted: Any) -> list[int]:
    """The one shape that all items of the first level have."""
    lengths = [set(map(len, level)) for level in levels[:-1]]
    if any(len(found) > 1 for found in lengths):
        raise ValueError("The values inside the ragged dimensions must all have one shape.")
    shape = [found.pop() for found in lengths]
    if wanted is None:
        return shape
    if shape != list(wanted)[: len(shape)] or (levels[-1] and len(shape) != len(wanted)):
        raise ValueError(f"`inner_shape` is {list(wanted)}, but the values have shape {shape}.")
    return list(wanted)


@api
def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A ragged tensor from nested lists. By default all dimensions but the first are ragged."""
    if is_ragged(pylist):
        raise TypeError("`pylist` is a RaggedTensor already.")
    dtype = None if dtype is None else dtypes.as_dtype(dtype)
    if not _is_row(pylist):
        if ragged_rank or inner_shape:
            raise ValueError(f"The scalar {pylist!r} has no ragged or inner dimensions.")
        return convert(pylist, dtype)
    levels = _levels(pylist)
    depth, scalars = len(levels) - 1, levels[-1]
    if ragged_rank is None:
        ragged_rank = max(depth - 1 - len(inner_shape or ()), 0)
    if ragged_rank < 0 or (scalars and ragged_rank >= depth):
        raise ValueError(f"`ragged_rank` is {ragged_rank}, but the scalars are {depth} deep.")
    levels += [[] for _ in builtins.range(ragged_rank + 1 - depth)]
    shape = [len(levels[ragged_rank + 1]), *_inner_shape(levels[ragged_rank + 1 :], inner_shape)]
    splits = [[0, *itertools.accumulate(map(len, rows))] for rows in levels[1 : ragged_rank + 1]]
    partitions = [from_splits(int_vector(each, splits_dtype(row_splits_dtype))) for each in splits]
    return partitioned(ops.Reshape(convert(scalars, dtype), shape), *partitions)


@api
def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """Row `i` is the range from `starts[i]` to `limits[i]`; with one argument, from 0 to it."""
    if limits is None:
        starts, limits = 0, starts
    if dtype is not None:
        bounds = [convert(each, dtypes.as_dtype(dtype)) for each in (starts, limits, deltas)]
    else:
        bounds = [convert(each) for each in (starts, limits, deltas)]
        if not all(bound.dtype in _RANGE_DTYPES for bound in bounds):
            bounds = convert_together(starts, limits, deltas)
        else:
            widest = max((bound.dtype for bound in bounds), key=_RANGE_DTYPES.index)
            bounds = [cast(bound, widest) for bound in bounds]
    splits, values = ops.RaggedRange.many(*bounds, Tsplits=splits_dtype(row_splits_dtype))
    return partitioned(values, from_splits(splits))


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with the flat values of all ragged arguments, which must have the same rows."""
    ragged = list(filter(is_ragged, nest.flatten((args, kwargs))))
    if not ragged:
        return op(*args, **kwargs)
    first, partitions = ragged[0], partitions_of(ragged[0])
    for other in ragged[1:]:
        if other.ragged_rank != first.ragged_rank:
            raise ValueError("All ragged arguments must have the same ragged rank.")
        first.shape[:1].merge_with(other.shape[:1])
        first.flat_values.shape[:1].merge_with(other.flat_values.shape[:1])
        for pair in zip(partitions, partitions_of(other), strict=True):
            require_same_rows(*pair, "All ragged arguments")
    args, kwargs = nest.map_structure(
        lambda x: x.flat_values if is_ragged(x) else x, (args, kwargs)
    )
    return first.with_flat_values(as_ragged_or_dense(op(*args, **kwargs)))


@api
def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """For each value, the row that `splits` puts it in."""
    ids = RowPartition.from_row_splits(splits).value_rowids()
    return ids if out_type is None else cast(ids, dtypes.as_dtype(out_type))


@api
def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """The splits between the segments of sorted ids."""
    splits = RowPartition.from_value_rowids(segment_ids, num_segments).row_splits()
    return splits if out_type is None else cast(splits, dtypes.as_dtype(out_type))


@api
def ragged_fill_empty_rows(
    value_rowids: Any, values: Any, nrows: Any, default_value: Any, name: str | None = None
) -> Any:
    """Gives each empty row one value. Also tells which those were, and where the others went."""
    return raw_op("RaggedFillEmptyRows")(
        value_rowids=value_rowids, values=values, nrows=nrows, default_value=default_value
    )


@api
def ragged_fill_empty_rows_grad(
    reverse_index_map: Any, grad_values: Any, name: str | None = None
) -> Any:
    """Parts the gradient of filled rows into those of the values and of the default."""
    return raw_op("RaggedFillEmptyRowsGrad")(
        reverse_index_map=reverse_index_map, grad_values=grad_values
    )
