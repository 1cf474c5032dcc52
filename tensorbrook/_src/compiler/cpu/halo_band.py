"""The band of a window's input that a task of a chain makes for itself; see `halos.py`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, Value, Variable
from tensorbrook._src.compiler.cpu.strips import CACHE_LINE
from tensorbrook._src.compiler.cpu.words import Table, Walk, decode, offsets_along, word_count
from tensorbrook._src.compiler.halos import Halo, span
from tensorbrook._src.compiler.primitives import Primitive

_LANES = CACHE_LINE // 4


class Band(NamedTuple):
    """The head's rows that a task needs, and the bytes of the whole input that it holds."""

    first_row: Any
    end_row: Any
    start: Any
    end: Any


class BandWords(NamedTuple):
    bands: Table  # One for each task, or none if the chain has no halo.
    task_rows: Any  # 0 if it has none.
    rows: Walk  # The head's, in bytes. Those of a run are adjacent.
    fill: Any  # As many elements as fit a word.


NO_BANDS = BandWords([], 0, Walk(1, 0, []), 0)


def plan_bands(halo: Halo, window: Primitive, height: int) -> BandWords:
    x, place, size = window.operands[0], halo.place, window.dtype.size
    axes, columns = window.param.batch + window.param.rows, place.shape[-1]
    reads, writes = (
        view.offset + np.array(offsets_along(view.shape[:count], view.strides[:count]))
        for view, count in ((x, axes), (place, -1))
    )
    starts = reads[::height]
    ends = np.append(reads[height - 1 : -1 : height], reads[-1]) + span(x, axes)
    firsts, lasts = (
        np.searchsorted(writes + columns, starts, "right"),
        np.searchsorted(writes, ends),
    )
    # The head makes whole rows. A window that lies all in the padding needs none.
    has_rows = firsts < lasts
    starts = np.where(has_rows, np.minimum(starts, writes.take(firsts, mode="clip")), starts)
    ends = np.where(has_rows, np.maximum(ends, writes[lasts - 1] + columns), ends)
    table = np.stack([firsts, lasts, starts * size, ends * size], axis=1)
    walk = Walk.along(place, 0, -1)
    run = walk.run if walk.stride == columns else 1
    rows = Walk(run, columns * size, (writes[::run] * size).tolist())
    fill = int.from_bytes(halo.fill * (8 // size), "little", signed=True)
    return BandWords(list(map(Band._make, table.tolist())), height, rows, fill)


def prepare_band(
    w: BandWords, task: Value, follows: Value, memory: Value
) -> tuple[Value, Value, Value]:
    """Keeps the halo and pads. Gives where the whole input would start, and the rows still to make.

    `follows` says whether `memory` has the band of the task before.
    """
    code, line = memory.code, I32.times(_LANES)
    band, before = (
        decode(Band, w.bands.offset(I64, number * word_count(Band)))
        for number in (task, task - follows.convert("zext", "i64"))
    )
    origin = memory.offset(I8, -band.start)
    kept_end = follows.select(before.end, 0).at_least(band.start)
    # Going upwards, and a whole line at a time, nothing is overwritten before it has been read.
    for offset in code.range(band.start, kept_end, CACHE_LINE):
        origin.offset(I8, offset).store(memory.offset(I8, offset - before.start).load(line))

    fill = code.emit(line, f"bitcast {w.fill.splat(CACHE_LINE // 8)} to {line}")

    def pad(start: Value, end: Value) -> None:
        # What this writes past the end is the head's, which writes it later, or is spare.
        for offset in code.range(start, end, CACHE_LINE):
            origin.offset(I8, offset).store(fill)

    first_row = follows.select(before.end_row, 0).at_least(band.first_row)
    row, done = Variable(first_row), Variable(kept_end)
    with code.forever() as leave_if:
        leave_if(row.get() >= band.end_row)
        start = w.rows.offset(row.get())
        pad(done.get(), start)
        end_row = ((row.get() // w.rows.run + 1) * w.rows.run).at_most(band.end_row)
        done.set(start + (end_row - row.get()) * w.rows.stride)
        row.set(end_row)
    pad(done.get(), band.end)
    return origin, first_row, band.end_row
