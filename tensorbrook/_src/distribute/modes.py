"""Which strategy a thread is under, and whether it acts as one replica or for all of them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tensorbrook._src.core import context

if TYPE_CHECKING:
    from tensorbrook._src.distribute.strategy import ReplicaContext, Strategy


class Mode(NamedTuple):
    strategy: Strategy
    # None in cross-replica context.
    replica: ReplicaContext | None


class _Local(threading.local):
    # None outside every scope, `run` and `merge_call`.
    mode: Mode | None = None


local = _Local()


@contextlib.contextmanager
def entered(
    strategy: Strategy, replica: ReplicaContext | None, copy: int | None = None
) -> Iterator[None]:
    """`copy` is the one that distributed variables stand for: a replica's, or one being updated."""
    state = context.local.state
    before = local.mode, state.distribution
    local.mode = Mode(strategy, replica)
    if not strategy.extended._is_default:
        place = None if replica is None else replica._replica_id
        state.distribution = context.Distribution(
            strategy, strategy.num_replicas_in_sync, place, copy
        )
    try:
        yield
    finally:
        local.mode, state.distribution = before


def current_copy() -> int | None:
    distribution = context.local.state.distribution
    return None if distribution is None else distribution.copy


def require_cross_replica(strategy: Strategy, method: str) -> None:
    """Refuses a method that acts for all replicas, if the caller is only one of them."""
    mode = local.mode
    if mode is None:
        return
    if mode.replica is not None:
        raise RuntimeError(
            f"`{method}` needs cross-replica context, but was called inside `Strategy.run`. "
            "Call it through tf.distribute.get_replica_context().merge_call()."
        )
    if mode.strategy is not strategy:
        raise RuntimeError(f"`{method}` of {strategy!r} was called under {mode.strategy!r}.")
