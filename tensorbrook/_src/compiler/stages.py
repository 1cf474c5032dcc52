"""Cuts a pure graph at its loops and branches, into straight pieces that are planned one by one."""

from __future__ import annotations

import collections
import copy
from collections.abc import Iterable
from typing import NamedTuple

from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.graph.replay import must_run
from tensorbrook._src.passes.control.batching import RESHAPES
from tensorbrook._src.passes.control.rows import WITH_ROW, byte_size
from tensorbrook._src.passes.control.structure import is_control

# Less than this is copied about as quickly as it could be arranged not to.
SMALLEST_IN_PLACE = 8 << 10
# Ops that cost no kernel, and so are repeated in each piece that uses them.
_VIEWS = (*RESHAPES, "Const", "Fill", "BroadcastTo", "Transpose", "Slice", "StridedSlice")


class Stage(NamedTuple):
    """A loop, a branch, the write of a row, or a piece of other nodes."""

    nodes: list[Node]
    inputs: list[SymbolicTensor]
    outputs: list[SymbolicTensor]

    def as_graph(self, whole: Graph) -> Graph:
        graph = copy.copy(whole)
        graph.nodes, graph.arguments, graph.outputs = self
        return graph


def is_cut(node: Node) -> bool:
    """A large tensor has a row written in a stage of its own, which can then do so in place."""
    is_write = node.definition is WITH_ROW
    return is_control(node) or (is_write and byte_size(node.inputs[0]) >= SMALLEST_IN_PLACE)


def in_memory(tensor: SymbolicTensor) -> SymbolicTensor:
    """The tensor whose memory, as it is, can serve for this one."""
    while tensor.op.type in RESHAPES:
        tensor = tensor.op.inputs[0]
    return tensor


def cut(graph: Graph) -> list[Stage]:
    """The stages, in order. A node runs as late as it can, where it has the most to fuse with.

    The last stage is a piece, perhaps an empty one.
    """
    number = {node: index for index, node in enumerate(graph.nodes)}
    latest_cut: dict[Node, int] = {}
    users: dict[int, list[Node]] = collections.defaultdict(list)
    for node in graph.nodes:
        earlier = max((latest_cut[tensor.op] for tensor in node.inputs), default=-1)
        latest_cut[node] = number[node] if is_cut(node) else earlier
        for tensor in node.inputs:
            users[id(in_memory(tensor))].append(node)
    made = {id(tensor) for tensor in graph.inputs}
    stages: list[Stage] = []

    def add_piece(wanted: Iterable[SymbolicTensor]) -> None:
        stored = [t for t in map(in_memory, wanted) if t.fact.value is None]
        nodes, inputs, waiting = set(), {}, [t for t in stored if id(t) not in made]
        while waiting:
            tensor = waiting.pop()
            if id(tensor) in made:
                inputs[id(tensor)] = tensor
            elif tensor.op not in nodes:
                nodes.add(tensor.op)
                waiting += tensor.op.inputs
        ordered = sorted(nodes, key=number.__getitem__)
        outputs = [t for node in ordered if node.type not in _VIEWS for t in node.outputs]
        outputs += [t for t in stored if id(t) not in made]
        made.update(map(id, outputs))
        stages.append(Stage(ordered, list(inputs.values()), outputs))

    asserted: list[SymbolicTensor] = []  # An assertion may be all that keeps a later loop finite.
    for node in graph.nodes:
        if not is_cut(node):
            asserted += node.outputs if must_run(node) else ()
            continue
        inputs = [in_memory(tensor) for tensor in node.inputs]
        # What reads the old rows goes first if it can, so that nothing needs them afterwards.
        readers = [] if is_control(node) else users[id(inputs[0])]
        early = [n for n in readers if latest_cut[n] < number[node] and n.type not in RESHAPES]
        add_piece([*inputs, *asserted, *(t for n in early for t in n.outputs if id(t) in users)])
        asserted.clear()
        stages.append(Stage([node], inputs, node.outputs))
        made.update(map(id, node.outputs))
    add_piece([*graph.outputs, *asserted])

    read = {id(t) for stage in stages for t in stage.inputs}
    read.update(id(in_memory(tensor)) for tensor in graph.outputs)
    for stage in stages[::2]:
        stage.outputs[:] = {id(t): t for t in stage.outputs if id(t) in read}.values()
    return stages
