"""SavedModels that are written from a session and loaded into one."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from tensorbrook._src.compat.session import Session
from tensorbrook._src.compat.v1.assignment import local_variables_initializer, tables_initializer
from tensorbrook._src.compat.v1.collections import GraphKeys, get_collection
from tensorbrook._src.compat.v1.meta_graph import import_into
from tensorbrook._src.compat.v1.saver import Saver
from tensorbrook._src.compat.v1.signature_defs import predict_signature_def
from tensorbrook._src.core import dtypes
from tensorbrook._src.formats import filesystems, gfile, staging
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.library.flow.scopes import group
from tensorbrook._src.saving.models import constants, files, meta_graphs, sandbox
from tensorbrook._src.saving.models.options import LoadOptions


def load(
    sess: Session, tags: Any, export_dir: Any, import_scope: str | None = None, **saver_kwargs: Any
) -> Any:
    """Adds a SavedModel's graph to a session's, and restores it. Returns its MetaGraphDef.

    The model may write files or call Python only if the keyword `options`, a LoadOptions, says so.
    """
    export = files.read_saved_model(export_dir)
    meta_graph = export.meta_graph(tags)
    guard = sandbox.guard(saver_kwargs.pop("options", None) or LoadOptions())
    saver, scope = import_into(sess.graph, meta_graph, import_scope, guard=guard, **saver_kwargs)
    if saver is not None:
        saver.restore(sess, export.variables)
    if (init_op := meta_graphs.init_op_name(meta_graph)) is not None:
        assets = meta_graphs.asset_feeds(export, meta_graph)
        sess.run(scope + init_op, {scope + key: os.fsencode(path) for key, path in assets.items()})
    return meta_graph


def main_op() -> Any:
    """An operation that initializes the local variables and the tables."""
    return group(local_variables_initializer(), tables_initializer())


def main_op_with_restore(restore_op_name: Any) -> Any:
    """An operation that runs `main_op` and a Saver's restore op."""
    return group(main_op(), default_graph().as_graph_element(restore_op_name))


def _checked(key: str, signature: Any) -> Any:
    if key in (constants.INIT_OP_SIGNATURE_KEY, constants.TRAIN_OP_SIGNATURE_KEY):
        raise KeyError(f"The signature key {key!r} is reserved.")
    signature = parsing.adopt(pb.SignatureDef, signature)
    for info in (*signature.inputs.values(), *signature.outputs.values()):
        if not info.HasField("composite_tensor") and not (
            info.WhichOneof("encoding") and info.dtype
        ):
            raise AssertionError(f"Each tensor of the signature {key!r} needs a name and a dtype.")
    return signature


