"""Reads a batch of Example records in native code, without a Python object for each message.

Whatever is irregular gives None, and is left to the reader that parses each record in full.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats.examples import scanner
from tensorbrook._src.runtime.routines import Routine

_KINDS = {
    dtypes.string: scanner.BYTES,
    dtypes.float32: scanner.FLOATS,
    dtypes.int64: scanner.INTEGERS,
}
# What the other reader takes for each feature of each record.
_SECONDS_PER_FEATURE = 1.5e-6
_SCAN = Routine(scanner.emit, len(scanner.PARAMETERS))


class Gathered(NamedTuple):
    """All values of a feature, how many each row has, and the rows that lack the feature."""

    values: Array
    counts: Array
    missing: list[int]


@functools.lru_cache(64)
def _index(wanted: tuple[tuple[str, DType], ...]) -> tuple[bytes, list[int]] | None:
    keys, kinds = [key.encode() for key, _ in wanted], [_KINDS[dtype] for _, dtype in wanted]
    return (scanner.make_index(keys, kinds), kinds) if len(set(keys)) == len(keys) else None


def _values(written: Array, kind: int, data: bytes) -> Array:
    if kind == scanner.BYTES:
        bounds = iter(written.view(np.int64).tolist())
        strings = [data[start:end] for start, end in zip(bounds, bounds, strict=True)]
        return np.fromiter(strings, object, len(strings))
    # A copy, so that it is aligned, and does not keep the other features alive.
    return written.copy().view(np.float32 if kind == scanner.FLOATS else np.int64)


def read_columns(
    records: list[bytes], wanted: Sequence[tuple[str, DType]]
) -> list[Gathered] | None:
    rows, width = len(records), len(wanted)
    scan = _SCAN.if_worthwhile(rows * width * _SECONDS_PER_FEATURE)
    if scan is None or (indexed := _index(tuple(wanted))) is None:
        return None
    index, kinds = indexed
    data, lengths = b"".join(records), np.fromiter(map(len, records), np.int64, rows)
    cells = (scanner.ENDS + 1) * width * rows
    table = np.zeros(cells + 2 * width, np.int64)
    arguments = data, lengths.tobytes(), rows, index, table.ctypes.data
    if not scan(*arguments, None):
        return None
    planes = table[:cells].reshape(scanner.ENDS + 1, width, rows)
    totals, absences = table[cells:].reshape(2, width).tolist()
    sizes = [total * scanner.ITEM_BYTES[kind] for total, kind in zip(totals, kinds, strict=True)]
    written = np.empty(sum(sizes) + 1, np.uint8)
    if not scan(*arguments, written.ctypes.data):
        return None
    columns, start = [], 0
    for key, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        missing = np.flatnonzero(planes[scanner.STARTS, key] == 0).tolist() if absences[key] else []
        values = _values(written[start : start + size], kind, data)
        columns.append(Gathered(values, planes[scanner.COUNTS, key], missing))
        start += size
    return columns
