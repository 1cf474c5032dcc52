"""Lookups in tables whose rows TensorFlow 1 deals to their shards in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.partitions import PartitionedVariable
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn import (
    embeddings,
    sampled_losses,
)
from tensorbrook._src.ops import building


def _shards(params: Any, strategy: str) -> list[Any]:
    if strategy not in ("mod", "div"):
        raise ValueError(f"`partition_strategy` must be 'mod' or 'div', not {strategy!r}.")
    return list(params) if isinstance(params, list | tuple | PartitionedVariable) else [params]


def _row_counts(shards: list[Any]) -> list[Tensor]:
    return [ops.Shape(shard)[0] for shard in shards]


def _concatenated_ids(shards: list[Any], ids: Any, strategy: str) -> Any:
    """Where rows that are dealt to the shards in turn would be, were the shards concatenated."""
    if strategy == "div" or len(shards) == 1:
        return ids
    ids = convert(ids)
    starts = building.cast(ops.Cumsum(_row_counts(shards), 0, exclusive=True), ids.dtype)
    shifted = ops.GatherV2(starts, ids % len(shards), 0) + ids // len(shards)
    return ops.SelectV2(ids < 0, ids, shifted)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    """Rows of a table, whose shards hold every n-th row ("mod") or runs of rows ("div")."""
    shards = _shards(params, partition_strategy)
    ids = _concatenated_ids(shards, ids, partition_strategy)
    return embeddings.embedding_lookup(shards, ids, max_norm, name or "embedding_lookup")


def _with_sparse_ids(target: Callable[..., Any], table: str, ids: str) -> Callable[..., Any]:
    def lookup(partition_strategy: str, **given: Any) -> Any:
        given[table] = shards = _shards(given[table], partition_strategy)
        if len(shards) > 1:
            moved = _concatenated_ids(shards, given[ids].values, partition_strategy)
            given[ids] = given[ids].with_values(moved)
            if given.get("default_id") is not None:
                default = convert(given["default_id"], moved.dtype)
                given["default_id"] = _concatenated_ids(shards, default, partition_strategy)
        return target(**given)

    lookup.__doc__ = target.__doc__
    return lookup


def _with_whole_tables(target: Callable[..., Any]) -> Callable[..., Any]:
    def loss(weights: Any, biases: Any, partition_strategy: str, **given: Any) -> Any:
        return target(*(_whole(t, partition_strategy) for t in (weights, biases)), **given)

    loss.__doc__ = target.__doc__
    return loss


def _whole(params: Any, strategy: str) -> Any:
    """The table in a form whose rows are in order."""
    shards = _shards(params, strategy)
    if strategy == "div" or len(shards) == 1:
        return shards
    step = convert(len(shards), dtypes.int32)
    places = [ops.Range(0, n, 1) * step + first for first, n in enumerate(_row_counts(shards))]
    return ops.DynamicStitch(places, shards)


embedding_lookup_sparse = respelled(
    _with_sparse_ids(embeddings.embedding_lookup_sparse, "params", "sp_ids"),
    "params, sp_ids, sp_weights, partition_strategy='mod', name=None, combiner=None, "
    "max_norm=None, allow_fast_lookup=False",
)
safe_embedding_lookup_sparse = respelled(
    _with_sparse_ids(embeddings.safe_embedding_lookup_sparse, "embedding_weights", "sparse_ids"),
    "embedding_weights, sparse_ids, sparse_weights=None, combiner='mean', default_id=None, "
    "name=None, partition_strategy='div', max_norm=None, allow_fast_lookup=False",
)
_SAMPLED = (
    "weights, biases, labels, inputs, num_sampled, num_classes, num_true=1, sampled_values=None"
)
nce_loss = respelled(
    _with_whole_tables(sampled_losses.nce_loss),
    f"{_SAMPLED}, remove_accidental_hits=False, partition_strategy='mod', name='nce_loss'",
)
sampled_softmax_loss = respelled(
    _with_whole_tables(sampled_losses.sampled_softmax_loss),
    f"{_SAMPLED}, remove_accidental_hits=True, partition_strategy='mod', "
    "name='sampled_softmax_loss', seed=None",
)
