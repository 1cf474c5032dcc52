"""Ops whose result is a truth value: comparisons, logic, and tests for NaN and infinity."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Rule, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.elementwise import define_binary, define_unary
from tensorbrook._src.ops.string_arrays import equal_to

_COMPARISON = "x: T, y: T -> z: bool"
_MANY_STRINGS = 1024

for _name, _kernel in [
    ("Less", np.less),
    ("LessEqual", np.less_equal),
    ("Greater", np.greater),
    ("GreaterEqual", np.greater_equal),
]:
    define_binary(_name, "reals", _kernel, no_gradient, arguments=_COMPARISON)


def _equality_shape(x: Fact, y: Fact, *, incompatible_shape_error: bool) -> Shape:
    if x.dtype.is_opaque:
        raise TypeError(f"Tensors of dtype {x.dtype.name} cannot be compared")
    try:
        return shapes.broadcast(x.shape, y.shape)
    except ValueError:
        if incompatible_shape_error:
            raise
        return ()


def _equality(compare: Rule, if_incompatible: bool) -> Rule:
    def kernel(x: Array, y: Array, *, incompatible_shape_error: bool) -> Any:
        if x.size >= _MANY_STRINGS and x.dtype.hasobject and not y.ndim:
            return compare(equal_to(x, y.item()), True)
        try:
            return compare(x, y)
        except ValueError:
            if incompatible_shape_error:
                raise
            return np.array(if_incompatible)

    return kernel


for _name, _compare in [
    ("Equal", _equality(np.equal, False)),
    ("NotEqual", _equality(np.not_equal, True)),
]:
    define(
        _name,
        _COMPARISON,
        "T: type; incompatible_shape_error: bool = True",
        shape=_equality_shape,
        kernel=_compare,
        gradient=no_gradient,
        elementwise=True,
    )


def _approximately_equal(x: Tensor, y: Tensor, *, tolerance: float) -> Tensor:
    distance = abs(x - y)
    return distance <= np.array(tolerance).astype(distance.dtype.numpy)


define(
    "ApproximateEqual",
    _COMPARISON,
    "T: numbers; tolerance: float = 1e-05",
    shape=rules.merged_shape,
    expand=_approximately_equal,
    gradient=no_gradient,
)

for _name, _arguments, _logic in [
    ("LogicalAnd", "x: bool, y: bool -> z: bool", np.logical_and),
    ("LogicalOr", "x: bool, y: bool -> z: bool", np.logical_or),
    ("LogicalNot", "x: bool -> y: bool", np.logical_not),
]:
    define(
        _name,
        _arguments,
        shape=rules.broadcast_shape,
        kernel=_logic,
        gradient=no_gradient,
        elementwise=True,
    )

for _name, _test in [("IsNan", np.isnan), ("IsInf", np.isinf), ("IsFinite", np.isfinite)]:
    define_unary(_name, "floats", _test, no_gradient, result="bool")
