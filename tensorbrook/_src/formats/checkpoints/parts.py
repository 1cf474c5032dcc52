"""Rectangular parts of a tensor, which is how partitioned variables are stored."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats.protos.messages import pb

# A start and a length along one axis.
Extent = tuple[int, int]
_WHOLE_AXIS: Extent = (0, -1)
_SPEC = re.compile(r"((?:\d+ +)+)((?:-|\d+,\d+)(?::(?:-|\d+,\d+))*)", re.ASCII)


class Part(NamedTuple):
    """A box inside a tensor of shape `whole`."""

    whole: tuple[int, ...]
    extents: tuple[Extent, ...]

    @classmethod
    def all_of(cls, whole: tuple[int, ...]) -> Part:
        return cls(whole, (_WHOLE_AXIS,) * len(whole))

    @classmethod
    def parse(cls, spec: str) -> Part | None:
        """The part that text like "4 5 0,2:-" names. The empty text names no part."""
        if not spec:
            return None
        if not (match := _SPEC.fullmatch(spec.strip())):
            raise ValueError(f"Expected a shape and a slice, like '4 5 0,2:-', not {spec!r}")
        pairs = [axis.replace("-", "0,-1").split(",") for axis in match[2].split(":")]
        extents = tuple((int(start), int(length)) for start, length in pairs)
        return cls(tuple(map(int, match[1].split())), extents)._checked()

    @classmethod
    def from_proto(cls, whole: tuple[int, ...], proto: Any) -> Part:
        extents = [
            (e.start, e.length) if e.HasField("length") else _WHOLE_AXIS for e in proto.extent
        ]
        return cls(whole, tuple(extents))._checked()

    def _checked(self) -> Part:
        if len(self.extents) != len(self.whole) or not all(
            0 <= start <= stop <= size
            for (start, stop), size in zip(self.bounds, self.whole, strict=True)
        ):
            raise ValueError(f"The slice {self.extents} does not fit the shape {list(self.whole)}")
        return self

    def to_proto(self) -> Any:
        extents = [
            {} if e == _WHOLE_AXIS else {"start": e[0], "length": e[1]} for e in self.extents
        ]
        return pb.TensorSliceProto(extent=extents)

    @property
    def bounds(self) -> list[tuple[int, int]]:
        return [
            (0, size) if (start, length) == _WHOLE_AXIS else (start, start + length)
            for (start, length), size in zip(self.extents, self.whole, strict=True)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in self.bounds)

    def overlap(self, other: Part) -> Part:
        extents = []
        for ours, theirs in zip(self.bounds, other.bounds, strict=True):
            start = max(ours[0], theirs[0])
            extents.append((start, max(0, min(ours[1], theirs[1]) - start)))
        return Part(self.whole, tuple(extents))

    def within(self, outer: Part) -> tuple[Any, ...]:
        """The index that picks this part out of an array that holds `outer`."""
        pairs = zip(self.bounds, outer.bounds, strict=True)
        return (*(slice(start - base, stop - base) for (start, stop), (base, _) in pairs), ...)

    def key(self, name: str) -> bytes:
        """The table key of this part of a tensor. Such keys sort by name, and then by place."""
        pieces = [piece.replace(b"\0", b"\0\xff") for piece in name_to_key(name).split(b"\xff")]
        rank = bytes([1, len(self.whole)] if self.whole else [0])
        numbers = [_sortable(number) for extent in self.extents for number in extent]
        return b"".join([b"\0", b"\xff\0".join(pieces), b"\0\1", rank, *numbers])


def name_to_key(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def key_to_name(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def _sortable(number: int) -> bytes:
    """Two's complement, after as many marker bits as there are bytes."""
    size = max(number, ~number).bit_length() // 7 + 1
    marker = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ marker).to_bytes(size, "big")


def assemble(wanted: Part, stored: Sequence[Part], read: Callable[[Part], Array]) -> Array | None:
    """The elements of `wanted`, from the parts that hold them; None unless each is held once."""
    overlaps = [(part, part.overlap(wanted)) for part in stored]
    overlaps = [(part, overlap) for part, overlap in overlaps if 0 not in overlap.shape]
    if sum(math.prod(overlap.shape) for _, overlap in overlaps) != math.prod(wanted.shape):
        return None
    # Reading comes first, so that nothing is allocated for parts that the file does not hold.
    pieces = [read(part)[overlap.within(part)] for part, overlap in overlaps]
    if len(pieces) == 1:
        return np.asarray(pieces[0])
    result: Array = np.empty(wanted.shape, pieces[0].dtype)
    filled = np.zeros(wanted.shape, bool)
    for _, overlap in reversed(overlaps):
        result[overlap.within(wanted)] = pieces.pop()
        filled[overlap.within(wanted)] = True
    return result if filled.all() else None
