"""Between ragged tensors and dense or sparse ones."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.library.ragged.row_partition import RowPartition, ranges
from tensorbrook._src.library.ragged.rows import as_rows, coordinates, peel, with_ragged_rank
from tensorbrook._src.library.ragged.tensor import RaggedTensor, partitioned
from tensorbrook._src.library.vectors import (
    arange,
    as_positions,
    extent,
    known_rank,
    positive_axis,
    require,
    take,
    zero_of,
)
from tensorbrook._src.ops.building import cast


def _lengths_before_padding(rows: Tensor, padding: Any, dtype: DType) -> Tensor:
    padding = convert(padding, rows.dtype)
    shapes.merge(dims(padding), shapes.as_dims(rows.shape[2:]))
    is_value = ops.Any(ops.NotEqual(rows, padding), ops.Range(2, ops.Rank(rows), 1))
    ends = cast(is_value, dtype) * (arange(extent(rows, 1, dtype)) + 1)
    return ops.Maximum(ops.Max(ends, 1), 0)


def _is_nested(lengths: Any) -> bool:
    return isinstance(lengths, list | tuple) and any(
        isinstance(level, list | tuple) or getattr(level, "shape", ()) != () for level in lengths
    )


def from_dense(tensor: Tensor, lengths: Any, padding: Any, ragged_rank: int, dtype: DType) -> Any:
    if lengths is not None and padding is not None:
        raise ValueError("Give `lengths` or `padding`, but not both.")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"`ragged_rank` must be an int, but is {ragged_rank!r}.")
    if ragged_rank < 1:
        raise ValueError(f"`ragged_rank` must be positive, but is {ragged_rank}.")
    if _is_nested(lengths):
        if ragged_rank not in (1, len(lengths)):
            raise ValueError(f"`ragged_rank` is {ragged_rank}, but `lengths` has {len(lengths)}.")
        levels = [as_positions(level, dtype) for level in lengths]
        outline = RaggedTensor.from_nested_row_lengths(arange(ops.Sum(levels[-1], 0)), levels)
        return outline.with_flat_values(ops.GatherNd(tensor, coordinates(outline)))
    outer, rows = peel(tensor, ragged_rank - 1, dtype)
    partition, values = as_rows(rows, dtype)
    if padding is not None:
        lengths = _lengths_before_padding(rows, padding, dtype)
    if lengths is not None:
        lengths = as_positions(lengths, dtype)
        lengths.shape.merge_with(rows.shape[:1])
        starts = partition.row_starts()
        partition, positions = ranges(starts, starts + ops.Minimum(lengths, extent(rows, 1, dtype)))
        values = take(values, positions)
    return partitioned(values, *outer, partition)


def from_sparse(matrix: Any, dtype: DType) -> Any:
    if not isinstance(matrix, SparseTensor):
        raise TypeError(f"Expected a SparseTensor, but got a {type(matrix).__name__}.")
    if matrix.shape.rank not in (None, 2):
        raise ValueError(f"The SparseTensor must be rank 2, but has shape {matrix.shape}.")
    partition = RowPartition.from_value_rowids(matrix.indices[:, 0], matrix.dense_shape[0])
    require(
        ops.Equal(matrix.indices[:, 1], partition.offsets_in_rows()),
        "The entries of the SparseTensor must fill each row from the left, in order",
    )
    return partitioned(matrix.values, partition.with_dtype(dtype))


def rows_of_sparse(matrix: SparseTensor) -> Any:
    """The entries of each row of a sparse matrix, wherever in the row they lie."""
    rows = matrix.indices[:, 0]
    return RaggedTensor.from_value_rowids(matrix.values, rows, matrix.dense_shape[0])


def to_dense(x: RaggedTensor, default_value: Any = None, shape: Any = None) -> Tensor:
    default = zero_of(x.dtype) if default_value is None else convert(default_value, x.dtype)
    if isinstance(shape, TensorShape):
        shape = shapes.as_dims(shape)
    if isinstance(shape, list | tuple):
        shape = [-1 if extent is None else as_positions(extent) for extent in shape]
    dense = ops.RaggedTensorToTensor(
        as_positions(-1 if shape is None else shape),
        x.flat_values,
        default,
        x.nested_row_splits,
        row_partition_types=("ROW_SPLITS",) * x.ragged_rank,
    )
    # A uniform dimension keeps its extent even where there are no rows to tell it.
    if shape is None and any(partition.is_uniform() for partition in x._partitions):
        dense = ops.Reshape(dense, x.bounding_shape())
        dense.set_shape(x.shape)
    return dense


def sparse_parts(x: RaggedTensor) -> tuple[Tensor, Tensor, Tensor]:
    rank = known_rank(x, "to make it sparse")
    scalars = with_ragged_rank(x, rank - 1, dtypes.int64)
    indices = coordinates(scalars)
    indices.set_shape([scalars.flat_values.shape[0], rank])
    return indices, scalars.flat_values, x.bounding_shape(out_type=dtypes.int64)


def lengths_along(x: RaggedTensor, axis: int) -> Any:
    axis = positive_axis(axis, x.shape.rank)
    if axis == 0:
        return x.nrows()
    dtype = x.row_splits.dtype
    if axis <= x.ragged_rank:
        *outer, partition = x._partitions[:axis]
        return partitioned(partition.row_lengths(), *outer)
    shape = ops.Shape(x.flat_values, out_type=dtype)
    inner_axis = axis - x.ragged_rank
    return x.with_flat_values(ops.Fill(shape[:inner_axis], shape[inner_axis]))
