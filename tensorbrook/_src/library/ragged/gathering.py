"""Picking from ragged tensors, by position or by mask."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged import rows
from tensorbrook._src.library.ragged.broadcasting import broadcast, convert_operands
from tensorbrook._src.library.ragged.joining import flatten_alike
from tensorbrook._src.library.ragged.row_partition import RowPartition, from_lengths, from_splits
from tensorbrook._src.library.ragged.tensor import (
    as_ragged_or_dense,
    flat_values_of,
    is_ragged,
    partitioned,
    partitions_of,
    positions_dtype,
    row_count,
)
from tensorbrook._src.library.vectors import (
    arange,
    as_positions,
    count_by,
    known_rank,
    merge_leading,
    nonzero,
    positive_axis,
    require,
    take,
)
from tensorbrook._src.ops.building import cast, shape_of


def gather_rows(params: Any, indices: Any) -> Any:
    """The rows of `params`, arranged as `indices` is."""
    if is_ragged(indices):
        return indices.with_flat_values(gather_rows(params, indices.flat_values))
    if not is_ragged(params):
        return take(params, indices)
    rank = known_rank(indices, "to gather from a RaggedTensor")
    picked = rows.take_rows(params, ops.Reshape(indices, [-1]))
    return rows.unflatten(picked, shape_of(indices, dtypes.int64), rank)


def _positions_in_rows(partition: RowPartition, row_ids: Tensor, offsets: Tensor) -> Tensor:
    offsets = as_positions(offsets, partition.dtype)
    is_inside = (offsets >= 0) & (offsets < take(partition.row_lengths(), row_ids))
    require(is_inside, "An index is out of range for the row that it points into")
    return take(partition.row_starts(), row_ids) + offsets


def _gather_within_rows(params: Any, indices: Any) -> Any:
    """Row `i` of `indices` picks from row `i` of `params`."""
    partition, values = rows.as_rows(params, positions_dtype(params, indices))
    owners = arange(partition.nrows())
    for level in partitions_of(indices):
        owners = take(owners, level.value_rowids())
    flat = flat_values_of(indices)
    owners = owners[:, *[None] * (known_rank(flat, "to gather by it") - 1)]
    positions = _positions_in_rows(partition, owners, flat)
    return gather_rows(values, partitioned(positions, *partitions_of(indices)))


def _gather(params: Any, indices: Any, axis: int, batch_dims: int) -> Any:
    if not is_ragged(params) and not is_ragged(indices):
        return ops.GatherV2(params, indices, axis, batch_dims=batch_dims)
    if axis == 0:
        # As in TensorFlow, the rows that are picked no longer count as being of one length.
        uneven = (from_splits(partition.row_splits()) for partition in partitions_of(params))
        return gather_rows(partitioned(flat_values_of(params), *uneven), indices)
    if batch_dims == 0 and axis == 1:
        copies = ops.Fill(row_count(params)[None], 0)
        return _gather(params, rows.take_rows(rows.expand_dims(indices, 0), copies), 1, 1)
    if batch_dims:
        params, indices = flatten_alike(params, indices, 0, "`params` and `indices`")
    if axis == 1:
        return _gather_within_rows(params, indices)
    partition, values = rows.as_rows(params, positions_dtype(params, indices))
    if batch_dims > 1:
        _, indices = flatten_alike(params, indices, 1, "`params` and `indices`")
        batch_dims -= 1
    elif batch_dims:
        indices = rows.take_rows(indices, partition.value_rowids())
    return partitioned(_gather(values, indices, axis - 1, batch_dims), partition)


def gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0
) -> Any:
    params, indices = as_ragged_or_dense(params), as_ragged_or_dense(indices, dtypes.int64)
    if batch_dims != indices.shape.rank:
        batch_dims = positive_axis(batch_dims, indices.shape.rank, "batch_dims")
    axis = positive_axis(batch_dims if axis is None else axis, params.shape.rank)
    if axis < batch_dims:
        raise ValueError(f"`axis`, {axis}, must not be less than `batch_dims`, {batch_dims}.")
    return _gather(params, indices, axis, batch_dims)


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, bad_indices_policy: str = "") -> Any:
    if batch_dims or bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise ValueError("`batch_dims` and `bad_indices_policy` do not apply to a RaggedTensor.")
    params, indices = as_ragged_or_dense(params), as_ragged_or_dense(indices, dtypes.int64)
    flat = flat_values_of(indices)
    rank = known_rank(flat, "to gather by it")
    if rank < 1 + is_ragged(indices) or flat.shape[-1] is None:
        raise ValueError("The last dimension of `indices` must be uniform and of known extent.")
    if not is_ragged(params):
        return indices.with_flat_values(ops.GatherNd(params, flat))
    tuples = merge_leading(flat, rank - 1)
    depth = flat.shape[-1] or 0
    if depth == 0:
        params, positions = rows.expand_dims(params, 0), ops.Fill(row_count(tuples)[None], 0)
    else:
        positions = tuples[:, 0]
    for column in range(1, depth):
        partition, params = rows.as_rows(params, positions_dtype(params))
        positions = _positions_in_rows(partition, positions, tuples[:, column])
    picked = rows.take_rows(params, positions)
    picked = rows.unflatten(picked, shape_of(flat, dtypes.int64)[:-1], rank - 1)
    return partitioned(picked, *partitions_of(indices))


@api
def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Keeps the slices of `data` where `mask` is true, and all of the dimensions of `mask`."""
    data, mask = as_ragged_or_dense(data), as_ragged_or_dense(mask, dtypes.bool)
    rank = known_rank(mask, "to mask with it")
    if rank == 0:
        raise ValueError("`mask` must be at least rank 1, but is a scalar.")
    if mask.dtype is not dtypes.bool:
        raise TypeError(f"`mask` must be bool, but is {mask.dtype.name}.")
    levels, _ = rows.peel(mask, rank - 1, positions_dtype(data, mask))
    values, flags = flatten_alike(data, mask, rank - 1, "`data` and `mask`")
    kept = nonzero(flags)
    result = rows.take_rows(values, kept)
    if not levels:
        return result
    *outer, last = levels
    lengths = count_by(take(last.value_rowids(), kept), last.nrows(), last.dtype)
    return partitioned(result, *(from_splits(p.row_splits()) for p in outer), from_lengths(lengths))


def flattening_mask(tensor: Any, mask: Any, axis: Any = None) -> Any:
    """What tf.boolean_mask does: the dimensions that the mask covers become one."""
    if axis:
        raise ValueError("A RaggedTensor can be masked only from its first axis.")
    mask = as_ragged_or_dense(mask, dtypes.bool)
    return rows.merge_dims(boolean_mask(tensor, mask), 0, known_rank(mask, "to mask with it") - 1)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if (x is None) != (y is None):
        raise ValueError("Give both `x` and `y`, or neither.")
    condition = as_ragged_or_dense(condition)
    if x is not None:
        partitions, values = broadcast(condition, *convert_operands(x, y))
        return partitioned(ops.SelectV2(*values), *partitions)
    found = ops.Where(condition.flat_values)
    outer = take(cast(rows.coordinates(condition), dtypes.int64), found[:, 0])
    return ops.ConcatV2([outer, found[:, 1:]], 1)
