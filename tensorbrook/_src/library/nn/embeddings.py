"""Looking up rows of embedding tables."""

from __future__ import annotations

import itertools
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.clipping import clip_by_norm
from tensorbrook._src.library.nn.axes import all_axes
from tensorbrook._src.ops import building


def _rows(table: Any, ids: Tensor) -> Tensor:
    """A variable gives up only the rows that are asked for."""
    if hasattr(table, "sparse_read"):
        return table.sparse_read(ids)  # type: ignore[no-any-return]
    return ops.GatherV2(table, ids, building.int_vector(0))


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
        _rows(shard, own - start)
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
    rows = _rows(shards[0], ids) if len(shards) == 1 else _sharded_rows(shards, ids)
    if max_norm is None:
        return rows
    rank = rank_of(ids)
    return clip_by_norm(rows, max_norm, all_axes(rows)[ops.Rank(ids) if rank is None else rank :])
