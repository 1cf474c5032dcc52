"""XLA's update of a block at a position that is known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules


def _shape(x: Fact, update: Fact, indices: Fact) -> Shape:
    rules.with_rank(indices, 1, "indices")
    if x.shape is None:
        return None
    if indices.shape and indices.shape[0] not in (None, len(x.shape)):
        raise ValueError(f"`indices` must hold {len(x.shape)} positions, not {indices.shape[0]}")
    rules.with_rank(update, len(x.shape), "update")
    for room, extent in zip(x.shape, update.shape or x.shape, strict=True):
        if room is not None and extent is not None and extent > room:
            raise ValueError(f"An update of shape {update.shape} does not fit in {x.shape}")
    return x.shape


def _kernel(x: Array, update: Array, indices: Array) -> Array:
    begin = np.clip(indices.astype(np.int64), 0, np.subtract(x.shape, update.shape, dtype=np.int64))
    result = x.copy()
    result[tuple(map(slice, begin, begin + np.array(update.shape, np.int64)))] = update
    return result


def _begin(x: Tensor, update: Tensor, indices: Tensor) -> Tensor:
    """Where the block starts, once it has been moved so as to fit."""
    room = building.shape_of(x, dtypes.int64) - building.shape_of(update, dtypes.int64)
    begin = ops.Minimum(ops.Maximum(building.cast(indices, dtypes.int64), 0), room)
    return building.cast(begin, dtypes.int32)


def _expand(x: Tensor, update: Tensor, indices: Tensor) -> Tensor:
    """Each element chooses between itself and the nearest element of the block."""
    outer: Any = x._dims
    inner: Any = update._dims
    if 0 in inner:
        return x
    begin, inside = _begin(x, update, indices), convert(True)
    for axis, (room, extent) in enumerate(zip(outer, inner, strict=True)):
        if extent < room:
            offsets = building.int_vector(range(room)) - begin[axis]
            nearest = ops.Minimum(ops.Maximum(offsets, 0), extent - 1)
            update = ops.GatherV2(update, nearest, axis)
            along_axis = [room] + [1] * (len(outer) - axis - 1)
            inside &= ops.Reshape(ops.Equal(offsets, nearest), along_axis)
    return ops.SelectV2(inside, update, x)


def _gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, update, indices = call.inputs
    return [
        ops.XlaDynamicUpdateSlice(grad, ops.ZerosLike(update), indices),
        ops.Slice(grad, _begin(x, update, indices), building.shape_of(update)),
        None,
    ]


define(
    "XlaDynamicUpdateSlice",
    "input: T, update: T, indices: Tindices -> output: T",
    "T: type; Tindices: int32 | int64",
    shape=_shape,
    kernel=_kernel,
    expand=_expand,
    gradient=_gradient,
)
