"""The memory for native code's intermediate values, which all plans of about one size share."""

from __future__ import annotations

import weakref

from tensorbrook._src.core import errors
from tensorbrook._src.core.allocation import aligned_empty
from tensorbrook._src.core.facts import Array


class Spares(list[Array]):
    """Arenas that no call is using. They are freed with the last plan that could use them."""


_spares: weakref.WeakValueDictionary[int, Spares] = weakref.WeakValueDictionary()


def spares_for(size: int) -> Spares:
    """Sizes within a factor of four share, so all of them take little more than the largest."""
    return _spares.setdefault(size.bit_length() // 2, Spares())


def new_arena(size: int) -> Array:
    try:
        return aligned_empty((size,))
    except MemoryError:
        message = f"Out of memory: a step needs {size:,} bytes for its intermediate values."
        raise errors.ResourceExhaustedError(None, None, message) from None
