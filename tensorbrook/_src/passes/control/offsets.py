"""Slices and updates at run-time offsets, as reads and writes of rows, which are compiled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import format_shape
from tensorbrook._src.core.slicing import MASKS
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.passes.control import rows
from tensorbrook._src.passes.control.buffers import is_plain
from tensorbrook._src.passes.control.claims import at_first_step, claim
from tensorbrook._src.passes.control.rows import Extents, extents
from tensorbrook._src.passes.driver import rewrite

Replacement = Sequence[Tensor] | None


def _elements(vector: Any) -> list[Tensor]:
    if pack := rows.producer(vector, "Pack"):
        return list(pack.inputs)
    known = vector.fact.integers()
    return [vector[i] if n is None else int_vector(n, vector.dtype) for i, n in enumerate(known)]


def _with_extent(shape: Extents, axis: int, extent: int) -> Extents:
    return *shape[:axis], extent, *shape[axis + 1 :]


class _Subscript(NamedTuple):
    """A strided slice as a window at a run-time offset along one axis, and a slice of that."""

    axis: int
    start: Tensor
    is_index: bool
    window_shape: Extents
    bounds: list[Tensor]
    masks: dict[str, int]

    def window_of(self, x: Tensor) -> Tensor:
        if not self.is_index:
            return _window(x, self.axis, self.start, self.window_shape[self.axis])
        return rows.reshaped(ops.GatherV2(x, self.start, self.axis), self.window_shape)

    def put(self, x: Tensor, window: Tensor) -> Tensor:
        if not self.is_index:
            return _spread(window, self.axis, self.start, x)
        shape = self.window_shape[: self.axis] + self.window_shape[self.axis + 1 :]
        return rows.with_row(x, self.start, rows.reshaped(window, shape), self.axis)


def _window(x: Tensor, axis: int, start: Tensor, size: int) -> Tensor:
    return ops.GatherV2(x, start + int_vector(range(size), start.dtype), axis)


def _spread(window: Tensor, axis: int, start: Tensor, around: Tensor) -> Tensor:
    """`around`, with `window` in it from `start` on."""
    extent = extents(around)[axis]
    source = int_vector(range(extent), start.dtype) - start
    clamped = ops.Minimum(ops.Maximum(source, 0), extents(window)[axis] - 1)
    aligned = _with_extent((1,) * len(extents(around)), axis, extent)
    is_inside = rows.reshaped(ops.Equal(source, clamped), aligned)
    return ops.SelectV2(is_inside, ops.GatherV2(window, clamped, axis), around)


def _subscript(node: Node, shape: Extents) -> _Subscript | None:
    """For the first unknown bound: an integer index, or in a loop a range of constant length."""
    begin, end, strides = node.inputs[1:4]
    if strides.fact.value is None or not is_plain(begin, end):
        return None
    if begin.fact.value is not None and end.fact.value is not None:
        return None
    masks = {name: node.attrs[name] for name in MASKS}
    special = masks["ellipsis_mask"] | masks["new_axis_mask"]
    picks = masks["shrink_axis_mask"] & ~special
    starts, stops = _elements(begin), _elements(end)
    open_starts, open_stops = masks["begin_mask"] & ~picks, masks["end_mask"] | picks
    for bounds, unused in (starts, open_starts), (stops, open_stops):
        for item, bound in enumerate(bounds):
            if (unused | special) >> item & 1:
                bounds[item] = int_vector(0, bound.dtype)
    position = next((p for p, start in enumerate(starts) if static_value(start) is None), None)
    if position is None:
        return None
    indexed = [p for p in range(len(starts)) if not special >> p & 1]
    axis = indexed.index(position)
    if masks["ellipsis_mask"] & ((1 << position) - 1):
        axis += len(shape) - len(indexed)
    start, stop, is_index = starts[position], stops[position], bool(picks >> position & 1)
    if is_index:
        message = "Slice index {index} is out of bounds for a dimension of size {length}"
        start, size = rows.checked(start, shape[axis], message, wraps=True), 1
    else:
        is_run = strides.fact.value[position] == 1 and not open_stops >> position & 1
        size = int(is_run and (at_first_step(stop - start) or 0))
        fits = (start >= 0) & ops.Equal(stop - start, size) & (stop <= shape[axis])
        if not 0 < size <= shape[axis] or not claim(fits):
            return None
    starts[position], stops[position] = (int_vector(n, start.dtype) for n in (0, size))
    bounds = [ops.Pack(starts), ops.Pack(stops), strides]
    return _Subscript(axis, start, is_index, _with_extent(shape, axis, size), bounds, masks)


@rewrite("StridedSlice")
def read_at_offset(node: Node) -> Replacement:
    x = node.inputs[0]
    found = _subscript(node, extents(x)) if is_plain(x) else None
    return found and [ops.StridedSlice(found.window_of(x), *found.bounds, **found.masks)]


@rewrite("StridedSliceGrad")
def spread_at_offset(node: Node) -> Replacement:
    (shape, *_, grad), (result,) = node.inputs, node.outputs
    found = _subscript(node, extents(result)) if is_plain(grad, result) else None
    if found is None:
        return None
    inner_shape = int_vector(found.window_shape, shape.dtype)
    window = ops.StridedSliceGrad(inner_shape, *found.bounds, grad, **found.masks)
    return [found.put(rows.zeros(extents(result), result.dtype), window)]


@rewrite("TensorStridedSliceUpdate")
def update_at_offset(node: Node) -> Replacement:
    x, *_, value = node.inputs
    found = _subscript(node, extents(x)) if is_plain(x, value) else None
    if found is None:
        return None
    window = ops.TensorStridedSliceUpdate(found.window_of(x), *found.bounds, value, **found.masks)
    return [found.put(x, window)]


@rewrite("TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub")
def scatter_one_row(node: Node) -> Replacement:
    x, indices, updates = node.inputs
    if not is_plain(*node.inputs) or x.dtype.is_bool or set(extents(indices)) != {1}:
        return None
    if indices.dtype.size < 4 or node.attrs.get("bad_indices_policy") == "IGNORE":
        return None
    position, shape = [0] * (len(extents(indices)) - 1), format_shape(x._dims)
    message = f"indices{position or ''} = [{{index}}] does not index into shape {shape}"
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
    if begin.fact.value is not None or size.fact.value is None or not is_plain(x, begin, result):
        return None
    window: Tensor = x
    for axis, (start, length) in enumerate(zip(_elements(begin), extents(result), strict=True)):
        if (known := static_value(start)) is not None:
            window = rows.sliced(window, axis, int(known), length)
        else:
            window = _window(window, axis, _window_start(start, length, extents(x)[axis]), length)
    return [window]


@rewrite("Pad")
def spread_window(node: Node) -> Replacement:
    """Zeros before and after whose sum is known, as in the gradient of a slice."""
    x, paddings = node.inputs
    pack = rows.producer(paddings, "Pack")
    if pack is None or pack.attrs["axis"] != 1 or not is_plain(x, paddings):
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
            around = rows.zeros(_with_extent(extents(result), axis, size + margin), x.dtype)
            result = _spread(result, axis, _window_start(start, size, size + margin), around)
    return [result]


OFFSET_REWRITES = (
    read_at_offset,
    spread_at_offset,
    update_at_offset,
    scatter_one_row,
    read_window,
    spread_window,
)
