"""A graph with its collections and its Saver, as a MetaGraphDef."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbrook._src.compat.text import as_bytes
from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.compat.v1.saver import Saver
from tensorbrook._src.compat.v1.variables import VariableV1, scoped_name, variables_by_node
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.saving.graphs import exporting, files
from tensorbrook._src.saving.graphs.importing import import_nodes
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.version import TENSORFLOW_VERSION

# TensorFlow reads the items of these collections as VariableDefs.
_VARIABLE_KEYS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)
# Their items name nodes, and stay serialized here, so they cannot follow those into a scope.
_OPAQUE_KEYS = GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT, GraphKeys.QUEUE_RUNNERS


def _collection_def(key: str, items: list[Any]) -> Any:
    """None for a collection of things that a file cannot hold."""

    def all_are(kind: Any) -> bool:
        return all(isinstance(item, kind) for item in items)

    if key in (*_VARIABLE_KEYS, GraphKeys.SAVERS) and all(hasattr(x, "to_proto") for x in items):
        kind, values = "bytes_list", [item.to_proto().SerializeToString() for item in items]
    elif all(hasattr(item, "graph") and hasattr(item, "name") for item in items):
        kind, values = "node_list", [item.name for item in items]
    elif all_are(str | bytes):
        kind, values = "bytes_list", list(map(as_bytes, items))
    elif all_are(int | np.integer):
        kind, values = "int64_list", list(map(int, items))
    elif all_are(float | np.floating):
        kind, values = "float_list", list(map(float, items))
    elif all(hasattr(item, "type_url") for item in items):
        kind, values = "any_list", [{"type_url": x.type_url, "value": x.value} for x in items]
    else:
        return None
    return pb.CollectionDef(**{kind: {"value": values}})


def _strip_default_attrs(meta_graph: Any) -> None:
    defaults = {
        op.name: [attr for attr in op.attr if attr.HasField("default_value")]
        for op in meta_graph.meta_info_def.stripped_op_list.op
    }
    for node in _all_nodes(meta_graph.graph_def):
        for attr in defaults.get(node.op, ()):
            if node.attr.get(attr.name) == attr.default_value:
                del node.attr[attr.name]
    meta_graph.meta_info_def.stripped_default_attrs = True


def _all_nodes(graph_def: Any) -> Iterable[Any]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def _drop_other_savers(meta_graph: Any) -> None:
    own = os.path.dirname(meta_graph.saver_def.restore_op_name)
    nodes = meta_graph.graph_def.node
    scopes = {os.path.dirname(node.name) for node in nodes if node.op in ("SaveV2", "SaveSlices")}
    others = tuple(f"{scope}/" for scope in scopes - {own, ""})
    for position in reversed(range(len(nodes))):
        if nodes[position].name.startswith(others):
            del nodes[position]
    meta_graph.collection_def.pop(GraphKeys.SAVERS, None)


def export_meta_graph(
    filename: Any = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> Any:
    """The MetaGraphDef of a graph, which is also written to `filename` if that is given."""
    if export_scope or save_debug_info or kwargs:
        raise NotImplementedError("A meta graph is exported whole, and without debug information.")
    if current_graph() is None and graph is None:
        raise RuntimeError("There is no graph to export when executing eagerly: pass `graph`.")
    graph = graph or default_graph()
    meta_graph = pb.MetaGraphDef()
    given = graph.as_graph_def(add_shapes=True) if graph_def is None else graph_def
    meta_graph.graph_def.CopyFrom(parsing.adopt(pb.GraphDef, given))
    if saver_def is not None:
        meta_graph.saver_def.CopyFrom(parsing.adopt(pb.SaverDef, saver_def))
    info = meta_graph.meta_info_def
    if meta_info_def is not None:
        info.CopyFrom(parsing.adopt(type(info), meta_info_def))
    info.tensorflow_version = TENSORFLOW_VERSION
    info.stripped_op_list.CopyFrom(exporting.stripped_op_list(meta_graph.graph_def))
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        items = graph.get_collection(key)
        if items and (collection := _collection_def(key, items)) is not None:
            meta_graph.collection_def[key].CopyFrom(collection)
    if clear_devices:
        for node in _all_nodes(meta_graph.graph_def):
            node.device = ""
    if clear_extraneous_savers:
        _drop_other_savers(meta_graph)
    if strip_default_attrs:
        _strip_default_attrs(meta_graph)
    if filename:
        files.write_graph(meta_graph, *os.path.split(filesystems.as_text(filename)), as_text)
    return meta_graph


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
    if kind == "bytes_list" and key in _VARIABLE_KEYS:
        return [_variable(graph, data, scope) for data in values]
    if kind == "bytes_list" and key == GraphKeys.SAVERS:
        protos = (
            parsing.parse_binary(pb.SaverDef, data, "A meta graph's saver") for data in values
        )
        return [Saver.from_proto(proto, scope) for proto in protos]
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
