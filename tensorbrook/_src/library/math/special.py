"""Special functions."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.math.wrapping import unary

lgamma = unary("lgamma", "Lgamma", "The logarithm of the absolute value of the gamma function.")
digamma = unary("digamma", "Digamma", "The derivative of `lgamma`.")
erfinv = unary("erfinv", "Erfinv", "The inverse of `erf`.")
ndtri = unary("ndtri", "Ndtri", "The quantile function of the standard normal distribution.")
bessel_i0 = unary("bessel_i0", "BesselI0", "The modified Bessel function I of order 0.")
bessel_i0e = unary("bessel_i0e", "BesselI0e", "`bessel_i0(x) * exp(-abs(x))`, without overflow.")
bessel_i1 = unary("bessel_i1", "BesselI1", "The modified Bessel function I of order 1.")
bessel_i1e = unary("bessel_i1e", "BesselI1e", "`bessel_i1(x) * exp(-abs(x))`, without overflow.")
bessel_j0 = unary("bessel_j0", "BesselJ0", "The Bessel function J of order 0.")
bessel_j1 = unary("bessel_j1", "BesselJ1", "The Bessel function J of order 1.")
bessel_k0 = unary("bessel_k0", "BesselK0", "The modified Bessel function K of order 0.")
bessel_k0e = unary("bessel_k0e", "BesselK0e", "`bessel_k0(x) * exp(x)`, without underflow.")
bessel_k1 = unary("bessel_k1", "BesselK1", "The modified Bessel function K of order 1.")
bessel_k1e = unary("bessel_k1e", "BesselK1e", "`bessel_k1(x) * exp(x)`, without underflow.")
bessel_y0 = unary("bessel_y0", "BesselY0", "The Bessel function Y of order 0.")
bessel_y1 = unary("bessel_y1", "BesselY1", "The Bessel function Y of order 1.")
dawsn = unary("dawsn", "Dawsn", "`exp(-x**2)` times the integral of `exp(t**2)` from 0 to `x`.")
expint = unary("expint", "Expint", "The exponential integral Ei, for `x` of at least 0.")
fresnel_cos = unary("fresnel_cos", "FresnelCos", "The integral of `cos(pi*t**2/2)` from 0 to `x`.")
fresnel_sin = unary("fresnel_sin", "FresnelSin", "The integral of `sin(pi*t**2/2)` from 0 to `x`.")
spence = unary("spence", "Spence", "The integral of `log(t) / (1 - t)` from 1 to `x`.")


@api
def erfcinv(x: Any, name: str | None = None) -> Tensor:
    """The inverse of `erfc`."""
    return ops.Ndtri(convert(x) * 0.5) * -math.sqrt(0.5)


@api
def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularized lower incomplete gamma function."""
    return ops.Igamma(a, x)


@api
def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularized upper incomplete gamma function, `1 - igamma(a, x)`."""
    return ops.Igammac(a, x)


@api
def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The derivative of order `a` of `digamma`, at `x`."""
    return ops.Polygamma(a, x)


@api
def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of `(q + n) ** -x` for `n` from 0 up."""
    return ops.Zeta(x, q)


@api
def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularized incomplete beta function."""
    return ops.Betainc(a, b, x)


@api
def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function of the last axis."""
    x = convert(x)
    return ops.Sum(ops.Lgamma(x), -1) - ops.Lgamma(ops.Sum(x, -1))


@api
def sobol_sample(
    dim: Any, num_results: Any, skip: Any = 0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Points of Sobol's sequence in the unit cube of `dim` dimensions, after the first `skip`."""
    return ops.SobolSample(dim, num_results, skip, dtype=dtype)
