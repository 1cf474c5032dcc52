"""The three 64-bit hash functions behind TensorFlow's buckets.

Trained embeddings depend on their exact values. Each formula is written once, and runs on Python's
integers for one string, or on arrays of uint64 for many. Integers do not wrap, so each result is
masked before it is shifted or rotated.
"""

from __future__ import annotations

import functools
import itertools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.facts import Array

MASK = (1 << 64) - 1
MURMUR_MULTIPLIER = 0xC6A4A7935BD1E995
DEFAULT_SEED = 0xDECAFCAFFE

_K0 = 0xC3A5C85C97CB3127
_K1 = 0xB492B66FBE98F273
_K2 = 0x9AE16A3B2F90404F
_SIP_STATE = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
# Fewer strings than this are quicker one by one.
_FEWEST_TOGETHER = 16

# An integer, or an array with one for each string.
Word = Any


class _Text(NamedTuple):
    """A string, or several that take the same way through a formula."""

    size: Word
    typical_size: int  # That of any of them, which decides the way.
    # The eight little-endian bytes at an offset. Those past the string's end may be anything.
    word: Callable[[Word], Word]

    def tail(self) -> Word:
        """The bytes that follow the last whole word."""
        return self.word(self.typical_size // 8 * 8) & (1 << (self.size & 7) * 8) - 1

    def whole_words(self) -> list[Word]:
        return [self.word(offset) for offset in range(0, self.typical_size - 7, 8)]


class Hash(NamedTuple):
    formula: Callable[[_Text], Word]
    # From sizes to numbers that are equal only where the formula takes the same way.
    way: Callable[[Array], Array]

    def __call__(self, data: bytes) -> int:
        def word(offset: int) -> int:
            return int.from_bytes(data[offset : offset + 8], "little")

        return int(self.formula(_Text(len(data), len(data), word)))

    def of_each(self, strings: Array) -> Array:
        """The uint64 hashes of an array of strings."""
        items: list[bytes] = strings.ravel().tolist()
        if len(items) < _FEWEST_TOGETHER:
            return np.array([self(item) for item in items], np.uint64).reshape(strings.shape)
        sizes = np.fromiter(map(len, items), np.int64, len(items))
        starts, joined = sizes.cumsum() - sizes, b"".join([*items, bytes(8)])
        words = np.ndarray(len(joined) - 7, "<u8", joined, strides=1)
        hashes = np.empty(len(items), np.uint64)
        for members in _equal_groups(self.way(sizes)):
            if len(members) < _FEWEST_TOGETHER:
                hashes[members] = [self(items[member]) for member in members.tolist()]
            else:
                word = functools.partial(_words_at, words, starts[members].view(np.uint64))
                size = sizes[members].view(np.uint64)
                hashes[members] = self.formula(_Text(size, int(size[0]), word))
        return hashes.reshape(strings.shape)


def _equal_groups(numbers: Array) -> list[Array]:
    """For each distinct one among small numbers, its positions."""
    order, counts = numbers.argsort(kind="stable"), np.bincount(numbers).tolist()
    bounds = itertools.accumulate(filter(None, counts), initial=0)
    return [order[start:end] for start, end in itertools.pairwise(bounds)]


def _words_at(words: Array, starts: Array, offset: Word) -> Array:
    return words[(starts + offset).view(np.int64)]  # type: ignore[no-any-return]


def _wrapped(value: Word) -> Word:
    return value & MASK if type(value) is int else value


def _rotate_right(value: Word, bits: int) -> Word:
    value = _wrapped(value)
    return _wrapped(value >> bits | value << 64 - bits)


def _shift_mix(value: Word) -> Word:
    value = _wrapped(value)
    return value ^ value >> 47


def _combine(u: Word, v: Word, multiplier: Word) -> Word:
    a = _shift_mix((u ^ v) * multiplier)
    return _wrapped(_shift_mix((v ^ a) * multiplier) * multiplier)


def _farm_up_to_16(text: _Text) -> Word:
    size, typical_size, word = text
    if typical_size >= 8:
        first, last, multiplier = word(0) + _K2, word(size - 8), _K2 + 2 * size
        u = _rotate_right(last, 37) * multiplier + first
        return _combine(u, (_rotate_right(first, 25) + last) * multiplier, multiplier)
    if typical_size >= 4:
        first, last = word(0) & 0xFFFFFFFF, word(size - 4) & 0xFFFFFFFF
        return _combine(size + (first << 3), last, _K2 + 2 * size)
    if typical_size:
        first, middle, last = (word(offset) & 0xFF for offset in (0, size >> 1, size - 1))
        y, z = first + (middle << 8), size + (last << 2)
        return _wrapped(_shift_mix(y * _K2 ^ z * _K0) * _K2)
    return _K2


def _farm_up_to_64(text: _Text) -> Word:
    size, typical_size, word = text
    multiplier = _K2 + 2 * size
    a, b = word(0) * (_K1 if typical_size <= 32 else _K2), word(8)
    c, d = word(size - 8) * multiplier, word(size - 16) * _K2
    y = _rotate_right(a + b, 43) + _rotate_right(c, 30) + d
    z = _combine(y, a + _rotate_right(b + _K2, 18) + c, multiplier)
    if typical_size <= 32:
        return z
    e, f = word(16) * multiplier, word(24)
    g, h = (y + word(size - 32)) * multiplier, (z + word(size - 24)) * multiplier
    u = _rotate_right(e + f, 43) + _rotate_right(g, 30) + h
    return _combine(u, e + _rotate_right(f + a, 18) + g, multiplier)


def _weak_hash(words: list[Word], a: Word, b: Word) -> tuple[Word, Word]:
    a = a + words[0]
    total = a + words[1] + words[2]
    b = _rotate_right(b + a + words[3], 21) + _rotate_right(total, 44)
    return _wrapped(total + words[3]), _wrapped(b + a)


def _farm_long(text: _Text) -> Word:
    size, typical_size, word = text
    seed, zero = 81, size * 0
    x, y = word(0) + _wrapped(seed * _K2), zero + _wrapped(seed * _K1 + 113)
    z = _shift_mix(y * _K2 + 113) * _K2
    v = w = (zero, zero)
    multiplier, weight = _K1, 1
    for start in range(0, typical_size, 64):
        if start + 64 >= typical_size:  # The last block overlaps the one before, and mixes harder.
            start = size - 64
            multiplier, weight = _K1 + ((z & 0xFF) << 1), 9
            w = w[0] + (size - 1) % 64, w[1]
            v = v[0] + w[0], v[1]
            w = w[0] + v[0], w[1]
        block = [word(start + offset) for offset in range(0, 64, 8)]
        x = _rotate_right(x + y + v[0] + block[1], 37) * multiplier ^ w[1] * weight
        y = _rotate_right(y + v[1] + block[6], 42) * multiplier + v[0] * weight + block[5]
        z = _rotate_right(z + w[0], 33) * multiplier
        v = _weak_hash(block[:4], v[1] * multiplier, x + w[0])
        w = _weak_hash(block[4:], z + w[1], y + block[2])
        x, z = z, x
    first = _combine(v[0], w[0], multiplier) + _shift_mix(y) * _K0 + z
    return _combine(first, _combine(v[1], w[1], multiplier) + x, multiplier)


def _farm(text: _Text) -> Word:
    if text.typical_size <= 16:
        return _farm_up_to_16(text)
    return _farm_up_to_64(text) if text.typical_size <= 64 else _farm_long(text)


_FARM_WAYS = np.array([1, 4, 8, 17, 33])  # The sizes at which one begins, besides each new block.

# FarmHash's Fingerprint64.
fingerprint64 = Hash(
    _farm, lambda sizes: _FARM_WAYS.searchsorted(sizes, "right") + (sizes + 63 >> 6)
)


def _murmur(text: _Text) -> Word:
    state = DEFAULT_SEED ^ text.size * MURMUR_MULTIPLIER
    for word in text.whole_words():
        mixed = _shift_mix(word * MURMUR_MULTIPLIER) * MURMUR_MULTIPLIER
        state = _wrapped((state ^ mixed) * MURMUR_MULTIPLIER)
    if text.typical_size % 8:
        state = (state ^ text.tail()) * MURMUR_MULTIPLIER
    return _shift_mix(_shift_mix(state) * MURMUR_MULTIPLIER)


# MurmurHash64A with TensorFlow's seed.
murmur64 = Hash(_murmur, lambda sizes: (sizes >> 3) + (sizes + 7 >> 3))


def _sip_rounds(count: int, a: Word, b: Word, c: Word, d: Word) -> tuple[Word, Word, Word, Word]:
    for _ in range(count):
        a, c = _wrapped(a + b), _wrapped(c + d)
        b, d = _rotate_right(b, 51) ^ a, _rotate_right(d, 48) ^ c
        a, c = _wrapped(_rotate_right(a, 32) + d), _wrapped(c + b)
        b, d = _rotate_right(b, 47) ^ c, _rotate_right(d, 43) ^ a
        c = _rotate_right(c, 32)
    return a, b, c, d


def _sip(key: tuple[int, ...], text: _Text) -> Word:
    a, b, c, d = (_wrapped(word ^ half) for word, half in zip(_SIP_STATE, key * 2, strict=True))
    for word in (*text.whole_words(), text.tail() | _wrapped(text.size << 56)):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a = a ^ word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d


def siphash(key: tuple[int, ...]) -> Hash:
    """SipHash-2-4 under a key of two 64-bit integers."""
    return Hash(functools.partial(_sip, key), lambda sizes: sizes >> 3)
