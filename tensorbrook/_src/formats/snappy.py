"""Reads Snappy's raw format, in which old checkpoints keep their index.

A library for this would take the required packages over 250 MB.
"""

from __future__ import annotations

from tensorbrook._src.formats.varints import decode_varints

# The low two bits of an element's first byte. The other two kinds copy from further back.
_LITERAL, _NEAR_COPY = 0, 1
_LONGEST_SHORT_LITERAL = 60


def decompress(data: bytes, limit: int) -> bytes:
    """Raises ValueError if `data` is malformed, or holds more than `limit` bytes."""
    (size,), position = decode_varints(data, 0, 1)
    if size > limit:
        raise ValueError(f"a block of {len(data)} bytes claims to hold {size}")
    result = bytearray()

    def take(count: int) -> bytes:
        nonlocal position
        position += count
        if position > len(data):
            raise ValueError("a compressed block ends early")
        return data[position - count : position]

    while position < len(data) and len(result) <= size:
        rest, kind = divmod(take(1)[0], 4)
        length = rest + 1
        if kind == _LITERAL:
            if length > _LONGEST_SHORT_LITERAL:
                length = int.from_bytes(take(length - _LONGEST_SHORT_LITERAL), "little") + 1
            result += take(length)
            continue
        if kind == _NEAR_COPY:
            length, distance = rest % 8 + 4, rest // 8 * 256 + take(1)[0]
        else:
            distance = int.from_bytes(take(2 * (kind - 1)), "little")
        if not 0 < distance <= len(result):
            raise ValueError("a compressed block refers to bytes before its start")
        start = len(result) - distance
        # A copy that overlaps its own end repeats.
        result += (result[start : start + length] * (length // distance + 1))[:length]
    if len(result) != size:
        raise ValueError(f"a compressed block does not hold the {size} bytes that it declares")
    return bytes(result)
