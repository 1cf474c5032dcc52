"""The steps of matrix products and of packing: their blocks, tasks and argument words."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from tensorbrook._src.compiler.cpu.follower import NO_FOLLOWER, FollowerPlan, plan_follower
from tensorbrook._src.compiler.cpu.matmul_kernel import (
    MOST_STREAMS,
    PACKED_A_STRIPS,
    PACKED_B_OFFSET,
    MatmulKernel,
    MatmulWords,
    Stream,
    Upcoming,
)
from tensorbrook._src.compiler.cpu.packing import PackKernel, PackWords
from tensorbrook._src.compiler.cpu.steps import Setting, Step, ceil_div, round_up, task_count
from tensorbrook._src.compiler.cpu.strips import (
    CACHE_LINE,
    LOWEST_STRIP,
    STRIP_ROWS,
    UNROLL,
    panel_width,
)
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Place, Walk, encode
from tensorbrook._src.compiler.fusion import Group
from tensorbrook._src.compiler.primitives import Kind, Primitive, View
from tensorbrook._src.compiler.schedule import owner

_SMALLEST_TASK = 250_000  # Multiply-adds.
_TASKS_PER_THREAD = 4

# A block of B takes half of the second-level cache, and a strip of A little of the first.
_DEPTH_BLOCK_BYTES = 1280
_PACKED_DEPTH_BLOCK_BYTES = 4096
_PACKED_B_BLOCK_BYTES = 64 * 1024
_STREAMED_A_BYTES = 2048 * 1024
# What the follower gets at a time stays in the first-level cache, and yet repays the call.
BAND_BYTES = 10 * 1024
# The most of C that a task holds in scratch memory, between blocks of depth.
_HELD_C_BYTES = 512 * 1024
# A transposed A that spans less than this is read where it is.
_SMALL_MATRIX_BYTES = 16 * 1024
# So is one that meets few panels, unless its lines are so far apart as to compete for cache sets.
_PANELS_TO_REPAY, _FAR_STEP_BYTES = 2, 1024
_MOST_UPCOMING_BYTES = 1024 * 1024
# Smaller arrays are likely to be in cache, and are not fetched ahead.
_SMALLEST_STREAM_BYTES = 32 * 1024
# The cost of packing or fetching an element of B, and of reading or packing one of A, in
# multiply-adds.
_PACK_B_COST, _FETCH_B_COST, _READ_A_COST, _PACK_A_COST = 32, 4, 4, 20
# The same for ending a row, and for each cache line that two threads write to.
_ROW_END_COST, _SHARED_LINE_COST = 12, 16
_EXCHANGE_COST = 8
# The part of one task for which, at the end of a step, the other threads wait.
STRAGGLING = 0.5
_TASK_COST = 10_000


class _Shape(NamedTuple):
    matrices: int
    rows: int
    depth: int
    columns: int
    size: int  # Of an element.
    width: int  # Of a panel.
    depth_block: int
    packs_a: bool
    b_is_packed: bool
    is_streamed: bool  # Whether A stays in cache while deep, narrow blocks of packed B go by.


def _shape(product: Primitive, a_depth: Walk, target: Target) -> _Shape:
    (a, b), (batch, rows, columns), size = product.operands, product.param, product.dtype.size
    depth = math.prod(a.shape[batch + rows :])
    b_is_packed = len(b.shape) == batch + 3
    width, a_step = panel_width(product.dtype, target), abs(a_depth.stride) * size
    repays = columns > _PANELS_TO_REPAY * width or a_step >= _FAR_STEP_BYTES
    packs_a = a_step > size and a_step * depth > _SMALL_MATRIX_BYTES and repays
    a_bytes = min(a.size, a.source.size) * size
    is_streamed = b_is_packed and a_depth.stride == 1 and a_bytes <= _STREAMED_A_BYTES
    limit = _PACKED_DEPTH_BLOCK_BYTES if is_streamed else _DEPTH_BLOCK_BYTES
    depth_block = min(round_up(ceil_div(depth, ceil_div(depth * size, limit)), 8), depth)
    matrices, height = math.prod(a.shape[:batch]), math.prod(a.shape[batch : batch + rows])
    return _Shape(
        matrices,
        height,
        depth,
        columns,
        size,
        width,
        depth_block,
        packs_a,
        b_is_packed,
        is_streamed,
    )


def product_step(group: Group, setting: Setting) -> Step:
    locate, target = setting.locate, setting.target
    product = group.anchor
    assert product is not None
    (a, b), (batch, row_axes, _) = product.operands, product.param
    a_depth = Walk.along(a, batch + row_axes, len(a.shape))
    shape = _shape(product, a_depth, target)
    matrices, rows, depth, columns, size, width, depth_block, packs_a, b_is_packed, _ = shape
    row_block, column_block = _blocks(group, shape, setting)
    block_columns = min(column_block, columns)

    if b_is_packed:
        b_strides, panel_stride, scratch = (width, depth), depth * width, PACKED_B_OFFSET
    else:
        # The extra line keeps the panels from competing for the same cache sets.
        b_strides, panel_stride = (
            (b.strides[-2], b.strides[-1]),
            depth_block * width + CACHE_LINE // size,
        )
        scratch = round_up(
            PACKED_B_OFFSET + column_block // width * panel_stride * size, CACHE_LINE
        )
    packed_a_offset = scratch * packs_a
    scratch += round_up(PACKED_A_STRIPS * STRIP_ROWS * depth_block * size, CACHE_LINE) * packs_a

    band_rows = STRIP_ROWS * max(BAND_BYTES // (STRIP_ROWS * block_columns * size), 1)
    held_rows = band_rows + LOWEST_STRIP if depth_block == depth else min(row_block, rows)
    c_offset = scratch * (not group.stores_anchor)
    scratch += round_up(held_rows * block_columns * size, CACHE_LINE) * (not group.stores_anchor)
    c_stride = columns if group.stores_anchor else block_columns
    follower = FollowerPlan(NO_FOLLOWER, (), scratch)
    if group.members:
        follower = plan_follower(group, locate, block_columns, scratch, stores_anchor=False)

    streams = _streams(group, setting)
    words = MatmulWords(
        follower.words,
        Place.of(a, locate),
        Place.of(b, locate),
        Place(*locate(product)) if group.stores_anchor else Place(0, 0),
        Walk.along(a, 0, batch),
        Walk.along(b, 0, batch),
        Walk.along(a, batch, batch + row_axes),
        a_depth,
        *b_strides,
        b_is_packed,
        *(rows, columns, depth, depth_block, panel_stride),
        *(packed_a_offset, c_offset, c_stride, band_rows),
        *_ahead(shape, b_strides, max(min(row_block, rows) // STRIP_ROWS, 1)),
        _upcoming(shape, setting),
        streams,
        len(streams),
    )
    grid = matrices * rows, columns, row_block, column_block
    return Step(MatmulKernel(product.dtype), encode(words), *grid, follower.scratch, follower.calls)


def _ahead(shape: _Shape, b_strides: tuple[int, ...], strips: int) -> tuple[int, int, int, int]:
    """Shares the next block of B out among a task's strips."""
    depth_stride, column_stride = b_strides
    turns = max(shape.depth_block // UNROLL, 1)
    if shape.b_is_packed:
        step = ceil_div(UNROLL * shape.width, strips)
        return strips * STRIP_ROWS, step, turns * step, 1
    if column_stride == 1:
        lines = ceil_div(shape.width * shape.size, CACHE_LINE)
        return UNROLL * STRIP_ROWS * lines, depth_stride, turns * depth_stride, lines
    return shape.width * STRIP_ROWS * (depth_stride == 1), UNROLL, column_stride, 1


def _upcoming(shape: _Shape, setting: Setting) -> Upcoming:
    """A short step would spend much of its time waiting for its first look at its weights."""
    weights = setting.next_weights
    turns, panels = shape.depth_block // UNROLL, ceil_div(shape.columns, shape.width)
    if weights is not None and turns:
        size = min(weights.source.size * weights.dtype.size, _MOST_UPCOMING_BYTES) // shape.size
        strips = ceil_div(shape.matrices * shape.rows, STRIP_ROWS)
        step = ceil_div(size * setting.threads, strips * panels * turns)
        step = min(step, CACHE_LINE // shape.size, size // (2 * panels * turns))
        span = size - step * turns * panels
        place = Place(*setting.locate(weights.source))
        return Upcoming(place, span, step, step * turns // shape.width)
    return Upcoming(Place(0, 0), 1, 0, 0)


def _streams(group: Group, setting: Setting) -> list[Stream]:
    """The large arrays that are touched, row by row, once a strip is done."""
    product = group.anchor
    assert product is not None
    views = [View.whole(each, (each.size,)) for each in group.writes() if each.kind is not Kind.PUT]
    views += [view for member in group.members if member.op != "take" for view in member.operands]
    streams: list[Stream] = []
    for view in views:
        is_inside = view.source in group.members or view.source is product
        if (
            (is_inside and view.source not in group.writes())
            or view.source.kind is Kind.IOTA
            or owner(view.source) in setting.cached
            or (view.size, view.dtype.size) != (product.size, product.dtype.size)
            or min(view.size, view.source.size) * view.dtype.size < _SMALLEST_STREAM_BYTES
        ):
            continue
        extents = group.layout.extents() if group.members else (-1, product.param.columns)
        on_loop = view.reshaped((product.size // math.prod(extents[1:]), *extents[1:]))
        if on_loop is not None and on_loop.strides[-1] == 1:
            stream = Stream(Place.of(view, setting.locate), Walk.along(on_loop, 0, -1))
            streams += [stream] * (stream not in streams)
    return streams[:MOST_STREAMS]


def _blocks(group: Group, shape: _Shape, setting: Setting) -> tuple[int, int]:
    """The rows and columns of a task that, by a simple model of its costs, finish soonest."""
    matrices, rows, depth, columns, size, width, depth_block, packs_a, b_is_packed, _ = shape
    most_tasks = max(1, matrices * rows * columns * depth // _SMALLEST_TASK)
    threads, height = min(setting.threads, most_tasks), setting.height
    splits = range(1, 1 + (min(most_tasks, threads * _TASKS_PER_THREAD) if threads > 1 else 1))

    b_block = setting.target.cache_bytes // 2
    if shape.is_streamed and depth * columns * size > b_block:
        b_block = _PACKED_B_BLOCK_BYTES
    widest = max(b_block // (depth_block * size) // width, 1) * width
    counts = [1] if group.has_rows() else [ceil_div(columns, widest) - 1 + n for n in splits]
    column_blocks = {round_up(ceil_div(columns, count), width) for count in counts}
    finer = {min(n, most_tasks) for n in (*splits, *(n * splits[-1] for n in (2, 3, 4)))}
    # One task does all the rows of a part of a sum over them.
    grain = group.root.param if group.root.kind is Kind.REDUCE_COLUMNS else STRIP_ROWS
    if height:
        row_blocks = {height}
    elif matrices >= 2 * threads:
        row_blocks = {rows * ceil_div(matrices, n) for n in finer}
    else:
        row_blocks = {min(round_up(ceil_div(rows, n), grain), rows) for n in finer}

    def bounded(tall: int, wide: int) -> tuple[int, int]:
        holds_c = depth > depth_block and not group.stores_anchor and not height
        parts = ceil_div(min(tall, rows) * wide * size, _HELD_C_BYTES) if holds_c else 1
        return (round_up(ceil_div(min(tall, rows), parts), grain) if parts > 1 else tall), wide

    row_cost = _ROW_END_COST + (_PACK_A_COST if packs_a else _READ_A_COST)
    # A cut inside a cache line makes threads contend for it, in every array that is written.
    splits_lines = threads > 1 and columns * size % CACHE_LINE != 0
    cut_cost = _SHARED_LINE_COST * len(group.writes()) * splits_lines
    # Steps before and after are mostly cut by rows, so other cuts move A and C between cores.
    exchange_cost = _EXCHANGE_COST * (1 + columns / depth) * (threads > 1)
    b_cost = _FETCH_B_COST if b_is_packed else _PACK_B_COST

    def duration(blocks: tuple[int, int]) -> float:
        tall, wide = blocks
        down, across = ceil_div(matrices * rows, tall), ceil_div(columns, wide)
        work: float = matrices * rows * (columns + across * (row_cost + cut_cost * (across > 1)))
        work += matrices * rows * exchange_cost * (across > 1)
        task = work / (down * across)
        # With one block of depth, tasks that follow each other share their block of B.
        blocks_of_b = across * matrices if depth <= depth_block else down * across
        packing = ceil_div(blocks_of_b, threads) * b_cost * wide
        # Cores run unevenly, so the others wait for part of the last task.
        shared = max(work / threads + STRAGGLING * task, ceil_div(down * across, threads) * task)
        return (shared if threads > 1 else work) + packing + down * across * _TASK_COST / depth

    choices = itertools.product(sorted(row_blocks), sorted(column_blocks))
    return min(itertools.starmap(bounded, choices), key=duration)


def pack_step(group: Group, setting: Setting) -> Step:
    locate, target, threads = setting[:3]
    (b,), packed = group.root.operands, group.root
    *batch, depth, columns = b.shape
    rows, width = math.prod(batch) * depth, panel_width(b.dtype, target)
    words = PackWords(
        *(Place.of(b, locate), Place(*locate(packed)), Walk.along(b, 0, -2)),
        *(depth, *b.strides[-2:], depth * round_up(columns, width)),
    )
    row_block = round_up(ceil_div(rows, task_count(2 * b.size, threads)), 16)
    # Each row goes to all the panels of a task, so those must be few enough to stay in cache.
    return Step(PackKernel(b.dtype), encode(words), rows, columns, row_block, 8 * width, 0)
