"""The TensorList ops that turn the rows of a tensor into elements, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import zeros
from tensorbrook._src.ops.list_values import TensorList
from tensorbrook._src.ops.lists import (
    ELEMENTS,
    ELEMENTS_AND_SHAPE,
    declared_contents,
    for_floats,
    given_shape,
    known_element_shape,
    new_list,
    parse_shape,
    require_fit,
    require_length,
    require_list,
    same_list,
    shrunk_to,
)
from tensorbrook._src.ops.variant_vectors import VariantVector


def _row_shape(tensor: Tensor) -> Tensor:
    shape = tensor._dims
    if shape is not None and shapes.is_static(shape[1:]):
        return building.int_vector(shape[1:])
    return ops.Shape(tensor)[1:]


def _rows(items: TensorList, indices: Sequence[int], element_shape: Array, dtype: DType) -> Any:
    require_list(items, dtype)
    if dtype is dtypes.variant:
        return VariantVector(items.read(index, ()) for index in indices)
    if dtype.is_opaque:
        raise ValueError(f"Elements of dtype {dtype.name} cannot be stacked")
    require_memory(Fact((len(indices),), dtype))
    shape = shapes.merge(parse_shape(element_shape.tolist()), items.handle_data.shape)
    if not indices:
        if not shapes.is_static(shape):
            raise ValueError(
                f"Cannot stack no elements, since their shape {format_shape(shape)} is not known"
            )
        return zeros((0, *shape), dtype.numpy)
    first = items.read(indices[0], shape)
    shape = shapes.merge(shape, first.shape)
    require_memory(Fact((len(indices), *first.shape), dtype))
    rows = [items.read(index, shape) for index in indices]
    if others := {row.shape for row in rows} - {shape}:
        raise ValueError(
            f"Cannot stack elements of shapes {format_shape(shape)} "
            f"and {format_shape(others.pop())}"
        )
    return np.concatenate([row[None] for row in rows]) if dtype.numpy.hasobject else np.array(rows)


def _stacked_shape(length: int | None, element: Shape) -> Shape:
    return None if element is None else (length, *element)


def _stack(items: TensorList, shape: Array, *, element_dtype: DType, num_elements: int) -> Any:
    require_list(items)
    if num_elements not in (-1, items.length):
        raise ValueError(f"Expected a list of {num_elements} elements, but it has {items.length}")
    return _rows(items, range(items.length), shape, element_dtype)


define(
    "TensorListStack",
    "input_handle: variant, element_shape: int32 -> tensor: element_dtype",
    "element_dtype: type; num_elements: int = -1",
    shape=lambda handle, element_shape, *, num_elements: _stacked_shape(
        None if num_elements < 0 else num_elements, known_element_shape(handle, element_shape)
    ),
    constants=["element_shape"],
    kernel=_stack,
    gradient=for_floats(lambda call, dtype, grad: [ops.TensorListFromTensor(grad, -1)]),
)


def _gather_shape(handle: Fact, indices: Fact, element_shape: Fact) -> Shape:
    (count,) = rules.with_rank(indices, 1, "indices")
    return _stacked_shape(count, known_element_shape(handle, element_shape))


@for_floats
def _gather_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    distinct, positions = ops.Unique.many(call.inputs[1])
    totals = ops.UnsortedSegmentSum(grad, positions, ops.Size(distinct))
    return [ops.TensorListScatterIntoExistingList(ops.ZerosLike(call.inputs[0]), totals, distinct)]


define(
    "TensorListGather",
    "input_handle: variant, indices: int32, element_shape: int32 -> values: element_dtype",
    ELEMENTS,
    shape=_gather_shape,
    constants=["element_shape"],
    kernel=lambda items, indices, shape, *, element_dtype: _rows(
        items, indices.tolist(), shape, element_dtype
    ),
    gradient=_gather_gradient,
)


def _scatter_into(
    items: TensorList, tensor: Array, indices: Array, *, element_dtype: DType
) -> TensorList:
    require_fit(items, tensor.shape[1:], element_dtype)
    if indices.min(initial=0) < 0:
        raise ValueError(f"Cannot set element {indices.min()} of a list")
    changes = {index: tensor[row, ...] for row, index in enumerate(indices.tolist())}
    return items.updated(changes, max(items.length, int(indices.max(initial=-1)) + 1))


def _require_rows(tensor: Fact, indices: Fact | None = None) -> None:
    rules.require_min_rank(tensor, 1, "tensor")
    if indices is not None:
        count = rules.with_rank(indices, 1, "indices")
        if tensor.shape is not None and not shapes.compatible(count, tensor.shape[:1]):
            raise ValueError(f"Got {count[0]} indices for {tensor.shape[0]} rows")


def _from_tensor_shape(tensor: Fact, element_shape: Fact) -> Fact:
    _require_rows(tensor)
    shape = given_shape(element_shape)
    shapes.merge(shape, tensor.shape and tensor.shape[1:])
    return new_list(shape, tensor.dtype)


def _from_tensor(tensor: Array, element_shape: Array, *, element_dtype: DType) -> TensorList:
    items = TensorList(declared_contents(element_shape, element_dtype))
    require_fit(items, tensor.shape[1:], element_dtype)
    return items.updated({row: tensor[row, ...] for row in range(len(tensor))}, len(tensor))


@for_floats
def _from_tensor_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    tensor = call.inputs[0]
    result = ops.TensorListStack(grad, _row_shape(tensor), element_dtype=dtype)
    result.set_shape(tensor.shape)
    return [result]


define(
    "TensorListFromTensor",
    "tensor: element_dtype, element_shape: shape_type -> output_handle: variant",
    ELEMENTS_AND_SHAPE,
    shape=_from_tensor_shape,
    constants=["element_shape"],
    kernel=_from_tensor,
    gradient=_from_tensor_gradient,
)


def _scatter_shape(tensor: Fact, indices: Fact, element_shape: Fact, *count: Fact) -> Fact:
    _require_rows(tensor, indices)
    return _from_tensor_shape(tensor, element_shape)


def _scatter(
    tensor: Array, indices: Array, element_shape: Array, count: Any = -1, *, element_dtype: DType
) -> TensorList:
    length = int(count)
    if length != -1 and indices.max(initial=-1) >= require_length(length):
        raise ValueError(f"Cannot set element {indices.max()} of a list of {length} elements")
    items = TensorList(declared_contents(element_shape, element_dtype), max(length, 0))
    return _scatter_into(items, tensor, indices, element_dtype=element_dtype)


def _scattered_rows(grad: Tensor, tensor: Tensor, indices: Tensor) -> Tensor:
    return ops.TensorListGather(grad, indices, _row_shape(tensor), element_dtype=tensor.dtype)


for _name, _count in [("TensorListScatter", ""), ("TensorListScatterV2", ", num_elements: int32")]:
    define(
        _name,
        f"tensor: element_dtype, indices: int32, element_shape: shape_type{_count} "
        "-> output_handle: variant",
        ELEMENTS_AND_SHAPE,
        shape=_scatter_shape,
        constants=["element_shape"],
        kernel=_scatter,
        gradient=for_floats(lambda call, dtype, grad: [_scattered_rows(grad, *call.inputs[:2])]),
    )


def _scatter_into_shape(handle: Fact, tensor: Fact, indices: Fact) -> Fact:
    _require_rows(tensor, indices)
    return same_list(handle)


@for_floats
def _scatter_into_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    items, tensor, indices = call.inputs
    rows = _scattered_rows(grad, tensor, indices)
    rest = ops.TensorListScatterIntoExistingList(grad, ops.ZerosLike(rows), indices)
    return [shrunk_to(rest, items), rows]


define(
    "TensorListScatterIntoExistingList",
    "input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant",
    ELEMENTS,
    shape=_scatter_into_shape,
    kernel=_scatter_into,
    gradient=_scatter_into_gradient,
)


def _any_leading_extent(shape: Shape) -> Shape:
    if shape == ():
        raise ValueError("The elements must be at least vectors, but are scalars")
    return shape and (None, *shape[1:])


def _concat(items: TensorList, shape: Shape, leading: list[int], dtype: DType) -> list[Array]:
    require_list(items, dtype)
    shape = _any_leading_extent(shapes.merge(shape and (None, *shape[1:]), items.handle_data.shape))
    for element in items.stored_elements().values():
        shape = shapes.merge(shape, _any_leading_extent(element.shape))
    if not items.length and not (shape and shapes.is_static(shape[1:])):
        raise ValueError(
            f"Cannot concatenate no elements, since their shape {format_shape(shape)} is not known"
        )
    tail: Any = shape and shape[1:]
    parts = [
        items.read(index, (leading[index], *tail) if shape and index < len(leading) else shape)
        for index in range(items.length)
    ]
    joined = np.concatenate(parts) if parts else zeros((0, *tail), dtype.numpy)
    return [joined, np.array([len(part) for part in parts], np.int64)]


def _concat_shapes(handle: Fact, shape: Shape) -> list[Shape]:
    declared = _any_leading_extent(handle.handle and handle.handle.shape)
    return [shapes.merge(declared, _any_leading_extent(shape)), (None,)]


@for_floats
def _concat_gradient(call: Call, dtype: DType, grad: Tensor, unused: None) -> list[Tensor]:
    return [ops.TensorListSplit(grad, -1, call.outputs[1])]


define(
    "TensorListConcat",
    "input_handle: variant -> tensor: element_dtype, lengths: int64",
    "element_dtype: type; element_shape: shape = None",
    shape=lambda handle, *, element_shape: _concat_shapes(handle, element_shape),
    kernel=lambda items, *, element_dtype, element_shape: _concat(
        items, element_shape, [], element_dtype
    ),
    gradient=_concat_gradient,
)

define(
    "TensorListConcatV2",
    "input_handle: variant, element_shape: shape_type, leading_dims: int64 "
    "-> tensor: element_dtype, lengths: int64",
    ELEMENTS_AND_SHAPE,
    shape=lambda handle, shape, leading_dims: _concat_shapes(handle, given_shape(shape)),
    constants=["element_shape"],
    kernel=lambda items, shape, leading_dims, *, element_dtype: _concat(
        items, parse_shape(shape.tolist()), leading_dims.ravel().tolist(), element_dtype
    ),
    gradient=_concat_gradient,
)


def _split_shape(tensor: Fact, element_shape: Fact, lengths: Fact) -> Fact:
    _require_rows(tensor)
    rules.with_rank(lengths, 1, "lengths")
    shape = given_shape(element_shape)
    shapes.merge(_any_leading_extent(shape), _any_leading_extent(tensor.shape))
    return new_list(shape, tensor.dtype)


def _split(tensor: Array, shape: Array, lengths: Array, *, element_dtype: DType) -> TensorList:
    if lengths.min(initial=0) < 0 or lengths.sum() != len(tensor):
        raise ValueError(f"Cannot split {len(tensor)} rows into lengths {lengths.tolist()}")
    items = TensorList(declared_contents(shape, element_dtype))
    parts = np.split(tensor, np.cumsum(lengths))[:-1]
    for part in parts:
        require_fit(items, part.shape, element_dtype)
    return items.updated(dict(enumerate(parts)), len(parts))


@for_floats
def _split_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    tensor, _, lengths = call.inputs
    shape = ops.ConcatV2([building.int_vector([-1]), _row_shape(tensor)], 0)
    result = ops.TensorListConcatV2(grad, shape, lengths, element_dtype=dtype)
    result.set_shape(tensor.shape)
    return [result]


define(
    "TensorListSplit",
    "tensor: element_dtype, element_shape: shape_type, lengths: int64 -> output_handle: variant",
    ELEMENTS_AND_SHAPE,
    shape=_split_shape,
    constants=["element_shape"],
    kernel=_split,
    gradient=_split_gradient,
)
