"""GZIP and ZLIB data: telling it by its first bytes, and reading it."""

from __future__ import annotations

import zlib
from typing import IO, Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats.damage import Damage

WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
_READ_BYTES = 1 << 18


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


class Inflater:
    """The bytes that a compressed file stands for. A file may hold several streams."""

    def __init__(self, file: IO[bytes], kind: str, only_first: bool = False) -> None:
        self._file, self._kind, self._only_first = file, kind, only_first
        self._stream: Any = None
        self._pending = b""
        self._is_first = True

    def read(self, size: int) -> bytes:
        """Empty only at the end. However well the data compresses, at most `size` bytes."""
        while not (self._only_first and self._stream is None and not self._is_first):
            self._pending = self._pending or self._file.read(_READ_BYTES)
            has_input = bool(self._pending)
            if self._stream is None and not self._start_stream():
                if has_input:
                    continue
                return b""
            if data := self._inflate(size):
                return data
            if self._stream is not None and not has_input:
                raise Damage(f"the {self._kind} data is cut short")
        return b""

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
