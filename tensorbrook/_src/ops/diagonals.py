"""Bands and diagonals of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import matrices, rules


def _zero(dtype: np.dtype[Any]) -> Array:
    return np.array(b"", object) if dtype.hasobject else np.zeros((), dtype)


def _band_part_shape(x: Fact, num_lower: Fact, num_upper: Fact) -> Shape:
    _, rows, columns = matrices.split_shape(x)
    for name, fact, limit in [("num_lower", num_lower, rows), ("num_upper", num_upper, columns)]:
        rules.with_rank(fact, 0, name)
        count = fact.scalar()
        if count is not None and limit is not None and count > limit:
            raise ValueError(f"`{name}` must be negative or at most {limit}, but is {count}")
    return x.shape


def _band_part(x: Array, num_lower: Array, num_upper: Array) -> Array:
    rows, columns = x.shape[-2:]
    inside = np.tri(rows, columns, int(num_upper) if num_upper >= 0 else columns, bool)
    if num_lower >= 0:
        inside &= ~np.tri(rows, columns, -int(num_lower) - 1, bool)
    return np.where(inside, x, _zero(x.dtype))


def _expand_band_part(x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Tensor:
    lower, upper = int(static_value(num_lower)), int(static_value(num_upper))
    rows, columns = (ops.Range(0, building.extent(x, axis), 1) for axis in (-2, -1))
    offsets = columns - ops.ExpandDims(rows, 1)
    if lower >= 0:
        x = ops.SelectV2(offsets >= -lower, x, _zero(x.dtype.numpy))
    if upper >= 0:
        x = ops.SelectV2(offsets <= upper, x, _zero(x.dtype.numpy))
    return x


define(
    "MatrixBandPart",
    "input: T, num_lower: Tindex, num_upper: Tindex -> band: T",
    "T: type; Tindex: int32 | int64 = int64",
    shape=_band_part_shape,
    constants=["num_lower", "num_upper"],
    kernel=_band_part,
    expand=_expand_band_part,
    gradient=lambda call, grad: [ops.MatrixBandPart(grad, *call.inputs[1:]), None, None],
)
