"""Moving and dropping the entries of sparse tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.sparse.conversion import as_sparse, parts_of, sparse_like
from tensorbrook._src.library.vectors import (
    arange,
    as_positions,
    distinct_rows,
    extent,
    join,
    nonzero,
    require,
    require_equal,
    take,
)
from tensorbrook._src.ops.building import cast
from tensorbrook._src.ops.sparse_layout import resolve_reshape


def wrap_axes(axes: Any, rank: Tensor) -> Tensor:
    """Axes counted from the front, which need not be known while tracing."""
    positions = as_positions(axes)
    require(
        (positions >= -rank) & (positions < rank), "An axis is out of range for the input's rank"
    )
    return positions % ops.Maximum(rank, 1)


def _unit_vector(axis: Any, dense_shape: Tensor) -> Tensor:
    rank = extent(dense_shape)
    return cast(ops.Equal(arange(rank), wrap_axes(axis, rank)), dtypes.int64)


@api
def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same tensor, with its entries in row-major order."""
    return sparse_like(sp_input, *ops.SparseReorder.many(*parts_of(sp_input)))


@api
def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The same elements, in row-major order, in another shape. One extent may be -1."""
    indices, values, dense_shape = parts_of(sp_input)
    wanted = as_positions(shape)
    indices, dense_shape = ops.SparseReshape.many(indices, dense_shape, wanted)
    result = SparseTensor(indices, values, dense_shape)
    if known := wanted._fact.integers():
        result.set_shape(resolve_reshape(shapes.as_dims(sp_input.shape), known))
    return result


@api
def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same entries in a shape that is no smaller; by default, the tightest that holds them."""
    indices, values, dense_shape = parts_of(sp_input)
    if new_shape is None:
        return SparseTensor(indices, values, ops.Maximum(ops.Max(indices, 0) + 1, 0))
    wanted = as_positions(new_shape)
    wanted.shape.merge_with(dense_shape.shape)
    if static_value(ops.Any(wanted < dense_shape, 0)):
        raise ValueError(f"`new_shape`, {new_shape}, is smaller than the shape {sp_input.shape}.")
    require(wanted >= dense_shape, "`new_shape` must be no smaller than the present shape")
    return SparseTensor(indices, values, wanted)


@api
def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """Inserts a dimension of extent 1; by default, as the last."""
    indices, values, dense_shape = parts_of(sp_input)
    at = wrap_axes(-1 if axis is None else axis, extent(dense_shape) + 1)
    zeros = ops.ZerosLike(arange(extent(indices)))[:, None]
    indices = ops.ConcatV2([indices[:, :at], zeros, indices[:, at:]], 1)
    rank = dense_shape.shape[0]
    dense_shape = join(dense_shape[:at], [1], dense_shape[at:])
    dense_shape.set_shape([None if rank is None else rank + 1])
    return SparseTensor(indices, values, dense_shape)


@api
def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """Permutes the dimensions; by default, reverses them."""
    indices, values, dense_shape = parts_of(sp_input)
    rank = extent(dense_shape)
    order = arange(rank)[::-1] if perm is None else wrap_axes(perm, rank)
    message = "`perm` must name each dimension once"
    require_equal(distinct_rows(order[:, None])[0][:, 0], arange(rank), message)
    result = SparseTensor(ops.GatherV2(indices, order, 1), values, take(dense_shape, order))
    if (known := static_value(order)) is not None:
        result.set_shape([sp_input.shape[axis] for axis in known.tolist()])
    return reorder(result)


@api
def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """Keeps the entries whose flag is true."""
    indices, values, _ = parts_of(sp_input)
    flags = convert(to_retain, hint=dtypes.bool)
    flags.shape.merge_with([values.shape[0]])
    kept = nonzero(flags)
    return sparse_like(sp_input, take(indices, kept), take(values, kept))


