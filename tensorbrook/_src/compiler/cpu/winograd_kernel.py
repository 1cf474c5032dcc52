"""Machine code for Winograd's convolution and its filter gradient, for all shapes.

A task's rows are tiles. It transforms a block of them into scratch memory, multiplies place by
place, and transforms back, so the enlarged tensors never leave the cache. Padding is read from a
row of zeros.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.follower import Follower
from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, PTR, VOID, Value, Variable
from tensorbrook._src.compiler.cpu.strips import (
    CACHE_LINE,
    STRIP_ROWS,
    UNROLL,
    Strip,
    StripEmitter,
    blank_strip,
)
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Place, decode
from tensorbrook._src.compiler.winograd import TAPS, transforms
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array

ZEROS_OFFSET = CACHE_LINE  # In scratch memory.
TILES_PER_BAND = 4


@dataclass(frozen=True)
class WinogradKernel:
    tile: int
    dtype: DType
    for_filter: bool

    def source(self, target: Target) -> str:
        return (_FilterEmitter if self.for_filter else _ForwardEmitter)(self, target).emit()


class Images(NamedTuple):
    """A batch, with its channels adjacent in memory, and its tiles' copy in scratch memory."""

    place: Place
    height: Any
    width: Any
    image_stride: Any
    row_stride: Any
    pixel_stride: Any
    top: Any  # Of padding, as is the next.
    left: Any
    scratch_offset: Any
    plane_stride: Any  # In scratch memory, from one place of the tiles to the next.


class Tiling(NamedTuple):
    down: Any
    across: Any
    channels: Any
    filters: Any
    zeros: Any  # How many the row of them has.


class ForwardWords(NamedTuple):
    follower: Follower
    tiling: Tiling
    x: Images
    y: Images  # Only its size and its scratch memory count.
    weights: Place
    weight_plane_stride: Any
    chunk: Any  # How many filters are done at a time.
    band_offset: Any


class FilterWords(NamedTuple):
    tiling: Tiling
    x: Images
    grad: Images
    result: Place
    part: Any  # How many tiles each sum covers.
    block: Any  # How many are in scratch memory at a time.


def _mirrors(a: Array, b: Array) -> bool:
    return bool(np.allclose(np.abs(a), np.abs(b)) and np.count_nonzero(a) > 1)


def _weighted(weights: Array, values: Sequence[Value]) -> Value:
    terms = sorted(
        ((float(w), value) for w, value in zip(weights, values, strict=True) if w),
        key=lambda term: term[0] != 1,
    )
    total = terms[0][1] if terms[0][0] == 1 else terms[0][1] * terms[0][0]
    for weight, value in terms[1:]:
        if abs(weight) == 1:
            total = total + value if weight > 0 else total - value
        else:
            total = value.multiply_add(weight, total)
    return total


def _transformed(matrix: Array, values: Sequence[Value]) -> list[Value]:
    """`matrix @ values`. Points come in pairs, so rows or columns do that differ only in signs."""
    matrix, values = matrix.copy(), list(values)
    for i, j in itertools.combinations(range(len(values)), 2):
        if _mirrors(matrix[:, i], matrix[:, j]):
            first, second = matrix[:, i].copy(), matrix[:, j].copy()
            matrix[:, i], matrix[:, j] = (first + second) / 2, (first - second) / 2
            values[i], values[j] = values[i] + values[j], values[i] - values[j]
    matrix = matrix.round(12)
    results: dict[int, Value] = {}
    for i, j in itertools.combinations(range(len(matrix)), 2):
        halves = [((matrix[i] + sign * matrix[j]) / 2).round(12) for sign in (1, -1)]
        if _mirrors(matrix[i], matrix[j]) and all(map(np.any, halves)):
            even, odd = (_weighted(half, values) for half in halves)
            results[i], results[j] = even + odd, even - odd
    return [results[i] if i in results else _weighted(row, values) for i, row in enumerate(matrix)]


