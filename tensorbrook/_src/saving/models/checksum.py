"""A checksum inside `saved_model.pb` that other readers pass over.

Of several values for one scalar field, protobuf keeps the last. So a mark at each end of the file
and its CRC are all written as values of the schema version, before the true one. A tool that parses
the file and writes it again drops them, and never leaves a stale checksum behind.

A cut spares the first mark, and a flipped bit spares at least one of the two.
"""

from __future__ import annotations

import zlib

from tensorbrook._src.formats.damage import damaged

_VERSION_TAG = b"\x08"
_VERSION = _VERSION_TAG + b"\x01"
_MARK = _VERSION_TAG + bytes(0x80 | letter for letter in b"tbrookv") + b"1"
_HEADER = _VERSION + _MARK


def _trailer(body: bytes | memoryview) -> bytes:
    crc = zlib.crc32(body, zlib.crc32(_HEADER))
    varint = bytes((crc >> shift) & 0x7F | 0x80 for shift in range(0, 28, 7)) + bytes([crc >> 28])
    return _MARK + _VERSION_TAG + varint + _VERSION


_TRAILER_SIZE = len(_trailer(b""))


def seal(message: bytes) -> bytes:
    """A serialized SavedModel, with its checksum."""
    return b"".join([_HEADER, message, _trailer(message)])


def verify(data: bytes, path: str) -> None:
    """Raises DataLossError if a sealed file has changed. A file without a seal passes."""
    has_header, trailer = data.startswith(_HEADER), data[-_TRAILER_SIZE:]
    if not has_header and not trailer.startswith(_MARK):
        return
    if not has_header or trailer != _trailer(memoryview(data)[len(_HEADER) : -_TRAILER_SIZE]):
        raise damaged(path, "it does not match its checksum")
