"""Random order and random numbers. With a seed, both are TensorFlow's."""

from __future__ import annotations

import itertools
import threading
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.context import quiet
from tensorbrook._src.core.facts import Array
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Column
from tensorbrook._src.data.cursors import Cursor, State
from tensorbrook._src.data.plans import INFINITE, UNKNOWN, Plan
from tensorbrook._src.data.stages.sources import Range, Rows
from tensorbrook._src.ops.random_bits import DOUBLE_WORD, SCRAMBLING_KEY, Philox, encrypt
from tensorbrook._src.ops.random_sampling import categorical
from tensorbrook._src.ops.random_streams import entropy

_WORDS_AT_ONCE = 4096
_LONGEST_DRAW = 1 << 14
# Larger values are held as they come, since copying them would cost more than it saves.
_LARGEST_STACKED_BYTES = 1 << 14


def _words(seed: int, seed2: int, start: int, count: int) -> Array:
    stream = Philox(seed & DOUBLE_WORD, (seed2 & DOUBLE_WORD) << 64).skip(start // 4)
    return stream.words(start % 4 + count)[start % 4 :]


class Seeds:
    """Gives each pass over one dataset its pair of seeds. Two zeros ask for entropy."""

    def __init__(self, seed: int, seed2: int, vary: bool) -> None:
        self.given = seed, seed2, vary
        self.pair = [seed, seed2] if seed or seed2 else [entropy(64), entropy(64)]
        self.passes = 0
        self._vary = vary
        self._lock = threading.Lock()

    def next_pair(self) -> list[int]:
        with self._lock:
            self.passes += 1
            start = 2 * self.passes - 2
        seed, seed2 = self.pair
        return _words(seed, seed2, start, 2).tolist() if self._vary else self.pair


class _Draws(Cursor):
    """The random words of one pass."""

    def __init__(self, seeds: Seeds) -> None:
        self._seeds, self._pair = seeds, seeds.next_pair()
        self._position = 0
        self._ready: Array = np.empty(0, np.int64)

    def draw(self, count: int) -> Array:
        if len(self._ready) < count:
            wanted = max(count, min(2 * self._position, _WORDS_AT_ONCE))
            seed, seed2 = self._pair
            self._ready = _words(seed, seed2, self._position, wanted).astype(np.int64)
        words, self._ready = self._ready[:count], self._ready[count:]
        self._position += count
        return words

    def state(self) -> State:
        return {"place": [self._pair, self._position, self._seeds.pair, self._seeds.passes]}

    def restore(self, state: State) -> None:
        self._pair, self._position, self._seeds.pair, self._seeds.passes = state["place"]


class Random(_Draws):
    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, (Seeds(*arguments),), INFINITE)

    def read(self, limit: int) -> Block:
        return [self.draw(min(limit, _LONGEST_DRAW))]


class _FirstWords:
    """Stands in for one stream, with the first words of the stateless stream of each seed."""

    def __init__(self, seeds: Array) -> None:
        a, b, c, d = encrypt(SCRAMBLING_KEY, *seeds.astype(np.uint64).T)
        self._words = np.array(encrypt(a | b << 32, np.zeros_like(a), c | d << 32), np.uint32)

    def words(self, count: int) -> Array:
        return self._words[: count // self._words.shape[1]].T.ravel()


class Categorical(Cursor):
    """For each pair of logits and seed, what `stateless_categorical` draws."""

    saved = ("_input",)

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, arguments, arguments[0].cardinality)

    def __init__(self, source: Plan) -> None:
        self._input = source.open()

    def read(self, limit: int) -> Block | None:
        block = self._input.read(limit)
        if block is None:
            return None
        logits, seeds = map(blocks.stacked, block)
        if logits is None or seeds is None or logits.ndim != 2:
            raise errors.invalid_argument("`weights` must hold one number for each dataset.")
        source: Any = _FirstWords(seeds)
        return [quiet().run(categorical, source, logits, 1, np.dtype(np.int64))[:, 0]]


