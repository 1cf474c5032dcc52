"""Ops that read or write a part of a variable. They check every index before they write."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Call, Effect, Op, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, from_array, rank_of
from tensorbrook._src.ops import building, gather, scatter, strided_slice
from tensorbrook._src.ops.arrays import divide_toward_zero
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.ops.variables import contents

# None overwrites.
Combine = np.ufunc | None


def _result_shape(op: Op, *inputs: Fact, **given: Any) -> Shape:
    attrs = op.signature.resolve([fact.dtype for fact in inputs], given)
    return op.infer(inputs, attrs)[0].shape


def _run(op: Op, *arrays: Array, **given: Any) -> Any:
    """Another op's kernel, after its checks: only now is the variable's shape sure to be known."""
    kernel, _, _ = op.check([*map(from_array, arrays)], given)
    return kernel(*arrays)


def _shape_of_variable(handle: Tensor) -> Tensor:
    shape = contents(handle._fact)
    return building.int_vector(shape) if shapes.is_static(shape) else ops.VariableShape(handle)


def _gather_shape(resource: Fact, indices: Fact, *, batch_dims: int, dtype: DType) -> Shape:
    axis = Fact((), dtypes.int32, value=np.array(batch_dims, np.int32))
    params = Fact(contents(resource, dtype), dtype)
    return _result_shape(ops.GatherV2, params, indices, axis, batch_dims=batch_dims)


def _gather(cell: VariableCell, indices: Array, *, batch_dims: int) -> Any:
    params, axis = cell.read(), np.array(batch_dims, np.int32)
    if params.shape == cell.handle_data.shape:  # The shape rule has seen that.
        return gather.take(params, indices, axis, batch_dims=batch_dims)
    return _run(ops.GatherV2, params, indices, axis, batch_dims=batch_dims)


def _expand_gather(resource: Tensor, indices: Tensor, *, batch_dims: int, dtype: DType) -> Tensor:
    params = ops.ReadVariableOp(resource, dtype=dtype)
    return ops.GatherV2(params, indices, batch_dims, batch_dims=batch_dims)


def _gather_gradient(call: Call, grad: Tensor) -> list[Any]:
    handle, indices = call.inputs
    batch_dims = call.attrs["batch_dims"]
    if not batch_dims:
        return [gather.gathered_rows(grad, indices, _shape_of_variable(handle)), None]
    params = ops.ReadVariableOp(handle, dtype=grad.dtype)
    inputs = [params, indices, building.int_vector(batch_dims)]
    dense_call = Call(ops.GatherV2, inputs, call.outputs, call.attrs, [True, False, False])
    gradient: Any = ops.GatherV2.gradient
    return [gradient(dense_call, grad)[0], None]


define(
    "ResourceGather",
    "resource: resource, indices: Tindices -> output: dtype",
    "batch_dims: int = 0; validate_indices: bool = True; dtype: type; Tindices: int32 | int64",
    shape=_gather_shape,
    kernel=_gather,
    expand=_expand_gather,
    gradient=_gather_gradient,
    effect=Effect.READS,
)


def _gather_nd_gradient(call: Call, grad: Tensor) -> list[Any]:
    handle, indices = call.inputs
    shape = building.cast(_shape_of_variable(handle), indices.dtype)
    if (dims(indices) or ())[1:] == (1,):
        return [IndexedSlices(grad, indices[:, 0], shape), None]
    return [ops.ScatterNd(indices, grad, shape), None]


define(
    "ResourceGatherNd",
    "resource: resource, indices: Tindices -> output: dtype",
    "dtype: type; Tindices: int32 | int64",
    shape=lambda resource, indices, *, dtype: _result_shape(
        ops.GatherNd, Fact(contents(resource, dtype), dtype), indices
    ),
    kernel=lambda cell, indices: _run(ops.GatherNd, cell.read(), indices),
    expand=lambda resource, indices, *, dtype: ops.GatherNd(
        ops.ReadVariableOp(resource, dtype=dtype), indices
    ),
    gradient=_gather_nd_gradient,
    effect=Effect.READS,
)


def _check_rows(shape: Shape, indices: Shape, updates: Shape) -> None:
    """`updates` must be a scalar, or hold one row for each index."""
    if shape == ():
        raise ValueError("Cannot scatter into a scalar")
    expected = None if shape is None or indices is None else indices + shape[1:]
    if updates and not shapes.compatible(updates, expected):
        raise ValueError(
            f"`updates` has shape {format_shape(updates)}, but these indices into a variable of "
            f"shape {format_shape(shape)} need {format_shape(expected)}"
        )


def _scatter_shape(resource: Fact, indices: Fact, updates: Fact) -> list[Shape]:
    _check_rows(contents(resource, updates.dtype), indices.shape, updates.shape)
    return []


def _scatter_kernel(combine: Combine) -> Callable[..., None]:
    def kernel(cell: VariableCell, indices: Array, updates: Array) -> None:
        cell.edit(lambda array: _scatter_rows(array, indices, updates, combine))

    return kernel


def _scatter_rows(array: Array, indices: Array, updates: Array, combine: Combine) -> None:
    _check_rows(array.shape, indices.shape, updates.shape)
    gather.check_indices(indices, len(array))
    updates = np.broadcast_to(updates, indices.shape + array.shape[1:])
    if combine is not np.divide or array.dtype.kind not in "iu":
        scatter.scatter_into(array, indices[..., None], updates, combine)
        return
    if not updates.all():
        raise ValueError("Integer division by zero: `updates` must not contain 0")
    # No ufunc rounds towards zero, so each round takes the first of the repeats of every index.
    remaining, divisors = indices.ravel(), updates.reshape(indices.size, *array.shape[1:])
    while remaining.size:
        rows, first = np.unique(remaining, return_index=True)
        array[rows] = divide_toward_zero(array[rows], divisors[first])
        remaining, divisors = np.delete(remaining, first), np.delete(divisors, first, axis=0)


def _scatter_update(kind: str) -> Callable[..., Tensor]:
    def update(old: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        if not rank_of(updates):
            shape = ops.ConcatV2([building.shape_of(indices), building.shape_of(old)[1:]], 0)
            updates = ops.BroadcastTo(updates, shape)
        op: Op = getattr(ops, f"TensorScatter{kind}")
        return op(old, ops.ExpandDims(indices, -1), updates)

    return update


_COMBINERS: dict[str, Combine] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Min": np.minimum,
    "Max": np.maximum,
    "Update": None,
}
_COMPILED = ("Add", "Sub", "Update")

for _kind, _combine in (_COMBINERS | {"Mul": np.multiply, "Div": np.divide}).items():
    define(
        f"ResourceScatter{_kind}",
        "resource: resource, indices: Tindices, updates: dtype ->",
        f"dtype: {'type' if _kind == 'Update' else 'numbers'}; Tindices: int32 | int64",
        shape=_scatter_shape,
        kernel=_scatter_kernel(_combine),
        update=_scatter_update(_kind) if _kind in _COMPILED else None,
        gradient=no_gradient,
        effect=Effect.WRITES,
    )


def _scatter_nd_shape(
    ref: Fact, indices: Fact, updates: Fact, *, bad_indices_policy: str
) -> list[Shape]:
    scatter.check_updates(contents(ref, updates.dtype), indices, updates, bad_indices_policy)
    return []


def _scatter_nd_kernel(combine: Combine) -> Callable[..., None]:
    def kernel(
        cell: VariableCell, indices: Array, updates: Array, *, bad_indices_policy: str
    ) -> None:
        if combine is not None and not cell.handle_data.dtype.is_numeric:
            raise ValueError("Only a variable of numbers can be combined with updates")

        def change(array: Array) -> None:
            scatter.check_updates(array.shape, Fact(indices.shape), Fact(updates.shape))
            scatter.scatter_into(array, indices, updates, combine, bad_indices_policy)

        cell.edit(change)

    return kernel


def _scatter_nd_update(kind: str) -> Callable[..., Tensor]:
    def update(old: Tensor, indices: Tensor, updates: Tensor, *, bad_indices_policy: str) -> Tensor:
        op: Op = getattr(ops, f"TensorScatter{kind}")
        return op(old, indices, updates, bad_indices_policy=bad_indices_policy)

    return update


for _kind, _combine in _COMBINERS.items():
    define(
        f"ResourceScatterNd{_kind}",
        "ref: resource, indices: Tindices, updates: T ->",
        "T: type; Tindices: int32 | int64; use_locking: bool = True; "
        "bad_indices_policy: string = ''",
        shape=_scatter_nd_shape,
        kernel=_scatter_nd_kernel(_combine),
        update=_scatter_nd_update(_kind) if _kind in _COMPILED else None,
        gradient=no_gradient,
        effect=Effect.WRITES,
    )


def _slice_assign_shape(masks: dict[str, int], ref: Fact, *inputs: Fact) -> list[Shape]:
    dtype = inputs[-1].dtype
    _result_shape(ops.TensorStridedSliceUpdate, Fact(contents(ref, dtype), dtype), *inputs, **masks)
    return []


def _slice_assign(masks: dict[str, int], cell: VariableCell, *inputs: Array) -> None:
    *bounds, value = inputs

    def change(array: Array) -> None:
        part = array[(*strided_slice.resolve_strided_slice(array.shape, *bounds, **masks), ...)]
        part[...] = np.broadcast_to(value, part.shape)

    cell.edit(change)


define(
    "ResourceStridedSliceAssign",
    "ref: resource, begin: Index, end: Index, strides: Index, value: T ->",
    f"T: type; Index: int32 | int64; {strided_slice.MASK_ATTRIBUTES}",
    shape=strided_slice.with_masks(_slice_assign_shape),
    constants=["begin", "end", "strides"],
    kernel=strided_slice.with_masks(_slice_assign),
    gradient=no_gradient,
    effect=Effect.WRITES,
)
