"""TensorFlow 1's mutable TensorArray and Stack. A `flow` carries no data: it only orders ops."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, Opaque
from tensorbrook._src.core.op import Call, Effect, define, no_gradient, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import zeros

_FLOW = np.zeros((), np.float32)
# Names the gradient array that tapes use.
_TAPE_SOURCE = "tape"

_define = functools.partial(define, effect=Effect.WRITES)


class MutableArray(Opaque):
    """Elements that are each written once. Those of a gradient array are summed instead."""

    def __init__(self, size: int, dtype: DType, element_shape: Shape, grows: bool) -> None:
        if size < 0:
            raise ValueError(f"The size of a TensorArray must be >= 0, but is {size}")
        self.size, self.dtype, self.element_shape, self._grows = size, dtype, element_shape, grows
        self._elements: dict[int, Array] = {}
        self._gradients: dict[str, MutableArray] = {}
        # For a gradient array: the elements whose shapes its own have.
        self._primal: dict[int, Array] | None = None
        self._read_once = False

    def gradient(self, source: str) -> MutableArray:
        if source not in self._gradients:
            new = MutableArray(self.size, self.dtype, self.element_shape, grows=False)
            # A persistent tape starts each backward pass from zeros.
            new._primal, new._read_once = self._elements, source == _TAPE_SOURCE
            self._gradients[source] = new
        return self._gradients[source]

    def write(self, index: int, value: Array) -> None:
        if index < 0 or (index >= self.size and not self._grows):
            raise ValueError(f"Cannot write to index {index} of a TensorArray of size {self.size}")
        if value.dtype != self.dtype.numpy:
            raise TypeError(f"The TensorArray holds {self.dtype.name}, not {value.dtype}")
        shapes.merge(self.element_shape, value.shape)
        if index in self._elements:
            if self._primal is None:
                raise ValueError(f"Index {index} of the TensorArray has already been written to")
            value = np.asarray(self._elements[index] + value)
        self._elements[index] = value
        self.size = max(self.size, index + 1)

    def write_all(self, indices: Iterable[int], values: Iterable[Array]) -> Array:
        for index, value in zip(indices, values, strict=True):
            self.write(index, value)
        return _FLOW

    def read(self, index: int, shape: Shape = None) -> Array:
        if not 0 <= index < self.size:
            raise ValueError(f"Cannot read index {index} of a TensorArray of size {self.size}")
        if index in self._elements:
            return self._elements.pop(index) if self._read_once else self._elements[index]
        if self._primal is not None and index in self._primal:
            return np.zeros_like(self._primal[index])
        return self.zeros((), shape)

    def zeros(self, leading: tuple[int, ...], element_shape: Shape) -> Array:
        shape = shapes.merge(self.element_shape, element_shape)
        if not shapes.is_static(shape):
            raise ValueError(
                "The TensorArray has no such element, and the shape of its elements, "
                f"{format_shape(shape)}, is not known well enough to make zeros"
            )
        require_memory(Fact(leading + shape, self.dtype))
        return zeros(leading + shape, self.dtype.numpy)


class _Stack(Opaque):
    def __init__(self, limit: int) -> None:
        self.limit = math.inf if limit < 0 else limit
        self.items: list[Any] = []


def _on(kind: type, handle: Any, dtype: DType | None = None) -> Any:
    if not isinstance(handle, kind):
        raise TypeError(f"Expected the handle of a {kind.__name__}, not a {type(handle).__name__}")
    if dtype is not None and isinstance(handle, MutableArray) and handle.dtype is not dtype:
        raise TypeError(f"The TensorArray holds {handle.dtype.name}, not {dtype.name}")
    return handle


_array = functools.partial(_on, MutableArray)


def _create(size: Array, *, dtype: DType, element_shape: Shape, dynamic_size: bool) -> list[Any]:
    return [MutableArray(int(size), dtype, element_shape, dynamic_size), _FLOW]


def _gather(
    handle: Any, indices: Array, flow: Array, *, dtype: DType, element_shape: Shape
) -> Array:
    array: MutableArray = _array(handle, dtype)
    if not indices.size:
        return array.zeros((0,), element_shape)
    result = np.stack([array.read(index, element_shape) for index in indices.tolist()])
    shapes.merge(result.shape[1:], element_shape)
    return result


def _scatter(handle: Any, indices: Array, value: Array, flow: Array) -> Array:
    rows = (value[row, ...] for row in range(len(value)))
    return _array(handle).write_all(indices.tolist(), rows)  # type: ignore[no-any-return]


def _concat(handle: Any, flow: Array, *, dtype: DType, element_shape_except0: Shape) -> list[Array]:
    array: MutableArray = _array(handle, dtype)
    parts = [array.read(index) for index in range(array.size)]
    if parts:
        result = np.concatenate(parts)
        shapes.merge(result.shape[1:], element_shape_except0)
    elif shapes.is_static(element_shape_except0):
        result = zeros((0, *element_shape_except0), dtype.numpy)
    else:
        raise ValueError("An empty TensorArray can be joined only if its elements' shape is known")
    return [result, np.array([len(part) for part in parts], np.int64)]


def _split(handle: Any, value: Array, lengths: Array, flow: Array) -> Array:
    if lengths.sum() != len(value) or (lengths < 0).any():
        raise ValueError(f"The lengths {lengths.tolist()} do not divide {len(value)} rows")
    parts = np.split(value, np.cumsum(lengths))[:-1]
    return _array(handle).write_all(range(len(parts)), parts)  # type: ignore[no-any-return]


def _rows_shape(rows: int | None, rest: Shape) -> Shape:
    return None if rest is None else (rows, *rest)


def _index_shape(handle: Fact, index: Fact, *others: Fact) -> Shape:
    rules.with_rank(index, 0, "index")
    return () if len(others) == 2 else None


def _scatter_shape(handle: Fact, indices: Fact, value: Fact, flow: Fact) -> Shape:
    rules.require_min_rank(value, 1, "value")
    shapes.merge(rules.with_rank(indices, 1, "indices"), value.shape and value.shape[:1])
    return ()


def _split_shape(handle: Fact, value: Fact, lengths: Fact, flow: Fact) -> Shape:
    rules.require_min_rank(value, 1, "value")
    rules.with_rank(lengths, 1, "lengths")
    return ()


def _gradient_array(call: Call, flow: Tensor) -> list[Tensor]:
    return ops.TensorArrayGradV3.many(call.inputs[0], flow, source=_TAPE_SOURCE)


def _reading_gradient(writer: str) -> Any:
    """What was read has its gradient added to the same places of the gradient array."""

    def gradient(call: Call, grad: Tensor) -> list[Any]:
        handle, flow = _gradient_array(call, call.inputs[-1])
        return [None, None, getattr(ops, writer)(handle, call.inputs[1], grad, flow)]

    return gradient


def _writing_gradient(reader: str) -> Any:
    def gradient(call: Call, flow: Tensor) -> list[Any]:
        handle, _ = _gradient_array(call, flow)
        grad = getattr(ops, reader)(handle, call.inputs[1], flow, dtype=call.attrs["T"])
        return [None, None, grad, flow]

    return gradient


def _concat_gradient(call: Call, grad: Tensor, unused: Any) -> list[Any]:
    handle, flow = _gradient_array(call, call.inputs[-1])
    return [None, ops.TensorArraySplitV3(handle, grad, call.outputs[1], flow)]


def _split_gradient(call: Call, flow: Tensor) -> list[Any]:
    handle, _ = _gradient_array(call, flow)
    return [None, ops.TensorArrayConcatV3(handle, flow, dtype=call.attrs["T"]), None, flow]


_define(
    "TensorArrayV3",
    "size: int32 -> handle: resource, flow: float32",
    "dtype: type; element_shape: shape = None; dynamic_size: bool = False; "
    "clear_after_read: bool = True; identical_element_shapes: bool = False; "
    "tensor_array_name: string = ''",
    shape=lambda size: [rules.with_rank(size, 0, "size"), ()],
    kernel=_create,
    gradient=no_gradient,
)
_define(
    "TensorArrayGradV3",
    "handle: resource, flow_in: float32 -> grad_handle: resource, flow_out: float32",
    "source: string",
    shape=lambda handle, flow: [(), ()],
    kernel=lambda handle, flow, *, source: [_array(handle).gradient(source), _FLOW],
    gradient=no_gradient,
)
_define(
    "TensorArrayWriteV3",
    "handle: resource, index: int32, value: T, flow_in: float32 -> flow_out: float32",
    "T: type",
    shape=_index_shape,
    kernel=lambda handle, index, value, flow: _array(handle).write_all([int(index)], [value]),
    gradient=_writing_gradient("TensorArrayReadV3"),
)
_define(
    "TensorArrayReadV3",
    "handle: resource, index: int32, flow_in: float32 -> value: dtype",
    "dtype: type",
    shape=_index_shape,
    kernel=lambda handle, index, flow, *, dtype: _array(handle, dtype).read(int(index)),
    gradient=_reading_gradient("TensorArrayWriteV3"),
    effect=Effect.READS,
)
_define(
    "TensorArrayScatterV3",
    "handle: resource, indices: int32, value: T, flow_in: float32 -> flow_out: float32",
    "T: type",
    shape=_scatter_shape,
    kernel=_scatter,
    gradient=_writing_gradient("TensorArrayGatherV3"),
)
_define(
    "TensorArrayGatherV3",
    "handle: resource, indices: int32, flow_in: float32 -> value: dtype",
    "dtype: type; element_shape: shape = None",
    shape=lambda handle, indices, flow, *, element_shape: _rows_shape(
        rules.with_rank(indices, 1, "indices")[0], element_shape
    ),
    kernel=_gather,
    gradient=_reading_gradient("TensorArrayScatterV3"),
    effect=Effect.READS,
)
_define(
    "TensorArraySplitV3",
    "handle: resource, value: T, lengths: int64, flow_in: float32 -> flow_out: float32",
    "T: type",
    shape=_split_shape,
    kernel=_split,
    gradient=_split_gradient,
)
_define(
    "TensorArrayConcatV3",
    "handle: resource, flow_in: float32 -> value: dtype, lengths: int64",
    "dtype: type; element_shape_except0: shape = None",
    shape=lambda handle, flow, *, element_shape_except0: [
        _rows_shape(None, element_shape_except0),
        (None,),
    ],
    kernel=_concat,
    gradient=_concat_gradient,
    effect=Effect.READS,
)
_define(
    "TensorArraySizeV3",
    "handle: resource, flow_in: float32 -> size: int32",
    shape=rules.scalar_shape,
    kernel=lambda handle, flow: np.array(_array(handle).size, np.int32),
    gradient=no_gradient,
    effect=Effect.READS,
)


def _push(handle: Any, value: Any) -> Any:
    stack: _Stack = _on(_Stack, handle)
    if len(stack.items) >= stack.limit:
        raise ValueError(f"The stack is full: it holds {stack.limit} items")
    stack.items.append(value)
    return value


def _pop(handle: Any, *, elem_type: DType) -> Any:
    stack: _Stack = _on(_Stack, handle)
    if not stack.items:
        raise ValueError("The stack is empty")
    if not elem_type.is_opaque and stack.items[-1].dtype != elem_type.numpy:
        raise TypeError(f"The stack holds {stack.items[-1].dtype}, not {elem_type.name}")
    return stack.items.pop()


_define(
    "StackV2",
    "max_size: int32 -> handle: resource",
    "elem_type: type; stack_name: string = ''",
    shape=lambda max_size: rules.with_rank(max_size, 0, "max_size"),
    kernel=lambda max_size: _Stack(int(max_size)),
    gradient=no_gradient,
)
_define(
    "StackPushV2",
    "handle: resource, elem: T -> output: T",
    "T: type; swap_memory: bool = False",
    shape=lambda handle, elem: elem.shape,
    kernel=_push,
    gradient=no_gradient,
)
_define(
    "StackPopV2",
    "handle: resource -> elem: elem_type",
    "elem_type: type",
    shape=lambda handle: None,
    kernel=_pop,
    gradient=no_gradient,
)
# Their memory goes with the last use of the handle.
for _name in ("TensorArrayCloseV3", "StackCloseV2"):
    _define(
        _name,
        "handle: resource ->",
        shape=rules.no_outputs,
        kernel=lambda handle: None,
        gradient=no_gradient,
    )
