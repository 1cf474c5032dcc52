"""The compiler's scalar ops in LLVM IR, on vectors of any width. None of them can trap."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from tensorbrook._src.compiler.cpu import vector_math
from tensorbrook._src.compiler.cpu.ir import Type, Value
from tensorbrook._src.core.dtypes import DType

_PLAIN: dict[str, Callable[..., Value]] = {
    "copy": lambda x: x,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "eq": Value.equals,
    "ne": Value.differs,
    "select": Value.select,
}
_INTRINSICS = frozenset({"sqrt", "floor", "ceil", "rint", "trunc"})


def register_type(dtype: DType) -> Type:
    if dtype.is_floating:
        return Type("float" if dtype.size == 4 else "double")
    return Type("i1" if dtype.is_bool else f"i{8 * dtype.size}")


def memory_type(dtype: DType) -> Type:
    return Type("i8") if dtype.is_bool else register_type(dtype)


def identity_of(op: str, dtype: DType) -> float:
    """What a reduction starts from."""
    if op in ("max", "min"):
        low, high = (-math.inf, math.inf) if dtype.is_floating else (dtype.min, dtype.max)
        return low if op == "max" else high
    return int(op in ("mul", "and"))


def emit(op: str, source: DType, result: DType, *operands: Value) -> Value:
    """Applies `op` to operands whose last is of dtype `source`."""
    if op in _PLAIN:
        return _PLAIN[op](*operands)
    if op == "cast":
        return _cast(operands[0], source, result)
    if op == "bitcast":
        return operands[0].convert("bitcast", register_type(result).element)
    return _on_floats(op, *operands) if source.is_floating else _on_integers(op, source, *operands)


def _on_floats(op: str, x: Value, *others: Value) -> Value:
    if op in vector_math.FUNCTIONS:
        return vector_math.FUNCTIONS[op](x)
    if op in _INTRINSICS or op == "abs":
        return x.intrinsic("fabs" if op == "abs" else op)
    match op, others:
        case "div", (y,):
            return x / y
        case "lt", (y,):
            return x < y
        case "le", (y,):
            return x <= y
        case "max", (y,):
            return y.differs(y).select(y, x.at_least(y))
        case "min", (y,):
            return y.differs(y).select(y, x.at_most(y))
        case "pow", (y,):
            return vector_math.power(x, y)
        case "rem", (y,):
            return vector_math.remainder(x, y)
    return vector_math.from_c_library(op, x, *others)


def _on_integers(op: str, dtype: DType, x: Value, *others: Value) -> Value:
    sign = "u" if dtype.is_unsigned or dtype.is_bool else "s"
    if op == "abs":
        return x if sign == "u" else (x < 0).select(-x, x)
    (y,) = others
    if op in ("lt", "le"):
        return x.compare(sign + op, y)
    if op in ("max", "min"):
        return x.intrinsic(sign + op, y)
    if op in ("shl", "shr"):
        amount = (y.at_least(0) if sign == "s" else y).intrinsic("umin", x.type.bits - 1)
        return x.apply("shl" if op == "shl" else "ashr" if sign == "s" else "lshr", amount)
    # Dividing by zero, or the lowest value by -1, would kill the process. Checks report zeros.
    if sign == "u":
        return x.apply("u" + op, y.equals(0).select(1, y))
    negates = y.equals(-1)
    safe = x.apply("s" + op, (y.equals(0) | negates).select(1, y))
    return negates.select(-x, safe) if op == "div" else safe


def _cast(x: Value, source: DType, result: DType) -> Value:
    element = register_type(result).element
    is_signed = source.is_integer and not source.is_unsigned
    if result.is_bool:
        return x.differs(0)
    if source.is_floating and result.is_floating:
        return x.convert("fpext" if result.size > source.size else "fptrunc", element)
    if result.is_floating:
        return x.convert("sitofp" if is_signed else "uitofp", element)
    if source.is_floating:
        # Through a signed type that holds the whole range, so that values wrap as they do in C.
        wide = "i32" if result.size + result.is_unsigned <= 4 else "i64"
        whole = x.convert("fptosi", wide)
        if result.name == "uint64":
            whole = (x < 0).select(whole, x.convert("fptoui", wide))
        return x.code.emit(whole.type, f"freeze {whole}").convert("trunc", element)
    if register_type(result).bits < x.type.bits:
        return x.convert("trunc", element)
    return x.convert("sext" if is_signed else "zext", element)
