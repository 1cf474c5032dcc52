"""The three 64-bit hash functions behind TensorFlow's buckets.

Trained embeddings depend on their exact values. Python's integers do not wrap, so each result is
masked before it is shifted or rotated.
"""

from __future__ import annotations

import struct

MASK = (1 << 64) - 1
MURMUR_MULTIPLIER = 0xC6A4A7935BD1E995
DEFAULT_SEED = 0xDECAFCAFFE

_K0 = 0xC3A5C85C97CB3127
_K1 = 0xB492B66FBE98F273
_K2 = 0x9AE16A3B2F90404F


def _rotate_right(value: int, bits: int) -> int:
    value &= MASK
    return (value >> bits | value << 64 - bits) & MASK


def _shift_mix(value: int) -> int:
    value &= MASK
    return value ^ value >> 47


def _words(data: bytes) -> tuple[int, ...]:
    """All whole little-endian words of `data`."""
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def _combine(u: int, v: int, multiplier: int) -> int:
    a = _shift_mix((u ^ v) * multiplier)
    return _shift_mix((v ^ a) * multiplier) * multiplier & MASK


def _farm_up_to_16(data: bytes) -> int:
    size = len(data)
    multiplier = _K2 + 2 * size
    if size >= 8:
        first, last = _words(data[:8] + data[-8:])
        first += _K2
        u = _rotate_right(last, 37) * multiplier + first
        return _combine(u, (_rotate_right(first, 25) + last) * multiplier, multiplier)
    if size >= 4:
        first, last = struct.unpack("<2I", data[:4] + data[-4:])
        return _combine(size + (first << 3), last, multiplier)
    if size:
        y, z = data[0] + (data[size >> 1] << 8), size + (data[-1] << 2)
        return _shift_mix(y * _K2 ^ z * _K0) * _K2 & MASK
    return _K2


def _farm_up_to_64(data: bytes) -> int:
    size = len(data)
    multiplier = _K2 + 2 * size
    a, b, d, c = _words(data[:16] + data[-16:])
    a, c, d = a * (_K1 if size <= 32 else _K2), c * multiplier, d * _K2
    y = _rotate_right(a + b, 43) + _rotate_right(c, 30) + d
    z = _combine(y, a + _rotate_right(b + _K2, 18) + c, multiplier)
    if size <= 32:
        return z
    e, f, g, h = _words(data[16:32] + data[-32:-16])
    e, g, h = e * multiplier, (y + g) * multiplier, (z + h) * multiplier
    u = _rotate_right(e + f, 43) + _rotate_right(g, 30) + h
    return _combine(u, e + _rotate_right(f + a, 18) + g, multiplier)


def _weak_hash(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    a += words[0]
    total = a + words[1] + words[2]
    b = _rotate_right(b + a + words[3], 21) + _rotate_right(total, 44)
    return (total + words[3]) & MASK, (b + a) & MASK


def _farm_long(data: bytes) -> int:
    seed = 81
    x, y = seed * _K2 + _words(data[:8])[0], seed * _K1 + 113
    z = _shift_mix(y * _K2 + 113) * _K2
    v = w = (0, 0)
    multiplier, weight = _K1, 1
    for start in range(0, len(data), 64):
        if start + 64 >= len(data):  # The last block overlaps the one before, and mixes harder.
            start = len(data) - 64
            multiplier, weight = _K1 + ((z & 0xFF) << 1), 9
            w = w[0] + (len(data) - 1) % 64, w[1]
            v = v[0] + w[0], v[1]
            w = w[0] + v[0], w[1]
        block = _words(data[start : start + 64])
        x = _rotate_right(x + y + v[0] + block[1], 37) * multiplier ^ w[1] * weight
        y = _rotate_right(y + v[1] + block[6], 42) * multiplier + v[0] * weight + block[5]
        z = _rotate_right(z + w[0], 33) * multiplier
        v = _weak_hash(block[:4], v[1] * multiplier, x + w[0])
        w = _weak_hash(block[4:], z + w[1], y + block[2])
        x, z = z, x
    first = _combine(v[0], w[0], multiplier) + _shift_mix(y) * _K0 + z
    return _combine(first, _combine(v[1], w[1], multiplier) + x, multiplier)


def fingerprint64(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    if len(data) <= 16:
        return _farm_up_to_16(data)
    return _farm_up_to_64(data) if len(data) <= 64 else _farm_long(data)


def murmur64(data: bytes) -> int:
    """MurmurHash64A with TensorFlow's seed."""
    state = DEFAULT_SEED ^ len(data) * MURMUR_MULTIPLIER
    for word in _words(data):
        mixed = _shift_mix(word * MURMUR_MULTIPLIER) * MURMUR_MULTIPLIER
        state = (state ^ mixed) * MURMUR_MULTIPLIER & MASK
    if tail := data[len(data) // 8 * 8 :]:
        state = (state ^ int.from_bytes(tail, "little")) * MURMUR_MULTIPLIER
    return _shift_mix(_shift_mix(state) * MURMUR_MULTIPLIER)


def _sip_rounds(count: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    for _ in range(count):
        a, c = (a + b) & MASK, (c + d) & MASK
        b, d = _rotate_right(b, 51) ^ a, _rotate_right(d, 48) ^ c
        a, c = (_rotate_right(a, 32) + d) & MASK, (c + b) & MASK
        b, d = _rotate_right(b, 47) ^ c, _rotate_right(d, 43) ^ a
        c = _rotate_right(c, 32)
    return a, b, c, d


def siphash(data: bytes, key: tuple[int, ...]) -> int:
    """SipHash-2-4 under a key of two 64-bit integers."""
    initial = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    a, b, c, d = ((word ^ half) & MASK for word, half in zip(initial, key * 2, strict=True))
    for word in _words(data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a ^= word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d
