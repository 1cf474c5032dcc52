"""Finds the windows whose input need never be whole in memory.

Such a window's tasks each make the few lines of the input that they read, padding included. The
lines that a task shares with the one before it, its halo, are kept if one thread does both, and are
otherwise made again.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.fusion import Group, is_scatter, is_split_reduction
from tensorbrook._src.compiler.primitives import Kind, Primitive, View
from tensorbrook._src.compiler.schedule import owner

# A smaller input stays in cache anyway, and so must the lines of a task.
_SMALLEST_INPUT_BYTES, _LARGEST_BAND_BYTES = 1024 * 1024, 320 * 1024


class Halo(NamedTuple):
    head: Group  # What makes the window's input.
    place: View  # Where it puts its rows, which are on all axes but the last.
    borders: list[Group]  # What pads the input, which the tasks do for themselves.
    fill: bytes  # An element of the padding.
    line: int  # A task has a multiple of so many of the window's rows.


def span(view: View, first_axis: int = 0) -> int:
    """How far these axes reach, from their first element to past their last."""
    axes = zip(view.shape[first_axis:], view.strides[first_axis:], strict=True)
    return 1 + sum((extent - 1) * stride for extent, stride in axes)


def _ascending_rows(view: View, axes: int) -> list[tuple[int, int]] | None:
    """The runs of the first axes, unless some row starts before an earlier one."""
    runs = view.axes(0, axes).runs()
    reach = 0
    for extent, stride in reversed(runs):
        if stride <= reach:
            return None
        reach += (extent - 1) * stride
    return runs


def _place(head: Group) -> View | None:
    root, anchor = head.root, head.anchor
    if head.writes() != [root] or is_split_reduction(root) or head.members.get(root):
        return None
    if (anchor and anchor.kind is not Kind.MATMUL) or head.has_short_rows():
        return None
    if is_scatter(root) or (root.kind is Kind.PUT and root.op):
        return None
    whole = root.operands[0] if root.kind is Kind.PUT else View.whole(root, (root.size,))
    columns = anchor.param.columns if anchor else head.layout.extents()[-1]
    place = whole.reshaped(
        head.layout.extents() if head.members else (root.size // columns, columns)
    )
    is_dense = place is not None and place.strides[-1] == 1
    return place if is_dense and place and _ascending_rows(place, -1) else None


def _borders(value: Primitive, makers: Mapping[Primitive, Group]) -> list[Group] | None:
    """The groups that wrote to the array before `value` did, if they all fill in one number."""
    found = []
    while value.kind is Kind.PUT and (value := value.operands[0].source).kind is Kind.PUT:
        fill = value.operands[1].source
        if value.op or is_scatter(value) or fill.kind is not Kind.CONSTANT or fill.size > 1:
            return None
        found.append(makers[value])
    is_alike = len({each.root.operands[1].source for each in found}) <= 1
    return found if is_alike and (value.kind is Kind.EMPTY or value in makers) else None


def _halo(window: Primitive, head: Group, makers: Mapping[Primitive, Group]) -> Halo | None:
    x, row_axes = window.operands[0], window.param.batch + window.param.rows
    size, runs = x.dtype.size, _ascending_rows(x, row_axes)
    if x.source.size * size < _SMALLEST_INPUT_BYTES or not runs or min(x.strides) < 0:
        return None
    place, borders = _place(head), _borders(x.source, makers)
    if place is None or borders is None or (x.source.kind is Kind.PUT and not borders):
        return None
    line, stride = runs[-1]
    band = (line - 1) * stride + span(x, row_axes) + 2 * place.shape[-1]
    if band * size > _LARGEST_BAND_BYTES or math.prod(x.shape[:row_axes]) == line:
        return None
    fill = borders[0].root.operands[1].source.param.tobytes() if borders else bytes(size)
    return Halo(head, place, borders, fill, line)


def find_halos(
    groups: Sequence[Group],
    readers: Mapping[Primitive, set[Group]],
    outside: Collection[Primitive],
    updaters: Collection[Group],
) -> dict[Group, Halo]:
    """By the window's group. `outside` and `updaters` are as for `join_chains`."""
    makers = {group.root: group for group in groups}
    positions, halos = {group: position for position, group in enumerate(groups)}, {}
    for group in groups:
        if group.anchor is None or group.anchor.kind is not Kind.WINDOW:
            continue
        value = group.anchor.operands[0].source
        head, reads = makers.get(value), [view for view in group.reads() if view.source is value]
        if head is None or readers[value] != {group} or len(reads) > 1 or owner(value) in outside:
            continue
        # The head will run later than it was scheduled to, by when its operands must be intact.
        if any(each in updaters for each in groups[positions[head] : positions[group] + 1]):
            continue
        if halo := _halo(group.anchor, head, makers):
            halos[group] = halo
    return halos
