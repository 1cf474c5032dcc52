"""Winograd's 3x3 convolution: its matrices, and where it pays.

A square tile of outputs is `output (filter g filter' * input d input') output'`, where `*` is
elementwise. Summed over channels, that is one small matrix product for each place in the tile of
inputs: 36 for 16 outputs, where the direct way takes 144.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from tensorbrook._src.core.facts import Array

TAPS = 3
# Where the polynomials are evaluated, besides at infinity. With 1 and 2 the error would be twice as
# large; with these it is about 6e-7 of a typical result, four times that of the direct sum.
_POINTS = {2: (0, 1, -1), 4: (0, 11 / 16, -11 / 16, 3 / 2, -3 / 2)}
FEWEST_CHANNELS = 16

# In multiply-adds: transforming one place of a tile for one channel; fetching one weight from
# memory, which overlaps with multiplying; and transforming one weight that is not steady.
_TRANSFORM_COST, _FETCH_COST, _FILTER_COST = 5, 24, 30
# Below this gain, the direct way's accuracy and smaller weights count for more.
_LEAST_GAIN = 1.25


class Transforms(NamedTuple):
    input: Array
    filter: Array
    output: Array


@functools.cache
def transforms(tile: int) -> Transforms:
    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS[tile], terms, increasing=True), np.eye(terms)[-1]])

    interpolation = np.linalg.inv(evaluation(tile + TAPS - 1)).T.round(14)
    # Rows are scaled to end in one, which saves a multiplication. The filter makes up for it.
    scale = np.array([row[row != 0][-1] for row in interpolation])[:, None]
    return Transforms(interpolation / scale, evaluation(TAPS) * scale, evaluation(tile).T)


def best_tile(
    images: int, height: int, width: int, channels: int, filters: int, is_steady: bool
) -> int | None:
    """The side of the tile for an output of this size, or None if the direct way is as good."""
    if min(channels, filters) < FEWEST_CHANNELS:
        return None

    def cost(tile: int) -> float:
        tiles = images * -(-height // tile) * -(-width // tile)
        per_weight = max(tiles, _FETCH_COST) + _FILTER_COST * (not is_steady)
        transforming = tiles * (channels + filters) * _TRANSFORM_COST
        return (tile + TAPS - 1) ** 2 * (channels * filters * per_weight + transforming)

    direct = TAPS**2 * channels * filters * max(images * height * width, _FETCH_COST)
    # The larger tile is less accurate and takes more memory, so it has to win clearly.
    tile = 4 if cost(4) * 1.1 < cost(2) else 2
    return tile if cost(tile) * _LEAST_GAIN < direct else None
