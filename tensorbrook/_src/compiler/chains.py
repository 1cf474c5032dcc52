"""Joins neighbouring groups that work row by row into one step.

A task then takes some rows through all of them, and what passes between stays in its cache, and in
its scratch memory if nothing else needs it. So attention never holds all its scores. A chain that
starts with a window may also make that window's input (`halos.py`), so a depthwise convolution runs
together with the pointwise ones before and after it.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Collection, Iterator, Sequence

from tensorbrook._src.compiler.fusion import Group, is_split_reduction
from tensorbrook._src.compiler.halos import Halo, find_halos
from tensorbrook._src.compiler.primitives import Kind, Primitive, View
from tensorbrook._src.compiler.schedule import owner

_LONGEST = 6
_MOST_PASSED = 3  # How many unrelated groups may be moved out of the way.
# A smaller value stays in cache anyway. Windows lose more by being cut into short tasks.
_SMALLEST_LINK_BYTES, _SMALLEST_WINDOW_BYTES = 256 * 1024, 1024 * 1024
_TASK_BYTES = 160 * 1024
# Every task reads all the weights, so they must stay in cache or serve many rows.
_CACHED_WEIGHT_BYTES, _MANY_ROWS = 256 * 1024, 96
_TASKS_PER_THREAD = 4
# Whole strips of a product, and whole tiles of most windows.
_ROW_GRAINS = (42, 6)


def _bytes(primitive: Primitive) -> int:
    return primitive.size * primitive.dtype.size


def _rows(group: Group) -> int:
    """How many rows it has, if any range of them can be done alone; otherwise 0."""
    root = group.root
    if is_split_reduction(root) or root.kind is Kind.CHECK or len(root.operands) > 2:
        return 0
    if group.anchor is None:
        return 0 if group.has_short_rows() else math.prod(group.layout.extents()[:-1])
    is_large_window = group.anchor.kind is Kind.WINDOW and _bytes(root) >= _SMALLEST_WINDOW_BYTES
    is_by_rows = group.anchor.kind is Kind.MATMUL or is_large_window
    return group.anchor.size // group.anchor.param.columns if is_by_rows else 0


def _matrices(group: Group) -> int:
    anchor = group.anchor
    return math.prod(anchor.operands[0].shape[: anchor.param.batch]) if anchor else 1


class Chain:
    """To the memory plan it is like a group that overwrites nothing."""

    def __init__(self, first: Group, halo: Halo | None) -> None:
        self.groups, self.rows, self.halo = [first], _rows(first), halo
        self.private: list[Primitive] = []
        if halo and first.anchor:
            self.groups.insert(0, halo.head)
            self.rows = first.anchor.size // first.anchor.param.columns
            self.private.append(owner(halo.head.root))

    def reads(self) -> Iterator[View]:
        views = (view for group in self.groups for view in group.reads())
        return (view for view in views if owner(view.source) not in self.private)

    def writes(self) -> list[Primitive]:
        written = (each for group in self.groups for each in group.writes())
        return [each for each in written if owner(each) not in self.private]

    def feeds(self, later: Chain) -> bool:
        made = self.writes()
        return any(view.source in made for view in later.reads())

    def takes(self, later: Chain, threads: int) -> bool:
        """Whether each of its rows needs only the same row of what the chain writes."""
        if later.halo or later.rows != self.rows or len(self.groups) >= _LONGEST:
            return False
        (group,), made, large = later.groups, self.writes(), False
        for consumer in (*group.members, *filter(None, [group.anchor])):
            for position, view in enumerate(consumer.operands):
                if view.source in made:
                    if not self._is_by_rows(consumer, position):
                        return False
                    large |= _bytes(view.source) >= _SMALLEST_LINK_BYTES
        return large and self._height([*self.groups, group], threads) is not None

    def _is_by_rows(self, consumer: Primitive, position: int) -> bool:
        view = consumer.operands[position]
        if view.source.kind is Kind.PUT or consumer.kind is Kind.WINDOW:
            return False
        if consumer.kind is Kind.MATMUL:
            return position == 0 and view.is_whole()
        if position == 0 and (consumer.kind is Kind.PUT or consumer.op == "take"):
            return False
        per_row = [(self.rows, 1), (view.size // self.rows, 0)]
        return view.is_whole() or (view.source.size == self.rows and view.runs() == per_row)

    def is_feasible(self, threads: int) -> bool:
        return self._height(self.groups, threads) is not None

    def height(self, threads: int) -> int:
        height = self._height(self.groups, threads)
        assert height is not None
        return height

    def _height(self, groups: Sequence[Group], threads: int) -> int | None:
        """The rows of a task; None if no number is good."""
        row_bytes = max(_bytes(each) for group in groups for each in group.writes()) / self.rows
        anchors = [group.anchor for group in groups if group.anchor]
        weights = sum(
            math.prod(each.operands[1].shape[each.param.batch :]) * each.dtype.size
            for each in anchors
            if each.kind is Kind.MATMUL
        )
        matrices = max(map(_matrices, groups))
        if weights > _CACHED_WEIGHT_BYTES and matrices == 1:
            return None  # Its products are better blocked each in its own way.
        fewest = _MANY_ROWS if weights > _CACHED_WEIGHT_BYTES else 2 * _ROW_GRAINS[-1]
        most = self.rows // (threads * _TASKS_PER_THREAD if threads > 1 else 1)
        if most < max(fewest, self.halo.line if self.halo else 0):
            return None
        height, matrix = min(max(int(_TASK_BYTES / row_bytes), fewest), most), self.rows // matrices
        if self.halo:
            return height - height % self.halo.line or self.halo.line
        if height >= matrix:
            return height - height % matrix
        return next(height - height % grain for grain in _ROW_GRAINS if height >= grain)


def join_chains(
    groups: Sequence[Group],
    outside: Collection[Primitive],
    updaters: Collection[Group],
    threads: int,
) -> list[Group | Chain]:
    """`outside` has the results. `updaters` write over variables, and so must keep their places."""
    readers: dict[Primitive, set[Group]] = collections.defaultdict(set)
    for group in groups:
        for view in group.reads():
            readers[view.source].add(group)
    halos = find_halos(groups, readers, outside, updaters)
    halos = {key: halo for key, halo in halos.items() if Chain(key, halo).is_feasible(threads)}
    absorbed = {group for halo in halos.values() for group in (halo.head, *halo.borders)}
    waiting = collections.deque(Chain(g, halos.get(g)) for g in groups if g not in absorbed)
    chains: list[Chain] = []
    while waiting:
        chain, passed = waiting.popleft(), list[Chain]()
        while waiting and chain.rows > 1 and len(passed) <= _MOST_PASSED:
            if chain.groups[0] in updaters or waiting[0].groups[0] in updaters:
                break
            if not chain.feeds(waiting[0]):
                passed.append(waiting.popleft())
            elif chain.takes(waiting[0], threads):
                chain.groups += waiting.popleft().groups
                chains += passed
                passed = []
            else:
                break
        waiting.extendleft(reversed(passed))
        chain.private += [
            each
            for each in chain.writes()
            if each.kind is not Kind.PUT
            and each not in outside
            and readers[each] <= {*chain.groups}
        ]
        chains.append(chain)
    return [chain if len(chain.groups) > 1 else chain.groups[0] for chain in chains]
