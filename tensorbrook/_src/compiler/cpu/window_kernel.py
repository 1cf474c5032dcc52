"""Machine code for windows within each channel: depthwise convolution and pooling.

A tile of a few neighbouring positions by a vector or two of channels is held in registers while the
taps go by. Along a row, each input is loaded once for all the positions whose windows hold it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu import ir, scalar_ops
from tensorbrook._src.compiler.cpu.follower import Follower
from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, PTR, VOID, Value, Variable
from tensorbrook._src.compiler.cpu.strips import VectorEmitter
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Place, Table, Walk, decode
from tensorbrook._src.core.dtypes import DType


@dataclass(frozen=True)
class WindowKernel:
    op: str
    dtype: DType
    positions: int  # In a tile.
    # The taps that are done together. In units, they are one apart, and positions `step` apart.
    taps: int
    step: int

    def source(self, target: Target) -> str:
        return _Emitter(self, target).emit()


class WindowWords(NamedTuple):
    follower: Follower
    x: Place
    weights: Place
    x_batch: Walk
    weight_batch: Walk
    x_rows: Walk  # No run is shorter than a tile.
    taps: Table  # For each group of taps, its offset in `x` and in the weights.
    group_count: Any
    unit: Any
    weight_stride: Any  # Within a group.
    rows: Any
    band_rows: Any  # About how many go to the follower at a time.
    band_stride: Any
    band_offset: Any  # In scratch memory, with room for a tile before the band and after it.
    # The groups of taps from this one on meet rows of the input that no earlier position has read.
    first_new_group: Any
    ahead: Any  # From such a tap to the input that a later strip is the first to need.


class _Strip(NamedTuple):
    x: Value
    weights: Value
    out: Value
    columns: Value


class _Emitter(VectorEmitter):
    def __init__(self, kernel: WindowKernel, target: Target) -> None:
        super().__init__(kernel.dtype, target)
        self.kernel = kernel
        held = kernel.positions * (2 if kernel.op in ("dot", "add") else 4) + kernel.taps
        self.vectors = 2 if held < target.vector_registers else 1

    def emit(self) -> str:
        self._strip()
        self._task()
        return str(self.code)

    def _strip(self) -> None:
        code, lanes = self.code, self.lanes
        with code.function("strip", [*[PTR] * 4, I64]) as (words, *arguments):
            w, strip, done = decode(WindowWords, words), _Strip(*arguments), code.index(0)
            for vectors in range(self.vectors, 0, -1):
                first, done = done, strip.columns & -(vectors * lanes)
                for column in code.range(first, done, vectors * lanes):
                    self._tile(w, strip, column, vectors, None)
            with code.when(done < strip.columns):
                self._tile(w, strip, done, 1, code.first_lanes(strip.columns - done, lanes))

    def _tile(
        self, w: WindowWords, strip: _Strip, column: Value, vectors: int, mask: Value | None
    ) -> None:
        code, kernel, vector = self.code, self.kernel, self.vector
        first = scalar_ops.identity_of("max" if "max" in kernel.op else "add", kernel.dtype)
        lanes = range(0, vectors * self.lanes, self.lanes)
        cells = [(position, lane) for position in range(kernel.positions) for lane in lanes]
        totals = {cell: Variable(code.constant(vector, first)) for cell in cells}
        winners = {cell: Variable(code.constant(vector, 0)) for cell in cells}
        span = (kernel.positions - 1) * kernel.step + kernel.taps
        for group in code.range(w.first_new_group, w.group_count):
            ahead = self.at(strip.x, column + w.taps.word(group * 2) + w.ahead)
            for _ in range(kernel.positions * kernel.step):
                ahead.prefetch()
                ahead = self.at(ahead, w.unit).opaque()
        for group in code.range(0, w.group_count):
            weights = self.at(strip.weights, column + w.taps.word(group * 2 + 1))
            for lane in lanes:
                source = self.at(strip.x, column + w.taps.word(group * 2) + lane)
                places = (self.at(weights, w.weight_stride * t + lane) for t in range(kernel.taps))
                factors = [place.load(vector, mask) for place in places]
                for unit in range(span):
                    value = source.load(vector, mask)
                    source = self.at(source, w.unit).opaque()
                    for position in range(kernel.positions):
                        if 0 <= (tap := unit - position * kernel.step) < kernel.taps:
                            number, cell = group * kernel.taps + tap, (position, lane)
                            self._combine(totals[cell], winners[cell], value, factors[tap], number)
        out = self.at(strip.out, column)
        for (_, lane), result in (winners if kernel.op == "argmax" else totals).items():
            self.at(out, lane).store(result.get(), mask)
            out = self.at(out, w.band_stride).opaque() if lane == lanes[-1] else out

    def _combine(
        self, total: Variable, winner: Variable, value: Value, weight: Value, tap: Value
    ) -> None:
        op, dtype, old = self.kernel.op, self.kernel.dtype, total.get()
        if op == "dot":
            total.set(value.multiply_add(weight, old))
        elif op == "argmax":  # The first largest wins, and a NaN counts as the largest.
            wins = value.compare("ugt", old) & old.equals(old)
            number = tap.convert("sitofp", self.scalar.element).splat(self.lanes)
            total.set(wins.select(value, old))
            winner.set(wins.select(number, winner.get()))
        else:
            total.set(scalar_ops.emit(op, dtype, dtype, old, value))

    def _task(self) -> None:
        code, positions = self.code, self.kernel.positions
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first_row, end_row, first_column, end_column = arguments
            w = decode(WindowWords, words)
            held = scratch.offset(I8, w.band_offset)
            for matrix in code.range(first_row // w.rows, (end_row - 1) // w.rows + 1):
                x = self.at(w.x.address(slots), w.x_batch.offset(matrix) + first_column)
                start = w.weight_batch.offset(matrix) + first_column
                weights, base = self.at(w.weights.address(slots), start), matrix * w.rows
                top, bottom = first_row.at_least(base), end_row.at_most(base + w.rows)
                band, next_row = Variable(top), Variable(top)
                with code.forever() as leave_if:
                    # The last tile of a run overlaps the one before.
                    overhang = (next_row.get() - base) % w.x_rows.run + positions - w.x_rows.run
                    row = next_row.get() - overhang.at_least(0)
                    origin = self.at(held, -band.get() * w.band_stride)
                    source = self.at(x, w.x_rows.offset(row - base))
                    out = self.at(origin, row * w.band_stride)
                    code.call(VOID, "strip", words, source, weights, out, end_column - first_column)
                    end = (row + positions).at_most(bottom)
                    next_row.set(end)
                    with code.when(end.equals(bottom) | (end - band.get() >= w.band_rows)):
                        bounds = band.get(), end, first_column, end_column
                        origin = self.at(origin, -first_column)
                        w.follower.run(slots, scratch, origin, w.band_stride, *bounds)
                        band.set(end)
                    leave_if(end.equals(bottom))
            code.give(code.constant(I32, 0))
