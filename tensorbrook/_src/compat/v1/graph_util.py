"""Cutting a GraphDef down to what inference needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from tensorbrook._src.compat.session import Session
from tensorbrook._src.compat.v1.freezing import freeze
from tensorbrook._src.core import context
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.saving.graphs.edges import parse_edge
from tensorbrook._src.saving.graphs.importing import colocated_with

_VARIABLES = "Variable", "VariableV2", "VarHandleOp"


def _with_nodes(graph_def: Any, nodes: Iterable[Any]) -> Any:
    return pb.GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions)


def extract_sub_graph(graph_def: Any, dest_nodes: Iterable[str]) -> Any:
    """A GraphDef of these nodes, and of all that they need."""
    graph_def = parsing.adopt(pb.GraphDef, graph_def)
    if isinstance(dest_nodes, str):
        raise TypeError(f"`dest_nodes` must be a list of names, not the string {dest_nodes!r}.")
    nodes = {node.name: node for node in graph_def.node}
    needed, pending = set(), list(dest_nodes)
    while pending:
        if (name := pending.pop()) not in nodes:
            raise AssertionError(f"{name} is not in graph")
        if name not in needed:
            needed.add(name)
            pending += [parse_edge(edge).node for edge in nodes[name].input]
            pending += filter(nodes.__contains__, colocated_with(nodes[name]))
    return _with_nodes(graph_def, (node for node in graph_def.node if node.name in needed))


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: Any,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Any:
    """What the outputs need of a GraphDef, with the session's values in place of variables."""
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    names = {node.name for node in graph_def.node if node.op in _VARIABLES}
    names -= set(variable_names_blacklist or ())
    if variable_names_whitelist is not None:
        names &= set(variable_names_whitelist)
    values: dict[str, Any] = {}
    with context.scoped(handler=None, recorders=()):
        for node in map(sess.graph.get_operation_by_name, names):
            handle = sess.resources.handle(node)
            values[node.name] = ops.ReadVariableOp(handle, dtype=node.attrs["dtype"])
    freeze(graph_def, values)
    return graph_def


def remove_training_nodes(input_graph: Any, protected_nodes: Collection[str] | None = None) -> Any:
    """A GraphDef without CheckNumerics and Identity nodes, but for those that order others."""
    graph_def = parsing.adopt(pb.GraphDef, input_graph)
    kept = set(protected_nodes or ())
    for node in graph_def.node:
        kept.update(colocated_with(node))
        if waits := [edge[1:] for edge in node.input if edge.startswith("^")]:
            kept.update([node.name, *waits])
    sources = {
        node.name: node.input[0]
        for node in graph_def.node
        if node.op == "CheckNumerics" or node.op == "Identity"
        if node.name not in kept
    }
    result = _with_nodes(graph_def, (node for node in graph_def.node if node.name not in sources))
    for node in result.node:
        for position, edge in enumerate(node.input):
            while (name := parse_edge(edge).node) in sources:
                edge = sources[name]
            node.input[position] = edge
    return result


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """The shape of the tensor that a NodeDef's input names."""
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape
