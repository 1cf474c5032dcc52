"""Bilinear resizing of one image of any size, with the NumPy kernel's arithmetic, bit for bit."""

from __future__ import annotations

from collections.abc import Callable

from tensorbrook._src.compiler.cpu.ir import I64, KERNEL_NAME, PTR, Code, Type, Value, Variable
from tensorbrook._src.compiler.cpu.target import Target

_FLOAT = Type("float")
# A pixel's channels are taken this many at a time, so each line of scratch needs as many to spare.
PIXEL_LANES = 4
# Besides three lines of floats, it needs `table`: three words for each column of the result.
PARAMETERS = dict.fromkeys(["image", "result", "lines", "table"], PTR) | dict.fromkeys(
    ["height", "width", "channels", "new_height", "new_width", "align_corners", "half_pixel"], I64
)


class _Axis:
    """What `image_filters.linear` computes, for one output at a time."""

    def __init__(self, length: Value, size: Value, align_corners: Value, half_pixel: Value) -> None:
        shrink = (size > 1).select(align_corners, 0)
        self._last = length - 1
        self._step = _as_float(length - shrink) / _as_float(size - shrink)
        self._shift = _as_float(half_pixel) * 0.5

    def taps(self, output: Value) -> tuple[list[Value], Value]:
        """Two source indices, and the weight of the second."""
        position = (_as_float(output) + self._shift) * self._step - self._shift
        ends = position.intrinsic("floor"), position.intrinsic("ceil")
        indices = [end.convert("fptosi", "i64").at_least(0).at_most(self._last) for end in ends]
        return indices, position - ends[0]


def _as_float(number: Value) -> Value:
    return number.convert("sitofp", "float")


def _between(low: Value, high: Value, weight: Value) -> Value:
    return low + (high - low) * weight.splat(low.type.lanes)


def emit_resize(element: str, target: Target) -> str:
    """For "i8", which is unsigned, or "float". It keeps two resized lines and a source line."""
    code, source_type = Code(), Type(element)

    def along(count: Value, body: Callable[[Value, int], None]) -> None:
        lanes = target.vector_bytes // 4
        whole = count - count % lanes
        for index in code.range(0, whole, lanes):
            body(index, lanes)
        for index in code.range(whole, count):
            body(index, 1)

    with code.function(KERNEL_NAME, list(PARAMETERS.values()), I64, exported=True) as arguments:
        image, result, scratch, table, height, width, channels, new_height, new_width = arguments[
            :9
        ]
        rows, columns = (
            _Axis(height, new_height, *arguments[9:]),
            _Axis(width, new_width, *arguments[9:]),
        )
        for column in code.range(0, new_width):
            indices, weight = columns.taps(column)
            for word, value in enumerate([indices[0] * channels, indices[1] * channels, weight]):
                table.offset(I64, column * 3 + word).store(value)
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
                    floats.offset(_FLOAT, table.word(column * 3 + side) + channel)
                    for side in range(2)
                )
                pixel, weight = _FLOAT.times(PIXEL_LANES), table.word(column * 3 + 2, _FLOAT)
                value = _between(left.load(pixel), right.load(pixel), weight)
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
            indices, weight = rows.taps(row)
            lines = list(map(line_of, indices))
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
