"""Slices and updates at run-time offsets, as reads and writes of rows, which are compiled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.slicing import MASKS
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.passes.control import rows
from tensorbrook._src.passes.control.buffers import is_buffered_dtype
from tensorbrook._src.passes.control.rows import Extents, extents
from tensorbrook._src.passes.driver import rewrite

Replacement = Sequence[Tensor] | None


def _is_plain(*tensors: Tensor) -> bool:
    return all(
        is_buffered_dtype(t.dtype) and shapes.is_static(t._dims) and 0 not in extents(t)
        for t in tensors
    )


def _elements(vector: Any) -> list[Tensor]:
    if pack := rows.producer(vector, "Pack"):
        return list(pack.inputs)
    known = vector.fact.integers()
    return [vector[i] if n is None else int_vector(n, vector.dtype) for i, n in enumerate(known)]


def _with_extent(shape: Extents, axis: int, extent: int) -> Extents:
    return *shape[:axis], extent, *shape[axis + 1 :]


class _Subscript(NamedTuple):
    """A strided slice as one run-time index, and what it picks from that row, kept as an axis."""

    axis: int
    index: Tensor
    bounds: list[Tensor]
    masks: dict[str, int]
    row_shape: Extents

    def row_of(self, x: Tensor) -> Tensor:
        return rows.reshaped(ops.GatherV2(x, self.index, self.axis), self.row_shape)

    def put(self, x: Tensor, row: Tensor) -> Tensor:
        shape = self.row_shape[: self.axis] + self.row_shape[self.axis + 1 :]
        return rows.with_row(x, self.index, rows.reshaped(row, shape), self.axis)


def _subscript(node: Node, shape: Extents) -> _Subscript | None:
    """None unless some integer indices are unknown, and all else is known."""
    begin, end, strides = node.inputs[1:4]
    if begin.fact.value is not None or strides.fact.value is None or not _is_plain(begin, end):
        return None
    masks = {name: node.attrs[name] for name in MASKS}
    special = masks["ellipsis_mask"] | masks["new_axis_mask"]
    picks = masks["shrink_axis_mask"] & ~special
    starts, stops = _elements(begin), _elements(end)
    for bounds, unused in (
        (starts, masks["begin_mask"] & ~picks),
        (stops, masks["end_mask"] | picks),
    ):
        for position, bound in enumerate(bounds):
            if (unused | special) >> position & 1:
                bounds[position] = int_vector(0, bound.dtype)
    unknown = [position for position, start in enumerate(starts) if static_value(start) is None]
    if not unknown or not all(picks >> position & 1 for position in unknown):
        return None
    if any(static_value(stop) is None for stop in stops):
        return None
    position = unknown[0]
    indexed = [p for p in range(len(starts)) if not special >> p & 1]
    axis = indexed.index(position)
    if masks["ellipsis_mask"] & ((1 << position) - 1):
        axis += len(shape) - len(indexed)
    message = "Slice index {index} is out of bounds for a dimension of size {length}"
    index = rows.checked(starts[position], shape[axis], message, wraps=True)
    starts[position] = int_vector(0, index.dtype)
    bounds = [ops.Pack(starts), ops.Pack(stops), strides]
    return _Subscript(axis, index, bounds, masks, _with_extent(shape, axis, 1))


@rewrite("StridedSlice")
def read_at_index(node: Node) -> Replacement:
    x = node.inputs[0]
    found = _subscript(node, extents(x)) if _is_plain(x, *node.outputs) else None
    return found and [ops.StridedSlice(found.row_of(x), *found.bounds, **found.masks)]


@rewrite("StridedSliceGrad")
def spread_at_index(node: Node) -> Replacement:
    (shape, *_, grad), (result,) = node.inputs, node.outputs
    found = _subscript(node, extents(result)) if _is_plain(grad, result) else None
    if found is None:
        return None
    row = ops.StridedSliceGrad(
        int_vector(found.row_shape, shape.dtype), *found.bounds, grad, **found.masks
    )
    return [found.put(rows.zeros(extents(result), result.dtype), row)]


@rewrite("StridedSliceGrad")
def drop_whole_spread(node: Node) -> Replacement:
    """A slice of everything, in order, has no zeros around it."""
    (_, *bounds, grad), (result,) = node.inputs, node.outputs
    if any(t.fact.value is None for t in bounds) or not _is_plain(grad, result):
        return None
    is_whole = rows.byte_size(grad) == rows.byte_size(result) and static_value(bounds[2]).min() > 0
    return [rows.reshaped(grad, extents(result))] if is_whole else None


@rewrite("TensorStridedSliceUpdate")
def update_at_index(node: Node) -> Replacement:
    x, *_, value = node.inputs
    found = _subscript(node, extents(x)) if _is_plain(x, value) else None
    if found is None:
        return None
    row = ops.TensorStridedSliceUpdate(found.row_of(x), *found.bounds, value, **found.masks)
    return [found.put(x, row)]


@rewrite("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub")
def scatter_one_row(node: Node) -> Replacement:
    x, indices, updates = node.inputs
    if not _is_plain(*node.inputs) or x.dtype.is_bool or set(extents(indices)) != {1}:
        return None
    if indices.dtype.size < 4 or node.attrs.get("bad_indices_policy") == "IGNORE":
        return None
    message = "indices[0] = [{index}] is out of bounds for a dimension of size {length}"
    index = rows.checked(rows.reshaped(indices, ()), extents(x)[0], message)
    row = rows.reshaped(updates, extents(x)[1:])
    if node.type != "TensorScatterUpdate":
        row = (ops.AddV2 if node.type.endswith("Add") else ops.Sub)(ops.GatherV2(x, index, 0), row)
    return [rows.with_row(x, index, row)]


def _window_start(start: Tensor, size: int, extent: int) -> Tensor:
    message = (
        f"Cannot take a slice of size {size} from position {{index}} of a dimension of {extent}"
    )
    return rows.checked(start, extent - size + 1, message)


@rewrite("Slice")
def read_window(node: Node) -> Replacement:
    (x, begin, size), (result,) = node.inputs, node.outputs
    if begin.fact.value is not None or size.fact.value is None or not _is_plain(x, begin, result):
        return None
    window: Tensor = x
    for axis, (start, length) in enumerate(zip(_elements(begin), extents(result), strict=True)):
        if (known := static_value(start)) is not None:
            window = rows.sliced(window, axis, int(known), length)
        else:
            first = _window_start(start, length, extents(x)[axis])
            window = ops.GatherV2(window, first + int_vector(range(length), first.dtype), axis)
    return [window]


@rewrite("Pad")
def spread_window(node: Node) -> Replacement:
    """Zeros before and after whose sum is known, as in the gradient of a slice."""
    x, paddings = node.inputs
    pack = rows.producer(paddings, "Pack")
    if pack is None or pack.attrs["axis"] != 1 or not _is_plain(x, paddings):
        return None
    begin, after = pack.inputs
    rest = rows.producer(after, "Sub")
    if rest is None or rest.inputs[1] is not begin or rest.inputs[0].fact.value is None:
        return None
    margins = np.broadcast_to(rest.inputs[0].fact.value, extents(begin)).tolist()
    result: Tensor = x
    for axis, (start, margin) in enumerate(zip(_elements(begin), margins, strict=True)):
        size = extents(x)[axis]
        if margin < 0:
            return None
        if margin or static_value(start) != 0:
            extent = size + margin
            source = int_vector(range(extent), start.dtype) - _window_start(start, size, extent)
            clamped = ops.Minimum(ops.Maximum(source, 0), size - 1)
            aligned = _with_extent((1,) * len(margins), axis, extent)
            is_inside = rows.reshaped(ops.Equal(source, clamped), aligned)
            spread = ops.GatherV2(result, clamped, axis)
            result = ops.SelectV2(is_inside, spread, rows.zeros((), x.dtype))
    return [result]


OFFSET_REWRITES = (
    read_at_index,
    spread_at_index,
    drop_whole_spread,
    update_at_index,
    scatter_one_row,
    read_window,
    spread_window,
    rows.replace_only_row,
    rows.add_into_row,
)
