"""Slicing, gathering, scattering and choosing elements."""

from __future__ import annotations

import operator
from typing import Any

from tensorbrook._src.core import dtypes, slicing
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value
from tensorbrook._src.library.creation import as_integers
from tensorbrook._src.ops import building

newaxis = None


@api
def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The block of `size` that starts at `begin`. A size of -1 reaches to the end."""
    return ops.Slice(input_, begin, size)


@api
def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """A subscript, given as vectors of bounds and bit masks. With `var`, it can be assigned to."""
    if strides is None:
        strides = ops.OnesLike(begin) if is_tensor_like(begin) else [1] * len(begin)
    masks = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "ellipsis_mask": ellipsis_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }
    result = ops.StridedSlice(input_, begin, end, strides, **masks)
    if var is not None:

        def assign(val: Any, name: str | None = None) -> Any:
            return var.assign(ops.TensorStridedSliceUpdate(var, begin, end, strides, val, **masks))

        vars(result)["assign"] = assign
    return result


@api
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The slices of `params` at `indices` along an axis. The first `batch_dims` axes pair up."""
    axis = as_integers(batch_dims if axis is None else axis)
    if not batch_dims and hasattr(params, "sparse_read") and static_value(axis) == 0:
        return params.sparse_read(indices)  # type: ignore[no-any-return]
    return ops.GatherV2(params, indices, axis, batch_dims=batch_dims)


def _with_batch_coordinates(indices: Tensor, batch_dims: int) -> Tensor:
    """Puts each row's position in the batch before its coordinates."""
    leading = building.extents(indices, 0, -1)
    trailing = ops.OnesLike(building.joined(building.extents(indices, batch_dims)))
    columns = []
    for axis in range(batch_dims):
        length = building.extent(indices, axis)
        line = building.joined([length if i == axis else 1 for i in range(batch_dims)], trailing)
        positions = ops.Reshape(building.cast(ops.Range(0, length, 1), indices.dtype), line)
        columns.append(ops.BroadcastTo(positions, building.joined(leading, [1])))
    return ops.ConcatV2([*columns, indices], -1)


@api
def gather_nd(
    params: Any,
    indices: Any,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Tensor:
    """The slices of `params` at the coordinates along the last axis of `indices`."""
    batch_dims = operator.index(batch_dims)
    if batch_dims:
        params, indices = convert(params), convert(indices)
        ranks = [rank for rank in (rank_of(params), rank_of(indices)) if rank is not None]
        if batch_dims < 0 or any(batch_dims >= rank for rank in ranks):
            raise ValueError(
                f"`batch_dims` is {batch_dims}, but must be from 0 to below the ranks of `params` "
                f"and `indices`, whose shapes are {params.shape} and {indices.shape}."
            )
        params.shape[:batch_dims].merge_with(indices.shape[:batch_dims])
        indices = _with_batch_coordinates(indices, batch_dims)
    elif hasattr(params, "gather_nd") and not bad_indices_policy:
        return params.gather_nd(indices)  # type: ignore[no-any-return]
    return ops.GatherNd(params, indices, bad_indices_policy=bad_indices_policy)


@api
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str = "boolean_mask") -> Tensor:
    """The slices where `mask` is true. The axes that it covers, from `axis` on, become one."""
    return slicing.masked(
        convert(tensor), convert(mask), 0 if axis is None else building.index_value(axis)
    )


@api
def scatter_nd(
    indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates in `indices`."""
    return ops.ScatterNd(indices, updates, shape, bad_indices_policy=bad_indices_policy)


@api
def tensor_scatter_nd_update(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """A copy of `tensor` with `updates` at the coordinates in `indices`."""
    return ops.TensorScatterUpdate(tensor, indices, updates)


@api
def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` with `updates` added at the coordinates in `indices`."""
    return ops.TensorScatterAdd(tensor, indices, updates, bad_indices_policy=bad_indices_policy)


@api
def tensor_scatter_nd_sub(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` with `updates` subtracted at the coordinates in `indices`."""
    return ops.TensorScatterSub(tensor, indices, updates, bad_indices_policy=bad_indices_policy)


@api
def tensor_scatter_nd_min(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` with the smaller of it and `updates` at the coordinates in `indices`."""
    return ops.TensorScatterMin(tensor, indices, updates, bad_indices_policy=bad_indices_policy)


@api
def tensor_scatter_nd_max(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` with the larger of it and `updates` at the coordinates in `indices`."""
    return ops.TensorScatterMax(tensor, indices, updates, bad_indices_policy=bad_indices_policy)


@api
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; without them, where it holds."""
    if x is None and y is None:
        return ops.Where(condition)
    if x is None or y is None:
        raise ValueError("`x` and `y` must both be given, or both be None.")
    return ops.SelectV2(condition, x, y)


@api
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """A new axis of length `depth`, with `on_value` at each index and `off_value` elsewhere."""
    hint = None if dtype is None else dtypes.as_dtype(dtype)
    on, off = (None if v is None else convert(v, hint=hint) for v in (on_value, off_value))
    found = {value.dtype for value in (on, off) if value is not None} | ({hint} if hint else set())
    if len(found) > 1:
        names = " and ".join(sorted(kind.name for kind in found))
        raise TypeError(f"`on_value`, `off_value` and `dtype` must agree, but give {names}.")
    dtype = found.pop() if found else dtypes.float32
    on = convert(True if dtype.is_bool else 1, dtype) if on is None else on
    off = convert(False if dtype.is_bool else 0, dtype) if off is None else off
    return ops.OneHot(indices, convert(depth, dtypes.int32), on, off, axis=axis)


@api
def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates, one row for each axis, of flat positions in a tensor of shape `dims`."""
    return ops.UnravelIndex(indices, dims)


@api
def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """The permutation that undoes `x`."""
    return ops.InvertPermutation(x)
