"""The op that splits lines of comma-separated values into typed columns."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops.string_arrays import attribute_bytes, define_string_op, vector
from tensorbrook._src.ops.string_numbers import read_number

_NOT_DECIMAL = re.compile(rb"[^0-9eE+\-. ]")


def _csv_shape(
    records: Fact, defaults: list[Fact], *, field_delim: str, select_cols: tuple[int, ...]
) -> list[Shape]:
    if len(attribute_bytes(field_delim)) != 1:
        raise ValueError(f"`field_delim` must be one byte, but is {field_delim!r}")
    if select_cols and (
        len(select_cols) != len(defaults)
        or any(a >= b for a, b in itertools.pairwise((-1, *select_cols)))
    ):
        raise ValueError(
            f"`select_cols` must list {len(defaults)} columns in rising order, one for each "
            f"default, but is {list(select_cols)}"
        )
    for default in defaults:
        if default.rank not in (None, 0, 1) or (shapes.element_count(default.shape) or 0) > 1:
            shape = format_shape(default.shape)
            raise ValueError(f"A default must hold one value or none, but has shape {shape}")
    return [records.shape] * len(defaults)


@functools.cache
def _field_pattern(delimiter: bytes, has_quotes: bool) -> re.Pattern[bytes]:
    """One field, quoted or plain, and what ends it."""
    quoted, quote = (rb'"((?:[^"]|"")*+)"', b'"') if has_quotes else (rb"(?!)()", b"")
    end = re.escape(delimiter)
    return re.compile(rb"[\r\n]*(?:%s|([^%s%s\r\n]*))(%s|\Z)" % (quoted, quote, end, end))


def _split_with_care(record: bytes, pattern: re.Pattern[bytes], needed: int | None) -> list[bytes]:
    fields: list[bytes] = []
    position = 0
    while len(fields) != needed:
        match = pattern.match(record, position)
        if match is None:
            raise ValueError(
                f"Field {len(fields)} of {record[:80]!r} is malformed: quotes and line ends may "
                "occur only inside a quoted field, where each quote is doubled"
            )
        quoted, plain, delimiter = match.groups()
        fields.append(plain if quoted is None else quoted.replace(b'""', b'"'))
        if not delimiter:
            break
        position = match.end()
    return fields


def _numbers(fields: Sequence[bytes], dtype: DType) -> list[Any]:
    """Plain decimals go straight to Python's parsers; all else is read as TensorFlow reads it."""
    if dtype.is_floating and not _NOT_DECIMAL.search(b"".join(fields)):
        try:
            return list(map(float, fields))
        except ValueError:
            pass
    elif all(map(bytes.isdigit, fields)) and max(map(len, fields), default=0) < 10:
        return list(map(int, fields))
    return [read_number(field, dtype) for field in fields]


def split_fields(
    lines: Sequence[bytes], delimiter: bytes, has_quotes: bool, needed: int | None
) -> list[list[bytes]]:
    """The fields of each line. Those after the first `needed` may be left out."""
    needs_care = re.compile(rb'["\r\n]').search
    if not needs_care(b"".join(lines)):
        return [line.split(delimiter) for line in lines]
    pattern = _field_pattern(delimiter, has_quotes)
    return [
        _split_with_care(line, pattern, needed) if needs_care(line) else line.split(delimiter)
        for line in lines
    ]


def _column(fields: Sequence[bytes], default: Array, absent: set[bytes]) -> Array:
    dtype, given = dtypes.from_numpy(default.dtype), fields
    if not absent.isdisjoint(fields):
        is_given = [field not in absent for field in fields]
        given = list(itertools.compress(fields, is_given))
    values = vector(given if dtype is dtypes.string else _numbers(given, dtype), dtype.numpy)
    if given is fields:
        return values
    if not default.size:
        place = f" in record {is_given.index(False)}" if len(fields) > 1 else ""
        raise ValueError(f"It is required, but missing{place}")
    column = np.full(len(fields), default.reshape(()), dtype.numpy)
    column[is_given] = values
    return column


def typed_columns(
    rows: Sequence[Sequence[bytes]], wanted: Sequence[int], defaults: list[Array], na_value: bytes
) -> list[Array]:
    """The wanted columns, each with the dtype of its default."""
    columns, outputs = list(zip(*rows, strict=False)), []
    for index, default in zip(wanted, defaults, strict=True):
        try:
            outputs.append(_column(columns[index] if rows else (), default, {b"", na_value}))
        except ValueError as error:
            raise ValueError(f"Field {index}: {error}") from None
    return outputs


def _decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: tuple[int, ...],
) -> list[Array]:
    lines, wanted = records.ravel().tolist(), select_cols or range(len(defaults))
    width = wanted[-1] + 1
    needed = width if select_cols else None
    rows = split_fields(lines, attribute_bytes(field_delim), use_quote_delim, needed)
    for index, (line, row) in enumerate(zip(lines, rows, strict=True)):
        if not line or len(row) < width or (len(row) > width and not select_cols):
            raise ValueError(
                f"Expect {width} fields but have {len(row) if line else 0} in record {index}, "
                f"{line[:80]!r}, split at {field_delim!r}"
            )
    columns = typed_columns(rows, wanted, defaults, attribute_bytes(na_value))
    return [column.reshape(records.shape) for column in columns]


define_string_op(
    "DecodeCSV",
    "records: string, record_defaults: OUT_TYPE -> output: OUT_TYPE",
    "OUT_TYPE: list(float32 | float64 | int32 | int64 | string) >= 1; field_delim: string = ','; "
    "use_quote_delim: bool = True; na_value: string = ''; select_cols: list(int) = ()",
    shape=_csv_shape,
    kernel=_decode_csv,
)
