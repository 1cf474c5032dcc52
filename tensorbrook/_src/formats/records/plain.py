"""Splits files that have no framing: into lines, rows of CSV, or records of one length."""

from __future__ import annotations

import codecs
import dataclasses
import functools
import re
import warnings

from tensorbrook._src.formats.compression import compression_advice
from tensorbrook._src.formats.damage import Damage

_GZIP_START = b"\x1f\x8b\x08"
UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def _text_start(data: bytes, offset: int) -> int:
    """Where the text begins, after any byte-order mark."""
    if offset:
        return 0
    if data.startswith(_GZIP_START):
        raise Damage(f"it is not text: {compression_advice('GZIP')}")
    return len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0


class Lines:
    """A splitter of one file into lines. They end at line feeds, and lose all carriage returns.

    In a file that starts with carriage returns and no line feed, those end the lines.
    """

    def __init__(self) -> None:
        self._ending = b""

    def __call__(self, data: bytes, offset: int, is_last: bool) -> tuple[list[bytes], int]:
        if not offset and data.startswith(UTF16_MARKS):
            message = "A text file is UTF-16, but its lines are split as bytes. Save it as UTF-8."
            warnings.warn(message, stacklevel=1)
        if not self._ending:
            self._ending = b"\n" if b"\n" in data else b"\r" * (b"\r" in data[:-1])
        end = len(data) if is_last else data.rfind(self._ending or b"\n") + 1
        text = data[_text_start(data, offset) : end]
        lines = text.replace(b"\r", b"\n" * (self._ending == b"\r")).split(b"\n")
        if not lines[-1]:
            lines.pop()
        return lines, end


@functools.cache
def _row_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    """A row and its end. Only a quote that starts a field can hide a line's end."""
    separator = re.escape(delimiter)
    field = rb'(?:"(?:[^"]++|"")*+"|(?!"))[^%s\r\n]*+' % separator
    return re.compile(rb"(%s(?:%s%s)*+)(?:\r?\n|\r(?!\Z))" % (field, separator, field))


@dataclasses.dataclass(frozen=True)
class CsvRows:
    """A splitter into rows, which end at LF, CRLF or CR unless that is quoted."""

    delimiter: bytes
    has_quotes: bool
    skips_header: bool
    skips_blank_lines: bool

    def __call__(self, data: bytes, offset: int, is_last: bool) -> tuple[list[bytes], int]:
        if not offset and data.startswith(UTF16_MARKS):
            raise Damage("its text is UTF-16. Save it as UTF-8")
        start = _text_start(data, offset)
        if self.has_quotes and b'"' in data:
            rows, end, match = [], start, _row_pattern(self.delimiter).match
            while found := match(data, end):
                rows.append(found[1])
                end = found.end()
        else:
            # A carriage return at the very end may be half of a pair.
            end = max(data.rfind(b"\n") + 1, data.rfind(b"\r", 0, -1) + 1, start)
            rows = data[start:end].splitlines()
        if is_last and end < len(data):
            rows.append(data[end:].removesuffix(b"\r"))
            end = len(data)
        if self.skips_blank_lines:
            spaces = b" \t".replace(self.delimiter, b"")
            rows = [row for row in rows if row.strip(spaces)]
        if offset:
            return rows, end
        return (rows[self.skips_header :], end) if rows else ([], 0)


@dataclasses.dataclass(frozen=True)
class FixedLengthRecords:
    """A splitter into records of `size` bytes, between a header and a footer."""

    size: int
    header: int
    footer: int

    def __call__(self, data: bytes, offset: int, is_last: bool) -> tuple[list[bytes], int]:
        if offset < self.header:
            if is_last:
                raise Damage(f"the file ends within its header of {self.header} bytes")
            return [], min(len(data), self.header - offset)
        end = max(len(data) - self.footer, 0) // self.size * self.size
        if is_last and not end and len(data) != self.footer:
            raise Damage(
                f"truncated record: {len(data)} bytes are left, but a record has {self.size} and "
                f"the footer {self.footer}"
            )
        return [data[start : start + self.size] for start in range(0, end, self.size)], end
