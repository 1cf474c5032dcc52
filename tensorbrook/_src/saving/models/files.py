"""The folder of a SavedModel."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, NamedTuple

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems, gfile, staging
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.saving.models import checksum, constants

_BINARY, _TEXT = constants.SAVED_MODEL_FILENAME_PB, constants.SAVED_MODEL_FILENAME_PBTXT
_VARIABLES = os.path.join(constants.VARIABLES_DIRECTORY, constants.VARIABLES_FILENAME)
# What an earlier export may have left that would not fit a new one.
_OBSOLETE = (_BINARY, _TEXT, constants.FINGERPRINT_FILENAME, "keras_metadata.pb", f"{_VARIABLES}.*")
_FOLDERS_SEARCHED = 20


def variables_prefix(folder: str) -> str:
    return os.path.join(folder, _VARIABLES)


class Export(NamedTuple):
    """A SavedModel whose message has been read from `path`."""

    folder: str
    path: str
    proto: Any

    @property
    def variables(self) -> str:
        """The prefix of its checkpoint."""
        return variables_prefix(self.folder)

    def damaged(self, reason: object) -> errors.DataLossError:
        return damaged(self.path, reason)

    def asset_path(self, filename: str) -> str:
        parts = re.split(r"[/\\]", filename)
        is_absolute = not parts[0] or re.fullmatch("[A-Za-z]:", parts[0]) or "://" in filename
        if is_absolute or os.pardir in parts or "\0" in filename:
            raise self.damaged(f"the asset {filename!r} is outside the model's folder")
        return os.path.join(self.folder, constants.ASSETS_DIRECTORY, filename)

    def meta_graph(self, tags: Any = None) -> Any:
        """The MetaGraphDef with exactly these tags, or for None the only one."""
        graphs = self.proto.meta_graphs
        available = [sorted(graph.meta_info_def.tags) for graph in graphs]
        if tags is None:
            if len(graphs) > 1:
                raise ValueError(
                    f"{self.path} holds several graphs. Pass `tags`, one of {available}."
                )
            return graphs[0]
        wanted = sorted({tags} if isinstance(tags, str) else set(tags))
        if wanted not in available:
            raise RuntimeError(
                f"MetaGraphDef associated with tags {wanted} could not be found in {self.path}, "
                f"whose graphs have the tags {available}."
            )
        return graphs[available.index(wanted)]


def _message_path(folder: str) -> str | None:
    return next(filter(gfile.exists, (os.path.join(folder, n) for n in (_BINARY, _TEXT))), None)


def contains_saved_model(export_dir: filesystems.Path) -> bool:
    """Whether a folder has the main file of a SavedModel."""
    return _message_path(staging.current_folder(filesystems.as_text(export_dir))) is not None


def exported_variables(path: str) -> str | None:
    """The prefix of the variables of the SavedModel in this folder, if it is such a folder."""
    is_export = gfile.isdir(path) and contains_saved_model(path)
    return variables_prefix(staging.current_folder(path)) if is_export else None


def _advice(path: str) -> str:
    """For a path that is no SavedModel's folder."""
    name = os.path.basename(path)
    if name in (_BINARY, _TEXT):
        return ". Give the folder that holds that file."
    if name.endswith((".keras", ".h5", ".hdf5")):
        return ". That is a file of Keras's, which keras.models.load_model reads."
    if not gfile.isdir(path):
        return ". That is a file, and a SavedModel is a folder." * gfile.exists(path)
    inside = (os.path.join(path, each) for each in gfile.listdir(path)[:_FOLDERS_SEARCHED])
    found = [each for each in inside if _message_path(each)]
    return f". There is one in {' and in '.join(found[:3])}." * bool(found)


def read_saved_model(export_dir: filesystems.Path) -> Export:
    folder = staging.current_folder(filesystems.as_text(export_dir))
    path = _message_path(folder)
    if path is None:
        raise OSError(
            f"SavedModel file does not exist at: {os.path.join(folder, f'{{{_TEXT}|{_BINARY}}}')}"
            + _advice(folder)
        )
    if (size := gfile.stat(path).length) > parsing.MAX_BYTES:
        message = f"{path} has {size} bytes, and the limit is {parsing.MAX_BYTES}"
        raise errors.DataLossError(None, None, message)
    data = filesystems.read_bytes(path)
    if path.endswith(_TEXT):
        proto = parsing.parse_text(pb.SavedModel, data, path)
    else:
        checksum.verify(data, path)
        proto = parsing.parse_binary(pb.SavedModel, data, path)
    export = Export(folder, path, proto)
    if not proto.meta_graphs:
        raise export.damaged("it holds no graph")
    return export


def replacing_export(
    export_dir: filesystems.Path, as_text: bool = False
) -> contextlib.AbstractContextManager[str]:
    """A folder to write a whole export to. It takes effect at once, when the block ends."""
    commit = _TEXT if as_text else _BINARY
    return staging.replacing_folder(filesystems.as_text(export_dir), commit, _OBSOLETE)


def write_saved_model(folder: str, proto: Any, as_text: bool = False) -> bytes:
    """Writes the main file to the folder that `replacing_export` gave, and returns its content."""
    from google.protobuf.message import EncodeError

    try:
        data = checksum.seal(proto.SerializeToString(deterministic=True))
    except EncodeError:
        data = None
    if data is None or len(data) > parsing.MAX_BYTES:
        raise ValueError(
            "A SavedModel's graph cannot exceed 2 GB. Keep large tensors in variables."
        )
    if as_text:
        data = parsing.to_text(proto).encode()
    filesystems.write_bytes(os.path.join(folder, _TEXT if as_text else _BINARY), data)
    return data
