"""The steps of windows and of Winograd's convolution: their blocks, tasks and argument words."""

from __future__ import annotations

import itertools
import math

from tensorbrook._src.compiler.cpu.follower import plan_follower
from tensorbrook._src.compiler.cpu.product_steps import BAND_BYTES, STRAGGLING
from tensorbrook._src.compiler.cpu.steps import Setting, Step, ceil_div, round_up, task_count
from tensorbrook._src.compiler.cpu.strips import CACHE_LINE, STRIP_ROWS, panel_width
from tensorbrook._src.compiler.cpu.window_kernel import WindowKernel, WindowWords
from tensorbrook._src.compiler.cpu.winograd_kernel import (
    TILES_PER_BAND,
    ZEROS_OFFSET,
    FilterWords,
    ForwardWords,
    Images,
    Tiling,
    WinogradKernel,
)
from tensorbrook._src.compiler.cpu.words import Place, Walk, encode, offsets_along
from tensorbrook._src.compiler.fusion import Group
from tensorbrook._src.compiler.primitives import Primitive, Tiles, View
from tensorbrook._src.compiler.schedule import owner
from tensorbrook._src.compiler.winograd import TAPS

_WIDEST_WINDOW_BAND = 1024
_TILE_POSITIONS = (6, 7, 5, 8, 4)
_MOST_JOINED_TAPS = 7
_MOST_FETCHED_ROWS = 3
# The transformed tiles of a task should stay in the second-level cache.
_PLANES_BYTES = 256 * 1024
_CHUNK_BYTES = 256
# Fewer tiles than this leave the weights too little time to arrive.
_FEWEST_TILES = 24
# Up to this many may be one block, whatever the cache holds, so that the weights are read once.
_LARGE_BLOCK = 64
# In multiply-adds: transforming one place of a tile for one channel, and fetching a weight.
_TRANSFORM_COST, _FETCH_COST = 5, 8


def _window_kernel(window: Primitive, x_rows: Walk) -> WindowKernel:
    x = window.operands[0]
    most = min(x_rows.run, 5) if window.op == "argmax" else x_rows.run  # It needs more registers.
    choices = [min(each, most) for each in _TILE_POSITIONS]
    positions = min(choices, key=lambda each: ceil_div(x_rows.run, each) * (each + 1))
    taps, unit = x.shape[-2], x.strides[-2]
    for step in (1, 2):
        if 1 < taps <= _MOST_JOINED_TAPS and x_rows.stride == step * unit:
            return WindowKernel(window.op, window.dtype, positions, taps, step)
    return WindowKernel(window.op, window.dtype, positions, taps=1, step=1)


def _new_rows(x_taps: list[int], x_rows: Walk) -> int:
    """How many rows of the input a window gains when it moves down."""
    down = x_rows.starts[1] if len(x_rows.starts) > 1 else 0
    return min(max(sum(x_taps[-1] - tap < down for tap in x_taps), 1), _MOST_FETCHED_ROWS)


