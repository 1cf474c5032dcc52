"""Machine code for windows within each channel: depthwise convolution and pooling.

There is one kernel for each op and dtype, for all shapes. A tile of a few positions by a few
vectors of channels is held in registers while the taps go by.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu import ir, scalar_ops
from tensorbrook._src.compiler.cpu.follower import Follower
from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, PTR, VOID, Value, Variable
from tensorbrook._src.compiler.cpu.strips import CACHE_LINE, STRIP_ROWS, VectorEmitter
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Place, Table, Walk, decode
from tensorbrook._src.core.dtypes import DType

BAND_OFFSET = CACHE_LINE  # In scratch memory.


@dataclass(frozen=True)
class WindowKernel:
    op: str
    dtype: DType

    def source(self, target: Target) -> str:
        return _Emitter(self, target).emit()


class WindowWords(NamedTuple):
    follower: Follower
    x: Place
    weights: Place
    x_batch: Walk
    weight_batch: Walk
    x_rows: Walk
    taps: Table  # For each, its offset in `x` and in the weights.
    tap_count: Any
    rows: Any
    band_rows: Any  # How many go to the follower at a time.
    band_stride: Any
    ahead: Any  # From a position to the input that a later strip is the first to need.


class _Strip(NamedTuple):
    x: Value
    weights: Value
    taps: Value
    out: Value
    tap_count: Value
    columns: Value
    out_stride: Value
    ahead: Value


class _Emitter(VectorEmitter):
    def __init__(self, kernel: WindowKernel, target: Target) -> None:
        super().__init__(kernel.dtype, target)
        self.op, self.dtype = kernel.op, kernel.dtype

    def emit(self) -> str:
        self._strip()
        self._task()
        return str(self.code)

    def _strip(self) -> None:
        code, lanes = self.code, self.lanes
        with code.function("strip", [*[PTR] * 4, *[I64] * (4 + STRIP_ROWS)]) as arguments:
            strip, x_rows = _Strip(*arguments[:-STRIP_ROWS]), arguments[-STRIP_ROWS:]
            vectors = 2 if self.op in ("dot", "add") else 1  # The others need more registers.
            whole = strip.columns & -(vectors * lanes)
            for column in code.range(0, whole, vectors * lanes):
                self._tile(strip, x_rows, column, vectors, None)
            for column in code.range(whole, strip.columns, lanes):
                mask = code.first_lanes(strip.columns - column, lanes)
                self._tile(strip, x_rows, column, 1, mask)

    def _tile(
        self, strip: _Strip, x_rows: list[Value], column: Value, vectors: int, mask: Value | None
    ) -> None:
        code, op, vector = self.code, self.op, self.vector
        x, weights, out = (self.at(each, column) for each in (strip.x, strip.weights, strip.out))
        ahead = self.at(x, strip.ahead).opaque()
        for offset in x_rows:
            self.at(ahead, offset).prefetch()
        first = scalar_ops.identity_of("add" if op in ("dot", "add") else "max", self.dtype)
        cells = [(row, v * self.lanes) for v in range(vectors) for row in range(STRIP_ROWS)]
        totals = {cell: Variable(code.constant(vector, first)) for cell in cells}
        winners = {cell: Variable(code.constant(vector, 0)) for cell in cells}
        for tap in code.range(0, strip.tap_count):
            source = self.at(x, strip.taps.word(tap * 2)).opaque()
            factors = self.at(weights, strip.taps.word(tap * 2 + 1))
            for (row, lane), total in totals.items():
                value = self.at(self.at(source, x_rows[row]), lane).load(vector, mask)
                old = total.get()
                if op == "dot":
                    total.set(value.multiply_add(self.at(factors, lane).load(vector, mask), old))
                elif op == "argmax":  # The first largest wins, and a NaN counts as the largest.
                    wins = value.compare("ugt", old) & old.equals(old)
                    number = tap.convert("sitofp", vector.element).splat(self.lanes)
                    total.set(wins.select(value, old))
                    winners[row, lane].set(wins.select(number, winners[row, lane].get()))
                else:
                    total.set(scalar_ops.emit(op, self.dtype, self.dtype, old, value))
        for (row, lane), result in (winners if op == "argmax" else totals).items():
            self.at(out, strip.out_stride * row + lane).store(result.get(), mask)

    def _task(self) -> None:
        code = self.code
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first_row, end_row, first_column, end_column = arguments
            w, held = decode(WindowWords, words), scratch.offset(I8, BAND_OFFSET)
            for matrix in code.range(first_row // w.rows, (end_row - 1) // w.rows + 1):
                x = self.at(w.x.address(slots), w.x_batch.offset(matrix) + first_column)
                start = w.weight_batch.offset(matrix) + first_column
                weights, base = self.at(w.weights.address(slots), start), matrix * w.rows
                top, bottom = first_row.at_least(base), end_row.at_most(base + w.rows)
                for band in code.range(top, bottom, w.band_rows):
                    end = (band + w.band_rows).at_most(bottom)
                    for row in code.range(band, end, STRIP_ROWS):
                        out = self.at(held, (row - band) * w.band_stride)
                        sizes = w.tap_count, end_column - first_column, w.band_stride, w.ahead
                        x_rows = w.x_rows.offsets(row - base, end - row, STRIP_ROWS)
                        code.call(VOID, "strip", x, weights, w.taps, out, *sizes, *x_rows)
                    origin = self.at(held, -(band * w.band_stride + first_column))
                    bounds = band, end, first_column, end_column
                    w.follower.run(slots, scratch, origin, w.band_stride, *bounds)
            code.give(code.constant(I32, 0))
