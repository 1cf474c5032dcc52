"""Hashes that tell one SavedModel, or one part of it, from another."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import uuid
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems, staging
from tensorbrook._src.formats.checkpoints.bundle import index_path
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.saving.models import constants, files


@dataclasses.dataclass
class Fingerprint:
    """The hashes that were stored with a SavedModel. Only those of one writer are comparable."""

    saved_model_checksum: int | None = None
    graph_def_program_hash: int | None = None
    signature_def_hash: int | None = None
    saved_object_graph_hash: int | None = None
    checkpoint_hash: int | None = None
    version: Any = dataclasses.field(default=None, compare=False)

    @classmethod
    def from_proto(cls, proto: Any) -> Fingerprint:
        if isinstance(proto, bytes):
            proto = parsing.parse_binary(pb.FingerprintDef, proto, "The fingerprint")
        try:
            return cls(*(getattr(proto, field.name) for field in dataclasses.fields(cls)))
        except AttributeError:
            raise ValueError(f"Expected a FingerprintDef, not {type(proto).__name__}.") from None

    def singleprint(self) -> str:
        """The hashes of the program, signatures, objects and checkpoint, as one text."""
        hashes = [getattr(self, field.name) for field in dataclasses.fields(self)[1:5]]
        if None in hashes:
            raise ValueError(f"Some of the hashes are missing from {self}.")
        return "/".join(map(str, hashes))


def read_fingerprint(export_dir: filesystems.Path) -> Fingerprint:
    """The fingerprint that was stored with a SavedModel."""
    folder = staging.current_folder(filesystems.as_text(export_dir))
    path = os.path.join(folder, constants.FINGERPRINT_FILENAME)
    try:
        data = filesystems.read_bytes(path)
    except errors.NotFoundError as error:
        raise FileNotFoundError(error.message) from None
    return Fingerprint.from_proto(parsing.parse_binary(pb.FingerprintDef, data, path))


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8])


def write_fingerprint(folder: str, saved_model: bytes, meta_graph: Any) -> None:
    """For a folder that has its other files already."""
    signatures = pb.MetaGraphDef(signature_def=meta_graph.signature_def)
    program, signature, objects = (
        _hash(part.SerializeToString(deterministic=True))
        for part in (meta_graph.graph_def, signatures, meta_graph.object_graph_def)
    )
    fingerprint = pb.FingerprintDef(
        saved_model_checksum=_hash(saved_model),
        graph_def_program_hash=program,
        signature_def_hash=signature,
        saved_object_graph_hash=objects,
        # The index has a checksum of each tensor.
        checkpoint_hash=_hash(filesystems.read_bytes(index_path(files.variables_prefix(folder)))),
        version={"producer": 1},
        uuid=str(uuid.uuid4().int),
    )
    path = os.path.join(folder, constants.FINGERPRINT_FILENAME)
    filesystems.write_bytes(path, fingerprint.SerializeToString())
