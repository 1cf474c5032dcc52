"""Machine code for matrix products: one kernel for each dtype, for all shapes and strides.

A task takes B in blocks that stay in the second-level cache, and packs each unless that has been
done beforehand. It then takes A in strips, each against every panel of the block. The rows and the
depth of A may each be several axes, which makes a convolution a product with no copy of its
windows. A band of finished rows goes straight to the loop that follows, if there is one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.follower import Follower
from tensorbrook._src.compiler.cpu.ir import I1, I8, I32, I64, PTR, VOID, Value, Variable
from tensorbrook._src.compiler.cpu.packing import define_pack_b
from tensorbrook._src.compiler.cpu.strips import (
    CACHE_LINE,
    LOWEST_STRIP,
    STRIP_ROWS,
    Strip,
    StripEmitter,
    blank_strip,
)
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Place, Table, Walk, decode, word_count
from tensorbrook._src.core.dtypes import DType

# Scratch memory starts with the number of the block of B that is packed, and then has that block.
PACKED_B_OFFSET = CACHE_LINE
MOST_STREAMS = 4
PACKED_A_STRIPS = 16


@dataclass(frozen=True)
class MatmulKernel:
    dtype: DType

    def source(self, target: Target) -> str:
        return _Emitter(self.dtype, target).emit()


class Stream(NamedTuple):
    """An array that is shaped like C, and is read or written once C is known."""

    place: Place
    rows: Walk


class Upcoming(NamedTuple):
    """The weights of a later step, which the strips fetch when they have no block of B to fetch."""

    place: Place
    span: Any  # After so many elements they start again.
    step: Any
    column_stride: Any


class MatmulWords(NamedTuple):
    follower: Follower
    a: Place
    b: Place
    c: Place
    a_batch: Walk
    b_batch: Walk
    a_rows: Walk
    a_depth: Walk
    b_depth_stride: Any
    b_column_stride: Any
    b_is_packed: Any
    rows: Any
    columns: Any
    depth: Any
    depth_block: Any
    panel_stride: Any
    packed_a_offset: Any  # In scratch memory; 0 if A is read where it is.
    c_offset: Any  # The same, for a C that only the follower needs.
    c_stride: Any
    band_rows: Any  # How many go to the follower at a time.
    # How the first so many rows of a task fetch the next block of B: a tile's `ahead_step`, and how
    # much further on it starts than the tile of the strip before.
    ahead_rows: Any
    ahead_step: Any
    ahead_strip_stride: Any
    ahead_lines: Any  # So many strips in turn take the same rows of a panel, each a line of them.
    upcoming: Upcoming
    streams: Table
    stream_count: Any


class _Block(NamedTuple):
    """Some rows of one matrix of A, and a block of B."""

    words: Value
    slots: Value
    scratch: Value
    a: Value
    panels: Value
    next_b: Value
    has_next: Value
    base: Value  # Rows are counted through the batch, and this is the matrix's first.
    top: Value
    bottom: Value
    first_column: Value
    columns: Value
    k: Value
    depth: Value


class _Emitter(StripEmitter):
    def emit(self) -> str:
        define_pack_b(self)
        self._pack_a()
        self.define_strips()
        self._block()
        self._task()
        return str(self.code)

    def _pack_a(self) -> None:
        """Strip after strip, each with the values for one step of depth side by side."""
        code = self.code
        with code.function("pack_a", [PTR, PTR, PTR, *[I64] * 4]) as arguments:
            words, a, packed, first_row, rows, first_k, depth = arguments
            w = decode(MatmulWords, words)
            # Most strips are adjacent in memory. These are copied together, a line at a time.
            adjacent, count = code.stack_array(I64, 2 * PACKED_A_STRIPS), Variable(code.index(0))
            entry, within = Variable(code.index(0)), Variable(code.index(0))

            def depth_steps() -> Any:
                entry.set(first_k // w.a_depth.run)
                within.set(first_k % w.a_depth.run)
                for k in code.range(0, depth):
                    start = w.a_depth.starts.word(entry.get())
                    source = self.at(a, start + within.get() * w.a_depth.stride)
                    yield source, self.at(packed, k * STRIP_ROWS)
                    wraps = (within.get() + 1).equals(w.a_depth.run)
                    entry.set(entry.get() + wraps.convert("zext", "i64"))
                    within.set(wraps.select(0, within.get() + 1))

            for row in code.range(0, rows, STRIP_ROWS):
                offsets = w.a_rows.offsets(first_row + row, rows - row, STRIP_ROWS)
                is_adjacent = code.constant(I1, 1)
                for position, offset in enumerate(offsets):
                    is_adjacent &= offset.equals(offsets[0] + position)
                with code.when(is_adjacent):
                    adjacent.offset(I64, count.get()).store(offsets[0])
                    adjacent.offset(I64, count.get() + 1).store(row * depth)
                    count.set(count.get() + 2)
                with code.when(~is_adjacent):
                    for source, destination in depth_steps():
                        for position, offset in enumerate(offsets):
                            value = self.at(source, offset).load(self.scalar)
                            self.at(destination, row * depth + position).store(value)
            for source, destination in depth_steps():
                ahead = self.at(source, w.a_depth.stride * 8 * self.far_level)
                for strip in code.range(0, count.get(), 2):
                    offset = adjacent.word(strip)
                    self.at(ahead, offset).prefetch(self.far_level)
                    values = self.at(source, offset).load(self.scalar.times(STRIP_ROWS))
                    self.at(destination, adjacent.word(strip + 1)).store(values)

    def _block(self) -> None:
        code = self.code
        with code.function("block", [*[PTR] * 6, I1, *[I64] * 7]) as arguments:
            block = _Block(*arguments)
            w, scratch = decode(MatmulWords, block.words), block.scratch
            packs, packed_a = w.packed_a_offset > 0, scratch.offset(I8, w.packed_a_offset)
            chunk = packs.select(PACKED_A_STRIPS * STRIP_ROWS, w.rows)
            finishes = (block.k + block.depth).equals(w.depth)
            follows = finishes & w.follower.kernel.differs(0)
            streams, zero = code.stack_array(I64, 2 * MOST_STREAMS), code.stack_array(I64, 1)
            zero.store(code.index(0))
            ahead, line = Variable(block.next_b), Variable(code.index(0))
            first_run = w.a_depth.starts.offset(I64, block.k // w.a_depth.run)
            common = blank_strip(zero)._replace(
                run_starts=packs.select(zero, first_run),
                panels=block.panels,
                streams=streams,
                adds=block.k > 0,
                columns=block.columns,
                depth=block.depth,
                run=packs.select(block.depth, w.a_depth.run),
                skipped=packs.select(0, block.k % w.a_depth.run),
                step=packs.select(STRIP_ROWS, w.a_depth.stride),
                panel_stride=w.panel_stride,
                c_stride=w.c_stride,
                stream_count=finishes.select(w.stream_count, 0),
            )
            for top in code.range(block.top, block.bottom, chunk):
                bottom = (top + chunk).at_most(block.bottom)
                with code.when(packs):
                    sizes = top - block.base, bottom - top, block.k, block.depth
                    code.call(VOID, "pack_a", block.words, block.a, packed_a, *sizes)
                # The lowest strip has too few sums to keep a core busy, so its rows and those of
                # the strip before are shared out evenly. Packed strips are as they are.
                spare = packs.select(code.index(0), LOWEST_STRIP)
                for band, end in self._pieces(top, bottom, w.band_rows, spare, evenly=False):
                    origin = self._c_origin(w, block, band)
                    for row, next_row in self._pieces(band, end, STRIP_ROWS, spare, evenly=True):
                        rows = next_row - row
                        self._aim_streams(w, block, common, row)
                        fetches = block.has_next & (row - block.top < w.ahead_rows)
                        in_next_b = self.at(ahead.get(), line.get() * self.line)
                        strip = common._replace(
                            a=packs.select(self.at(packed_a, (row - top) * block.depth), block.a),
                            c=self.at(origin, row * w.c_stride + block.first_column),
                            ahead=fetches.select(in_next_b, self._upcoming(w, block, row)),
                            ahead_step=fetches.select(w.ahead_step, w.upcoming.step),
                            ahead_column_stride=fetches.select(
                                w.b_column_stride, w.upcoming.column_stride
                            ),
                            rows=rows,
                        )
                        offsets = w.a_rows.offsets(row - block.base, rows, STRIP_ROWS)
                        self.multiply_strip(
                            strip, [packs.select(*pair) for pair in enumerate(offsets)]
                        )
                        wraps = (line.get() + 1).equals(w.ahead_lines)
                        ahead.set(self.at(ahead.get(), wraps.select(w.ahead_strip_stride, 0)))
                        line.set(wraps.select(0, line.get() + 1))
                    with code.when(follows):
                        bounds = band, end, block.first_column, block.first_column + block.columns
                        w.follower.run(block.slots, scratch, origin, w.c_stride, *bounds)

    def _pieces(
        self, start: Value, end: Value, size: Any, spare: Value, evenly: bool
    ) -> Iterator[tuple[Value, Value]]:
        """A loop over ranges of `size`. The last takes in up to `spare` more, or is halved."""
        position = Variable(start)
        with self.code.forever() as leave_if:
            first = position.get()
            left = end - first
            last = (left > size).select((left + 1) // 2, left) if evenly else left
            position.set(first + (left <= spare + size).select(last, size))
            yield first, position.get()
            leave_if(position.get() >= end)

    def _c_origin(self, w: MatmulWords, block: _Block, band: Value) -> Value:
        """Where row 0 of C would be. Scratch holds a band, or with blocks of depth all the rows."""
        first_held = (w.depth_block >= w.depth).select(band, block.top)
        before = first_held * w.c_stride + block.first_column
        held = self.at(block.scratch.offset(I8, w.c_offset), -before)
        return (w.c_offset > 0).select(held, w.c.address(block.slots))  # type: ignore[no-any-return]

    def _upcoming(self, w: MatmulWords, block: _Block, row: Value) -> Value:
        position = (row // STRIP_ROWS * w.columns + block.first_column) * w.upcoming.column_stride
        return self.at(w.upcoming.place.address(block.slots), position % w.upcoming.span)

    def _aim_streams(self, w: MatmulWords, block: _Block, strip: Strip, row: Value) -> None:
        for number in self.code.range(0, strip.stream_count):
            stream = decode(Stream, w.streams.offset(I64, number * word_count(Stream)))
            start = stream.rows.offset(row) + block.first_column
            entry = strip.streams.offset(I64, number * 2)
            entry.store(self.at(stream.place.address(block.slots), start))
            entry.offset(I64, 1).store(stream.rows.stride)

    def _task(self) -> None:
        code = self.code
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first_row, end_row, first_column, end_column = arguments
            w = decode(MatmulWords, words)
            columns, packed_b = end_column - first_column, scratch.offset(I8, PACKED_B_OFFSET)
            b_strides = w.b_depth_stride, w.b_column_stride, w.panel_stride
            is_packed = w.b_is_packed > 0
            for matrix in code.range(first_row // w.rows, (end_row - 1) // w.rows + 1):
                a = self.at(w.a.address(slots), w.a_batch.offset(matrix))
                b = self.at(w.b.address(slots), w.b_batch.offset(matrix))
                base = matrix * w.rows
                top, bottom = first_row.at_least(base), end_row.at_most(base + w.rows)
                # A thread's next task most likely has the next rows, or else the next columns.
                moves_on = bottom.equals(base + w.rows) & (end_column < w.columns)
                next_column = moves_on.select(end_column, first_column)
                for k in code.range(0, w.depth, w.depth_block):
                    depth = (w.depth - k).at_most(w.depth_block)
                    corner = self.at(b, k * w.b_depth_stride + first_column * w.b_column_stride)
                    # That task often wants the block that this one has packed.
                    number = (matrix * w.depth + k) * w.columns + first_column + 1
                    with code.when(~is_packed & scratch.load(I64).differs(number)):
                        code.call(VOID, "pack_b", corner, packed_b, depth, columns, *b_strides)
                        scratch.store(number)
                    goes_deeper = k + depth < w.depth
                    has_next = goes_deeper | moves_on | ((k > 0) & (bottom < base + w.rows))
                    next_b = goes_deeper.select(
                        self.at(corner, depth * w.b_depth_stride),
                        self.at(b, next_column * w.b_column_stride),
                    )
                    block = _Block(
                        *(words, slots, scratch, a, is_packed.select(corner, packed_b)),
                        *(next_b, has_next),
                        *(base, top, bottom, first_column, columns, k, depth),
                    )
                    code.call(VOID, "block", *block)
            code.give(code.constant(I32, 0))
