"""Counting the integers in dense, sparse and ragged tensors."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged.creation import map_flat_values
from tensorbrook._src.library.ragged.rows import as_rows
from tensorbrook._src.library.ragged.tensor import as_ragged_or_dense, flat_values_of, is_ragged
from tensorbrook._src.library.sparse.conversion import map_values, to_dense
from tensorbrook._src.library.sparse.layout import retain
from tensorbrook._src.library.vectors import (
    as_positions,
    distinct_rows,
    extent,
    join,
    known_rank,
    largest,
    require,
    require_equal,
)
from tensorbrook._src.ops.building import shape_of


class _Items(NamedTuple):
    values: Tensor
    weights: Tensor | None
    # When rows are counted apart: the index of each value's row, and the shape of all rows.
    rows: tuple[Tensor, Tensor] | None


def _flat_weights(values: Any, weights: Any) -> Tensor:
    if isinstance(values, SparseTensor):
        if not isinstance(weights, SparseTensor):
            return ops.GatherNd(weights, values.indices)
        return map_values(lambda _, own: own, values, weights).values
    if is_ragged(values) != is_ragged(weights) or isinstance(weights, SparseTensor):
        raise ValueError("`weights` must be the same kind of tensor as the values.")
    flat = flat_values_of(map_flat_values(lambda _, own: own, values, weights))
    message = "`weights` must have the shape of the values"
    require_equal(shape_of(flat), shape_of(flat_values_of(values)), message)
    return ops.Reshape(flat, [-1])


def _rows_of(values: Any) -> tuple[Tensor, Tensor] | None:
    if isinstance(values, SparseTensor):
        return values.indices[:, :-1], values.dense_shape[:-1]
    rank = known_rank(values, "to count by row")
    if rank > 2:
        raise ValueError(f"Only a matrix can be counted by row, not shape {values.shape}.")
    if rank < 2:
        return None
    partition, _ = as_rows(values, dtypes.int64)
    return partition.value_rowids()[:, None], partition.nrows()[None]


def _items(values: Any, weights: Any, axis: Any, binary_output: bool) -> _Items:
    if axis not in (None, 0, -1):
        raise ValueError(f"`axis` must be 0 or -1, but is {axis}.")
    if weights is not None and binary_output:
        raise ValueError("Give `weights` or `binary_output`, but not both.")
    is_sparse = isinstance(values, SparseTensor)
    values = values if is_sparse else as_ragged_or_dense(values)
    flat = values.values if is_sparse else ops.Reshape(flat_values_of(values), [-1])
    rows = _rows_of(values) if axis == -1 else None
    return _Items(flat, None if weights is None else _flat_weights(values, weights), rows)


def _count(items: _Items, ones: Tensor, bins: Tensor, binary_output: bool) -> SparseTensor:
    ids = as_positions(items.values)
    require(ids >= 0, "The values to be counted must not be negative")
    places, shape = ids[:, None], bins[None]
    if items.rows is not None:
        places, shape = ops.ConcatV2([items.rows[0], places], 1), join(items.rows[1], shape)
    indices, groups = distinct_rows(places)
    weights = ones if items.weights is None else items.weights
    totals = ops.UnsortedSegmentSum(weights, groups, extent(indices))
    counts = SparseTensor(indices, ops.OnesLike(totals) if binary_output else totals, shape)
    return retain(counts, indices[:, -1] < bins)


def _bins_needed(items: _Items, minlength: Any) -> Tensor:
    needed = largest(as_positions(items.values) + 1)
    return needed if minlength is None else ops.Maximum(needed, as_positions(minlength))


@api
def bincount(
    values: Any,
    weights: Any = None,
    axis: Any = 0,
    minlength: Any = None,
    maxlength: Any = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each integer occurs: in all, or with `axis=-1` in each row."""
    items = _items(values, weights, axis, binary_output)
    bins = _bins_needed(items, minlength) if maxlength is None else as_positions(maxlength)
    return _count(items, ops.OnesLike(items.values), bins, binary_output)


def dense_bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    axis: Any = None,
    binary_output: bool = False,
) -> Tensor:
    """What tf.math.bincount does with a sparse or ragged tensor."""
    items = _items(arr, weights, axis, binary_output)
    bins = _bins_needed(items, minlength)
    if maxlength is not None:
        bins = ops.Minimum(bins, as_positions(maxlength))
    ones = ops.Fill(shape_of(items.values), convert(1, dtypes.as_dtype(dtype)))
    return to_dense(_count(items, ones, bins, binary_output), validate_indices=False)
