"""Elementwise ops."""

from __future__ import annotations

import math
from collections.abc import Callable

from tensorbrook._src.compiler.lowering.table import NodeBuilder, lowers
from tensorbrook._src.compiler.primitives import Kind, View
from tensorbrook._src.core import dtypes
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.passes.control.assertions import ASSERTION

_LARGEST_UNROLLED_POWER = 8


def _needs_floats(node: Node) -> str | None:
    return None if node.inputs[0].dtype.is_floating else "it is compiled for floats only"


def _scalar_op(name: str, swapped: bool = False) -> Callable[..., View]:
    return lambda b, *operands: b.map(name, *(operands[::-1] if swapped else operands))


for _op, _name in {
    "Add": "add",
    "AddV2": "add",
    "Sub": "sub",
    "Mul": "mul",
    "Neg": "neg",
    "Abs": "abs",
    "Maximum": "max",
    "Minimum": "min",
    "Less": "lt",
    "LessEqual": "le",
    "LogicalAnd": "and",
    "LogicalOr": "or",
    "LogicalNot": "not",
    "BitwiseAnd": "and",
    "BitwiseOr": "or",
    "BitwiseXor": "xor",
    "Invert": "not",
    "LeftShift": "shl",
    "RightShift": "shr",
    "SelectV2": "select",
}.items():
    lowers(_op)(_scalar_op(_name))
lowers("Greater")(_scalar_op("lt", swapped=True))
lowers("GreaterEqual")(_scalar_op("le", swapped=True))

for _op in (
    *("Sqrt", "Exp", "Expm1", "Log", "Log1p", "Sigmoid", "Erf", "Erfc", "Floor", "Ceil", "Rint"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Atan2"),
    *("Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Lgamma"),
):
    lowers(_op, refuses=_needs_floats)(_scalar_op(_op.lower()))


def _unbroadcastable(node: Node) -> str | None:
    x, y = (tensor.fact.shape or () for tensor in node.inputs)
    fits = all(1 in pair or pair[0] == pair[1] for pair in zip(x[::-1], y[::-1], strict=False))
    return None if fits else "the shapes do not broadcast"


lowers("Equal", refuses=_unbroadcastable)(_scalar_op("eq"))
lowers("NotEqual", refuses=_unbroadcastable)(_scalar_op("ne"))
lowers("Cast")(lambda b, x: b.cast(x, b.dtype))
lowers("Square")(lambda b, x: b.map("mul", x, x))
lowers("Round")(lambda b, x: b.map("rint", x) if x.dtype.is_floating else x)
lowers("Reciprocal", "Inv", refuses=_needs_floats)(lambda b, x: b.map("div", 1, x))
lowers("Rsqrt")(lambda b, x: b.map("div", 1, b.map("sqrt", x)))
lowers("IsNan")(lambda b, x: b.map("ne", x, x))
lowers("IsInf")(lambda b, x: b.map("eq", b.map("abs", x), math.inf))
lowers("IsFinite")(lambda b, x: b.map("lt", b.map("abs", x), math.inf))


@lowers(ASSERTION.name)
def _assert(b: NodeBuilder, condition: View, data: list[View]) -> View:
    b.check(b.map("not", condition))
    return condition


@lowers("CheckNumerics", "CheckNumericsV2")
def _check_numerics(b: NodeBuilder, x: View) -> View:
    b.check(b.map("not", b.map("lt", b.map("abs", x), math.inf)))
    return x


@lowers("Sign")
def _sign(b: NodeBuilder, x: View) -> View:
    # Zeros and NaN are their own sign.
    return b.map("select", b.map("lt", 0, x), 1, b.map("select", b.map("lt", x, 0), -1, x))


@lowers("Select")
def _select(b: NodeBuilder, condition: View, x: View, y: View) -> View:
    # A vector condition picks whole rows.
    aligned = condition.shape + (1,) * (len(x.shape) - len(condition.shape))
    return b.map("select", b.reshape(condition, aligned), x, y)


def _changes_width(node: Node) -> str | None:
    source, target = node.inputs[0].dtype, node.outputs[0].dtype
    same = source.size == target.size and dtypes.bool not in (source, target)
    return None if same else "it changes the element size"


lowers("Bitcast", refuses=_changes_width)(lambda b, x: b.map("bitcast", x, dtype=b.dtype))


def _known_scalar(x: View) -> float | None:
    source = x.source
    return source.param.item() if source.kind is Kind.CONSTANT and source.size == 1 else None


def _truncating(b: NodeBuilder, op: str, x: View, y: View) -> View:
    if x.dtype.is_integer and not _known_scalar(y):
        b.check(b.map("eq", y, 0))
    return b.map(op, x, y)


lowers("RealDiv", "Div")(lambda b, x, y: _truncating(b, "div", x, y))
lowers("TruncateMod", "Mod")(lambda b, x, y: _truncating(b, "rem", x, y))


@lowers("TruncateDiv")
def _truncate_div(b: NodeBuilder, x: View, y: View) -> View:
    quotient = _truncating(b, "div", x, y)
    return b.map("trunc", quotient) if x.dtype.is_floating else quotient


def _floors_below_truncation(b: NodeBuilder, remainder: View, y: View) -> View:
    signs_differ = b.map("ne", b.map("lt", remainder, 0), b.map("lt", y, 0))
    return b.map("and", b.map("ne", remainder, 0), signs_differ)


@lowers("FloorMod")
def _floor_mod(b: NodeBuilder, x: View, y: View) -> View:
    remainder = _truncating(b, "rem", x, y)
    shifted = b.map("add", remainder, y)
    return b.map("select", _floors_below_truncation(b, remainder, y), shifted, remainder)


@lowers("FloorDiv")
def _floor_div(b: NodeBuilder, x: View, y: View) -> View:
    quotient = _truncating(b, "div", x, y)
    if x.dtype.is_floating:
        return b.map("floor", quotient)
    remainder = b.map("sub", x, b.map("mul", quotient, y))
    return b.map("sub", quotient, b.cast(_floors_below_truncation(b, remainder, y), x.dtype))


def _integer_power(node: Node) -> str | None:
    exponent = node.inputs[1].fact.value
    small = (
        exponent is not None
        and exponent.size == 1
        and 0 < exponent.item() <= _LARGEST_UNROLLED_POWER
    )
    return None if small else _needs_floats(node)


@lowers("Pow", refuses=_integer_power)
def _pow(b: NodeBuilder, x: View, y: View) -> View:
    exponent = _known_scalar(y)
    if exponent is None or not 0 < abs(exponent) <= _LARGEST_UNROLLED_POWER:
        return b.map("pow", x, y)
    if abs(exponent) == 0.5:
        root = b.map("abs", b.map("sqrt", x))
        result = b.map("select", b.map("eq", x, -math.inf), math.inf, root)
    elif exponent % 1:
        return b.map("pow", x, y)
    else:
        result = x
        for bit in f"{int(abs(exponent)):b}"[1:]:
            result = b.map("mul", result, result)
            result = b.map("mul", result, x) if bit == "1" else result
    return (b.map("div", 1, result) if exponent < 0 else result).broadcast(b.shape)


@lowers("Range", constants=("limit",))
def _range(b: NodeBuilder, start: View, limit: float, delta: View) -> View:
    return b.map("add", start, b.map("mul", b.cast(b.iota(b.shape, 0), b.dtype), delta))
