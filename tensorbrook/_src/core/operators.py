"""Python's operators on tensors and variables."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, short_cuts, slicing
from tensorbrook._src.core.api import CONVERSION_ERRORS
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert, convert_together, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.short_cuts import Binary
from tensorbrook._src.core.tensor import Operand, Tensor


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
    x, y = convert_together(x, y)
    a, b = x._dims, y._dims
    if (a is not None and len(a) < 2) or (b is not None and len(b) < 2):
        raise ValueError(f"`@` takes matrices, but got shapes {x.shape} and {y.shape}.")
    batched = a is None or b is None or len(a) > 2 or len(b) > 2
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
        try:
            return function(y, x) if reflected else function(x, y)
        except CONVERSION_ERRORS:
            # A library's symbolic tensor, which cannot be converted, has operators of its own.
            if hasattr(y, "is_tensor_like") and not is_tensor_like(y):
                return NotImplemented
            raise

    return method


def _operator(op_name: str, general: Binary, reflected: bool, floats_only: bool = False) -> Binary:
    method = _deferring(general, reflected)
    return short_cuts.binary(op_name, method, reflected=reflected, floats_only=floats_only)


def _equality(op_name: str, if_none: bool) -> Binary:
    def compare(x: Any, y: Any) -> Any:
        if y is None:
            return if_none
        return getattr(ops, op_name)(x, y, incompatible_shape_error=False)

    return _deferring(compare, reflected=False)


def absolute(x: Any) -> Tensor:
    x = convert(x)
    return ops.ComplexAbs(x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else ops.Abs(x)


def _rounded(x: Tensor, ndigits: int | None = None) -> Tensor:
    if x.dtype.is_integer and (ndigits or 0) < 0:
        return ops.Cast(_rounded(ops.Cast(x, DstT=dtypes.float64), ndigits), DstT=x.dtype)
    if x.dtype.is_integer or not ndigits:
        return x if x.dtype.is_integer else ops.Round(x)
    scale = 10.0 ** abs(ndigits)
    return ops.Round(x * scale) / scale if ndigits > 0 else ops.Round(x / scale) * scale


def install() -> None:
    methods: dict[str, Any] = {
        "eq": _equality("Equal", if_none=False),
        "ne": _equality("NotEqual", if_none=True),
        "neg": short_cuts.unary("Neg"),
        "pos": convert,
        # Variables have their own, which reads them.
        "tf_tensor": lambda x, dtype=None, name=None: x if dtype is None else convert(x, dtype),
        "abs": absolute,
        "invert": lambda x: (ops.LogicalNot if x.dtype.is_bool else ops.Invert)(x),
        "getitem": slicing.get_item,
    }
    comparisons = {"lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual"}
    for name, op_name in comparisons.items():
        methods[name] = _operator(op_name, _named(op_name), reflected=False)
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
        methods[prefix + "truediv"] = _operator("RealDiv", true_divide, reflected, floats_only=True)
    methods["matmul"] = short_cuts.matrix_product(methods["matmul"])
    for name, method in methods.items():
        setattr(Operand, f"__{name}__", method)
    setattr(Tensor, "__round__", _rounded)  # noqa: B010
