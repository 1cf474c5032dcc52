"""Machine code that lays the right operand of a product out in panels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.ir import I32, I64, PTR, VOID, Value
from tensorbrook._src.compiler.cpu.strips import VectorEmitter
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Place, Walk, decode
from tensorbrook._src.core.dtypes import DType


@dataclass(frozen=True)
class PackKernel:
    """Packs whole matrices, as a step of its own. A task's rows are steps of depth."""

    dtype: DType

    def source(self, target: Target) -> str:
        emitter = VectorEmitter(self.dtype, target)
        define_pack_b(emitter)
        _task(emitter)
        return str(emitter.code)


class PackWords(NamedTuple):
    b: Place
    packed: Place
    batch: Walk
    depth: Any
    depth_stride: Any
    column_stride: Any
    matrix_size: Any  # Once packed.


def _transposed(rows: Sequence[Value]) -> list[Value]:
    """A square of vectors transposed, by swapping ever larger blocks."""
    lanes, rows = len(rows), list(rows)
    block = 1
    while block < lanes:
        for top in range(lanes):
            if not top & block:
                pair = rows[top], rows[top + block]
                for side, row in enumerate((top, top + block)):
                    picks = [
                        (lane & ~block | side * block) + lanes * bool(lane & block)
                        for lane in range(lanes)
                    ]
                    rows[row] = pair[0].shuffle(picks, pair[1])
        block *= 2
    return rows


def define_pack_b(emitter: VectorEmitter) -> None:
    code, lanes, width, at = emitter.code, emitter.lanes, emitter.width, emitter.at
    scalar, vector = emitter.scalar, emitter.vector
    with code.function("pack_b", [PTR, PTR, *[I64] * 5]) as arguments:
        b, packed, depth, columns, depth_stride, column_stride, panel_stride = arguments

        def place(k: Value, column: Value) -> Value:
            return at(packed, emitter.panel_column(column, panel_stride) + k * width)

        def copy_singly(first_k: Any, first_column: Any, end_column: Any) -> None:
            for column in code.range(first_column, end_column):
                for k in code.range(first_k, depth):
                    source = at(b, k * depth_stride + column * column_stride)
                    place(k, column).store(source.load(scalar))

        by_rows, by_columns = column_stride.equals(1), depth_stride.equals(1)
        with code.when(by_rows):
            panels = columns // width
            for k in code.range(0, depth):
                row = at(b, k * depth_stride)
                ahead = at(row, depth_stride * 4 * emitter.far_level)
                for panel in code.range(0, panels):
                    for line in range(0, width, emitter.line):
                        at(ahead, panel * width + line).prefetch(emitter.far_level)
                    values = at(row, panel * width).load(scalar.times(width))
                    at(packed, panel * panel_stride + k * width).store(values)
                for column in code.range(panels * width, columns, lanes):
                    mask = code.first_lanes(columns - column, lanes)
                    place(k, column).store(at(row, column).load(vector, mask))
        with code.when(~by_rows):
            whole_columns = by_columns.select(columns & -lanes, 0)
            whole_depth = depth & -lanes
            for column in code.range(0, whole_columns, lanes):
                sources = [at(b, (column + lane) * column_stride) for lane in range(lanes)]
                start = place(code.index(0), column)
                for k in code.range(0, whole_depth, lanes):
                    square = [at(source, k).load(vector) for source in sources]
                    for lane, values in enumerate(_transposed(square)):
                        at(start, (k + lane) * width).store(values)
            copy_singly(whole_depth, 0, whole_columns)
            copy_singly(0, whole_columns, columns)


def _task(emitter: VectorEmitter) -> None:
    code, at = emitter.code, emitter.at
    with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
        words, slots, _, first_row, end_row, column, end_column = arguments
        w = decode(PackWords, words)
        for matrix in code.range(first_row // w.depth, (end_row - 1) // w.depth + 1):
            k = (first_row - matrix * w.depth).at_least(0)
            depth = (end_row - matrix * w.depth).at_most(w.depth) - k
            corner = w.batch.offset(matrix) + k * w.depth_stride + column * w.column_stride
            place = matrix * w.matrix_size + column * w.depth + k * emitter.width
            arrays = at(w.b.address(slots), corner), at(w.packed.address(slots), place)
            strides = w.depth_stride, w.column_stride, w.depth * emitter.width
            code.call(VOID, "pack_b", *arrays, depth, end_column - column, *strides)
        code.give(code.constant(I32, 0))
