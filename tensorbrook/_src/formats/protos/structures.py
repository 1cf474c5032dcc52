"""Nested Python values and type specs, to and from StructuredValue messages."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.composite import NAMED_SPECS, NoneTensorSpec, TensorSpec, TypeSpec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.indexed_slices import IndexedSlicesSpec
from tensorbrook._src.core.nest import flatten
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensorSpec
from tensorbrook._src.core.tensor import EagerTensor, from_array
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.state.tensor_array import TensorArraySpec
from tensorbrook._src.state.variable import VariableSpec

_SCALAR_FIELDS = {
    bool: "bool_value",
    int: "int64_value",
    float: "float64_value",
    str: "string_value",
}
_NONE_SPEC_NAME = "tf.NoneTensorSpec"


class NotEncodableError(ValueError):
    """A SavedModel has no way to hold this value."""


@functools.cache
def _spec_classes() -> dict[str, Any]:
    from tensorbrook._src.library.flow.optional import OptionalSpec
    from tensorbrook._src.library.ragged.tensor import RaggedTensorSpec

    return {
        "SPARSE_TENSOR_SPEC": SparseTensorSpec,
        "INDEXED_SLICES_SPEC": IndexedSlicesSpec,
        "RAGGED_TENSOR_SPEC": RaggedTensorSpec,
        "TENSOR_ARRAY_SPEC": TensorArraySpec,
        "OPTIONAL_SPEC": OptionalSpec,
        "VARIABLE_SPEC": VariableSpec,
    }


def encode(value: Any) -> Any:
    proto = pb.StructuredValue()
    _write(value, proto, itertools.count())
    return proto


def encode_type_spec(spec: TypeSpec) -> Any:
    return encode(spec).type_spec_value


def _write(value: Any, proto: Any, alias_ids: Iterator[int]) -> None:
    field = next((f for kind, f in _SCALAR_FIELDS.items() if isinstance(value, kind)), None)
    if value is None:
        proto.none_value.SetInParent()
    elif field is not None:
        try:
            setattr(proto, field, value)
        except ValueError as error:
            raise NotEncodableError(str(error)) from None
    elif isinstance(value, TensorShape):
        proto.tensor_shape_value.CopyFrom(tensors.shape_to_proto(shapes.as_dims(value)))
    elif isinstance(value, DType):
        proto.tensor_dtype_value = value.code
    elif isinstance(value, TensorSpec):
        shape = tensors.shape_to_proto(shapes.as_dims(value.shape))
        spec = pb.TensorSpecProto(name=value.name, shape=shape, dtype=value.dtype.code)
        proto.tensor_spec_value.CopyFrom(spec)
    elif isinstance(value, TypeSpec):
        _write_type_spec(value, proto.type_spec_value, alias_ids)
    elif isinstance(value, EagerTensor) and not value.dtype.is_opaque:
        proto.tensor_value.CopyFrom(tensors.array_to_proto(value._value, value.dtype))
    elif isinstance(value, np.ndarray | np.generic):
        proto.numpy_value.CopyFrom(tensors.make_tensor_proto(value))
    elif isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        proto.dict_value.SetInParent()
        for key in sorted(value):
            _write(value[key], proto.dict_value.fields[key], alias_ids)
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        proto.named_tuple_value.name = type(value).__name__
        for key, item in zip(value._fields, value, strict=True):
            _write(item, proto.named_tuple_value.values.add(key=key).value, alias_ids)
    elif isinstance(value, list | tuple):
        sequence = proto.list_value if isinstance(value, list) else proto.tuple_value
        sequence.SetInParent()
        for item in value:
            _write(item, sequence.values.add(), alias_ids)
    else:
        raise NotEncodableError(f"A SavedModel cannot hold a value like {value!r:.100}.")


def _write_type_spec(spec: TypeSpec, proto: Any, alias_ids: Iterator[int]) -> None:
    state, proto.type_spec_class_name = spec._serialize(), type(spec).__name__
    kind = next((name for name, each in _spec_classes().items() if type(spec) is each), None)
    if isinstance(spec, NoneTensorSpec):
        kind, proto.type_spec_class_name = "REGISTERED_TYPE_SPEC", _NONE_SPEC_NAME
    if name := getattr(spec, "_saved_name", None):
        kind, proto.type_spec_class_name = "EXTENSION_TYPE_SPEC", name
    if kind is None:
        raise NotEncodableError(f"A SavedModel cannot hold a {type(spec).__name__}.")
    proto.type_spec_class = kind
    if isinstance(spec, VariableSpec):
        state, proto.num_flat_components = (*state, next(alias_ids)), 1
    else:
        proto.num_flat_components = len(flatten(spec, expand_composites=True))
    _write(state, proto.type_state, alias_ids)


@functools.lru_cache(maxsize=256)
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields)


def decode(proto: Any) -> Any:
    """The value of a StructuredValue. The parser has already limited how deep it is nested."""
    kind = proto.WhichOneof("kind")
    if kind in (None, "none_value"):
        return None
    value = getattr(proto, kind)
    match kind:
        case "tensor_spec_value" | "bounded_tensor_spec_value":
            shape = tensors.shape_from_proto(value.shape)
            return TensorSpec(shape, tensors.dtype_from_enum(value.dtype), value.name or None)
        case "list_value":
            return list(map(decode, value.values))
        case "tuple_value":
            return tuple(map(decode, value.values))
        case "dict_value":
            return {key: decode(value.fields[key]) for key in sorted(value.fields)}
        case "named_tuple_value":
            make = _named_tuple(value.name, tuple(pair.key for pair in value.values))
            return make(*(decode(pair.value) for pair in value.values))
        case "tensor_shape_value":
            return TensorShape(tensors.shape_from_proto(value))
        case "tensor_dtype_value":
            return tensors.dtype_from_enum(value)
        case "type_spec_value":
            return decode_type_spec(value)
        case "tensor_value":
            return from_array(tensors.array_from_proto(value))
        case "numpy_value":
            return tensors.make_ndarray(value)
    return value


def decode_type_spec(proto: Any) -> TypeSpec:
    if proto.type_spec_class_name == _NONE_SPEC_NAME:
        return NoneTensorSpec()
    if named := NAMED_SPECS.get(proto.type_spec_class_name):
        return named._deserialize(decode(proto.type_state))
    kind = proto.DESCRIPTOR.enum_types_by_name["TypeSpecClass"].values_by_number.get(
        proto.type_spec_class
    )
    if kind is None or kind.name not in _spec_classes():
        raise NotImplementedError(f"Values of type {proto.type_spec_class_name} are not supported.")
    make, state = _spec_classes()[kind.name], decode(proto.type_state)
    # A variable's spec ends with a number that tells which arguments were the same variable.
    return make(*state[:3]) if make is VariableSpec else make(*state)
