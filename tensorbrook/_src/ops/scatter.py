"""Writing elements and slices at indices, into a new tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, gather, rules
from tensorbrook._src.ops.arrays import zeros
from tensorbrook._src.ops.precision import is_half


def check_updates(shape: Shape, indices: Fact, updates: Fact, bad_indices_policy: str = "") -> None:
    """Raises unless `updates` holds one slice of `shape` for each row of coordinates."""
    gather.check_policy(bad_indices_policy)
    if shape == ():
        raise ValueError("Cannot scatter into a scalar")
    expected = gather.indexed_shape(shape, indices)
    is_empty = all(shapes.element_count(fact.shape) == 0 for fact in (indices, updates))
    if not is_empty and not shapes.compatible(expected, updates.shape):
        raise ValueError(
            f"`updates` must have shape {format_shape(expected)} to go into shape "
            f"{format_shape(shape)} at indices of shape {format_shape(indices.shape)}, "
            f"but has shape {format_shape(updates.shape)}"
        )


def scatter_into(
    target: Array,
    indices: Array,
    updates: Array,
    combine: np.ufunc | None,
    bad_indices_policy: str = "",
) -> Array:
    """Combines `updates` into a row-major array in place. Without `combine`, the last one wins."""
    if not indices.size and not updates.size:
        return target
    positions, kept = gather.flat_positions(indices, target.shape, bad_indices_policy)
    rows, values = (
        gather.as_rows(target, indices.shape[-1]),
        gather.as_rows(updates, indices.ndim - 1),
    )
    if kept is not None:
        values = values[kept]
    if combine is None:
        rows[positions] = values
    else:
        # NumPy's `at` is many times faster on vectors than on rows.
        width = rows.shape[1]
        elements = positions[:, None] * width + np.arange(width)
        combine.at(rows.reshape(-1), elements.reshape(-1), values.reshape(-1))
    return target


def _working_dtype(x: Array) -> np.dtype[Any]:
    """Half types are summed in float32."""
    return np.dtype(np.float32) if is_half(x.dtype) else x.dtype


def _scatter_nd_shape(
    indices: Fact, updates: Fact, shape: Fact, *, bad_indices_policy: str
) -> Shape:
    rules.with_rank(shape, 1, "shape")
    result = rules.shape_from_tensor(shape)
    check_updates(result, indices, updates, bad_indices_policy)
    return result


def _scatter_nd(indices: Array, updates: Array, shape: Array, *, bad_indices_policy: str) -> Array:
    dtype = _working_dtype(updates)
    target = zeros(shape.tolist(), dtype)
    scatter_into(target, indices, updates.astype(dtype, copy=False), np.add, bad_indices_policy)
    return target.astype(updates.dtype, copy=False)


def _policy(call: Call) -> dict[str, str]:
    return {"bad_indices_policy": call.attrs["bad_indices_policy"]}


define(
    "ScatterNd",
    "indices: Tindices, updates: T, shape: Tindices -> output: T",
    "T: type; Tindices: int16 | int32 | int64; bad_indices_policy: string = ''",
    shape=_scatter_nd_shape,
    constants=["shape"],
    kernel=_scatter_nd,
    gradient=lambda call, grad: [None, ops.GatherNd(grad, call.inputs[0], **_policy(call)), None],
)


def _tensor_scatter_shape(
    tensor: Fact, indices: Fact, updates: Fact, *, bad_indices_policy: str
) -> Shape:
    check_updates(tensor.shape, indices, updates, bad_indices_policy)
    return tensor.shape


def _tensor_scatter(combine: np.ufunc | None) -> Callable[..., Array]:
    def kernel(tensor: Array, indices: Array, updates: Array, *, bad_indices_policy: str) -> Array:
        dtype = _working_dtype(tensor) if combine else tensor.dtype
        target, values = tensor.astype(dtype, order="C"), updates.astype(dtype, copy=False)
        scatter_into(target, indices, values, combine, bad_indices_policy)
        return target.astype(tensor.dtype, copy=False)

    return kernel


def _at_indices(call: Call, x: Tensor) -> Tensor:
    return ops.GatherNd(x, call.inputs[1], **_policy(call))


def _update_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    _, indices, updates = call.inputs
    kept = None
    if call.needs[0]:
        kept = ops.TensorScatterUpdate(grad, indices, ops.ZerosLike(updates), **_policy(call))
    return [kept, None, _at_indices(call, grad) if call.needs[2] else None]


def _extremum_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    """Shares each gradient equally among the values that tie for the result."""
    (tensor, indices, updates), (result,) = call.inputs, call.outputs
    old_wins = building.cast(ops.Equal(tensor, result), grad.dtype)
    new_wins = building.cast(ops.Equal(updates, _at_indices(call, result)), grad.dtype)
    share = grad / ops.TensorScatterAdd(old_wins, indices, new_wins, **_policy(call))
    return [share * old_wins, None, _at_indices(call, share) * new_wins]


for _name, _combine, _gradient in [
    ("Update", None, _update_gradient),
    ("Add", np.add, lambda call, grad: [grad, None, _at_indices(call, grad)]),
    ("Sub", np.subtract, lambda call, grad: [grad, None, -_at_indices(call, grad)]),
    ("Min", np.minimum, _extremum_gradient),
    ("Max", np.maximum, _extremum_gradient),
]:
    _indices = "int32 | int64" if _combine else "int16 | int32 | int64 | uint16"
    define(
        f"TensorScatter{_name}",
        "tensor: T, indices: Tindices, updates: T -> output: T",
        f"T: type; Tindices: {_indices}; bad_indices_policy: string = ''",
        shape=_tensor_scatter_shape,
        kernel=_tensor_scatter(_combine),
        gradient=_gradient,
    )
