"""CRC-32C, and the masked form of it that TensorFlow's files store."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array

MASK_DELTA = 0xA282EAD8


def crc32c(data: Any, crc: int = 0) -> int:
    """The checksum of a contiguous buffer, continuing from that of the bytes before it."""
    import google_crc32c

    return int(google_crc32c.extend(crc, data))


def mask(crc: Any) -> Any:
    """Scrambles a checksum, so that data which holds checksums can itself be checksummed well."""
    return ((crc >> 15 | crc << 17) + MASK_DELTA) & 0xFFFFFFFF


def masked_crc32c(data: Any) -> int:
    return int(mask(crc32c(data)))


def masked_crc32c_of_each(items: Sequence[bytes]) -> Array:
    import google_crc32c

    return np.asarray(mask(np.fromiter(map(google_crc32c.value, items), np.uint32, len(items))))
