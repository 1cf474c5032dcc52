"""The graph that TensorFlow 1 programs build when they name none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, current_graph


class _GlobalGraph(Graph):
    """Sends an op on the tensors of another `tf.Graph` to that graph, as programs expect."""

    _last_sent: Node | None = None

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        owners = (tensor.graph for tensor in inputs if isinstance(tensor, SymbolicTensor))
        other = next((g for g in owners if g is not self and not g.keeps_program_order), None)
        if other is None:
            return super().execute(op, inputs, attrs)
        # Python values among the arguments have already become constants here.
        moved = [
            other.constant(tensor._fact.value, tensor.dtype)
            if getattr(tensor, "graph", None) is self and tensor._fact.value is not None
            else tensor
            for tensor in inputs
        ]
        outputs = Graph.execute(other, op, moved, attrs)
        self._last_sent = other.nodes[-1]
        return outputs

    def call_named(self, name: str | None, build: Callable[[], Any]) -> Any:
        self._last_sent = None
        result = super().call_named(name, build)
        if name and isinstance(result, SymbolicTensor) and result.op is self._last_sent:
            result.graph.rename(result.op, self.scope + name)
        return result


_global: Graph = _GlobalGraph()


def global_graph() -> Graph:
    return _global


def default_graph() -> Graph:
    """The graph that is being built, or else the process's own."""
    return current_graph() or _global


def dataflow_graph() -> Graph | None:
    """The tf.Graph or wrapped function around the branches, loops and functions being traced."""
    graph = current_graph()
    while graph is not None and graph.keeps_program_order:
        graph = graph.outer
    return graph


def replace_global_graph() -> None:
    """Gives the process a new, empty graph."""
    global _global
    _global = _GlobalGraph()
