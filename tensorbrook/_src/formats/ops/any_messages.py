"""Ops that read and write the fields of any protocol buffer, given its descriptor."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.ops.string_arrays import attribute_bytes, define_string_op, vector

# By protobuf's CPPTYPE number: the dtypes that hold a field's values.
_HOLDERS = {
    1: (dtypes.int32, dtypes.int64),
    2: (dtypes.int64,),
    3: (dtypes.uint32, dtypes.uint64),
    4: (dtypes.uint64,),
    5: (dtypes.float64,),
    6: (dtypes.float32, dtypes.float64),
    7: (dtypes.bool,),
    8: (dtypes.int32, dtypes.int64),
    9: (dtypes.string,),
    10: (dtypes.string,),
}


class _Schema(NamedTuple):
    """`flat` has only the wanted fields, and takes strings and inner messages as bytes."""

    whole: Any
    flat: Any
    fields: list[Any]


def _pool(source: str) -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    if source in ("", "local://"):
        return pb.Example.DESCRIPTOR.file.pool
    is_inline = source.startswith("bytes://")
    data = (
        attribute_bytes(source)[len("bytes://") :] if is_inline else filesystems.read_bytes(source)
    )
    pool = descriptor_pool.DescriptorPool()
    for file in parsing.parse_binary(
        descriptor_pb2.FileDescriptorSet, data, "The descriptor set"
    ).file:
        pool.Add(file)
    return pool


@functools.lru_cache(maxsize=64)
def _schema(
    source: str, message_type: str, names: tuple[str, ...], types: tuple[DType, ...]
) -> _Schema:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    try:
        descriptor = _pool(source).FindMessageTypeByName(message_type)
        fields = [descriptor.fields_by_name[name] for name in names]
    except KeyError as error:
        raise ValueError(
            f"Found no {message_type} with the fields {list(names)}: {error}"
        ) from None
    file = descriptor_pb2.FileDescriptorProto(name="flat")
    flat = file.message_type.add(name="Flat")
    for field, dtype in zip(fields, types, strict=True):
        holders = _HOLDERS[field.cpp_type]
        if dtype not in holders:
            raise ValueError(f"Field {field.name!r} needs {holders[0].name}, not {dtype.name}")
        own = flat.field.add(name=field.name, number=field.number, type=field.type)
        own.label = own.LABEL_REPEATED if field.is_repeated else own.LABEL_OPTIONAL
        own.options.packed = field.is_packed
        if dtype is dtypes.string or field.enum_type:
            own.type = own.TYPE_INT32 if field.enum_type else own.TYPE_BYTES
    built = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    classes = map(
        message_factory.GetMessageClass, (descriptor, built.message_types_by_name["Flat"])
    )
    return _Schema(next(classes), next(classes), fields)


def _decoded_shapes(
    serialized: Fact, *, field_names: Sequence[str], output_types: Any, message_format: str
) -> list[Shape]:
    if len(field_names) != len(output_types):
        raise ValueError(f"There are {len(field_names)} fields, but {len(output_types)} dtypes")
    if message_format not in ("binary", "text"):
        raise ValueError(f"`message_format` is {message_format!r}, not 'binary' or 'text'")
    lengths = [len(field_names), *[None] * len(field_names)]
    return [None if serialized.shape is None else (*serialized.shape, n) for n in lengths]


def _padding(field: Any, dtype: DType) -> Any:
    default = None if field.is_repeated else field.default_value
    if dtype is not dtypes.string:
        return default or 0
    return default.encode() if isinstance(default, str) else default or b""


def _decode(
    serialized: Array,
    *,
    message_type: str,
    field_names: tuple[str, ...],
    output_types: tuple[DType, ...],
    descriptor_source: str,
    message_format: str,
) -> list[Array]:
    schema = _schema(descriptor_source, message_type, field_names, output_types)
    found = []
    for index, data in enumerate(serialized.flat):
        if message_format == "text":
            data = parsing.parse_text(schema.whole, data, f"Message {index}").SerializeToString()
        message = parsing.parse_binary(schema.flat, data, f"Message {index}")
        found.append({f.name: v[:] if f.is_repeated else [v] for f, v in message.ListFields()})
    sizes, outputs = np.zeros((len(found), len(field_names)), np.int32), []
    for column, (field, dtype) in enumerate(zip(schema.fields, output_types, strict=True)):
        rows = [values.get(field.name, []) for values in found]
        sizes[:, column] = list(map(len, rows))
        width, padding = int(sizes[:, column].max(initial=1)), [_padding(field, dtype)]
        items = (item for row in rows for item in row + padding * (width - len(row)))
        outputs.append(vector(items, dtype.numpy).reshape(*serialized.shape, width))
    return [sizes.reshape(*serialized.shape, len(field_names)), *outputs]


# Every message is parsed in full, which is all that `sanitize` asks for.
define_string_op(
    "DecodeProtoV2",
    "bytes: string -> sizes: int32, values: output_types",
    "message_type: string; field_names: list(string); output_types: list(type); "
    "descriptor_source: string = 'local://'; message_format: string = 'binary'; "
    "sanitize: bool = False",
    shape=_decoded_shapes,
    kernel=_decode,
)


def _encode(
    sizes: Array,
    values: list[Array],
    *,
    field_names: tuple[str, ...],
    message_type: str,
    descriptor_source: str,
    Tinput_types: tuple[DType, ...],
) -> Array:
    schema, batch = (
        _schema(descriptor_source, message_type, field_names, Tinput_types),
        sizes.shape[:-1],
    )
    if sizes.shape[-1:] != (len(values),) or any(
        not v.ndim or v.shape[:-1] != batch for v in values
    ):
        raise ValueError(f"`sizes` needs {len(values)} columns, and all inputs one batch shape")
    encoded = np.full(batch, b"", object)
    for index in np.ndindex(batch):
        given = {}
        for field, items, size in zip(schema.fields, values, sizes[index], strict=True):
            if not 0 <= size <= (items.shape[-1] if field.is_repeated else min(items.shape[-1], 1)):
                raise ValueError(f"Field {field.name!r} cannot be given {size} of these values")
            if own := items[index][:size].tolist():
                given[field.name] = own if field.is_repeated else own[0]
        encoded[index] = schema.flat(**given).SerializeToString()
    return encoded


define_string_op(
    "EncodeProto",
    "sizes: int32, values: Tinput_types -> bytes: string",
    "field_names: list(string); message_type: string; descriptor_source: string = 'local://'; "
    "Tinput_types: list(type) >= 1",
    shape=lambda sizes, values: None if sizes.shape is None else sizes.shape[:-1],
    kernel=_encode,
)
