"""Ops whose addresses come from data. A bad index fails the run, and touches no memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.lowering.table import NodeBuilder, lowers
from tensorbrook._src.compiler.primitives import View
from tensorbrook._src.core import dtypes
from tensorbrook._src.passes.control.rows import CHECKED_INDEX, WITH_ROW


def out_of_range(b: NodeBuilder, indices: View, extent: int) -> View:
    wide = b.cast(indices, dtypes.int64)
    return b.map("or", b.map("lt", wide, 0), b.map("le", extent, wide))


def _offsets(b: NodeBuilder, indices: View, extent: int, stride: int) -> View:
    """Element offsets that are safe to use before the check of the indices has run."""
    wide = b.cast(indices, dtypes.int64)
    return b.map("mul", b.map("min", b.map("max", wide, 0), extent - 1), stride)


def _checked_offsets(b: NodeBuilder, indices: View, extent: int, stride: int) -> View:
    b.check(out_of_range(b, indices, extent))
    return _offsets(b, indices, extent, stride)


def _indexed(x: View, first: int, count: int, shape: Sequence[int]) -> View:
    """`x` at index zero of `count` axes, with axes of `shape` in their place."""
    return x._replace(
        shape=(*x.shape[:first], *shape, *x.shape[first + count :]),
        strides=(*x.strides[:first], *[0] * len(shape), *x.strides[first + count :]),
    )


def _with_unit_axes(b: NodeBuilder, x: View, count: int) -> View:
    return b.reshape(x, x.shape + (1,) * count)


@lowers("GatherV2", constants=("axis",))
def _gather(b: NodeBuilder, x: View, indices: View, axis: Any, *, batch_dims: int) -> View:
    x = b.in_memory(x)
    axis = int(np.ravel(axis)[0]) % len(x.shape)
    batch = batch_dims + len(indices.shape) * (batch_dims < 0)
    offsets = _checked_offsets(b, indices, x.shape[axis], x.strides[axis])
    picks, after = indices.shape[batch:], len(x.shape) - axis - 1
    aligned = (*indices.shape[:batch], *[1] * (axis - batch), *picks, *[1] * after)
    return b.take(_indexed(x, axis, 1, picks), b.reshape(offsets, aligned))


@lowers(CHECKED_INDEX.name)
def _checked_index(b: NodeBuilder, index: View, length: View, *, wraps: bool) -> View:
    if wraps:
        index = b.map("select", b.map("lt", index, 0), b.map("add", index, length), index)
    b.check(b.map("or", b.map("lt", index, 0), b.map("le", length, index)))
    return index


@lowers(WITH_ROW.name)
def _with_row(b: NodeBuilder, rows: View, index: View, row: View, *, axis: int) -> View:
    target = b.copy(rows, private=True)
    offset = _offsets(b, index, rows.shape[axis], target.strides[axis])
    return b.put(target, _indexed(target, axis, 1, ()), row, offset)


def _nd_place(b: NodeBuilder, x: View, indices: View) -> tuple[View, View]:
    """The view and the offsets that together address `x[indices]`."""
    *picks, depth = indices.shape
    parts = [
        _checked_offsets(b, indices.sliced(len(picks), axis, 1), x.shape[axis], x.strides[axis])
        for axis in range(depth)
    ]
    offsets = b.reshape(functools.reduce(functools.partial(b.map, "add"), parts), tuple(picks))
    return _indexed(x, 0, depth, picks), _with_unit_axes(b, offsets, len(x.shape) - depth)


def _ignores_bad_indices(node: Any) -> str | None:
    if len(node.inputs[int(node.type != "ScatterNd")].fact.shape) < 2 and node.type != "GatherNd":
        return "its indices are a vector"
    return "it skips bad indices" if node.attrs.get("bad_indices_policy") == "IGNORE" else None


@lowers("GatherNd", refuses=_ignores_bad_indices)
def _gather_nd(b: NodeBuilder, x: View, indices: View) -> View:
    return b.take(*_nd_place(b, b.in_memory(x), indices))


def _scatter(op: str, negated: bool = False) -> Callable[..., View]:
    def lower(b: NodeBuilder, x: View, indices: View, updates: View) -> View:
        target = b.copy(x, private=True)
        place, offsets = _nd_place(b, target, indices)
        updates = b.map("neg", updates) if negated else updates
        return b.put(target, place, updates, offsets, "or" if op and x.dtype.is_bool else op)

    return lower


lowers("TensorScatterUpdate", refuses=_ignores_bad_indices)(_scatter(""))
lowers("TensorScatterAdd", refuses=_ignores_bad_indices)(_scatter("add"))
lowers("TensorScatterSub", refuses=_ignores_bad_indices)(_scatter("add", negated=True))


@lowers("ScatterNd", constants=("shape",), refuses=_ignores_bad_indices)
def _scatter_nd(b: NodeBuilder, indices: View, updates: View, shape: Any) -> View:
    return _scatter("add")(b, b.scalar(0, b.dtype).broadcast(b.shape), indices, updates)


@lowers("UnsortedSegmentSum", constants=("num_segments",))
def _segment_sum(b: NodeBuilder, data: View, ids: View, count: Any) -> View:
    target = b.copy(b.scalar(0, b.dtype).broadcast(b.shape), private=True)
    ids = _with_unit_axes(b, b.cast(ids, dtypes.int64), len(b.shape) - 1)
    b.check(b.map("le", b.shape[0], ids))
    kept = b.map("select", b.map("lt", ids, 0), 0, data)  # Negative ids drop their rows.
    place = _indexed(target, 0, 1, data.shape[: len(data.shape) - len(b.shape) + 1])
    return b.put(target, place, kept, _offsets(b, ids, b.shape[0], target.strides[0]), "add")


def is_hot(b: NodeBuilder, indices: View, shape: tuple[int, ...], axis: int) -> View:
    """True where the position along `axis` is the index. `indices` lacks that axis."""
    dtype = dtypes.int32 if indices.dtype.size <= 4 and shape[axis] < 2**31 else dtypes.int64
    aligned = b.reshape(b.cast(indices, dtype), (*shape[:axis], 1, *shape[axis + 1 :]))
    return b.map("eq", aligned, b.iota(shape, axis, dtype))


@lowers("OneHot", constants=("depth",))
def _one_hot(b: NodeBuilder, indices: View, depth: int, on: View, off: View, *, axis: int) -> View:
    return b.map("select", is_hot(b, indices, b.shape, axis % len(b.shape)), on, off)
