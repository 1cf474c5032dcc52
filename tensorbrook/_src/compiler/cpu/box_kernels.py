"""Cropping and suppressing any number of boxes, with the NumPy kernels' arithmetic, bit for bit."""

from __future__ import annotations

from tensorbrook._src.compiler.cpu.ir import I1, I64, KERNEL_NAME, PTR, Code, Type, Value, Variable
from tensorbrook._src.compiler.cpu.target import Target

_FLOAT = Type("float")
# `rows` and `columns` have, for each box, two element offsets for each of its rows or columns; the
# first is negative if that is outside the image. The weights are those of the second.
CROP_PARAMETERS = dict.fromkeys(
    ["images", "crops", "rows", "row_weights", "columns", "column_weights", "fill"], PTR
) | dict.fromkeys(["boxes", "height", "width", "channels"], I64)
# A box is its low corner, its high corner and its area. `order` has the candidates, best first.
SUPPRESS_PARAMETERS = dict.fromkeys(["boxes", "order", "threshold"], PTR) | dict.fromkeys(
    ["candidates", "limit"], I64
)
BOX_FIELDS = 5


def emit_crop(target: Target) -> str:
    code = Code()
    with code.function(KERNEL_NAME, [*CROP_PARAMETERS.values()], I64, exported=True) as arguments:
        images, crops, rows, row_weights, columns, column_weights, fill, *sizes = arguments
        boxes, height, width, channels = sizes

        def taps(table: Value, weights: Value, index: Value) -> tuple[list[Value], Value]:
            offsets = [table.word(index * 2 + side) for side in range(2)]
            return offsets, weights.offset(_FLOAT, index).load(_FLOAT)

        for row in code.range(0, boxes * height):
            ys, down = taps(rows, row_weights, row)
            first_column = row // height * width
            for column in code.range(0, width):
                xs, across = taps(columns, column_weights, first_column + column)
                pixel = crops.offset(_FLOAT, (row * width + column) * channels)
                is_inside = (ys[0] | xs[0]) >= 0
                for channel in code.range(0, is_inside.select(0, channels)):
                    pixel.offset(_FLOAT, channel).store(fill.load(_FLOAT))
                for channel in code.range(0, is_inside.select(channels, 0)):
                    places = (images.offset(_FLOAT, y + x + channel) for y in ys for x in xs)
                    a, b, c, d = (place.load(_FLOAT) for place in places)
                    top, bottom = a + (b - a) * across, c + (d - c) * across
                    pixel.offset(_FLOAT, channel).store(top + (bottom - top) * down)
        code.give(code.index(0))
    return str(code)


def emit_suppress(target: Target) -> str:
    """Moves the boxes that are kept to the start of `order`, and gives their number."""
    code = Code()
    parameters = [*SUPPRESS_PARAMETERS.values()]
    with code.function(KERNEL_NAME, parameters, I64, exported=True) as arguments:
        boxes, order, threshold, candidates, limit = arguments

        def box(position: Value) -> list[Value]:
            start = boxes.offset(_FLOAT, order.word(position) * BOX_FIELDS)
            return [start.offset(_FLOAT, field).load(_FLOAT) for field in range(BOX_FIELDS)]

        kept, candidate = Variable(code.index(0)), Variable(code.index(0))
        with code.forever() as stop_if:
            stop_if(kept.get().equals(limit) | candidate.get().equals(candidates))
            new, earlier = box(candidate.get()), Variable(kept.get())
            is_covered = Variable(code.constant(I1, 0))
            # Last to first, since boxes that overlap tend to have similar scores.
            with code.forever() as leave_if:
                leave_if(is_covered.get() | earlier.get().equals(0))
                earlier.set(earlier.get() - 1)
                old = box(earlier.get())
                height, width = (
                    (new[2 + axis].at_most(old[2 + axis]) - new[axis].at_least(old[axis])).at_least(
                        0
                    )
                    for axis in range(2)
                )
                shared = height * width
                is_covered.set(shared / (old[4] + new[4] - shared) > threshold.load(_FLOAT))
            with code.when(~is_covered.get()):
                order.offset(I64, kept.get()).store(order.word(candidate.get()))
                kept.set(kept.get() + 1)
            candidate.set(candidate.get() + 1)
        code.give(kept.get())
    return str(code)
