"""A kernel's arguments, as records that the planner fills with numbers and the kernel reads back.

One `NamedTuple` describes both sides: its fields hold Python integers while planning, and IR values
in the kernel. Records nest. A list goes after the fixed words, and the kernel gets a pointer to it.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

import numpy as np

from tensorbrook._src.compiler.cpu.ir import I8, I64, PTR, Value, Variable
from tensorbrook._src.compiler.loops import Locate
from tensorbrook._src.compiler.primitives import View

R = TypeVar("R")

# A field that is a list while planning, and a pointer in the kernel.
Table = Annotated[Any, "table"]


def encode(record: tuple[Any, ...]) -> list[int]:
    words: list[int] = []
    tables: collections.deque[tuple[int, list[Any]]] = collections.deque()

    def put(item: Any) -> None:
        if isinstance(item, tuple):
            for field in item:
                put(field)
        elif isinstance(item, list):
            tables.append((len(words), item))
            words.append(0)
        else:
            words.append(int(item))

    put(record)
    while tables:
        position, items = tables.popleft()
        words[position] = len(words) - position
        if items and isinstance(items[0], tuple):
            put(tuple(items))
        else:
            words += items
    return words


@functools.cache
def _field_types(record: type) -> list[Any]:
    return list(get_type_hints(record, include_extras=True).values())


def word_count(record: type) -> int:
    return sum(word_count(kind) if hasattr(kind, "_fields") else 1 for kind in _field_types(record))


def decode(record: type[R], words: Value) -> R:
    def read(kind: Any, positions: Iterator[int]) -> Any:
        if hasattr(kind, "_fields"):
            return kind(*(read(each, positions) for each in _field_types(kind)))
        address = words.offset(I64, next(positions))
        return address.offset(I64, address.load(I64)) if kind == Table else address.load(I64)

    return read(record, itertools.count())  # type: ignore[no-any-return]


class Place(NamedTuple):
    """Where an array starts."""

    slot: Any
    byte_offset: Any

    @classmethod
    def of(cls, view: View, locate: Locate) -> Place:
        slot, start = locate(view.source)
        return cls(slot, start + view.offset * view.dtype.size)

    def address(self, slots: Value) -> Value:
        return slots.word(self.slot, PTR).offset(I8, self.byte_offset)


def offsets_along(extents: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The offset of every element of some axes, in row-major order."""
    offsets = np.zeros(1, np.int64)
    for extent, stride in zip(extents, strides, strict=True):
        offsets = np.add.outer(offsets, np.arange(extent) * stride).ravel()
    return offsets.tolist()


class Walk(NamedTuple):
    """Several axes as one: runs of evenly spaced elements, and the offset at which each starts."""

    run: Any
    stride: Any
    starts: Table

    @classmethod
    def along(cls, view: View, first: int, end: int) -> Walk:
        *outer, (run, stride) = view.axes(first, end).runs() or [(1, 0)]
        return cls(run, stride, offsets_along([e for e, _ in outer], [s for _, s in outer]))

    def offset(self, index: Value) -> Value:
        return self.starts.word(index // self.run) + index % self.run * self.stride  # type: ignore[no-any-return]

    def offsets(self, first: Value, count: Value, length: int) -> list[Value]:
        """Of `count` elements, of which the last is repeated to make up `length`."""
        code, entry, within = first.code, first // self.run, first % self.run
        found = [Variable(self.starts.word(entry) + within * self.stride)]
        for _ in range(1, length):
            found.append(Variable(found[-1].get() + self.stride))
        with code.when((count < length) | (within + length > self.run)):
            for position in range(1, length):
                within += (count > position).convert("zext", "i64")
                wraps = within.equals(self.run)
                entry, within = entry + wraps.convert("zext", "i64"), wraps.select(0, within)
                found[position].set(self.starts.word(entry) + within * self.stride)
        return [each.get() for each in found]
