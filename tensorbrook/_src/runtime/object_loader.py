"""Loads simple object code without LLVM, whose library costs a process 40 MB and 0.1 s to open.

Our kernels have only code and constants, and call only the C library. For x86-64 and ELF that takes
one kind of relocation. Anything else is left to LLVM's linker.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from typing import NamedTuple

from tensorbrook._src.core import c_library

_HEADER = struct.Struct("<7s9xHH20xQ12xH2x")
_IDENTITY = b"\x7fELF\x02\x01\x01", 1, 62  # 64 bits, little-endian; relocatable; x86-64.
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<I2xHQ8x")
_RELOCATION = struct.Struct("<QIIq")
_CONTENT, _SYMBOLS, _RELOCATIONS = 1, 2, 4
_WRITABLE, _IN_MEMORY = 1, 2
_RELATIVE_32_BITS = 2, 4  # To data, and to a function.
# The C library may be further away than 32 bits reach. This jumps to the address that follows it.
_FAR_JUMP = b"\xff\x25\0\0\0\0"


class UnsupportedObjectError(Exception):
    pass


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    applies_to: int
    alignment: int

    def content(self, file: bytes) -> bytes:
        return file[self.offset : self.offset + self.size]


def _link(file: bytes) -> tuple[bytearray, dict[str, int]]:
    """An image that runs at any address, and the offset of each symbol in it."""
    *identity, table, count = _HEADER.unpack_from(file)
    if tuple(identity) != _IDENTITY:
        raise UnsupportedObjectError("it is not ELF for x86-64")
    headers = _SECTION.iter_unpack(file[table : table + count * _SECTION.size])
    sections, image, starts = list(map(_Section._make, headers)), bytearray(), {}
    for number, section in enumerate(sections):
        if section.flags & _IN_MEMORY:
            if section.flags & _WRITABLE or section.kind != _CONTENT:
                raise UnsupportedObjectError("it holds more than code and constants")
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += section.content(file)

    symbols = next(section for section in sections if section.kind == _SYMBOLS)
    names = sections[symbols.link].content(file)
    offsets, by_name = [], {}
    for name_start, number, value in _SYMBOL.iter_unpack(symbols.content(file)):
        name = names[name_start : names.index(0, name_start)].decode()
        if name and not number:
            if (address := c_library.address_of(name)) is None:
                raise UnsupportedObjectError(f"the process has no function {name}")
            value = len(image)
            image += _FAR_JUMP + struct.pack("<Q", address)
        offsets.append(starts.get(number, 0) + value)
        by_name[name] = offsets[-1]

    for section in sections:
        if section.kind == _RELOCATIONS and section.applies_to in starts:
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(section.content(file)):
                if kind not in _RELATIVE_32_BITS:
                    raise UnsupportedObjectError(f"it has a relocation of type {kind}")
                place = starts[section.applies_to] + offset
                struct.pack_into("<i", image, place, offsets[symbol] + addend - place)
    return image, by_name


class MappedCode:
    """Object code in memory, until this is collected."""

    def __init__(self, object_code: bytes) -> None:
        image, self._offsets = _link(object_code)
        self._memory = mmap.mmap(-1, len(image), mmap.MAP_PRIVATE)
        self._memory.write(image)
        self._start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        c_library.call("mprotect", self._start, len(image), mmap.PROT_READ | mmap.PROT_EXEC)

    def address(self, symbol: str) -> int:
        return self._start + self._offsets[symbol]

    def keep_forever(self) -> None:
        """For code that threads are still running when the process exits."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._memory))
