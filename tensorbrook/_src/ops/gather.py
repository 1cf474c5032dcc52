"""Reading elements and slices at indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import are_below, zeros


def check_indices(indices: Array, limit: int, name: str = "indices") -> None:
    """Raises unless every index is in [0, limit)."""
    if not are_below(indices, limit):
        position = np.argwhere((indices < 0) | (indices >= limit))[0].tolist()
        raise ValueError(f"{name}{position or ''} = {indices[*position]} is not in [0, {limit})")


def _batch_rank(batch_dims: int, indices_rank: int) -> int:
    if abs(batch_dims) > indices_rank:
        raise ValueError(f"`batch_dims` is {batch_dims}, but `indices` has rank {indices_rank}")
    return batch_dims + indices_rank if batch_dims < 0 else batch_dims


def _gather_shape(params: Fact, indices: Fact, axis: Fact, *, batch_dims: int) -> Shape | Fact:
    rules.require_min_rank(params, 1, "params")
    rules.with_rank(axis, 0, "axis")
    along = rules.known_axis(axis, params.rank)
    if params.shape is None or indices.shape is None:
        return None
    batch = _batch_rank(batch_dims, len(indices.shape))
    if along is None:
        return rules.unknown_dims(len(params.shape) + len(indices.shape) - batch - 1)
    if batch > along:
        raise ValueError(f"`batch_dims` is {batch}, but must not exceed `axis`, which is {along}")
    leading = shapes.merge(params.shape[:batch], indices.shape[:batch]) or ()
    shape = rules.replace_extent(leading + params.shape[batch:], along, *indices.shape[batch:])
    chosen, extent = indices.value, params.shape[along]
    if batch or chosen is None or extent is None or ((chosen < 0) | (chosen >= extent)).any():
        return shape
    return rules.moved_integers(shape, lambda array: array.take(chosen, along), [params])


def take(params: Array, indices: Array, axis: Array, *, batch_dims: int) -> Array:
    along = axis.item() % params.ndim
    check_indices(indices, params.shape[along])
    batch = _batch_rank(batch_dims, indices.ndim)
    if not batch and params.flags.c_contiguous:  # Otherwise `take` would copy all of it first.
        return params.take(indices, along)
    outer, picks = params.shape[:along], indices.shape[batch:]
    grid = np.indices(outer + (1,) * len(picks), sparse=True)[:along]
    index: Any = (*grid, indices.reshape(outer[:batch] + (1,) * (along - batch) + picks), ...)
    return np.asarray(params[index])


def gathered_rows(grad: Tensor, indices: Tensor, dense_shape: Tensor) -> IndexedSlices:
    """The gradient of a gather along the first axis."""
    if len(dims(indices) or ()) != 1:
        count = building.extent_product(indices)
        row = building.extents(grad, building.rank(indices))
        grad = ops.Reshape(grad, building.joined([count], row))
        indices = ops.Reshape(indices, building.joined([count]))
    if indices.dtype is dtypes.int16:
        indices = building.cast(indices, dtypes.int32)
    return IndexedSlices(grad, indices, dense_shape)


def _gather_gradient(call: Call, grad: Tensor) -> list[Any]:
    params, indices, axis = call.inputs
    along, batch = building.index_value(axis), call.attrs["batch_dims"]
    if isinstance(along, int) and along == 0:
        return [gathered_rows(grad, indices, building.shape_of(params)), None, None]
    if isinstance(along, Tensor) or along < 0:
        along = along % building.rank(params)
    if batch < 0:
        batch = batch + building.rank(indices)
    batches = building.extent_product(params, 0, batch)
    outer = building.extent_product(params, batch, along)
    length = building.extent(params, along)
    inner = building.extent_product(params, along + 1)
    picks = building.extent_product(indices, batch)
    # Every batch and outer position has `length` segments of its own.
    starts = ops.Range(0, batches * outer, 1) * length
    segments = ops.Reshape(starts, building.joined([batches, outer, 1])) + ops.Reshape(
        building.cast(indices, dtypes.int32), building.joined([batches, 1, picks])
    )
    rows = ops.Reshape(grad, building.joined([batches, outer, picks, inner]))
    total = ops.UnsortedSegmentSum(rows, segments, batches * outer * length)
    return [building.reshape_like(total, params), None, None]


define(
    "GatherV2",
    "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams",
    "batch_dims: int = 0; Tparams: type; Tindices: int16 | int32 | int64; Taxis: int32 | int64",
    shape=_gather_shape,
    constants=["axis"],
    kernel=take,
    gradient=_gather_gradient,
)

define(
    "Gather",
    "params: Tparams, indices: Tindices -> output: Tparams",
    "validate_indices: bool = True; Tparams: type; Tindices: int32 | int64",
    shape=lambda params, indices: _gather_shape(
        params, indices, Fact((), value=np.array(0)), batch_dims=0
    ),
    expand=lambda params, indices: ops.GatherV2(params, indices, 0),
)


def check_policy(bad_indices_policy: str) -> None:
    if bad_indices_policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise ValueError(
            f"`bad_indices_policy` is {bad_indices_policy!r}, but must be DEFAULT, ERROR or IGNORE"
        )


def indexed_shape(shape: Shape, indices: Fact) -> Shape:
    """The shape of the slices that coordinates along the last axis of `indices` pick."""
    rules.require_min_rank(indices, 1, "indices")
    if shape is None or indices.shape is None or (depth := indices.shape[-1]) is None:
        return None
    if depth > len(shape):
        raise ValueError(
            f"`indices` has {depth} coordinates, too many for shape {format_shape(shape)}"
        )
    return indices.shape[:-1] + shape[depth:]


def flat_positions(
    indices: Array, shape: Sequence[int], bad_indices_policy: str = ""
) -> tuple[Array, Array | None]:
    """Where coordinates fall among the flattened leading axes of `shape`.

    Coordinates that are out of range raise. If the policy is to ignore them, they are left out, and
    the second result says which were kept.
    """
    depth = indices.shape[-1]
    rows = indices.reshape(math.prod(indices.shape[:-1]), depth).astype(np.intp, copy=False)
    kept = None
    if not all(map(are_below, rows.T, shape)):
        kept = np.asarray(((rows >= 0) & (rows < np.array(shape[:depth], np.intp))).all(axis=1))
        if bad_indices_policy != "IGNORE":
            first = int(kept.argmin())
            position = [int(i) for i in np.unravel_index(first, indices.shape[:-1])]
            raise ValueError(
                f"indices{position or ''} = {rows[first].tolist()} does not index into "
                f"shape {format_shape(tuple(shape))}"
            )
        rows = rows[kept]
    strides = [math.prod(shape[axis + 1 : depth]) for axis in range(depth)]
    return rows @ np.array(strides, np.intp), kept


def as_rows(x: Array, depth: int) -> Array:
    """`x` as a matrix, with its first `depth` axes down the rows."""
    return x.reshape(math.prod(x.shape[:depth]), math.prod(x.shape[depth:]))


def _gather_nd_shape(params: Fact, indices: Fact, *, bad_indices_policy: str) -> Shape:
    check_policy(bad_indices_policy)
    rules.require_min_rank(params, 1, "params")
    return indexed_shape(params.shape, indices)


def _gather_nd(params: Array, indices: Array, *, bad_indices_policy: str) -> Array:
    depth = indices.shape[-1]
    positions, kept = flat_positions(indices, params.shape, bad_indices_policy)
    rows = as_rows(params, depth).take(positions, 0)
    if kept is not None:
        found, rows = rows, zeros((kept.size, rows.shape[1]), params.dtype)
        rows[kept] = found
    return rows.reshape(indices.shape[:-1] + params.shape[depth:])


def _gather_nd_gradient(call: Call, grad: Tensor) -> list[Any]:
    params, indices = call.inputs
    policy = call.attrs["bad_indices_policy"]
    if indices.dtype is dtypes.int16:
        indices = building.cast(indices, dtypes.int32)
    shape = building.shape_of(params, indices.dtype)
    if (dims(indices) or ())[1:] == (1,) and policy != "IGNORE":
        return [IndexedSlices(grad, ops.Squeeze(indices, squeeze_dims=(1,)), shape), None]
    return [ops.ScatterNd(indices, grad, shape, bad_indices_policy=policy), None]


define(
    "GatherNd",
    "params: Tparams, indices: Tindices -> output: Tparams",
    "Tparams: type; Tindices: int16 | int32 | int64; bad_indices_policy: string = ''",
    shape=_gather_nd_shape,
    kernel=_gather_nd,
    gradient=_gather_nd_gradient,
)
