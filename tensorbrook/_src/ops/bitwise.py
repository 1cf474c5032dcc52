"""Ops on the bits of integers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Rule, no_gradient
from tensorbrook._src.ops.elementwise import define_binary, define_unary


def _clamped(shift: Rule) -> Rule:
    """A shift by less than 0 bits does nothing, and one by too many leaves a single bit."""

    def kernel(x: Array, y: Array) -> Any:
        return shift(x, np.clip(y, 0, 8 * y.itemsize - 1))

    return kernel


def _population_count(x: Array) -> Any:
    # NumPy counts the bits of a signed number's absolute value.
    return np.bitwise_count(x.view(f"u{x.itemsize}"))


define_binary("BitwiseAnd", "ints", np.bitwise_and, no_gradient)
define_binary("BitwiseOr", "ints", np.bitwise_or, no_gradient)
define_binary("BitwiseXor", "ints", np.bitwise_xor, no_gradient)
define_binary("LeftShift", "ints", _clamped(np.left_shift), no_gradient)
define_binary("RightShift", "ints", _clamped(np.right_shift), no_gradient)
define_unary("Invert", "ints", np.invert, no_gradient)
define_unary("PopulationCount", "ints", _population_count, no_gradient, result="uint8")
