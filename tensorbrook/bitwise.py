"""Functions of the bits of integers."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.math.bitwise import (
        bitwise_and as bitwise_and,
        bitwise_or as bitwise_or,
        bitwise_xor as bitwise_xor,
        invert as invert,
        left_shift as left_shift,
        right_shift as right_shift,
    )

__getattr__, __dir__ = lazy_exports(__name__)
