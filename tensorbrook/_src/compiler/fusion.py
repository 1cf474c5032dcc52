"""Gathers primitives into groups, each of which becomes one kernel.

A group is a loop over rows, and within each row over columns. Its members compute either one
value for each element, or one for each row. Reductions along a row lead from the first kind to the
second, and broadcasts lead back, so a softmax or a layer norm is a single group. A group may follow
an anchor, such as a product, and then runs on each band of its rows while that is still in cache.

Primitives are placed last to first. One may join its earliest consumer's group: that moves it
later, but still before every other consumer, so no cycle can arise.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from tensorbrook._src.compiler.builder import LONGEST_ROW
from tensorbrook._src.compiler.primitives import (
    ANCHORS,
    FOLLOWED,
    SOURCES,
    Extents,
    Kind,
    Primitive,
    Program,
    View,
)

_LARGEST_GROUP = 128
_MOST_COPIES = 4
# An anchor is followed by a group with values per row only if a task can hold whole rows.
_WIDEST_WHOLE_ROW = 512
_SHORT_ROW, _MANY_ROWS = 7, 1024
# In a product: the columns of a task, and the weights that are not worth sharing out.
_NARROWEST_TASK, _FEW_WEIGHTS = 64, 4096
CHEAP_OPS = frozenset(
    {"add", "sub", "mul", "neg", "abs", "max", "min", "lt", "le", "eq", "ne", "and", "or", "xor"}
    | {"not", "shl", "shr", "select", "cast", "bitcast", "copy"}
)


def iterated(primitive: Primitive) -> View:
    """An operand whose shape is that of the primitive's loop."""
    return primitive.operands[0]


def _cuts(primitive: Primitive) -> set[int]:
    """The element counts at which its loop must be split into axes, for strides to address it."""
    found: set[int] = set()
    for view in primitive.operands:
        extents = [extent for extent, _ in reversed(view.runs())]
        found.update(itertools.accumulate(extents, lambda a, b: a * b))
    return found


def is_split_reduction(primitive: Primitive) -> bool:
    """Whether its results are complete only when the whole kernel has run."""
    if primitive.kind is Kind.REDUCE_ROWS:
        return bool(primitive.param < iterated(primitive).shape[1])
    return primitive.kind is Kind.REDUCE_COLUMNS


def is_scatter(primitive: Primitive) -> bool:
    """Whether it writes at offsets that are known only when it runs."""
    return primitive.kind is Kind.PUT and len(primitive.operands) > 2


class Use(NamedTuple):
    consumer: Primitive
    view: View
    needs_memory: bool


class Layout(NamedTuple):
    total: int  # The number of elements in the loop.
    columns: int | None  # The length of a row, once some member has fixed it.
    cuts: frozenset[int]

    def merged(self, cuts: set[int], columns: int | None = None) -> Layout | None:
        if None not in (columns, self.columns) and columns != self.columns:
            return None
        columns = columns or self.columns
        ordered = sorted({*self.cuts, *cuts, self.total, columns or 1} - {1})
        if any(larger % smaller for smaller, larger in itertools.pairwise(ordered)):
            return None
        if columns and ordered and ordered[0] != columns:
            return None
        return Layout(self.total, columns, frozenset(ordered))

    def extents(self) -> Extents:
        """The loop's axes: the last runs over columns, and the others together over rows."""
        sizes = sorted({*self.cuts, self.total} - {1})
        extents = [larger // smaller for smaller, larger in itertools.pairwise([1, *sizes])]
        return tuple(reversed(extents)) or (1,)


class Placement(NamedTuple):
    layout: Layout
    per_row: bool
    # Whether the members so far turn out to be values per row, of a wider loop.
    widens: bool = False


class Group:
    def __init__(self, root: Primitive, rows_in_turn: bool) -> None:
        self.root, self.rows_in_turn = root, rows_in_turn
        self.anchor: Primitive | None = root if root.kind in ANCHORS else None
        self.stores_anchor = self.anchor is not None  # Otherwise only the members see it.
        # Last to first, with whether each is computed once per row.
        self.members: dict[Primitive, bool] = {}
        # The members whose results go to memory.
        self.stored: list[Primitive] = []
        self.layout = Layout(root.size, None, frozenset())
        if self.anchor is None:
            loop = iterated(root)
            reduces = root.kind in (Kind.REDUCE_ROWS, Kind.REDUCE_COLUMNS)
            layout = Layout(loop.size, loop.shape[-1] if reduces else None, frozenset())
            self.layout = layout.merged(_cuts(root)) or layout
            self.members[root] = root.kind is Kind.REDUCE_ROWS
            self.stored += [root] * (root.kind is not Kind.CHECK)

    def iterates_per_row(self, member: Primitive) -> bool:
        return self.members[member] and member.kind is not Kind.REDUCE_ROWS

    def has_rows(self) -> bool:
        return any(self.members.values())

    def has_short_rows(self) -> bool:
        """Whether its vectors are better filled with one column of many rows."""
        *rows, columns = self.layout.extents()
        if self.anchor or is_scatter(self.root) or is_split_reduction(self.root) or not rows:
            return False
        is_short = columns <= _SHORT_ROW and columns * len(self.members) <= 2 * _LARGEST_GROUP
        return is_short and rows[-1] > 2 * _SHORT_ROW and math.prod(rows) >= _MANY_ROWS

    def is_flat(self) -> bool:
        """Whether its loop could be a single row."""
        cuts = set().union(*map(_cuts, self.members))
        has_axes = self.has_rows() or self.root.kind is Kind.REDUCE_COLUMNS
        return not has_axes and cuts <= {self.layout.total}

    def reads(self) -> Iterator[View]:
        """What it reads from outside, including the memory that a PUT goes on to change."""
        for primitive in (*self.members, *filter(None, [self.anchor])):
            for view in primitive.operands:
                if view.source not in self.members and view.source is not self.anchor:
                    yield view

    def writes(self) -> list[Primitive]:
        return [self.anchor, *self.stored] if self.anchor and self.stores_anchor else self.stored

    def _level(self, producer: Primitive, use: Use) -> int | None:
        """How many elements of the loop share each of the producer's values."""
        if use.needs_memory:
            return None
        if use.view.is_whole():
            return self.layout.columns if self.iterates_per_row(use.consumer) else 1
        repeats = self.layout.total // producer.size
        by_row = use.view.runs() == [(producer.size, 1), (repeats, 0)] and not use.view.offset
        return repeats if by_row and repeats <= LONGEST_ROW else None

    def placement(self, producer: Primitive, uses: list[Use]) -> Placement | None:
        """How the producer would fit in, if it does."""
        if len(self.members) >= _LARGEST_GROUP or is_split_reduction(producer):
            return None
        levels = {self._level(producer, use) for use in uses}
        level = levels.pop()
        if levels or level is None:
            return None
        if producer.kind is Kind.MAP:
            cuts = {cut * level for cut in _cuts(producer)}
            layout = self.layout.merged(cuts, level if level > 1 else None)
            return layout and Placement(layout, per_row=level > 1)
        if producer.kind is not Kind.REDUCE_ROWS:
            return None
        if self.root.kind is Kind.REDUCE_COLUMNS and not self.rows_in_turn:
            return None
        columns = iterated(producer).shape[1]
        if level == columns:
            layout = self.layout.merged(_cuts(producer), columns)
            return layout and Placement(layout, per_row=True)
        if level == 1 and self.layout.columns is None:
            wider = frozenset(cut * columns for cut in self.layout.cuts)
            layout = Layout(self.layout.total * columns, columns, wider).merged(_cuts(producer))
            return layout and Placement(layout, per_row=True, widens=True)
        return None

    def admit(self, producer: Primitive, placement: Placement) -> None:
        if placement.widens:
            self.members = dict.fromkeys(self.members, True)
        self.layout = placement.layout
        self.members[producer] = placement.per_row

    def follow(self, anchor: Primitive, uses: list[Use], is_stored: bool, threads: int) -> bool:
        """Makes the group run on the bands of an anchor's rows, if it can."""
        columns = anchor.param.columns
        if self.anchor or is_scatter(self.root) or self.root.kind is Kind.CHECK:
            return False
        if is_split_reduction(self.root) and not _can_sum_bands(self.root, anchor, threads):
            return False
        if self.has_rows() and (columns > _WIDEST_WHOLE_ROW or self.has_short_rows()):
            return False
        layout = self.layout.merged(set(), columns)
        if layout is None or any(self._level(anchor, use) != 1 for use in uses):
            return False
        self.layout, self.anchor, self.stores_anchor = layout, anchor, is_stored
        return True


def _can_sum_bands(reduction: Primitive, anchor: Primitive, threads: int) -> bool:
    """Whether a product can give each task whole parts of the sum, and keep all threads busy."""
    if reduction.kind is not Kind.REDUCE_COLUMNS or anchor.kind is not Kind.MATMUL:
        return False
    (outer, rows, columns), a = iterated(reduction).shape, anchor.operands[0]
    if outer > 1 or math.prod(a.shape[: anchor.param.batch]) > 1:
        return False
    tasks = -(-rows // reduction.param) * -(-columns // _NARROWEST_TASK)
    return threads == 1 or tasks >= 2 * threads or a.size // rows * columns <= _FEW_WEIGHTS


def _is_cheaper_to_recompute(primitive: Primitive) -> bool:
    """Whether computing it again reads no more memory than its stored result would."""
    if primitive.kind is not Kind.MAP:
        return False
    large = {
        view.source
        for view in primitive.operands
        if view.source.size * 4 > primitive.size and view.source.kind is not Kind.IOTA
    }
    by_scalar = primitive.op == "div" and primitive.operands[1].source.size == 1
    return len(large) <= 1 and (primitive.op in CHEAP_OPS or by_scalar)


def fuse(program: Program, threads: int = 1, rows_in_turn: bool = True) -> list[Group]:
    """The groups, in an order in which they can run.

    A CPU's thread takes rows in turn. A GPU's take all at once, and so can neither follow an anchor
    nor reduce both rows and columns.
    """
    results = {view.source for view in program.results}
    uses: dict[Primitive, dict[Group, list[Use]]] = collections.defaultdict(dict)
    groups: list[Group] = []
    for primitive in reversed(program.primitives):
        if primitive.kind in SOURCES:
            continue
        homes = _place(primitive, uses[primitive], primitive in results)
        if not homes:
            homes = [Group(primitive, rows_in_turn)]
            groups += homes
        for position, view in enumerate(primitive.operands):
            is_addressed = primitive.kind is Kind.PUT or primitive.op == "take"
            needs_memory = primitive.kind in ANCHORS or (is_addressed and position == 0)
            for home in homes:
                uses[view.source].setdefault(home, []).append(Use(primitive, view, needs_memory))

    # Last, since members that joined later might have made a group unfit to follow an anchor.
    absorbed = set()
    for group in groups:
        consumers = uses[group.root]
        if group.root.kind in FOLLOWED and consumers and rows_in_turn:
            first = min(consumers, key=lambda each: each.root.index)
            is_stored = len(consumers) > 1 or group.root in results
            if first.follow(group.root, consumers[first], is_stored, threads):
                absorbed.add(group)
    return [group for group in reversed(groups) if group not in absorbed]


def _place(primitive: Primitive, uses: dict[Group, list[Use]], is_result: bool) -> list[Group]:
    """Puts a primitive in its consumers' groups where it can, and returns those."""
    if not uses:
        return []
    if 1 < len(uses) <= _MOST_COPIES and not is_result and _is_cheaper_to_recompute(primitive):
        placements = {group: group.placement(primitive, uses[group]) for group in uses}
        if all(placements.values()):
            for group, placement in placements.items():
                assert placement is not None
                group.admit(primitive, placement)
            return list(uses)
    first = min(uses, key=lambda group: group.root.index)
    placement = first.placement(primitive, uses[first])
    if placement is None:
        return []
    first.admit(primitive, placement)
    if is_result or len(uses) > 1:
        first.stored.append(primitive)
    return [first]
