"""Bessel functions, special integrals and Sobol points. They are rare, so SciPy computes them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import extras
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Rule, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.elementwise import chain_rule, define_unary, select
from tensorbrook._src.ops.precision import in_float64


def scipy_special() -> Any:
    return extras.require("scipy.special", extra="scipy")


def _scipy(name: str) -> Rule:
    return lambda x: getattr(scipy_special(), name)(x)


def _ratio(y: Tensor, x: Tensor, limit: float) -> Tensor:
    """`y / x`, with its limit where `x` is 0."""
    is_zero = ops.Equal(x, 0)
    return select(is_zero, limit, y / select(is_zero, 1, x))


def _exponential_integral(x: Array) -> Array:
    return np.where(x < 0, np.nan, scipy_special().expi(x))


# Each op's kernel, and its derivative in terms of its input and its result.
_FUNCTIONS: dict[str, tuple[Rule, Rule]] = {
    "BesselI0": (_scipy("i0"), lambda x, y: ops.BesselI1(x)),
    "BesselI0e": (_scipy("i0e"), lambda x, y: ops.BesselI1e(x) - ops.Sign(x) * y),
    "BesselI1": (_scipy("i1"), lambda x, y: ops.BesselI0(x) - _ratio(y, x, 0.5)),
    "BesselI1e": (
        _scipy("i1e"),
        lambda x, y: ops.BesselI0e(x) - ops.Sign(x) * y - _ratio(y, x, 0.5),
    ),
    "BesselJ0": (_scipy("j0"), lambda x, y: -ops.BesselJ1(x)),
    "BesselJ1": (_scipy("j1"), lambda x, y: ops.BesselJ0(x) - _ratio(y, x, 0.5)),
    "BesselK0": (_scipy("k0"), lambda x, y: -ops.BesselK1(x)),
    "BesselK0e": (_scipy("k0e"), lambda x, y: y - ops.BesselK1e(x)),
    "BesselK1": (_scipy("k1"), lambda x, y: -ops.BesselK0(x) - y / x),
    "BesselK1e": (_scipy("k1e"), lambda x, y: y - ops.BesselK0e(x) - y / x),
    "BesselY0": (_scipy("y0"), lambda x, y: -ops.BesselY1(x)),
    "BesselY1": (_scipy("y1"), lambda x, y: ops.BesselY0(x) - y / x),
    "Dawsn": (_scipy("dawsn"), lambda x, y: 1 - 2 * x * y),
    "Expint": (_exponential_integral, lambda x, y: ops.Exp(x) / x),
    "FresnelSin": (
        lambda x: scipy_special().fresnel(x)[0],
        lambda x, y: ops.Sin(math.pi / 2 * x * x),
    ),
    "FresnelCos": (
        lambda x: scipy_special().fresnel(x)[1],
        lambda x, y: ops.Cos(math.pi / 2 * x * x),
    ),
    "Spence": (_scipy("spence"), lambda x, y: _ratio(ops.Log(x), 1 - x, -1)),
}

for _name, (_kernel, _derivative) in _FUNCTIONS.items():
    define_unary(_name, "floats", in_float64(_kernel), chain_rule(_derivative))


def _sobol_shape(dim: Fact, num_results: Fact, skip: Fact) -> Shape:
    limits = [("dim", dim, 1), ("num_results", num_results, 1), ("skip", skip, 0)]
    for name, fact, least in limits:
        rules.with_rank(fact, 0, name)
        if fact.value is not None and fact.scalar() < least:
            raise ValueError(f"`{name}` is {fact.scalar()}, but must be at least {least}")
    return num_results.scalar(), dim.scalar()


def _sobol(dim: Array, num_results: Array, skip: Array, *, dtype: DType) -> Any:
    qmc = extras.require("scipy.stats.qmc", extra="scipy")
    sequence = qmc.Sobol(dim.item(), scramble=False, bits=32)
    # TensorFlow's sequence leaves out the origin.
    sequence.fast_forward(skip.item() + 1)
    return sequence.random(num_results.item()).astype(dtype.numpy)


define(
    "SobolSample",
    "dim: int32, num_results: int32, skip: int32 -> samples: dtype",
    "dtype: float32 | float64 = float32",
    shape=_sobol_shape,
    constants=["dim", "num_results", "skip"],
    kernel=_sobol,
    gradient=no_gradient,
)
