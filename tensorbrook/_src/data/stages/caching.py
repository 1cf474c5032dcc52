"""Keeping the elements of a pass in memory."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import BLOCK_BYTES, Block
from tensorbrook._src.data.cursors import Cursor, State
from tensorbrook._src.data.plans import Plan

_MOST_MERGED = 1024


class _Memory:
    """What the passes over one dataset share. The first to reach the end fills it."""

    blocks: list[Block] | None = None


def _merged(pieces: list[Block]) -> Block:
    """Short blocks as one, stacked where they can be, so that later passes move it whole."""
    if len(pieces) == 1:
        return pieces[0]
    block = blocks.joined(pieces)
    arrays = map(blocks.stacked, block)
    return [column if array is None else array for column, array in zip(block, arrays, strict=True)]


class Cache(Cursor):
    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, (*arguments, _Memory()), arguments[0].cardinality)

    def __init__(self, source: Plan, memory: _Memory) -> None:
        self._memory = memory
        self._input = source.open() if memory.blocks is None else None
        self._source = source
        self._kept: list[Block] = memory.blocks or []
        # While filling: the blocks that are still to be merged. While reading: the place.
        self._pieces: list[Block] = []
        self._bytes = self._index = self._offset = 0

    def _flush(self) -> None:
        if self._pieces:
            self._kept.append(_merged(self._pieces))
        self._pieces, self._bytes = [], 0

    def _fill(self, source: Cursor, limit: int) -> Block | None:
        block = source.read(limit)
        if block is None:
            self._flush()
            self._memory.blocks, self._input, self._index = self._kept, None, len(self._kept)
            return None
        size = blocks.block_bytes(block)
        if self._bytes + size > BLOCK_BYTES or len(self._pieces) == _MOST_MERGED:
            self._flush()
        self._pieces.append(block)
        self._bytes += size
        return block

    def read(self, limit: int) -> Block | None:
        if self._input is not None:
            return self._fill(self._input, limit)
        if self._index == len(self._kept):
            return None
        block, start = self._kept[self._index], self._offset
        self._offset += limit
        if self._offset >= len(block[0]):
            self._index, self._offset = self._index + 1, 0
        return blocks.sliced(block, start, start + limit)

    def state(self) -> State:
        return {
            "input": self._input and self._input.state(),
            "kept": self._kept + self._pieces,
            "place": [self._index, self._offset],
        }

    def restore(self, state: State) -> None:
        self._kept, (self._index, self._offset) = state["kept"], state["place"]
        if state["input"] is None:
            self._memory.blocks, self._input = self._kept, None
        else:
            self._memory.blocks, self._input = None, self._input or self._source.open()
            self._input.restore(state["input"])
