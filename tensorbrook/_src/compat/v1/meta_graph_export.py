"""A graph with its collections and its Saver, as a MetaGraphDef."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbrook._src.compat.text import as_bytes
from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.saving.graphs import exporting, files
from tensorbrook._src.version import TENSORFLOW_VERSION

# TensorFlow reads the items of these collections as VariableDefs.
VARIABLE_KEYS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)


def _collection_def(key: str, items: list[Any]) -> Any:
    """None for a collection of things that a file cannot hold."""

    def all_are(kind: Any) -> bool:
        return all(isinstance(item, kind) for item in items)

    has_protos = key in (*VARIABLE_KEYS, GraphKeys.SAVERS, GraphKeys.QUEUE_RUNNERS)
    if has_protos and all(hasattr(x, "to_proto") for x in items):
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
