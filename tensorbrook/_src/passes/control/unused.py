"""Drops what loops and branches compute that nothing uses.

A loop keeps for its gradient all that a gradient of any order could need, and only the whole graph
shows how little of that is read.
"""

from __future__ import annotations

from collections.abc import Iterable

from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, signature_fact
from tensorbrook._src.graph.replay import Environment, must_run, replay_nodes
from tensorbrook._src.passes.control.structure import (
    LOOP,
    Loop,
    Revision,
    apply_branch,
    is_control,
    origin_of,
)
from tensorbrook._src.passes.driver import RewritingGraph


class _Liveness:
    """What some outputs of a graph, and its effects, need of it."""

    def __init__(self, graph: Graph, outputs: Iterable[SymbolicTensor]) -> None:
        self.live = set(map(id, outputs))
        self.nodes: list[Node] = []
        self.inner: dict[Node, list[_Liveness]] = {}
        # Whether one of its loops or branches gives something in vain.
        self.has_waste = False
        for node in reversed(graph.nodes):
            if must_run(node) or any(map(self.needs, node.outputs)):
                self.nodes.append(node)
                self.live.update(map(id, self._visit(node) if is_control(node) else node.inputs))
        self.nodes.reverse()

    def needs(self, tensor: Tensor) -> bool:
        return id(tensor) in self.live

    def _visit(self, node: Node) -> list[SymbolicTensor]:
        """The inputs that a loop or a branch needs. Marks the outputs that it must compute."""
        is_loop = node.definition is LOOP
        if is_loop and not node.attrs["steps"]:
            self.live.add(id(node.outputs[0]))
        graphs = [callee.graph for callee in node.callees()]
        carried = len(node.attrs["Tcarried"]) if is_loop else 0
        while True:
            flags = list(map(self.needs, node.outputs))
            inner = [
                _Liveness(graph, (t for t, flag in zip(graph.outputs, flags, strict=True) if flag))
                for graph in graphs
            ]
            pairs = zip(node.outputs[:carried], graphs[0].arguments, strict=False)
            more = {id(final) for final, argument in pairs if inner[0].needs(argument)} - self.live
            if not more:
                break
            self.live |= more
        self.inner[node] = inner
        self.has_waste |= not all(flags) or any(each.has_waste for each in inner)
        used = [
            any(each.needs(argument) for each, argument in zip(inner, arguments, strict=True))
            for arguments in zip(*(graph.arguments for graph in graphs), strict=True)
        ]
        used = flags[:carried] + used[carried:] if is_loop else [True, *used]
        return [tensor for tensor, flag in zip(node.inputs, used, strict=True) if flag]

    def copy(self, environment: Environment) -> None:
        """Adds the nodes that are needed to the default graph."""
        for node in self.nodes:
            if node.definition is LOOP:
                self._copy_loop(node, environment)
            elif is_control(node):
                self._copy_branch(node, environment)
            else:
                replay_nodes([node], environment)

    def _copy_loop(self, node: Node, environment: Environment) -> None:
        loop = Loop(node)
        ended = [p for p in range(len(loop.carried)) if not self.needs(node.outputs[p])]
        revision = Revision(loop, ended, environment)
        with revision.graph.as_default():
            self.inner[node][0].copy(revision.environment)
        pairs = zip(node.outputs[len(loop.carried) :], loop.stacked, strict=True)
        stacks = [(stack, row) for stack, row in pairs if self.needs(stack)]
        finals = revision.close([row for _, row in stacks])
        environment |= {id(node.outputs[position]): final for position, final in finals.items()}
        environment |= {id(stack): revision.stack_of(revision[row]) for stack, row in stacks}

    def _copy_branch(self, node: Node, environment: Environment) -> None:
        cond, *inputs = (environment.get(id(tensor)) for tensor in node.inputs)
        assert isinstance(cond, SymbolicTensor)
        given = {position: tensor for position, tensor in enumerate(inputs) if tensor is not None}
        wanted = [position for position, tensor in enumerate(node.outputs) if self.needs(tensor)]
        graphs = []
        for block, liveness in zip(node.callees(), self.inner[node], strict=True):
            graph, old = RewritingGraph.like(cond.graph, block.graph.name), block.graph
            inside: Environment = {
                id(old.arguments[position]): graph.add_argument(signature_fact(tensor))
                for position, tensor in given.items()
            }
            with graph.as_default():
                liveness.copy(inside)
            graphs.append(graph.finish(inside[id(old.outputs[position])] for position in wanted))
        results = apply_branch(cond, list(given.values()), graphs, origin_of(node))
        environment |= {id(node.outputs[p]): new for p, new in zip(wanted, results, strict=True)}


def without_unused(graph: Graph) -> Graph | None:
    """A copy, rewritten as the graph was; None if there is nothing to drop."""
    liveness = _Liveness(graph, graph.outputs)
    if not liveness.has_waste:
        return None
    result = RewritingGraph.like(graph, graph.name)
    environment: Environment = {id(t): result.add_argument(t.fact) for t in graph.inputs}
    with result.as_default():
        liveness.copy(environment)
    return result.finish(environment[id(tensor)] for tensor in graph.outputs)