class _Emitter(StripEmitter):
    def __init__(self, kernel: WinogradKernel, target: Target) -> None:
        super().__init__(kernel.dtype, target)
        self.tile, self.side = kernel.tile, kernel.tile + TAPS - 1
        self.matrices = transforms(kernel.tile)

    def transform(
        self,
        matrix: Array,
        load: Callable[[int, Value], Value],
        store: Callable[[Value, int, Value], None],
    ) -> None:
        """`matrix @ square @ matrix.T`, through the stack, since the registers are too few."""
        code, (after, before) = self.code, matrix.shape
        middle = code.stack_array(self.vector, after * before)
        for column in code.range(0, before):
            results = _transformed(matrix, [load(row, column) for row in range(before)])
            for row, value in enumerate(results):
                self.at(middle, (column + row * before) * self.lanes).store(value)
        for line in code.range(0, after):
            start = self.at(middle, line * (before * self.lanes))
            values = [self.at(start, i * self.lanes).load(self.vector) for i in range(before)]
            for position, value in enumerate(_transformed(matrix, values)):
                store(line, position, value)

    def corner(self, tiling: Tiling, tile: Value) -> tuple[Value, Value, Value]:
        """The image, row and column of a tile's first output."""
        line = tile // tiling.across
        return line // tiling.down, line % tiling.down * self.tile, tile % tiling.across * self.tile

    def pixels(
        self, images: Images, start: Value, zeros: Value, corner: Sequence[Value], side: int
    ) -> Value:
        """A table of where the pixels of a square are."""
        code, (image, y, x) = self.code, corner
        table = code.stack_array(PTR, side * side)
        for row in code.range(0, side):
            line = y + row - images.top
            is_inside = line.compare("ult", images.height)
            first = self.at(start, image * images.image_stride + line * images.row_stride)
            for position in range(side):
                column = x + position - images.left
                pixel = self.at(first, column * images.pixel_stride)
                found = (is_inside & column.compare("ult", images.width)).select(pixel, zeros)
                table.offset(PTR, row * side + position).store(found)
        return table

    def spread(
        self,
        matrix: Array,
        pixels: Value,
        channel: Value,
        out: Value,
        plane_stride: Value,
        **load: Any,
    ) -> None:
        """Transforms a vector of channels of a square of pixels into its planes."""
        side = matrix.shape[1]

        def read(row: int, column: Value) -> Value:
            pixel = self.at(pixels.word(column + row * side, PTR), channel)
            pixel.offset(I8, 2 * CACHE_LINE).prefetch()
            return pixel.load(self.vector, **load)

        def write(row: Value, column: int, value: Value) -> None:
            self.at(self.at(out, row * self.side * plane_stride), plane_stride * column).store(
                value
            )

        self.transform(matrix, read, write)

    def spread_inputs(
        self, tiling: Tiling, x: Images, slots: Value, scratch: Value, first: Value, end: Value
    ) -> None:
        """Each plane gets a row of channels for each tile."""
        zeros, planes = scratch.offset(I8, ZEROS_OFFSET), scratch.offset(I8, x.scratch_offset)
        for tile in self.code.range(first, end):
            corner = self.corner(tiling, tile)
            pixels = self.pixels(x, x.place.address(slots), zeros, corner, self.side)
            for channel in self.code.range(0, tiling.channels, self.lanes):
                channel = channel.at_most(tiling.channels - self.lanes)  # The last may overlap.
                out = self.at(planes, (tile - first) * tiling.channels + channel)
                self.spread(self.matrices.input, pixels, channel, out, x.plane_stride)

    def clear_zeros(self, tiling: Tiling, scratch: Value) -> None:
        zeros = scratch.offset(I8, ZEROS_OFFSET)
        for position in self.code.range(0, tiling.zeros, self.lanes):
            self.at(zeros, position).store(self.code.constant(self.vector, 0))

    def plain_strip(self, scratch: Value, depth: Value, **fields: Value) -> Strip:
        """A strip whose depth is one run, and which fetches nothing unless `fields` say so."""
        blank = blank_strip(scratch.offset(I8, ZEROS_OFFSET))
        return blank._replace(depth=depth, run=depth, **fields)