class _Shelf:
    """Holds one component of the elements in a shuffle buffer, in numbered slots."""

    def __init__(self, first: Column) -> None:
        is_stacked = type(first) is np.ndarray and first[:1].nbytes <= _LARGEST_STACKED_BYTES
        self.slots: Any = np.empty((0, *first.shape[1:]), first.dtype) if is_stacked else []

    def grow(self, size: int) -> None:
        if type(self.slots) is list:
            self.slots += [None] * (size - len(self.slots))
        else:
            before = self.slots
            self.slots = np.empty((size, *before.shape[1:]), before.dtype)
            self.slots[: len(before)] = before

    def put(self, slots: list[int], column: Column) -> None:
        if type(self.slots) is not list:
            array = blocks.stacked(column)
            if array is not None and array.shape[1:] == self.slots.shape[1:]:
                self.slots[slots] = array
                return
            self.slots = blocks.values_of(self.slots)
        for slot, value in zip(slots, blocks.values_of(column), strict=True):
            # A row would keep its whole block alive.
            self.slots[slot] = value.copy() if type(column) is np.ndarray else value


class Shuffle(Cursor):
    """Shuffles the numbers of slots, so that the elements themselves move only in blocks."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, size, *seeding = arguments
        if size <= 0 and size != UNKNOWN:
            raise errors.invalid_argument(
                f"`buffer_size` must be greater than zero or UNKNOWN_CARDINALITY, but is {size}."
            )
        total = source.cardinality
        if source.kind is Rows and total:
            order = cls.plan(Range.plan(0, total, 1, dtypes.int64), size, *seeding)
            return Plan(Gather, (order, *source.arguments), total)
        return Plan(cls, (source, 2**62 if size == UNKNOWN else size, Seeds(*seeding)), total)

    def __init__(self, source: Plan, size: int, seeds: Seeds) -> None:
        self._input, self._size, self._draws = source.open(), size, _Draws(seeds)
        self._has_ended = False
        self._shelves: list[_Shelf] = []
        self._free: list[int] = []
        # From `_head` on: the slots of the buffered elements, in the buffer's order.
        self._order: list[int] = []
        self._head = 0
        self._longest = _LONGEST_DRAW

    def _store(self, block: Block) -> None:
        count = len(block[0])
        if not self._shelves:
            self._shelves = list(map(_Shelf, block))
            size = blocks.element_bytes(blocks.element_at(block, 0))
            self._longest = min(blocks.elements_fitting(size), _LONGEST_DRAW)
        if len(self._free) < count:
            before = len(self._shelves[0].slots)
            after = max(before + count, min(2 * before, self._size + self._longest))
            for shelf in self._shelves:
                shelf.grow(after)
            self._free += range(after - 1, before - 1, -1)
        slots = self._free[: -count - 1 : -1]
        del self._free[-count:]
        for shelf, column in zip(self._shelves, block, strict=True):
            shelf.put(slots, column)
        self._order += slots

    def _take(self, slots: list[int]) -> Block:
        return blocks.gathered([shelf.slots for shelf in self._shelves], np.array(slots))

    def read(self, limit: int) -> Block | None:
        order, head, size = self._order, self._head, self._size
        while not self._has_ended and len(order) - head < size:
            wanted = size + min(limit, self._longest) - 1 - (len(order) - head)
            if block := self._input.read(min(wanted, self._longest)):
                self._store(block)
            else:
                self._has_ended = True
        held = len(order) - head
        count = min(limit, self._longest, held if self._has_ended else held - size + 1)
        if not count:
            return None
        steps = np.arange(count)
        picks = self._draws.draw(count) % np.minimum(held - steps, size) + (steps + head)
        slots = []
        for front, pick in zip(itertools.count(head), picks.tolist()):
            slots.append(order[pick])
            order[pick] = order[front]
        self._head += count
        if 2 * self._head > len(order):
            del order[: self._head]
            self._head = 0
        self._free += slots
        return self._take(slots)

    def state(self) -> State:
        held = self._order[self._head :]
        return {
            "input": self._input.state(),
            "draws": self._draws.state(),
            "has_ended": self._has_ended,
            "buffer": self._take(held) if held else None,
        }

    def restore(self, state: State) -> None:
        self._input.restore(state["input"])
        self._draws.restore(state["draws"])
        self._has_ended = state["has_ended"]
        if state["buffer"]:
            self._store(state["buffer"])


class Gather(Cursor):
    """The elements of a block, in the order that its input gives."""

    saved = ("_order",)

    def __init__(self, order: Plan, block: Block) -> None:
        self._order, self._block = order.open(), block
        self._longest = blocks.elements_fitting(blocks.element_bytes(blocks.element_at(block, 0)))

    def read(self, limit: int) -> Block | None:
        positions = self._order.read(min(limit, self._longest))
        return positions and blocks.gathered(self._block, positions[0])
