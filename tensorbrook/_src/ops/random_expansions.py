"""Philox and its common distributions in elementwise ops, which the compiler fuses."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, random_bits
from tensorbrook._src.ops.random_sampling import MANTISSA_BITS, SMALLEST_RADIUS_DRAW, Extents


def _encrypt(key: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
    return random_bits.encrypt(key, low, high, ops.RightShift)


def _joined(low: Tensor, high: Tensor) -> Tensor:
    return low | ops.LeftShift(high, 32)


def key_and_counter(seed: Tensor) -> list[Tensor]:
    """What `Philox.from_seed` gives."""
    halves = ops.Bitcast(building.cast(seed, dtypes.int64), type=dtypes.uint64)
    words = _encrypt(convert(np.uint64(random_bits.SCRAMBLING_KEY)), halves[:1], halves[1:])
    return [_joined(*words[:2]), ops.ConcatV2([np.zeros(1, np.uint64), _joined(*words[2:])], 0)]


def _words(key: Tensor, counter: Tensor, count: int) -> list[Tensor]:
    """Four uint64 vectors, which interleave to at least `count` words of the stream."""
    blocks = ops.Range(np.int64(0), np.int64(-(-count // 4)), np.int64(1))
    offsets = ops.Cast(blocks, DstT=dtypes.uint64)
    low = counter[0] + offsets
    return _encrypt(key[0], low, counter[1] + ops.Cast(low < offsets, DstT=dtypes.uint64))


def _interleaved(columns: list[Tensor], shape: Extents) -> Tensor:
    values, count = ops.Pack(columns, axis=1), math.prod(shape)
    if count % len(columns):
        values = ops.Reshape(values, [-1])[:count]
    return ops.Reshape(values, building.int_vector(shape, dtypes.int64))


def _fractions(key: Tensor, counter: Tensor, shape: Extents) -> list[Tensor]:
    steps = 1 << MANTISSA_BITS["float32"]
    return [
        ops.Cast(ops.Cast(word & (steps - 1), DstT=dtypes.int32), DstT=dtypes.float32) * (1 / steps)
        for word in _words(key, counter, math.prod(shape))
    ]


def uniform(key: Tensor, counter: Tensor, shape: Extents, dtype: DType) -> Tensor:
    return _interleaved(_fractions(key, counter, shape), shape)


def normal(key: Tensor, counter: Tensor, shape: Extents, dtype: DType) -> Tensor:
    fractions, columns = _fractions(key, counter, shape), []
    for first, second in (fractions[:2], fractions[2:]):
        radius = ops.Sqrt(ops.Log(ops.Maximum(first, SMALLEST_RADIUS_DRAW)) * -2.0)
        angle = ops.Cast(ops.Cast(second, DstT=dtypes.float64) * math.tau, DstT=dtypes.float32)
        columns += [ops.Sin(angle) * radius, ops.Cos(angle) * radius]
    return _interleaved(columns, shape)


def full_integers(key: Tensor, counter: Tensor, shape: Extents, dtype: DType) -> Any:
    words = _words(key, counter, math.prod(shape) * dtype.size // 4)
    if dtype.size == 8:
        words = [_joined(*words[:2]), _joined(*words[2:])]
    return _interleaved([building.cast(word, dtype) for word in words], shape)
