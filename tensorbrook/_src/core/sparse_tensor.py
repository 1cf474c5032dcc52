"""Tensors that list only some of their elements."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.composite import (
    CompositeTensor,
    ShapedSpec,
    TensorSpec,
    ValuesInGraph,
)
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, TensorShape
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.services import Service

_sessions: Service[Any] = Service("sessions")


class SparseTensor(CompositeTensor, ValuesInGraph):
    """A tensor of shape `dense_shape` that is zero but for `values`, which lie at `indices`."""

    __array_priority__ = 100
    _load_overrides: Service[object] = Service("sparse_overrides")

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self._indices = convert(indices, dtypes.int64)
        self._values = convert(values)
        self._dense_shape = convert(dense_shape, dtypes.int64)
        for name, tensor, rank in [
            ("indices", self._indices, 2),
            ("values", self._values, 1),
            ("dense_shape", self._dense_shape, 1),
        ]:
            if tensor.shape.rank not in (None, rank):
                raise ValueError(f"`{name}` must be rank {rank}, but has shape {tensor.shape}.")
        if not shapes.compatible(
            dims(self._indices), (self._values.shape[0], self._dense_shape.shape[0])
        ):
            raise ValueError(
                f"`indices` has shape {self._indices.shape}, but needs one row for each of "
                f"{self._values.shape[0]} values and one column for each of "
                f"{self._dense_shape.shape[0]} dimensions."
            )
        known = self._dense_shape._fact.integers()
        self._dims: Shape = known and tuple(None if n is None or n < 0 else n for n in known)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        if not isinstance(sparse_tensor_value, SparseTensor):
            raise TypeError(f"Expected a SparseTensor, but got {sparse_tensor_value!r}.")
        value = sparse_tensor_value
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def indices(self) -> Tensor:
        return self._indices

    @property
    def values(self) -> Tensor:
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        return self._dense_shape

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def shape(self) -> TensorShape:
        return shapes.wrap_shape(self._dims)

    def get_shape(self) -> TensorShape:
        return self.shape

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Its arrays in `session`, or else in the default session."""
        return _sessions().run_element(self, feed_dict, session)

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of the shape while tracing."""
        self._dims = shapes.merge(self._dims, shapes.as_dims(shape))

    def with_values(self, new_values: Any) -> SparseTensor:
        """A sparse tensor with other values, of any dtype, at the same places."""
        result = SparseTensor(self._indices, new_values, self._dense_shape)
        result.set_shape(self._dims)
        return result

    @property
    def _type_spec(self) -> SparseTensorSpec:
        return SparseTensorSpec(self.shape, self.dtype)

    def _combine_with_dense(self, op_name: str, other: Any) -> SparseTensor:
        dense = convert(other, self.dtype)
        op = getattr(ops, op_name)
        return self.with_values(op(self._indices, self._values, self._dense_shape, dense))

    def __mul__(self, other: Any) -> SparseTensor:
        return self._combine_with_dense("SparseDenseCwiseMul", other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> SparseTensor:
        if not self.dtype.is_integer:
            return self._combine_with_dense("SparseDenseCwiseDiv", other)
        wide = dtypes.float32 if self.dtype.size <= 2 else dtypes.float64
        divisor = ops.Cast(convert(other, self.dtype), DstT=wide)
        return self.with_values(ops.Cast(self._values, DstT=wide)) / divisor

    def __repr__(self) -> str:
        return (
            f"SparseTensor(indices={self._indices!s}, values={self._values!s}, "
            f"dense_shape={self._dense_shape!s})"
        )


class SparseTensorSpec(ShapedSpec):
    """The dtype and partly known dense shape of a SparseTensor."""

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self.shape = TensorShape(shape)
        self.dtype: DType = dtypes.as_dtype(dtype)

    @classmethod
    def from_value(cls, value: Any) -> SparseTensorSpec:
        if not isinstance(value, SparseTensor):
            raise TypeError(f"Expected a SparseTensor, but got {value!r}.")
        return cls(value.shape, value.dtype)

    @property
    def value_type(self) -> type:
        return SparseTensor

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    @property
    def _component_specs(self) -> Any:
        rank = self.shape.rank
        return [
            TensorSpec([None, rank], dtypes.int64),
            TensorSpec([None], self.dtype),
            TensorSpec([rank], dtypes.int64),
        ]

    def _to_components(self, value: Any) -> Any:
        return [value.indices, value.values, value.dense_shape]

    def _from_components(self, components: Any) -> Any:
        result = SparseTensor(*components)
        # Mapping a function over the components may change the shape, which then prevails.
        if result.shape.is_compatible_with(self.shape):
            result.set_shape(self.shape)
        return result
