"""LevelDB's table format: sorted keys and values in checksummed blocks, with an index.

A file is its data blocks, an unused block, the index block, and a footer that locates the last two.
"""

from __future__ import annotations

import bisect
import contextlib
import os
import struct
from collections.abc import Iterable, Iterator
from typing import IO

from tensorbrook._src.formats import filesystems, snappy
from tensorbrook._src.formats.checksums import crc32c, mask
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.varints import decode_varints, encode_varints

Item = tuple[bytes, bytes]

MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER = struct.Struct("<BI")  # After each block: how it is compressed, and its checksum.
_PLAIN, _SNAPPY = 0, 1
_BLOCK_SIZE = 1 << 18
# Keys leave out what they share with the key before, except for one in this many.
_RESTART_INTERVAL = 16
# How many times larger a block may become by decompression, and again by spelling out its keys.
MAX_EXPANSION = 64


def _parse_block(block: bytes) -> list[Item]:
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    if end < 0:
        raise ValueError("a block is malformed")
    items: list[Item] = []
    key, position, budget = b"", 0, MAX_EXPANSION * len(block)
    while position < end:
        (shared, unshared, size), key_start = decode_varints(block, position, 3)
        value_start = key_start + unshared
        position = value_start + size
        budget -= shared
        if shared > len(key) or position > end or budget < 0:
            raise ValueError("an entry is malformed")
        key = key[:shared] + block[key_start:value_start]
        items.append((key, block[value_start:position]))
    return items


class Table:
    """Reads a table from an open file, a block at a time. `name` is for errors."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self._size = file.seek(0, os.SEEK_END)
        file.seek(max(0, self._size - _FOOTER_SIZE))
        footer = file.read(_FOOTER_SIZE)
        if len(footer) < _FOOTER_SIZE or not footer.endswith(MAGIC):
            raise damaged(name, "it does not end as a checkpoint does, and may not be one")
        try:
            (_, _, offset, size), _ = decode_varints(footer, 0, 4)
            index = self._read_block(offset, size)
            self._blocks = [decode_varints(place, 0, 2)[0] for _, place in index]
        except ValueError as error:
            raise damaged(name, error) from None
        if sum(size for _, size in self._blocks) > self._size:
            raise damaged(name, "its blocks are larger than it is")
        # For each block, a key that none of its own comes after.
        self._bounds = [key for key, _ in index]

    def _read_block(self, offset: int, size: int) -> list[Item]:
        try:
            if offset + size + _TRAILER.size > self._size:
                raise ValueError("a block lies beyond its end")
            self._file.seek(offset)
            block = self._file.read(size)
            compression, checksum = _TRAILER.unpack(self._file.read(_TRAILER.size))
            if checksum != _block_checksum(block, compression):
                raise ValueError(f"the block at byte {offset} fails its checksum")
            if compression not in (_PLAIN, _SNAPPY):
                raise ValueError(f"a block has the unknown compression {compression}")
            if compression == _SNAPPY:
                block = snappy.decompress(block, limit=MAX_EXPANSION * len(block))
            return _parse_block(block)
        except (ValueError, struct.error) as error:
            raise damaged(self._name, error) from None

    def __iter__(self) -> Iterator[Item]:
        for place in self._blocks:
            yield from self._read_block(*place)

    def get(self, key: bytes) -> bytes | None:
        number = bisect.bisect_left(self._bounds, key)
        if number == len(self._blocks):
            return None
        return dict(self._read_block(*self._blocks[number])).get(key)


@contextlib.contextmanager
def open_table(path: str) -> Iterator[Table]:
    with filesystems.translated_errors(path), filesystems.open_file(path) as file:
        yield Table(file, path)


def _block_checksum(block: bytes, compression: int) -> int:
    return int(mask(crc32c(bytes([compression]), crc32c(block))))


def _encode_block(items: list[Item], restart_interval: int) -> bytes:
    block, restarts, previous = bytearray(), [0], b""
    for number, (key, value) in enumerate(items):
        if number and number % restart_interval == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(os.path.commonprefix([previous, key]))  # noqa: RUF071  These are no paths.
        block += encode_varints((shared, len(key) - shared, len(value))) + key[shared:]
        block += value
        previous = key
    block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
    return bytes(block)


def _in_blocks(items: Iterable[Item]) -> Iterator[list[Item]]:
    block: list[Item] = []
    size = 0
    for key, value in items:
        block.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_SIZE:
            yield block
            block, size = [], 0
    if block:
        yield block


def write_table(file: IO[bytes], items: Iterable[Item]) -> None:
    """Writes items that are in order of key to a new file."""
    offset = 0

    def write_block(entries: list[Item], restart_interval: int = 1) -> bytes:
        nonlocal offset
        block = _encode_block(entries, restart_interval)
        file.write(block)
        file.write(_TRAILER.pack(_PLAIN, _block_checksum(block, _PLAIN)))
        place = encode_varints((offset, len(block)))
        offset += len(block) + _TRAILER.size
        return place

    index = [(block[-1][0], write_block(block, _RESTART_INTERVAL)) for block in _in_blocks(items)]
    places = write_block([]) + write_block(index)
    file.write(places.ljust(_FOOTER_SIZE - len(MAGIC), b"\0") + MAGIC)
