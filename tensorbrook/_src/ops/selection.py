"""Choosing elements by a condition."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules


def _select_shape(condition: Fact, t: Fact, e: Fact) -> Shape:
    shape = shapes.merge(t.shape, e.shape)
    if not condition.shape or (shape is None and condition.rank == 1):
        return shape
    if shape and condition.rank == 1:
        return shapes.merge(shape, condition.shape + shape[1:])
    return shapes.merge(shape, condition.shape)


def _select(condition: Array, t: Array, e: Array) -> Array:
    """A vector condition chooses whole rows."""
    return np.where(condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim)), t, e)


def _select_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    condition, zeros = call.inputs[0], ops.ZerosLike(grad)
    return [None, ops.Select(condition, grad, zeros), ops.Select(condition, zeros, grad)]


def _select_v2_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    (condition, t, e), zero = call.inputs, np.zeros((), grad.dtype.numpy)
    return [
        None,
        building.unbroadcast(ops.SelectV2(condition, grad, zero), t) if call.needs[1] else None,
        building.unbroadcast(ops.SelectV2(condition, zero, grad), e) if call.needs[2] else None,
    ]


_SELECTS: list[tuple[str, Callable[..., Shape], Callable[..., Array], Callable[..., object]]] = [
    ("Select", _select_shape, _select, _select_gradient),
    ("SelectV2", rules.broadcast_shape, np.where, _select_v2_gradient),
]
for _name, _shape, _kernel, _gradient in _SELECTS:
    define(
        _name,
        "condition: bool, t: T, e: T -> output: T",
        "T: type",
        shape=_shape,
        kernel=_kernel,
        gradient=_gradient,
    )


def _where(x: Array) -> Array:
    """NumPy finds positions many times faster in a vector than in a matrix."""
    positions = x.ravel().nonzero()[0]
    coordinates = np.empty((len(positions), x.ndim), np.int64)
    for axis in range(x.ndim - 1, 0, -1):
        positions, coordinates[:, axis] = np.divmod(positions, x.shape[axis])
    coordinates[:, :1] = positions[:, None]
    return coordinates


define(
    "Where",
    "input: T -> index: int64",
    "T: numbers | bool = bool",
    shape=lambda x: (None, x.rank),
    kernel=_where,
    gradient=no_gradient,
)


def _one_hot_shape(indices: Fact, depth: Fact, on: Fact, off: Fact, *, axis: int) -> Shape:
    rules.with_rank(on, 0, "on_value")
    rules.with_rank(off, 0, "off_value")
    classes = rules.known_scalar(depth, "depth")
    if classes is not None and classes < 0:
        raise ValueError(f"`depth` must not be negative, but is {classes}")
    if indices.shape is None:
        return None
    rank = len(indices.shape)
    if not -1 <= axis <= rank:
        raise ValueError(f"`axis` is {axis}, but must be -1 or in [0, {rank}]")
    axis %= rank + 1
    return (*indices.shape[:axis], classes, *indices.shape[axis:])


def _one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Array:
    flat = indices.reshape(-1).astype(np.intp)
    result = np.full((flat.size, depth.item()), off, off.dtype)
    rows = np.flatnonzero((flat >= 0) & (flat < depth))
    result[rows, flat[rows]] = on
    result = result.reshape(*indices.shape, depth.item())
    return result if axis == -1 else np.moveaxis(result, -1, axis)


define(
    "OneHot",
    "indices: TI, depth: int32, on_value: T, off_value: T -> output: T",
    "axis: int = -1; T: type; TI: uint8 | int8 | int32 | int64 = int64",
    shape=_one_hot_shape,
    constants=["depth"],
    kernel=_one_hot,
    gradient=no_gradient,
)
