"""Variables to SSA: a run of nodes that read and write variables, as a pure graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect, bind_attrs
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, signature_fact
from tensorbrook._src.graph.replay import Environment, replay_nodes
from tensorbrook._src.passes.control.structure import (
    BRANCH,
    apply_branch,
    carry_more,
    is_control,
    origin_of,
)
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
            if is_control(node) and node.effect is not Effect.NONE:
                variables = [variable_of.get(id(tensor)) for tensor in node.inputs]
                _add_pure_control(node, variables, current, environment)
                continue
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
        results = [environment.get(id(tensor), tensor) for tensor in outputs]
        return PureGraph(graph.finish(results + [current[p] for p in written]), written)


def _add_pure_control(
    node: Node,
    variables: Sequence[int | None],
    current: dict[int, Tensor],
    environment: Environment,
) -> None:
    """Adds a loop or a branch that takes its variables' values, and gives those that it changes."""
    inputs = [
        environment[id(tensor)] if variable is None else current[variable]
        for tensor, variable in zip(node.inputs, variables, strict=True)
    ]
    skipped = int(node.definition is BRANCH)  # Its condition is no argument of its branches.
    variables = variables[skipped:]
    same_as = [p if each is None else variables.index(each) for p, each in enumerate(variables)]
    blocks = [block.graph for block in node.callees()]
    pure = [
        to_pure_graph([n for n in graph.nodes if n.inputs], graph.inputs, graph.outputs, same_as)
        for graph in blocks
    ]
    written = sorted({position for each in pure for position in each.written})
    count = len(blocks[0].outputs)
    for graph, changed in pure:
        new = dict(zip(changed, graph.outputs[count:], strict=True))
        graph.outputs[count:] = [new.get(p, graph.arguments[p]) for p in written]
    if skipped:
        results = apply_branch(
            inputs[0], inputs[1:], [each.graph for each in pure], origin_of(node)
        )
    else:
        results = carry_more(node, pure[0].graph, inputs, written)
    environment |= zip(map(id, node.outputs), results, strict=False)
    current |= zip((variables[p] for p in written), results[count:], strict=True)  # type: ignore[misc]
