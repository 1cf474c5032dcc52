"""Machine code for matrix products: one kernel for each dtype, for all shapes and strides.

A task packs a block of B into panels that stay in the second-level cache, and then takes A in
strips of a few rows, each against every panel, with the tile of results held in registers. A
finished strip goes straight to the fused loop that follows the product, if there is one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.compiler.builder import MATMUL_BATCH_AXES
from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.ir import I1, I8, I32, I64, PTR, VOID, Code, Value, Variable
from tensorbrook._src.compiler.cpu.scalar_ops import memory_type
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core.dtypes import DType

STRIP_ROWS = 6
_STRIP_HEIGHTS = (2, 4, STRIP_ROWS)
_UNROLL = 4
_CACHE_LINE = 64
# Scratch memory holds the number of the block of B that is packed, an `_Ahead`, and that block.
PACKED_B_OFFSET = _CACHE_LINE


class MatmulKernel(NamedTuple):
    dtype: DType


class MatmulWords(NamedTuple):
    """The first argument words.

    Then come, for each batch axis, its extent and its strides in A and B; and the words of the loop
    that follows.
    """

    a_slot: Any
    a_offset: Any
    b_slot: Any
    b_offset: Any
    c_slot: Any
    c_offset: Any
    rows: Any
    columns: Any
    depth: Any
    a_row_stride: Any
    a_depth_stride: Any
    b_depth_stride: Any
    b_column_stride: Any
    depth_block: Any
    panel_stride: Any
    packed_rows: Any  # How many rows of A are packed at a time; 0 if it is read where it is.
    packed_a_offset: Any  # In scratch memory, as is the next.
    loop_scratch_offset: Any
    strips_per_task: Any
    b_lines_ahead: Any  # How many lines of the next block of B each tile fetches.
    loop_is_flat: Any  # Whether it takes all of C as one row.
    loop_kernel: Any  # Its address, or 0.


_A_WORD, _B_WORD, _C_WORD = (MatmulWords._fields.index(f"{name}_slot") for name in "abc")
_BATCH_WORD = len(MatmulWords._fields)
_FOLLOWER_WORD = _BATCH_WORD + 3 * MATMUL_BATCH_AXES


class _Strip(NamedTuple):
    a: Value
    scratch: Value
    c: Value
    adds: Value  # Whether C already holds the sums over earlier blocks of depth.
    rows: Value
    columns: Value
    depth: Value
    row_stride: Value
    step: Value  # In A, along depth.
    panel_stride: Value
    c_stride: Value


class _Ahead(NamedTuple):
    """The part of the next block of B that a strip fetches, in the words after scratch's first.

    Memory, above all another core's, is slow, and would otherwise be idle while a strip multiplies.
    """

    start: Value
    lines: Value  # For each panel.
    line_stride: Value
    column_stride: Value


def _read_words(words: Value) -> MatmulWords:
    return MatmulWords(*map(words.word, range(_BATCH_WORD)))


def panel_width(dtype: DType, target: Target) -> int:
    vectors = 4 if target.vector_registers == 32 else 2
    return vectors * target.vector_bytes // dtype.size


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


class _Emitter:
    def __init__(self, dtype: DType, target: Target) -> None:
        self.code = Code()
        self.scalar = memory_type(dtype)
        self.lanes = target.vector_bytes // dtype.size
        self.vector = self.scalar.times(self.lanes)
        self.width = panel_width(dtype, target)
        self.line = _CACHE_LINE // dtype.size

    def at(self, pointer: Value, index: Any) -> Value:
        return pointer.offset(self.scalar, index)

    def _place(self, column: Value, panel_stride: Value) -> Value:
        """Where a column of a packed block of B starts."""
        return column // self.width * panel_stride + column % self.width

    def emit(self) -> str:
        self._pack_b()
        self._pack_a()
        for height in _STRIP_HEIGHTS:
            self._strip(height)
        self._block()
        self._task()
        return str(self.code)

    def _pack_b(self) -> None:
        code, lanes, width = self.code, self.lanes, self.width
        with code.function("pack_b", [PTR, PTR, *[I64] * 5]) as arguments:
            b, packed, depth, columns, depth_stride, column_stride, panel_stride = arguments

            def place(k: Value, column: Value) -> Value:
                return self.at(packed, self._place(column, panel_stride) + k * width)

            def copy_singly(first_k: Any, first_column: Any, end_column: Any) -> None:
                for column in code.range(first_column, end_column):
                    for k in code.range(first_k, depth):
                        source = self.at(b, k * depth_stride + column * column_stride)
                        place(k, column).store(source.load(self.scalar))

            by_rows, by_columns = column_stride.equals(1), depth_stride.equals(1)
            with code.when(by_rows):
                panels = columns // width
                for k in code.range(0, depth):
                    row = self.at(b, k * depth_stride)
                    ahead = self.at(row, depth_stride * 4)
                    for panel in code.range(0, panels):
                        self.at(ahead, panel * width).prefetch()
                        values = self.at(row, panel * width).load(self.scalar.times(width))
                        self.at(packed, panel * panel_stride + k * width).store(values)
                    for column in code.range(panels * width, columns, lanes):
                        mask = code.first_lanes(columns - column, lanes)
                        place(k, column).store(self.at(row, column).load(self.vector, mask))
            with code.when(~by_rows):
                whole_columns = by_columns.select(columns & -lanes, 0)
                whole_depth = depth & -lanes
                for column in code.range(0, whole_columns, lanes):
                    sources = [self.at(b, (column + lane) * column_stride) for lane in range(lanes)]
                    start = place(code.index(0), column)
                    for k in code.range(0, whole_depth, lanes):
                        square = [self.at(source, k).load(self.vector) for source in sources]
                        for lane, values in enumerate(_transposed(square)):
                            self.at(start, (k + lane) * width).store(values)
                copy_singly(whole_depth, 0, whole_columns)
                copy_singly(0, whole_columns, columns)

    def _pack_a(self) -> None:
        """Strip after strip, each with the values for one step of depth side by side."""
        code = self.code
        with code.function("pack_a", [PTR, PTR, *[I64] * 4]) as arguments:
            a, packed, rows, depth, row_stride, depth_stride = arguments
            whole = row_stride.equals(1).select(rows - rows % STRIP_ROWS, 0)
            for k in code.range(0, depth):
                source, destination = self.at(a, k * depth_stride), self.at(packed, k * STRIP_ROWS)
                ahead = self.at(source, depth_stride * 8)
                for row in code.range(0, whole, STRIP_ROWS):
                    self.at(ahead, row).prefetch()
                    values = self.at(source, row).load(self.scalar.times(STRIP_ROWS))
                    self.at(destination, row * depth).store(values)
                for row in code.range(whole, rows):
                    within = row % STRIP_ROWS
                    value = self.at(source, row * row_stride).load(self.scalar)
                    self.at(destination, (row - within) * depth + within).store(value)

    def _tile(self, strip: _Strip, height: int, column: Value, vectors: int, is_last: bool) -> None:
        """Multiplies a strip by `vectors` vectors of columns. The last tile may be partly real."""
        code, width, lanes = self.code, self.width, self.lanes
        panel = self.at(
            strip.scratch.offset(I8, PACKED_B_OFFSET), self._place(column, strip.panel_stride)
        )
        # A missing last row is stood in for by the one before, which stores the same values.
        picks = [*map(code.index, range(height - 1)), strip.rows - 1]
        a_rows, cursor = [row * strip.row_stride for row in picks], Variable(strip.a)
        corners = [self.at(strip.c, row * strip.c_stride + column) for row in picks]
        line_ends = range(self.line - 1, vectors * lanes + self.line - 1, self.line)
        for corner in corners:
            for end in line_ends:
                self.at(corner, end).prefetch(for_writing=True)
        sums = [[Variable(code.constant(self.vector, 0)) for _ in range(vectors)] for _ in picks]

        def multiply(k: Value, offset: int) -> None:
            start = self.at(self.at(panel, k * width), offset * width)
            right = [self.at(start, v * lanes).load(self.vector) for v in range(vectors)]
            # Otherwise LLVM keeps an offset for each row of each unrolled step, and spills them.
            position = cursor.get()
            cursor.set(self.at(position, strip.step).opaque())
            for row, totals in zip(a_rows, sums, strict=True):
                left = self.at(position, row).load(self.scalar).splat(lanes)
                for total, vector in zip(totals, right, strict=True):
                    total.set(left.multiply_add(vector, total.get()))

        done = code.index(0)
        if height == STRIP_ROWS and not is_last:
            ahead = _Ahead(*(strip.scratch.word(1 + i) for i in range(len(_Ahead._fields))))
            next_b = self.at(ahead.start.convert("inttoptr", "ptr"), column * ahead.column_stride)
            for line in code.range(0, ahead.lines):
                self.at(next_b, line * ahead.line_stride).prefetch()
            done = strip.depth & -_UNROLL
            for k in code.range(0, done, _UNROLL):
                for offset in range(_UNROLL):
                    multiply(k, offset)
        for k in code.range(done, strip.depth):
            multiply(k, 0)

        masks: list[Value | None] = [None] * vectors
        if is_last:
            masks[-1] = code.first_lanes(strip.columns - column - (vectors - 1) * lanes, lanes)
        cells = [
            (total, self.at(corner, v * lanes), masks[v])
            for totals, corner in zip(sums, corners, strict=True)
            for v, total in enumerate(totals)
        ]
        with code.when(strip.adds):
            for total, address, mask in cells:
                total.set(total.get() + address.load(self.vector, mask))
        for total, address, mask in cells:
            address.store(total.get(), mask)

    def _strip(self, height: int) -> None:
        """Multiplies `height` rows, or one fewer, by all panels."""
        code = self.code
        with code.function(f"strip{height}", [PTR, PTR, PTR, I1, *[I64] * 7]) as arguments:
            strip = _Strip(*arguments)
            whole = strip.columns & -self.width
            for column in code.range(0, whole, self.width):
                self._tile(strip, height, column, self.width // self.lanes, is_last=False)
            for column in code.range(whole, strip.columns, 2 * self.lanes):
                is_wide = strip.columns - column > self.lanes
                with code.when(is_wide):
                    self._tile(strip, height, column, 2, is_last=True)
                with code.when(~is_wide):
                    self._tile(strip, height, column, 1, is_last=True)

    def _block(self) -> None:
        """Multiplies some rows of A by a packed block of B. `first_row` spans the batch."""
        code = self.code
        with code.function("block", [*[PTR] * 5, *[I64] * 7]) as arguments:
            words, slots, scratch, a, next_b, *sizes = arguments
            first_row, height, first_column, columns, k, depth, b_lines = sizes
            w = _read_words(words)
            c = self.at(ir.array_address(words, slots, _C_WORD), first_column)
            packed_a, packs = scratch.offset(I8, w.packed_a_offset), w.packed_rows > 0
            with code.when(packs):
                strides = w.a_row_stride, w.a_depth_stride
                code.call(VOID, "pack_a", a, packed_a, height, depth, *strides)
            row_stride = packs.select(1, w.a_row_stride)
            step = packs.select(STRIP_ROWS, w.a_depth_stride)
            finishes = (k + depth).equals(w.depth) & w.loop_kernel.differs(0)
            follower, is_flat = w.loop_kernel.convert("inttoptr", "ptr"), w.loop_is_flat > 0
            follower_words = words.offset(I64, _FOLLOWER_WORD)
            memory = follower_words, slots, scratch.offset(I8, w.loop_scratch_offset)
            for offset in code.range(0, height, STRIP_ROWS):
                row, rows = first_row + offset, (height - offset).at_most(STRIP_ROWS)
                left = packs.select(
                    self.at(packed_a, offset * depth), self.at(a, offset * row_stride)
                )
                operands = left, scratch, self.at(c, row * w.columns), k > 0
                sizes = [rows, columns, depth, row_stride, step, w.panel_stride, w.columns]
                by_rows, number = w.b_column_stride.equals(1), row % w.rows // STRIP_ROWS
                b_part = (
                    number
                    % w.strips_per_task
                    * by_rows.select(b_lines * w.b_depth_stride, self.line)
                )
                ahead = _Ahead(
                    self.at(next_b, b_part).convert("ptrtoint", "i64"),
                    b_lines,
                    by_rows.select(w.b_depth_stride, w.b_column_stride),
                    w.b_column_stride,
                )
                for position, word in enumerate(ahead, 1):
                    scratch.offset(I64, position).store(word)
                for tall in _STRIP_HEIGHTS:
                    with code.when(((rows + 1) & -2).equals(tall)):
                        code.call(VOID, f"strip{tall}", *operands, *sizes)
                with code.when(finishes):
                    flat = code.index(0), code.index(1), row * columns, (row + rows) * columns
                    bounds = row, row + rows, first_column, first_column + columns
                    code.call(I32, follower, *memory, *map(is_flat.select, flat, bounds))

    def _operands(self, words: Value, slots: Value, matrix: Value) -> tuple[Value, Value]:
        """Where A and B start for one matrix of the batch."""
        a, b = (ir.array_address(words, slots, word) for word in (_A_WORD, _B_WORD))
        for axis in reversed(range(MATMUL_BATCH_AXES)):
            extent, a_stride, b_stride = (words.word(_BATCH_WORD + 3 * axis + i) for i in range(3))
            index, matrix = matrix % extent, matrix // extent
            a, b = self.at(a, index * a_stride), self.at(b, index * b_stride)
        return a, b

    def _task(self) -> None:
        code = self.code
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first_row, end_row, first_column, end_column = arguments
            w = _read_words(words)
            columns, packed_b = end_column - first_column, scratch.offset(I8, PACKED_B_OFFSET)
            chunk = (w.packed_rows > 0).select(w.packed_rows, w.rows)
            b_strides = w.b_depth_stride, w.b_column_stride, w.panel_stride
            for matrix in code.range(first_row // w.rows, (end_row - 1) // w.rows + 1):
                a, b = self._operands(words, slots, matrix)
                base = matrix * w.rows
                top, bottom = first_row.at_least(base), end_row.at_most(base + w.rows)
                for k in code.range(0, w.depth, w.depth_block):
                    depth = (w.depth - k).at_most(w.depth_block)
                    corner = self.at(b, k * w.b_depth_stride + first_column * w.b_column_stride)
                    # A thread's next task often wants the block that it has just packed.
                    number = (matrix * w.depth + k) * w.columns + first_column + 1
                    with code.when(scratch.load(I64).differs(number)):
                        code.call(VOID, "pack_b", corner, packed_b, depth, columns, *b_strides)
                        scratch.store(number)
                    # After its last block, a thread most likely goes on to the next columns.
                    next_b = (k + depth < w.depth).select(
                        self.at(corner, depth * w.b_depth_stride),
                        self.at(b, end_column * w.b_column_stride),
                    )
                    for row in code.range(top, bottom, chunk):
                        source = self.at(a, (row - base) * w.a_row_stride + k * w.a_depth_stride)
                        sizes = (
                            row,
                            (bottom - row).at_most(chunk),
                            first_column,
                            columns,
                            k,
                            depth,
                            w.b_lines_ahead,
                        )
                        code.call(VOID, "block", words, slots, scratch, source, next_b, *sizes)
            code.give(code.constant(I32, 0))


def emit_matmul(kernel: MatmulKernel, target: Target) -> str:
    return _Emitter(kernel.dtype, target).emit()
