"""tf.saved_model.save."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.saving.checkpoints.object_graph import ObjectGraph
from tensorbrook._src.saving.models import constants, discovery, files, fingerprints
from tensorbrook._src.saving.models.options import SaveOptions
from tensorbrook._src.saving.models.signatures import ATTRIBUTE, signatures_of
from tensorbrook._src.saving.models.write_objects import MetaGraphWriter
from tensorbrook._src.state.trackable import Trackable


def _copy(source: str, target: str) -> None:
    if not gfile.isdir(source):
        gfile.copy(source, target)
        return
    gfile.makedirs(target)
    for name in gfile.listdir(source):
        _copy(os.path.join(source, name), os.path.join(target, name))


def _copy_assets(names: Mapping[str, str], folder: str) -> None:
    assets = os.path.join(folder, constants.ASSETS_DIRECTORY)
    gfile.makedirs(assets)
    for source, name in names.items():
        _copy(source, os.path.join(assets, name))


def _object_graph(obj: Any, signatures: Any) -> ObjectGraph:
    cache: dict[Any, Any] = {}
    root = discovery.as_node(obj)
    top = discovery.children_of(root, cache)
    if signatures is None and discovery.is_function(obj):
        top[ATTRIBUTE] = signatures_of({"": obj}, None)
    else:
        top[ATTRIBUTE] = signatures_of(top, signatures)
    return ObjectGraph(
        root, lambda node: top if node is root else discovery.children_of(node, cache)
    )


def save(
    obj: Any,
    export_dir: filesystems.Path,
    signatures: Any = None,
    options: SaveOptions | None = None,
) -> None:
    """Writes an object to a folder, with the variables, assets and traced functions that it holds.

    `signatures` is what a server may call: a tf.function with an input signature, a concrete
    function, or a dictionary of them. An export that is in the folder already is replaced at once.
    """
    export(obj, export_dir, signatures, options)


def export(
    obj: Any, export_dir: filesystems.Path, signatures: Any, options: SaveOptions | None
) -> ObjectGraph:
    """`save`, which also gives the objects that were saved."""
    if current_graph() is not None:
        raise AssertionError(
            "tf.saved_model.save cannot be called inside a tf.function or a graph. Call it eagerly."
        )
    if not isinstance(obj, Trackable) and not discovery.is_function(obj):
        raise ValueError(
            f"Only a trackable object, like a tf.Module, can be saved, not {type(obj).__name__}."
        )
    with context.scoped(recorders=(), distribution=context.EXPORTING):
        graph = _object_graph(obj, signatures)
        saved_model = pb.SavedModel(saved_model_schema_version=constants.SAVED_MODEL_SCHEMA_VERSION)
        meta_graph = saved_model.meta_graphs.add()
        writer = MetaGraphWriter(graph, options or SaveOptions(), meta_graph)
        writer.write(graph.objects[graph.children[0][ATTRIBUTE]])
        with files.replacing_export(export_dir) as staged:
            graph.write(files.variables_prefix(staged))
            _copy_assets(writer.assets, staged)
            content = files.write_saved_model(staged, saved_model)
            fingerprints.write_fingerprint(staged, content, meta_graph)
    return graph
