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

STRIP_ROWS = 6
CACHE_LINE = 64
_HEIGHTS = (2, 4, STRIP_ROWS)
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
        self.line = CACHE_LINE // dtype.size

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
        code = self.code
        with code.function(f"strip{height}", _PARAMETERS) as arguments:
            strip, a_rows = Strip(*arguments[:-STRIP_ROWS]), arguments[-STRIP_ROWS:][:height]
            whole = strip.columns & -self.width
            for column in code.range(0, whole, self.width):
                self._tile(strip, a_rows, column, self.width // self.lanes, is_last=False)
            for column in code.range(whole, strip.columns, 2 * self.lanes):
                is_wide = strip.columns - column > self.lanes
                with code.when(is_wide):
                    self._tile(strip, a_rows, column, 2, is_last=True)
                with code.when(~is_wide):
                    self._tile(strip, a_rows, column, 1, is_last=True)

    def _fetch_streams(self, strip: Strip, height: int, column: Value, columns: int) -> None:
        for stream in self.code.range(0, strip.stream_count):
            start = self.at(strip.streams.word(stream * 2, PTR), column)
            stride = strip.streams.word(stream * 2 + 1)
            for row in range(height):
                for end in range(self.line - 1, columns + self.line - 1, self.line):
                    self.at(start, stride * row + end).prefetch()

    def _tile(
        self, strip: Strip, a_rows: list[Value], column: Value, vectors: int, is_last: bool
    ) -> None:
        """Multiplies a strip by `vectors` vectors of columns. The last tile may be partly real."""
        code, width, lanes, height = self.code, self.width, self.lanes, len(a_rows)
        self._fetch_streams(strip, height, column, vectors * lanes)
        sums = [[Variable(code.constant(self.vector, 0)) for _ in range(vectors)] for _ in a_rows]
        panel = Variable(self.at(strip.panels, self.panel_column(column, strip.panel_stride)))
        cursor = Variable(strip.a)
        ahead = Variable(self.at(strip.ahead, column * strip.ahead_column_stride))

        def multiply(steps: int, a_step: Value | int) -> None:
            start, position = panel.get(), cursor.get()
            for step in range(steps):
                places = (self.at(start, step * width + v * lanes) for v in range(vectors))
                right = [place.load(self.vector) for place in places]
                for row, totals in zip(a_rows, sums, strict=True):
                    left = self.at(position, row).load(self.scalar).splat(lanes)
                    for total, vector in zip(totals, right, strict=True):
                        total.set(left.multiply_add(vector, total.get()))
                position = self.at(position, a_step)
                # Otherwise LLVM keeps an offset for each row of each step, and spills them.
                if step == steps - 1 or isinstance(a_step, Value):
                    position = position.opaque()
            cursor.set(position)
            panel.set(self.at(start, steps * width).opaque())

        def repeat(count: Value, steps: int, a_step: Value | int) -> None:
            """Every instruction counts here, above all when the core has a second thread."""
            end = self.at(panel.get(), count * width)
            with code.when(count > 0), code.forever() as leave_if:
                if steps > 1:
                    ahead.get().prefetch()
                    ahead.set(self.at(ahead.get(), strip.ahead_step).opaque())
                multiply(steps, a_step)
                leave_if(panel.get().equals(end))

        entry, skipped, left = map(Variable, (strip.run_starts, strip.skipped, strip.depth))
        with code.forever() as leave_if:
            count = (strip.run - skipped.get()).at_most(left.get())
            cursor.set(self.at(strip.a, entry.get().load(I64) + skipped.get() * strip.step))
            rest = count
            if height == STRIP_ROWS:
                is_unit, rest = strip.step.equals(1), count % UNROLL
                repeat(is_unit.select(count - rest, 0), UNROLL, 1)
                repeat(is_unit.select(0, count - rest), UNROLL, strip.step)
            repeat(rest, 1, strip.step)
            left.set(left.get() - count)
            leave_if(left.get().equals(0))
            entry.set(entry.get().offset(I8, 8))
            skipped.set(code.index(0))

        # A missing last row is stood in for by the one before, which stores the same values.
        picks = [*map(code.index, range(height - 1)), strip.rows - 1]
        corner = self.at(strip.c, column).opaque()

        def finish(vectors: range, mask: Value | None) -> None:
            cells = [
                (totals[v], self.at(corner, row * strip.c_stride + v * lanes))
                for totals, row in zip(sums, picks, strict=True)
                for v in vectors
            ]
            with code.when(strip.adds):
                for total, address in cells:
                    total.set(total.get() + address.load(self.vector, mask))
            for total, address in cells:
                address.store(total.get(), mask)

        finish(range(vectors - is_last), None)
        if is_last:  # Masked stores are slow on some processors.
            real, last = strip.columns - column - (vectors - 1) * lanes, range(vectors - 1, vectors)
            with code.when(real >= lanes):
                finish(last, None)
            with code.when(real < lanes):
                finish(last, code.first_lanes(real, lanes))
