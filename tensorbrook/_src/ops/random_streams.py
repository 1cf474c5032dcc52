"""The state behind random ops that have `seed` and `seed2` attributes.

Each graph node has a stream of its own. Eager calls with the same op and attributes share one.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Hashable

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.lanes import lane
from tensorbrook._src.ops.random_bits import DOUBLE_WORD, Philox

_EAGER_STREAMS_KEPT = 8192


class _Shared:
    """What all streams have in common. They compare the two counts with those they last saw."""

    lock = threading.Lock()
    restarts = 0
    forks = 0


def _after_fork() -> None:
    _Shared.lock = threading.Lock()  # A thread that the child lacks may have held the old one.
    _Shared.forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def restart_streams() -> None:
    """Sends every seeded stream back to its beginning."""
    with _Shared.lock:
        _Shared.restarts += 1


def entropy(bits: int) -> int:
    return int.from_bytes(os.urandom(bits // 8))


class Stream:
    """Hands out counters, never the same twice. If both seeds are zero, it picks its own.

    Each logical device goes through it apart, so that what one draws does not depend on the others.
    """

    __slots__ = ("_positions",)

    def __init__(self) -> None:
        # By the device's index: the epoch in which it began, and its next counter.
        self._positions: dict[int, tuple[int | None, Philox]] = {}

    def reserve(self, seed: int, seed2: int, blocks: int) -> Philox:
        seeded = bool(seed or seed2)
        with _Shared.lock:
            epoch = _Shared.restarts if seeded else _Shared.forks
            began, start = self._positions.get(lane.index, (None, None))
            if start is None or began not in (epoch, None):
                key, high = (seed, seed2) if seeded else (entropy(64), entropy(64))
                start = Philox(key & DOUBLE_WORD, (high & DOUBLE_WORD) << 64)
            self._positions[lane.index] = epoch, start.skip(blocks)
        return start

    def position(self) -> list[list[int]]:
        with _Shared.lock:
            return [[index, *counter] for index, (_, counter) in self._positions.items()]

    def seek(self, position: list[list[int]] | None) -> None:
        """Goes on from what `position` once gave, in any epoch; or, for None, from the start."""
        with _Shared.lock:
            self._positions = {index: (None, Philox(*rest)) for index, *rest in position or ()}


@functools.lru_cache(maxsize=_EAGER_STREAMS_KEPT)
def _eager_stream(identity: Hashable) -> Stream:
    return Stream()


def stream_of(state: Stream | None, *identity: Hashable) -> Stream:
    """A node's `_state`, or else the stream of the eager op with this name and these attributes."""
    if state is not None:
        return state
    with _Shared.lock:
        return _eager_stream(identity)


def reserve(
    state: Stream | None, seed: int, seed2: int, blocks: int, *identity: Hashable
) -> Philox:
    """The next `blocks` counters for a kernel. `identity` is its op's name and its dtypes."""
    return stream_of(state, seed, seed2, *identity).reserve(seed, seed2, blocks)


def _reserve_shape(blocks: Fact) -> list[Shape]:
    rules.with_rank(blocks, 0, "blocks")
    return [(1,), (2,)]


def _reserve_counters(
    blocks: Array, *, seed: int, seed2: int, _state: Stream | None = None
) -> list[Array]:
    return reserve(_state, seed, seed2, int(blocks)).to_arrays()


# All that is stateful in a compiled random op: the rest is arithmetic on this key and counter.
define(
    "_ReserveRandomCounters",
    "blocks: int64 -> key: uint64, counter: uint64",
    "seed: int = 0; seed2: int = 0",
    shape=_reserve_shape,
    kernel=_reserve_counters,
    gradient=no_gradient,
    effect=Effect.RANDOM,
    node_state=Stream,
)
