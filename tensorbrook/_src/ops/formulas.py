"""Writing an op's arithmetic once, for both its kernel and its expansion.

A formula's first parameter, `xp`, is NumPy in the kernel and `TensorMaths` in the expansion.
"""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from tensorbrook._src.core.op import Rule
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building
from tensorbrook._src.ops.precision import widened

_OPS_BY_NUMPY_NAME = {"where": "SelectV2"}


class TensorMaths:
    """NumPy's elementwise functions, as ops."""

    astype = staticmethod(building.cast)

    def __getattr__(self, name: str) -> Any:
        return getattr(ops, _OPS_BY_NUMPY_NAME.get(name, name.capitalize()))

    @staticmethod
    def multiply(x: Tensor, y: Tensor) -> Tensor:
        """A product whose second factor may be a mask."""
        return x * building.cast(y, x.dtype)


ON_TENSORS = TensorMaths()


def from_formula(formula: Rule) -> dict[str, Rule]:
    """The `kernel` and `expand` arguments of `define`."""
    return {
        "kernel": widened(types.MethodType(formula, np)),
        "expand": types.MethodType(formula, ON_TENSORS),
    }


def single(attribute: float) -> float:
    """A float attribute at the precision that TensorFlow stores it in."""
    return float(np.float32(attribute))
