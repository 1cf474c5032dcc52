"""Feature crosses: in each row, all ways of taking one item from every input."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged.conversion import rows_of_sparse
from tensorbrook._src.library.ragged.row_partition import RowPartition, from_lengths
from tensorbrook._src.library.ragged.rows import as_rows
from tensorbrook._src.library.ragged.tensor import as_ragged_or_dense, partitioned, positions_dtype
from tensorbrook._src.library.vectors import as_positions, require, take
from tensorbrook._src.ops.building import cast
from tensorbrook._src.ops.string_hashes import DEFAULT_SEED, MASK, MURMUR_MULTIPLIER

SEPARATOR = "_X_"


def _column(value: Any, dtype: dtypes.DType) -> tuple[RowPartition, Tensor]:
    if not isinstance(value, SparseTensor):
        value = as_ragged_or_dense(value)
    if value.shape.rank not in (None, 2):
        raise ValueError(f"Each input of a cross must be rank 2, but one has shape {value.shape}.")
    partition, items = as_rows(
        rows_of_sparse(value) if isinstance(value, SparseTensor) else value, dtype
    )
    return partition, items if items.dtype is dtypes.string else cast(items, dtypes.int64)


def _combinations(inputs: Any, prepare: Any) -> tuple[RowPartition, list[Tensor]]:
    """The rows of the cross, and each input's prepared item in each combination."""
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"`inputs` must be a list, but is a {type(inputs).__name__}.")
    if not inputs:
        raise ValueError("`inputs` must not be empty.")
    columns = [_column(value, positions_dtype(*inputs)) for value in inputs]
    for partition, _ in columns[1:]:
        same = ops.Equal(partition.nrows(), columns[0][0].nrows())
        require(same, "The inputs of a cross must have the same number of rows")
    result = from_lengths(functools.reduce(operator.mul, (p.row_lengths() for p, _ in columns)))
    rows, remaining = result.value_rowids(), result.offsets_in_rows()
    picked = []
    for partition, items in reversed(columns):  # The last input varies fastest.
        lengths = take(partition.row_lengths(), rows)
        picked.append(
            take(prepare(items), take(partition.row_starts(), rows) + remaining % lengths)
        )
        remaining //= lengths
    return result, picked[::-1]


def joined(inputs: Any, separator: Any) -> Any:
    partition, items = _combinations(inputs, ops.AsString)
    parts = [part for item in items for part in (convert(separator), item)][1:]
    return partitioned(ops.StringJoin(parts), partition)


def _fingerprints(items: Tensor) -> Tensor:
    if items.dtype is dtypes.string:
        items = ops.Fingerprint(items, "farmhash64")
    return ops.Bitcast(items, type=dtypes.uint64)


def _fold_in(state: Tensor, fingerprint: Tensor) -> Tensor:
    def shift_mix(x: Tensor) -> Tensor:
        return x ^ ops.RightShift(x, 47)

    multiplier = convert(np.uint64(MURMUR_MULTIPLIER))
    state = (state ^ multiplier ^ shift_mix(fingerprint * multiplier) * multiplier) * multiplier
    return shift_mix(shift_mix(state) * multiplier)


@api
def cross(inputs: Any, name: str | None = None) -> Any:
    """Each combination of the items in a row of any kind of matrices, joined as a string."""
    return joined(inputs, SEPARATOR)


@api
def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> Any:
    """The hash, modulo any `num_buckets`, of each combination of the items in a row."""
    partition, fingerprints = _combinations(inputs, _fingerprints)
    seed = convert(np.uint64((hash_key or DEFAULT_SEED) & MASK))
    count = as_positions(num_buckets or dtypes.int64.max)
    require(count > 0, "`num_buckets` must not be negative")
    buckets = functools.reduce(_fold_in, fingerprints, seed) % cast(count, dtypes.uint64)
    return partitioned(cast(buckets, dtypes.int64), partition)
