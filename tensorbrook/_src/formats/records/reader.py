"""Reads a file that may be compressed, and hands its bytes to what splits them into records."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.compression import Inflater, check_compression
from tensorbrook._src.formats.damage import Damage

BLOCK_BYTES = 1 << 18

# From the bytes at an offset, and whether the file ends with them, to the whole records at their
# start and the number of bytes that those take. It raises only for the very first record.
Splitter = Callable[[bytes, int, bool], tuple[list[Any], int]]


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
        self._source = Inflater(file, compression) if compression else file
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
