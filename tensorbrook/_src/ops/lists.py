"""Making lists, and their single elements: what TensorArray and loop gradients are made of."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, HandleData
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.list_values import TensorList

ELEMENTS = "element_dtype: type"
ELEMENTS_AND_SHAPE = "element_dtype: type; shape_type: int32 | int64"


def shape_argument(shape: Shape) -> Tensor:
    """A partly known shape as these ops take it: -1 for an unknown extent, or for the rank."""
    return building.int_vector(-1 if shape is None else [-1 if e is None else e for e in shape])


def parse_shape(extents: Any) -> Shape:
    if isinstance(extents, list | tuple):
        if any(extent is not None and extent < -1 for extent in extents):
            raise ValueError(f"`element_shape` is {list(extents)}, but dimensions must be >= -1")
        return tuple(None if extent == -1 else extent for extent in extents)
    if extents not in (None, -1):
        raise ValueError(f"A scalar `element_shape` must be -1, not {extents}")
    return None


def given_shape(element_shape: Fact) -> Shape:
    if element_shape.rank not in (None, 0, 1):
        raise ValueError(
            f"`element_shape` must be a vector, but has shape {format_shape(element_shape.shape)}"
        )
    return parse_shape(element_shape.integers() if element_shape.rank else element_shape.scalar())


def known_element_shape(handle: Fact, element_shape: Fact) -> Shape:
    return shapes.merge(handle.handle and handle.handle.shape, given_shape(element_shape))


def new_list(shape: Shape, dtype: DType) -> Fact:
    return Fact((), handle=HandleData(shape, dtype))


def same_list(handle: Fact, *others: Fact) -> Fact:
    return Fact((), handle=handle.handle)


def require_list(value: Any, dtype: DType | None = None) -> None:
    if type(value) is not TensorList:
        raise ValueError(f"Expected a list, but the variant holds a {type(value).__name__}")
    if dtype is not None and value.handle_data.dtype is not dtype:
        raise ValueError(f"The list holds {value.handle_data.dtype.name}, not {dtype.name}")


def require_fit(items: TensorList, shape: tuple[int, ...], dtype: DType) -> None:
    require_list(items, dtype)
    declared = items.handle_data.shape
    if declared != shape and not shapes.compatible(declared, shape):
        raise ValueError(
            f"Cannot put a tensor of shape {format_shape(shape)} "
            f"in a list of elements of shape {format_shape(declared)}"
        )


def require_length(length: int) -> int:
    if length < 0:
        raise ValueError(f"A list cannot have {length} elements")
    return length


def for_floats(gradient: Callable[..., Any]) -> Callable[..., Any]:
    """Every list is a variant, and so looks differentiable whatever it holds."""

    @functools.wraps(gradient)
    def checked(call: Call, *grads: Any) -> Any:
        if not call.attrs["element_dtype"].is_differentiable:
            return no_gradient(call)
        results = gradient(call, call.attrs["element_dtype"], *grads)
        return [*results, *[None] * (len(call.inputs) - len(results))]

    return checked


def _new_list_shape(element_shape: Fact, count: Fact, *, element_dtype: DType) -> Fact:
    rules.with_rank(count, 0, "num_elements")
    return new_list(given_shape(element_shape), element_dtype)


def declared_contents(element_shape: Array, dtype: DType) -> HandleData:
    return HandleData(parse_shape(element_shape.tolist()), dtype)


define(
    "EmptyTensorList",
    "element_shape: shape_type, max_num_elements: int32 -> handle: variant",
    ELEMENTS_AND_SHAPE,
    shape=_new_list_shape,
    constants=["element_shape"],
    kernel=lambda element_shape, capacity, *, element_dtype: TensorList(
        declared_contents(element_shape, element_dtype), capacity=int(capacity)
    ),
    gradient=no_gradient,
)

define(
    "TensorListReserve",
    "element_shape: shape_type, num_elements: int32 -> handle: variant",
    ELEMENTS_AND_SHAPE,
    shape=_new_list_shape,
    constants=["element_shape"],
    kernel=lambda element_shape, length, *, element_dtype: TensorList(
        declared_contents(element_shape, element_dtype), require_length(int(length))
    ),
    gradient=no_gradient,
)


def _length(items: TensorList) -> Array:
    require_list(items)
    return np.array(items.length, np.int32)


define(
    "TensorListLength",
    "input_handle: variant -> length: int32",
    shape=rules.scalar_shape,
    kernel=_length,
    gradient=no_gradient,
)


def _declared_rank(handle: Fact) -> Shape:
    shape = handle.handle and handle.handle.shape
    return None if shape is None else (len(shape),)


def _declared_shape(items: TensorList, *, shape_type: DType) -> Array:
    require_list(items)
    shape = items.handle_data.shape
    extents = -1 if shape is None else [-1 if extent is None else extent for extent in shape]
    return np.array(extents, shape_type.numpy)


define(
    "TensorListElementShape",
    "input_handle: variant -> element_shape: shape_type",
    "shape_type: int32 | int64",
    shape=_declared_rank,
    kernel=_declared_shape,
    gradient=no_gradient,
)


def _resize(items: TensorList, size: Array) -> TensorList:
    require_list(items)
    return items.resized(require_length(size.item()))


def shrunk_to(grad: Tensor, like: Tensor) -> Tensor:
    return ops.TensorListResize(grad, ops.TensorListLength(like))


define(
    "TensorListResize",
    "input_handle: variant, size: int32 -> output_handle: variant",
    shape=same_list,
    kernel=_resize,
    gradient=lambda call, grad: [shrunk_to(grad, call.inputs[0]), None],
)


def _push(items: TensorList, tensor: Any, *, element_dtype: DType) -> TensorList:
    require_fit(items, tensor.shape, element_dtype)
    if items.length == items.capacity:
        raise ValueError(f"The list is full: it may hold {items.capacity} elements")
    return items.updated({items.length: tensor}, items.length + 1)


@for_floats
def _push_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor]:
    return ops.TensorListPopBack.many(grad, building.shape_of(call.inputs[1]), element_dtype=dtype)


define(
    "TensorListPushBack",
    "input_handle: variant, tensor: element_dtype -> output_handle: variant",
    ELEMENTS,
    shape=same_list,
    kernel=_push,
    gradient=_push_gradient,
)


def _get(items: TensorList, index: Any, element_shape: Array, *, element_dtype: DType) -> Any:
    require_list(items, element_dtype)
    position = int(index)
    if position < items.length and (value := items.stored(position)) is not None:
        return value
    return items.read(position, parse_shape(element_shape.tolist()))


def _pop(items: TensorList, element_shape: Array, *, element_dtype: DType) -> list[Any]:
    require_list(items)
    if not items.length:
        raise ValueError("Cannot pop from an empty list")
    last = _get(items, items.length - 1, element_shape, element_dtype=element_dtype)
    return [items.resized(items.length - 1), last]


define(
    "TensorListPopBack",
    "input_handle: variant, element_shape: int32 -> output_handle: variant, tensor: element_dtype",
    ELEMENTS,
    shape=lambda handle, shape: [same_list(handle), known_element_shape(handle, shape)],
    constants=["element_shape"],
    kernel=_pop,
    gradient=for_floats(lambda call, dtype, rest, last: [ops.TensorListPushBack(rest, last)]),
)


def _get_shape(handle: Fact, index: Fact, element_shape: Fact) -> Shape:
    rules.with_rank(index, 0, "index")
    return known_element_shape(handle, element_shape)


@for_floats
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
    return same_list(handle)


def _set(
    items: TensorList,
    index: Array,
    item: Any,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool,
) -> TensorList:
    require_fit(items, item.shape, element_dtype)
    position = int(index)
    if position < 0 or (position >= items.length and not resize_if_index_out_of_bounds):
        raise ValueError(f"Cannot set element {position} of a list of {items.length} elements")
    return items.updated({position: item}, max(items.length, position + 1))


@for_floats
def _set_gradient(call: Call, dtype: DType, grad: Tensor) -> list[Tensor | None]:
    items, index, item = call.inputs
    for_item = ops.TensorListGetItem(grad, index, building.shape_of(item), element_dtype=dtype)
    for_list = ops.TensorListSetItem(grad, index, ops.ZerosLike(for_item))
    if call.attrs["resize_if_index_out_of_bounds"]:
        for_list = shrunk_to(for_list, items)
    return [for_list, None, for_item]


define(
    "TensorListSetItem",
    "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant",
    "element_dtype: type; resize_if_index_out_of_bounds: bool = False",
    shape=_set_shape,
    kernel=_set,
    gradient=_set_gradient,
)
