"""Setting attributes, which is the same for an operation of a graph and for an eager op."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tensorbrook._src.capi import memory
from tensorbrook._src.capi.boundary import CData, F, Handle, as_bytes, export, export_as, items_of
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.formats.protos.messages import pb


class Attributed(Handle):
    """Something that collects its type, device and attributes in a NodeDef."""

    def __init__(self, op_type: str) -> None:
        self.node_def = pb.NodeDef(op=op_type)

    def set(self, name: str, **value: Any) -> None:
        self.node_def.attr[name].CopyFrom(pb.AttrValue(**value))

    def as_function(self) -> Any:
        return pb.NameAttrList(name=self.node_def.op, attr=self.node_def.attr)


def _export_both(kind: str) -> Callable[[F], F]:
    return export_as(f"TF_SetAttr{kind}", f"TFE_OpSetAttr{kind}")


def _export_numbers(kind: str, field: str, convert: Any) -> None:
    @_export_both(kind)
    def set_one(owner: Attributed, name: str, value: Any) -> None:
        owner.set(name, **{field: convert(value)})

    @_export_both(f"{kind}List")
    def set_list(owner: Attributed, name: str, values: list[Any]) -> None:
        owner.set(name, list={field: map(convert, values)})


_export_numbers("Int", "i", int)
_export_numbers("Float", "f", float)
_export_numbers("Bool", "b", bool)
_export_numbers("Type", "type", int)


def _strings(values: CData, sizes: list[int]) -> Iterable[bytes]:
    return map(as_bytes, items_of(values, len(sizes)), sizes)


def _shape(dims: CData, rank: int) -> Any:
    return tensors.shape_to_proto(memory.as_shape(dims, rank))


def _tensor(tensor: CData) -> Any:
    return tensors.array_to_proto(memory.array_of(tensor), memory.dtype_of_code(tensor.type))


@_export_both("String")
def set_string(owner: Attributed, name: str, value: bytes) -> None:
    owner.set(name, s=value)


@_export_both("StringList")
def set_strings(owner: Attributed, name: str, values: CData, sizes: list[int]) -> None:
    owner.set(name, list={"s": _strings(values, sizes)})


@_export_both("Shape")
def set_shape(owner: Attributed, name: str, dims: CData, rank: int) -> None:
    owner.set(name, shape=_shape(dims, rank))


@_export_both("ShapeList")
def set_shapes(owner: Attributed, name: str, dims: CData, ranks: list[int]) -> None:
    owner.set(name, list={"shape": map(_shape, items_of(dims, len(ranks)), ranks)})


@_export_both("Tensor")
def set_tensor(owner: Attributed, name: str, value: CData) -> None:
    owner.set(name, tensor=_tensor(value))


@_export_both("ValueProto")
def set_proto(owner: Attributed, name: str, proto: bytes) -> None:
    value = memory.parse(pb.AttrValue, proto)
    owner.node_def.attr[name].CopyFrom(value)


@export_as("TF_SetAttrFuncName", "TFE_OpSetAttrFunctionName")
def set_function_name(owner: Attributed, name: str, value: bytes) -> None:
    owner.set(name, func={"name": value})


@export
def TFE_OpSetAttrFunction(owner: Attributed, name: str, function: Attributed) -> None:
    owner.set(name, func=function.as_function())


@export
def TFE_OpSetAttrFunctionList(owner: Attributed, name: str, functions: list[Attributed]) -> None:
    owner.set(name, list={"func": [function.as_function() for function in functions]})


@export
def TF_SetAttrPlaceholder(owner: Attributed, name: str, source: str) -> None:
    owner.set(name, placeholder=source)


@export
def TF_SetAttrTensorList(owner: Attributed, name: str, values: list[CData]) -> None:
    owner.set(name, list={"tensor": map(_tensor, values)})


@export
def TF_SetAttrTensorShapeProto(owner: Attributed, name: str, proto: bytes) -> None:
    owner.set(name, shape=memory.parse(pb.TensorShapeProto, proto))


@export
def TF_SetAttrTensorShapeProtoList(
    owner: Attributed, name: str, protos: CData, sizes: list[int]
) -> None:
    shapes = [memory.parse(pb.TensorShapeProto, proto) for proto in _strings(protos, sizes)]
    owner.set(name, list={"shape": shapes})
