"""NumPy's choice of dtypes, and conversion that follows it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like, to_array, wrap_constant
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops.building import cast


@dataclasses.dataclass
class Preferences:
    # Whether Python's floats are single precision.
    float32: bool = False


preferences = Preferences()


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | range):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _as_operand(leaf: Any) -> Any:
    """What NumPy's promotion takes in place of a value or a dtype."""
    kind = type(leaf)
    if kind in (float, complex) and preferences.float32:
        return np.dtype(np.float32 if kind is float else np.complex64)
    if kind in (bool, int, float, complex):
        return kind()  # Only the kind of a Python number counts.
    if isinstance(leaf, DType):
        return leaf.numpy
    if is_tensor_like(leaf):
        return dtypes.as_dtype(leaf.dtype).numpy
    if isinstance(leaf, str) and leaf == "bfloat16":
        return dtypes.bfloat16.numpy  # NumPy alone does not know the name.
    if isinstance(leaf, str | type | np.dtype):
        return np.dtype(leaf)
    return np.asarray(leaf).dtype


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that NumPy gives to an operation on these values and dtypes."""
    operands = {(type(each), each) for each in map(_as_operand, _leaves(arrays_and_dtypes))}
    found = [each for _, each in operands]
    if {each.name for each in found if isinstance(each, np.dtype)} == {"bfloat16"}:
        # NumPy does not know that it is a float, and would widen it for Python's.
        found = [each for each in found if type(each) is not float]
    return dtypes.from_numpy(np.result_type(*found)) if found else dtypes.float64


def promote_types(type1: Any, type2: Any) -> np.dtype[Any]:
    """The smallest dtype that holds the values of both."""
    return result_type(type1, type2).numpy


def issubdtype(arg1: Any, arg2: Any) -> bool:
    """Whether a dtype is `arg2`, or one of the family `arg2`."""
    return np.issubdtype(*(each.numpy if type(each) is DType else each for each in (arg1, arg2)))


def finfo(dtype: Any) -> Any:
    """The limits of a floating-point dtype."""
    dtype = result_type(dtype).real_dtype
    if not dtype.is_floating:
        raise ValueError(f"`finfo` takes a floating-point dtype, not {dtype.name}.")
    return dtype._range()


def _natural_dtype(value: Any) -> DType:
    """As `result_type`, but text is a value and not the name of a dtype."""
    if any(isinstance(leaf, str | bytes) for leaf in _leaves(value)):
        return dtypes.string
    return result_type(value)


def asarray(a: Any, dtype: Any = None) -> Tensor:
    """`a` as a tensor, cast to `dtype`. Python's numbers are 64 bits wide by default."""
    if dtype is None and isinstance(a, Tensor):
        return a
    dtype = _natural_dtype(a) if dtype is None else result_type(dtype)
    if is_tensor_like(a):
        return cast(convert(a), dtype)
    if any(map(is_tensor_like, _leaves(a))):
        return ops.Pack([asarray(item, dtype) for item in a])
    return wrap_constant(*to_array(a if dtype is dtypes.string else np.asarray(a), dtype))


def promoted(*values: Any) -> list[Tensor]:
    """The values as tensors of their common dtype."""
    if all(isinstance(each, Tensor) and each.dtype is values[0].dtype for each in values):
        return list(values)
    dtype = _natural_dtype(values)
    return [asarray(each, dtype) for each in values]


def as_inexact(x: Any) -> Tensor:
    """`x` as a tensor, with integers and bools made floats."""
    tensor = asarray(x)
    is_inexact = tensor.dtype.is_floating or tensor.dtype.is_complex
    return tensor if is_inexact else cast(tensor, dtypes.float64)


def refuse(**arguments: Any) -> None:
    """Raises for those of NumPy's arguments that make no sense for tensors, if they are given."""
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"The argument `{name}` is not supported.")
