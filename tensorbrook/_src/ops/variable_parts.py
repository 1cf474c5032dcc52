"""Ops that read or write a part of a variable. They check every index before they write."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Call, Effect, Op, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, from_array, rank_of
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.variables import VariableCell, contents

# A ufunc, or None to overwrite.
Combine = Any


def _result_shape(op: Op, *inputs: Fact, **given: Any) -> Shape:
    attrs = op.signature.resolve([fact.dtype for fact in inputs], given)
    return op.infer(inputs, attrs)[0].shape


def _run(op: Op, *arrays: Array, **given: Any) -> Any:
    """Another op's kernel, after its checks: only now is the variable's shape sure to be known."""
    return op.check([from_array(array) for array in arrays], given).kernel(*arrays)


def _shape_of_variable(handle: Tensor) -> Tensor:
    shape = contents(handle._fact)
    return building.int_vector(shape) if shapes.is_static(shape) else ops.VariableShape(handle)


def _as_slices(handle: Tensor, indices: Tensor, grad: Tensor) -> IndexedSlices:
    shape, dense_shape = contents(handle._fact), _shape_of_variable(handle)
    if rank_of(indices) != 1:
        count = shapes.element_count(dims(indices))
        if count is not None and shapes.is_static(shape):
            flat_shape = building.int_vector((count, *shape[1:]))
        else:
            flat_shape = ops.ConcatV2([ops.Size(indices)[None], dense_shape[1:]], 0)
        grad, indices = ops.Reshape(grad, flat_shape), ops.Reshape(indices, [-1])
    return IndexedSlices(grad, indices, dense_shape)


def _gather_shape(resource: Fact, indices: Fact, *, batch_dims: int, dtype: DType) -> Shape:
    axis = Fact((), dtypes.int32, value=np.array(batch_dims, np.int32))
    params = Fact(contents(resource, dtype), dtype)
    return _result_shape(ops.GatherV2, params, indices, axis, batch_dims=batch_dims)


def _gather(cell: VariableCell, indices: Array, *, batch_dims: int) -> Any:
    axis = np.array(batch_dims, np.int32)
    return _run(ops.GatherV2, cell.read(), indices, axis, batch_dims=batch_dims)


def _expand_gather(resource: Tensor, indices: Tensor, *, batch_dims: int, dtype: DType) -> Tensor:
    params = ops.ReadVariableOp(resource, dtype=dtype)
    return ops.GatherV2(params, indices, batch_dims, batch_dims=batch_dims)


def _gather_gradient(call: Call, grad: Tensor) -> list[Any]:
    handle, indices = call.inputs
    batch_dims = call.attrs["batch_dims"]
    if not batch_dims:
        return [_as_slices(handle, indices, grad), None]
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
    if rank_of(indices) == 2 and indices.shape[1] == 1:
        return [_as_slices(handle, indices[:, 0], grad), None]
    shape = building.cast(_shape_of_variable(handle), indices.dtype)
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


def _check_updates(shape: Shape, positions: Shape, depth: int | None, updates: Shape) -> None:
    """`updates` must hold, for each of `positions`, one slice below the first `depth` axes."""
    if shape is None or depth is None:
        return
    if depth > len(shape):
        raise ValueError(f"Cannot index {depth} axes of a variable of shape {format_shape(shape)}")
    if positions is not None and not shapes.compatible(updates, positions + shape[depth:]):
        raise ValueError(
            f"`updates` has shape {format_shape(updates)}, but these indices into a variable of "
            f"shape {format_shape(shape)} need {format_shape(positions + shape[depth:])}"
        )


def _write_slices(
    array: Array, depth: int, numbers: Array, updates: Array, combine: Combine
) -> None:
    """Combines updates, in order, into the slices below the first `depth` axes."""
    width = math.prod(array.shape[depth:])
    rows = array.reshape(math.prod(array.shape[:depth]), width)
    if updates.ndim:
        updates = updates.reshape(numbers.size, width)
    if combine is None:
        rows[numbers] = updates
    elif np.diff(np.sort(numbers)).all():
        rows[numbers] = combine(rows[numbers], updates)
    elif isinstance(combine, np.ufunc):
        # `at` is fast only in one dimension.
        elements = (numbers[:, None] * width + np.arange(width)).ravel()
        combine.at(rows.reshape(-1), elements, updates.ravel() if updates.ndim else updates)
    else:
        _combine_in_rounds(rows, numbers, np.broadcast_to(updates, (numbers.size, width)), combine)


def _combine_in_rounds(rows: Array, numbers: Array, updates: Array, combine: Combine) -> None:
    while numbers.size:
        distinct, first = np.unique(numbers, return_index=True)
        rows[distinct] = combine(rows[distinct], updates[first])
        numbers, updates = np.delete(numbers, first), np.delete(updates, first, axis=0)


def _scatter_shape(resource: Fact, indices: Fact, updates: Fact) -> list[Shape]:
    _check_updates(contents(resource, updates.dtype), indices.shape, 1, updates.shape or None)
    return []


def _scatter(cell: VariableCell, indices: Array, updates: Array, combine: Combine) -> None:
    numbers = indices.ravel().astype(np.intp)
    with cell.lock:
        shape = cell.read().shape
        _check_updates(shape, indices.shape, 1, updates.shape or None)
        outside = (numbers < 0) | (numbers >= shape[0])
        if outside.any():
            first = outside.argmax()
            raise ValueError(f"indices[{first}] = {numbers[first]} is not in [0, {shape[0]})")
        cell.edit(lambda array: _write_slices(array, 1, numbers, updates, combine))


def _scatter_divide(cell: VariableCell, indices: Array, updates: Array) -> None:
    if updates.dtype.kind not in "iu":
        _scatter(cell, indices, updates, np.divide)
    elif updates.all():
        _scatter(cell, indices, updates, lambda x, y: (x - np.fmod(x, y)) // y)
    else:
        raise ValueError("Integer division by zero: `updates` must not contain 0")


def _scatter_kernel(combine: Combine) -> Callable[..., None]:
    return lambda cell, indices, updates: _scatter(cell, indices, updates, combine)


def _scatter_update(kind: str) -> Callable[..., Tensor]:
    def update(old: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        if not rank_of(updates):
            shape = ops.ConcatV2([building.shape_of(indices), building.shape_of(old)[1:]], 0)
            updates = ops.BroadcastTo(updates, shape)
        if not rank_of(indices):
            indices, updates = ops.ExpandDims(indices, 0), ops.ExpandDims(updates, 0)
        op: Op = getattr(ops, f"TensorScatter{kind}")
        return op(old, ops.ExpandDims(indices, -1), updates)

    return update


_COMBINERS = {"Add": np.add, "Sub": np.subtract, "Update": None}
_COMBINERS |= {"Min": np.minimum, "Max": np.maximum}
_COMPILED = ("Add", "Sub", "Update")

for _kind, _kernel in [
    *((kind, _scatter_kernel(combine)) for kind, combine in _COMBINERS.items()),
    ("Mul", _scatter_kernel(np.multiply)),
    ("Div", _scatter_divide),
]:
    define(
        f"ResourceScatter{_kind}",
        "resource: resource, indices: Tindices, updates: dtype ->",
        f"dtype: {'type' if _kind == 'Update' else 'numbers'}; Tindices: int32 | int64",
        shape=_scatter_shape,
        kernel=_kernel,
        update=_scatter_update(_kind) if _kind in _COMPILED else None,
        gradient=no_gradient,
        effect=Effect.WRITES,
    )


def _scatter_nd_shape(
    ref: Fact, indices: Fact, updates: Fact, *, bad_indices_policy: str
) -> list[Shape]:
    if bad_indices_policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise ValueError(f"Unknown bad_indices_policy {bad_indices_policy!r}")
    rules.require_min_rank(indices, 1, "indices")
    shape = contents(ref, updates.dtype)
    if indices.shape is not None:
        _check_updates(shape, indices.shape[:-1], indices.shape[-1], updates.shape)
    return []


def _scatter_nd_kernel(combine: Combine) -> Callable[..., None]:
    def kernel(
        cell: VariableCell, indices: Array, updates: Array, *, bad_indices_policy: str
    ) -> None:
        if combine is not None and not dtypes.from_numpy(updates.dtype).is_numeric:
            raise errors.unimplemented("Only a variable of numbers can be combined with updates")
        positions, depth = indices.shape[:-1], indices.shape[-1]
        points = indices.reshape(math.prod(positions), depth).astype(np.intp)
        with cell.lock:
            shape = cell.read().shape
            _check_updates(shape, positions, depth, updates.shape)
            updates = updates.reshape(len(points), *shape[depth:])
            inside = ((points >= 0) & (points < shape[:depth])).all(axis=1)
            if not inside.all():
                if bad_indices_policy != "IGNORE":
                    first = inside.argmin()
                    raise ValueError(
                        f"indices[{first}] = {points[first].tolist()} does not index into "
                        f"shape {format_shape(shape)}"
                    )
                points, updates = points[inside], updates[inside]
            strides = [math.prod(shape[axis + 1 : depth]) for axis in range(depth)]
            numbers = points @ np.array(strides, np.intp)
            cell.edit(lambda array: _write_slices(array, depth, numbers, updates, combine))

    return kernel


def _scatter_nd_update(kind: str) -> Callable[..., Tensor]:
    def update(old: Tensor, indices: Tensor, updates: Tensor, *, bad_indices_policy: str) -> Tensor:
        if rank_of(indices) == 1:
            indices, updates = ops.ExpandDims(indices, 0), ops.ExpandDims(updates, 0)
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
