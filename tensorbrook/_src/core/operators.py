"""Python's operators on tensors and variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, slicing
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.context import local, quiet
from tensorbrook._src.core.conversion import convert, convert_together, is_tensor_like
from tensorbrook._src.core.dispatch import KERNEL_ERRORS, as_value
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Operand, Tensor, rank_of

Binary = Callable[[Any, Any], Any]

_SCALARS_KEPT = 1024
_scalars: dict[tuple[float, int], EagerTensor] = {}
_new = object.__new__
_ndarray = np.ndarray


def _scalar(number: float, dtype: DType) -> Tensor:
    """A Python number as a float tensor. Loops use the same few, so they are kept."""
    key = number, dtype.code
    tensor = _scalars.get(key)
    if tensor is None:
        tensor = EagerTensor(quiet().run(np.array, number, dtype.numpy), dtype)
        if number != 0:  # The two zeros would share a key.
            if len(_scalars) >= _SCALARS_KEPT:
                _scalars.clear()
            _scalars[key] = tensor
    return tensor


def _operator(op_name: str, general: Binary, reflected: bool) -> Binary:
    """The method for an operator that, on floats and any dtype it has run on, is one op.

    Eager arithmetic on small tensors is all overhead, so the common case is done here in one
    function. It does what `dispatch.apply` would, and leaves all else, errors too, to `general`.
    """
    op: Any = None

    def method(x: Any, y: Any) -> Any:
        nonlocal op
        state = local.state
        if state.handler is None:
            if type(x) is not EagerTensor:
                x = convert(x)
            dtype = x.dtype
            kind = type(y)
            if kind is not EagerTensor:
                if (kind is float or kind is int) and dtype.is_floating:
                    y = _scalar(y, dtype)
                elif isinstance(y, Operand):
                    y = convert(y)
            if op is None:
                op = getattr(ops, op_name)
            checked = op.by_dtype.get(dtype.code)
            if checked is not None and type(y) is type(x) is EagerTensor and y.dtype is dtype:
                a, b = (y, x) if reflected else (x, y)
                try:
                    value = quiet().run(checked[0], a._value, b._value)
                except KERNEL_ERRORS:
                    return general(a, b)
                result = _new(EagerTensor)
                result.dtype = dtype = checked[2][0]
                result._value = value if type(value) is _ndarray else as_value(value, dtype)
                if state.recorders:
                    for recorder in state.recorders:
                        recorder.record(op, (a, b), (result,), checked[1])
                return result
        if isinstance(y, CompositeTensor) and not is_tensor_like(y):
            return NotImplemented
        return general(y, x) if reflected else general(x, y)

    return method


def add(x: Any, y: Any) -> Tensor:
    x, y = convert_together(x, y)
    return (ops.Add if x.dtype is dtypes.string else ops.AddV2)(x, y)


def true_divide(x: Any, y: Any) -> Tensor:
    x, y = convert_together(x, y)
    if x.dtype is not y.dtype:
        raise TypeError(f"`x` and `y` must have the same dtype, got {x.dtype!r} != {y.dtype!r}.")
    if x.dtype.is_integer:
        wide = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
        x, y = ops.Cast(x, DstT=wide), ops.Cast(y, DstT=wide)
    return ops.RealDiv(x, y)


def matmul(x: Any, y: Any) -> Tensor:
    if type(x) is not EagerTensor or type(y) is not EagerTensor:
        x, y = convert_together(x, y)
    ranks = rank_of(x), rank_of(y)
    batched = None in ranks or max(rank or 0 for rank in ranks) > 2
    return (ops.BatchMatMulV2 if batched else ops.MatMul)(x, y)


def _logical_or_bitwise(logical: str, bitwise: str) -> Binary:
    def function(x: Any, y: Any) -> Any:
        x, y = convert_together(x, y)
        return getattr(ops, logical if x.dtype.is_bool else bitwise)(x, y)

    return function


def _named(op_name: str) -> Binary:
    return lambda x, y: getattr(ops, op_name)(x, y)


def _deferring(function: Binary, reflected: bool) -> Binary:
    def method(x: Any, y: Any) -> Any:
        if isinstance(y, CompositeTensor) and not is_tensor_like(y):
            return NotImplemented
        return function(y, x) if reflected else function(x, y)

    return method


def _equality(op_name: str, if_none: bool) -> Binary:
    def compare(x: Any, y: Any) -> Any:
        if y is None:
            return if_none
        return getattr(ops, op_name)(x, y, incompatible_shape_error=False)

    return _deferring(compare, reflected=False)


def absolute(x: Any) -> Tensor:
    x = convert(x)
    return ops.ComplexAbs(x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else ops.Abs(x)


def install() -> None:
    methods: dict[str, Any] = {
        "eq": _equality("Equal", if_none=False),
        "ne": _equality("NotEqual", if_none=True),
        "neg": lambda x: ops.Neg(x),
        "pos": convert,
        "abs": absolute,
        "invert": lambda x: (ops.LogicalNot if x.dtype.is_bool else ops.Invert)(x),
        "getitem": slicing.get_item,
    }
    for name, op_name in {"lt": "Less", "le": "LessEqual", "gt": "Greater"}.items():
        methods[name] = _operator(op_name, _named(op_name), reflected=False)
    methods["ge"] = _operator("GreaterEqual", _named("GreaterEqual"), reflected=False)
    arithmetic = {
        "add": ("AddV2", add),
        "sub": ("Sub", _named("Sub")),
        "mul": ("Mul", _named("Mul")),
        "floordiv": ("FloorDiv", _named("FloorDiv")),
        "mod": ("FloorMod", _named("FloorMod")),
        "pow": ("Pow", _named("Pow")),
    }
    others = {
        "matmul": matmul,
        "and": _logical_or_bitwise("LogicalAnd", "BitwiseAnd"),
        "or": _logical_or_bitwise("LogicalOr", "BitwiseOr"),
        "xor": _logical_or_bitwise("NotEqual", "BitwiseXor"),
    }
    for prefix, reflected in (("", False), ("r", True)):
        for name, (op_name, general) in arithmetic.items():
            methods[prefix + name] = _operator(op_name, general, reflected)
        for name, function in others.items():
            methods[prefix + name] = _deferring(function, reflected)
        methods[prefix + "truediv"] = _by_dtype(
            _operator("RealDiv", true_divide, reflected), _deferring(true_divide, reflected)
        )
    for name, method in methods.items():
        setattr(Operand, f"__{name}__", method)


def _by_dtype(for_floats: Binary, for_others: Binary) -> Binary:
    return lambda x, y: for_floats(x, y) if x.dtype.is_floating else for_others(x, y)
