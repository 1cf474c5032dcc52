"""The op that fills a lookup table from a text file."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.damage import Damage
from tensorbrook._src.formats.records.plain import UTF16_MARKS, Lines
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import attribute_bytes, define_string_op, vector
from tensorbrook._src.ops.string_numbers import read_number
from tensorbrook._src.ops.tables import LINE_NUMBER, WHOLE_LINE, as_table


def _read_lines(path: str, count: int) -> list[bytes]:
    """The first `count` lines of a vocabulary, or all for -1, as UTF-8 and without their ends."""
    content = filesystems.read_bytes(path)
    if content.startswith(UTF16_MARKS):
        content = content.decode("utf-16").encode()
    try:
        lines, _ = Lines()(content, 0, is_last=True)
    except Damage:
        raise ValueError(f"{path!r} is compressed, and a vocabulary must be plain text") from None
    while lines and not lines[-1]:
        lines.pop()
    if len(lines) < count:
        raise ValueError(f"`vocab_size` is {count}, but {path!r} has only {len(lines)} lines")
    lines = lines if count < 0 else lines[:count]
    if b"" in lines:
        raise ValueError(f"Line {lines.index(b'') + 1} of {path!r} is empty")
    return lines


def _column(lines: list[bytes], index: int, dtype: DType, delimiter: bytes, offset: int) -> Array:
    if index == LINE_NUMBER:
        if not dtype.is_integer:
            raise ValueError(f"Line numbers cannot be held as {dtype.name}")
        return np.arange(offset, offset + len(lines), dtype=dtype.numpy)
    items = []
    for number, line in enumerate(lines, 1):
        try:
            field = line if index == WHOLE_LINE else line.split(delimiter)[index]
            items.append(field if dtype is dtypes.string else read_number(field, dtype))
        except IndexError:
            raise ValueError(f"Line {number}, {line!r}, has no column {index}") from None
        except ValueError as error:
            raise ValueError(f"Line {number}: {error}") from None
    column = vector(items, dtype.numpy)
    # TensorFlow adds the offset to no other kind of column, not even to int64 ones.
    return column + offset if dtype is dtypes.int32 else column


def _from_text_file_shape(handle: Fact, filename: Fact, *, delimiter: str) -> list[Shape]:
    rules.with_rank(filename, 0, "filename")
    if len(attribute_bytes(delimiter)) != 1:
        raise ValueError(f"`delimiter` must be one byte, but is {delimiter!r}")
    return []


def _from_text_file(
    handle: Any,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int,
) -> None:
    table, separator = as_table(handle), attribute_bytes(delimiter)
    lines = _read_lines(os.fsdecode(filename.item()), vocab_size)
    keys = _column(lines, key_index, table.key_dtype, separator, offset)
    table.load(keys, _column(lines, value_index, table.value_dtype, separator, offset))


define_string_op(
    "InitializeTableFromTextFileV2",
    "table_handle: resource, filename: string ->",
    "key_index: int >= -2; value_index: int >= -2; vocab_size: int >= -1 = -1; "
    r"delimiter: string = '\t'; offset: int = 0",
    shape=_from_text_file_shape,
    kernel=_from_text_file,
    effect=Effect.WRITES,
)
