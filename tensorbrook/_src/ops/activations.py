"""Activation functions, the ops that compute their gradients, and clipping."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Call, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.formulas import from_formula, single

_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768  # How far below zero it saturates.


def _define_activation(
    name: str,
    attributes: str,
    forward: Rule,
    backward: Rule,
    *,
    curvature: Rule | None = None,
    reads: str = "features",
    from_result: bool = False,
) -> None:
    """Defines an activation and its `Grad` op, which scales a gradient by the slope.

    from_result: the slope is found from the activation's result, so that its input can be freed.
    curvature: from that tensor to the slope's derivative with respect to it; None if that is zero.
    """

    def gradient(call: Call, grad: Tensor) -> Tensor:
        return scale_by_slope(grad, (call.outputs if from_result else call.inputs)[0], call)

    def scale_by_slope(grad: Tensor, point: Tensor, call: Call) -> Tensor:
        if "alpha" in call.attrs:
            return grad_op(grad, point, alpha=call.attrs["alpha"])
        return grad_op(grad, point)

    def second_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        first, point = call.inputs
        for_point = None
        if call.needs[1]:
            for_point = grad * first * curvature(point) if curvature else ops.ZerosLike(point)
        return [scale_by_slope(grad, point, call) if call.needs[0] else None, for_point]

    define(
        name,
        "features: T -> activations: T",
        attributes,
        shape=rules.same_shape,
        gradient=gradient,
        elementwise=True,
        **from_formula(forward),
    )
    grad_op = define(
        f"{name}Grad",
        f"gradients: T, {reads}: T -> backprops: T",
        attributes,
        shape=rules.merged_shape,
        gradient=second_gradient,
        **from_formula(backward),
    )


_define_activation(
    "Relu",
    "T: reals",
    lambda xp, x: xp.maximum(x, 0),
    lambda xp, grad, x: xp.multiply(grad, x > 0),
    from_result=True,
)

_define_activation(
    "Relu6",
    "T: reals",
    lambda xp, x: xp.minimum(xp.maximum(x, 0), 6),
    lambda xp, grad, x: xp.multiply(grad, (x > 0) & (x < 6)),
    from_result=True,
)

_define_activation(
    "LeakyRelu",
    "alpha: float = 0.2; T: floats = float32",
    lambda xp, x, *, alpha: xp.where(x > 0, x, x * single(alpha)),
    lambda xp, grad, x, *, alpha: xp.where(x > 0, grad, grad * single(alpha)),
)


def _is_negative(y: Tensor) -> Tensor:
    return building.cast(y < 0, y.dtype)


_define_activation(
    "Elu",
    "T: floats",
    lambda xp, x: xp.where(x < 0, xp.expm1(x), x),
    lambda xp, grad, y: xp.where(y < 0, grad * (y + 1), grad),
    curvature=_is_negative,
    reads="outputs",
    from_result=True,
)

_define_activation(
    "Selu",
    "T: floats",
    lambda xp, x: xp.where(x < 0, xp.expm1(x) * _SELU_FLOOR, x * _SELU_SCALE),
    lambda xp, grad, y: xp.where(y < 0, grad * (y + _SELU_FLOOR), grad * _SELU_SCALE),
    curvature=_is_negative,
    reads="outputs",
    from_result=True,
)

_define_activation(
    "Softplus",
    "T: floats",
    lambda xp, x: xp.maximum(x, 0) + xp.log1p(xp.exp(-abs(x))),
    lambda xp, grad, x: grad / (xp.exp(-x) + 1),
    curvature=lambda x: ops.Sigmoid(x) * ops.Sigmoid(-x),
)

_define_activation(
    "Softsign",
    "T: floats",
    lambda xp, x: x / (abs(x) + 1),
    lambda xp, grad, x: grad / xp.square(abs(x) + 1),
    curvature=lambda x: ops.Sign(x) * -2 / (abs(x) + 1) ** 3,
)


def gelu(x: Tensor, approximate: bool) -> Tensor:
    """Not an op of TensorFlow's, so it is written as few ops with a short gradient."""
    if approximate:
        slope = math.sqrt(2 / math.pi)
        return x * (ops.Tanh(x * (ops.Square(x) * (0.044715 * slope) + slope)) * 0.5 + 0.5)
    return x * (ops.Erfc(x * -math.sqrt(0.5)) * 0.5)


def _clip_shape(t: Fact, *limits: Fact) -> Shape:
    for limit in limits:
        if limit.shape != () and not shapes.compatible(t.shape, limit.shape):
            raise ValueError(
                f"A limit must be a scalar or have the shape of `t`, {format_shape(t.shape)}, "
                f"but has shape {format_shape(limit.shape)}"
            )
    return t.shape


def _clip(xp: Any, t: Any, lowest: Any, highest: Any) -> Any:
    return xp.maximum(xp.minimum(t, highest), lowest)


define(
    "ClipByValue",
    "t: T, clip_value_min: T, clip_value_max: T -> output: T",
    "T: numbers",
    shape=_clip_shape,
    **from_formula(_clip),
)
