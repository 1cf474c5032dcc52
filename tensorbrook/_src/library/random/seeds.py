"""The global seed, and how it combines with an op's own."""

from __future__ import annotations

import random
import weakref
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.ops import random_streams

_LARGEST_SEED = 2**31 - 1
# Stands in for the global seed when only an op's own is given.
_DEFAULT_GLOBAL_SEED = 87654321


class _EagerSeeds:
    """The global seed. Eager ops that have none of their own draw one from it."""

    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self._op_seeds = random.Random(seed)

    def next_op_seed(self) -> int:
        return self._op_seeds.randint(0, _LARGEST_SEED)


class _GraphSeeds:
    """The global seed within one graph, where ops that have none of their own are numbered."""

    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self._count = 0

    def next_op_seed(self) -> int:
        self._count += 1
        return self._count - 1


_eager = _EagerSeeds(None)
_by_graph: weakref.WeakKeyDictionary[Graph, _GraphSeeds] = weakref.WeakKeyDictionary()


def _seeds_of(graph: Graph | None) -> _EagerSeeds | _GraphSeeds:
    if graph is None:
        return _eager
    if graph not in _by_graph:
        # A function takes the seed of its surroundings, but a tf.Graph starts without one.
        inherited = _seeds_of(graph.outer).seed if graph.keeps_program_order else None
        _by_graph[graph] = _GraphSeeds(inherited)
    return _by_graph[graph]


def set_seed(seed: Any) -> None:
    """Makes the random ops that follow repeatable. Within a function, it applies to that alone."""
    global _eager
    seed = None if seed is None else int(seed)
    graph = current_graph()
    if graph is None:
        _eager = _EagerSeeds(seed)
        context.wait_for_pending_ops()
        random_streams.restart_streams()
    else:
        _seeds_of(graph).seed = seed


def get_seed(op_seed: Any) -> tuple[int, int] | tuple[None, None]:
    """The `seed` and `seed2` attributes for an op; None twice if it is to be unpredictable."""
    seeds = _seeds_of(current_graph())
    if op_seed is None:
        if seeds.seed is None:
            return None, None
        op_seed = seeds.next_op_seed()
    first = (_DEFAULT_GLOBAL_SEED if seeds.seed is None else seeds.seed) % _LARGEST_SEED
    second = int(op_seed) % _LARGEST_SEED
    # Two zeros would ask the op for entropy.
    return (first, second) if first or second else (0, _LARGEST_SEED)


def seed_attrs(op_seed: Any) -> dict[str, Any]:
    """The attributes to call a stateful random op with, for a function's `seed` argument."""
    seed, seed2 = get_seed(op_seed)
    if seed is None:
        return {}
    if op_seed is None:
        # No later call will have this pair of seeds, so its stream must not be kept.
        return {"seed": seed, "seed2": seed2, "_state": random_streams.Stream()}
    return {"seed": seed, "seed2": seed2}
