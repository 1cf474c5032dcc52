"""tf.distribute.experimental.partitioners: into how many shards a variable is divided."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.shapes import TensorShape


def _positive(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise ValueError(f"`{name}` must be positive, but is {value}.")


def _extents(shape: Any, axis: int) -> list[int]:
    shape = TensorShape(shape)
    if not shape.is_fully_defined() or not 0 <= axis < len(shape):
        raise ValueError(f"A variable of shape {shape} cannot be partitioned along axis {axis}.")
    return shape.as_list()  # type: ignore[no-any-return]


def _element_bytes(dtype: Any, bytes_per_string: int) -> int:
    dtype = dtypes.as_dtype(dtype)
    return bytes_per_string if dtype is dtypes.string else int(dtype.size)


def _along(axis: int, rank: int, count: int) -> list[int]:
    return [count if each == axis else 1 for each in range(rank)]


class Partitioner:
    """A subclass defines `__call__`."""

    def __call__(self, shape: Any, dtype: Any, axis: int = 0) -> list[int]:
        """The number of parts along each axis."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")


class FixedShardsPartitioner(Partitioner):
    """Makes `num_shards` shards, or one for each row if there are fewer."""

    def __init__(self, num_shards: int) -> None:
        _positive(num_shards=num_shards)
        self._count = num_shards

    def __call__(self, shape: Any, dtype: Any, axis: int = 0) -> list[int]:
        extents = _extents(shape, axis)
        return _along(axis, len(extents), min(self._count, extents[axis]))


class MinSizePartitioner(Partitioner):
    """Makes one shard for every `min_shard_bytes`, up to `max_shards`."""

    def __init__(
        self, min_shard_bytes: int = 256 << 10, max_shards: int = 1, bytes_per_string: int = 16
    ) -> None:
        _positive(
            min_shard_bytes=min_shard_bytes,
            max_shards=max_shards,
            bytes_per_string=bytes_per_string,
        )
        self._bytes, self._most, self._string_bytes = min_shard_bytes, max_shards, bytes_per_string

    def __call__(self, shape: Any, dtype: Any, axis: int = 0) -> list[int]:
        extents = _extents(shape, axis)
        total = math.prod(extents) * _element_bytes(dtype, self._string_bytes)
        count = min(math.ceil(total / self._bytes), self._most, extents[axis])
        return _along(axis, len(extents), max(count, 1))


class MaxSizePartitioner(Partitioner):
    """Keeps shards within `max_shard_bytes`, as far as whole rows and `max_shards` allow."""

    def __init__(
        self, max_shard_bytes: int, max_shards: int | None = None, bytes_per_string: int = 16
    ) -> None:
        _positive(
            max_shard_bytes=max_shard_bytes,
            max_shards=max_shards,
            bytes_per_string=bytes_per_string,
        )
        self._bytes, self._most, self._string_bytes = max_shard_bytes, max_shards, bytes_per_string

    def __call__(self, shape: Any, dtype: Any, axis: int = 0) -> list[int]:
        extents = _extents(shape, axis)
        row = math.prod(extents[:axis] + extents[axis + 1 :])
        rows = max(self._bytes // max(row * _element_bytes(dtype, self._string_bytes), 1), 1)
        count = max(math.ceil(extents[axis] / rows), 1)
        return _along(axis, len(extents), min(count, self._most or count))