class SavedModelBuilder:
    """Collects meta graphs that share their variables. The model exists once `save` has run."""

    def __init__(self, export_dir: Any) -> None:
        self._folder = filesystems.as_text(export_dir)
        if gfile.exists(self._folder) and gfile.listdir(self._folder):
            raise AssertionError(
                f"Export directory already exists, and isn't empty: {self._folder}"
            )
        gfile.makedirs(self._folder)
        self._proto = pb.SavedModel(saved_model_schema_version=constants.SAVED_MODEL_SCHEMA_VERSION)
        # By its path: the name of each asset's copy.
        self._assets: dict[str, str] = {}

    def _asset_def(self, tensor: Any) -> Any:
        is_constant = isinstance(tensor, SymbolicTensor) and tensor.op.type == "Const"
        if not is_constant or tensor.dtype is not dtypes.string or tensor._dims != ():
            raise TypeError(f"An asset must be a constant that holds one path, not {tensor!r}.")
        path = os.fsdecode(tensor.op.attrs["value"].item())
        if path not in self._assets:
            base = os.path.basename(path)
            names = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(1)))
            self._assets[path] = next(name for name in names if name not in self._assets.values())
        return pb.AssetFileDef(tensor_info={"name": tensor.name}, filename=self._assets[path])

    def _add(
        self,
        saver: Saver,
        tags: Iterable[str],
        signatures: Mapping[str, Any] | None,
        assets: Any,
        init_op: Any,
        **options: bool,
    ) -> Any:
        """A MetaGraphDef of the default graph."""
        if init_op is not None and not isinstance(init_op, Node):
            raise TypeError(f"The main op must be an operation, not {init_op!r}.")
        meta_graph = saver.export_meta_graph(**options)  # type: ignore[arg-type]
        meta_graph.meta_info_def.tags.extend(tags)
        for key, signature in (signatures or {}).items():
            meta_graph.signature_def[key].CopyFrom(_checked(key, signature))
        collections = meta_graph.collection_def
        if assets:  # Those of a model that was loaded into this graph are out of date.
            collections.pop(constants.ASSETS_KEY, None)
        for tensor in assets or ():
            collections[constants.ASSETS_KEY].any_list.value.add().Pack(self._asset_def(tensor))
        if init_op is not None:
            collections.pop(constants.LEGACY_INIT_OP_KEY, None)
            collections[constants.MAIN_OP_KEY].node_list.value[:] = [init_op.name]
        return meta_graph

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Any = None,
        legacy_init_op: Any = None,
        clear_devices: bool = False,
        main_op: Any = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Adds the first meta graph, and writes the session's variables."""
        if self._proto.meta_graphs:
            raise AssertionError(
                "The variables are already saved: use add_meta_graph for the rest."
            )
        options = {"clear_devices": clear_devices, "strip_default_attrs": strip_default_attrs}
        with sess.graph.as_default():
            saver = saver or Saver(sharded=True, allow_empty=True)
            init_op = main_op or legacy_init_op
            added = self._add(saver, tags, signature_def_map, assets_collection, init_op, **options)
        prefix = files.variables_prefix(self._folder)
        gfile.makedirs(os.path.dirname(prefix))
        saver.save(sess, prefix, write_meta_graph=False, write_state=False)
        self._proto.meta_graphs.append(added)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Any = None,
        legacy_init_op: Any = None,
        clear_devices: bool = False,
        main_op: Any = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Adds the default graph, which shares the variables that were written."""
        if not self._proto.meta_graphs:
            raise AssertionError("Call add_meta_graph_and_variables first.")
        options = {"clear_devices": clear_devices, "strip_default_attrs": strip_default_attrs}
        saver, init_op = saver or Saver(sharded=True, allow_empty=True), main_op or legacy_init_op
        added = self._add(saver, tags, signature_def_map, assets_collection, init_op, **options)
        self._proto.meta_graphs.append(added)

    def save(
        self,
        as_text: bool = False,
        experimental_image_format: bool = False,
        experimental_image_writer_options: Any = None,
    ) -> bytes:
        """Writes the assets and then the main file, whose path it returns."""
        if experimental_image_format or experimental_image_writer_options:
            raise NotImplementedError("A SavedModel cannot be written in the chunked format.")
        name = (
            constants.SAVED_MODEL_FILENAME_PBTXT if as_text else constants.SAVED_MODEL_FILENAME_PB
        )
        with staging.replacing_folder(self._folder, name, ()) as staged:
            assets = os.path.join(staged, constants.ASSETS_DIRECTORY)
            for source, filename in self._assets.items():
                gfile.makedirs(assets)
                gfile.copy(source, os.path.join(assets, filename))
            files.write_saved_model(staged, self._proto, as_text)
        return os.fsencode(os.path.join(self._folder, name))


def simple_save(
    session: Session,
    export_dir: Any,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Any = None,
) -> None:
    """Writes a SavedModel for serving, with one signature."""
    builder = SavedModelBuilder(export_dir)
    with session.graph.as_default():
        builder.add_meta_graph_and_variables(
            session,
            [constants.SERVING],
            {constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: predict_signature_def(inputs, outputs)},
            get_collection(GraphKeys.ASSET_FILEPATHS),
            main_op=legacy_init_op,
            clear_devices=True,
        )
    builder.save()
