"""Arrays that start on a cache line, so that no vector access straddles two."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array

ALIGNMENT = 64


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.uint8) -> Array:
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)
