"""The TensorList ops, which TensorArray and the gradients of loops are made of."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, HandleData
from tensorbrook._src.core.op import Call, define, no_gradient, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.list_values import TensorList, zeros

_ELEMENTS = "element_dtype: type"
_ELEMENTS_AND_SHAPE = "element_dtype: type; shape_type: int32 | int64"


def shape_argument(shape: Shape) -> Tensor:
    """A partly known shape as these ops take it: -1 for an unknown extent, or for the rank."""
    return building.int_vector(-1 if shape is None else [-1 if e is None else e for e in shape])


def _parse_shape(extents: Any) -> Shape:
    if isinstance(extents, list | tuple):
        if any(extent is not None and extent < -1 for extent in extents):
            raise ValueError(f"`element_shape` is {list(extents)}, but dimensions must be >= -1")
        return tuple(None if extent == -1 else extent for extent in extents)
    if extents not in (None, -1):
        raise ValueError(f"A scalar `element_shape` must be -1, not {extents}")
    return None


def _given_shape(element_shape: Fact) -> Shape:
    if element_shape.rank not in (None, 0, 1):
        raise ValueError(
            f"`element_shape` must be a vector, but has shape {format_shape(element_shape.shape)}"
        )
    return _parse_shape(element_shape.integers() if element_shape.rank else element_shape.scalar())


def _element_shape(handle: Fact, element_shape: Fact) -> Shape:
    return shapes.merge(handle.handle and handle.handle.shape, _given_shape(element_shape))


def _new_list(shape: Shape, dtype: DType) -> Fact:
    return Fact((), handle=HandleData(shape, dtype))


def _same_list(handle: Fact, *others: Fact) -> Fact:
    return Fact((), handle=handle.handle)


def _require_list(value: Any, dtype: DType | None = None) -> None:
    if type(value) is not TensorList:
        raise ValueError(f"Expected a list, but the variant holds a {type(value).__name__}")
    if dtype is not None and value.handle_data.dtype is not dtype:
        raise ValueError(f"The list holds {value.handle_data.dtype.name}, not {dtype.name}")


def _require_fit(items: TensorList, shape: tuple[int, ...], dtype: DType) -> None:
    _require_list(items, dtype)
    declared = items.handle_data.shape
    if declared != shape and not shapes.compatible(declared, shape):
        raise ValueError(
            f"Cannot put a tensor of shape {format_shape(shape)} "
            f"in a list of elements of shape {format_shape(declared)}"
        )


def _require_length(length: int) -> int:
    if length < 0:
        raise ValueError(f"A list cannot have {length} elements")
    return length


def _for_floats(gradient: Callable[..., Any]) -> Callable[..., Any]:
    """Every list is a variant, and so looks differentiable whatever it holds."""

    @functools.wraps(gradient)
    def checked(call: Call, *grads: Any) -> Any:
        if not call.attrs["element_dtype"].is_differentiable:
            return no_gradient(call)
        results = gradient(call, call.attrs["element_dtype"], *grads)
        return [*results, *[None] * (len(call.inputs) - len(results))]

    return checked


def _row_shape(tensor: Tensor) -> Tensor:
    shape = tensor._dims
    if shape is not None and shapes.is_static(shape[1:]):
        return building.int_vector(shape[1:])
    return ops.Shape(tensor)[1:]


def _new_list_shape(element_shape: Fact, count: Fact, *, element_dtype: DType) -> Fact:
    rules.with_rank(count, 0, "num_elements")
    return _new_list(_given_shape(element_shape), element_dtype)


def _contents(element_shape: Array, dtype: DType) -> HandleData:
    return HandleData(_parse_shape(element_shape.tolist()), dtype)


define(
    "EmptyTensorList",
    "element_shape: shape_type, max_num_elements: int32 -> handle: variant",
    _ELEMENTS_AND_SHAPE,
    shape=_new_list_shape,
    constants=["element_shape"],
    kernel=lambda element_shape, capacity, *, element_dtype: TensorList(
        _contents(element_shape, element_dtype), capacity=int(capacity)
    ),
    gradient=no_gradient,
)

define(
    "TensorListReserve",
    "element_shape: shape_type, num_elements: int32 -> handle: variant",
    _ELEMENTS_AND_SHAPE,
    shape=_new_list_shape,
    constants=["element_shape"],
    kernel=lambda element_shape, length, *, element_dtype: TensorList(
        _contents(element_shape, element_dtype), _require_length(int(length))
    ),
    gradient=no_gradient,
)


def _length(items: TensorList) -> Array:
    _require_list(items)
    return np.array(items.length, np.int32)


define(
    "TensorListLength",
    "input_handle: variant -> length: int32",
    shape=rules.scalar_shape,
    kernel=_length,
    gradient=no_gradient,
)


def _declared_shape(items: TensorList, *, shape_type: DType) -> Array:
    _require_list(items)
    shape = items.handle_data.shape
    extents = -1 if shape is None else [-1 if extent is None else extent for extent in shape]
    return np.array(extents, shape_type.numpy)


define(
    "TensorListElementShape",
    "input_handle: variant -> element_shape: shape_type",
    "shape_type: int32 | int64",
    shape=lambda handle: None,
    kernel=_declared_shape,
    gradient=no_gradient,
)


def _resize(items: TensorList, size: Array) -> TensorList:
    _require_list(items)
    return items.resized(_require_length(size.item()))


def _shrunk_to(grad: Tensor, like: Tensor) -> Tensor:
    return ops.TensorListResize(grad, ops.TensorListLength(like))


define(
    "TensorListResize",
    "input_handle: variant, size: int32 -> output_handle: variant",
    shape=_same_list,
    kernel=_resize,
    gradient=lambda call, grad: [_shrunk_to(grad, call.inputs[0]), None],
)


def _push(items: TensorList, tensor: Any, *, element_dtype: DType) -> TensorList:
    _require_fit(items, tensor.shape, element_dtype)
    if items.length == items.capacity:
        raise ValueError(f"The list is full: it may hold {items.capacity} elements")
    return items.updated({items.length: tensor}, items.length + 1)


@_for_floats
def _push_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    return ops.TensorListPopBack.many(grad, building.shape_of(call.inputs[1]), element_dtype=dtype)


define(
    "TensorListPushBack",
    "input_handle: variant, tensor: element_dtype -> output_handle: variant",
    _ELEMENTS,
    shape=_same_list,
    kernel=_push,
    gradient=_push_gradient,
)


def _get(items: TensorList, index: Any, element_shape: Array, *, element_dtype: DType) -> Any:
    _require_list(items, element_dtype)
    position = int(index)
    if position < items.length and (value := items.stored(position)) is not None:
        return value
    return items.read(position, _parse_shape(element_shape.tolist()))


def _pop(items: TensorList, element_shape: Array, *, element_dtype: DType) -> list[Any]:
    _require_list(items)
    if not items.length:
        raise ValueError("Cannot pop from an empty list")
    last = _get(items, items.length - 1, element_shape, element_dtype=element_dtype)
    return [items.resized(items.length - 1), last]


define(
    "TensorListPopBack",
    "input_handle: variant, element_shape: int32 -> output_handle: variant, tensor: element_dtype",
    _ELEMENTS,
    shape=lambda handle, shape: [_same_list(handle), _element_shape(handle, shape)],
    constants=["element_shape"],
    kernel=_pop,
    gradient=_for_floats(lambda call, dtype, rest, last: [ops.TensorListPushBack(rest, last)]),
)


def _get_shape(handle: Fact, index: Fact, element_shape: Fact) -> Shape:
    rules.with_rank(index, 0, "index")
    return _element_shape(handle, element_shape)


@_for_floats
def _get_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    return [ops.TensorListSetItem(ops.ZerosLike(call.inputs[0]), call.inputs[1], grad)]


define(
    "TensorListGetItem",
    "input_handle: variant, index: int32, element_shape: Tshape -> item: element_dtype",
    "element_dtype: type; Tshape: int32 | int64 = int32",
    shape=_get_shape,
    constants=["element_shape"],
    kernel=_get,
    gradient=_get_gradient,
)


def _set_shape(handle: Fact, index: Fact, item: Fact) -> Fact:
    rules.with_rank(index, 0, "index")
    return _same_list(handle)


def _set(
    items: TensorList,
    index: Array,
    item: Any,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool,
) -> TensorList:
    _require_fit(items, item.shape, element_dtype)
    position = int(index)
    if position < 0 or (position >= items.length and not resize_if_index_out_of_bounds):
        raise ValueError(f"Cannot set element {position} of a list of {items.length} elements")
    return items.updated({position: item}, max(items.length, position + 1))


@_for_floats
def _set_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor | None]:
    items, index, item = call.inputs
    for_item = ops.TensorListGetItem(grad, index, building.shape_of(item), element_dtype=dtype)
    for_list = ops.TensorListSetItem(grad, index, ops.ZerosLike(for_item))
    if call.attrs["resize_if_index_out_of_bounds"]:
        for_list = _shrunk_to(for_list, items)
    return [for_list, None, for_item]


define(
    "TensorListSetItem",
    "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant",
    "element_dtype: type; resize_if_index_out_of_bounds: bool = False",
    shape=_set_shape,
    kernel=_set,
    gradient=_set_gradient,
)


def _rows(items: TensorList, indices: Sequence[int], element_shape: Array, dtype: DType) -> Array:
    _require_list(items, dtype)
    if dtype.is_opaque:
        raise ValueError(f"Elements of dtype {dtype.name} cannot be stacked")
    require_memory(Fact((len(indices),), dtype))
    shape = shapes.merge(_parse_shape(element_shape.tolist()), items.handle_data.shape)
    if not indices:
        if not shapes.is_static(shape):
            raise ValueError(
                f"Cannot stack no elements, since their shape {format_shape(shape)} is not known"
            )
        return zeros((0, *shape), dtype)  # type: ignore[no-any-return]
    first = items.read(indices[0], shape)
    shape = shapes.merge(shape, first.shape)
    require_memory(Fact((len(indices), *first.shape), dtype))
    rows = [items.read(index, shape) for index in indices]
    if others := {row.shape for row in rows} - {shape}:
        raise ValueError(
            f"Cannot stack elements of shapes {format_shape(shape)} "
            f"and {format_shape(others.pop())}"
        )
    return np.stack(rows) if dtype.numpy.hasobject else np.array(rows)


def _stacked_shape(length: int | None, element: Shape) -> Shape:
    return None if element is None else (length, *element)


def _stack(items: TensorList, shape: Array, *, element_dtype: DType, num_elements: int) -> Array:
    _require_list(items)
    if num_elements not in (-1, items.length):
        raise ValueError(f"Expected a list of {num_elements} elements, but it has {items.length}")
    return _rows(items, range(items.length), shape, element_dtype)


define(
    "TensorListStack",
    "input_handle: variant, element_shape: int32 -> tensor: element_dtype",
    "element_dtype: type; num_elements: int = -1",
    shape=lambda handle, element_shape, *, num_elements: _stacked_shape(
        None if num_elements < 0 else num_elements, _element_shape(handle, element_shape)
    ),
    constants=["element_shape"],
    kernel=_stack,
    gradient=_for_floats(lambda call, dtype, grad: [ops.TensorListFromTensor(grad, -1)]),
)


def _gather_shape(handle: Fact, indices: Fact, element_shape: Fact) -> Shape:
    (count,) = rules.with_rank(indices, 1, "indices")
    return _stacked_shape(count, _element_shape(handle, element_shape))


@_for_floats
def _gather_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    distinct, positions = ops.Unique.many(call.inputs[1])
    totals = ops.UnsortedSegmentSum(grad, positions, ops.Size(distinct))
    return [ops.TensorListScatterIntoExistingList(ops.ZerosLike(call.inputs[0]), totals, distinct)]


define(
    "TensorListGather",
    "input_handle: variant, indices: int32, element_shape: int32 -> values: element_dtype",
    _ELEMENTS,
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
    _require_fit(items, tensor.shape[1:], element_dtype)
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
    shape = _given_shape(element_shape)
    shapes.merge(shape, tensor.shape and tensor.shape[1:])
    return _new_list(shape, tensor.dtype)


def _from_tensor(tensor: Array, element_shape: Array, *, element_dtype: DType) -> TensorList:
    items = TensorList(_contents(element_shape, element_dtype))
    return _scatter_into(items, tensor, np.arange(len(tensor)), element_dtype=element_dtype)


@_for_floats
def _from_tensor_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    tensor = call.inputs[0]
    result = ops.TensorListStack(grad, _row_shape(tensor), element_dtype=dtype)
    result.set_shape(tensor.shape)
    return [result]


define(
    "TensorListFromTensor",
    "tensor: element_dtype, element_shape: shape_type -> output_handle: variant",
    _ELEMENTS_AND_SHAPE,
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
    if length != -1 and indices.max(initial=-1) >= _require_length(length):
        raise ValueError(f"Cannot set element {indices.max()} of a list of {length} elements")
    items = TensorList(_contents(element_shape, element_dtype), max(length, 0))
    return _scatter_into(items, tensor, indices, element_dtype=element_dtype)


def _scattered_rows(grad: Tensor, tensor: Tensor, indices: Tensor) -> Tensor:
    return ops.TensorListGather(grad, indices, _row_shape(tensor), element_dtype=tensor.dtype)


for _name, _count in [("TensorListScatter", ""), ("TensorListScatterV2", ", num_elements: int32")]:
    define(
        _name,
        f"tensor: element_dtype, indices: int32, element_shape: shape_type{_count} "
        "-> output_handle: variant",
        _ELEMENTS_AND_SHAPE,
        shape=_scatter_shape,
        constants=["element_shape"],
        kernel=_scatter,
        gradient=_for_floats(lambda call, dtype, grad: [_scattered_rows(grad, *call.inputs[:2])]),
    )


def _scatter_into_shape(handle: Fact, tensor: Fact, indices: Fact) -> Fact:
    _require_rows(tensor, indices)
    return _same_list(handle)


@_for_floats
def _scatter_into_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    items, tensor, indices = call.inputs
    rows = _scattered_rows(grad, tensor, indices)
    rest = ops.TensorListScatterIntoExistingList(grad, ops.ZerosLike(rows), indices)
    return [_shrunk_to(rest, items), rows]


define(
    "TensorListScatterIntoExistingList",
    "input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant",
    _ELEMENTS,
    shape=_scatter_into_shape,
    kernel=_scatter_into,
    gradient=_scatter_into_gradient,
)


def _any_leading_extent(shape: Shape) -> Shape:
    if shape == ():
        raise ValueError("The elements must be at least vectors, but are scalars")
    return shape and (None, *shape[1:])


def _concat(items: TensorList, shape: Shape, leading: list[int], dtype: DType) -> list[Array]:
    _require_list(items, dtype)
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
    joined = np.concatenate(parts) if parts else zeros((0, *tail), dtype)
    return [joined, np.array([len(part) for part in parts], np.int64)]


def _concat_shapes(handle: Fact, shape: Shape) -> list[Shape]:
    declared = _any_leading_extent(handle.handle and handle.handle.shape)
    return [shapes.merge(declared, _any_leading_extent(shape)), (None,)]


@_for_floats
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
    _ELEMENTS_AND_SHAPE,
    shape=lambda handle, shape, leading_dims: _concat_shapes(handle, _given_shape(shape)),
    constants=["element_shape"],
    kernel=lambda items, shape, leading_dims, *, element_dtype: _concat(
        items, _parse_shape(shape.tolist()), leading_dims.ravel().tolist(), element_dtype
    ),
    gradient=_concat_gradient,
)


def _split_shape(tensor: Fact, element_shape: Fact, lengths: Fact) -> Fact:
    _require_rows(tensor)
    rules.with_rank(lengths, 1, "lengths")
    shape = _given_shape(element_shape)
    shapes.merge(_any_leading_extent(shape), _any_leading_extent(tensor.shape))
    return _new_list(shape, tensor.dtype)


def _split(tensor: Array, shape: Array, lengths: Array, *, element_dtype: DType) -> TensorList:
    if lengths.min(initial=0) < 0 or lengths.sum() != len(tensor):
        raise ValueError(f"Cannot split {len(tensor)} rows into lengths {lengths.tolist()}")
    items = TensorList(_contents(shape, element_dtype))
    parts = np.split(tensor, np.cumsum(lengths))[:-1]
    for part in parts:
        _require_fit(items, part.shape, element_dtype)
    return items.updated(dict(enumerate(parts)), len(parts))


@_for_floats
def _split_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    tensor, _, lengths = call.inputs
    shape = ops.ConcatV2([building.int_vector([-1]), _row_shape(tensor)], 0)
    result = ops.TensorListConcatV2(grad, shape, lengths, element_dtype=dtype)
    result.set_shape(tensor.shape)
    return [result]


define(
    "TensorListSplit",
    "tensor: element_dtype, element_shape: shape_type, lengths: int64 -> output_handle: variant",
    _ELEMENTS_AND_SHAPE,
    shape=_split_shape,
    constants=["element_shape"],
    kernel=_split,
    gradient=_split_gradient,
)
