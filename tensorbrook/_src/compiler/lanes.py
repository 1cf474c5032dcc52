"""When a loop's batch is divided among the threads, and the step that runs it so."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from tensorbrook._src.compiler.cpu.lane_kernel import ARENA_OFFSET, LaneKernel
from tensorbrook._src.compiler.cpu.steps import Step, ceil_div
from tensorbrook._src.compiler.plan import Plan
from tensorbrook._src.compiler.summary import Summary
from tensorbrook._src.passes.control.rows import byte_size, extents
from tensorbrook._src.passes.control.structure import Loop

_FEWEST_ROWS = 4
# Work is counted in multiply-adds, of which an element of any other op is worth this many.
_ELEMENT_WORK = 4
# Less does not repay waking the threads. More would keep signals waiting: lanes cannot pause.
_LEAST_WORK, _MOST_WORK = 2_000_000, 20_000_000_000
# Steps with more work than this keep more threads busy than there are lanes.
_LARGEST_SMALL_STEP = 4_000_000
# Each lane reads all the weights, so they must be in its cache or serve many rows.
_CACHED_WEIGHTS, _MANY_ROWS = 1 << 20, 24


def lane_height(loop: Loop, batch: int, threads: int) -> int | None:
    """The rows of a lane; None if the threads had better share each step."""
    work = weights = 0
    for node in loop.body.nodes:
        if node.type == "MatMul":
            left, right = node.inputs
            work += byte_size(left) // left.dtype.size * extents(node.outputs[0])[1]
            weights += byte_size(right)
        elif node.inputs:
            work += sum(byte_size(t) // t.dtype.size for t in node.outputs) * _ELEMENT_WORK
    count = min(threads, batch // _FEWEST_ROWS)
    if count < 2 or not _LEAST_WORK <= work * loop.steps <= _MOST_WORK:
        return None
    height = ceil_div(batch, count)
    if count < threads and work > _LARGEST_SMALL_STEP:
        return None
    return height if weights <= _CACHED_WEIGHTS or height >= _MANY_ROWS else None


def lanes_plan(
    loop: Loop, batch: int, height: int, plans: Sequence[Plan], strides: Sequence[list[int]]
) -> Plan:
    """One step, whose slots are those of a full lane's plan and then of any shorter one's.

    `strides` has, for each of those slots, the bytes from one row of the batch to the next.
    """
    counts = len(strides[0]), len(strides[-1])
    words = [0, 0, 0, 1, 1 + counts[0], *counts, height, *(s for each in strides for s in each)]
    scratch = ARENA_OFFSET + max(plan.arena + plan.scratch for plan in plans)
    step = Step(LaneKernel(), words, batch, 1, height, 1, scratch, tables=tuple(plans))
    inner, times = plans[0].summaries, loop.steps * batch / height
    origins = sum((collections.Counter(each.origins) for each in inner), collections.Counter[str]())
    summary = Summary(
        f"{step.tasks} lanes of {height} rows",
        dict(origins),
        round(sum(each.flops for each in inner) * times),
        round(sum(each.bytes for each in inner) * times),
        next((each.anchor for each in inner if each.anchor), ""),
    )
    return Plan([step], [summary], 0, scratch, [], [], [], [], [])
