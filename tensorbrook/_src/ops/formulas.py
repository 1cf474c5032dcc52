"""Writing an op's arithmetic once, for both its kernel and its expansion.

A formula's first parameter, `xp`, is NumPy in the kernel and `TensorMaths` in the expansion.
"""

from __future__ import annotations

import functools
import types
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Rule
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building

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


def is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def widen(array: Array) -> Array:
    """A 16-bit float array in float32, and any other as it is."""
    return array.astype(np.float32) if is_half(array.dtype) else array


def _run_widened(kernel: Rule, *arrays: Array, **attrs: Any) -> Any:
    dtype = arrays[0].dtype
    if not is_half(dtype):
        return kernel(*arrays, **attrs)
    result = kernel(*map(widen, arrays), **attrs)
    if isinstance(result, list):
        return [part.astype(dtype) if part.dtype == np.float32 else part for part in result]
    return result.astype(dtype)


def with_attributes_of(model: Rule, rule: Rule, *first: Any) -> Rule:
    """`rule`, given `first` and then the inputs, and the attributes that `model` asks for."""
    wrapper: Any = functools.partial(rule, *first)
    wrapper.__code__ = model.__code__  # Where `bind_attrs` looks for their names.
    return wrapper  # type: ignore[no-any-return]


def widened(kernel: Rule) -> Rule:
    """Makes a kernel work in float32 when its first input holds 16-bit floats."""
    return with_attributes_of(kernel, _run_widened, kernel)


def from_formula(formula: Rule) -> dict[str, Rule]:
    """The `kernel` and `expand` arguments of `define`."""
    return {
        "kernel": widened(types.MethodType(formula, np)),
        "expand": types.MethodType(formula, ON_TENSORS),
    }


def single(attribute: float) -> float:
    """A float attribute at the precision that TensorFlow stores it in."""
    return float(np.float32(attribute))
