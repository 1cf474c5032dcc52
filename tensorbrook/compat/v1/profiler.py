"""Counting the parameters and the arithmetic of a graph."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.model_size import (
        ProfileOptionBuilder as ProfileOptionBuilder,
        profile as profile,
    )

__getattr__, __dir__ = lazy_exports(__name__)