class _ForwardEmitter(_Emitter):
    def emit(self) -> str:
        code = self.code
        self.define_strips()
        with code.function("multiply", [PTR, PTR, PTR, *[I64] * 3]) as arguments:
            self._multiply(*arguments)
        with code.function("gather", [PTR, PTR, PTR, *[I64] * 4]) as arguments:
            self._gather(*arguments)
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first, end, first_column, end_column = arguments
            w = decode(ForwardWords, words)
            self.clear_zeros(w.tiling, scratch)
            # A thread's next task may have the same tiles, and other filters.
            with code.when(scratch.load(I64).differs(first + 1)):
                self.spread_inputs(w.tiling, w.x, slots, scratch, first, end)
                scratch.store(first + 1)
            for column in code.range(first_column, end_column, w.chunk):
                columns = (end_column - column).at_most(w.chunk)
                code.call(VOID, "multiply", words, slots, scratch, end - first, column, columns)
                code.call(VOID, "gather", words, slots, scratch, first, end, column, columns)
            code.give(code.constant(I32, 0))
        return str(code)

    def _multiply(
        self,
        words: Value,
        slots: Value,
        scratch: Value,
        tiles: Value,
        column: Value,
        columns: Value,
    ) -> None:
        code, w = self.code, decode(ForwardWords, words)
        channels, places = w.tiling.channels, self.side**2
        inputs, outputs = (scratch.offset(I8, each.scratch_offset) for each in (w.x, w.y))
        weights = w.weights.address(slots)
        whole_strips = (tiles // STRIP_ROWS).at_least(1)
        step = (whole_strips + (UNROLL * self.width - 1)) // whole_strips
        next_column = (column + columns < w.tiling.filters).select(column + columns, 0)
        for place in code.range(0, places):
            panels = self.at(weights, place * w.weight_plane_stride + column * channels)
            following = (place < places - 1).select(
                self.at(panels, w.weight_plane_stride), self.at(weights, next_column * channels)
            )
            for row in code.range(0, tiles, STRIP_ROWS):
                rows = (tiles - row).at_most(STRIP_ROWS)
                strip = self.plain_strip(
                    scratch,
                    channels,
                    a=self.at(inputs, place * w.x.plane_stride + row * channels),
                    panels=panels,
                    c=self.at(outputs, place * w.y.plane_stride + row * w.chunk),
                    ahead=self.at(following, row // STRIP_ROWS * (channels // UNROLL) * step),
                    rows=rows,
                    columns=columns,
                    step=code.index(1),
                    panel_stride=channels * self.width,
                    c_stride=w.chunk,
                    ahead_step=step,
                    ahead_column_stride=channels,
                )
                picks = [(rows - 1).at_most(each) for each in range(STRIP_ROWS)]
                self.multiply_strip(strip, [pick * channels for pick in picks])

    def _gather(self, words: Value, slots: Value, scratch: Value, *bounds: Value) -> None:
        """Transforms back a few tiles that lie side by side, and hands over each row of pixels."""
        code, w = self.code, decode(ForwardWords, words)
        first, end, column, columns = bounds
        planes, band = scratch.offset(I8, w.y.scratch_offset), scratch.offset(I8, w.band_offset)
        band_row = w.chunk * (TILES_PER_BAND * self.tile)
        position = Variable(first)
        with code.forever() as leave_if:
            start = position.get()
            room = w.tiling.across - start % w.tiling.across
            count = (end - start).at_most(room).at_most(TILES_PER_BAND)
            for tile in code.range(0, count):
                for lane in code.range(0, columns, self.lanes):
                    lane = lane.at_most((columns - self.lanes).at_least(0))  # The last may overlap.
                    source = self.at(planes, (start - first + tile) * w.chunk + lane)
                    out = self.at(band, tile * self.tile * w.chunk + lane)
                    self._gather_vector(source, w.y.plane_stride, out, band_row, w.chunk)
            image, y, x = self.corner(w.tiling, start)
            pixels = (count * self.tile).at_most(w.y.width - x)
            for line in code.range(0, (w.y.height - y).at_most(self.tile)):
                row = (image * w.y.height + y + line) * w.y.width + x
                origin = self.at(band, line * band_row - row * w.chunk - column)
                limits = row, row + pixels, column, column + columns
                w.follower.run(slots, scratch, origin, w.chunk, *limits)
            position.set(start + count)
            leave_if(start + count >= end)

    def _gather_vector(
        self, source: Value, plane_stride: Value, out: Value, row_stride: Value, pixel_stride: Value
    ) -> None:
        def read(row: int, column: Value) -> Value:
            start = self.at(source, column * plane_stride)
            return self.at(start, plane_stride * (row * self.side)).load(self.vector)

        def write(row: Value, column: int, value: Value) -> None:
            self.at(self.at(out, row * row_stride), pixel_stride * column).store(value)

        self.transform(self.matrices.output, read, write)


class _FilterEmitter(_Emitter):
    """Sums, for each place, the transformed inputs times the transformed gradient of the output."""

    def emit(self) -> str:
        code = self.code
        self.define_strips()
        with code.function("spread", [PTR, PTR, PTR, *[I64] * 4]) as arguments:
            self._spread(*arguments)
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first, end, column, end_column = arguments
            w = decode(FilterWords, words)
            channels, filters = w.tiling.channels, w.tiling.filters
            self.clear_zeros(w.tiling, scratch)
            inputs, grads = (scratch.offset(I8, each.scratch_offset) for each in (w.x, w.grad))
            first_plane = first // w.part * self.side**2
            result = self.at(w.result.address(slots), first_plane * channels * filters + column)
            stream = code.stack_array(I64, 2)
            stream.offset(I64, 1).store(filters)
            for start in code.range(first, end, w.block):
                stop = (start + w.block).at_most(end)
                code.call(VOID, "spread", words, slots, scratch, start, stop, column, end_column)
                for place in code.range(0, self.side**2):
                    for row in code.range(0, channels, STRIP_ROWS):
                        rows = (channels - row).at_most(STRIP_ROWS)
                        c = self.at(result, (place * channels + row) * filters)
                        stream.store(c)
                        strip = self.plain_strip(
                            scratch,
                            stop - start,
                            a=self.at(inputs, place * w.x.plane_stride + row),
                            panels=self.at(grads, place * w.grad.plane_stride),
                            c=c,
                            streams=stream,
                            adds=start > first,
                            rows=rows,
                            columns=end_column - column,
                            step=channels,
                            panel_stride=w.block * self.width,
                            c_stride=filters,
                            stream_count=code.index(1),
                        )
                        picks = [(rows - 1).at_most(each) for each in range(STRIP_ROWS)]
                        self.multiply_strip(strip, picks)
            code.give(code.constant(I32, 0))
        return str(code)

    def _spread(self, words: Value, slots: Value, scratch: Value, *bounds: Value) -> None:
        """The gradient's planes are panels, with a step of depth for each tile."""
        code, w = self.code, decode(FilterWords, words)
        first, end, first_column, end_column = bounds
        self.spread_inputs(w.tiling, w.x, slots, scratch, first, end)
        zeros, planes = scratch.offset(I8, ZEROS_OFFSET), scratch.offset(I8, w.grad.scratch_offset)
        for tile in code.range(first, end):
            corner = self.corner(w.tiling, tile)
            pixels = self.pixels(w.grad, w.grad.place.address(slots), zeros, corner, self.tile)
            for column in code.range(first_column, end_column, self.lanes):
                place = self.panel_column(column - first_column, w.block * self.width)
                out = self.at(planes, place + (tile - first) * self.width)
                mask = code.first_lanes(end_column - column, self.lanes)
                matrix = self.matrices.output.T
                self.spread(matrix, pixels, column, out, w.grad.plane_stride, mask=mask)
