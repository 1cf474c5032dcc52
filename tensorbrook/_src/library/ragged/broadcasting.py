"""Broadcasting between ragged and dense tensors.

A uniform dimension of extent 1 is stretched to the others' rows. A ragged dimension never is.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.ragged.row_partition import RowPartition, from_lengths, uniform
from tensorbrook._src.library.ragged.rows import expand_dims, peel
from tensorbrook._src.library.ragged.tensor import (
    flat_values_of,
    is_ragged,
    partitioned,
    partitions_of,
    positions_dtype,
)
from tensorbrook._src.library.vectors import known_rank, require, take
from tensorbrook._src.ops.building import cast

_MISMATCH = "Cannot broadcast: the operands' rows differ in length along dimension {}"


def _picked(per_row: Tensor, source: Tensor | None) -> Tensor:
    return per_row if source is None else take(per_row, source)


def _common_partition(
    partitions: Sequence[RowPartition], sources: Sequence[Tensor | None], row_count: Any
) -> RowPartition:
    for partition, source in zip(partitions, sources, strict=True):
        if not partition.is_uniform():
            if source is None:
                return partition
            return from_lengths(take(partition.row_lengths(), source))
    lengths = [partition.uniform_row_length() for partition in partitions]
    length = functools.reduce(lambda a, b: ops.SelectV2(ops.Equal(a, 1), b, a), lengths)
    return uniform(row_count, length, partitions[0].dtype)


def _source_of_values(
    partition: RowPartition, source: Tensor | None, common: RowPartition, axis: int
) -> Tensor | None:
    """For each value under `common`, the operand's own. None if that is the same one."""
    if partition is common and source is None:
        return None
    length, wanted = partition.uniform_row_length(), common.uniform_row_length()
    wanted = common.row_lengths() if wanted is None else wanted
    if length is None:
        require(ops.Equal(_picked(partition.row_lengths(), source), wanted), _MISMATCH.format(axis))
        is_stretched = convert(False)
    else:
        is_stretched = ops.Equal(length, 1)
        require(is_stretched | ops.Equal(length, wanted), _MISMATCH.format(axis))
        if common.is_uniform():
            is_stretched &= ops.NotEqual(wanted, 1)
    if source is None and static_value(~is_stretched):
        return None
    starts = take(_picked(partition.row_starts(), source), common.value_rowids())
    return starts + common.offsets_in_rows() * cast(~is_stretched, common.dtype)


def _is_aligned(operand: Any, model: Any) -> bool:
    """Whether `operand` broadcasts against the flat values of `model` as it stands."""
    rank, flat_rank = flat_values_of(operand).shape.rank, model.flat_values.shape.rank
    if not is_ragged(operand):
        return rank == 0 or (rank is not None and flat_rank is not None and rank < flat_rank)
    return rank == flat_rank and list(map(id, operand.nested_row_splits)) == list(
        map(id, model.nested_row_splits)
    )


def broadcast(*operands: Any) -> tuple[list[RowPartition], list[Tensor]]:
    """The partitions of a result, and flat values that broadcast as dense tensors do."""
    model = next(filter(is_ragged, operands), None)
    if model is None:
        return [], list(operands)
    if all(_is_aligned(operand, model) for operand in operands):
        return partitions_of(model), list(map(flat_values_of, operands))
    dtype = positions_dtype(*operands)
    ranks = [known_rank(operand, "to broadcast it against a RaggedTensor") for operand in operands]
    # With one more leading dimension, even the first is a partition like the others.
    padded = [
        functools.reduce(expand_dims, [0] * (max(ranks) + 1 - rank), operand)
        for operand, rank in zip(operands, ranks, strict=True)
    ]
    depth = max(len(partitions_of(operand)) for operand in padded)
    own_partitions, values = zip(*(peel(operand, depth, dtype) for operand in padded), strict=True)
    result: list[RowPartition] = []
    sources: list[Tensor | None] = [None] * len(operands)
    for axis, level in enumerate(zip(*own_partitions, strict=True)):
        result.append(_common_partition(level, sources, result[-1].nvals() if result else 1))
        pairs = zip(level, sources, strict=True)
        sources = [_source_of_values(own, source, result[-1], axis) for own, source in pairs]
    return result[1:], list(map(_picked, values, sources))


def convert_operands(*operands: Any) -> list[Any]:
    """Python values take the dtype of the first tensor among the operands, where they fit it."""
    typed = [x for x in operands if is_ragged(x) or is_tensor_like(x)]
    hint = dtypes.as_dtype(typed[0].dtype) if typed else None
    return [x if is_ragged(x) else convert(x, hint=hint) for x in operands]


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a broadcasting function of dense tensors to operands of which some are ragged."""
    partitions, values = broadcast(*convert_operands(*operands))
    return partitioned(function(*values), *partitions)
