"""Variables to SSA: a run of nodes that read and write variables, as a pure graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import bind_attrs
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, signature_fact
from tensorbrook._src.graph.replay import Environment, replay_nodes
from tensorbrook._src.passes.driver import RewritingGraph


class PureGraph(NamedTuple):
    """Where an input was a variable's handle, the argument is its value on entry.

    After the original outputs come the last values of the variables in `written`.
    """

    graph: Graph
    written: list[int]  # Positions among the inputs.


def accesses_variable(node: Node) -> bool:
    return node.type == "ReadVariableOp" or node.definition.update is not None


def to_pure_graph(
    nodes: Sequence[Node],
    inputs: Sequence[SymbolicTensor],
    outputs: Sequence[SymbolicTensor],
    same_as: Sequence[int],
) -> PureGraph:
    """`same_as` gives, for each input, the first input that is the same variable, or itself."""
    graph = RewritingGraph("segment", ())
    environment: Environment = {}
    current: dict[int, Tensor] = {}
    variable_of: dict[int, int] = {}
    with graph.as_default():
        for position, tensor in enumerate(inputs):
            handle = tensor.fact.handle
            argument = graph.add_argument(Fact(*handle) if handle else signature_fact(tensor))
            if handle:
                variable_of[id(tensor)], current[position] = same_as[position], argument
            else:
                environment[id(tensor)] = argument
        for node in nodes:
            graph.scope = node.name.partition("/")[0] + "/"
            for tensor in node.inputs:
                if tensor.fact.value is not None:
                    environment[id(tensor)] = graph.constant(tensor.fact.value, tensor.dtype)
            if not accesses_variable(node):
                replay_nodes([node], environment)
                continue
            variable, op = variable_of[id(node.inputs[0])], node.definition
            if op.update is None:
                environment[id(node.outputs[0])] = current[variable]
            else:
                others = [environment[id(tensor)] for tensor in node.inputs[1:]]
                update = bind_attrs(op.update, node.attrs)
                current[variable] = update(current[variable], *others)
        written = [p for p, value in current.items() if value is not graph.arguments[p]]
        results = [environment[id(tensor)] for tensor in outputs] + [current[p] for p in written]
        return PureGraph(graph.finish(results), written)
