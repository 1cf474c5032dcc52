"""Making complex numbers and taking them apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import binary_gradient, cast


def _require_parts(whole: DType, part: DType) -> None:
    if whole.real_dtype is not part:
        raise TypeError(f"The parts of {whole.name} are {whole.real_dtype.name}, not {part.name}")


def _complex_shape(real: Fact, imag: Fact, *, Tout: DType) -> Shape:
    _require_parts(Tout, real.dtype)
    return rules.broadcast_shape(real, imag)


def _complex(real: Array, imag: Array, *, Tout: DType) -> Array:
    # Arithmetic would let an infinite part turn the other into NaN.
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), Tout.numpy)
    result.real, result.imag = real, imag
    return result


define(
    "Complex",
    "real: T, imag: T -> out: Tout",
    "T: float32 | float64 = float32; Tout: complexes = complex64",
    shape=_complex_shape,
    kernel=_complex,
    gradient=binary_gradient(
        lambda g, x, y, z: ops.Real(g, Tout=x.dtype), lambda g, x, y, z: ops.Imag(g, Tout=x.dtype)
    ),
)

define(
    "Conj",
    "input: T -> output: T",
    "T: complexes | variant = complex64",
    shape=rules.same_shape,
    kernel=np.conj,
    gradient=lambda call, grad: ops.Conj(grad),
    elementwise=True,
)


def _part_shape(x: Fact, *, Tout: DType) -> Shape:
    _require_parts(x.dtype, Tout)
    return x.shape


def _define_part(name: str, arguments: str, kernel: Rule, direction: Rule) -> None:
    """A real function of a complex number. `direction(x, y)` is its gradient at `x`."""

    def gradient(call: Call, grad: Tensor) -> Any:
        x = call.inputs[0]
        return cast(grad, x.dtype) * direction(x, call.outputs[0])

    define(
        name,
        arguments,
        "T: complexes = complex64; Tout: float32 | float64 = float32",
        shape=_part_shape,
        kernel=kernel,
        gradient=gradient,
    )


_PART = "input: T -> output: Tout"
_define_part("Real", _PART, lambda x: x.real, lambda x, y: 1)
_define_part("Imag", _PART, lambda x: x.imag, lambda x, y: 1j)
_define_part("Angle", _PART, lambda x: np.angle(x), lambda x, y: 1j / ops.Conj(x))
_define_part(
    "ComplexAbs", "x: T -> y: Tout", np.abs, lambda x, y: ops.DivNoNan(x, cast(y, x.dtype))
)
