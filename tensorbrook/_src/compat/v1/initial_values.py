"""Initial values that a session can compute first of all, wherever they were built."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.graph.replay import Environment, nodes_needed, replay_nodes
from tensorbrook._src.saving.graphs.edges import dependencies_first


def safe_to_run(value: Any, graph: Graph, variables: Mapping[Node, Any]) -> Tensor:
    """An initial value as a tensor of `graph` that needs no variable to be initialized first."""
    tensor = graph.capture(_lifted(value, graph))

    def variable_read_by(node: Node) -> Any:
        is_read = node.definition in (ops.ReadVariableOp, ops.Identity)
        return variables.get(node.inputs[0].op if is_read else node)

    def sources(node: Node) -> list[Node]:
        is_guarded = node.definition.name.endswith("If")
        return [] if is_guarded or variable_read_by(node) else [each.op for each in node.inputs]

    replaced: Environment = {}
    for node in dependencies_first([tensor.op], sources):
        if variable := variable_read_by(node):
            replaced[id(node.outputs[0])] = variable.initialized_value()
        elif sources(node) and any(id(each) in replaced for each in node.inputs):
            environment = {id(each): replaced.get(id(each), each) for each in node.inputs}
            replay_nodes([node], environment)
            replaced |= {id(each): environment[id(each)] for each in node.outputs}
    return replaced.get(id(tensor), tensor)


def _lifted(tensor: Tensor, graph: Graph) -> Tensor:
    """Computes again, in `graph`, a tensor of a branch, a loop or a function within it."""
    if not isinstance(tensor, SymbolicTensor) or tensor.graph is graph:
        return tensor
    inner = tensor.graph
    if not inner.keeps_program_order:
        raise ValueError(f"The initial value {tensor!r} belongs to another graph.")
    outside = dict(zip(map(id, inner.capture_placeholders), inner.captures, strict=True))
    environment: Environment = {}
    nodes = nodes_needed(inner, [tensor])
    for node in nodes:
        if node.definition is ops.Placeholder:
            if (key := id(node.outputs[0])) not in outside:
                raise ValueError(
                    f"A variable's initial value depends on {node.name!r}, which has a value only "
                    "inside a loop or a function. Create the variable outside, or from a callable."
                )
            environment[key] = _lifted(outside[key], graph)
    replay_nodes(nodes, environment)
    return environment[id(tensor)]
