"""The whole compiler, in order: from a pure graph with static shapes to steps and addresses."""

from __future__ import annotations

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.chains import Chain, join_chains
from tensorbrook._src.compiler.cpu.chain_step import chain_step
from tensorbrook._src.compiler.cpu.product_steps import pack_step, product_step
from tensorbrook._src.compiler.cpu.steps import Setting, Step, loop_step, round_up
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.window_steps import (
    window_step,
    winograd_filter_step,
    winograd_step,
)
from tensorbrook._src.compiler.fusion import Group, fuse
from tensorbrook._src.compiler.lowering.table import lower
from tensorbrook._src.compiler.memory import plan_arena
from tensorbrook._src.compiler.primitives import Extents, Kind, Primitive, Program, View
from tensorbrook._src.compiler.schedule import owner, schedule
from tensorbrook._src.compiler.steady import program_for, split_steady
from tensorbrook._src.compiler.summary import Summary, summarize
from tensorbrook._src.core.allocation import ALIGNMENT
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import Graph

_FEWEST_WEIGHTS = 2048  # That are worth fetching a step ahead.
_ANCHOR_STEPS = {
    Kind.MATMUL: product_step,
    Kind.PACK: pack_step,
    Kind.WINDOW: window_step,
    Kind.WINOGRAD: winograd_step,
    Kind.WINOGRAD_FILTER: winograd_filter_step,
}


class Plan(NamedTuple):
    """Steps address arrays by slot: arena, inputs, derived values, constants and new arrays."""

    steps: list[Step]
    summaries: list[Summary]
    arena: int  # Bytes for values, after which comes each thread's scratch memory.
    scratch: int  # Bytes for each thread.
    derived: list[Derived]
    constants: list[Array]
    allocations: list[tuple[Extents, DType]]
    # For each output: its slot, and its shape if the array there has another.
    results: list[tuple[int, Extents | None]]
    # The inputs that it writes to.
    overwritten: list[int]
    # Those that no step needs, but perhaps a derived value.
    unread: frozenset[int] = frozenset()


class Derived(NamedTuple):
    """A value, such as packed weights, that holds for as long as some steady inputs do."""

    plan: Plan  # Its one new array is the value.
    inputs: list[int]  # Their positions.


class _Given(NamedTuple):
    """An array that the caller supplies, and the primitive that stands for it if it is used."""

    primitive: Primitive | None
    shape: Extents | None = None


def make_plan(
    graph: Graph,
    updates: Mapping[int, int],
    target: Target,
    threads: int,
    steady: Collection[int] = (),
) -> Plan:
    """`updates` maps outputs to the inputs whose memory they may take, by position.

    `steady` has the positions of the inputs that seldom change from run to run.
    """
    program, values = split_steady(lower(graph, steady, target.panel_bytes))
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
    given = [_Given(inputs.get(p), tensor.fact.shape) for p, tensor in enumerate(graph.inputs)]  # type: ignore[arg-type]
    plan = _plan(program, [*given, *map(_Given, values)], wanted, target, threads)
    derived = [_derive(value, target, threads) for value in values]
    return plan._replace(derived=derived, unread=frozenset(range(len(given))).difference(inputs))


def _derive(value: Primitive, target: Target, threads: int) -> Derived:
    program = program_for(value)
    inputs = [p for p in program.primitives if p.kind is Kind.INPUT]
    plan = _plan(program, list(map(_Given, inputs)), {}, target, threads)
    return Derived(plan, [each.param for each in inputs])


def _plan(
    program: Program,
    given: Sequence[_Given],
    wanted: Mapping[Primitive, Primitive],
    target: Target,
    threads: int,
) -> Plan:
    groups, in_place = schedule(fuse(program), wanted)
    slots = {owner(each.primitive): slot for slot, each in enumerate(given, 1) if each.primitive}
    slots |= {owner(new): slots[old] for new, old in in_place.items()}
    shapes = [None, *(each.shape for each in given)]
    constants = [p for p in program.primitives if p.kind is Kind.CONSTANT]
    addressed = _addressed_constants(groups) | {view.source for view in program.results}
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
    replacing = {owner(new) for new in in_place}
    updaters = {group for group in groups if not replacing.isdisjoint(map(owner, group.writes()))}
    units = join_chains(groups, slots, updaters, threads)
    offsets, arena = plan_arena(units, slots)
    for chain in units:
        if isinstance(chain, Chain):
            slots |= {value: slot for slot, value in enumerate(chain.private, len(shapes))}

    def locate(primitive: Primitive) -> tuple[int, int]:
        memory = owner(primitive)
        return (slots[memory], 0) if memory in slots else (0, offsets[memory])

    def is_idle(group: Group) -> bool:
        """A copy onto itself, as a scatter into a variable begins with."""
        view = group.root.operands[0]
        copies = group.root.op == "copy" and view.source.kind is Kind.INPUT and view.is_whole()
        return copies and locate(view.source) == locate(group.root)

    def result(view: View) -> tuple[int, Extents | None]:
        slot = slots[owner(view.source)]
        return slot, None if shapes[slot] == view.shape else view.shape

    def step(unit: Group | Chain, setting: Setting) -> Step:
        if isinstance(unit, Group):
            return (_ANCHOR_STEPS[unit.anchor.kind] if unit.anchor else loop_step)(unit, setting)
        height = unit.height(threads)
        inner = [step(each, setting._replace(threads=1, height=height)) for each in unit.groups]
        return chain_step(unit, inner, height, len(shapes))

    units = [unit for unit in units if isinstance(unit, Chain) or not is_idle(unit)]
    steps = [
        step(unit, Setting(locate, target, threads, weights))
        for unit, weights in zip(units, _next_weights(units, slots), strict=True)
    ]
    return Plan(
        steps,
        list(map(summarize, units)),
        arena,
        round_up(max([1, *(step.scratch for step in steps)]), ALIGNMENT),
        [],
        [constant.param for constant in constants],
        allocations,
        [result(view) for view in program.results],
        sorted(old.param for old in in_place.values()),
    )


def _next_weights(units: list[Group | Chain], outside: Collection[Primitive]) -> list[View | None]:
    found: list[View | None] = [None]
    for unit in reversed(units):
        steady = [v for v in unit.reads() if v.source.is_steady and v.source in outside]
        large = [view for view in steady if _FEWEST_WEIGHTS <= view.source.size <= view.size]
        products = (view for view in large if view.source.kind is Kind.PACK or len(view.shape) < 3)
        found.append(next(products, found[-1]))
    return found[-2::-1]


def _addressed_constants(groups: list[Group]) -> set[Primitive]:
    """Constants that need memory even if they are scalars, which are otherwise argument words."""
    operands = [view for group in groups if group.anchor for view in group.anchor.operands]
    tables = [m.operands[0] for group in groups for m in group.members if m.op == "take"]
    return {view.source for view in operands + tables}
