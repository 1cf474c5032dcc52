"""Moves before a loop what does not wait for an earlier step.

What is the same at every step is computed once. Rows that are read by a counter become scanned
tensors, and a product of such rows with a fixed matrix becomes one product for all steps.
"""

from __future__ import annotations

import collections
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dispatch, dtypes
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.graph.replay import Environment, nested_nodes, replay_nodes
from tensorbrook._src.ops.building import cast, int_vector
from tensorbrook._src.ops.control_flow import cannot_fail
from tensorbrook._src.passes.control import batching, rows
from tensorbrook._src.passes.control.rows import extents
from tensorbrook._src.passes.control.structure import (
    LOOP,
    Loop,
    Revision,
    changes_state,
    is_view,
)
from tensorbrook._src.passes.driver import rewrite

_SAFE = (
    *batching.RESHAPES,
    *("MatMul", "BatchMatMulV2", "Transpose", "ConcatV2", "Split", "SplitV", "Tile", "Sum"),
)
_DRAW = "_ReserveRandomCounters"


class _Level(enum.IntEnum):
    FIXED = 0
    SCANNED = 1  # It depends on the step, but on no earlier one.
    CARRIED = 2


class _Analysis:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self._writes = any(n.definition.effect is Effect.WRITES for n in nested_nodes(loop.body))
        self._has_effects = changes_state(loop.body)
        self.unchanged = [p for p, each in enumerate(loop.carried) if loop.nexts[p] is each.inside]
        self.unchanged = [position for position in self.unchanged if position or loop.steps]
        self._levels = {id(each.inside): _Level.CARRIED for each in loop.carried}
        self._levels |= {id(each.inside): _Level.SCANNED for each in loop.scanned}
        self._counters = {
            id(inside): outside.fact.value
            for outside, inside in loop.scanned
            if outside.fact.value is not None
        }
        self._streams = collections.Counter(
            node.attrs.get("_state") for node in loop.body.nodes if node.type == _DRAW
        )
        self.movable: list[Node] = []
        for node in loop.body.nodes:
            if node.type != "Placeholder":
                level = self._level_of(node)
                self._levels |= dict.fromkeys(map(id, node.outputs), level)
                self.movable += [node] * (level < _Level.CARRIED)

    def level(self, tensor: Tensor) -> _Level:
        return self._levels.get(id(tensor), _Level.FIXED)

    def varying(self, node: Node) -> list[bool]:
        return [self.level(tensor) > _Level.FIXED for tensor in node.inputs]

    def _level_of(self, node: Node) -> _Level:
        level, steps = max(map(self.level, node.inputs), default=_Level.FIXED), self.loop.steps
        if node.type == _DRAW:
            is_alone = self._streams[node.attrs.get("_state")] == 1
            is_even = steps and is_alone and static_value(node.inputs[0]) is not None
            return _Level.SCANNED if is_even else _Level.CARRIED
        if level is _Level.CARRIED or not self._may_run_early(node):
            return _Level.CARRIED
        if level is _Level.SCANNED and not batching.can_batch(node, self.varying(node), steps):
            return _Level.CARRIED
        return level

    def _may_run_early(self, node: Node) -> bool:
        if node.effect is not Effect.NONE:
            return node.effect is Effect.READS and not self._writes
        # An error must come after the same effects, and not at all if no step is taken.
        if self.loop.steps and not self._has_effects:
            return True
        if node.type == "GatherV2" and id(node.inputs[1]) in self._counters:
            picks, axis = self._counters[id(node.inputs[1])], node.inputs[2].fact.scalar()
            if axis is not None:
                return bool(0 <= picks.min() <= picks.max() < extents(node.inputs[0])[axis])
        return is_view(node) or node.type in _SAFE or cannot_fail(node)

    def is_worth_moving(self, node: Node) -> bool:
        """Cheap work on rows stays, since it would cost more in memory than it does in cache."""
        if self.level(node.outputs[0]) is _Level.FIXED:
            return not is_view(node)
        reads_row = node.type == "GatherV2" and id(node.inputs[1]) in self._counters
        return (reads_row and node.inputs[1]._dims == ()) or node.type in ("MatMul", _DRAW)


