"""RandomIndexShuffle: where an index goes in a random permutation that is never stored."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops.random_bits import WORD
from tensorbrook._src.ops.random_stateless import WIDE_INTEGERS

_SEED_WORDS = 3
_SMALLEST_HALF_BLOCK = 8


def _round_keys(seeds: Array, count: int) -> list[Array]:
    """What C++'s `std::seed_seq` generates, for each row of uint32 seeds."""
    keys = [np.full(len(seeds), 0x8B8B8B8B, np.uint32) for _ in range(count)]
    lags = ((623, 11), (68, 7), (39, 5), (7, 3))
    lag = next((lag for least, lag in lags if count >= least), (count - 1) // 2)
    gap = (count - lag) // 2
    for k in range(2 * count):
        here, near, far = k % count, (k + gap) % count, (k + gap + lag) % count
        if k < count:
            mixed = keys[here] ^ keys[near] ^ keys[here - 1]
            first = 1664525 * (mixed ^ mixed >> 27)
            second = first + (here if k else _SEED_WORDS)
            if 0 < k <= _SEED_WORDS:
                second += seeds[:, k - 1]
            keys[near], keys[far] = keys[near] + first, keys[far] + second
        else:
            mixed = keys[here] + keys[near] + keys[here - 1]
            first = 1566083941 * (mixed ^ mixed >> 27)
            second = first - here
            keys[near], keys[far] = keys[near] ^ first, keys[far] ^ second
        keys[here] = second
    return keys


def _encrypt(values: Array, keys: Array, width: Array) -> Array:
    """The Simon cipher on blocks of twice `width` bits."""
    mask = (1 << width) - 1
    changed: Array = values >> width
    kept: Array = values & mask
    for key in keys:
        by_1, by_2, by_8 = (kept << bits | kept >> (width - bits) for bits in (1, 2, 8))
        changed, kept = kept, (changed ^ (by_1 & by_8) ^ by_2 ^ key) & mask
    return changed << width | kept


def _index_shuffle_shape(index: Fact, seed: Fact, max_index: Fact, *, rounds: int) -> Shape:
    if rounds < 4 or rounds % 2:
        raise ValueError(f"`rounds` must be even and at least 4, but is {rounds}")
    if not any(shapes.compatible(seed.shape, shape) for shape in [(3,), (None, 3)]):
        raise ValueError(f"`seed` must have shape [3] or [n, 3], not {format_shape(seed.shape)}")
    if (index.rank or 0) > 1 or (max_index.rank or 0) > 1:
        raise ValueError("`index` and `max_index` must be scalars or vectors")
    seeds = None if seed.shape is None else seed.shape[:-1]
    return shapes.broadcast(shapes.broadcast(index.shape, max_index.shape), seeds)


def _index_shuffle(index: Array, seed: Array, max_index: Array, *, rounds: int) -> Array:
    if np.any((index < 0) | (index > max_index)):
        raise ValueError(f"`index` must be between 0 and `max_index` ({max_index}), but is {index}")
    shape = np.broadcast_shapes(index.shape, max_index.shape, seed.shape[:-1])
    values, limits = (
        np.broadcast_to(x, shape).astype(np.uint64).ravel() for x in (index, max_index)
    )
    seeds = (seed.astype(np.uint64) & WORD).astype(np.uint32).reshape(-1, _SEED_WORDS)
    keys = np.broadcast_to(_round_keys(seeds, rounds), (rounds, len(values)))
    half_bits = (np.frexp(limits.astype(np.float64))[1] + 1) // 2
    widths = np.clip(half_bits, _SMALLEST_HALF_BLOCK, 32).astype(np.uint64)
    # The cipher permutes a larger range. Following it until it returns permutes this one.
    pending = np.flatnonzero(limits)
    while len(pending):
        values[pending] = _encrypt(values[pending], keys[:, pending], widths[pending])
        pending = pending[values[pending] > limits[pending]]
    return values.astype(index.dtype).reshape(shape)


define(
    "RandomIndexShuffle",
    "index: dtype, seed: Tseed, max_index: dtype -> output: dtype",
    f"rounds: int = 4; dtype: {WIDE_INTEGERS}; Tseed: {WIDE_INTEGERS}",
    shape=_index_shuffle_shape,
    kernel=_index_shuffle,
    gradient=no_gradient,
)
