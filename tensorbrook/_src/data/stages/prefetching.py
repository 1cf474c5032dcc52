"""Reading ahead on a thread."""

from __future__ import annotations

import functools
from time import perf_counter
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.data.blocks import Block
from tensorbrook._src.data.cursors import Feed, State
from tensorbrook._src.data.plans import AUTOTUNE, Plan
from tensorbrook._src.data.threads import Pace, Producer

_WORTH_A_THREAD_SECONDS = 100e-6
_AUTOMATIC_CAPACITY = 8
_BLOCK_LENGTH = 256


def prefetch_pace(calls_python: bool) -> Pace:
    return Pace(_WORTH_A_THREAD_SECONDS, is_slow=calls_python)


class Prefetch(Feed):
    """The inputs of one interleave share a `pace`, and take a `turn` to read."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, capacity = arguments
        if capacity < AUTOTUNE:
            raise errors.invalid_argument(
                f"`buffer_size` must be 0 or more, or AUTOTUNE, but is {capacity}."
            )
        return Plan(cls, arguments, source.cardinality) if capacity else source

    def __init__(
        self, source: Plan, capacity: int, pace: Pace | None = None, turn: Any = None
    ) -> None:
        super().__init__(source)
        self._capacity = _AUTOMATIC_CAPACITY if capacity == AUTOTUNE else capacity
        self._pace = pace or prefetch_pace(source.calls_python)
        self._turn = turn
        self._producer: Producer | None = None

    def _start(self, ready: list[Any]) -> None:
        read = functools.partial(self._source.read, _BLOCK_LENGTH)
        self._producer = Producer(self, read, self._capacity, self._turn, ready)

    def start_if_slow(self) -> None:
        if self._producer is None and self._pace.is_slow:
            self._start([])

    def _next_block(self, limit: int) -> Block | None:
        self.start_if_slow()
        if self._producer is not None:
            return self._producer.take()
        start = perf_counter()
        block = super()._next_block(limit)
        if block is not None:
            self._pace.note(perf_counter() - start, len(block[0]))
        return block

    def state(self) -> State:
        if self._producer is None:
            return super().state() | {"ready": []}
        with self._producer.paused() as ready:
            return super().state() | {"ready": ready}

    def restore(self, state: State) -> None:
        super().restore(state)
        if state["ready"]:
            self._start(state["ready"])
