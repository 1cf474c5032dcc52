"""What TensorFlow's private modules of distribution have besides public names."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.distribute.cluster.sharded import ShardedVariable as ShardedVariable
from tensorbrook._src.distribute.default import get_replica_context, get_strategy
from tensorbrook._src.distribute.strategy import Strategy

# A read of a variable is a snapshot that costs no copy, so there is nothing to cache.
cache_variable_reads = contextlib.nullcontext


def variable_sync_on_read_context() -> contextlib.AbstractContextManager[None]:
    """In its block, a worker's one replica reads the aggregate of variables that sync on read."""
    distribution = context.local.state.distribution
    if distribution is None or distribution.strategy is None:
        return contextlib.nullcontext()
    return context.scoped(distribution=distribution._replace(replica=None, copy=None))


def strategy_supports_no_merge_call() -> bool:
    return not get_strategy().extended._use_merge_call()


def _maybe_merge_call(fn: Callable[..., Any], strategy: Strategy, *args: Any, **kwargs: Any) -> Any:
    replica = get_replica_context()
    if replica is None or strategy_supports_no_merge_call():
        return fn(strategy, *args, **kwargs)
    return replica.merge_call(fn, args, kwargs)


interim = SimpleNamespace(maybe_merge_call=_maybe_merge_call)
