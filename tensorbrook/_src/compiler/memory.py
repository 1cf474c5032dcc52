"""Gives every stored value an address: in an array of the caller's, or in one shared arena."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Sequence

from tensorbrook._src.compiler.chains import Chain
from tensorbrook._src.compiler.fusion import Group
from tensorbrook._src.compiler.primitives import SOURCES, Kind, Primitive
from tensorbrook._src.compiler.schedule import can_overwrite, owner
from tensorbrook._src.core.allocation import ALIGNMENT

_PAGE = 4096


def _footprint(primitive: Primitive) -> int:
    return footprint(primitive.size * primitive.dtype.size)


def footprint(size: int) -> int:
    size = -(-size // ALIGNMENT) * ALIGNMENT
    # Buffers a whole number of pages apart would compete for the same cache sets.
    return size + 5 * ALIGNMENT if size % _PAGE == 0 else size


class Arena:
    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # Start and end, in order.

    def allocate(self, size: int) -> int:
        fitting = [gap for gap in self._gaps if gap[1] - gap[0] >= size]
        if fitting:
            start, end = gap = min(fitting, key=lambda gap: gap[1] - gap[0])
            position = self._gaps.index(gap)
            self._gaps[position : position + 1] = [(start + size, end)] * (start + size < end)
            return start
        start = self._gaps.pop()[0] if self._gaps and self._gaps[-1][1] == self.size else self.size
        self.size = start + size
        return start

    def release(self, start: int, size: int) -> None:
        end = start + size
        position = bisect.bisect(self._gaps, (start, end))
        if position < len(self._gaps) and self._gaps[position][0] == end:
            end = self._gaps.pop(position)[1]
        if position and self._gaps[position - 1][1] == start:
            position -= 1
            start = self._gaps.pop(position)[0]
        self._gaps.insert(position, (start, end))


def plan_arena(
    groups: Sequence[Group | Chain], outside: Collection[Primitive]
) -> tuple[dict[Primitive, int], int]:
    """The byte offset of each value that is not `outside`, and the arena's size."""
    last_use: dict[Primitive, Group | Chain] = {}
    for group in groups:
        for primitive in (*(view.source for view in group.reads()), *group.writes()):
            last_use[owner(primitive)] = group
    dying: dict[Group | Chain, list[Primitive]] = {group: [] for group in groups}
    for primitive, group in last_use.items():
        if primitive not in outside and (
            primitive.kind is Kind.EMPTY or primitive.kind not in SOURCES
        ):
            dying[group].append(primitive)

    arena, offsets = Arena(), {}
    for group in groups:
        for new in map(owner, group.writes()):
            if new in outside or new in offsets:
                continue
            # A result takes the place of an operand that dies here, which is already in cache.
            reusable = (
                old
                for old in dying[group]
                if old in offsets
                and isinstance(group, Group)
                and old not in group.stored
                and new.kind is Kind.MAP
                and _is_read_by_members(group, old)
                and can_overwrite(group, old, new)
            )
            if (old := next(reusable, None)) is None:
                offsets[new] = arena.allocate(_footprint(new))
            else:
                offsets[new] = offsets[old]
                dying[group].remove(old)
        for old in dying[group]:
            arena.release(offsets[old], _footprint(old))
    return offsets, arena.size


def _is_read_by_members(group: Group, primitive: Primitive) -> bool:
    """Whether members read it directly, and not through a PUT that shares its memory."""
    sources = {view.source for member in group.members for view in member.operands}
    return primitive in sources and primitive.kind is not Kind.EMPTY
