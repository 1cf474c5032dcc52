"""The whole compiler, in order: from a pure graph with static shapes to steps and addresses."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import NamedTuple

from tensorbrook._src.compiler.cpu.steps import Step, make_step
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.fusion import Group, fuse
from tensorbrook._src.compiler.lowering.table import lower
from tensorbrook._src.compiler.memory import plan_arena
from tensorbrook._src.compiler.primitives import Extents, Kind, Primitive, View
from tensorbrook._src.compiler.schedule import owner, schedule
from tensorbrook._src.core.allocation import ALIGNMENT
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import Graph


class Plan(NamedTuple):
    """Steps address arrays by slot: first the arena, then inputs, constants and new arrays."""

    steps: list[Step]
    descriptions: list[str]
    arena: int  # Bytes for values, after which comes each thread's scratch memory.
    scratch: int  # Bytes for each thread.
    constants: list[Array]
    allocations: list[tuple[Extents, DType]]
    # For each output: its slot, and its shape if the array there has another.
    results: list[tuple[int, Extents | None]]
    # The inputs that it writes to.
    overwritten: list[int]


def _describe(group: Group) -> str:
    members = sorted([*group.members, *filter(None, [group.product])], key=lambda each: each.index)
    counts = collections.Counter(member.origin for member in members)
    origins = " + ".join(name + f" x{count}" * (count > 1) for name, count in counts.items())
    if group.product:
        a, b = group.product.operands
        return f"product {list(a.shape)} @ {list(b.shape)}: {origins}"
    return f"loop {list(group.layout.extents())}: {origins}"


def make_plan(graph: Graph, updates: Mapping[int, int], target: Target, threads: int) -> Plan:
    """`updates` maps outputs to the inputs whose memory they may take, by position."""
    program = lower(graph)
    inputs = {p.param: p for p in program.primitives if p.kind is Kind.INPUT}
    # A value that is returned as well needs memory of its own.
    returned = collections.Counter(view.source for view in program.results)
    wanted = {
        new: inputs[old]
        for output, old in updates.items()
        if returned[new := program.results[output].source] == 1
        and old in inputs
        and inputs[old] not in returned
    }
    groups, in_place = schedule(fuse(program), wanted)

    slots = {primitive: 1 + position for position, primitive in inputs.items()}
    slots |= {owner(new): slots[old] for new, old in in_place.items()}
    shapes: list[Extents | None] = [None, *(tensor.fact.shape for tensor in graph.inputs)]  # type: ignore[list-item]
    constants = [p for p in program.primitives if p.kind is Kind.CONSTANT]
    addressed = _addressed_constants(groups) | set(returned)
    constants = [p for p in constants if p.size > 1 or p in addressed]
    for constant in constants:
        slots[constant] = len(shapes)
        shapes.append(constant.param.shape)
    allocations = []
    for view in program.results:
        if owner(view.source) not in slots:
            slots[owner(view.source)] = len(shapes)
            shapes.append(view.shape)
            allocations.append((view.shape, view.dtype))
    offsets, arena = plan_arena(groups, slots)

    def locate(primitive: Primitive) -> tuple[int, int]:
        memory = owner(primitive)
        return (slots[memory], 0) if memory in slots else (0, offsets[memory])

    def is_idle(group: Group) -> bool:
        """A copy onto itself, as a scatter into a variable begins with."""
        view = group.root.operands[0]
        copies = group.root.op == "copy" and view.source.kind is Kind.INPUT and view.is_whole()
        return copies and locate(view.source) == locate(group.root)

    steps = [(g, make_step(g, locate, target, threads)) for g in groups if not is_idle(g)]
    scratch = -(-max([1, *(step.scratch for _, step in steps)]) // ALIGNMENT) * ALIGNMENT

    def result(view: View) -> tuple[int, Extents | None]:
        slot = slots[owner(view.source)]
        return slot, None if shapes[slot] == view.shape else view.shape

    return Plan(
        [step for _, step in steps],
        [_describe(group) for group, _ in steps],
        arena,
        scratch,
        [constant.param for constant in constants],
        allocations,
        [result(view) for view in program.results],
        sorted(old.param for old in in_place.values()),
    )


def _addressed_constants(groups: list[Group]) -> set[Primitive]:
    """Constants that need memory even if they are scalars, which are otherwise argument words."""
    products = [view for group in groups if group.product for view in group.product.operands]
    tables = [m.operands[0] for group in groups for m in group.members if m.op == "take"]
    return {view.source for view in products + tables}
