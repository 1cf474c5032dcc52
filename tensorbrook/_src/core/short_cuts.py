"""Elementwise ops on small eager tensors, whose time is nearly all Python's.

Each short cut does in one function what `dispatch.apply` would, for a dtype that its op has already
run on. It leaves all else, errors too, to the general way. They repeat their last lines, because
sharing those makes `a + a` 7% slower.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.allocation import LARGE, LARGE_OPERAND
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dispatch import call_first
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import checked_by_dtype
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Operand, Tensor

Binary = Callable[[Any, Any], Any]

_SCALARS_KEPT = 1024
_new, _ndarray, _asarray = object.__new__, np.ndarray, np.asarray


class _Scalars(dict[Any, Any]):
    """Python numbers as tensors of one dtype: loops use the same few again and again."""

    def __init__(self, dtype: DType) -> None:
        self._dtype = dtype

    def __missing__(self, number: float) -> Any:
        # The two zeros are equal, so their keys are their spellings.
        key = repr(number) if number == 0 and type(number) is float else number
        if (tensor := self.get(key)) is None:
            if len(self) >= _SCALARS_KEPT:
                self.clear()
            tensor = self[key] = convert(number, self._dtype)
        return tensor


# By dtype code. They are apart because 1.0 equals 1, but is no integer.
_FLOATS, _INTEGERS = ({dtype.code: _Scalars(dtype) for dtype in dtypes.ALL} for _ in range(2))


def unary(op_name: str) -> Callable[..., Tensor]:
    """An op of one input, as a function that also takes a name."""
    known = checked_by_dtype(op_name)

    def function(x: Any, name: str | None = None) -> Tensor:
        state = local.state
        if state.handler is not None or state.placer is not None:
            return call_first(getattr(ops, op_name), x)
        if type(x) is not EagerTensor and (
            not isinstance(x, Operand) or type(x := x.__tf_tensor__()) is not EagerTensor
        ):
            return call_first(getattr(ops, op_name), x)
        value = None
        try:
            op, kernel, attrs, dtype = known[x.dtype.code]
            if x._value.size < LARGE:
                value = state.run_quietly(kernel, x._value)
        except Exception:
            pass
        if type(value) is not _ndarray:
            if value is None:
                return call_first(getattr(ops, op_name), x)
            value = _asarray(value, dtype.numpy)
        result = _new(EagerTensor)
        result.dtype = dtype
        result._value = value
        if state.recorders:
            for recorder in state.recorders:
                recorder.record(op, (x,), (result,), attrs)
        return result

    return function


def binary(
    op_name: str, general: Binary, *, reflected: bool = False, floats_only: bool = False
) -> Binary:
    """An op of two inputs, as a method of an `Operand`, which is the second input if `reflected`.

    `general` is the method that it stands in for.
    """
    known = checked_by_dtype(op_name)

    def method(x: Any, y: Any) -> Any:
        state = local.state
        if state.handler is not None or state.placer is not None:
            return general(x, y)
        if type(x) is not EagerTensor and type(x := x.__tf_tensor__()) is not EagerTensor:
            return general(x, y)
        value, a, code = None, x._value, x.dtype.code
        try:
            op, kernel, attrs, dtype = known[code]
            if floats_only and not dtype.is_floating:
                raise LookupError
            if type(y) is float:
                y = _FLOATS[code][y]
            elif type(y) is int:
                y = _INTEGERS[code][y]
            elif (
                (
                    type(y) is not EagerTensor
                    and (
                        not isinstance(y, Operand)
                        or type(y := y.__tf_tensor__()) is not EagerTensor
                    )
                )
                or y.dtype is not x.dtype
                or y._value.size >= LARGE_OPERAND
            ):
                raise LookupError
            if a.size < LARGE_OPERAND:
                if reflected:
                    value = state.run_quietly(kernel, y._value, a)
                else:
                    value = state.run_quietly(kernel, a, y._value)
        except Exception:
            pass
        if type(value) is not _ndarray:
            if value is None:
                return general(x, y)
            value = _asarray(value, dtype.numpy)
        result = _new(EagerTensor)
        result.dtype = dtype
        result._value = value
        if state.recorders:
            for recorder in state.recorders:
                recorder.record(op, (y, x) if reflected else (x, y), (result,), attrs)
        return result

    return method


def matrix_product(general: Binary) -> Binary:
    """The method for `@`, which has nothing to convert if its operands are eager."""

    def method(x: Any, y: Any) -> Any:
        if type(x) is not EagerTensor or not isinstance(y, Operand):
            return general(x, y)
        y = y if type(y) is EagerTensor else y.__tf_tensor__()
        if (
            type(y) is not EagerTensor
            or (rank := len(x._value.shape)) < 2
            or len(y._value.shape) != 2
        ):
            return general(x, y)
        return call_first(ops.MatMul if rank == 2 else ops.BatchMatMulV2, x, y)

    return method
