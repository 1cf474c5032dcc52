"""The Philox 4x32-10 generator: four random 32-bit words for each key and 128-bit counter."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array

PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3
# The counters that an op sets aside for each number it draws, however few it uses.
BLOCKS_PER_NUMBER = 256
WORD = 2**32 - 1
DOUBLE_WORD = 2**64 - 1
# Under this key, a stateless op's seed is scrambled into its real key and counter.
SCRAMBLING_KEY = 0x02461E29_3EC8F720

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10
# Up to here Python's integers beat NumPy's overhead; beyond, a chunk's words stay in the cache.
_FEW_BLOCKS = 8
_CHUNK = 8192


def encrypt(
    key: Any, low: Any, high: Any, shift: Callable[[Any, int], Any] = operator.rshift
) -> list[Any]:
    """The words for a key and a counter's halves: Python integers, uint64 arrays or tensors."""
    k0, k1 = key & WORD, shift(key, 32)
    c0, c1, c2, c3 = low, shift(low, 32), high, shift(high, 32)
    for _ in range(_ROUNDS):
        # Only the low halves count. Masked just here, they show LLVM that a narrow product will do.
        p0, p1 = (c0 & WORD) * _MULTIPLIERS[0], (c2 & WORD) * _MULTIPLIERS[1]
        c0, c1, c2, c3 = shift(p1, 32) ^ c1 ^ k0, p1, shift(p0, 32) ^ c3 ^ k1, p0
        k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
    return [word & WORD for word in (c0, c1, c2, c3)]


class Philox(NamedTuple):
    """A place in a stream of random blocks, each of four words."""

    key: int
    counter: int

    @classmethod
    def from_seed(cls, seed: Sequence[int]) -> Philox:
        """The stream of a stateless op with this pair of integers as its seed."""
        words = encrypt(SCRAMBLING_KEY, seed[0] & DOUBLE_WORD, seed[1] & DOUBLE_WORD)
        return cls(words[0] | words[1] << 32, words[2] << 64 | words[3] << 96)

    @classmethod
    def from_arrays(cls, key: Array, counter: Array) -> Philox:
        low, high = (half & DOUBLE_WORD for half in counter[:2].tolist())
        return cls(key.item() & DOUBLE_WORD, low | high << 64)

    def to_arrays(self) -> list[Array]:
        """The key and the counter as ops pass them."""
        return [np.array([self.key], np.uint64), np.array(self._halves(), np.uint64)]

    def _halves(self, offset: int = 0) -> tuple[int, int]:
        counter = self.counter + offset
        return counter & DOUBLE_WORD, counter >> 64 & DOUBLE_WORD

    def skip(self, blocks: int) -> Philox:
        return Philox(self.key, (self.counter + blocks) % 2**128)

    def blocks_at(self, offsets: Array) -> Array:
        """The blocks this far ahead: uint32, with a last axis of four added to `offsets`."""
        flat = offsets.ravel()
        if len(flat) <= _FEW_BLOCKS:
            rows = [encrypt(self.key, *self._halves(offset)) for offset in flat.tolist()]
            return np.array(rows, np.uint32).reshape(*offsets.shape, 4)
        first, upper = map(np.uint64, self._halves())
        words = np.empty((len(flat), 4), np.uint32)
        for start in range(0, len(flat), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            low = flat[chunk].astype(np.uint64) + first
            for column, word in enumerate(encrypt(self.key, low, (low < first) + upper)):
                words[chunk, column] = word
        return words.reshape(*offsets.shape, 4)

    def words(self, count: int) -> Array:
        """The first `count` words of the stream."""
        return self.blocks_at(np.arange(-(-count // 4))).ravel()[:count]


def require_philox(algorithm: int | None) -> None:
    if algorithm == THREEFRY:
        raise errors.unimplemented("The ThreeFry algorithm is not supported. Use alg='philox'")
    if algorithm not in (None, PHILOX, AUTO_SELECT):
        raise ValueError(f"Unsupported algorithm id: {algorithm}")
