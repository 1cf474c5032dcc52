"""Pieces that the families of elementwise ops share."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Call, Op, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import binary_gradient, conj

INEXACT = "floats | complexes"


def define_unary(
    name: str, types: str, kernel: Rule, gradient: Rule, *, result: str = "T", **more: Any
) -> Op:
    return define(
        name,
        f"x: T -> y: {result}",
        f"T: {types}",
        shape=rules.same_shape,
        kernel=kernel,
        gradient=gradient,
        elementwise=True,
        **more,
    )


def define_binary(
    name: str,
    types: str,
    kernel: Rule,
    gradient: Rule | None,
    *,
    arguments: str = "x: T, y: T -> z: T",
    **more: Any,
) -> Op:
    return define(
        name,
        arguments,
        f"T: {types}",
        shape=rules.broadcast_shape,
        kernel=kernel,
        gradient=gradient,
        elementwise=True,
        **more,
    )


def chain_rule(derivative: Rule) -> Rule:
    """The gradient of a unary op, from its derivative in terms of its input and its result."""

    def gradient(call: Call, grad: Tensor) -> Tensor:
        return grad * conj(derivative(call.inputs[0], call.outputs[0]))

    return gradient


def partial_derivatives(left: Rule, right: Rule) -> Any:
    """The gradient of a binary op, from its two derivatives in terms of `(x, y, result)`."""
    return binary_gradient(
        lambda g, x, y, z: g * conj(left(x, y, z)), lambda g, x, y, z: g * conj(right(x, y, z))
    )


def select(condition: Tensor, x: Any, y: Any) -> Tensor:
    """`x` where the condition holds and `y` elsewhere. One of them may be a Python number."""
    return ops.SelectV2(condition, x, y)


def zero_where(condition: Any, values: Any) -> Any:
    return np.where(condition, values.dtype.type(0), values)


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"