def window_step(group: Group, setting: Setting) -> Step:
    window, locate = group.anchor, setting.locate
    assert window is not None
    x, weights = window.operands[0], window.operands[-1]
    (batch, row_axes, columns), size = window.param, window.dtype.size
    first_tap = batch + row_axes
    rows, total_rows = math.prod(x.shape[batch:first_tap]), window.size // columns
    x_rows = Walk.along(x, batch, first_tap)
    kernel, extents = _window_kernel(window, x_rows), x.shape[first_tap:-1]
    x_taps, weight_taps = (
        offsets_along(extents, each.strides[-1 - len(extents) : -1])[:: kernel.taps]
        for each in (x, weights)
    )

    tasks = task_count(2 * x.size, setting.threads)
    grain = next(each for each in (rows, x_rows.run, 1) if total_rows >= tasks * each or each == 1)
    row_block = round_up(ceil_div(total_rows, tasks), max(grain, kernel.positions))
    cuts = max(setting.threads * (tasks > 1) // ceil_div(total_rows, row_block), 1)
    block = min(round_up(ceil_div(columns, cuts), 64), _WIDEST_WINDOW_BAND, columns)
    block = columns if group.has_rows() else block
    band_rows = max(BAND_BYTES // (block * size) - kernel.positions, 1)
    margin = round_up(kernel.positions * block * size, CACHE_LINE)
    scratch = CACHE_LINE + 2 * margin + round_up(band_rows * block * size, CACHE_LINE)
    follower = plan_follower(group, locate, block, scratch, group.stores_anchor)
    is_cached = owner(x.source) in setting.cached
    words = WindowWords(
        follower.words,
        Place.of(x, locate),
        Place.of(weights, locate),
        Walk.along(x, 0, batch),
        Walk.along(weights, 0, batch),
        x_rows,
        taps=list(itertools.chain(*zip(x_taps, weight_taps, strict=True))),
        group_count=len(x_taps),
        unit=x_rows.stride // kernel.step,
        weight_stride=weights.strides[-2],
        rows=rows,
        band_rows=band_rows,
        band_stride=block,
        band_offset=CACHE_LINE + margin,
        first_new_group=len(x_taps) - _new_rows(x_taps, x_rows) * (not is_cached),
        ahead=(kernel.positions + 1) * x_rows.stride,
    )
    grid = total_rows, columns, row_block, block
    return Step(kernel, encode(words), *grid, follower.scratch, follower.calls)


class _Planes:
    """Lays out a Winograd kernel's scratch memory."""

    def __init__(self, x: View, tiles: Tiles) -> None:
        self.places, self._size = (tiles.side + TAPS - 1) ** 2, x.dtype.size
        down, across = (ceil_div(extent, tiles.side) for extent in (tiles.height, tiles.width))
        zeros = round_up(max(x.shape[-1], tiles.columns), CACHE_LINE)
        self.tiling = Tiling(down, across, x.shape[-1], tiles.columns, zeros)
        self.count = x.shape[0] * down * across
        self.end = ZEROS_OFFSET + zeros * self._size

    def most_tiles(self, columns: int) -> int:
        """How many fit in cache, with so many columns beside the channels."""
        fitting = _PLANES_BYTES // (self.places * (self.tiling.channels + columns) * self._size)
        return max(fitting - fitting % STRIP_ROWS, _FEWEST_TILES)

    def add(self, place: Place, view: View, pads: tuple[int, int], elements: int) -> Images:
        # An odd number of lines keeps the planes from competing for the same cache sets.
        plane = (ceil_div(elements * self._size, CACHE_LINE) | 1) * CACHE_LINE
        start, self.end = self.end, self.end + self.places * plane
        sizes = *view.shape[1:3], *view.strides[:3], *pads
        return Images._make((place, *sizes, start, plane // self._size))


def _winograd_blocks(planes: _Planes, chunk: int, may_cut: bool, threads: int) -> tuple[int, int]:
    channels, filters = planes.tiling.channels, planes.tiling.filters
    fewest = ceil_div(planes.count, planes.most_tiles(chunk))
    row_blocks = {
        min(round_up(ceil_div(planes.count, tasks), STRIP_ROWS), planes.count)
        for tasks in range(fewest, fewest + 4 * threads)
    }
    if planes.count <= _LARGE_BLOCK:
        row_blocks.add(planes.count)
    cuts = range(1, 4 * threads + 1 if may_cut and threads > 1 else 2)
    column_blocks = {round_up(ceil_div(filters, count), chunk) for count in cuts}

    def duration(blocks: tuple[int, int]) -> float:
        tall, wide = blocks
        down, across = ceil_div(planes.count, tall), ceil_div(filters, wide)
        rounds = ceil_div(down * across, threads)
        spreads = rounds if down > 1 else 1  # Otherwise tasks share their transformed inputs.
        task = wide * (channels * (tall + _FETCH_COST) + tall * _TRANSFORM_COST)
        waiting = STRAGGLING * (threads > 1)
        return (rounds + waiting) * task + spreads * tall * channels * _TRANSFORM_COST  # type: ignore[no-any-return]

    return min(itertools.product(sorted(row_blocks), sorted(column_blocks)), key=duration)


def winograd_step(group: Group, setting: Setting) -> Step:
    locate, threads = setting.locate, setting.threads
    anchor = group.anchor
    assert anchor is not None
    (x, weights), tiles, size = anchor.operands, anchor.param, anchor.dtype.size
    planes, filters = _Planes(x, tiles), tiles.columns
    chunk = filters if group.has_rows() else min(_CHUNK_BYTES // size, filters)
    row_block, column_block = _winograd_blocks(planes, chunk, not group.has_rows(), threads)
    y = View.whole(anchor, (x.shape[0], tiles.height, tiles.width, filters))
    inputs = planes.add(Place.of(x, locate), x, tiles[1:3], row_block * x.shape[-1])
    outputs = planes.add(Place(0, 0), y, (0, 0), row_block * chunk)
    scratch = planes.end + round_up(TILES_PER_BAND * tiles.side**2 * chunk * size, CACHE_LINE)
    follower = plan_follower(group, locate, chunk, scratch, group.stores_anchor)
    words = ForwardWords(
        *(follower.words, planes.tiling, inputs, outputs),
        *(Place.of(weights, locate), weights.strides[0], chunk, planes.end),
    )
    kernel = WinogradKernel(tiles.side, anchor.dtype, for_filter=False)
    grid = planes.count, filters, row_block, column_block
    return Step(kernel, encode(words), *grid, follower.scratch, follower.calls)


def winograd_filter_step(group: Group, setting: Setting) -> Step:
    locate, threads = setting.locate, setting.threads
    anchor = group.root
    (x, grad), tiles = anchor.operands, anchor.param
    planes, filters, width = _Planes(x, tiles), tiles.columns, panel_width(x.dtype, setting.target)
    cuts = ceil_div(threads, ceil_div(planes.count, tiles.part))
    column_block = round_up(ceil_div(filters, cuts), width)
    # Each block of tiles reads and writes all of the result, so it takes more than fit in cache.
    block = ceil_div(
        tiles.part, ceil_div(tiles.part, max(planes.most_tiles(filters), _LARGE_BLOCK))
    )
    words = FilterWords(
        planes.tiling,
        planes.add(Place.of(x, locate), x, tiles[1:3], block * x.shape[-1]),
        planes.add(Place.of(grad, locate), grad, (0, 0), block * column_block),
        *(Place(*locate(anchor)), tiles.part, block),
    )
    kernel = WinogradKernel(tiles.side, anchor.dtype, for_filter=True)
    return Step(kernel, encode(words), planes.count, filters, tiles.part, column_block, planes.end)