def _all_counters(node: Node, loop: Loop) -> list[Tensor]:
    """The keys and counters that a random op would reserve step by step, from one reservation."""
    blocks = int(static_value(node.inputs[0]))
    everything = int_vector(blocks * loop.steps, dtypes.int64)
    key, counter = dispatch.apply(node.definition, [everything], node.attrs)
    offsets = int_vector(np.arange(loop.steps)[:: -1 if loop.backwards else 1], dtypes.uint64)
    offsets *= int_vector(blocks, dtypes.uint64)
    low = counter[0] + offsets
    high = counter[1] + cast(low < offsets, dtypes.uint64)
    return [rows.repeated(key, loop.steps), ops.Pack([low, high], axis=1)]


def _outer_versions(analysis: _Analysis) -> Environment:
    """Each movable tensor before the loop: itself, or its stack. Those not used are pruned."""
    loop = analysis.loop
    outer: Environment = {id(inside): outside for outside, inside in loop.scanned + loop.fixed}
    graph = loop.node.graph
    for node in analysis.movable:
        if analysis.level(node.outputs[0]) is _Level.FIXED:
            replay_nodes([node], outer)
            continue
        with graph.setting(location=node.location):
            if node.type == _DRAW:
                results = _all_counters(node, loop)
            else:
                inputs = [outer[id(tensor)] for tensor in node.inputs]
                results = [batching.batched(node, inputs, analysis.varying(node), loop.steps)]
        outer |= zip(map(id, node.outputs), results, strict=True)
    return outer


@rewrite(LOOP.name)
def hoist(node: Node) -> Sequence[Tensor] | None:
    loop = Loop(node)
    analysis = _Analysis(loop)
    moved = [each for each in analysis.movable if analysis.is_worth_moving(each)]
    inner = [tensor for tensor in loop.stacked if analysis.level(tensor) is _Level.CARRIED]
    repeats = any(rows.common_row(outside) is not None for outside, _ in loop.scanned)
    if not (moved or repeats or analysis.unchanged or len(inner) < len(loop.stacked)):
        return None
    outer = _outer_versions(analysis)
    revision = Revision(loop, analysis.unchanged)
    for tensor in (tensor for each in moved for tensor in each.outputs):
        enter = revision.scan if analysis.level(tensor) else revision.fix
        revision.environment[id(tensor)] = enter(outer[id(tensor)])
    revision.copy(loop.body.nodes)
    finals = revision.close(inner)
    results = [finals.get(position, each.outside) for position, each in enumerate(loop.carried)]
    for tensor in loop.stacked:
        if (level := analysis.level(tensor)) is _Level.CARRIED:
            results.append(revision.stack_of(revision[tensor]))
        else:
            whole = outer[id(tensor)]
            results.append(whole if level else rows.repeated(whole, loop.steps))
    return results


def _mixed_parts(node: Node, analysis: _Analysis) -> Sequence[Tensor]:
    """The parts of a product's left operand, if only some of them wait for an earlier step."""
    if node.type != "MatMul":
        return ()
    concat = rows.producer(node.inputs[0], "ConcatV2")
    if concat is None or not batching.is_thin_product(node) or analysis.level(node.inputs[1]):
        return ()
    *parts, axis = concat.inputs
    waits = {analysis.level(part) is _Level.CARRIED for part in parts}
    return parts if axis.fact.scalar() in (1, -1) and len(waits) == 2 else ()


@rewrite(LOOP.name)
def split_joined_operand(node: Node) -> Sequence[Tensor] | None:
    """`concat([x, h]) @ w` becomes a product for each part, so that the one for `x` can move."""
    loop = Loop(node)
    analysis = _Analysis(loop)
    chosen = {each: parts for each in loop.body.nodes if (parts := _mixed_parts(each, analysis))}
    if not chosen:
        return None
    revision = Revision(loop)
    for each in loop.body.nodes:
        if each not in chosen:
            revision.copy([each])
            continue
        weights, is_transposed = revision[each.inputs[1]], each.attrs["transpose_b"]
        total: Any = None
        start = 0
        with revision.graph.as_default():
            for part in chosen[each]:
                block = rows.sliced(weights, int(is_transposed), start, extents(part)[1])
                term = ops.MatMul(revision[part], block, transpose_b=is_transposed)
                total, start = term if total is None else total + term, start + extents(part)[1]
        revision.environment[id(each.outputs[0])] = total
    return revision.outputs(revision.close(loop.stacked))
