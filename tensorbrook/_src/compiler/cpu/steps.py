"""Turns each group into a step: a kernel, its argument words, and its division into tasks."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from tensorbrook._src.compiler.builder import MATMUL_BATCH_AXES
from tensorbrook._src.compiler.cpu.loop_kernel import scratch_bytes
from tensorbrook._src.compiler.cpu.matmul_kernel import (
    PACKED_B_OFFSET,
    STRIP_ROWS,
    MatmulKernel,
    MatmulWords,
    panel_width,
)
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.fusion import CHEAP_OPS, Group, is_split_reduction, iterated
from tensorbrook._src.compiler.loops import STRIDED, Access, Locate, LoopKernel, to_loop
from tensorbrook._src.compiler.primitives import Kind
from tensorbrook._src.core.allocation import ALIGNMENT

# Work is counted in simple operations on one element. Less than this is not worth handing over.
_SMALLEST_TASK = 60_000
_SMALLEST_PRODUCT_TASK = 250_000
_TASKS_PER_THREAD = 4
_COSTLY_OP = 12
_COLUMN_GRAIN = 64
_SHORTEST_CUT_ROW = 2048

# A block of B takes about half of a common second-level cache, a strip of A little of the first.
_DEPTH_BLOCK_BYTES = 1280
_PACKED_B_BYTES = 256 * 1024
_PACKED_A_ROWS = 16 * STRIP_ROWS
# A transposed A that spans less than this is read where it is.
_SMALL_MATRIX_BYTES = 16 * 1024
# The cost of packing an element of B, and of reading or packing one of A, in multiply-adds.
_PACK_B_COST, _READ_A_COST, _PACK_A_COST = 8, 4, 12
# The same for ending a row, and for each cache line that two threads write to.
_ROW_END_COST, _SHARED_LINE_COST = 12, 16
# The part of one task for which, at the end of a step, the other threads wait.
_STRAGGLING = 0.2
# About as many cache misses as a core can have under way.
_MOST_LINES_AHEAD = 24


class Step(NamedTuple):
    """The kernel runs once for each block of a grid of rows and columns, on any thread."""

    kernel: LoopKernel | MatmulKernel | None  # None for a control step.
    words: list[int]
    rows: int
    columns: int
    row_block: int
    column_block: int
    scratch: int  # Bytes for each thread.
    # The loop that follows a product. Its address goes in the word `loop_kernel`.
    follower: LoopKernel | None = None

    @property
    def tasks(self) -> int:
        return _ceil(self.rows, self.row_block) * _ceil(self.columns, self.column_block)


def _ceil(number: int, divisor: int) -> int:
    return -(-number // divisor)


def _round_up(number: int, multiple: int) -> int:
    return _ceil(number, multiple) * multiple


def make_step(group: Group, locate: Locate, target: Target, threads: int) -> Step:
    if group.product is not None:
        return _product_step(group, locate, target, threads)
    *row_axes, columns = extents = group.layout.extents()
    kernel, words = to_loop(group, locate, extents)
    rows = math.prod(row_axes)
    blocks = _loop_blocks(group, kernel, rows, columns, threads)
    return Step(kernel, words, rows, columns, *blocks, scratch_bytes(kernel, columns))


def _loop_blocks(
    group: Group, kernel: LoopKernel, rows: int, columns: int, threads: int
) -> tuple[int, int]:
    root = group.root
    if root.kind is Kind.PUT and len(root.operands) > 2:
        return rows, columns  # Any two elements of a scatter may collide.
    cost = sum(
        1 if each.op in CHEAP_OPS or each.per_row else 2 if each.detail else _COSTLY_OP
        for each in kernel.instructions
    )
    tasks = min(rows * columns * cost // _SMALLEST_TASK, threads * _TASKS_PER_THREAD)
    tasks = max(tasks - tasks % threads if tasks > threads > 1 else tasks * (threads > 1), 1)
    grain = 1
    if root.kind is Kind.REDUCE_COLUMNS:  # One task does all the rows of a part.
        outer, length, _ = iterated(root).shape
        grain = root.param if outer == 1 or length % root.param == 0 else length
    row_block = _round_up(_ceil(rows, tasks), grain)
    if root.kind is Kind.REDUCE_ROWS and is_split_reduction(root):
        return row_block, root.param
    if group.has_rows():
        return row_block, columns
    # Threads that write to the same rows contend for the lines between them, so there are few cuts.
    parts = min(_ceil(tasks, _ceil(rows, row_block)), _ceil(columns, _SHORTEST_CUT_ROW))
    column_block = _round_up(_ceil(columns, parts), _COLUMN_GRAIN)
    if rows > 1 and columns * rows > _SMALLEST_TASK and _transposes(kernel):
        column_block = _COLUMN_GRAIN  # So that the lines that one row touches serve the next.
    return row_block, column_block


def _transposes(kernel: LoopKernel) -> bool:
    return any(
        isinstance(i.detail, Access) and i.detail.step == STRIDED for i in kernel.instructions
    )


def _product_step(group: Group, locate: Locate, target: Target, threads: int) -> Step:
    product = group.product
    assert product is not None
    a, b = product.operands
    *batch, rows, depth = a.shape
    columns, size = b.shape[-1], product.dtype.size
    width = panel_width(product.dtype, target)
    depth_block = _round_up(_ceil(depth, _ceil(depth * size, _DEPTH_BLOCK_BYTES)), 8)
    a_row_stride, a_depth_stride = a.strides[-2:]
    packs_a = a_depth_stride != 1 and abs(a_depth_stride) * depth * size > _SMALL_MATRIX_BYTES

    matrices = math.prod(batch)
    row_block, column_block = _product_blocks(group, width, depth_block, packs_a, threads)

    # The extra line keeps the panels from competing for the same cache sets.
    panel_stride = depth_block * width + ALIGNMENT // size
    packed_b = PACKED_B_OFFSET + column_block // width * panel_stride * size
    packed_a = _round_up(_PACKED_A_ROWS * depth_block * size, ALIGNMENT) if packs_a else 0
    strips = _ceil(min(row_block, rows), STRIP_ROWS)
    b_lines = min(_ceil(depth_block, strips), _MOST_LINES_AHEAD) if b.strides[-1] == 1 else width
    if depth <= depth_block and (row_block != rows or column_block >= columns):
        b_lines = 0  # The next task uses this block again, or one that cannot be guessed.
    # A loop that treats all elements alike need not stop at the end of each row.
    is_flat = column_block >= columns and group.is_flat()
    (a_slot, a_start), (b_slot, b_start) = locate(a.source), locate(b.source)
    fixed = MatmulWords(
        a_slot,
        a_start + a.offset * size,
        b_slot,
        b_start + b.offset * size,
        *locate(product),
        rows=rows,
        columns=columns,
        depth=depth,
        a_row_stride=a_row_stride,
        a_depth_stride=a_depth_stride,
        b_depth_stride=b.strides[-2],
        b_column_stride=b.strides[-1],
        depth_block=depth_block,
        panel_stride=panel_stride,
        packed_rows=_PACKED_A_ROWS * packs_a,
        packed_a_offset=packed_b,
        loop_scratch_offset=packed_b + packed_a,
        strips_per_task=strips,
        b_lines_ahead=b_lines,
        loop_is_flat=int(is_flat),
        loop_kernel=0,
    )
    words = [*fixed, *[1, 0, 0] * (MATMUL_BATCH_AXES - len(batch))]
    for axis, extent in enumerate(batch):
        words += extent, a.strides[axis], b.strides[axis]
    follower, scratch = None, packed_b + packed_a
    if group.members:
        follower, follower_words = to_loop(
            group, locate, (product.size,) if is_flat else group.layout.extents()
        )
        if column_block < columns:
            multiple = math.gcd(follower.column_multiple, width)
            follower = follower._replace(column_multiple=multiple)
        words += follower_words
        scratch += scratch_bytes(follower, columns)
    kernel = MatmulKernel(product.dtype)
    return Step(kernel, words, matrices * rows, columns, row_block, column_block, scratch, follower)


def _product_blocks(
    group: Group, width: int, depth_block: int, packs_a: bool, threads: int
) -> tuple[int, int]:
    """The rows and columns of a task that, by a simple model of its costs, finish soonest."""
    assert group.product is not None
    a, b = group.product.operands
    *batch, rows, depth = a.shape
    matrices, columns = math.prod(batch), b.shape[-1]
    most_tasks = max(1, group.product.size * depth // _SMALLEST_PRODUCT_TASK)
    threads = min(threads, most_tasks)
    splits = (
        range(1, min(most_tasks, threads * _TASKS_PER_THREAD) + 1) if threads > 1 else range(1, 2)
    )

    widest = max(_PACKED_B_BYTES // (depth_block * a.dtype.size) // width, 1) * width
    counts = [1] if group.has_rows() else [_ceil(columns, widest) - 1 + n for n in splits]
    column_blocks = {_round_up(_ceil(columns, count), width) for count in counts}
    finer = range(1, min(2 * splits[-1], most_tasks) + 1)
    if matrices >= 2 * threads:
        row_blocks = {rows * _ceil(matrices, n) for n in finer}
    else:
        row_blocks = {min(_round_up(_ceil(rows, n), STRIP_ROWS), rows) for n in finer}

    row_cost = _ROW_END_COST + (_PACK_A_COST if packs_a else _READ_A_COST)
    # A cut inside a cache line makes threads contend for it, in every array that is written.
    splits_lines = threads > 1 and columns * a.dtype.size % ALIGNMENT != 0
    cut_cost = _SHARED_LINE_COST * len(group.writes()) * splits_lines

    def duration(blocks: tuple[int, int]) -> float:
        tall, wide = blocks
        down, across = _ceil(matrices * rows, tall), _ceil(columns, wide)
        rounds = _ceil(down * across, threads)
        task = tall * (wide + row_cost + cut_cost * (across > 1))
        # With one block of depth, tasks that follow each other share their packed B.
        packings = _ceil(across * matrices, threads) if depth <= depth_block else rounds
        # Cores run unevenly, so the others wait for part of the last task.
        return (rounds + _STRAGGLING * (threads > 1)) * task + packings * _PACK_B_COST * wide

    return min(itertools.product(sorted(row_blocks), sorted(column_blocks)), key=duration)
