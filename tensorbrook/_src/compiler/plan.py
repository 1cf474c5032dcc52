"""The whole compiler, in order: from a pure graph with static shapes to steps and addresses."""

from __future__ import annotations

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
from tensorbrook._src.compiler.lowering.table import NodeBuilder, lower
from tensorbrook._src.compiler.memory import plan_arena
from tensorbrook._src.compiler.primitives import Extents, Kind, Primitive, Program, View
from tensorbrook._src.compiler.schedule import schedule
from tensorbrook._src.compiler.slots import Given, Slots, inputs_of, possible_updates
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
    program, values = split_steady(lower(graph, NodeBuilder(target.panel_bytes), steady))
    inputs = inputs_of(program, graph)
    wanted = possible_updates(program, inputs, updates)
    plan = _plan(program, [*inputs, *map(Given, values)], wanted, target, threads)
    derived = [_derive(value, target, threads) for value in values]
    unread = frozenset(position for position, each in enumerate(inputs) if not each.primitive)
    return plan._replace(derived=derived, unread=unread)


def _derive(value: Primitive, target: Target, threads: int) -> Derived:
    program = program_for(value)
    inputs = [p for p in program.primitives if p.kind is Kind.INPUT]
    plan = _plan(program, list(map(Given, inputs)), {}, target, threads)
    return Derived(plan, [each.param for each in inputs])


def _plan(
    program: Program,
    given: Sequence[Given],
    wanted: Mapping[Primitive, Primitive],
    target: Target,
    threads: int,
) -> Plan:
    order = schedule(fuse(program, threads), wanted)
    slots = Slots(program, given, order)
    units = join_chains(
        order.groups, slots.of, set(filter(slots.overwrites, order.groups)), threads
    )
    slots.offsets, arena = plan_arena(units, slots.of)
    for chain in units:
        if isinstance(chain, Chain):
            slots.of |= {value: slot for slot, value in enumerate(chain.private, slots.count)}

    def step(unit: Group | Chain, setting: Setting) -> Step:
        if isinstance(unit, Group):
            return (_ANCHOR_STEPS[unit.anchor.kind] if unit.anchor else loop_step)(unit, setting)
        return chain_step(unit, setting, step, slots.count)

    units = [unit for unit in units if isinstance(unit, Chain) or not slots.is_idle(unit)]
    steps = [
        step(unit, Setting(slots.locate, target, threads, weights))
        for unit, weights in zip(units, _next_weights(units, slots.of), strict=True)
    ]
    return Plan(
        steps,
        list(map(summarize, units)),
        arena,
        round_up(max([1, *(step.scratch for step in steps)]), ALIGNMENT),
        [],
        slots.constants,
        slots.allocations,
        slots.results,
        slots.overwritten,
    )


def _next_weights(units: list[Group | Chain], outside: Collection[Primitive]) -> list[View | None]:
    found: list[View | None] = [None]
    for unit in reversed(units):
        steady = [v for v in unit.reads() if v.source.is_steady and v.source in outside]
        large = [view for view in steady if _FEWEST_WEIGHTS <= view.source.size <= view.size]
        products = (view for view in large if view.source.kind is Kind.PACK or len(view.shape) < 3)
        found.append(next(products, found[-1]))
    return found[-2::-1]
