"""What `tf.shape` gives for a ragged tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor, TypeSpec, type_spec_from_value
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.ragged.broadcasting import broadcast, elementwise
from tensorbrook._src.library.ragged.row_partition import (
    RowPartition,
    from_lengths,
    splits_dtype,
    uniform,
)
from tensorbrook._src.library.ragged.tensor import (
    RaggedTensor,
    as_ragged_or_dense,
    flat_values_of,
    partitioned,
    partitions_of,
    positions_dtype,
)
from tensorbrook._src.library.vectors import as_positions, join, known_rank, require
from tensorbrook._src.ops.building import shape_of


class DynamicRaggedShape(CompositeTensor):
    """The row partitions of a ragged or dense tensor, and the shape of its flat values."""

    _load_overrides = RaggedTensor._load_overrides

    def __init__(
        self,
        row_partitions: Sequence[RowPartition],
        inner_shape: Any,
        dtype: Any = None,
        validate: bool = False,
        static_inner_shape: Any = None,
    ) -> None:
        usual = row_partitions[0].dtype if row_partitions else getattr(inner_shape, "dtype", None)
        self._dtype = splits_dtype(dtype or usual or dtypes.int64)
        partitions = [partition.with_dtype(self._dtype) for partition in row_partitions]
        extents = as_positions(inner_shape, self._dtype)
        if validate and partitions:
            counts = [*(partition.nrows() for partition in partitions[1:]), extents[0]]
            for partition, count in zip(partitions, counts, strict=True):
                require(ops.Equal(partition.nvals(), count), "The dimensions do not fit together")
        nothing = ops.Fill(join(extents, [0]), False)
        nothing.set_shape(TensorShape(static_inner_shape).concatenate([0]))
        # A tensor of this shape with one more dimension, of extent 0, so that it takes no room.
        self._outline = partitioned(nothing, *partitions)

    @classmethod
    def from_tensor(cls, t: Any, dtype: Any = None) -> DynamicRaggedShape:
        """The shape of a ragged or dense tensor."""
        t = as_ragged_or_dense(t)
        dtype = splits_dtype(dtype or positions_dtype(t))
        return cls(partitions_of(t), shape_of(flat_values_of(t), dtype), dtype)

    @classmethod
    def from_row_partitions(
        cls, row_partitions: Sequence[RowPartition], dtype: Any = None
    ) -> DynamicRaggedShape:
        """The shape of scalars under these partitions."""
        if not row_partitions:
            raise ValueError("`row_partitions` must not be empty.")
        return cls(row_partitions, row_partitions[-1].nvals()[None], dtype)

    @classmethod
    def from_lengths(
        cls,
        lengths: Sequence[Any],
        num_row_partitions: int | None = None,
        dtype: Any = dtypes.int64,
    ) -> DynamicRaggedShape:
        """From an extent for each uniform dimension, and a tuple of them for each ragged one."""
        dtype = splits_dtype(dtype)
        ragged_axes = [axis for axis, length in enumerate(lengths) if isinstance(length, tuple)]
        least = max(ragged_axes, default=0)
        depth = least if num_row_partitions is None else num_row_partitions
        if 0 in ragged_axes or not least <= depth < max(len(lengths), 1):
            raise ValueError(f"The lengths {lengths} cannot have {depth} row partitions.")
        inner, partitions = [as_positions(length, dtype) for length in lengths[:1]], []
        for length in lengths[1 : depth + 1]:
            if not isinstance(length, tuple):
                partitions.append(uniform(inner[0], length, dtype))
            elif len(length) == static_value(inner[0]):
                partitions.append(from_lengths(as_positions(length, dtype)))
            else:
                raise ValueError(f"Expected {static_value(inner[0])} row lengths, not {length}.")
            inner = [partitions[-1].nvals()]
        return cls(partitions, [*inner, *lengths[depth + 1 :]], dtype)

    @property
    def dtype(self) -> DType:
        return self._dtype

    def with_dtype(self, dtype: Any) -> DynamicRaggedShape:
        return DynamicRaggedShape(self.row_partitions, self.inner_shape, dtype)

    @property
    def row_partitions(self) -> tuple[RowPartition, ...]:
        return tuple(partitions_of(self._outline))

    @property
    def num_row_partitions(self) -> int:
        return len(self.row_partitions)

    @property
    def inner_shape(self) -> Tensor:
        return shape_of(flat_values_of(self._outline), self.dtype)[:-1]

    @property
    def inner_rank(self) -> int | None:
        return self.inner_shape.shape[0]

    @property
    def rank(self) -> int | None:
        rank: int | None = self._outline.shape[:-1].rank
        return rank

    def _axes(self) -> range:
        return range(known_rank(self._outline, "to index its shape") - 1)

    def is_uniform(self, axis: int) -> bool:
        axis = self._axes()[axis]
        return not 0 < axis <= self.num_row_partitions or self.row_partitions[axis - 1].is_uniform()

    def __getitem__(self, index: int | slice) -> Any:
        """The extent of a dimension that is not ragged, or the shape of a run of dimensions."""
        if isinstance(index, slice):
            return self._part(self._axes()[index])
        axis, depth = self._axes()[index], self.num_row_partitions
        if not self.is_uniform(axis):
            raise ValueError(f"Dimension {axis} is ragged, so it has no one extent.")
        if axis > depth or not depth:
            return self.inner_shape[axis - depth]
        partitions = self.row_partitions
        return partitions[axis - 1].uniform_row_length() if axis else partitions[0].nrows()

    def _part(self, axes: range) -> DynamicRaggedShape:
        if axes.step != 1:
            raise IndexError("A shape cannot be sliced with a step.")
        if axes.start or len(axes) < 2 or not self.row_partitions:
            return DynamicRaggedShape([], [self[axis] for axis in axes], self.dtype)
        partitions = self.row_partitions[: axes.stop - 1]
        inner = join(
            partitions[-1].nvals()[None], self.inner_shape[1 : axes.stop - len(partitions)]
        )
        return DynamicRaggedShape(partitions, inner, self.dtype)

    def static_lengths(self, ragged_lengths: bool = True) -> list[Any]:
        """Each extent, or a tuple of row lengths for a ragged dimension; None where unknown."""
        inner = flat_values_of(self._outline).shape[:-1]
        extents: list[Any] = [None, ...] if inner.rank is None else list(inner)
        if not self.row_partitions:
            return extents
        lengths: list[Any] = [self.row_partitions[0].static_nrows]
        for partition in self.row_partitions:
            is_listed = ragged_lengths and not partition.is_uniform()
            known = static_value(partition.row_lengths()) if is_listed else None
            uniform_length = partition.static_uniform_row_length
            lengths.append(uniform_length if known is None else tuple(known.tolist()))
        return lengths + extents[1:]

    @property
    def _type_spec(self) -> TypeSpec:
        return DynamicRaggedShapeSpec(type_spec_from_value(self._outline), self._dtype)

    def __repr__(self) -> str:
        return (
            f"<DynamicRaggedShape lengths={self.static_lengths()} "
            f"num_row_partitions={self.num_row_partitions}>"
        )


class DynamicRaggedShapeSpec(TypeSpec):
    """Describes a DynamicRaggedShape, by the spec of its outline."""

    def __init__(self, outline: TypeSpec, dtype: DType) -> None:
        self._outline, self._dtype = outline, dtype

    @property
    def value_type(self) -> type:
        return DynamicRaggedShape

    def _serialize(self) -> tuple[Any, ...]:
        return self._outline, self._dtype

    @property
    def _component_specs(self) -> TypeSpec:
        return self._outline

    def _to_components(self, value: Any) -> Any:
        return value._outline

    def _from_components(self, components: Any) -> DynamicRaggedShape:
        return _of_outline(components, self._dtype)


def _of_outline(outline: Any, dtype: DType) -> DynamicRaggedShape:
    shape = object.__new__(DynamicRaggedShape)
    shape._outline, shape._dtype = outline, dtype
    return shape


def broadcast_shapes(shape_x: Any, shape_y: Any) -> DynamicRaggedShape:
    x, y = (
        shape if isinstance(shape, DynamicRaggedShape) else DynamicRaggedShape([], shape)
        for shape in (shape_x, shape_y)
    )
    outline = elementwise(ops.LogicalOr, x._outline, y._outline)
    dtype = x.dtype if x.dtype is y.dtype else dtypes.int64
    return _of_outline(outline, dtype).with_dtype(dtype)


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
