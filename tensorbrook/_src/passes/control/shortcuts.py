"""Cheaper forms of what lists, slices and their gradients leave in a loop's body and around it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.slicing import MASKS
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.ops.strided_slice import resolve_strided_slice
from tensorbrook._src.passes.control.buffers import is_plain
from tensorbrook._src.passes.control.rows import (
    WITH_ROW,
    extents,
    is_zeros,
    producer,
    reshaped,
    rows_at,
    sliced,
    with_row,
)
from tensorbrook._src.passes.driver import rewrite
from tensorbrook._src.passes.simplify import Replacement


@rewrite(WITH_ROW.name)
def replace_only_row(node: Node) -> Replacement:
    rows, index, row = node.inputs
    is_all = extents(rows)[node.attrs["axis"]] == 1 and index.fact.scalar() == 0
    return [reshaped(row, extents(rows))] if is_all else None


@rewrite("AddV2")
def add_into_row(node: Node) -> Replacement:
    """Adding zeros with one row set, as the gradient of a read does, changes only that row."""
    for total, term in (node.inputs, node.inputs[::-1]):
        write = producer(term, WITH_ROW.name)
        if write and total._dims == term._dims and is_zeros(write.inputs[0]):
            _, index, row = write.inputs
            axis = write.attrs["axis"]
            return [with_row(total, index, ops.GatherV2(total, index, axis) + row, axis)]
    return None


@rewrite("GatherV2")
def slice_known_row(node: Node) -> Replacement:
    x, index, axis = node.inputs
    position, along = index.fact.value, axis.fact.scalar()
    if position is None or position.ndim or along is None or not is_plain(x):
        return None
    if node.attrs["batch_dims"] or not 0 <= position < extents(x)[along]:
        return None
    return [reshaped(sliced(x, along, int(position), 1), extents(node.outputs[0]))]


@rewrite("Sum")
def drop_sum_over_no_axes(node: Node) -> Replacement:
    """The gradient of a broadcast has one wherever shapes were unknown when it was traced."""
    return node.inputs[:1] if node.inputs[1]._dims == (0,) else None


@rewrite("UnsortedSegmentSum")
def reorder_rows(node: Node) -> Replacement:
    """The gradient of a tensor whose rows a loop has read once each needs no sum."""
    (data, ids, _), (result,) = node.inputs, node.outputs
    if ids.fact.value is None or not is_plain(data, result) or data._dims != result._dims:
        return None
    order = np.argsort(ids.fact.value, axis=None)
    is_permutation = np.array_equal(ids.fact.value.ravel()[order], np.arange(extents(data)[0]))
    return [rows_at(data, int_vector(order))] if is_permutation else None


class _Patch(NamedTuple):
    """The gradient of a slice without gaps: `values`, at `ranges` in a tensor of zeros."""

    values: Tensor
    ranges: list[range]


def _patch(tensor: Any) -> _Patch | None:
    node = producer(tensor, "StridedSliceGrad")
    if node is None or not is_plain(tensor, node.inputs[-1]):
        return None
    bounds = list(map(static_value, node.inputs[1:4]))
    if any(bound is None for bound in bounds):
        return None
    shape, masks = extents(tensor), {name: node.attrs[name] for name in MASKS}
    items = [item for item in resolve_strided_slice(shape, *bounds, **masks) if item is not None]
    ranges = [
        range(extent)[item] if isinstance(item, slice) else range(item, item + 1)
        for item, extent in zip(items, shape, strict=True)
    ]
    if any(each.step != 1 for each in ranges):
        return None
    return _Patch(reshaped(node.inputs[-1], list(map(len, ranges))), ranges)


@rewrite("StridedSliceGrad")
def drop_whole_patch(node: Node) -> Replacement:
    patch = _patch(node.outputs[0])
    return [patch.values] if patch and patch.values._dims == node.outputs[0]._dims else None


@rewrite("AddV2")
def join_patches(node: Node) -> Replacement:
    """The gradients of neighbouring slices, such as a cell's gates, are put side by side."""
    x, y = node.inputs
    if x._dims != y._dims or (a := _patch(x)) is None or (b := _patch(y)) is None:
        return None
    axes = [axis for axis, run in enumerate(a.ranges) if run != b.ranges[axis]]
    if len(axes) != 1:
        return None
    axis = axes[0]
    a, b = sorted((a, b), key=lambda patch: patch.ranges[axis].start)
    if a.ranges[axis].stop != b.ranges[axis].start:
        return None
    parts: list[Tensor] = []
    for values in (a.values, b.values):
        concat = producer(values, "ConcatV2")
        is_alike = concat is not None and concat.inputs[-1].fact.scalar() == axis
        parts += concat.inputs[:-1] if concat and is_alike else [values]
    bounds = [r.start for r in a.ranges], [r.stop for r in b.ranges], [1] * len(a.ranges)
    vectors = map(int_vector, (extents(x), *bounds))
    return [ops.StridedSliceGrad(*vectors, ops.ConcatV2(parts, axis))]


SHORTCUTS = (
    replace_only_row,
    add_into_row,
    slice_known_row,
    drop_sum_over_no_axes,
    reorder_rows,
    drop_whole_patch,
    join_patches,
)
