"""Cursors, each of which makes one pass over the elements of a plan."""

from __future__ import annotations

import copy
from typing import Any

from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.plans import Plan

State = dict[str, Any]

_LONGEST_READ_AHEAD = 1024


class Cursor:
    """One stage of a running pipeline. Its constructor takes the arguments of its plan."""

    # The attributes that a checkpoint keeps: cursors, lists of cursors, and plain values.
    # Their names, and that of the class, are part of the format: see `checkpointing`.
    saved: tuple[str, ...] = ()

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        """Subclasses check their arguments here, and work out their cardinality."""
        return Plan(cls, arguments)

    def read(self, limit: int) -> Block | None:
        """From one to `limit` elements, or None at the end.

        A read does only the observable work that its first element needs. It gives further elements
        where that has no effect, cannot fail and starts no new pass over an input. So any consumer
        may ask for more than it needs, and effects and errors still come in their order.
        """
        raise NotImplementedError

    def state(self) -> State:
        return {name: _state_of(getattr(self, name)) for name in self.saved}

    def restore(self, state: State) -> None:
        """Takes a cursor that has not been read to where `state` says."""
        for name in self.saved:
            current = getattr(self, name)
            if isinstance(current, Cursor):
                current.restore(state[name])
            elif _holds_cursors(current):
                for cursor, own in zip(current, state[name], strict=True):
                    cursor.restore(own)
            else:
                setattr(self, name, state[name])


def _holds_cursors(value: Any) -> bool:
    return type(value) is list and bool(value) and isinstance(value[0], Cursor)


def _state_of(value: Any) -> Any:
    if isinstance(value, Cursor):
        return value.state()
    if _holds_cursors(value):
        return [cursor.state() for cursor in value]
    return copy.copy(value) if type(value) is list else value


class ElementCursor(Cursor):
    """A stage that makes its elements one at a time."""

    def element(self) -> Element | None:
        raise NotImplementedError

    def read(self, limit: int) -> Block | None:
        element = self.element()
        return None if element is None else [[value] for value in element]


class Feed(Cursor):
    """Reads a plan in ever longer blocks, and hands them out in whatever amounts are wanted."""

    saved = ("_source", "_block", "_offset", "_size")

    def __init__(self, plan: Plan) -> None:
        self._source = plan.open()
        self._block: Block = []
        self._offset = self._size = 0
        self._span = 1

    @property
    def buffered(self) -> int:
        """How many elements it can give without reading."""
        return self._size - self._offset

    def _next_block(self, limit: int) -> Block | None:
        span = self._span
        if span < _LONGEST_READ_AHEAD:
            self._span = 2 * span
        return self._source.read(max(limit, span))

    def fill(self, limit: int = 1) -> bool:
        """Reads, unless elements are buffered. False at the end."""
        if self._offset == self._size:
            block = self._next_block(limit)
            if block is None:
                return False
            self._block, self._offset, self._size = block, 0, len(block[0])
        return True

    def read(self, limit: int) -> Block | None:
        if self._offset == self._size and not self.fill(limit):
            return None
        start = self._offset
        self._offset = stop = min(start + limit, self._size)
        return (
            self._block if stop - start == self._size else blocks.sliced(self._block, start, stop)
        )

    def element(self) -> Element | None:
        if self._offset == self._size and not self.fill():
            return None
        self._offset += 1
        return blocks.element_at(self._block, self._offset - 1)

    def unread(self, count: int) -> None:
        """Puts back the last elements of the latest read."""
        self._offset -= count

    def state(self) -> State:
        rest = blocks.sliced(self._block, self._offset, None)
        return super().state() | {"_block": rest, "_offset": 0, "_size": self.buffered}
