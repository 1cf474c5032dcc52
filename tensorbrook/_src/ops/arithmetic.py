"""Arithmetic: sums, products, quotients, powers, extremes, signs and rounding."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define, no_gradient, specialized
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import divide_toward_zero
from tensorbrook._src.ops.building import binary_gradient, cast, conj, unbroadcast
from tensorbrook._src.ops.elementwise import (
    INEXACT,
    chain_rule,
    define_binary,
    define_unary,
    is_integer,
    partial_derivatives,
    select,
    zero_where,
)
from tensorbrook._src.ops.precision import widen, widened

_SIGNED = "floats | complexes | signed"


def _add_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, y = call.inputs
    return [
        unbroadcast(grad, x) if call.needs[0] else None,
        unbroadcast(grad, y) if call.needs[1] else None,
    ]


def _subtract_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    for_x, for_y = _add_gradient(call, grad)
    return [for_x, None if for_y is None else -for_y]


define_binary("Add", f"{_SIGNED} | uint8 | string", np.add, _add_gradient)
define_binary("AddV2", "numbers", np.add, _add_gradient)
define_binary("Sub", "numbers", np.subtract, _subtract_gradient)
define_binary(
    "Mul",
    "numbers",
    np.multiply,
    binary_gradient(lambda g, x, y, z: g * conj(y), lambda g, x, y, z: g * conj(x)),
)


def _add_all(inputs: list[Any]) -> Any:
    if not isinstance(inputs[0], np.ndarray):
        return functools.reduce(lambda a, b: a + b, inputs)
    total = functools.reduce(np.add, map(widen, inputs))
    return total.astype(inputs[0].dtype, copy=False)


def _expand_add_all(inputs: list[Tensor]) -> Any:
    return NotImplemented if inputs[0].dtype.is_opaque else functools.reduce(ops.AddV2, inputs)


def _add_all_shape(inputs: list[Fact], *, shape: Shape = None) -> Fact:
    return Fact(shapes.merge(shape, rules.merged_shape(*inputs)), handle=inputs[0].handle)


for _name, _attributes in [
    ("AddN", "N: int >= 1; T: numbers | variant"),
    ("AccumulateNV2", "N: int >= 1; T: numbers; shape: shape"),
]:
    define(
        _name,
        "inputs: N * T -> sum: T",
        _attributes,
        shape=_add_all_shape,
        kernel=_add_all,
        expand=_expand_add_all,
        gradient=lambda call, grad: [grad] * len(call.inputs),
        sparse_gradients=True,
    )


def _division(for_integers: Rule, for_others: Rule) -> Rule:
    @specialized(lambda x, y: None if y.dtype.is_integer else for_others)
    def kernel(x: Array, y: Array) -> Any:
        if y.dtype.kind not in "iu":
            return for_others(x, y)
        if x.size and not y.all():
            raise ValueError("Integer division by zero")
        return for_integers(x, y)

    return kernel


_divide = _division(divide_toward_zero, np.divide)
_divide_gradient = binary_gradient(
    lambda g, x, y, z: ops.RealDiv(g, conj(y)), lambda g, x, y, z: -g * conj(ops.RealDiv(z, y))
)

define_binary("RealDiv", "numbers", _divide, _divide_gradient)
define_binary("Div", "numbers", _divide, _divide_gradient)
define_binary(
    "FloorDiv", "numbers", _division(np.floor_divide, lambda x, y: np.floor(x / y)), no_gradient
)
define_binary(
    "TruncateDiv",
    "numbers",
    _division(divide_toward_zero, lambda x, y: np.trunc(x / y)),
    no_gradient,
)


def _remainder_gradient(quotient: str) -> Any:
    return binary_gradient(
        lambda g, x, y, z: g, lambda g, x, y, z: -g * getattr(ops, quotient)(x, y)
    )


define_binary("FloorMod", "reals", _division(np.mod, np.mod), _remainder_gradient("FloorDiv"))
for _name, _expand in [("TruncateMod", None), ("Mod", lambda x, y: ops.TruncateMod(x, y))]:
    define_binary(
        _name,
        "floats | int32 | int64",
        _division(np.fmod, np.fmod),
        _remainder_gradient("TruncateDiv"),
        expand=_expand,
    )


define_binary(
    "DivNoNan",
    INEXACT,
    lambda x, y: zero_where(y == 0, x / y),
    binary_gradient(
        lambda g, x, y, z: ops.DivNoNan(g, conj(y)),
        lambda g, x, y, z: -g * conj(ops.DivNoNan(z, y)),
    ),
    expand=lambda x, y: select(ops.Equal(y, 0), 0, x / y),
)

define_binary(
    "MulNoNan",
    INEXACT,
    lambda x, y: zero_where(y == 0, x * y),
    binary_gradient(
        lambda g, x, y, z: ops.MulNoNan(g, conj(y)), lambda g, x, y, z: ops.MulNoNan(conj(x), g)
    ),
    expand=lambda x, y: select(ops.Equal(y, 0), 0, x * y),
)


def _define_guarded(name: str, kernel: Rule, unguarded: Rule, gradient: Rule) -> None:
    """An op that is `x` times a function of `y`, but 0 wherever `x` is."""
    define_binary(
        name,
        INEXACT,
        widened(lambda x, y: zero_where(x == 0, kernel(x, y))),
        gradient,
        expand=lambda x, y: select(ops.Equal(x, 0), 0, unguarded(x, y)),
    )


_define_guarded(
    "Xdivy",
    np.divide,
    lambda x, y: x / y,
    partial_derivatives(
        lambda x, y, z: ops.Xdivy(cast(ops.NotEqual(x, 0), x.dtype), y),
        lambda x, y, z: ops.Xdivy(-x, y * y),
    ),
)
_define_guarded(
    "Xlogy",
    lambda x, y: x * np.log(y),
    lambda x, y: x * ops.Log(y),
    partial_derivatives(lambda x, y, z: ops.Log(y), lambda x, y, z: ops.Xdivy(x, y)),
)
_define_guarded(
    "Xlog1py",
    lambda x, y: x * np.log1p(y),
    lambda x, y: x * ops.Log1p(y),
    partial_derivatives(lambda x, y, z: ops.Log1p(y), lambda x, y, z: ops.Xdivy(x, y + 1)),
)

# A few multiplications are many times faster than the general power.
_SMALL_POWERS: dict[float, Rule] = {
    1: lambda x: x,
    2: np.square,
    3: lambda x: x * x * x,
    4: lambda x: np.square(x * x),
}


@widened
def _power(x: Array, y: Array) -> Any:
    if not y.ndim and (small_power := _SMALL_POWERS.get(y.item())):
        return small_power(x)
    return np.power(x, y)


def _power_slope(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return y * x ** (y - 1)


def _exponent_slope(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    has_log = ops.NotEqual(x, 0) if x.dtype.is_complex else x > 0
    return z * ops.Log(select(has_log, x, 1))


define_binary("Pow", _SIGNED, _power, partial_derivatives(_power_slope, _exponent_slope))


def _squared_difference(x: Array, y: Array) -> Any:
    difference = x - y
    return difference * (difference.conj() if x.dtype.kind == "c" else difference)


def _expand_squared_difference(x: Tensor, y: Tensor) -> Tensor:
    difference = x - y
    return difference * conj(difference)


def _squared_difference_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, y = call.inputs
    return _subtract_gradient(call, grad * 2 * (x - y))


define_binary(
    "SquaredDifference",
    "floats | complexes | int32 | int64",
    _squared_difference,
    _squared_difference_gradient,
    expand=_expand_squared_difference,
)


def _extreme_gradient(first_wins: Rule) -> Rule:
    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        x, y = call.inputs
        chosen = first_wins(x, y)
        return [
            unbroadcast(select(chosen, grad, 0), x) if call.needs[0] else None,
            unbroadcast(select(chosen, 0, grad), y) if call.needs[1] else None,
        ]

    return gradient


define_binary("Maximum", "reals", np.maximum, _extreme_gradient(lambda x, y: x >= y))
define_binary("Minimum", "reals", np.minimum, _extreme_gradient(lambda x, y: x <= y))

define_binary(
    "NextAfter",
    "float32 | float64 = float32",
    np.nextafter,
    binary_gradient(lambda g, x, y, z: g, lambda g, x, y, z: ops.ZerosLike(g)),
    arguments="x1: T, x2: T -> output: T",
)


def _sign_gradient(call: Call, grad: Tensor) -> Tensor:
    x, y = call.inputs[0], call.outputs[0]
    if not x.dtype.is_complex:
        return ops.ZerosLike(x)
    return ops.DivNoNan(grad - y * y * conj(grad), cast(2 * abs(x), x.dtype))


define_unary("Neg", _SIGNED, np.negative, lambda call, grad: -grad)
define_unary("Abs", "floats | signed", np.abs, chain_rule(lambda x, y: ops.Sign(x)))
define_unary("Sign", _SIGNED, np.sign, _sign_gradient)
define_unary("Square", "numbers", np.square, chain_rule(lambda x, y: x * 2))


def _reciprocal(x: Array) -> Any:
    return _divide(np.ones((), x.dtype), x)


def _reciprocal_gradient(call: Call, grad: Tensor) -> Tensor:
    return ops.ReciprocalGrad(call.outputs[0], grad)


define_unary("Reciprocal", _SIGNED, _reciprocal, _reciprocal_gradient)
define_unary("Inv", _SIGNED, _reciprocal, _reciprocal_gradient, expand=lambda x: ops.Reciprocal(x))

define_unary("Floor", "floats", np.floor, no_gradient)
define_unary("Ceil", "floats", np.ceil, no_gradient)
define_unary("Rint", "floats", np.rint, no_gradient)
define_unary("Round", _SIGNED, lambda x: x if is_integer(x) else np.rint(x), no_gradient)
