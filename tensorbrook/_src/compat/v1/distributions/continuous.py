"""Distributions with a density."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.compat.v1.distributions.base import Distribution, RegisterKL
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.math.reductions import reduce_all, reduce_sum
from tensorbrook._src.library.random import stateful

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
# Below this, the normal distribution's tail underflows in single precision.
_FAR_TAIL = -10.0


def _normal_cdf(z: Tensor) -> Tensor:
    return ops.Erfc(z * -math.sqrt(0.5)) / 2


def _normal_log_cdf(z: Tensor) -> Tensor:
    # Each branch is kept within its range, or it would put NaN into the gradient.
    far, near = ops.Minimum(z, _FAR_TAIL), ops.Maximum(z, _FAR_TAIL)
    inverse = 1 / (far * far)
    series = ops.Log1p(inverse * (inverse * (3 + inverse * (105 * inverse - 15)) - 1))
    tail = series - far * far / 2 - ops.Log(-far) - _LOG_ROOT_TWO_PI
    upper = ops.Log1p(-_normal_cdf(-ops.Maximum(z, 0)))
    return ops.SelectV2(z < _FAR_TAIL, tail, ops.SelectV2(z > 0, upper, ops.Log(_normal_cdf(near))))


def _gamma_draws(count: Any, concentration: Tensor, seed: int | None) -> Tensor:
    return stateful.gamma([count], concentration, dtype=concentration.dtype, seed=seed)


class _Symmetric(Distribution):
    """Shifted by `loc` and stretched by `scale`."""

    loc: Tensor
    scale: Tensor

    def _standardized(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _mean(self) -> Tensor:
        return self._template + self.loc

    _mode = _mean


class Normal(_Symmetric):
    """The Gaussian distribution with mean `loc` and standard deviation `scale`."""

    def __init__(
        self,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        self.loc, self.scale = self._set_up(locals(), "loc", "scale", positive="scale")

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        noise = stateful.normal(self._draws_shape(n), dtype=self.dtype, seed=seed)
        return noise * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return -ops.Square(self._standardized(x)) / 2 - ops.Log(self.scale) - _LOG_ROOT_TWO_PI

    def _cdf(self, x: Tensor) -> Tensor:
        return _normal_cdf(self._standardized(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return _normal_log_cdf(self._standardized(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return _normal_cdf(-self._standardized(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return _normal_log_cdf(-self._standardized(x))

    def _quantile(self, p: Tensor) -> Tensor:
        return ops.Ndtri(p) * self.scale + self.loc

    def _stddev(self) -> Tensor:
        return self._template + self.scale

    def _entropy(self) -> Tensor:
        return ops.Log(self._stddev()) + (_LOG_ROOT_TWO_PI + 0.5)


class Laplace(_Symmetric):
    """The distribution whose density falls exponentially on both sides of `loc`."""

    def __init__(
        self,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Laplace",
    ) -> None:
        self.loc, self.scale = self._set_up(locals(), "loc", "scale", positive="scale")

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        above_minus_one = ops.NextAfter(ops.Cast(-1, DstT=self.dtype), 0)
        u = stateful.uniform(self._draws_shape(n), above_minus_one, 1, self.dtype, seed)
        return self.loc - self.scale * ops.Sign(u) * ops.Log1p(-abs(u))

    def _log_prob(self, x: Tensor) -> Tensor:
        return -abs(self._standardized(x)) - ops.Log(2 * self.scale)

    @staticmethod
    def _log_mass_below(z: Tensor) -> Tensor:
        return ops.SelectV2(z < 0, z - math.log(2), ops.Log1p(-ops.Exp(-abs(z)) / 2))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._log_mass_below(self._standardized(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._log_mass_below(-self._standardized(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return ops.Exp(self._log_survival_function(x))

    def _stddev(self) -> Tensor:
        return self._template + self.scale * math.sqrt(2)

    def _entropy(self) -> Tensor:
        return self._template + ops.Log(2 * self.scale) + 1


class StudentT(_Symmetric):
    """Student's t with `df` degrees of freedom."""

    def __init__(
        self,
        df: Any,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        self.df, self.loc, self.scale = self._set_up(locals(), "df", "loc", "scale", positive="df")

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        half = self._template + self.df / 2
        noise = stateful.normal(self._draws_shape(n), dtype=self.dtype, seed=seed)
        spread = _gamma_draws(n, half, None if seed is None else seed + 1) / half
        return noise * ops.Rsqrt(spread) * self.scale + self.loc

    def _log_normalizer(self) -> Tensor:
        gammas = ops.Lgamma(self.df / 2) - ops.Lgamma((self.df + 1) / 2)
        return self._template + ops.Log(abs(self.scale) * ops.Sqrt(self.df * math.pi)) + gammas

    def _log_prob(self, x: Tensor) -> Tensor:
        spread = ops.Log1p(ops.Square(self._standardized(x)) / self.df)
        return -(self.df + 1) / 2 * spread - self._log_normalizer()

    def _cdf(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / abs(self.scale)
        at = self.df / (z * z + self.df)
        tail = ops.Betainc(ops.ZerosLike(at) + self.df / 2, 0.5, at) / 2
        return ops.SelectV2(z < 0, tail, 1 - tail)

    def _entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return self._log_normalizer() + half * (ops.Digamma(half) - ops.Digamma(self.df / 2))

    def _mean(self) -> Tensor:
        return self._defined_where(self.df > 1, self._mode())

    def _variance(self) -> Tensor:
        finite = self.scale * self.scale * ops.DivNoNan(self.df, self.df - 2) + self._template
        return self._defined_where(self.df > 1, ops.SelectV2(self.df > 2, finite, math.inf))


class Uniform(Distribution):
    """The same density from `low` up to `high`."""

    def __init__(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        low, self.high = self._set_up(locals(), "low", "high")
        self.low = self._checked(low, low < self.high, "`low` must be below `high`")

    def range(self, name: str = "range") -> Tensor:
        return self.high - self.low

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        u = stateful.uniform(self._draws_shape(n), dtype=self.dtype, seed=seed)
        return self.low + self.range() * u

    def _prob(self, x: Tensor) -> Tensor:
        density = ops.SelectV2((x < self.low) | (x >= self.high), 0, 1 / self.range())
        return ops.SelectV2(ops.IsNan(x), x, density)

    def _cdf(self, x: Tensor) -> Tensor:
        return ops.Minimum(ops.Maximum((x - self.low) / self.range(), 0), 1)

    def _entropy(self) -> Tensor:
        return ops.Log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _variance(self) -> Tensor:
        return ops.Square(self.range()) / 12


class Gamma(Distribution):
    """The density proportional to `x ** (concentration - 1) * exp(-rate * x)`."""

    def __init__(
        self,
        concentration: Any,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        self.concentration, self.rate = self._set_up(
            locals(), "concentration", "rate", positive="concentration rate"
        )

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return _gamma_draws(n, self._template + self.concentration, seed) / self.rate

    def _log_prob(self, x: Tensor) -> Tensor:
        x, shape = self._checked(x, x > 0, "A sample must be positive"), self.concentration
        normalizer = ops.Lgamma(shape) - shape * ops.Log(self.rate)
        return ops.Xlogy(shape - 1, x) - self.rate * x - normalizer

    def _cdf(self, x: Tensor) -> Tensor:
        return ops.Igamma(self.concentration, self.rate * x)

    def _entropy(self) -> Tensor:
        shape = self.concentration
        return shape - ops.Log(self.rate) + ops.Lgamma(shape) + (1 - shape) * ops.Digamma(shape)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self._mean() / self.rate

    def _mode(self) -> Tensor:
        return self._defined_where(self.concentration > 1, (self.concentration - 1) / self.rate)


class Exponential(Gamma):
    """The waiting time for an event that comes at a constant `rate`."""

    def __init__(
        self,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Exponential",
    ) -> None:
        (self.rate,) = self._set_up(locals(), "rate", positive="rate")
        self.concentration = ops.Cast(1, DstT=self.dtype)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        tiny = float(np.finfo(self.dtype.numpy).tiny)
        u = stateful.uniform(self._draws_shape(n), tiny, 1, self.dtype, seed)
        return -ops.Log(u) / self.rate

    def _cdf(self, x: Tensor) -> Tensor:
        return -ops.Expm1(-self.rate * x)

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * x


def _log_beta(concentration: Tensor) -> Tensor:
    return reduce_sum(ops.Lgamma(concentration), -1) - ops.Lgamma(reduce_sum(concentration, -1))


def _expected_logs(concentration: Tensor) -> Tensor:
    return ops.Digamma(concentration) - ops.Digamma(reduce_sum(concentration, -1, keepdims=True))


def _simplex_entropy(concentration: Tensor) -> Tensor:
    weighted = (concentration - 1) * _expected_logs(concentration)
    return _log_beta(concentration) - reduce_sum(weighted, -1)


def _simplex_divergence(a: Tensor, b: Tensor) -> Tensor:
    return _log_beta(b) - _log_beta(a) + reduce_sum((a - b) * _expected_logs(a), -1)


def _simplex_draws(count: Any, concentration: Tensor, seed: int | None) -> Tensor:
    draws = _gamma_draws(count, concentration, seed)
    return draws / reduce_sum(draws, -1, keepdims=True)


class Dirichlet(Distribution):
    """A distribution of vectors that sum to one."""

    _event_rank = 1

    def __init__(
        self,
        concentration: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        (self.concentration,) = self._set_up(locals(), "concentration", positive="concentration")
        self.total_concentration = reduce_sum(self.concentration, -1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return _simplex_draws(n, self.concentration, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_sum(ops.Xlogy(self.concentration - 1, x), -1) - _log_beta(self.concentration)

    def _entropy(self) -> Tensor:
        return _simplex_entropy(self.concentration)

    def _mean(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _variance(self) -> Tensor:
        mean = self._mean()
        return mean * (1 - mean) / (self.total_concentration[..., None] + 1)

    def _covariance(self) -> Tensor:
        mean, total = self._mean(), self.total_concentration[..., None, None]
        return (ops.MatrixDiag(mean) - mean[..., None] * mean[..., None, :]) / (total + 1)

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        mode = excess / reduce_sum(excess, -1, keepdims=True)
        return self._defined_where(reduce_all(excess > 0, -1, keepdims=True), mode)


class Beta(Distribution):
    """A distribution of numbers between 0 and 1, which `concentration1` draws towards 1."""

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        ones, zeros = self._set_up(
            locals(), "concentration1", "concentration0", positive="concentration1 concentration0"
        )
        self.concentration1, self.concentration0 = ones, zeros
        self.total_concentration = ones + zeros
        self._pair = ops.Pack([self._template + ones, self._template + zeros], axis=-1)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return _simplex_draws(n, self._pair, seed)[..., 0]

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._checked(x, (x > 0) & (x < 1), "A sample must lie between 0 and 1")
        logs = ops.Xlogy(self.concentration1 - 1, x) + ops.Xlog1py(self.concentration0 - 1, -x)
        return logs - _log_beta(self._pair)

    def _cdf(self, x: Tensor) -> Tensor:
        zeros = ops.ZerosLike(x) + self._template
        return ops.Betainc(zeros + self.concentration1, zeros + self.concentration0, zeros + x)

    def _entropy(self) -> Tensor:
        return _simplex_entropy(self._pair)

    def _mean(self) -> Tensor:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self._mean()) / (self.total_concentration + 1)

    def _mode(self) -> Tensor:
        mode = (self.concentration1 - 1) / (self.total_concentration - 2)
        return self._defined_where(reduce_all(self._pair > 1, -1), mode)


@RegisterKL(Normal, Normal)
def _between_normals(a: Normal, b: Normal, name: str | None = None) -> Tensor:
    ratio = ops.Square(a.scale / b.scale)
    return (ops.Square(b._standardized(a.loc)) + ratio - 1 - ops.Log(ratio)) / 2


@RegisterKL(Gamma, Gamma)
def _between_gammas(a: Gamma, b: Gamma, name: str | None = None) -> Tensor:
    p, q, ratio = a.concentration, b.concentration, b.rate / a.rate
    shapes = (p - q) * ops.Digamma(p) + ops.Lgamma(q) - ops.Lgamma(p)
    return shapes - q * ops.Log(ratio) + p * (ratio - 1)


@RegisterKL(Beta, Beta)
def _between_betas(a: Beta, b: Beta, name: str | None = None) -> Tensor:
    return _simplex_divergence(a._pair, b._pair)


@RegisterKL(Dirichlet, Dirichlet)
def _between_dirichlets(a: Dirichlet, b: Dirichlet, name: str | None = None) -> Tensor:
    return _simplex_divergence(a.concentration, b.concentration)
