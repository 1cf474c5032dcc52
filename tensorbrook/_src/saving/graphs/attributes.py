"""Attributes and signatures of ops, to and from their messages."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.op import Effect, Op
from tensorbrook._src.core.signature import REQUIRED, Arg, Attr
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.formats.protos.messages import pb

# The field of an AttrValue that holds each kind of attribute.
_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s"} | {
    kind: kind for kind in ("type", "shape", "tensor", "func")
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "type": tensors.dtype_from_enum,
    "shape": tensors.shape_from_proto,
    "tensor": tensors.array_from_proto,
}
_ENCODERS: dict[str, Callable[[Any], Any]] = {
    "string": lambda text: text.encode(errors="surrogateescape"),
    "type": int,
    "shape": tensors.shape_to_proto,
    "tensor": lambda array: tensors.array_to_proto(array, dtypes.from_numpy(array.dtype)),
    "func": lambda name: pb.NameAttrList(name=name),
}


def decode(attr: Attr, proto: Any) -> Any:
    """The value of an AttrValue. A function stays a NameAttrList."""
    field, found = _FIELDS[attr.kind], proto.WhichOneof("value")
    convert = _DECODERS.get(attr.kind)
    if attr.is_list and found in ("list", None):
        items = getattr(proto.list, field)
        return tuple(map(convert, items) if convert else items)
    if attr.is_list or found != field:
        raise ValueError(f"Attribute {attr.name!r} is not of type {_type_name(attr)}")
    return convert(getattr(proto, field)) if convert else getattr(proto, field)


def encode(attr: Attr, value: Any) -> Any:
    """The AttrValue for a value in its stored form. A function is given by its name."""
    field, convert = _FIELDS[attr.kind], _ENCODERS.get(attr.kind, lambda item: item)
    if attr.is_list:
        return pb.AttrValue(list=pb.AttrValue.ListValue(**{field: map(convert, value)}))
    return pb.AttrValue(**{field: convert(value)})


def python_value(proto: Any) -> Any:
    """An AttrValue as `Operation.get_attr` gives it."""
    field = proto.WhichOneof("value")
    if field not in ("list", None):
        value = getattr(proto, field)
        return tensors.dtype_from_enum(value) if field == "type" else value
    if proto.list.type:
        return [tensors.dtype_from_enum(code) for code in proto.list.type]
    return [item for _, items in proto.list.ListFields() for item in items]


def _type_name(attr: Attr) -> str:
    return f"list({attr.kind})" if attr.is_list else attr.kind


def _attr_def(attr: Attr) -> Any:
    proto = pb.OpDef.AttrDef(name=attr.name, type=_type_name(attr))
    if attr.default is not REQUIRED:
        proto.default_value.CopyFrom(encode(attr, attr.default))
    if attr.allowed is not None:
        proto.allowed_values.CopyFrom(encode(attr._replace(is_list=True), attr.allowed))
    if attr.minimum is not None:
        proto.has_minimum, proto.minimum = True, attr.minimum
    return proto


def _arg_def(arg: Arg, references: frozenset[str]) -> Any:
    return pb.OpDef.ArgDef(
        name=arg.name,
        type=arg.dtype and arg.dtype.code,
        type_attr=arg.type_attr,
        number_attr=arg.number_attr,
        type_list_attr=arg.type_list_attr,
        is_ref=arg.name in references,
    )


def op_def(op: Op) -> Any:
    signature = op.signature
    references: frozenset[str] = getattr(op, "references", frozenset())
    return pb.OpDef(
        name=op.name,
        input_arg=[_arg_def(arg, references) for arg in signature.inputs],
        output_arg=[_arg_def(arg, references) for arg in signature.outputs],
        attr=map(_attr_def, signature.attrs.values()),
        is_stateful=op.effect is not Effect.NONE,
    )
