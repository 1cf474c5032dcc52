"""Reads a file that may be compressed, and hands its bytes to what splits them into records."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import IO, Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems

WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
BLOCK_BYTES = 1 << 18

# From the bytes at an offset, and whether the file ends with them, to the whole records at their
# start and the number of bytes that those take. It raises only for the very first record.
Splitter = Callable[[bytes, int, bool], tuple[list[Any], int]]


class Damage(Exception):
    """The record at the reader's offset cannot be read, nor can any after it be found."""


def check_compression(compression: str) -> str:
    if compression and compression not in WINDOW_BITS:
        raise errors.invalid_argument(
            f"`compression_type` is {compression!r}, but must be 'GZIP', 'ZLIB' or empty"
        )
    return compression


def apparent_compression(start: bytes) -> str:
    """The compression that a file's first bytes suggest."""
    if start.startswith(b"\x1f\x8b"):
        return "GZIP"
    is_deflate = len(start) > 1 and start[0] & 0x8F == zlib.DEFLATED
    return "ZLIB" if is_deflate and int.from_bytes(start[:2]) % 31 == 0 else ""


def compression_advice(kind: str) -> str:
    if kind:
        return f"the file looks like {kind} data. Pass compression_type={kind!r}"
    return "the file does not look compressed. Leave out compression_type"


class _Inflater:
    """The bytes that a compressed file stands for. A file may hold several streams."""

    def __init__(self, file: IO[bytes], kind: str) -> None:
        self._file, self._kind = file, kind
        self._stream: Any = None
        self._pending = b""
        self._is_first = True

    def read(self, size: int) -> bytes:
        """Empty only at the end. However well the data compresses, at most `size` bytes."""
        while True:
            self._pending = self._pending or self._file.read(BLOCK_BYTES)
            has_input = bool(self._pending)
            if self._stream is None and not self._start_stream():
                if has_input:
                    continue
                return b""
            if data := self._inflate(size):
                return data
            if self._stream is not None and not has_input:
                raise Damage(f"the {self._kind} data is cut short")

    def _start_stream(self) -> bool:
        if not self._is_first:
            self._pending = self._pending.lstrip(b"\0")  # Archivers pad with zeros.
        elif len(self._pending) > 1 and (kind := apparent_compression(self._pending)) != self._kind:
            raise Damage(f"it is not {self._kind} data: {compression_advice(kind)}")
        if self._pending:
            self._stream, self._is_first = zlib.decompressobj(WINDOW_BITS[self._kind]), False
        return bool(self._pending)

    def _inflate(self, size: int) -> bytes:
        try:
            data: bytes = self._stream.decompress(self._pending, size)
        except zlib.error as error:
            raise Damage(f"the {self._kind} data is damaged ({error})") from None
        self._pending = self._stream.unconsumed_tail
        if self._stream.eof:
            self._pending, self._stream = self._stream.unused_data, None
        return data


class RecordReader:
    """Gives a file's records in blocks. `offset` counts bytes after decompression.

    At the end, or at a record that is cut short, it can be asked again once the file has grown.
    """

    _file: IO[bytes] | None = None

    def __init__(
        self, path: filesystems.Path, compression: str, split: Splitter, offset: int = 0
    ) -> None:
        self.path = filesystems.as_text(path)
        self.offset = offset
        self._compression, self._split = check_compression(compression), split
        self._file = file = filesystems.open_file(path)
        self._source = _Inflater(file, compression) if compression else file
        self._buffer = b""
        self._to_skip = offset if compression else 0
        if offset and not compression:
            with filesystems.translated_errors(path):
                file.seek(offset)

    def read(self) -> list[Any]:
        """The next records: at least one, unless the file is at its end."""
        try:
            with filesystems.translated_errors(self.path):
                return self._read()
        except Damage as damage:
            inflated = " of its decompressed bytes" if self._compression else ""
            message = f"Cannot read {self.path} at offset {self.offset}{inflated}: {damage}"
            raise errors.DataLossError(None, None, message) from None

    def _read(self) -> list[Any]:
        while self._to_skip:
            skipped = len(self._source.read(min(self._to_skip, BLOCK_BYTES)))
            if not skipped:
                raise Damage("the file ends before that")
            self._to_skip -= skipped
        is_last = False
        while True:
            records, used = self._split(self._buffer, self.offset, is_last)
            self._buffer = self._buffer[used:]
            self.offset += used
            if records or (is_last and not used):
                return records
            if not used:
                is_last = not self._fill()

    def _fill(self) -> bool:
        """Doubles the buffer, so that a long record is looked at only a few times."""
        parts, wanted = [self._buffer], max(BLOCK_BYTES, len(self._buffer))
        try:
            while wanted > 0 and (more := self._source.read(wanted)):
                parts.append(more)
                wanted -= len(more)
        except Damage:
            if len(parts) == 1:  # Otherwise the good bytes go first, and it is met again.
                raise
        self._buffer = b"".join(parts)
        return len(parts) > 1

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def __del__(self) -> None:
        self.close()
