"""Small routines on arrays that the kernels of many families share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array


def zeros(shape: Any, dtype: np.dtype[Any]) -> Array:
    """For strings, empty ones."""
    return np.full(shape, b"", object) if dtype.hasobject else np.zeros(shape, dtype)


def zeros_like(value: Any) -> Any:
    """Of an array or a variant."""
    return zeros(value.shape, value.dtype) if isinstance(value, np.ndarray) else value.zeros_like()


def add(a: Any, b: Any) -> Any:
    """The sum of two arrays or two variants."""
    return np.asarray(a + b) if isinstance(a, np.ndarray) else a + b


def divide_toward_zero(x: Any, y: Any) -> Any:
    """The quotient of integers as C gives it."""
    return (x - np.fmod(x, y)) // y


def are_below(indices: Array, limit: int) -> bool:
    """Whether all indices are in [0, limit). Read as unsigned, a negative one is too large."""
    if not indices.size:
        return True
    unsigned = indices.astype(np.int64, copy=False).view(np.uint64)
    return bool(unsigned.item(unsigned.argmax()) < limit)  # `max` takes longer to start.


def places_in_runs(ordered: Array) -> Array:
    """For each item of a sorted vector, how many before it are equal to it."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def bisect_rows(rows: Array, values: Array, goes_right: Callable[[Array, Array], Any]) -> Array:
    """For each value, how many items of its sorted row it passes. All are searched for at once."""
    length = rows.shape[1]
    passed = np.zeros(values.shape, np.intp)
    for bit in reversed(range(length.bit_length())):
        probe = np.minimum(passed + (1 << bit), length)
        found = np.take_along_axis(rows, probe - 1, axis=1)
        passed = np.where(goes_right(found, values), probe, passed)
    return passed
