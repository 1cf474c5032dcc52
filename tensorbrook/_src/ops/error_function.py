"""The error function and its complement, which NumPy lacks.

Both are evaluated from a table of Taylor series about evenly spaced points. The points are exact
in binary, so even far into the tail the error stays within a few units in the last place.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.ops.elementwise import chain_rule, define_unary, rounding_once

SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)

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
    slope = SLOPE_AT_ZERO if function is math.erf else -SLOPE_AT_ZERO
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


erf = rounding_once(functools.partial(_evaluate, math.erf))
erfc = rounding_once(functools.partial(_evaluate, math.erfc))

define_unary("Erf", "floats", erf, chain_rule(lambda x, y: SLOPE_AT_ZERO * ops.Exp(-(x * x))))
define_unary("Erfc", "floats", erfc, chain_rule(lambda x, y: -SLOPE_AT_ZERO * ops.Exp(-(x * x))))
