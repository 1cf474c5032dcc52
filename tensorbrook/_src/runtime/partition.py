"""Divides a graph's nodes between machine code and the interpreter."""

from __future__ import annotations

import collections
import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.compiler.lowering import table
from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect, bind_attrs
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.passes.control.rows import byte_size
from tensorbrook._src.passes.control.structure import LOOP, Loop, is_control, written_inputs
from tensorbrook._src.passes.driver import RewritingGraph, rewrite
from tensorbrook._src.passes.variables import accesses_variable
from tensorbrook._src.runtime.interpreter import is_computed

# Ops whose results follow from their inputs' shapes, and so fold away once those are known.
_SHAPE_QUERIES = ("Shape", "ShapeN", "Size", "Rank", "BroadcastGradientArgs")
# In bytes. A failed check must leave variables as they were, so native control flow changes copies.
_MOST_COPIED_BY_LOOP, _MOST_COPIED_BY_BRANCH = 32 << 20, 128 << 10


class Tier(enum.IntEnum):
    INTERPRETED = 0
    # Its shapes depend on data, so it becomes a function of its own, compiled when they are known.
    DEFERRED = 1
    NATIVE = 2


class Part(NamedTuple):
    tier: Tier
    nodes: list[Node]
    inputs: list[SymbolicTensor]
    outputs: list[SymbolicTensor]


@rewrite()
def decompose(node: Node) -> Any:
    """Puts an op that has no lowering in terms of others, under its own name for `explain`."""
    op, graph = node.definition, node.graph
    if op.expand is None or table.has_lowering(node) or table.tensor_obstacle(node):
        return None
    outer_scope = graph.scope
    graph.scope = outer_scope or op.name + "/"
    try:
        results = op.call_rule(op.expand, node.inputs, node.attrs)
    finally:
        graph.scope = outer_scope
    return None if results is NotImplemented else results


def _update_obstacle(node: Node) -> str | None:
    """Tries out the ops that give a variable's new value."""
    handle, update = node.inputs[0].fact.handle, node.definition.update
    if handle is None or update is None:
        return None
    trial = RewritingGraph("trial", ())
    with trial.as_default():
        old = trial.add_argument(Fact(*handle))
        others = [trial.add_argument(tensor.fact) for tensor in node.inputs[1:]]
        new = bind_attrs(update, node.attrs)(old, *others)
    if new is NotImplemented:
        return "the op has no lowering for these arguments"
    reasons = (table.obstacle(each) for each in trial.finish([new]).nodes if each.inputs)
    return next(filter(None, reasons), None)


def _control_obstacle(node: Node) -> str | None:
    blocks = node.callees()
    for inner in (each for block in blocks for each in block.graph.nodes if is_computed(each)):
        if reason := obstacle(inner):
            return f"it holds {inner.type}: {reason}"
    if reason := table.tensor_obstacle(node):
        return reason
    written = sum(byte_size(node.inputs[position]) for position in written_inputs(node))
    if written > (_MOST_COPIED_BY_LOOP if node.definition is LOOP else _MOST_COPIED_BY_BRANCH):
        return "it changes large variables, which native code would first copy"
    if node.definition is LOOP and (loop := Loop(node)).origin.overallocates:
        room = sum(byte_size(each.outside) for each in loop.carried)
        if room > _MOST_COPIED_BY_LOOP:
            return "its lists would need room for many more steps than it may take"
    return None


def obstacle(node: Node) -> str | None:
    """Why a node is not compiled; None if it is."""
    if "_obstacle" in node.attrs:
        return node.attrs["_obstacle"]  # type: ignore[no-any-return]
    if is_control(node):
        return _control_obstacle(node)
    if accesses_variable(node):
        return table.tensor_obstacle(node) or _update_obstacle(node)
    return table.obstacle(node)


def _tier(node: Node, may_defer: bool) -> Tier:
    if obstacle(node) is None:
        return Tier.NATIVE
    tensors = [*node.inputs, *node.outputs]
    could_compile = (
        table.has_lowering(node)
        or accesses_variable(node)
        or node.type in _SHAPE_QUERIES
        or (node.definition.expand is not None and node.effect is Effect.NONE)
    ) and all(table.is_compiled_dtype(t.dtype) or t.dtype is dtypes.resource for t in tensors)
    waits = not all(shapes.is_static(tensor.fact.shape) for tensor in node.inputs)
    return Tier.DEFERRED if may_defer and could_compile and waits else Tier.INTERPRETED


def partition(graph: Graph, may_defer: bool) -> list[Part]:
    """Parts in running order. Each node goes in the first part of its tier that it can."""
    stage_of: dict[Node, int] = {}
    stages: dict[int, list[Node]] = collections.defaultdict(list)
    last_resource = last_random = 0
    for node in graph.nodes:
        if not is_computed(node):
            continue
        earliest = max((stage_of.get(tensor.op, 0) for tensor in node.inputs), default=0)
        uses_resources = node.effect in (Effect.READS, Effect.WRITES, Effect.EXTERNAL)
        is_random = node.effect in (Effect.RANDOM, Effect.EXTERNAL)
        earliest = max(earliest, last_resource * uses_resources, last_random * is_random)
        stage = stage_of[node] = earliest + (_tier(node, may_defer) - earliest) % len(Tier)
        stages[stage].append(node)
        last_resource = stage if uses_resources else last_resource
        last_random = stage if is_random else last_random

    crossing = {id(tensor) for tensor in graph.outputs} | {
        id(tensor)
        for node, stage in stage_of.items()
        for tensor in node.inputs
        if stage_of.get(tensor.op) != stage
    }
    return [
        Part(
            Tier(stage % len(Tier)),
            nodes,
            _inputs_of(nodes),
            [tensor for node in nodes for tensor in node.outputs if id(tensor) in crossing],
        )
        for stage, nodes in sorted(stages.items())
    ]


def _inputs_of(nodes: Sequence[Node]) -> list[SymbolicTensor]:
    inside = set(nodes)
    used = {id(tensor): tensor for node in nodes for tensor in node.inputs}
    return [t for t in used.values() if t.op not in inside and t.fact.value is None]
