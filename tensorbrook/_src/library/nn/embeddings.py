"""Looking up rows of embedding tables."""

from __future__ import annotations

import itertools
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.arrays.indexing import gather
from tensorbrook._src.library.clipping import clip_by_norm
from tensorbrook._src.library.math.reductions import all_axes
from tensorbrook._src.ops import building

_COMBINING_OPS = {
    "sum": "SparseSegmentSum",
    "mean": "SparseSegmentMean",
    "sqrtn": "SparseSegmentSqrtN",
}


def _row_count(table: Any) -> Any:
    known = table.shape[0]
    return ops.Shape(table, out_type=dtypes.int64)[0] if known is None else known


def _sharded_rows(shards: list[Any], ids: Tensor) -> Tensor:
    """Rows of the table that the shards would make if they were concatenated."""
    flat = building.cast(ops.Reshape(ids, [-1]), dtypes.int64)
    starts = list(itertools.accumulate(map(_row_count, shards[:-1]), initial=0))
    owners = ops.AddN([building.cast(flat >= start, dtypes.int32) for start in starts[1:]])

    def by_shard(values: Tensor) -> list[Tensor]:
        return ops.DynamicPartition.many(values, owners, num_partitions=len(shards))

    found = [
        gather(shard, own - start)
        for shard, own, start in zip(shards, by_shard(flat), starts, strict=True)
    ]
    rows = ops.DynamicStitch(by_shard(ops.Range(0, ops.Size(flat), 1)), found)
    return ops.Reshape(rows, ops.ConcatV2([ops.Shape(ids), ops.Shape(rows)[1:]], 0))


@api
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Any:
    """The rows `ids` of a table, or of a list of its shards, with norms of at most `max_norm`."""
    shards = list(params) if isinstance(params, list) else [params]
    if params is None or not shards:
        raise ValueError("`params` must hold at least one tensor.")
    shards = [shard if hasattr(shard, "sparse_read") else convert(shard) for shard in shards]
    ids = convert(ids)
    rows = gather(shards[0], ids) if len(shards) == 1 else _sharded_rows(shards, ids)
    if max_norm is None:
        return rows
    return clip_by_norm(rows, max_norm, all_axes(rows)[building.rank(ids) :])


def _require_sparse(ids: Any, weights: Any) -> None:
    for value in (ids,) if weights is None else (ids, weights):
        if not isinstance(value, SparseTensor):
            raise TypeError(
                f"Ids and weights must be sparse or ragged, not {type(value).__name__}."
            )
    if weights is not None:
        ids.values.shape.merge_with(weights.values.shape)
        ids.shape.merge_with(weights.shape)


def _per_row(vector: Tensor, rows: Tensor) -> Tensor:
    """One value for each of `rows`, shaped to broadcast against them."""
    return ops.Reshape(vector, building.joined([-1], ops.Fill([building.rank(rows) - 1], 1)))


@api
def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """For each row of ids, the weighted "sum", "mean" (the default) or "sqrtn" of its embeddings.

    An id that occurs many times is looked up once, unless `allow_fast_lookup` is set.
    """
    combiner = "mean" if combiner is None else combiner
    if combiner not in _COMBINING_OPS:
        raise ValueError(f"`combiner` must be one of {list(_COMBINING_OPS)}, not {combiner!r}.")
    _require_sparse(sp_ids, sp_weights)
    ids, examples = sp_ids.values, sp_ids.indices[:, 0]
    ids, places = (
        (ids, ops.Range(0, ops.Size(ids), 1)) if allow_fast_lookup else ops.Unique.many(ids)
    )
    found = embedding_lookup(params, ids, max_norm)
    is_half = found.dtype.is_floating and found.dtype.size == 2
    rows = building.cast(found, dtypes.float32) if is_half else found
    if sp_weights is None:
        combined = getattr(ops, _COMBINING_OPS[combiner])(rows, places, examples)
        return building.cast(combined, found.dtype)
    weights = _per_row(building.cast(sp_weights.values, rows.dtype), rows)
    combined = ops.SegmentSum(ops.GatherV2(rows, places, 0) * weights, examples)
    if combiner == "mean":
        combined = ops.DivNoNan(combined, ops.SegmentSum(weights, examples))
    elif combiner == "sqrtn":
        combined = ops.DivNoNan(combined, ops.Sqrt(ops.SegmentSum(ops.Square(weights), examples)))
    return building.cast(combined, found.dtype)


@api
def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: int | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`embedding_lookup_sparse` over the last axis, which skips invalid ids and weights.

    A row that is left with no ids gets the embedding of `default_id`, or zeros.
    """
    _require_sparse(sparse_ids, sparse_weights)
    shape = sparse_ids.dense_shape
    flat = ops.Pack([ops.Prod(shape[:-1], 0), shape[-1]])
    indices = ops.SparseReshape(sparse_ids.indices, shape, flat)
    is_valid = sparse_ids.values >= 0
    if sparse_weights is not None and combiner != "sum":
        is_valid &= sparse_weights.values > 0
    kept = ops.Where(is_valid)

    def filled(values: Tensor, default: int) -> tuple[SparseTensor, Tensor]:
        valid = ops.GatherNd(indices, kept), ops.GatherNd(values, kept)
        places, values, is_empty, _ = ops.SparseFillEmptyRows.many(*valid, flat, default)
        return SparseTensor(places, values, flat), is_empty

    ids, is_empty = filled(sparse_ids.values, default_id or 0)
    weights = None if sparse_weights is None else filled(sparse_weights.values, 1)[0]
    rows = embedding_lookup_sparse(
        embedding_weights, ids, weights, combiner, max_norm, allow_fast_lookup=allow_fast_lookup
    )
    if default_id is None:
        rows = ops.SelectV2(_per_row(is_empty, rows), 0, rows)
    result = ops.Reshape(rows, building.joined(shape[:-1], building.extents(rows, 1)))
    result.set_shape(sparse_ids.shape[:-1].concatenate(rows.shape[1:]))
    return result
