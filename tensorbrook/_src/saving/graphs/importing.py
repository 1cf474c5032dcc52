"""Adding the nodes of a GraphDef to a graph."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from tensorbrook._src.core import errors, registry
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.saving.graphs import versions
from tensorbrook._src.saving.graphs.edges import Edge, parse_edge
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.saving.graphs.reading import NodeReader
from tensorbrook._src.state.name_scope import name_scope

COLOCATION = "_class"
LOCATION_PREFIX = b"loc:@"


def _free_names(names: Iterable[str], graph: Graph, prefix: str) -> dict[str, str]:
    """Each name under the prefix; with a suffix too, if the graph has such a node already."""
    chosen = {name: prefix + name for name in names}
    taken = set(chosen.values())
    for name, wanted in chosen.items():
        if not name or name.endswith("/") or ":" in name or name.startswith("^"):
            raise ValueError(f"{name!r} is not a valid name for a node")
        if graph.has_operation(wanted):
            candidates = (f"{wanted}_{number}" for number in itertools.count(1))
            chosen[name] = next(
                c for c in candidates if c not in taken and not graph.has_operation(c)
            )
            taken.add(chosen[name])
    return chosen


def colocated_with(node_def: Any) -> list[str]:
    groups = node_def.attr[COLOCATION].list.s if COLOCATION in node_def.attr else ()
    located = (group for group in groups if group.startswith(LOCATION_PREFIX))
    return [group.removeprefix(LOCATION_PREFIX).decode(errors="replace") for group in located]


def _annotations(node_def: Any, new_names: Mapping[str, str]) -> dict[str, bytes]:
    """A node's private attributes, which mean nothing to us but are written out again."""
    kept = {name: node_def.attr[name] for name in node_def.attr if name.startswith("_")}
    if kept.pop(COLOCATION, None) is not None:
        others = [new_names[name] for name in colocated_with(node_def) if name in new_names]
        if others:
            groups = [LOCATION_PREFIX + name.encode() for name in others]
            kept[COLOCATION] = pb.AttrValue(list={"s": groups})
    return {name: value.SerializeToString() for name, value in kept.items()}


def import_nodes(
    graph_def: Any,
    graph: Graph,
    prefix: str = "",
    input_map: Mapping[str, Any] | None = None,
    library: FunctionLibrary | None = None,
    strict: bool = False,
) -> dict[str, Node]:
    """Adds every node, and gives them by their old names. `NodeReader` explains `strict`."""
    versions.require_readable(graph_def.versions)
    reader = NodeReader(graph, graph_def.node, library or FunctionLibrary(graph_def), strict)
    reader.given = {parse_edge(key): value for key, value in (input_map or {}).items()}
    if unknown := [edge.node for edge in reader.given if edge.node not in reader.node_defs]:
        raise ValueError(f"`input_map` names inputs that were not found in the graph: {unknown}")
    new_names = _free_names(reader.node_defs, graph, prefix)
    with graph.all_or_nothing(), graph.setting(location=errors.user_location()):
        reader.read(reader.node_defs, new_names)
        _check_mapped_dtypes(reader)
    frames: dict[str, str] = {}
    for name, node in reader.nodes.items():
        node_def = reader.node_defs[name]
        node.device, node.annotations = node_def.device, _annotations(node_def, new_names)
        if (frame := node.attrs.get("frame_name")) is not None:
            if frame not in frames:
                frames[frame] = graph.unique_full_name(prefix + frame)
            node.attrs = {**node.attrs, "frame_name": frames[frame]}
    return reader.nodes


def _check_mapped_dtypes(reader: NodeReader) -> None:
    for edge, given in reader.given.items():
        outputs = reader.nodes[edge.node].outputs
        if edge.position >= len(outputs):
            raise ValueError(f"`input_map` names an output that {edge.node!r} does not have.")
        if not edge.is_control and given.dtype is not outputs[edge.position].dtype:
            raise ValueError(
                f"`input_map` gives a {given.dtype.name} tensor for {edge.node!r}, "
                f"which is {outputs[edge.position].dtype.name}."
            )


def _as_names(names: Any, parameter: str) -> list[str]:
    if isinstance(names, str | bytes) or not all(isinstance(n, str | bytes) for n in names):
        raise TypeError(f"`{parameter}` must hold strings, but is {names!r}.")
    return [name.decode() if isinstance(name, bytes) else name for name in names]


def _mapped_input(graph: Graph, key: str, value: Any) -> Any:
    if key.startswith("^"):
        element = graph.as_graph_element(value)
        return element if isinstance(element, Node) else element.op
    return graph.capture(convert(value))


def _element(name: str, nodes: Mapping[str, Node], mapped: Mapping[Edge, Any]) -> Any:
    edge = parse_edge(name)
    node = nodes.get(edge.node)
    if node is not None and ":" not in name:
        return node
    if node is None or edge.position >= len(node.outputs):
        raise ValueError(f"The return element {name!r} was not found in the graph.")
    return mapped.get(edge, node.outputs[edge.position])


def import_graph_def(
    graph_def: Any,
    input_map: Any = None,
    return_elements: Any = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Adds the nodes of a GraphDef to the default graph, under `name`.

    `input_map` puts existing tensors in place of some of its own. The result has the tensor or
    operation for each name in `return_elements`.
    """
    graph_def = parsing.adopt(pb.GraphDef, graph_def)
    if not isinstance(input_map, Mapping | None):
        raise TypeError(f"`input_map` must be a dictionary, not {input_map!r}.")
    keys = _as_names(list(input_map or ()), "input_map")
    wanted = None if return_elements is None else _as_names(return_elements, "return_elements")
    if producer_op_list is not None:
        graph_def = _without_newer_defaults(graph_def, producer_op_list)
    present = {node_def.name for node_def in graph_def.node}
    for node_def in graph_def.node:
        for other in colocated_with(node_def):
            if other not in present:
                raise ValueError(
                    f"Node {node_def.name!r} expects to be colocated with unknown node {other!r}"
                )
    graph = default_graph()
    with graph.as_default(), name_scope("import" if name is None else name) as prefix:
        with name_scope("_inputs"):
            pairs = zip(keys, (input_map or {}).values(), strict=True)
            mapped = {key: _mapped_input(graph, key, value) for key, value in pairs}
        with graph.all_or_nothing():
            nodes = import_nodes(graph_def, graph, prefix, mapped, strict=True)
            by_edge = {parse_edge(key): value for key, value in mapped.items()}
            return None if wanted is None else [_element(each, nodes, by_edge) for each in wanted]


def _without_newer_defaults(graph_def: Any, producer_op_list: Any) -> Any:
    """Drops the attributes that we do not know, where they have their producer's default."""
    result = pb.GraphDef()
    result.CopyFrom(graph_def)
    definitions = {op.name: op for op in parsing.adopt(pb.OpList, producer_op_list).op}
    for node_def in result.node:
        op = registry.find(node_def.op)
        if op is None or op.name not in definitions:
            continue
        for attr in definitions[op.name].attr:
            is_new = attr.name not in op.signature.attrs and attr.HasField("default_value")
            if is_new and node_def.attr.get(attr.name) == attr.default_value:
                del node_def.attr[attr.name]
    return result
