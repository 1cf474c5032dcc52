"""Numbers the arrays that a program touches outside its arena, which is slot 0."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.fusion import Group
from tensorbrook._src.compiler.primitives import Extents, Kind, Primitive, Program, View
from tensorbrook._src.compiler.schedule import Schedule, owner
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import Graph


class Given(NamedTuple):
    """An array that the caller supplies, and the primitive that stands for it if it is used."""

    primitive: Primitive | None
    shape: Extents | None = None


def inputs_of(program: Program, graph: Graph) -> list[Given]:
    used = {p.param: p for p in program.primitives if p.kind is Kind.INPUT}
    return [Given(used.get(p), tensor.fact.shape) for p, tensor in enumerate(graph.inputs)]  # type: ignore[arg-type]


def possible_updates(
    program: Program, inputs: Sequence[Given], updates: Mapping[int, int]
) -> dict[Primitive, Primitive]:
    """From new values to old ones. A value that is returned as well needs memory of its own."""
    returned = collections.Counter(view.source for view in program.results)
    pairs = ((program.results[new].source, inputs[old].primitive) for new, old in updates.items())
    return {new: old for new, old in pairs if returned[new] == 1 and old and old not in returned}


def _addressed_constants(groups: Sequence[Group]) -> set[Primitive]:
    """Constants that need memory even if they are scalars, which are otherwise argument words."""
    operands = [view for group in groups if group.anchor for view in group.anchor.operands]
    tables = [m.operands[0] for group in groups for m in group.members if m.op == "take"]
    return {view.source for view in operands + tables}


class Slots:
    """After the arena come the given arrays, then the constants, then the new arrays."""

    def __init__(self, program: Program, given: Sequence[Given], order: Schedule) -> None:
        self.of = {owner(each.primitive): n for n, each in enumerate(given, 1) if each.primitive}
        self.of |= {owner(new): self.of[old] for new, old in order.in_place.items()}
        self.offsets: dict[Primitive, int] = {}  # Of the other values, once the arena is planned.
        self.constants: list[Array] = []
        self.allocations: list[tuple[Extents, DType]] = []
        self._shapes = [None, *(each.shape for each in given)]
        addressed = _addressed_constants(order.groups) | {view.source for view in program.results}
        for each in program.primitives:
            if each.kind is Kind.CONSTANT and (each.size > 1 or each in addressed):
                self._add(each, each.param.shape)
                self.constants.append(each.param)
        for view in program.results:
            if owner(view.source) not in self.of:
                self._add(owner(view.source), view.shape)
                self.allocations.append((view.shape, view.dtype))
        self.count = len(self._shapes)
        self.results = list(map(self._result, program.results))
        # The positions of the inputs that are written to.
        self.overwritten: list[int] = sorted(old.param for old in order.in_place.values())
        self._written = frozenset(self.overwritten)

    def _add(self, primitive: Primitive, shape: Extents) -> None:
        self.of[primitive] = len(self._shapes)
        self._shapes.append(shape)

    def _result(self, view: View) -> tuple[int, Extents | None]:
        """Its slot, and its shape if the array there has another."""
        slot = self.of[owner(view.source)]
        return slot, None if self._shapes[slot] == view.shape else view.shape

    def locate(self, primitive: Primitive) -> tuple[int, int]:
        memory = owner(primitive)
        return (self.of[memory], 0) if memory in self.of else (0, self.offsets[memory])

    def overwrites(self, group: Group) -> bool:
        return any(self.of.get(owner(each), 0) - 1 in self._written for each in group.writes())

    def is_idle(self, group: Group) -> bool:
        """Whether it is a copy onto itself, as a scatter into a variable begins with."""
        view = group.root.operands[0]
        copies = group.root.op == "copy" and view.source.kind is Kind.INPUT and view.is_whole()
        return copies and self.locate(view.source) == self.locate(group.root)
