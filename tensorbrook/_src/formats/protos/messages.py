"""`pb.GraphDef` and the like: real message classes, built on first use.

They live in a descriptor pool of their own, because the default pool refuses a second
`tensorflow.GraphDef` once TensorFlow or a Serving client has been imported.
"""

from __future__ import annotations

import copyreg
import functools
import threading
from typing import Any

from tensorbrook._src.formats.protos import notation, schema_files, schema_graphs, schema_sessions

# By the module of TensorFlow that offers them, relative to `tensorflow`.
SCHEMAS = schema_graphs.MODULES | schema_files.MODULES | schema_sessions.MODULES
_PACKAGE = "tensorflow"
_BUILDING = threading.Lock()


def _unpickle(name: str, data: bytes) -> Any:
    return functools.reduce(getattr, name.split("."), pb).FromString(data)


def _pickle(message: Any) -> tuple[Any, ...]:
    name = message.DESCRIPTOR.full_name.removeprefix(f"{_PACKAGE}.")
    return _unpickle, (name, message.SerializeToString())


def _message_class(descriptor: Any) -> Any:
    from google.protobuf import message_factory

    message_class = message_factory.GetMessageClass(descriptor)
    copyreg.pickle(message_class, _pickle)
    for nested in descriptor.nested_types:
        setattr(message_class, nested.name, _message_class(nested))
    return message_class


@functools.cache
def _build() -> dict[str, Any]:
    from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, wrappers_pb2
    from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

    pool = descriptor_pool.DescriptorPool()
    file = descriptor_pb2.FileDescriptorProto(name=__name__, package=_PACKAGE, syntax="proto3")
    for well_known in (any_pb2.DESCRIPTOR, wrappers_pb2.DESCRIPTOR):
        pool.AddSerializedFile(well_known.serialized_pb)
        file.dependency.append(well_known.name)
    notation.describe(file, notation.declarations(";".join(SCHEMAS.values())))
    built = pool.AddSerializedFile(file.SerializeToString())
    names = {name: _message_class(each) for name, each in built.message_types_by_name.items()}
    for name, enum in built.enum_types_by_name.items():
        names[name] = EnumTypeWrapper(enum)
        names |= {value.name: value.number for value in enum.values}
    return names


class _Messages:
    """Every top-level message, enum and enum value, as an attribute."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            with _BUILDING:
                vars(self).update(_build())
        return object.__getattribute__(self, name)


pb = _Messages()


def module_members(module: str) -> dict[str, Any]:
    """What one of TensorFlow's `*_pb2` modules holds, by name."""
    names = []
    for name, is_enum, members in notation.declarations(SCHEMAS[module]):
        if "." not in name:
            names += [name, *(label for _, label, *_ in members if is_enum)]
    return {name: getattr(pb, name) for name in names}
