"""CRC-32C, and the masked form of it that TensorFlow's files store."""

from __future__ import annotations

from typing import Any

_MASK_DELTA = 0xA282EAD8


def crc32c(data: Any, crc: int = 0) -> int:
    """The checksum of a contiguous buffer, continuing from that of the bytes before it."""
    import google_crc32c

    return int(google_crc32c.extend(crc, data))


def mask(crc: int) -> int:
    """Scrambles a checksum, so that data which holds checksums can itself be checksummed well."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def masked_crc32c(data: Any) -> int:
    return mask(crc32c(data))
