"""Samplers that try until they succeed: gamma, Poisson, binomial and truncated normal.

Every output is a lane with counters of its own. Each pass of a loop makes one more try for all
the lanes that have no result yet.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.ops import random_sampling as sampling
from tensorbrook._src.ops.random_bits import BLOCKS_PER_NUMBER, Philox
from tensorbrook._src.ops.random_sampling import FLOAT64, Extents, NumpyType

# From lanes, to a candidate for each and whether it is accepted.
Attempt = Callable[[Array], tuple[Array, Array]]

# From this mean on, Hörmann's transformed rejection is faster than counting events one by one.
_LARGE_MEAN = 10
_BLOCKS_PER_SMALL_BINOMIAL = 42
_TABULATED_FACTORIALS = 32
# A bound this many deviations from the mean leaves enough mass to just draw normal values.
_WIDE_BOUND = 1.3


class _Draws:
    """float64 numbers for each lane, made two at a time and handed out second first.

    `positions` holds each lane's next counter. It is advanced in place, so two may share it.
    """

    def __init__(
        self,
        source: Philox,
        positions: Array,
        convert: Callable[[Array, NumpyType], Array] = sampling.to_uniform,
    ) -> None:
        self._source, self._positions, self._convert = source, positions, convert
        self._numbers = np.empty((len(positions), 2))
        self._left = np.zeros(len(positions), np.intp)

    def __call__(self, lanes: Array) -> Array:
        spent = lanes[self._left[lanes] == 0]
        words = self._source.blocks_at(self._positions[spent])
        self._numbers[spent] = self._convert(words, FLOAT64)
        self._positions[spent] += 1
        self._left[spent] = self._numbers.shape[1]
        self._left[lanes] -= 1
        return self._numbers[lanes, self._left[lanes]]


def _fill(result: Array, chosen: Array, attempt: Attempt) -> None:
    lanes = np.flatnonzero(chosen)
    while len(lanes):
        candidates, accepted = attempt(lanes)
        result[lanes[accepted]] = candidates[accepted]
        lanes = lanes[~accepted]


def _per_lane(shape: Extents, dtype: NumpyType, *parameters: Array) -> tuple[int, list[Array]]:
    """The number of parameter sets, and each parameter by lane. A set's lanes are adjacent."""
    full = np.broadcast_arrays(*parameters)
    sets = max(full[0].size, 1)
    return sets, [np.repeat(values.astype(dtype), math.prod(shape) // sets) for values in full]


def _from_lanes(result: Array, sets: int, shape: Extents, dtype: NumpyType) -> Array:
    return result.reshape(sets, result.size // sets).T.astype(dtype, order="C").reshape(shape)


def _log_factorial(k: Array) -> Array:
    table = np.array([math.lgamma(i + 1) for i in range(_TABULATED_FACTORIALS)])
    n = k.astype(np.float64) + 1
    series = (1 / 12 - (1 / 360 - 1 / 1260 / n**2) / n**2) / n
    stirling = (n - 0.5) * np.log(n) - n + math.log(math.tau) / 2 + series
    return np.where(k < len(table), table.take(k.astype(np.intp), mode="clip"), stirling)


def gamma(source: Philox, shape: Extents, dtype: NumpyType, alphas: Array) -> Array:
    """Marsaglia and Tsang's method. A shape parameter that is not positive gives NaN."""
    sets, (alpha,) = _per_lane(shape, FLOAT64, alphas)
    positions = np.arange(len(alpha)) * BLOCKS_PER_NUMBER
    uniform = _Draws(source, positions)
    normal = _Draws(source, positions, convert=sampling.to_normal)
    boosted = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)

    def attempt(lanes: Array) -> tuple[Array, Array]:
        d, x = boosted[lanes], normal(lanes)
        v = (1 + x / (3 * np.sqrt(d))) ** 3
        u = np.full(len(lanes), np.nan)
        u[v > 0] = uniform(lanes[v > 0])
        return d * v, (u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + d * (1 - v + np.log(v)))

    result = np.where(alpha == 0, 0.0, np.nan)
    _fill(result, (alpha > 0) & (alpha != 1), attempt)
    exponential, small = np.flatnonzero(alpha == 1), np.flatnonzero((alpha > 0) & (alpha < 1))
    result[exponential] = -np.log(1 - uniform(exponential))
    result[small] *= uniform(small) ** (1 / alpha[small])
    return _from_lanes(result, sets, shape, dtype)


def poisson(source: Philox, shape: Extents, dtype: NumpyType, rates: Array) -> Array:
    """Knuth's method for small rates, and Hörmann's PTRS for large ones."""
    sets, (rate,) = _per_lane(shape, FLOAT64, rates)
    uniform = _Draws(source, np.arange(len(rate)) * BLOCKS_PER_NUMBER)
    products, events = np.ones_like(rate), np.full_like(rate, -1)

    def count_event(lanes: Array) -> tuple[Array, Array]:
        products[lanes] *= uniform(lanes)
        events[lanes] += 1
        return events[lanes], products[lanes] <= np.exp(-rate[lanes])

    def attempt(lanes: Array) -> tuple[Array, Array]:
        mean = rate[lanes]
        b = 0.931 + 2.53 * np.sqrt(mean)
        a = -0.059 + 0.02483 * b
        u, v = uniform(lanes) - 0.5, uniform(lanes)
        margin = 0.5 - np.abs(u)
        k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        certain = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        possible = (k >= 0) & ((margin >= 0.013) | (v <= margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
        density = k * np.log(mean) - mean - _log_factorial(k)
        return k, certain | (possible & (height <= density))

    result = rate.copy()  # Infinity and NaN stay as they are.
    _fill(result, rate < _LARGE_MEAN, count_event)
    _fill(result, (rate >= _LARGE_MEAN) & np.isfinite(rate), attempt)
    return _from_lanes(result, sets, shape, dtype)


def binomial(
    source: Philox, shape: Extents, dtype: NumpyType, counts: Array, probs: Array
) -> Array:
    """Sums of geometric gaps for small means, and Hörmann's BTRS for large ones."""
    sets, (count, prob) = _per_lane(shape, counts.dtype, counts, probs)
    flipped = prob > 0.5
    rarer = np.where(flipped, 1 - prob, prob)
    is_large = count * rarer >= _LARGE_MEAN
    count, rarer = count.astype(np.float64), rarer.astype(np.float64)
    spacing = np.where(is_large, BLOCKS_PER_NUMBER, _BLOCKS_PER_SMALL_BINOMIAL)
    uniform = _Draws(source, np.arange(len(count)) * spacing)
    trials, successes = np.zeros_like(count), np.full_like(count, -1)

    def count_success(lanes: Array) -> tuple[Array, Array]:
        trials[lanes] += np.ceil(np.log(uniform(lanes)) / np.log1p(-rarer[lanes]))
        successes[lanes] += 1
        return successes[lanes], trials[lanes] > count[lanes]

    def attempt(lanes: Array) -> tuple[Array, Array]:
        n, p = count[lanes], rarer[lanes]
        spread = np.sqrt(n * p * (1 - p))
        b = 1.15 + 2.53 * spread
        a = -0.0873 + 0.0248 * b + 0.01 * p
        u, v = uniform(lanes) - 0.5, uniform(lanes)
        margin = 0.5 - np.abs(u)
        k, mode = np.floor((2 * a / margin + b) * u + n * p + 0.5), np.floor((n + 1) * p)
        height = np.log(v * (2.83 + 5.1 / b) * spread / (a / margin**2 + b))
        density = (k - mode) * np.log(p / (1 - p))
        density += _log_factorial(mode) - _log_factorial(k)
        density += _log_factorial(n - mode) - _log_factorial(n - k)
        certain = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
        return k, certain | ((k >= 0) & (k <= n) & (height <= density))

    result = np.where(np.isnan(rarer), np.nan, 0.0)
    is_random = (count > 0) & (rarer > 0) & np.isfinite(count)
    _fill(result, is_random & ~is_large, count_success)
    _fill(result, is_random & is_large, attempt)
    result = np.where(count <= 0, 0, np.where(flipped, count - result, result))
    return _from_lanes(result, sets, shape, dtype)


def _standard_truncated(source: Philox, count: int, low: Array, high: Array) -> Array:
    """Robert's method: `count` values for each pair of bounds. `high` is never negative."""
    dtype = low.dtype
    rate = (low + np.hypot(low, 2)) / 2

    def from_normal(lanes: Array, words: Array) -> tuple[Array, Array]:
        z = sampling.to_normal(words, dtype)
        return z, (z >= lower[lanes]) & (z <= upper[lanes])

    def from_uniform(lanes: Array, words: Array) -> tuple[Array, Array]:
        blocks = sampling.to_uniform(words.reshape(len(lanes), -1, 2, 4), dtype)
        place, u = (blocks[:, :, half].reshape(len(lanes), -1) for half in (0, 1))
        z = place * (upper[lanes] - lower[lanes]) + lower[lanes]
        return z, u <= np.exp((np.maximum(lower[lanes], 0) ** 2 - z * z) / 2)

    def from_exponential(lanes: Array, words: Array) -> tuple[Array, Array]:
        draws = sampling.to_uniform(words, dtype)
        z = lower[lanes] - np.log(draws[:, ::2]) / decay[lanes]
        return z, (draws[:, 1::2] <= np.exp(-((decay[lanes] - z) ** 2) / 2)) & (z <= upper[lanes])

    wide = (low < -_WIDE_BOUND) | ((high > _WIDE_BOUND) & (low <= 0))
    narrow = ~wide & (high - low < np.exp(0.5 - low / (2 * rate)) / rate)
    result = np.empty((len(low), count), dtype)
    methods = [(wide, from_normal), (narrow, from_uniform), (~wide & ~narrow, from_exponential)]
    for chosen, propose in methods:
        lower, upper, decay = low[chosen, None], high[chosen, None], rate[chosen, None]
        starts = np.flatnonzero(chosen) * count * BLOCKS_PER_NUMBER
        result[chosen] = sampling.first_accepted(source, starts, count, dtype, propose)
    return result


def bounded_normal(source: Philox, shape: Extents, dtype: NumpyType, *parameters: Array) -> Array:
    """Normal values from means, deviations, and lower and upper bounds."""
    working = sampling.working_type(dtype)
    mean, deviation, low, high = (
        p.astype(working).ravel() for p in np.broadcast_arrays(*parameters)
    )
    # Mirrors the lanes whose mass is in the left tail.
    scale = np.where((low == -np.inf) | (high < mean), -deviation, deviation)
    ends = np.sort([(low - mean) / scale, (high - mean) / scale], axis=0)
    valid = (deviation > 0) & (low < high) & (ends[0] < np.inf) & (ends[1] >= 0)
    if not valid.all():
        first = np.argmin(valid)
        raise ValueError(
            f"Invalid parameters: mean {mean[first]}, stddev {deviation[first]}, minval "
            f"{low[first]} and maxval {high[first]}. Need stddev > 0 and minval < maxval"
        )
    sets = max(len(mean), 1)
    values = _standard_truncated(source, math.prod(shape) // sets, *ends)
    values = np.clip(values * scale[:, None] + mean[:, None], low[:, None], high[:, None])
    return _from_lanes(values, sets, shape, dtype)
