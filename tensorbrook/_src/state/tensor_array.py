"""tf.TensorArray."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, TensorShape, format_shape
from tensorbrook._src.core.tensor import EagerTensor, Tensor, static_value
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.ops import building
from tensorbrook._src.ops.lists import shape_argument


def _as_int32(value: Any) -> Tensor:
    tensor = convert(value, hint=dtypes.int32)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Sizes and indices must be integers, not {tensor.dtype.name}.")
    return building.cast(tensor, dtypes.int32)


def _out_of_range(message: str) -> errors.OutOfRangeError:
    return errors.OutOfRangeError(None, None, message)


class TensorArray(CompositeTensor):
    """A list of tensors of one dtype that a loop can carry. Use the array that a write returns.

    When executing eagerly a write also changes the array itself, as it does in TensorFlow.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Any = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise ValueError("`handle` is not supported: a TensorArray is known by its `flow`.")
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs either a `size` or a `flow`, and not both.")
        self._dtype = dtypes.as_dtype(dtype)
        self._dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._element_shape: Shape = shapes.as_dims(element_shape)
        # The number of elements, if it is fixed and known before the graph runs.
        self._size: int | None = None
        # The indices that an eager array has given away, if it forgets what is read.
        self._cleared: set[int] | None = None
        if flow is None:
            size = _as_int32(size)
            shape = shape_argument(self._element_shape)
            flow = ops.TensorListReserve(shape, size, element_dtype=self._dtype)
            if not dynamic_size and (known := static_value(size)) is not None:
                self._size = int(known)
            if current_graph() is None and clear_after_read in (None, True):
                self._cleared = set()
        self._flow: Tensor = convert(flow, dtypes.variant)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def dynamic_size(self) -> bool:
        return self._dynamic_size

    @property
    def element_shape(self) -> TensorShape:
        return shapes.wrap_shape(self._element_shape)

    @property
    def flow(self) -> Tensor:
        """The variant tensor that holds the elements."""
        return self._flow

    @property
    def handle(self) -> None:
        return None

    @property
    def _type_spec(self) -> TypeSpec:
        return TensorArraySpec(
            self._element_shape, self._dtype, self._dynamic_size, self._infer_shape
        )

    def _continued(self, flow: Tensor, others: Iterable[TensorArray] = ()) -> TensorArray:
        """The array in `flow`, which a branch or a loop gives for this one or one of `others`."""
        result = copy.copy(self)
        result._flow, result._cleared = flow, None
        for other in others:
            pair = result._element_shape, other._element_shape
            # A write fixes the shape of all elements, also of those in the other branch.
            promised = self._infer_shape and other._infer_shape and shapes.compatible(*pair)
            result._element_shape = shapes.merge(*pair) if promised else shapes.relax(*pair)
            result._size = result._size if result._size == other._size else None
            result._dynamic_size |= other._dynamic_size
        return result

    def _changed(self, flow: Tensor, written: Shape, indices: Iterable[int]) -> TensorArray:
        result = self if current_graph() is None else self._continued(flow)
        result._flow = flow
        if self._infer_shape:
            result._element_shape = shapes.merge(self._element_shape, written)
        if result._cleared:
            result._cleared.difference_update(indices)
        return result

    def _eager_length(self) -> int | None:
        flow = self._flow
        return flow._value.length if isinstance(flow, EagerTensor) and not current_graph() else None

    def _checked_indices(self, indices: Tensor, writing: bool) -> list[int]:
        """When executing eagerly: the indices, which must be usable. Otherwise, none."""
        length = self._eager_length()
        if length is None:
            return []
        found: list[int] = static_value(indices).ravel().tolist()
        for index in found:
            if index < 0 or (index >= length and not (writing and self._dynamic_size)):
                raise _out_of_range(
                    f"Cannot {'write' if writing else 'read'} index {index} of a TensorArray "
                    f"of {'' if self._dynamic_size else 'fixed '}size {length}."
                )
            if not writing and self._cleared and index in self._cleared:
                raise errors.invalid_argument(
                    f"Index {index} of the TensorArray was cleared when it was first read. "
                    "Create the array with clear_after_read=False to read it again."
                )
        return found

    def _as_elements(self, value: Any) -> Tensor:
        tensor = convert(value, hint=self._dtype)
        if tensor.dtype is not self._dtype:
            raise errors.invalid_argument(
                f"Cannot write a {tensor.dtype.name} tensor to a TensorArray of {self._dtype.name}."
            )
        return tensor

    def _require_fit(self, shape: Shape) -> Shape:
        if not shapes.compatible(shape, self._element_shape):
            raise ValueError(
                f"Cannot write an element of shape {format_shape(shape)} to a TensorArray of "
                f"elements of shape {format_shape(self._element_shape)}. To mix shapes, create it "
                "with infer_shape=False."
            )
        return shape

    def identity(self) -> TensorArray:
        """An array with the same elements."""
        return self._changed(ops.Identity(self._flow), None, ())

    def grad(self, source: Any, flow: Any = None, name: str | None = None) -> TensorArray:
        raise NotImplementedError("TensorArray.grad is not supported. Use a tf.GradientTape.")

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        return ops.TensorListLength(self._flow) if self._size is None else convert(self._size)

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """The element at `index`; zeros if it was never written."""
        position = _as_int32(index)
        indices = self._checked_indices(position, writing=False)
        shape = shape_argument(self._element_shape)
        item = ops.TensorListGetItem(self._flow, position, shape, element_dtype=self._dtype)
        if self._cleared is not None:
            self._cleared.update(indices)
        return item

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with `value` at `index`."""
        position, item = _as_int32(index), self._as_elements(value)
        indices = self._checked_indices(position, writing=True)
        shape = self._require_fit(item._dims)
        flow = ops.TensorListSetItem(
            self._flow, position, item, resize_if_index_out_of_bounds=self._dynamic_size
        )
        return self._changed(flow, shape, indices)

    def stack(self, name: str | None = None) -> Tensor:
        """All elements as one tensor."""
        shape = self._element_shape
        if self._eager_length() == 0 and not shapes.is_static(shape):
            shape = ()
        count = -1 if self._size is None else self._size
        return ops.TensorListStack(
            self._flow, shape_argument(shape), element_dtype=self._dtype, num_elements=count
        )

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements at `indices` as one tensor."""
        positions, shape = _as_int32(indices), shape_argument(self._element_shape)
        return ops.TensorListGather(self._flow, positions, shape, element_dtype=self._dtype)

    def concat(self, name: str | None = None) -> Tensor:
        """All elements joined along their first axis."""
        shape = shape_argument(self._element_shape)
        no_lengths = building.int_vector([], dtypes.int64)
        return ops.TensorListConcatV2(self._flow, shape, no_lengths, element_dtype=self._dtype)

    def _replaced(self, flow: Tensor, written: Shape, count: int | None) -> TensorArray:
        result = self._changed(flow, written, set(self._cleared or ()))
        result._size = None if self._dynamic_size else count
        return result

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """The array whose elements are the rows of `value`."""
        tensor = self._as_elements(value)
        rows = tensor._dims[0] if tensor._dims else None
        if self._size is not None and rows is not None and rows > self._size:
            raise ValueError(f"Cannot unstack {rows} rows into a TensorArray of size {self._size}.")
        shape = self._require_fit(tensor._dims and tensor._dims[1:])
        declared = shape_argument(self._element_shape)
        return self._replaced(ops.TensorListFromTensor(tensor, declared), shape, rows)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` at `indices`."""
        positions, tensor = _as_int32(indices), self._as_elements(value)
        written = self._checked_indices(positions, writing=True)
        shape = self._require_fit(tensor._dims and tensor._dims[1:])
        flow = ops.TensorListScatterIntoExistingList(self._flow, tensor, positions)
        return self._changed(flow, shape, written)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """The array whose elements are runs of `lengths` rows of `value`."""
        tensor = self._as_elements(value)
        lengths = building.cast(convert(lengths, hint=dtypes.int64), dtypes.int64)
        count = shapes.element_count(lengths._dims)
        if self._eager_length() not in (None, count) and not self._dynamic_size:
            raise errors.invalid_argument(
                f"Cannot split into {count} parts for a TensorArray of size {self._size}."
            )
        known = static_value(lengths)
        distinct = set() if known is None else set(known.ravel().tolist())
        rows = distinct.pop() if len(distinct) == 1 else None
        shape = self._require_fit(tensor._dims and (rows, *tensor._dims[1:]))
        flow = ops.TensorListSplit(tensor, shape_argument(self._element_shape), lengths)
        return self._replaced(flow, shape, count)

    def close(self, name: str | None = None) -> None:
        """Lets go of an eager array's elements."""
        if self._eager_length():
            self._replaced(ops.TensorListResize(self._flow, 0), None, 0)

    def mark_used(self) -> None:
        """TensorFlow warns of a write whose result is dropped unless this is called on it."""


class TensorArraySpec(TypeSpec):
    """Describes a TensorArray."""

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._element_shape = TensorShape(element_shape)
        self._dtype = dtypes.as_dtype(dtype)
        self._dynamic_size = dynamic_size
        self._infer_shape = infer_shape

    @staticmethod
    def from_value(value: Any) -> TypeSpec:
        if not isinstance(value, TensorArray):
            raise TypeError(f"Expected a TensorArray, but got {type(value).__name__}.")
        return value._type_spec

    @property
    def value_type(self) -> type:
        return TensorArray

    def is_compatible_with(self, other: Any) -> bool:
        return super().is_compatible_with(other)

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_shape, self._dtype, self._dynamic_size, self._infer_shape

    @property
    def _component_specs(self) -> Any:
        return [TensorSpec((), dtypes.variant)]

    def _to_components(self, value: Any) -> Any:
        return [value.flow]

    def _from_components(self, components: Any) -> Any:
        return TensorArray(
            self._dtype,
            flow=components[0],
            dynamic_size=self._dynamic_size,
            infer_shape=self._infer_shape,
            element_shape=self._element_shape,
        )
