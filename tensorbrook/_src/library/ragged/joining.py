"""Joining, splitting, repeating and reversing ragged tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.ragged import rows
from tensorbrook._src.library.ragged.broadcasting import convert_operands
from tensorbrook._src.library.ragged.row_partition import (
    from_lengths,
    from_splits,
    require_same_rows,
    uniform,
)
from tensorbrook._src.library.ragged.tensor import (
    RaggedTensor,
    as_ragged_or_dense,
    is_ragged,
    partitioned,
    partitions_of,
    positions_dtype,
    row_count,
)
from tensorbrook._src.library.vectors import (
    arange,
    as_positions,
    join,
    known_rank,
    positive_axis,
    require,
    sorted_rows,
)


def _append_rows(parts: Sequence[Any]) -> Any:
    if not any(map(is_ragged, parts)):
        return join(*parts)
    dtype = positions_dtype(*parts)
    partitions, values = zip(*(rows.as_rows(part, dtype) for part in parts), strict=True)
    lengths = join(*(partition.row_lengths() for partition in partitions))
    return partitioned(_append_rows(values), from_lengths(lengths))


def _interleave_rows(parts: Sequence[Any]) -> Any:
    """Row `i` of the result holds row `i` of each part."""
    dtype = positions_dtype(*parts)
    count = row_count(parts[0], dtype)
    for part in parts[1:]:
        parts[0].shape[:1].merge_with(part.shape[:1])
        same = ops.Equal(row_count(part, dtype), count)
        require(same, "The inputs must have the same number of rows")
    order = ops.Reshape(arange(count)[:, None] + count * list(range(len(parts))), [-1])
    outer = from_splits(arange(count + 1) * len(parts))
    return partitioned(rows.take_rows(_append_rows(parts), order), outer)


def _join(parts: Sequence[Any], axis: int, is_stacking: bool) -> Any:
    """Concatenates, or stacks. Even dense parts may differ in their second dimension."""
    if not any(map(is_ragged, parts)):
        rank = known_rank(max(parts, key=lambda part: bool(part.shape)), "to join it to others")
        if is_stacking and (rank, axis) == (1, 0):
            lengths = ops.Pack([row_count(part, dtypes.int32) for part in parts])
            return partitioned(join(*parts), from_lengths(lengths))
        if axis >= rank - 1:
            return ops.Pack(parts, axis=axis) if is_stacking else ops.ConcatV2(parts, axis)
    dtype = positions_dtype(*parts)
    depth = max(1, *(len(partitions_of(part)) for part in parts))
    parts = [rows.with_ragged_rank(part, depth, dtype) for part in parts]
    if axis == 0:
        outer = [from_lengths(ops.Pack([part.nrows() for part in parts]))] if is_stacking else []
        return partitioned(_append_rows(parts), *outer)
    if axis == 1:
        stacked = _interleave_rows(parts)
        return stacked if is_stacking else rows.merge_dims(stacked, 1, 2)
    for part in parts[1:]:
        require_same_rows(parts[0]._row_partition, part._row_partition, "The inputs")
    values = _join([part.values for part in parts], axis - 1, is_stacking)
    return partitioned(values, from_splits(parts[0].row_splits))


def _convert_and_join(values: Any, axis: Any, is_stacking: bool) -> Any:
    parts = convert_operands(*(values if isinstance(values, list | tuple) else [values]))
    ranks = {part.shape.rank for part in parts} - {None}
    if not parts or len(ranks) > 1:
        raise ValueError(
            f"Expected tensors of one rank, but got shapes {[p.shape for p in parts]}."
        )
    axis = positive_axis(axis, ranks.pop() + is_stacking if ranks else None)
    if len(parts) == 1 and not is_stacking:
        return parts[0]
    return _join(parts, axis, is_stacking)


def concat(values: Any, axis: Any) -> Any:
    return _convert_and_join(values, axis, is_stacking=False)


@api
def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Stacks ragged or dense tensors, which may differ in size, along a new dimension."""
    return _convert_and_join(values, axis, is_stacking=True)


def _repeat_each_row(x: Any, times: Tensor) -> Any:
    if static_value(ops.Equal(times, 1)):
        return x
    copies = uniform(x.nrows(), times, times.dtype).value_rowids()
    return partitioned(rows.take_rows(x, copies).values, from_splits(x.row_splits * times))


def _tile_within_rows(x: Any, multiples: Tensor) -> Any:
    if not is_ragged(x):
        return ops.Tile(x, join([1], multiples))
    return _repeat_each_row(x.with_values(_tile_within_rows(x.values, multiples[1:])), multiples[0])


