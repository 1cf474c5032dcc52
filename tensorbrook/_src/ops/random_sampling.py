"""Turning Philox words into uniform, normal and categorical samples, and into permutations.

A sampler takes a stream, a shape, a NumPy dtype and its distribution's parameters.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.ops.arrays import bisect_rows
from tensorbrook._src.ops.random_bits import BLOCKS_PER_NUMBER, Philox

Extents = tuple[int, ...]
NumpyType = np.dtype[Any]
# From the lanes that lack samples and their next blocks, to candidates and which of them count.
Proposal = Callable[[Array, Array], tuple[Array, Array]]

# Keeps the logarithm of Box and Muller's transform finite.
SMALLEST_RADIUS_DRAW = 1e-7
MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def words_per_number(dtype: NumpyType) -> int:
    return 2 if dtype.itemsize == 8 else 1


def working_type(dtype: NumpyType) -> NumpyType:
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32


def to_uniform(words: Array, dtype: NumpyType) -> Array:
    """Floats in [0, 1) whose mantissas are the low bits of each word, or of each pair."""
    if dtype.itemsize == 8:
        return (words[..., ::2] & 0xFFFFF) * 2.0**-20 + words[..., 1::2] * 2.0**-52
    steps = 1 << (23 if dtype.itemsize == 4 else MANTISSA_BITS[dtype.name])
    fractions = (words & (steps - 1)).view(np.int32).astype(np.float32)
    fractions *= 1 / steps
    return fractions.astype(dtype, copy=False)


def to_normal(words: Array, dtype: NumpyType) -> Array:
    """Standard normal float32 or float64 values, a pair from each pair of uniform ones."""
    values = to_uniform(words, dtype)
    radius = np.sqrt(-2 * np.log(np.maximum(values[..., ::2], SMALLEST_RADIUS_DRAW)))
    angle = (values[..., 1::2] * np.float64(math.tau)).astype(dtype, copy=False)
    np.multiply(np.sin(angle), radius, out=values[..., ::2])
    np.multiply(np.cos(angle), radius, out=values[..., 1::2])
    return values


def uniform(source: Philox, shape: Extents, dtype: NumpyType) -> Array:
    words = source.words(math.prod(shape) * words_per_number(dtype))
    return to_uniform(words, dtype).reshape(shape)


def normal(source: Philox, shape: Extents, dtype: NumpyType) -> Array:
    count = math.prod(shape)
    words = source.words((count + count % 2) * words_per_number(dtype))
    return to_normal(words, working_type(dtype))[:count].astype(dtype, copy=False).reshape(shape)


def full_integers(source: Philox, shape: Extents, dtype: NumpyType) -> Array:
    return source.words(math.prod(shape) * words_per_number(dtype)).view(dtype).reshape(shape)


def integers(source: Philox, shape: Extents, dtype: NumpyType, low: Array, high: Array) -> Array:
    if 0 not in shape and low >= high:
        raise ValueError(f"Need minval < maxval, got {low} >= {high}")
    unsigned = np.dtype(f"u{dtype.itemsize}")
    bits = full_integers(source, shape, unsigned)
    return np.asarray(bits % unsigned.type(int(high) - int(low)) + low.view(unsigned)).view(dtype)


def first_accepted(
    source: Philox, starts: Array, count: int, dtype: NumpyType, propose: Proposal
) -> Array:
    """For each lane, the first `count` accepted candidates from the blocks after its start."""
    result = np.empty((len(starts), count), dtype)
    filled = np.zeros(len(starts), np.intp)
    lanes, used = np.arange(len(starts) if count else 0), 0
    while len(lanes):
        # An even number, since some candidates are made of two blocks.
        blocks = 2 * -(-(count - int(filled[lanes].min())) * words_per_number(dtype) // 6)
        words = source.blocks_at(starts[lanes, None] + np.arange(used, used + blocks))
        candidates, accepted = propose(lanes, words.reshape(len(lanes), -1))
        places = filled[lanes, None] + np.cumsum(accepted, axis=1)
        rows, columns = np.nonzero(accepted & (places <= count))
        result[lanes[rows], places[rows, columns] - 1] = candidates[rows, columns]
        filled[lanes] = places[:, -1]
        lanes, used = lanes[places[:, -1] < count], used + blocks
    return result


def truncated_normal(source: Philox, shape: Extents, dtype: NumpyType) -> Array:
    """Normal values within two deviations. Each block's worth has counters of its own."""
    working, count = working_type(dtype), math.prod(shape)
    group = 4 // words_per_number(dtype)

    def propose(lanes: Array, words: Array) -> tuple[Array, Array]:
        values = to_normal(words, working)
        return values, np.abs(values) < 2

    starts = np.arange(0, count, group) * (BLOCKS_PER_NUMBER // 4)
    values = first_accepted(source, starts, group, working, propose)
    return values.ravel()[:count].astype(dtype, copy=False).reshape(shape)


def categorical(source: Philox, logits: Array, count: int, dtype: NumpyType) -> Array:
    """`count` classes for each row of logits. A logit that is not finite is never chosen."""
    batch = len(logits)
    if not batch or not count:
        return np.empty((batch, count), dtype)
    logits = logits.astype(np.float64)
    logits[~np.isfinite(logits)] = -np.inf
    weights = np.nan_to_num(np.exp(logits - logits.max(axis=1, keepdims=True)))
    totals = np.cumsum(weights, axis=1)
    targets = uniform(source, (batch, count), FLOAT64) * totals[:, -1:]
    return bisect_rows(totals, targets, np.less_equal).astype(dtype)


def permutation(source: Philox, count: int) -> Array:
    """The order that Fisher and Yates's shuffle gives, found without making its swaps in turn.

    Step i swaps place i with a place at or after it, and keeps for good what it finds there:
    what the last earlier step with that target left, or else the original element.
    """
    steps = np.arange(count)
    targets = steps + np.append(source.words(count - 1), 0) % (count - steps)
    # A stable argsort, but several times as fast.
    keys = np.sort(targets.astype(np.uint64) << 32 | steps.astype(np.uint64))
    by_target = (keys & (2**32 - 1)).astype(np.intp)
    repeats = np.flatnonzero(np.diff(targets[by_target]) == 0)
    # What a step leaves is what lay in its own place, which an earlier step may have put there.
    left = steps.copy()
    last_writers = np.delete(by_target, repeats)
    left[targets[last_writers]] = last_writers
    while not np.array_equal(origin := left[left], left):
        left = origin
    targets[by_target[repeats + 1]] = left[by_target[repeats]]
    return targets  # type: ignore[no-any-return]
