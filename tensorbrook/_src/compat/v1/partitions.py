"""Variables that are kept in several parts, and the rules that choose how many."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Operand, Tensor

# From a shape and a dtype to the number of parts along each axis.
Partitioner = Callable[..., list[int]]


class PartitionedVariable(Operand):
    """The parts of a variable along one axis. As a tensor, it is their concatenation."""

    def __init__(self, name: str, shape: Sequence[int], axis: int, parts: Sequence[Any]) -> None:
        self.name, self.shape, self.dtype = name, TensorShape(shape), parts[0].dtype
        self._axis, self._parts = axis, list(parts)

    def get_shape(self) -> TensorShape:
        return self.shape

    def as_tensor(self) -> Tensor:
        parts = [convert(part) for part in self._parts]
        return parts[0] if len(parts) == 1 else ops.ConcatV2(parts, self._axis)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        return self.as_tensor()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __hash__(self) -> int:
        return id(self)


def part_extents(shape: Sequence[int], counts: Sequence[int]) -> tuple[int, list[tuple[Any, Any]]]:
    """The axis that is divided, and the offset and shape of each part. The first are the larger."""
    divided = [axis for axis, count in enumerate(counts) if count != 1] or [0]
    if len(counts) != len(shape) or len(divided) > 1 or min(counts) < 1:
        raise ValueError(f"A shape {list(shape)} can be divided along one axis, not by {counts}.")
    axis, extents, start = divided[0], [], 0
    size, larger = divmod(shape[axis], counts[axis])
    for index in range(counts[axis]):
        offset, extent = [0] * len(shape), list(shape)
        offset[axis], extent[axis] = start, size + (index < larger)
        extents.append((offset, extent))
        start += extent[axis]
    return axis, extents


def _along(axis: int, count: Callable[[list[int], DType], int]) -> Partitioner:
    def partitioner(shape: Any, dtype: Any = None) -> list[int]:
        dims: Any = TensorShape(shape).as_list()
        if not -len(dims) <= axis < len(dims):
            raise ValueError(f"A shape {dims} has no axis {axis} to divide.")
        counts = [1] * len(dims)
        counts[axis] = max(1, min(dims[axis], count(dims, dtype)))
        return counts

    return partitioner


def _byte_count(dims: list[int], dtype: DType, per_string: int) -> int:
    return math.prod(dims) * (per_string if dtype is dtypes.string else dtype.size)


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """Divides a variable into a given number of parts."""
    return _along(axis, lambda dims, dtype: num_shards)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    """Divides a variable into as many parts of about `min_slice_size` bytes as are allowed."""

    def count(dims: list[int], dtype: DType) -> int:
        size = _byte_count(dims, dtype, bytes_per_string_element)
        return min(max_partitions, math.ceil(size / min_slice_size))

    return _along(axis, count)


def variable_axis_size_partitioner(
    max_shard_bytes: int,
    axis: int = 0,
    bytes_per_string_element: int = 16,
    max_shards: int | None = None,
) -> Partitioner:
    """Divides a variable into the fewest parts of at most `max_shard_bytes`."""
    if max_shard_bytes < 1 or (max_shards is not None and max_shards < 1):
        raise ValueError("`max_shard_bytes` and `max_shards` must be positive.")

    def count(dims: list[int], dtype: DType) -> int:
        row_bytes = _byte_count(dims, dtype, bytes_per_string_element) / dims[axis]
        wanted = math.ceil(dims[axis] / max(1, max_shard_bytes // row_bytes))
        return min(wanted, max_shards or wanted)

    return _along(axis, count)
