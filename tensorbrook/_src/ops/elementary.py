"""Roots, exponentials, logarithms, and the circular and hyperbolic functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Call, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import conj
from tensorbrook._src.ops.elementwise import (
    INEXACT,
    chain_rule,
    define_binary,
    define_unary,
    partial_derivatives,
    select,
    zero_where,
)
from tensorbrook._src.ops.precision import widened


def _define_backward(name: str, formula: Rule, curvature: Rule, *, has_pole: bool) -> None:
    """An op that gives a function's gradient from its result `y` and the gradient `dy` of that.

    `formula` takes arrays or tensors alike, and `curvature` is its derivative in `y` for `dy` = 1.
    An op whose function has a pole conjugates `y`, and gives 0 even at the pole if `dy` is 0.
    """

    def kernel(y: Array, dy: Array) -> Any:
        if not has_pole:
            return formula(y, dy)
        result = formula(y.conj() if y.dtype.kind == "c" else y, dy)
        return result if dy.all() else zero_where(dy == 0, result)

    def expand(y: Tensor, dy: Tensor) -> Any:
        return select(ops.Equal(dy, 0), 0, formula(conj(y), dy)) if has_pole else formula(y, dy)

    def gradient(call: Call, grad: Tensor) -> list[Tensor]:
        y, dy = call.inputs
        if has_pole:
            for_y = ops.MulNoNan(curvature(conj(y)), conj(grad) * dy)
        else:
            for_y = grad * conj(curvature(y) * dy)
        return [for_y, getattr(ops, name)(conj(y), grad)]

    define(
        name,
        "y: T, dy: T -> z: T",
        f"T: {INEXACT}",
        shape=rules.merged_shape,
        kernel=widened(kernel),
        expand=expand,
        gradient=gradient,
    )


for _name in ("InvGrad", "ReciprocalGrad"):
    _define_backward(_name, lambda y, dy: -dy * y * y, lambda y: -2 * y, has_pole=True)
_define_backward("SqrtGrad", lambda y, dy: 0.5 * dy / y, lambda y: -0.5 / (y * y), has_pole=True)
_define_backward(
    "RsqrtGrad", lambda y, dy: -0.5 * (dy * y) * (y * y), lambda y: -1.5 * y * y, has_pole=True
)
_define_backward("TanhGrad", lambda y, dy: dy * (1 - y * y), lambda y: -2 * y, has_pole=False)
_define_backward("SigmoidGrad", lambda y, dy: dy * y * (1 - y), lambda y: 1 - 2 * y, has_pole=False)


def _over(denominator: Rule) -> Rule:
    """The gradient of a unary op whose derivative is 1 over a function of its input and result."""

    def gradient(call: Call, grad: Tensor) -> Tensor:
        return grad / conj(denominator(call.inputs[0], call.outputs[0]))

    return gradient


_FUNCTIONS: dict[str, tuple[Rule, Rule]] = {
    "Sqrt": (np.sqrt, lambda call, grad: ops.SqrtGrad(call.outputs[0], grad)),
    "Rsqrt": (
        widened(lambda x: 1 / np.sqrt(x)),
        lambda call, grad: ops.RsqrtGrad(call.outputs[0], grad),
    ),
    "Tanh": (np.tanh, lambda call, grad: ops.TanhGrad(conj(call.outputs[0]), grad)),
    "Sigmoid": (
        widened(lambda x: 1 / (1 + np.exp(-x))),
        lambda call, grad: ops.SigmoidGrad(conj(call.outputs[0]), grad),
    ),
    "Exp": (np.exp, chain_rule(lambda x, y: y)),
    "Expm1": (np.expm1, chain_rule(lambda x, y: ops.Exp(x))),
    "Log": (np.log, _over(lambda x, y: x)),
    "Log1p": (np.log1p, _over(lambda x, y: 1 + x)),
    "Sin": (np.sin, chain_rule(lambda x, y: ops.Cos(x))),
    "Cos": (np.cos, chain_rule(lambda x, y: -ops.Sin(x))),
    "Tan": (np.tan, chain_rule(lambda x, y: 1 + y * y)),
    "Asin": (np.arcsin, _over(lambda x, y: ops.Sqrt((1 - x) * (1 + x)))),
    "Acos": (np.arccos, _over(lambda x, y: -ops.Sqrt((1 - x) * (1 + x)))),
    "Atan": (np.arctan, _over(lambda x, y: 1 + x * x)),
    "Sinh": (np.sinh, chain_rule(lambda x, y: ops.Cosh(x))),
    "Cosh": (np.cosh, chain_rule(lambda x, y: ops.Sinh(x))),
    "Asinh": (np.arcsinh, _over(lambda x, y: ops.Cosh(y))),
    "Acosh": (np.arccosh, _over(lambda x, y: ops.Sinh(y))),
    "Atanh": (np.arctanh, _over(lambda x, y: (1 - x) * (1 + x))),
}

for _name, (_kernel, _gradient) in _FUNCTIONS.items():
    define_unary(_name, INEXACT, _kernel, _gradient)

define_binary(
    "Atan2",
    "floats",
    np.arctan2,
    partial_derivatives(lambda y, x, z: x / (x * x + y * y), lambda y, x, z: -y / (x * x + y * y)),
    arguments="y: T, x: T -> z: T",
)
