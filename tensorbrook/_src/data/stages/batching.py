"""Stages that stack elements, and that take them apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array
from tensorbrook._src.data import blocks, layouts
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.cursors import Cursor, ElementCursor, Feed
from tensorbrook._src.data.layouts import Layout
from tensorbrook._src.data.plans import UNKNOWN, Plan, require_positive
from tensorbrook._src.data.stages.sources import Rows


def _collected(feed: Feed, first: Block, size: int) -> Block:
    """`first`, filled up to `size` elements unless the input ends. An error loses them all."""
    pieces, count = [first], len(first[0])
    while count < size and (piece := feed.read(size - count)):
        pieces.append(piece)
        count += len(piece[0])
    return blocks.joined(pieces)


class Batch(Cursor):
    saved = ("_input",)

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, size, drops, _ = arguments
        require_positive(size, "batch_size")
        total = source.cardinality
        if total >= 0:
            total = total // size if drops else -(-total // size)
        return Plan(Batch, arguments, total)

    def __init__(self, source: Plan, size: int, drops: bool, leaves: list[Layout]) -> None:
        self._input, self._size, self._drops, self._leaves = Feed(source), size, drops, leaves
        self._is_dense = all(type(leaf) is Layout for leaf in leaves)

    def read(self, limit: int) -> Block | None:
        size = self._size
        block = self._input.read(limit * size)
        if block is None:
            return None
        count = len(block[0]) // size
        if count and self._is_dense and list not in map(type, block):
            self._input.unread(len(block[0]) - count * size)
            return [c[: count * size].reshape(count, size, *c.shape[1:]) for c in block]
        if count:
            self._input.unread(len(block[0]) - size)
            block = blocks.sliced(block, 0, size)
        else:
            block = _collected(self._input, block, size)
        if self._drops and len(block[0]) < size:
            return None
        return [[value] for value in layouts.batch(self._leaves, block)]


class ShapedBatch(Batch):
    """A batch whose layouts take tensors: each is given as its class and its arguments."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        *others, leaves = arguments
        return Batch.plan(*others, [kind(*own) for kind, *own in leaves])


class Slices(Rows):
    """The rows of one element."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Rows.plan(layouts.unbatch(*arguments))


class _Unbatching(Cursor):
    """Gives whole batches as blocks, however long."""

    saved = ("_input",)

    def __init__(self, source: Plan, leaves: list[Layout]) -> None:
        self._input, self._leaves = Feed(source), leaves

    def read(self, limit: int) -> Block | None:
        while element := self._input.element():
            block = layouts.unbatch(self._leaves, element)
            if len(block[0]):
                return block
        return None


class Unbatch(Feed):
    """`size` is that of every batch, or None if unknown."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, leaves, size = arguments
        total = source.cardinality
        if total > 0:
            total = UNKNOWN if size is None else total * size
        return Plan(cls, (_Unbatching.plan(source, leaves),), total)


class Rebatch(ElementCursor):
    """Batches rows by each of `sizes` in turn."""

    saved = ("_input", "_turn")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        sizes = arguments[1]
        if sizes.ndim > 1 or not sizes.size or sizes.min() < 0 or not sizes.max():
            raise errors.invalid_argument(
                f"`batch_size` must be a positive size or a vector of sizes, not {sizes.tolist()}."
            )
        return Plan(cls, arguments)

    def __init__(self, rows: Plan, sizes: Array, drops: bool, leaves: list[Layout]) -> None:
        self._input, self._sizes = Feed(rows), sizes.ravel().tolist()
        self._drops, self._leaves = drops, leaves
        self._turn = 0

    def element(self) -> Element | None:
        size = self._sizes[self._turn]
        first = self._input.read(size or 1)
        if first is None:
            return None
        self._turn = (self._turn + 1) % len(self._sizes)
        if not size:  # The row was read only for its shape.
            self._input.unread(1)
            return [np.asarray(value)[:0] for value in layouts.batch(self._leaves, first)]
        block = _collected(self._input, first, size)
        return None if self._drops and len(block[0]) < size else layouts.batch(self._leaves, block)
