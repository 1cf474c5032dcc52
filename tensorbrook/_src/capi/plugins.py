"""The ops that there are, and the plug-ins that add more."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorbrook._src.capi import memory, op_defs
from tensorbrook._src.capi.boundary import CData, Handle, c, export
from tensorbrook._src.core import registry
from tensorbrook._src.extension import loading
from tensorbrook._src.formats.protos.messages import pb


def _op_list(names: Iterable[str]) -> Any:
    return pb.OpList(op=[op_defs.op_def_of(getattr(registry.ops, name)) for name in sorted(names)])


class Library(Handle, deleter="TF_DeleteLibraryHandle"):
    def __init__(self, path: str) -> None:
        names = registry.OPS.names_from(loading.load_once(path))
        self.op_list = c.ffi.gc(memory.new_buffer(_op_list(names)), c.lib.TF_DeleteBuffer)


@export
def TF_GetAllOpList() -> CData:
    return memory.new_buffer(_op_list(registry.all_ops()))


@export
def TF_OpIsStateful(op_type: str) -> bool:
    return bool(op_defs.FunctionTable().op_def(op_type).is_stateful)


@export
def TF_LoadLibrary(path: str) -> Library:
    return Library(path)


@export
def TF_GetOpList(library: Library) -> dict[str, Any]:
    buffer = library.op_list
    return {"data": buffer.data, "length": buffer.length, "data_deallocator": c.ffi.NULL}


@export
def TF_RegisterFilesystemPlugin(path: str) -> None:
    loading.register_filesystem_plugin(path)