@api
def mask(a: Any, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """Drops from IndexedSlices the rows that `mask_indices` names."""
    indices, kept = ops.ListDiff.many(a.indices, as_positions(mask_indices, a.indices.dtype))
    return IndexedSlices(take(a.values, kept), indices, a.dense_shape)


@api
def fill_empty_rows(
    sp_input: Any, default_value: Any, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """Puts `default_value` first in each empty row. Also tells which rows those were."""
    parts = parts_of(sp_input)
    indices, values, was_empty, _ = ops.SparseFillEmptyRows.many(*parts, default_value)
    return sparse_like(sp_input, indices, values), was_empty


@api
def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The box of extents `size` at `start`, as far as it lies within the tensor."""
    indices, values, dense_shape = parts_of(sp_input)
    start, size = as_positions(start), as_positions(size)
    for bound in (start, size):
        message = "`start` and `size` must hold one number for each dimension, none negative"
        require(ops.Equal(extent(bound), extent(dense_shape)), message)
        require(bound >= 0, message)
    moved = SparseTensor(
        indices - start, values, ops.Maximum(ops.Minimum(size, dense_shape - start), 0)
    )
    return retain(moved, ops.All((moved.indices >= 0) & (moved.indices < size), 1))


@api
def split(
    sp_input: Any = None, num_split: Any = None, axis: Any = None, name: str | None = None
) -> list[SparseTensor]:
    """Cuts a tensor into `num_split` parts along `axis`. The first ones take what is left over."""
    if sp_input is None or num_split is None or axis is None:
        raise ValueError("Give `sp_input`, `num_split` and `axis`.")
    dense_shape = as_sparse(sp_input).dense_shape
    unit = _unit_vector(axis, dense_shape)
    total = ops.Sum(dense_shape * unit, 0)
    require(
        (total >= num_split) & (num_split > 0), "`num_split` must be from 1 to the axis's extent"
    )
    starts = [
        total // num_split * part + ops.Minimum(total % num_split, part)
        for part in range(num_split + 1)
    ]
    return [
        slice(sp_input, unit * start, dense_shape + unit * (end - start - total))
        for start, end in itertools.pairwise(starts)
    ]


@api
def concat(
    axis: Any, sp_inputs: Any, expand_nonconcat_dims: bool = False, name: str | None = None
) -> SparseTensor:
    """Joins tensors along `axis`. With `expand_nonconcat_dims`, other extents may differ too."""
    if not isinstance(sp_inputs, list | tuple) or not sp_inputs:
        raise TypeError(f"`sp_inputs` must be a list of SparseTensors, but is {sp_inputs!r}.")
    indices, values, dense_shapes = zip(*map(parts_of, sp_inputs), strict=True)
    if len(sp_inputs) == 1:
        return as_sparse(sp_inputs[0])
    unit = _unit_vector(axis, dense_shapes[0])
    along = ops.Pack(dense_shapes) * unit
    across = ops.Pack(dense_shapes) - along
    widest = ops.Max(across, 0)
    if not expand_nonconcat_dims:
        require(ops.Equal(across, widest), "The inputs' shapes may differ only along `axis`")
    offsets = ops.Cumsum(along, 0, exclusive=True)
    moved = [own + offsets[position] for position, own in enumerate(indices)]
    result = SparseTensor(join(*moved), join(*values), widest + ops.Sum(along, 0))
    result.set_shape(_joined_shape([part.shape for part in sp_inputs], static_value(unit)))
    return reorder(result)


def _joined_shape(static_shapes: list[Any], unit: Any) -> shapes.Shape:
    if unit is None or not all(static_shapes):
        return None
    return tuple(
        None if None in extents else (sum if is_joined else max)(extents)
        for is_joined, *extents in zip(unit, *static_shapes, strict=True)
    )


def merge(
    ids: Sequence[SparseTensor], values: SparseTensor, sizes: Any, is_sorted: bool
) -> SparseTensor:
    """Puts each value at its ids, which take the place of the last axis, one axis for each."""
    columns = [as_positions(each.values)[:, None] for each in ids]
    indices = ops.ConcatV2([ids[0].indices[:, :-1], *columns], 1)
    dense_shape = join(ids[0].dense_shape[:-1], ops.Reshape(as_positions(sizes), [len(ids)]))
    merged = SparseTensor(indices, values.values, dense_shape)
    return merged if is_sorted else reorder(merged)
