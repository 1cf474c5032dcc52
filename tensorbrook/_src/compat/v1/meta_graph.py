"""Adding a MetaGraphDef, with its collections and its Saver, to a graph."""

from __future__ import annotations

import os
from typing import Any

from tensorbrook._src.compat.text import as_bytes
from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.compat.v1.graph_building import scoped_name
from tensorbrook._src.compat.v1.meta_graph_export import VARIABLE_KEYS
from tensorbrook._src.compat.v1.queue_runners import QueueRunner
from tensorbrook._src.compat.v1.saver import Saver
from tensorbrook._src.compat.v1.variables import VariableV1, variables_by_node
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.formats import gfile
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.saving.graphs import files
from tensorbrook._src.saving.graphs.importing import import_nodes
from tensorbrook._src.saving.graphs.library import FunctionLibrary

# Their items name nodes, and stay serialized here, so they cannot follow those into a scope.
_OPAQUE_KEYS = GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT


def _variable(graph: Graph, data: bytes, scope: str) -> Any:
    """The same object, in whichever collections it is."""
    proto = parsing.parse_binary(pb.VariableDef, data, "A meta graph's variable")
    node = graph.get_tensor_by_name(scoped_name(proto.variable_name, scope)).op
    return variables_by_node(graph).get(node) or VariableV1.from_proto(proto, scope)


def _items(graph: Graph, key: str, collection: Any, scope: str) -> list[Any]:
    kind = collection.WhichOneof("kind")
    values = [] if kind is None else list(getattr(collection, kind).value)
    if kind == "node_list":
        return [graph.as_graph_element(scoped_name(name, scope)) for name in values]
    if kind == "bytes_list" and key in VARIABLE_KEYS:
        return [_variable(graph, data, scope) for data in values]
    if kind == "bytes_list" and key == GraphKeys.SAVERS:
        protos = (
            parsing.parse_binary(pb.SaverDef, data, "A meta graph's saver") for data in values
        )
        return [Saver.from_proto(proto, scope) for proto in protos]
    if kind == "bytes_list" and key == GraphKeys.QUEUE_RUNNERS:
        protos = (parsing.parse_binary(pb.QueueRunnerDef, x, "A queue runner") for x in values)
        return [QueueRunner.from_proto(proto, scope) for proto in protos]
    return [] if scope and key in _OPAQUE_KEYS else values


def import_into(
    graph: Graph,
    meta_graph: Any,
    import_scope: str | None = None,
    clear_devices: bool = False,
    input_map: Any = None,
    guard: Any = None,
) -> tuple[Saver | None, str]:
    """Adds a meta graph's nodes and collections. Returns its Saver, and the scope that they got.

    guard: sees each node, as the `adjust` of a FunctionLibrary does.
    """

    def adjust(node_def: Any, attrs: dict[str, Any]) -> None:
        if guard is not None:
            guard(node_def, attrs)
        if attrs.get("shared_name"):  # Or two imports of one model would share their variables.
            attrs["shared_name"] = as_bytes(scope) + as_bytes(attrs["shared_name"])

    with graph.as_default():
        scope = graph.unique_name(import_scope.rstrip("/")) + "/" if import_scope else graph.scope
        mapped = {key: graph.capture(convert(value)) for key, value in (input_map or {}).items()}
        library = FunctionLibrary(meta_graph.graph_def, adjust)
        nodes = import_nodes(meta_graph.graph_def, graph, scope, mapped, library)
        if clear_devices:
            for node in nodes.values():
                node.device = ""
        for key, collection in sorted(meta_graph.collection_def.items()):
            graph.get_collection_ref(key).extend(_items(graph, key, collection, scope))
        if meta_graph.HasField("saver_def"):
            return Saver.from_proto(meta_graph.saver_def, scope), scope
        variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, scope or None)
        by_name = {each.op.name.removeprefix(scope): each for each in variables}
        return (Saver(by_name) if by_name else None), scope


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    **kwargs: Any,
) -> Saver | None:
    """Adds a saved graph to the default one, and gives the Saver for its variables, if any."""
    if current_graph() is None and "graph" not in kwargs:
        raise RuntimeError("A meta graph needs a graph to go into: build inside a tf.Graph.")
    if isinstance(meta_graph_or_file, str | bytes | os.PathLike):
        if not gfile.exists(meta_graph_or_file):
            raise OSError(f"File does not exist. Received: {meta_graph_or_file!r}.")
        meta_graph = files.read_message(pb.MetaGraphDef, meta_graph_or_file)
    else:
        meta_graph = parsing.adopt(pb.MetaGraphDef, meta_graph_or_file)
    graph = kwargs.pop("graph", None) or default_graph()
    return import_into(graph, meta_graph, import_scope, clear_devices, **kwargs)[0]
