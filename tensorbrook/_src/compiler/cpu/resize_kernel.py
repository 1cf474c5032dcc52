"""Bilinear resizing of one image of any size, with the NumPy kernel's arithmetic, bit for bit."""

from __future__ import annotations

from collections.abc import Callable

from tensorbrook._src.compiler.cpu.ir import I64, KERNEL_NAME, PTR, Code, Type, Value, Variable
from tensorbrook._src.compiler.cpu.target import Target

_FLOAT = Type("float")
# A pixel's channels are taken this many at a time, so each line of scratch needs as many to spare.
PIXEL_LANES = 4
# `rows` and `columns` hold two source indices for each output, and the weights that of the second.
PARAMETERS = {
    "image": PTR,
    "result": PTR,
    "scratch": PTR,
    "rows": PTR,
    "row_weights": PTR,
    "columns": PTR,
    "column_weights": PTR,
    "width": I64,
    "channels": I64,
    "new_height": I64,
    "new_width": I64,
}


def _between(low: Value, high: Value, weight: Value) -> Value:
    return low + (high - low) * weight.splat(low.type.lanes)


def emit_resize(element: str, target: Target) -> str:
    """For "i8", which is unsigned, or "float". Scratch is two resized lines and a source line."""
    code, source_type = Code(), Type(element)

    def along(count: Value, body: Callable[[Value, int], None]) -> None:
        lanes = target.vector_bytes // 4
        whole = count - count % lanes
        for index in code.range(0, whole, lanes):
            body(index, lanes)
        for index in code.range(whole, count):
            body(index, 1)

    with code.function(KERNEL_NAME, list(PARAMETERS.values()), I64, exported=True) as arguments:
        image, result, scratch, rows, row_weights, columns, column_weights = arguments[:7]
        width, channels, new_height, new_width = arguments[7:]
        line_size = new_width * channels
        floats = scratch.offset(_FLOAT, (line_size + PIXEL_LANES) * 2)
        held = [Variable(code.index(-1)) for _ in range(2)]

        def resize_line(row: Value, line: Value) -> None:
            source = image.offset(source_type, row * width * channels)

            def widen(index: Value, lanes: int) -> None:
                items = source.offset(source_type, index).load(source_type.times(lanes))
                floats.offset(_FLOAT, index).store(items.convert("uitofp", "float"))

            def blend(column: Value, channel: Value) -> None:
                left, right = (
                    floats.offset(_FLOAT, columns.word(column * 2 + side) * channels + channel)
                    for side in range(2)
                )
                pixel, weight = _FLOAT.times(PIXEL_LANES), column_weights.offset(_FLOAT, column)
                value = _between(left.load(pixel), right.load(pixel), weight.load(_FLOAT))
                # Lanes past the last channel are overwritten by the next pixel.
                line.offset(_FLOAT, column * channels + channel).store(value)

            along(width * channels, widen)
            with code.when(channels <= PIXEL_LANES):
                for column in code.range(0, new_width):
                    blend(column, code.index(0))
            with code.when(channels > PIXEL_LANES):
                for column in code.range(0, new_width):
                    for channel in code.range(0, channels, PIXEL_LANES):
                        blend(column, channel)

        def line_of(row: Value) -> Value:
            """The two rows of an output are equal or neighbours, so parity picks their lines."""
            line = scratch.offset(_FLOAT, (line_size + PIXEL_LANES) * (row & 1))
            is_odd = (row & 1).equals(1)
            with code.when(is_odd.select(held[1].get(), held[0].get()).differs(row)):
                resize_line(row, line)
                held[0].set(is_odd.select(held[0].get(), row))
                held[1].set(is_odd.select(row, held[1].get()))
            return line

        def write_row(row: Value) -> None:
            lines = [line_of(rows.word(row * 2 + side)) for side in range(2)]
            weight = row_weights.offset(_FLOAT, row).load(_FLOAT)
            output = result.offset(_FLOAT, row * line_size)

            def blend(index: Value, lanes: int) -> None:
                top, bottom = (
                    line.offset(_FLOAT, index).load(_FLOAT.times(lanes)) for line in lines
                )
                output.offset(_FLOAT, index).store(_between(top, bottom, weight))

            along(line_size, blend)

        for row in code.range(0, new_height):
            write_row(row)
        code.give(code.index(0))
    return str(code)
