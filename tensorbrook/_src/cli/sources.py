"""Recognises what a path holds: a SavedModel, a graph or a checkpoint."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.checkpoints import reader, sorted_table
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.saving.checkpoints.state_file import latest_checkpoint
from tensorbrook._src.saving.graphs.files import read_graph_def
from tensorbrook._src.saving.models import files
from tensorbrook._src.saving.models.meta_graphs import public_signatures

SAVED_MODEL, GRAPH, CHECKPOINT = "SavedModel", "graph", "checkpoint"
PLACEHOLDERS = ("Placeholder", "PlaceholderV2")

# Files that stand for the folder that they are in.
_MAIN_FILES = ("saved_model.pb", "saved_model.pbtxt", "checkpoint")
_BUNDLE_SUFFIX = re.compile(r"\.(index|data-\d+-of-\d+)$")


class Source(NamedTuple):
    kind: str
    path: str
    meta_graphs: Sequence[Any] = ()
    checkpoint: str | None = None

    def meta_graph(self, tags: Sequence[str] | None) -> Any:
        """The graph with these tags. Without tags it is the only one, or the one for serving."""
        if not self.meta_graphs:
            raise ValueError(f"{self.path} is a checkpoint: it holds weights, but no graph")
        if tags is None and len(self.meta_graphs) == 1:
            return self.meta_graphs[0]
        available = [sorted(graph.meta_info_def.tags) for graph in self.meta_graphs]
        wanted = sorted(tags or ["serve"])
        if wanted not in available:
            choices = " or ".join(",".join(each) or "(none)" for each in available)
            raise ValueError(f"no graph has the tags {','.join(wanted)}; --tags can be {choices}")
        return self.meta_graphs[available.index(wanted)]


def signature_name(meta_graph: Any, wanted: str | None) -> str:
    """The signature that is asked for, or else the default one or the only one."""
    names = list(public_signatures(meta_graph))
    if not names:
        raise ValueError("the model has no signatures")
    name = wanted or (names[0] if len(names) == 1 else "serving_default")
    if name not in names:
        raise ValueError(f"there is no signature {name!r}; --signature can be {', '.join(names)}")
    return name


def node_of(edge: str) -> str:
    """The name of the node that an input of a NodeDef comes from."""
    return edge.removeprefix("^").partition(":")[0]


def final_nodes(graph_def: Any) -> list[str]:
    """The nodes whose results nothing reads, which are likely to be a bare graph's outputs."""
    used = {node_of(edge) for node in graph_def.node for edge in node.input}
    return [
        node.name
        for node in graph_def.node
        if node.name not in used and any(not edge.startswith("^") for edge in node.input)
    ]


def _in_folder(folder: str) -> Source:
    if files.contains_saved_model(folder):
        export = files.read_saved_model(folder)
        variables = export.variables if reader.checkpoint_exists(export.variables) else None
        return Source(SAVED_MODEL, folder, export.proto.meta_graphs, variables)
    if latest := latest_checkpoint(folder):
        return Source(CHECKPOINT, latest, checkpoint=latest)
    names = gfile.listdir(folder)
    indexes = [name for name in names if name.endswith(".index")]
    if len(indexes) == 1:
        return recognise(gfile.join(folder, indexes[0]))
    held = ", ".join(indexes or names[:5]) or "nothing"
    raise ValueError(
        f"{folder} has no saved_model.pb and no checkpoint file; give one of its entries ({held})"
    )


def _is_table(path: str) -> bool:
    """Whether a file ends as a V1 checkpoint does."""
    with filesystems.translated_errors(path), filesystems.open_file(path) as file:
        file.seek(max(gfile.stat(path).length - len(sorted_table.MAGIC), 0))
        return file.read() == sorted_table.MAGIC


def recognise(path: str) -> Source:
    if gfile.isdir(path):
        return _in_folder(path)
    is_file, prefix = gfile.exists(path), _BUNDLE_SUFFIX.sub("", path)
    if is_file and os.path.basename(path) in _MAIN_FILES and not _is_table(path):
        return _in_folder(os.path.dirname(path) or ".")
    if is_file and path.endswith(".meta"):
        meta_graph = parsing.parse_binary(pb.MetaGraphDef, filesystems.read_bytes(path), path)
        return Source(GRAPH, path, [meta_graph])
    if is_file and prefix == path and not _is_table(path):
        graph_def = read_graph_def(path)
        if not graph_def.node:
            raise ValueError(f"{path} is not a SavedModel, a graph or a checkpoint")
        return Source(GRAPH, path, [pb.MetaGraphDef(graph_def=graph_def)])
    if not reader.checkpoint_exists(prefix):
        raise ValueError(f"there is no SavedModel, graph or checkpoint at {path}")
    return Source(CHECKPOINT, prefix, checkpoint=prefix)
