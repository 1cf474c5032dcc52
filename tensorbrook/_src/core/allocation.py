"""The memory of large arrays."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array

ALIGNMENT = 64
# In elements: an eager op on so many may be worth compiling. Arithmetic on two operands needs more.
LARGE, LARGE_OPERAND = 1 << 15, 1 << 17
# The numbers of two of glibc's settings, and their values in bytes. The second is at its limit.
_KEPT_WHEN_FREED, _SMALLEST_MAPPED_APART = (-1, 512 << 20), (-3, 32 << 20)


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.uint8) -> Array:
    """An array that starts on a cache line, so that no vector access straddles two."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from returning memory that the next step would fault in again, page by page."""
    from tensorbrook._src.core import c_library

    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if not is_tuned and c_library.address_of("gnu_get_libc_version"):
        with contextlib.suppress(OSError):
            c_library.call("mallopt", *_KEPT_WHEN_FREED)
            c_library.call("mallopt", *_SMALLEST_MAPPED_APART)
