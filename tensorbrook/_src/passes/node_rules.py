"""Runs a plug-in's rule for single nodes on the driver, and keeps the nodes' names."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.graph.replay import Environment, must_run, replay_nodes
from tensorbrook._src.graph.verify import require_alike
from tensorbrook._src.passes.driver import Rewrite, RewritingGraph

NodeRule = Callable[[Node], Tensor | Sequence[Tensor] | None]


def rewrite_graph(graph: Graph, rule: NodeRule) -> Graph:
    """A copy of a pass's graph, in which `rule(node)` may replace each node.

    The rule sees the nodes in order, with their inputs already rewritten. It builds the tensors
    that stand for a node's outputs with ordinary functions, or returns None to keep the node.
    What it builds is not shown to it. Nodes that nothing needs any longer are dropped.
    """
    return _Rewriter(graph, rule).run()


class _Rewriter:
    def __init__(self, graph: Graph, rule: NodeRule) -> None:
        self._graph, self._rule = graph, rule
        self._result = RewritingGraph(graph.name, [Rewrite(self._offer)], fold=False, merge=False)
        # The node whose copy is the next to be added.
        self._original: Node | None = None
        for node in graph.nodes:
            self._result.unique_full_name(node.name)  # So that no new node takes it first.

    def run(self) -> Graph:
        result = self._result
        environment: Environment = {
            id(tensor): result.add_argument(tensor.fact, f"{tensor.op.name}/")
            for tensor in self._graph.inputs
        }
        with result.as_default():
            for node in self._graph.nodes:
                self._copy(node, environment)
            return result.finish(environment[id(tensor)] for tensor in self._graph.outputs)

    def _copy(self, original: Node, environment: Environment) -> None:
        result, first = self._result, len(self._result.nodes)
        self._original = original
        replay_nodes([original], environment)
        if not must_run(original):
            return
        copy, *built = result.nodes[first:]
        used = [tensor for node in built for tensor in node.inputs]
        used += [environment[id(tensor)] for tensor in original.outputs]  # type: ignore[misc]
        if any(tensor.op is copy for tensor in used):
            copy.effect = original.effect  # The rule built on it, and did not replace it.
        heir = next(filter(must_run, [copy, *reversed(built)]), None)
        if heir is not None:
            result.rename(copy, result.unique_name(copy.type))
            result.rename(heir, original.name)

    def _offer(self, node: Node) -> list[Tensor] | None:
        original, self._original = self._original, None
        if original is None:
            return None
        self._result.rename(node, original.name)
        for new, old in zip(node.outputs, original.outputs, strict=True):
            new.set_shape(old.shape)
        given = self._rule(node)
        if given is None:
            return None
        values = given if isinstance(given, Sequence) else [given]
        replacement = [self._result.capture(self._result.folded(convert(v))) for v in values]
        require_alike(replacement, node.outputs, f"the outputs of {node.name!r}")
        return list(replacement)
