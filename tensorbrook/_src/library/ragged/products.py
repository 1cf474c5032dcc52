"""Products of matrices whose sizes vary over a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged import rows
from tensorbrook._src.library.ragged.broadcasting import convert_operands
from tensorbrook._src.library.ragged.conversion import to_dense
from tensorbrook._src.library.ragged.joining import flatten_alike
from tensorbrook._src.library.ragged.row_partition import from_lengths
from tensorbrook._src.library.ragged.tensor import (
    is_ragged,
    partitioned,
    positions_dtype,
)
from tensorbrook._src.library.vectors import (
    known_rank,
    require,
    take,
)


def _matrix_extents(x: Any, is_transposed: bool) -> list[Tensor]:
    """The number of rows and of columns of each matrix in a batch."""
    (outer, inner), _ = rows.peel(x, 2, dtypes.int64)
    matrix_ids = outer.value_rowids()
    columns = ops.Maximum(ops.UnsortedSegmentMax(inner.row_lengths(), matrix_ids, outer.nrows()), 0)
    if (length := inner.uniform_row_length()) is not None:
        columns = ops.ZerosLike(columns) + length
    is_even = ops.Equal(inner.row_lengths(), take(columns, matrix_ids))
    require(is_even, "The rows of each matrix must all have one length")
    return [outer.row_lengths(), columns][:: -1 if is_transposed else 1]


def _padded(x: Any) -> Tensor:
    return to_dense(x) if is_ragged(x) else convert(x)


def matmul(
    of_dense: Callable[..., Any], a: Any, b: Any, transpose_a: bool, transpose_b: bool
) -> Any:
    """Multiplies matrices whose sizes vary over a batch. `of_dense` does any transposing."""
    a, b = convert_operands(a, b)
    if not is_ragged(a) and not is_ragged(b):
        return of_dense(a, b)
    rank = known_rank(a, "to multiply it")
    if rank != known_rank(b, "to multiply it"):
        raise ValueError(
            f"`a` and `b` must have one rank, but have shapes {a.shape} and {b.shape}."
        )
    if rank == 2:
        for matrix in (a, b):
            _matrix_extents(rows.expand_dims(matrix, 0), False)
        return of_dense(_padded(a), _padded(b))
    if rank > 3:
        outer, _ = rows.as_rows(a if is_ragged(a) else b, positions_dtype(a, b))
        batches = flatten_alike(a, b, 1, "`a` and `b`")
        return partitioned(matmul(of_dense, *batches, transpose_a, transpose_b), outer)
    a, b = flatten_alike(a, b, 0, "`a` and `b`")
    if not is_ragged(b) and a.ragged_rank == 1 and not transpose_a:
        return a.with_values(of_dense(a.values[:, None], take(b, a.value_rowids()))[:, 0])
    heights, a_inner = _matrix_extents(a, transpose_a)
    b_inner, widths = _matrix_extents(b, transpose_b)
    fits = ops.Equal(a_inner, b_inner) | ops.Equal(heights * widths, 0)
    require(fits, "The inner dimensions of each pair of matrices must be equal")
    levels = [from_lengths(heights)]
    if is_ragged(b) and (transpose_b or b.ragged_rank > 1):
        levels.append(from_lengths(take(widths, levels[0].value_rowids())))
    places = rows.coordinates(partitioned(levels[-1].value_rowids(), *levels))
    result = partitioned(ops.GatherNd(of_dense(_padded(a), _padded(b)), places), *levels)
    return result.with_row_splits_dtype(positions_dtype(a, b))
