"""Reading the attributes of an operation."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.capi import memory
from tensorbrook._src.capi.boundary import CData, c, encoded, export, export_as, fill
from tensorbrook._src.capi.graphs import Operation
from tensorbrook._src.core import errors

# In the order of TF_AttrType: each kind as an OpDef spells it, and its field of an AttrValue.
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"} | {
    kind: kind for kind in ("type", "shape", "tensor", "placeholder", "func")
}


def declared_kind(op_def: Any, name: str) -> tuple[int, bool]:
    """The TF_AttrType of an op's attribute, and whether it is a list."""
    for attr in op_def.attr:
        if attr.name == name:
            kind = attr.type.removeprefix("list(").removesuffix(")")
            return list(_FIELDS).index(kind), kind != attr.type
    raise ValueError(f"{op_def.name} has no attribute {name!r}")


def _value(operation: Operation, name: str) -> Any:
    if name not in operation.node_def.attr:
        raise ValueError(f"The operation {operation.name!r} has no attribute {name!r}")
    return operation.node_def.attr[name]


def _require_present(operation: Operation, name: str) -> None:
    """For the getters that TensorFlow has report TF_NOT_FOUND, and not TF_INVALID_ARGUMENT."""
    try:
        _value(operation, name)
    except ValueError as error:
        raise errors.NotFoundError(None, None, str(error)) from None


def _one(operation: Operation, name: str, kind: str) -> Any:
    value = _value(operation, name)
    if value.WhichOneof("value") != _FIELDS[kind]:
        raise ValueError(f"The attribute {name!r} of {operation.name!r} is not of type {kind}")
    return getattr(value, _FIELDS[kind])


def _many(operation: Operation, name: str, kind: str, room: int) -> list[Any]:
    value = _value(operation, name)
    held = {field.name for field, _ in value.list.ListFields()}
    if value.WhichOneof("value") not in ("list", None) or held - {_FIELDS[kind]}:
        raise ValueError(f"The attribute {name!r} of {operation.name!r} is not a list({kind})")
    return list(getattr(value.list, _FIELDS[kind])[: max(room, 0)])


def _export_numbers(kind: str) -> None:
    @export_as(f"TF_OperationGetAttr{kind.title()}")
    def get_one(operation: Operation, name: str, value: CData) -> None:
        _require_present(operation, name)
        fill(value, 1, [_one(operation, name, kind)])

    @export_as(f"TF_OperationGetAttr{kind.title()}List")
    def get_list(operation: Operation, name: str, values: CData, room: int) -> None:
        fill(values, room, _many(operation, name, kind, room))


for _kind in ("int", "float", "bool", "type"):
    _export_numbers(_kind)


@export
def TF_OperationGetAttrMetadata(operation: Operation, name: str) -> dict[str, int]:
    value = _value(operation, name)
    field = value.WhichOneof("value")
    is_list = field in ("list", None)
    if not is_list:
        items = [getattr(value, field)]
    elif held := value.list.ListFields():
        field, items = held[0][0].name, held[0][1]
    else:
        field, items = list(_FIELDS.values())[declared_kind(operation.op_def, name)[0]], []
    total = -1
    if field == "s":
        total = sum(map(len, items))
    elif field == "shape" and (is_list or not items[0].unknown_rank):
        total = sum(len(shape.dim) for shape in items)
    return {
        "is_list": is_list,
        "list_size": len(items) if is_list else -1,
        "type": list(_FIELDS.values()).index(field),
        "total_size": total,
    }


def _copy_bytes(target: CData, data: bytes) -> None:
    if data and not target:
        raise ValueError("The place for a string is NULL")
    c.ffi.memmove(target, data, len(data))


def _require_storage(name: str, needed: int, room: int) -> None:
    if needed > room:
        raise ValueError(f"The attribute {name!r} needs a storage of {needed}, not {room}")


@export
def TF_OperationGetAttrString(operation: Operation, name: str, value: CData, room: int) -> None:
    _copy_bytes(value, _one(operation, name, "string")[:room])


@export
def TF_OperationGetAttrStringList(
    operation: Operation,
    name: str,
    values: CData,
    sizes: CData,
    room: int,
    storage: CData,
    storage_size: int,
) -> None:
    strings = _many(operation, name, "string", room)
    _require_storage(name, sum(map(len, strings)), storage_size)
    _copy_bytes(storage, b"".join(strings))
    fill(values, room, _starts(c.ffi.cast("char*", storage), strings))
    fill(sizes, room, list(map(len, strings)))


def _starts(storage: CData, items: list[Any]) -> list[CData]:
    """Where each item begins when all are laid end to end."""
    starts = [storage]
    for item in items:
        starts.append(starts[-1] + len(item))
    return starts[:-1]


def _extents(shape: Any) -> list[int]:
    return [dim.size for dim in shape.dim]


@export
def TF_OperationGetAttrShape(operation: Operation, name: str, dims: CData, room: int) -> None:
    _require_present(operation, name)
    fill(dims, room, _extents(_one(operation, name, "shape")))


@export
def TF_OperationGetAttrShapeList(
    operation: Operation,
    name: str,
    dims: CData,
    ranks: CData,
    room: int,
    storage: CData,
    storage_size: int,
) -> None:
    _require_present(operation, name)
    shapes = _many(operation, name, "shape", room)
    extents = list(map(_extents, shapes))
    _require_storage(name, sum(map(len, extents)), storage_size)
    fill(storage, storage_size, [extent for each in extents for extent in each])
    fill(dims, room, _starts(storage, extents))
    fill(ranks, room, [-1 if shape.unknown_rank else len(shape.dim) for shape in shapes])


@export
def TF_OperationGetAttrTensorShapeProto(operation: Operation, name: str, buffer: CData) -> None:
    memory.write_buffer(buffer, _one(operation, name, "shape"))


@export
def TF_OperationGetAttrTensorShapeProtoList(
    operation: Operation, name: str, buffers: CData, room: int
) -> None:
    fill(buffers, room, list(map(memory.new_buffer, _many(operation, name, "shape", room))))


@export
def TF_OperationGetAttrTensor(operation: Operation, name: str, value: CData) -> None:
    fill(value, 1, [c.ffi.NULL])
    _require_present(operation, name)
    memory.fill_tensors(value, [memory.value_of_proto(_one(operation, name, "tensor"))])


@export
def TF_OperationGetAttrTensorList(
    operation: Operation, name: str, values: CData, room: int
) -> None:
    _require_present(operation, name)
    protos = _many(operation, name, "tensor", room)
    memory.fill_tensors(values, list(map(memory.value_of_proto, protos)))


@export
def TF_OperationGetAttrValueProto(operation: Operation, name: str, buffer: CData) -> None:
    memory.write_buffer(buffer, _value(operation, name))


@export
def TF_OperationGetNumAttrs(operation: Operation) -> int:
    return len(operation.node_def.attr)


def _name_at(operation: Operation, index: int) -> bytes:
    names = sorted(operation.node_def.attr)
    if not 0 <= index < len(names):
        message = f"{operation.name!r} has {len(names)} attributes, and so none at {index}"
        raise errors.OutOfRangeError(None, None, message)
    return encoded(names[index])


@export
def TF_OperationGetAttrNameLength(operation: Operation, index: int) -> int:
    return len(_name_at(operation, index))


@export
def TF_OperationGetAttrName(operation: Operation, index: int, name: CData) -> None:
    _copy_bytes(name, _name_at(operation, index))
