"""The gamma function and its relatives. Lgamma and Digamma, the common ones, need no SciPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import cast, unbroadcast
from tensorbrook._src.ops.elementwise import (
    chain_rule,
    define_binary,
    define_unary,
    partial_derivatives,
)
from tensorbrook._src.ops.precision import in_float64
from tensorbrook._src.ops.special_functions import scipy_special

# The Bernoulli numbers by index, highest first as `np.polyval` wants them.
_BERNOULLI = {14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
# From here on Stirling's series is exact in float64. Smaller arguments are moved up by as much.
_LARGE = 10
_FLOATS = "float32 | float64"


def _log_gamma(x: Array) -> Array:
    positive = np.abs(x)
    is_small = positive < _LARGE
    z = np.where(is_small, positive + _LARGE, positive)
    series = np.polyval([number / (n * (n - 1)) for n, number in _BERNOULLI.items()], 1 / (z * z))
    result = (z - 0.5) * np.log(z) - z + math.log(2 * math.pi) / 2 + series / z
    result -= np.where(is_small, np.log(math.prod(positive + step for step in range(_LARGE))), 0)
    result = np.where((positive == 1) | (positive == 2), 0, result)
    sine = np.abs(np.sin(np.pi * (x - np.rint(x))))
    reflected = math.log(math.pi) - np.log(sine) - np.log(positive) - result
    return np.where(np.isinf(x), np.inf, np.where(x < 0, reflected, result))


def _digamma(x: Array) -> Array:
    positive = np.where(x < 0, 1 - x, x)
    z = positive + _LARGE
    series = np.polyval([number / n for n, number in _BERNOULLI.items()], 1 / (z * z))
    result = np.log(z) - 0.5 / z - series / (z * z)
    result -= sum(1 / (positive + step) for step in range(_LARGE))
    fraction = x - np.rint(x)
    reflected = np.where(fraction == 0, np.nan, result - np.pi / np.tan(np.pi * fraction))
    return np.where(x < 0, reflected, result)


def _trigamma(x: Tensor, y: Tensor) -> Tensor:
    wide = cast(x, dtypes.float32) if x.dtype.size == 2 else x
    return cast(ops.Polygamma(1, wide), x.dtype)


define_unary("Lgamma", "floats", in_float64(_log_gamma), chain_rule(lambda x, y: ops.Digamma(x)))
define_unary("Digamma", "floats", in_float64(_digamma), chain_rule(_trigamma))


def _last_input_gradient(derivative: Rule) -> Rule:
    """For an op that is differentiable only in its last input."""

    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        *others, last = call.inputs
        return [*[None] * len(others), unbroadcast(grad * derivative(*call.inputs), last)]

    return gradient


def _zeta(x: Array, q: Array) -> Array:
    # At a pole, the two sides agree in sign only for an even power.
    has_no_limit = (q <= 0) & (q == np.floor(q)) & (x % 2 != 0) & (x != 1)
    return np.where(has_no_limit, np.nan, scipy_special().zeta(x, q))


def _polygamma(n: Array, x: Array) -> Array:
    higher = (-1) ** (n + 1) * scipy_special().gamma(n + 1) * _zeta(n + 1, x)
    return np.where((n < 0) | (n != np.floor(n)), np.nan, np.where(n == 0, _digamma(x), higher))


define_binary(
    "Zeta",
    _FLOATS,
    in_float64(_zeta),
    _last_input_gradient(lambda x, q: -x * ops.Zeta(x + 1, q)),
    arguments="x: T, q: T -> z: T",
)
define_binary(
    "Polygamma",
    _FLOATS,
    in_float64(_polygamma),
    _last_input_gradient(lambda n, x: ops.Polygamma(n + 1, x)),
    arguments="a: T, x: T -> z: T",
)


def _lower_gamma(a: Array, x: Array) -> Array:
    return np.where(x == 0, 0, np.where(a > 0, scipy_special().gammainc(a, x), np.nan))


def _upper_gamma(a: Array, x: Array) -> Array:
    return np.where(a > 0, scipy_special().gammaincc(a, x), np.nan)


def _lower_gamma_by_a(a: Array, x: Array) -> Any:
    """A fourth-order central difference of the smaller tail, which is good to about ten digits."""
    step = 2e-4 * np.minimum(a, np.sqrt(a))

    def difference(tail: Rule) -> Any:
        near, far = (tail(a + n * step, x) - tail(a - n * step, x) for n in (1, 2))
        return (8 * near - far) / (12 * step)

    return np.where(_lower_gamma(a, x) < 0.5, difference(_lower_gamma), -difference(_upper_gamma))


def _incomplete_gamma_gradient(sign: int) -> Any:
    return partial_derivatives(
        lambda a, x, z: sign * ops.IgammaGradA(a, x),
        lambda a, x, z: sign * ops.Exp(ops.Xlogy(a - 1, x) - x - ops.Lgamma(a)),
    )


for _name, _types, _kernel, _gradient in [
    ("Igamma", "floats", _lower_gamma, _incomplete_gamma_gradient(1)),
    ("Igammac", "floats", _upper_gamma, _incomplete_gamma_gradient(-1)),
    ("IgammaGradA", _FLOATS, _lower_gamma_by_a, None),
]:
    define_binary(_name, _types, in_float64(_kernel), _gradient, arguments="a: T, x: T -> z: T")


def _sample_by_alpha(alpha: Array, sample: Array) -> Any:
    """How a gamma sample moves with `alpha` while its quantile stays the same."""
    density = np.exp((alpha - 1) * np.log(sample) - sample - _log_gamma(alpha))
    return np.where(sample == 0, 0, -_lower_gamma_by_a(alpha, sample) / density)


define_binary(
    "RandomGammaGrad",
    _FLOATS,
    in_float64(_sample_by_alpha),
    None,
    arguments="alpha: T, sample: T -> output: T",
)


def _incomplete_beta_shape(*inputs: Fact) -> Shape:
    """The inputs that are not scalars have one shape."""
    shaped = [fact for fact in inputs if fact.shape != ()]
    return rules.merged_shape(*shaped) if shaped else ()


def _beta_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    log_beta = ops.Lgamma(a) + ops.Lgamma(b) - ops.Lgamma(a + b)
    return ops.Exp(ops.Xlogy(a - 1, x) + ops.Xlog1py(b - 1, -x) - log_beta)


define(
    "Betainc",
    "a: T, b: T, x: T -> z: T",
    f"T: {_FLOATS}",
    shape=_incomplete_beta_shape,
    kernel=in_float64(lambda a, b, x: scipy_special().betainc(a, b, x)),
    gradient=_last_input_gradient(_beta_density),
)
