"""Variants that hold some tensors or nothing: what one branch keeps for its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact, Opaque
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import add, zeros_like


class OptionalValue(Opaque):
    """Holds `components`, of `dtypes`, or None."""

    __slots__ = ("components", "dtypes")

    def __init__(self, components: list[Any] | None = None, dtypes: tuple[DType, ...] = ()) -> None:
        self.components = components
        self.dtypes = dtypes

    def zeros_like(self) -> OptionalValue:
        zeros = self.components and [zeros_like(part) for part in self.components]
        return OptionalValue(zeros, self.dtypes)

    def __add__(self, other: OptionalValue) -> OptionalValue:
        if self.components is None or other.components is None:
            return other if self.components is None else self
        totals = list(map(add, self.components, other.components))
        return OptionalValue(totals, self.dtypes)


def _components(optional: Any) -> list[Any] | None:
    if type(optional) is not OptionalValue:
        raise ValueError(f"Expected an optional, but the variant holds a {type(optional).__name__}")
    return optional.components


define(
    "OptionalNone",
    "-> optional: variant",
    shape=rules.scalar_shape,
    kernel=lambda: OptionalValue(),
    gradient=no_gradient,
)

define(
    "OptionalHasValue",
    "optional: variant -> has_value: bool",
    shape=rules.scalar_shape,
    kernel=lambda optional: np.array(_components(optional) is not None),
    gradient=no_gradient,
)

define(
    "OptionalFromValue",
    "components: Toutput_types -> optional: variant",
    "Toutput_types: list(type) >= 1",
    shape=rules.scalar_shape,
    kernel=lambda components, *, Toutput_types: OptionalValue(components, Toutput_types),
    gradient=lambda call, grad: ops.OptionalGetValue.many(
        grad,
        output_types=call.attrs["Toutput_types"],
        output_shapes=tuple(tensor._dims for tensor in call.inputs),
    ),
)


def _get_value_shape(
    optional: Fact, *, output_types: tuple[DType, ...], output_shapes: tuple[Shape, ...]
) -> list[Shape]:
    if len(output_types) != len(output_shapes):
        raise ValueError(f"Got {len(output_shapes)} shapes for {len(output_types)} types")
    return list(output_shapes)


def _get_value(
    optional: Any, *, output_types: tuple[DType, ...], output_shapes: tuple[Shape, ...]
) -> list[Any]:
    components = _components(optional)
    if components is None:
        raise ValueError("The optional has no value")
    if optional.dtypes != output_types:
        raise ValueError(f"The optional holds {optional.dtypes}, not {output_types}")
    for component, shape in zip(components, output_shapes, strict=True):
        if component.shape != shape and not shapes.compatible(component.shape, shape):
            raise ValueError(
                f"The optional holds shape {format_shape(component.shape)}, "
                f"not {format_shape(shape)}"
            )
    return components


def _get_value_gradient(call: Call, *grads: Tensor | None) -> list[Tensor]:
    pairs = zip(grads, call.outputs, strict=True)
    return [ops.OptionalFromValue([ops.ZerosLike(out) if g is None else g for g, out in pairs])]


define(
    "OptionalGetValue",
    "optional: variant -> components: output_types",
    "output_types: list(type) >= 1; output_shapes: list(shape) >= 1",
    shape=_get_value_shape,
    kernel=_get_value,
    gradient=_get_value_gradient,
)
