"""Reductions over axes."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops import building, rules


def _reduced_shape(x: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    if x.shape is None or axes.value is None:
        return None
    gone = {rules.normalize_axis(axis, len(x.shape)) for axis in axes.value.ravel().tolist()}
    if keep_dims:
        return tuple(1 if axis in gone else extent for axis, extent in enumerate(x.shape))
    return tuple(extent for axis, extent in enumerate(x.shape) if axis not in gone)


def _sum(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    return np.add.reduce(x, tuple(axes.ravel().tolist()), x.dtype, keepdims=keep_dims)


def _sum_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, axes = call.inputs
    kept = _reduced_shape(Fact(dims(x)), Fact(None, value=static_value(axes)), keep_dims=True)
    return [
        ops.BroadcastTo(ops.Reshape(grad, building.int_vector(kept)), building.shape_of(x)),
        None,
    ]


define(
    "Sum",
    "input: T, reduction_indices: Tidx -> output: T",
    "keep_dims: bool = False; T: numbers; Tidx: int32 | int64 = int32",
    shape=_reduced_shape,
    constants=["reduction_indices"],
    kernel=_sum,
    gradient=_sum_gradient,
)
