"""The heart of every product: a strip of a few rows of A against packed panels of B.

A panel is a few vectors wide, with one step of depth after another. Each tile, one strip by one
panel, is summed in registers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu.ir import I1, I8, I64, PTR, VOID, Code, Value, Variable
from tensorbrook._src.compiler.cpu.scalar_ops import memory_type
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core.dtypes import DType

STRIP_ROWS, LOWEST_STRIP = 6, 2
CACHE_LINE = 64
_HEIGHTS = (LOWEST_STRIP, 4, STRIP_ROWS)
UNROLL = 4


class Strip(NamedTuple):
    """Sizes and strides count elements. Depth goes through A in runs, as a `Walk` does."""

    a: Value
    run_starts: Value
    panels: Value
    c: Value
    # Memory is slow, and would otherwise be idle while a strip multiplies. So each tile fetches
    # some lines of the B that comes next, and its own part of each stream: the address of the
    # strip's first row in an array that is used after it, and the distance between rows.
    ahead: Value
    streams: Value
    adds: Value  # Whether C already holds the sums over earlier blocks of depth.
    rows: Value
    columns: Value
    depth: Value
    run: Value
    skipped: Value  # Of the first run.
    step: Value  # In A, within a run.
    panel_stride: Value
    c_stride: Value
    ahead_step: Value  # For each `UNROLL` steps of depth.
    ahead_column_stride: Value
    stream_count: Value


_PARAMETERS = [*[PTR] * 6, I1, *[I64] * (len(Strip._fields) - 7 + STRIP_ROWS)]


def blank_strip(zero_word: Value) -> Strip:
    """One that fetches nothing, and whose first run starts at A itself."""
    constant = zero_word.code.constant
    kinds = _PARAMETERS[: len(Strip._fields)]
    return Strip._make(zero_word if kind == PTR else constant(kind, 0) for kind in kinds)


def panel_width(dtype: DType, target: Target) -> int:
    return target.panel_bytes // dtype.size


class VectorEmitter:
    def __init__(self, dtype: DType, target: Target) -> None:
        self.code = Code()
        self.scalar = memory_type(dtype)
        self.lanes = target.vector_bytes // dtype.size
        self.vector = self.scalar.times(self.lanes)
        self.width = panel_width(dtype, target)
        self.line, self.far_level = CACHE_LINE // dtype.size, target.far_prefetch_level

    def at(self, pointer: Value, index: Any) -> Value:
        return pointer.offset(self.scalar, index)

    def panel_column(self, column: Value, panel_stride: Value) -> Value:
        """Where a column of packed B starts."""
        return column // self.width * panel_stride + column % self.width


class StripEmitter(VectorEmitter):
    def define_strips(self) -> None:
        for height in _HEIGHTS:
            self._strip(height)

    def multiply_strip(self, strip: Strip, a_rows: Sequence[Value]) -> None:
        """`a_rows` has an offset for each row of a full strip; missing rows repeat the last."""
        for height in _HEIGHTS:
            with self.code.when(((strip.rows + 1) & -2).equals(height)):
                self.code.call(VOID, f"strip{height}", *strip, *a_rows)

    def _strip(self, height: int) -> None:
        """Multiplies `height` rows, or one fewer, by all panels."""
        code, vectors = self.code, self.width // self.lanes
        with code.function(f"strip{height}", _PARAMETERS) as arguments:
            strip, a_rows = Strip(*arguments[:-STRIP_ROWS]), arguments[-STRIP_ROWS:][:height]
            whole = strip.columns & -self.width
            for column in code.range(0, whole, self.width):
                self._tile(strip, a_rows, column, vectors).store(range(vectors))
            for column in code.range(whole, strip.columns, 2 * self.lanes):
                is_wide = strip.columns - column > self.lanes
                with code.when(is_wide):
                    self._tile(strip, a_rows, column, 2).store_ragged()
                with code.when(~is_wide):
                    self._tile(strip, a_rows, column, 1).store_ragged()

    def _tile(self, strip: Strip, a_rows: list[Value], column: Value, vectors: int) -> _Tile:
        """A tile with its sums over all the runs."""
        panel = self.at(strip.panels, self.panel_column(column, strip.panel_stride))
        tile = _Tile(self, strip, a_rows, column, vectors, panel)
        entry, skipped, left = map(Variable, (strip.run_starts, strip.skipped, strip.depth))
        # A wide tile's lines would stall the core if fetched at once, so its rows take turns.
        takes_turns = len(a_rows) == STRIP_ROWS and vectors * self.lanes > 2 * self.line
        if takes_turns:
            turn = (strip.depth // (STRIP_ROWS * UNROLL)).at_least(1) * UNROLL
            row = Variable((strip.stream_count > 0).select(self.code.index(0), STRIP_ROWS))
        else:
            tile.fetch_streams(range(len(a_rows)))
        with self.code.forever() as leave_if:
            count = (strip.run - skipped.get()).at_most(left.get())
            if takes_turns:
                with self.code.when(row.get() < STRIP_ROWS):
                    tile.fetch_streams([row.get()])
                    row.set(row.get() + 1)
                count = (row.get() < STRIP_ROWS).select(count.at_most(turn), count)
            tile.cursor.set(self.at(strip.a, entry.get().load(I64) + skipped.get() * strip.step))
            tile.advance(count)
            left.set(left.get() - count)
            leave_if(left.get().equals(0))
            stays = skipped.get() + count < strip.run if takes_turns else self.code.constant(I1, 0)
            entry.set(stays.select(entry.get(), entry.get().offset(I8, 8)))
            skipped.set(stays.select(skipped.get() + count, 0))
        return tile


class _Tile:
    """The sums for a strip and a few vectors of columns, and where it has got to in A and B."""

    def __init__(
        self,
        emitter: VectorEmitter,
        strip: Strip,
        a_rows: list[Value],
        column: Value,
        vectors: int,
        panel: Value,
    ) -> None:
        self._emitter, self._strip, self._a_rows = emitter, strip, a_rows
        self._column, self._vectors = column, vectors
        zero = emitter.code.constant(emitter.vector, 0)
        self._sums = [[Variable(zero) for _ in range(vectors)] for _ in a_rows]
        self._panel, self.cursor = Variable(panel), Variable(strip.a)
        self._ahead = Variable(emitter.at(strip.ahead, column * strip.ahead_column_stride))

    def fetch_streams(self, rows: Sequence[Value | int]) -> None:
        strip, at, line = self._strip, self._emitter.at, self._emitter.line
        for stream in self._emitter.code.range(0, strip.stream_count):
            start = at(strip.streams.word(stream * 2, PTR), self._column)
            stride = strip.streams.word(stream * 2 + 1)
            for row in rows:
                for end in range(line - 1, self._vectors * self._emitter.lanes + line - 1, line):
                    at(start, stride * row + end).prefetch(self._emitter.far_level)

    def advance(self, count: Value) -> None:
        """Takes so many steps of depth, all in one run."""
        code, step, rest = self._emitter.code, self._strip.step, count
        if len(self._a_rows) == STRIP_ROWS:
            is_unit, rest = step.equals(1), count % UNROLL
            with code.when(is_unit & (count > rest)):
                self._repeat(count - rest, UNROLL, 1)
            with code.when(~is_unit & (count > rest)):
                self._repeat(count - rest, UNROLL, step)
        with code.when(rest > 0):
            self._repeat(rest, 1, step)

    def _repeat(self, count: Value, steps: int, a_step: Value | int) -> None:
        """Takes `count` steps of depth, `steps` in each turn of a loop.

        Every instruction counts here, above all when the core has a second thread.
        """
        at = self._emitter.at
        end = at(self._panel.get(), count * self._emitter.width)
        with self._emitter.code.forever() as leave_if:
            if steps > 1:
                self._ahead.get().prefetch()
                self._ahead.set(at(self._ahead.get(), self._strip.ahead_step).opaque())
            self._multiply(steps, a_step)
            leave_if(self._panel.get().equals(end))

    def _multiply(self, steps: int, a_step: Value | int) -> None:
        emitter, at, lanes = self._emitter, self._emitter.at, self._emitter.lanes
        start, position = self._panel.get(), self.cursor.get()
        for step in range(steps):
            places = (at(start, step * emitter.width + v * lanes) for v in range(self._vectors))
            right = [place.load(emitter.vector) for place in places]
            for row, totals in zip(self._a_rows, self._sums, strict=True):
                left = at(position, row).load(emitter.scalar).splat(lanes)
                for total, vector in zip(totals, right, strict=True):
                    total.set(left.multiply_add(vector, total.get()))
            position = at(position, a_step)
            # Otherwise LLVM keeps an offset for each row of each step, and spills them.
            if step == steps - 1 or isinstance(a_step, Value):
                position = position.opaque()
        self.cursor.set(position)
        self._panel.set(at(start, steps * emitter.width).opaque())

    def store(self, vectors: range, mask: Value | None = None) -> None:
        emitter, strip = self._emitter, self._strip
        starts = [emitter.at(strip.c, self._column).opaque()]
        for row in range(1, len(self._sums)):
            # A missing last row is stood in for by the one before, which stores the same values.
            is_last = row == len(self._sums) - 1
            stride = (strip.rows > row).select(strip.c_stride, 0) if is_last else strip.c_stride
            starts.append(emitter.at(starts[-1], stride).opaque())
        cells = [
            (totals[v], emitter.at(start, v * emitter.lanes))
            for totals, start in zip(self._sums, starts, strict=True)
            for v in vectors
        ]
        with emitter.code.when(strip.adds):
            for total, address in cells:
                total.set(total.get() + address.load(emitter.vector, mask))
        for total, address in cells:
            address.store(total.get(), mask)

    def store_ragged(self) -> None:
        """Its last vector may be only partly real. Masked stores are slow on some processors."""
        code, lanes, last = self._emitter.code, self._emitter.lanes, self._vectors - 1
        self.store(range(last))
        real = self._strip.columns - self._column - last * lanes
        with code.when(real >= lanes):
            self.store(range(last, last + 1))
        with code.when(real < lanes):
            self.store(range(last, last + 1), code.first_lanes(real, lanes))
