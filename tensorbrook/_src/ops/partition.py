"""Dealing slices out to several tensors, and merging them again."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, gather
from tensorbrook._src.ops.arrays import zeros


def _slice_shape(data: Fact, indices: Fact) -> Shape:
    """The shape of the slice of `data` that goes with each index."""
    if data.shape is None or indices.shape is None:
        return None
    if not shapes.compatible(data.shape[: indices.rank], indices.shape):
        raise ValueError(
            f"The shape of the data, {format_shape(data.shape)}, must start with that of "
            f"its indices, {format_shape(indices.shape)}"
        )
    return data.shape[indices.rank :]


def _partition_shape(data: Fact, partitions: Fact, *, num_partitions: int) -> list[Shape]:
    rest = _slice_shape(data, partitions)
    return [None if rest is None else (None, *rest)] * num_partitions


def _partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    gather.check_indices(partitions, num_partitions, "partitions")
    flat = partitions.reshape(-1)
    rows = data.reshape(flat.size, *data.shape[partitions.ndim :])
    ends = np.bincount(flat, minlength=num_partitions).cumsum()
    return np.split(rows[np.argsort(flat, kind="stable")], ends[:-1])


def _partition_gradient(call: Call, *grads: Tensor) -> list[Tensor | None]:
    data, partitions = call.inputs
    positions = building.reshape_like(ops.Range(0, ops.Size(partitions), 1), partitions)
    sources = ops.DynamicPartition.many(positions, partitions, num_partitions=len(grads))
    return [building.reshape_like(ops.DynamicStitch(sources, grads), data), None]


define(
    "DynamicPartition",
    "data: T, partitions: int32 -> outputs: num_partitions * T",
    "num_partitions: int >= 1; T: type",
    shape=_partition_shape,
    kernel=_partition,
    gradient=_partition_gradient,
)


def _row_count(indices: list[Any]) -> int:
    return max(int(part.max(initial=-1)) for part in indices) + 1


def _stitch_shape(indices: list[Fact], data: list[Fact]) -> Shape:
    rest = None
    for part, positions in zip(data, indices, strict=True):
        rest = shapes.merge(rest, _slice_shape(part, positions))
    # Known only in graphs: indices are too large to be part of the key of an eager check.
    values = [positions.value for positions in indices]
    rows = None if any(value is None for value in values) else _row_count(values)
    return None if rest is None else (rows, *rest)


def _stitch(indices: list[Array], data: list[Array]) -> Array:
    dtype, rest = data[0].dtype, data[0].shape[indices[0].ndim :]
    shape = (_row_count(indices), *rest)
    require_memory(Fact(shape))
    merged = zeros(shape, dtype)
    for positions, part in zip(indices, data, strict=True):
        gather.check_indices(positions, len(merged))
        merged[positions, ...] = part
    return merged


def _stitch_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    indices = call.inputs[: call.attrs["N"]]
    return [*[None] * len(indices), *(ops.GatherV2(grad, part, 0) for part in indices)]


for _name in ("DynamicStitch", "ParallelDynamicStitch"):
    define(
        _name,
        "indices: N * int32, data: N * T -> merged: T",
        "N: int >= 1; T: type",
        shape=_stitch_shape,
        kernel=_stitch,
        gradient=_stitch_gradient,
    )
