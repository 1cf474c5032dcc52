"""A tensor of which each step writes one row is carried no more: the loop stacks those rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.passes.control import rows
from tensorbrook._src.passes.control.structure import LOOP, Loop, Revision
from tensorbrook._src.passes.driver import rewrite


class _Writes(NamedTuple):
    row: SymbolicTensor
    axis: int
    indices: list[int]  # In the order of the loop's rows.


def _indices(loop: Loop, tensor: SymbolicTensor) -> list[int] | None:
    found = (outside.fact.value for outside, inside in loop.scanned if inside is tensor)
    values = next(found, None)
    return None if values is None or values.ndim != 1 else values.tolist()


def _writes(loop: Loop, position: int) -> _Writes | None:
    """None unless the steps write different rows, and none reads what an earlier one wrote."""
    before, after = loop.carried[position].inside, loop.nexts[position]
    write = rows.producer(after, rows.WITH_ROW.name)
    if write is None or write.inputs[0] is not before or len(loop.users(after)) > 1:
        return None
    axis, indices = write.attrs["axis"], _indices(loop, write.inputs[1])
    if indices is None or len(set(indices)) < len(indices):
        return None
    order = slice(None, None, -1 if loop.backwards else 1)
    written_at = {index: step for step, index in enumerate(indices[order])}
    for user in loop.users(before):
        if user is write:
            continue
        if user is None or user.type != "GatherV2" or user.inputs[2].fact.scalar() != axis:
            return None
        reads = _indices(loop, user.inputs[1])
        if reads is None or any(written_at.get(i, n) < n for n, i in enumerate(reads[order])):
            return None
    return _Writes(write.inputs[2], axis, indices)


def _assembled(initial: Tensor, stack: Tensor, writes: _Writes) -> Tensor:
    indices, initial = writes.indices, rows.moved_axis(initial, writes.axis, 0)
    first, end, count = min(indices), max(indices) + 1, rows.extents(initial)[0]
    if end - first == len(indices):
        run = rows.rows_at(stack, int_vector(np.argsort(indices)))
        before = [rows.sliced(initial, 0, 0, first)] if first else []
        after = [rows.sliced(initial, 0, end, count - end)] if end < count else []
        result = ops.ConcatV2([*before, run, *after], 0) if before or after else run
    else:
        result = ops.TensorScatterUpdate(initial, int_vector([[i] for i in indices]), stack)
    return rows.moved_axis(result, 0, writes.axis)


@rewrite(LOOP.name)
def stack_written_rows(node: Node) -> Sequence[Tensor] | None:
    loop = Loop(node)
    found = {p: writes for p in range(len(loop.carried)) if (writes := _writes(loop, p))}
    if not found:
        return None
    revision = Revision(loop, found)
    revision.copy(loop.body.nodes)
    finals = revision.close([*loop.stacked, *(writes.row for writes in found.values())])
    for position, writes in found.items():
        stack = revision.stack_of(revision[writes.row])
        finals[position] = _assembled(loop.carried[position].outside, stack, writes)
    return revision.outputs(finals)
