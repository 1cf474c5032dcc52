"""Gives each worker its own files of a dataset, or else the same batches as all the others."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, errors, nest
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.data.dataset import DatasetV2, VariantDataset
from tensorbrook._src.data.files.records import Files
from tensorbrook._src.data.functions import TracedFunction
from tensorbrook._src.data.options import AutoShardPolicy
from tensorbrook._src.data.plans import INFINITE, UNKNOWN, Plan
from tensorbrook._src.data.stages import batching, caching, mapping, nesting, sequences, shuffling
from tensorbrook._src.data.stages.prefetching import Prefetch
from tensorbrook._src.distribute.group import Group

# The stages that, over the shares of all workers, give the records that they give over the whole.
_INDIFFERENT = (
    batching.Batch,
    batching.Rebatch,
    batching.Unbatch,
    caching.Cache,
    mapping.Filter,
    mapping.Map,
    nesting.GroupByWindow,
    nesting.Interleave,
    Prefetch,
    sequences.IgnoreErrors,
    sequences.Repeat,
    shuffling.Shuffle,
)
# These mean something else on a share, so they are passed only where FILE was asked for.
_POSITIONAL = (sequences.Take, sequences.Skip, sequences.Shard, nesting.Window, mapping.Scan)


def _plan_of(dataset: DatasetV2) -> Plan | None:
    """None for a dataset that a graph makes."""
    variant = dataset._variant_tensor
    return variant._value if isinstance(variant, EagerTensor) else None


def is_endless(dataset: DatasetV2) -> bool:
    plan = _plan_of(dataset)
    return plan is not None and plan.cardinality == INFINITE


def _opens_files(function: TracedFunction) -> bool:
    return any(
        issubclass(node.attrs["_kind"], Files) or any(map(_opens_files, node.attrs["_functions"]))
        for node in function.graph.nodes
        if "_kind" in node.attrs
    )


def _own_files(plan: Plan, group: Group, passable: tuple[type, ...]) -> Plan | None:
    """The plan for this worker's files. None if it reads none, or fewer than there are workers."""
    source, *others = plan.arguments or (None,)
    own: Any
    if issubclass(plan.kind, Files):
        own = source.ravel()[group.rank :: group.size] if source.size >= group.size else None
    elif not issubclass(plan.kind, passable):
        return None
    elif plan.kind is nesting.Interleave and _opens_files(others[0].traced):
        has_too_few = 0 <= source.cardinality < group.size
        own = None if has_too_few else sequences.Shard.plan(source, group.size, group.rank)
    else:
        own = _own_files(source, group, passable)
    if own is None:
        return None
    if plan.kind is caching.Cache:  # What it keeps must not be shared with the whole dataset.
        return caching.Cache.plan(own)
    return Plan(plan.kind, (own, *others), INFINITE if plan.cardinality == INFINITE else UNKNOWN)


def _share_seeds(plan: Plan, group: Group) -> None:
    """Shuffles that were given no seed take the chief's, so that all workers see one order."""
    seeds = [part for part in plan.parts() if isinstance(part, shuffling.Seeds)]
    own = [(each.pair, each.passes) for each in seeds]
    shared = group.broadcast(own, "distribute a dataset", f"with {len(seeds)} shuffles")
    for each, state in zip(seeds, shared, strict=True):
        each.pair, each.passes = state


def _batch_size(dataset: DatasetV2, plan: Any) -> int:
    while isinstance(plan, Plan) and plan.kind in (Prefetch, caching.Cache, sequences.Repeat):
        plan = plan.arguments[0]
    if issubclass(plan.kind, batching.Batch):
        return plan.arguments[1]  # type: ignore[no-any-return]
    first = nest.flatten(list(dataset.take(1)))
    return next((leaf.shape[0] for leaf in first if leaf is not None), 0)


def own_batches(dataset: DatasetV2, count: int, group: Group) -> DatasetV2 | None:
    """A batch for each of `count` local replicas in turn, from records of this worker's own.

    None if all workers read the same batches, of which each replica takes some rows.
    """
    policy, plan = dataset.options().experimental_distribute.auto_shard_policy, _plan_of(dataset)
    if group.size == 1:
        return None
    if policy is AutoShardPolicy.HINT:
        raise NotImplementedError(
            "AutoShardPolicy.HINT is not implemented. Shard the dataset by its InputContext, in "
            "`distribute_datasets_from_function`."
        )
    if plan is None:
        raise RuntimeError("Several workers can distribute a dataset only outside a tf.function.")
    own: Plan | None = plan
    if policy is not AutoShardPolicy.OFF:
        _share_seeds(plan, group)
        passable = _INDIFFERENT + (_POSITIONAL if policy is AutoShardPolicy.FILE else ())
        own = None if policy is AutoShardPolicy.DATA else _own_files(plan, group, passable)
    if own is None and policy is AutoShardPolicy.FILE:
        raise errors.invalid_argument(
            f"The dataset cannot be sharded by FILE: it does not read at least {group.size} files "
            "through one chain of transformations. Use AutoShardPolicy.DATA."
        )
    if own is None:
        return None
    replicas, total = count * group.size, _batch_size(dataset, plan)
    places = range(group.rank * count, (group.rank + 1) * count)
    sizes = [max((total + replicas - 1 - place) // replicas, 1) for place in places]
    share = VariantDataset(EagerTensor(own, dtypes.variant), dataset.element_spec)
    return share.rebatch(sizes)
