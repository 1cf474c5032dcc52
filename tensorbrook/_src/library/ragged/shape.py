"""What `tf.shape` gives for a ragged tensor."""

from __future__ import annotations

import operator
from typing import Any

from tensorbrook._src.core.composite import CompositeTensor, TypeSpec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.ragged.broadcasting import broadcast
from tensorbrook._src.library.ragged.row_partition import RowPartition
from tensorbrook._src.library.ragged.tensor import (
    RaggedTensor,
    as_ragged_or_dense,
    flat_values_of,
    partitioned,
    partitions_of,
)
from tensorbrook._src.library.vectors import join, known_rank
from tensorbrook._src.ops.building import shape_of


class DynamicRaggedShape(CompositeTensor):
    """The row partitions of a ragged tensor, and the shape of its flat values."""

    _load_overrides = RaggedTensor._load_overrides

    def __init__(self, outline: RaggedTensor) -> None:
        # A tensor of this shape with one more dimension, of extent 0, so that it takes no room.
        self._outline = outline

    @property
    def dtype(self) -> DType:
        return self._outline.row_splits.dtype

    @property
    def row_partitions(self) -> tuple[RowPartition, ...]:
        return tuple(partitions_of(self._outline))

    @property
    def num_row_partitions(self) -> int:
        return self._outline.ragged_rank

    @property
    def inner_shape(self) -> Tensor:
        return shape_of(self._outline.flat_values, self.dtype)[:-1]

    @property
    def rank(self) -> int | None:
        return self._outline.shape[:-1].rank

    def __getitem__(self, index: int) -> Tensor:
        """The extent of a dimension that is not ragged."""
        axis = range(known_rank(self._outline, "to index its shape") - 1)[operator.index(index)]
        if axis == 0:
            return self.row_partitions[0].nrows()
        if axis > self.num_row_partitions:
            return self.inner_shape[axis - self.num_row_partitions]
        length = self.row_partitions[axis - 1].uniform_row_length()
        if length is None:
            raise ValueError(f"Dimension {axis} is ragged, so it has no one extent.")
        return length

    def static_lengths(self) -> list[Any]:
        """Each extent, or a tuple of row lengths for a ragged dimension; None where unknown."""
        lengths: list[Any] = [self.row_partitions[0].static_nrows]
        for partition in self.row_partitions:
            known = None if partition.is_uniform() else static_value(partition.row_lengths())
            uniform_length = partition.static_uniform_row_length
            lengths.append(uniform_length if known is None else tuple(known.tolist()))
        return [*lengths, *(self.inner_shape._fact.integers() or (None, ...))[1:]]

    @property
    def _type_spec(self) -> TypeSpec:
        return DynamicRaggedShapeSpec(self._outline._type_spec)

    def __repr__(self) -> str:
        return (
            f"<DynamicRaggedShape lengths={self.static_lengths()} "
            f"num_row_partitions={self.num_row_partitions}>"
        )


class DynamicRaggedShapeSpec(TypeSpec):
    """Describes a DynamicRaggedShape, by the spec of its outline."""

    def __init__(self, outline: TypeSpec) -> None:
        self._outline = outline

    @property
    def value_type(self) -> type:
        return DynamicRaggedShape

    def _serialize(self) -> tuple[Any, ...]:
        return (self._outline,)

    @property
    def _component_specs(self) -> TypeSpec:
        return self._outline

    def _to_components(self, value: Any) -> Any:
        return value._outline

    def _from_components(self, components: Any) -> DynamicRaggedShape:
        return DynamicRaggedShape(components)


def shape_of_ragged(x: RaggedTensor, dtype: DType) -> DynamicRaggedShape:
    nothing = ops.Fill(join(shape_of(x.flat_values, dtype), [0]), False)
    return DynamicRaggedShape(x.with_row_splits_dtype(dtype).with_flat_values(nothing))


def reshape(tensor: Any, shape: Any) -> Any:
    values = flat_values_of(tensor)
    if not isinstance(shape, DynamicRaggedShape):
        return ops.Reshape(values, shape)
    return partitioned(ops.Reshape(values, shape.inner_shape), *shape.row_partitions)


def broadcast_to(input: Any, shape: Any) -> Any:
    if not isinstance(shape, DynamicRaggedShape):
        raise ValueError("A RaggedTensor can be broadcast only to the shape of a RaggedTensor.")
    model = partitioned(ops.Fill(shape.inner_shape, False), *shape.row_partitions)
    _, (values, flat) = broadcast(as_ragged_or_dense(input), model)
    return reshape(ops.BroadcastTo(values, shape_of(flat)), shape)
