"""Rows of a larger tensor: the gradient of a gather."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec, ValuesInGraph
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, rank_of


def _densely(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """An operator and its reflection, for results that are not zero outside the listed rows."""
    return (lambda x, y: function(convert(x), y)), (lambda x, y: function(y, convert(x)))


class IndexedSlices(CompositeTensor, ValuesInGraph):
    """A tensor that is zero but for rows `indices`, which hold `values`. Repeated rows add up."""

    __array_priority__ = 100

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = convert(values)
        self.indices = convert(indices)
        self.dense_shape = None if dense_shape is None else convert(dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def name(self) -> str:
        return self.values.name  # type: ignore[attr-defined,no-any-return]

    @property
    def device(self) -> str:
        return self.values.device

    @property
    def shape(self) -> TensorShape:
        return TensorShape(None if self.dense_shape is None else self.dense_shape._fact.integers())

    @property
    def _type_spec(self) -> TypeSpec:
        shape = TensorShape([None]).concatenate(self.values.shape[1:]).merge_with(self.shape)
        shape_dtype = None if self.dense_shape is None else self.dense_shape.dtype
        return IndexedSlicesSpec(
            shape, self.dtype, self.indices.dtype, shape_dtype, self.indices.shape
        )

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if self.dense_shape is None:
            raise ValueError("IndexedSlices without a dense_shape cannot become a tensor.")
        rows = (self.dense_shape._fact.integers() or (None,))[0]
        count = self.dense_shape[0] if rows is None else rows
        return ops.UnsortedSegmentSum(self.values, self.indices, count)

    def with_values(self, values: Tensor) -> IndexedSlices:
        return IndexedSlices(values, self.indices, self.dense_shape)

    def __neg__(self) -> IndexedSlices:
        return self.with_values(-self.values)

    def __mul__(self, other: Any) -> IndexedSlices | Tensor:
        factor = convert(other, self.dtype)
        if rank_of(factor) == 0:
            return self.with_values(self.values * factor)
        return convert(self) * factor

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> IndexedSlices | Tensor:
        divisor = convert(other, self.dtype)
        if rank_of(divisor) == 0:
            return self.with_values(self.values / divisor)
        return convert(self) / divisor

    __add__, __radd__ = _densely(operator.add)
    __sub__, __rsub__ = _densely(operator.sub)
    __pow__, __rpow__ = _densely(operator.pow)
    __rtruediv__ = _densely(operator.truediv)[1]

    def __repr__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape!s}"
        return f"IndexedSlices(indices={self.indices!s}, values={self.values!s}{shape})"


class IndexedSlicesSpec(TypeSpec):
    """Describes IndexedSlices."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self._shape = TensorShape(shape)
        self._dtype = dtypes.as_dtype(dtype)
        self._indices_dtype = dtypes.as_dtype(indices_dtype)
        self._shape_dtype = dense_shape_dtype and dtypes.as_dtype(dense_shape_dtype)
        self._indices_shape = TensorShape(indices_shape).merge_with([None])

    @property
    def value_type(self) -> type:
        return IndexedSlices

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._indices_dtype, self._shape_dtype, self._indices_shape

    @property
    def _component_specs(self) -> Any:
        values = TensorSpec(self._indices_shape.concatenate(self._shape[1:]), self._dtype)
        specs = values, TensorSpec(self._indices_shape, self._indices_dtype)
        if self._shape_dtype is None:
            return specs
        return *specs, TensorSpec([self._shape.rank], self._shape_dtype)

    def _to_components(self, value: Any) -> Any:
        parts = value.values, value.indices
        return parts if value.dense_shape is None else (*parts, value.dense_shape)

    def _from_components(self, components: Any) -> Any:
        return IndexedSlices(*components)