def tile(input: RaggedTensor, multiples: Any) -> Any:
    counts = as_positions(multiples, positions_dtype(input))
    counts.shape.merge_with([input.shape.rank])
    require(counts >= 0, "`multiples` must not be negative")
    order = ops.Tile(arange(input.nrows()), counts[:1])
    return rows.take_rows(_tile_within_rows(input, counts[1:]), order)


def _known_axes(x: RaggedTensor, axis: Any) -> list[int]:
    known = static_value(as_positions(axis))
    if known is None:
        raise TypeError("For a RaggedTensor, `axis` must be known while tracing.")
    return [positive_axis(each, x.shape.rank) for each in known.ravel().tolist()]


def reverse(tensor: RaggedTensor, axis: Any) -> Any:
    axes = _known_axes(tensor, axis)
    steps = [-1 if each in axes else None for each in range(max(axes, default=0) + 1)]
    return tensor[tuple(slice(None, None, step) for step in steps)]


def expand_dims(input: RaggedTensor, axis: Any) -> Any:
    rank = input.shape.rank
    return rows.expand_dims(input, positive_axis(axis, rank and rank + 1))


def _squeeze(x: Any, axis: int) -> Any:
    if not is_ragged(x):
        return ops.Squeeze(x, squeeze_dims=(axis,))
    if axis > 1:
        return x.with_values(_squeeze(x.values, axis - 1))
    extents = x.row_lengths() if axis else x.nrows()
    require(ops.Equal(extents, 1), "Only a dimension whose extent is 1 in all rows can be squeezed")
    return x.values


def squeeze(input: Any, axis: Any = None) -> Any:
    if axis is None:
        raise ValueError("To squeeze a RaggedTensor, name the axes.")
    for each in sorted(set(_known_axes(input, axis)), reverse=True):
        input = _squeeze(input, each)
    return input


def _split(x: Any, sizes_or_count: Any, axis: int, count: int) -> list[Any]:
    if not is_ragged(x):
        if isinstance(sizes_or_count, int):
            return ops.Split.many(axis, x, num_split=count)
        return ops.SplitV.many(x, sizes_or_count, axis, num_split=count)
    if axis > 1:
        return [x.with_values(part) for part in _split(x.values, sizes_or_count, axis - 1, count)]
    length = x.uniform_row_length if axis else x.nrows()
    if length is None:
        raise ValueError("Cannot split a ragged dimension.")
    sizes = map(row_count, _split(arange(length), sizes_or_count, 0, count))
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=convert(0, dtypes.int64)))
    return [x[:, start:stop] if axis else x[start:stop] for start, stop in bounds]


def split(value: RaggedTensor, num_or_size_splits: Any, axis: Any = 0, num: Any = None) -> Any:
    axis = positive_axis(axis, value.shape.rank)
    if isinstance(num_or_size_splits, int):
        return _split(value, num_or_size_splits, axis, num_or_size_splits)
    sizes = as_positions(num_or_size_splits)
    count = sizes.shape.merge_with([num])[0]
    if count is None:
        raise ValueError("Give `num`, since the number of sizes is unknown.")
    return _split(value, sizes, axis, count)


@api
def stack_dynamic_partitions(
    data: Any, partitions: Any, num_partitions: Any, name: str | None = None
) -> Any:
    """Row `i` holds, in order, the slices of `data` that `partitions` sends to `i`."""
    data, ids = as_ragged_or_dense(data), as_ragged_or_dense(partitions)
    dtype = positions_dtype(data, ids) if is_ragged(data) or is_ragged(ids) else ids.dtype
    rank = known_rank(ids, "to partition by it")
    if rank == 0:
        data, ids, rank = rows.expand_dims(data, 0), ids[None], 1
    data, ids = flatten_alike(data, ids, rank - 1, "`data` and `partitions`")
    ids, count = as_positions(ids), as_positions(num_partitions)
    require((ids >= 0) & (ids < count), "`partitions` must lie in [0, num_partitions)")
    keys, order = sorted_rows(ids[:, None])
    stacked = RaggedTensor.from_value_rowids(rows.take_rows(data, order), keys[:, 0], count)
    return stacked.with_row_splits_dtype(dtype)


def flatten_alike(first: Any, second: Any, depth: int, what: str) -> tuple[Any, Any]:
    """Merges the first `depth + 1` dimensions of two tensors, which must agree in them."""
    dtype = positions_dtype(first, second)
    levels, first = rows.peel(first, depth, dtype)
    other_levels, second = rows.peel(second, depth, dtype)
    for pair in zip(levels, other_levels, strict=True):
        require_same_rows(*pair, what)
    require(ops.Equal(row_count(first), row_count(second)), f"{what} must have as many rows")
    return first, second
