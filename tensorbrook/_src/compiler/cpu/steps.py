"""Steps: a kernel, its argument words, and its division into tasks. Here, those of loops."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

from tensorbrook._src.compiler.cpu.loop_kernel import scratch_bytes
from tensorbrook._src.compiler.cpu.short_rows import turned
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.fusion import (
    CHEAP_OPS,
    Group,
    is_scatter,
    is_split_reduction,
    iterated,
)
from tensorbrook._src.compiler.loops import STRIDED, Access, Locate, LoopKernel, to_loop
from tensorbrook._src.compiler.primitives import Kind, Primitive, View

# Work is counted in simple operations on one element. Less than this is not worth handing over.
_SMALLEST_TASK = 60_000
_TASKS_PER_THREAD = 4
_COSTLY_OP = 12
_COLUMN_GRAIN = 64
_SHORTEST_CUT_ROW = 2048


class AnchorKernel(Protocol):
    """A hashable record of what to generate."""

    def source(self, target: Target) -> str: ...


Kernel = LoopKernel | AnchorKernel


class Setting(NamedTuple):
    """What a step is planned for."""

    locate: Locate
    target: Target
    threads: int
    next_weights: View | None  # The steady operand of the next step that has a large one.
    height: int | None = None  # The rows of a task, where a chain has settled that.
    cached: Collection[Primitive] = ()  # What that chain holds, and so need not be fetched.


class Step(NamedTuple):
    """The kernel runs once for each block of a grid of rows and columns, on any thread."""

    kernel: Kernel | None  # None for a control step.
    words: list[int]
    rows: int
    columns: int
    row_block: int
    column_block: int
    scratch: int  # Bytes for each thread.
    # The kernels that it calls, each with the word that gets its address.
    calls: tuple[tuple[int, Kernel], ...] = ()
    # The plans that the kernel of a lane runs.
    tables: tuple[Any, ...] = ()

    @property
    def tasks(self) -> int:
        return ceil_div(self.rows, self.row_block) * ceil_div(self.columns, self.column_block)


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def task_count(work: int, threads: int) -> int:
    """Several for each thread, and the same number for each, where the work allows."""
    tasks = min(work // _SMALLEST_TASK, threads * _TASKS_PER_THREAD)
    return max(tasks - tasks % threads if tasks > threads > 1 else tasks * (threads > 1), 1)


def loop_step(group: Group, setting: Setting) -> Step:
    extents = group.layout.extents()
    kernel, words = to_loop(group, setting.locate, extents)
    if group.has_short_rows():
        (kernel, words), extents = turned(kernel, words, extents), extents[:-1]
    rows, columns = math.prod(extents[:-1]), extents[-1]
    blocks = _loop_blocks(group, kernel, rows, columns, setting.threads)
    return Step(kernel, words, rows, columns, *blocks, scratch_bytes(kernel, columns))


def _loop_blocks(
    group: Group, kernel: LoopKernel, rows: int, columns: int, threads: int
) -> tuple[int, int]:
    root = group.root
    cost = sum(
        1 if each.op in CHEAP_OPS or each.per_row else 2 if each.detail else _COSTLY_OP
        for each in kernel.instructions
    )
    tasks = task_count(rows * columns * cost, threads)
    if is_scatter(root):
        parts = min(tasks, threads) if _scatters_whole_rows(kernel) else 1
        return rows, round_up(ceil_div(columns, parts), _COLUMN_GRAIN)
    grain = 1
    if root.kind is Kind.REDUCE_COLUMNS:  # One task does all the rows of a part.
        outer, length, _ = iterated(root).shape
        grain = root.param if outer == 1 or length % root.param == 0 else length
    row_block = round_up(ceil_div(rows, tasks), grain)
    if root.kind is Kind.REDUCE_ROWS and is_split_reduction(root):
        return row_block, root.param
    if group.has_rows() and not group.has_short_rows():
        return row_block, columns
    # Threads that write to the same rows contend for the lines between them, so there are few cuts.
    parts = min(ceil_div(tasks, ceil_div(rows, row_block)), ceil_div(columns, _SHORTEST_CUT_ROW))
    column_block = round_up(ceil_div(columns, parts), _COLUMN_GRAIN)
    if rows > 1 and columns * rows > _SMALLEST_TASK and _transposes(kernel):
        column_block = _COLUMN_GRAIN  # So that the lines that one row touches serve the next.
    return row_block, column_block


def _scatters_whole_rows(kernel: LoopKernel) -> bool:
    """Any two rows of a scatter may collide, but then tasks can at least share its columns."""
    store, *others = (each for each in kernel.instructions if each.op in ("store", "reduce"))
    if others:
        return False
    return bool(kernel.instructions[store.operands[1]].per_row and store.detail.step == 1)


def _transposes(kernel: LoopKernel) -> bool:
    return any(
        isinstance(i.detail, Access) and i.detail.step == STRIDED for i in kernel.instructions
    )
