"""The error function, its complement and its inverse, which NumPy lacks.

The first two come from a table of Taylor series about evenly spaced points. The points are exact
in binary, so even far into the tail the error stays within a few units in the last place.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.ops.elementwise import chain_rule, define_unary
from tensorbrook._src.ops.precision import in_float64, widened

_SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)

_POINTS_PER_UNIT = 256
# By item size: the argument beyond which the result no longer changes, and the terms kept.
_LIMIT_AND_TERMS = {4: (11, 4), 8: (28, 10)}
# Elements evaluated at a time, so that the temporaries stay in the cache.
_BLOCK = 16384


@functools.cache
def _taylor_table(function: Callable[[float], float], itemsize: int) -> list[Array]:
    """For each power, highest first, its coefficient at every point."""
    limit, terms = _LIMIT_AND_TERMS[itemsize]
    points = np.linspace(-limit, limit, 2 * limit * _POINTS_PER_UNIT + 1)
    slope = _SLOPE_AT_ZERO if function is math.erf else -_SLOPE_AT_ZERO
    table = [np.array([*map(function, points.tolist())]), slope * np.exp(-points * points)]
    # Both functions solve f'' = -2x f'.
    for n in range(2, terms):
        table.append(-2 * (points * table[-1] + table[-2] * (n - 2) / (n - 1)) / n)
    return [row.astype(f"f{itemsize}") for row in reversed(table)]


def _evaluate(function: Callable[[float], float], x: Array) -> Array:
    limit, _ = _LIMIT_AND_TERMS[x.itemsize]
    highest, *others = _taylor_table(function, x.itemsize)
    flat = x.ravel()
    result = np.empty_like(flat)
    for start in range(0, flat.size, _BLOCK):
        offset = flat[start : start + _BLOCK].clip(-limit, limit)
        nearest = np.rint(offset * _POINTS_PER_UNIT)
        offset -= nearest / _POINTS_PER_UNIT
        # NaN gives a wild index, which `take` clips; its offset keeps the result NaN.
        index = (nearest + limit * _POINTS_PER_UNIT).astype(np.intp)
        total = highest.take(index, out=result[start : start + _BLOCK], mode="clip")
        for coefficients in others:
            total *= offset
            total += coefficients.take(index, mode="clip")
    return result.reshape(x.shape)


erf = widened(functools.partial(_evaluate, math.erf))
erfc = widened(functools.partial(_evaluate, math.erfc))

define_unary("Erf", "floats", erf, chain_rule(lambda x, y: _SLOPE_AT_ZERO * ops.Exp(-(x * x))))
define_unary("Erfc", "floats", erfc, chain_rule(lambda x, y: -_SLOPE_AT_ZERO * ops.Exp(-(x * x))))


def _invert_erf(y: Array, tail: Array) -> Array:
    """Solves `erf(x) = y`. `tail` is `1 - abs(y)`, from which a large `x` is found accurately."""
    # Winitzki's closed form is good to 0.2%, and each step of Halley's method triples the digits.
    log = np.log(tail * (2 - tail))
    middle = 2 / (math.pi * 0.147) + log / 2
    x = np.sqrt(np.abs(np.sqrt(middle * middle - log / 0.147) - middle))
    for _ in range(4):
        excess = np.where(tail > 0.5, erf(x) - np.abs(y), tail - erfc(x))
        x = x - excess / (_SLOPE_AT_ZERO * np.exp(-x * x) + x * excess)
    return np.copysign(np.where(tail == 0, np.inf, x), y)


define_unary(
    "Erfinv",
    "floats",
    in_float64(lambda y: _invert_erf(y, 1 - np.abs(y))),
    chain_rule(lambda x, y: ops.Exp(y * y) / _SLOPE_AT_ZERO),
)
define_unary(
    "Ndtri",
    "floats",
    in_float64(lambda p: math.sqrt(2) * _invert_erf(2 * p - 1, 2 * np.minimum(p, 1 - p))),
    chain_rule(lambda x, y: math.sqrt(2 * math.pi) * ops.Exp(y * y / 2)),
)
