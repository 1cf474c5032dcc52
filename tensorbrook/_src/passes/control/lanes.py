"""A loop for some rows of its batch, where no row waits for another.

Each thread can then take all the steps for its own rows, and never meets the others in between.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.slicing import MASKS
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.graph.replay import Environment, nodes_needed, replay_nodes
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.ops.strided_slice import resolve_strided_slice
from tensorbrook._src.passes.control import batching, rows
from tensorbrook._src.passes.control.rows import extents
from tensorbrook._src.passes.control.structure import Draft, Loop
from tensorbrook._src.passes.driver import RewritingGraph

# For ops along axes, the position of the input that names them, and of the first that has rows.
_ALONG_AXES = {
    **dict.fromkeys(batching.REDUCTIONS, (1, 0)),
    "ConcatV2": (-1, 0),
    "Split": (0, 1),
    "SplitV": (2, 0),
}


def _picks_every_row(node: Node, shape: Sequence[int]) -> bool:
    masks = {name: node.attrs[name] for name in MASKS}
    index = resolve_strided_slice(shape, *map(static_value, node.inputs[1:4]), **masks)
    return index[0] == slice(0, shape[0], 1)


def _divided_inputs(node: Node, batch: int) -> list[int] | None:
    """The inputs whose row n, with all of the others, gives row n of each result; or else None."""
    shape, kind = extents(node.outputs[0]), node.type
    known = [static_value(tensor) for tensor in node.inputs]
    if node.definition.elementwise or kind in ("Cast", "SelectV2", "BroadcastTo"):
        operands = map(extents, node.inputs[: 1 if kind == "BroadcastTo" else None])
        return [
            p for p, each in enumerate(operands) if (len(each), *each[:1]) == (len(shape), batch)
        ]
    if kind in _ALONG_AXES:
        axes, first = _ALONG_AXES[kind]
        if (np.ravel(known[axes]) % len(extents(node.inputs[first])) == 0).any():
            return None
        return list(range(len(known) - 1)) if kind == "ConcatV2" else [first]
    match kind:
        case "Fill":
            return []
        case "MatMul" if not node.attrs["transpose_a"]:
            return [0]
        case "Transpose" if known[1][0] == 0:
            return [0]
        case "Reshape" | "ExpandDims" | "Squeeze" | "Slice" | "Tile":
            return [0] if extents(node.inputs[0])[:1] == (batch,) else None
        case "StridedSlice" if _picks_every_row(node, extents(node.inputs[0])):
            return [0]
        case "StridedSliceGrad" if _picks_every_row(node, shape):
            return [4]
    return None


def _for_rows(node: Node, inputs: list[Tensor], count: int) -> list[Tensor]:
    """The node's op on `count` rows. A strided slice's bounds need no change: they are clamped."""
    shape = count, *extents(node.outputs[0])[1:]
    if node.type in batching.RESHAPES:
        return [rows.reshaped(inputs[0], shape)]
    position = {"Fill": 0, "StridedSliceGrad": 0, "BroadcastTo": 1, "Slice": 2}.get(node.type)
    if position is not None:
        inputs[position] = int_vector(shape, inputs[position].dtype)
    return dispatch.apply(node.definition, inputs, node.attrs)


class Source(NamedTuple):
    """An input of a lane: one of the loop's, by position, or a constant of its body."""

    value: int | SymbolicTensor
    is_divided: bool
    is_scanned: bool = False


class Lanes:
    """How a counted loop divides along the first axis of all that it carries and stacks."""

    def __init__(self, loop: Loop, batch: int) -> None:
        self._loop, self.batch = loop, batch
        self._divided = set(map(id, loop.body.outputs))
        self._nodes: dict[Node, list[int]] = {}
        self._whole: list[SymbolicTensor] = []
        self.sources: list[Source] = []

    @classmethod
    def of(cls, loop: Loop) -> Lanes | None:
        leading = {extents(tensor)[:1] for tensor in loop.body.outputs}
        if not loop.steps or not loop.body.is_pure() or len(leading) != 1 or leading == {()}:
            return None
        lanes = cls(loop, *leading.pop())
        return lanes if lanes._analyse() else None

    def _analyse(self) -> bool:
        loop = self._loop
        for node in reversed(loop.body.nodes):
            if not any(id(tensor) in self._divided for tensor in node.outputs):
                continue
            if node.type == "Const":
                self.sources.append(Source(node.outputs[0], is_divided=True))
            elif node.inputs:
                positions = _divided_inputs(node, self.batch)
                if positions is None:
                    return False
                self._nodes[node] = positions
                self._divided.update(id(node.inputs[position]) for position in positions)
                self._whole += [t for p, t in enumerate(node.inputs) if p not in positions]
        whole = {id(t) for node in nodes_needed(loop.body, self._whole) for t in node.outputs}
        count, scanned_end = len(loop.carried), len(loop.carried) + len(loop.scanned)
        for position, argument in enumerate(loop.body.arguments):
            is_scanned = count <= position < scanned_end
            if position < count or id(argument) in self._divided:
                self.sources.append(Source(position, True, is_scanned))
            if id(argument) in whole:
                if position < count:
                    return False
                self.sources.append(Source(position, False, is_scanned))
        return True

    def row_of(self, source: Source) -> SymbolicTensor:
        """The tensor of the original body."""
        value = source.value
        return self._loop.body.arguments[value] if isinstance(value, int) else value

    def graph(self, count: int) -> Graph:
        """From `sources` to the loop's outputs, for `count` rows."""
        loop, graph = self._loop, RewritingGraph("lane", ())
        draft = Draft(
            RewritingGraph("step", (), merge=False), loop.origin, loop.steps, loop.backwards
        )
        divided: Environment = {}
        whole: Environment = {}
        with graph.as_default():
            for source in self.sources:
                old = self.row_of(source)
                shape = (count, *extents(old)[1:]) if source.is_divided else extents(old)
                given = graph.add_argument(
                    Fact((loop.steps,) * source.is_scanned + shape, old.dtype)
                )
                is_carried = any(old is each.inside for each in loop.carried)
                enter: Any = (
                    draft.carry if is_carried else draft.scan if source.is_scanned else draft.fix
                )
                (divided if source.is_divided else whole)[id(old)] = enter(given)
            with draft.graph.as_default():
                replay_nodes(nodes_needed(loop.body, self._whole), whole)
                for node, positions in reversed(self._nodes.items()):
                    inputs = [
                        (divided if p in positions else whole)[id(t)]
                        for p, t in enumerate(node.inputs)
                    ]
                    divided |= zip(
                        map(id, node.outputs), _for_rows(node, inputs, count), strict=True
                    )
            carried = [divided[id(each.inside)] for each in loop.carried]
            for argument, after in zip(carried, loop.nexts, strict=True):
                draft.update(argument, divided[id(after)])
            stacked = [divided[id(tensor)] for tensor in loop.stacked]
            for tensor in stacked:
                draft.stack(tensor)
            draft.finish()
        return graph.finish([*map(draft.final, carried), *map(draft.stack_of, stacked)])
