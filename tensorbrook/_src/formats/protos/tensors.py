"""Dtypes, shapes and arrays to and from their messages."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import conversion, dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import MEMORY_LIMIT
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import MAX_BYTES, parse_binary
from tensorbrook._src.formats.protos.schema_graphs import REFERENCE_OFFSET
from tensorbrook._src.formats.varints import decode_varints

MAX_RANK = 64  # NumPy's.

_BY_CODE = {dtype.code + extra: dtype for dtype in dtypes.ALL for extra in (0, REFERENCE_OFFSET)}
# The repeated field that lists a dtype's elements, and the NumPy type of that field's items.
_VALUE_FIELDS: dict[DType, tuple[str, str]] = {
    dtypes.float32: ("float_val", "float32"),
    dtypes.float64: ("double_val", "float64"),
    dtypes.complex64: ("scomplex_val", "float32"),
    dtypes.complex128: ("dcomplex_val", "float64"),
    dtypes.float16: ("half_val", "uint16"),
    dtypes.bfloat16: ("half_val", "uint16"),
    dtypes.int64: ("int64_val", "int64"),
    dtypes.uint32: ("uint32_val", "uint32"),
    dtypes.uint64: ("uint64_val", "uint64"),
    dtypes.bool: ("bool_val", "bool"),
    dtypes.string: ("string_val", "object"),
} | {
    dtype: ("int_val", dtype.name)
    for dtype in (dtypes.int8, dtypes.int16, dtypes.int32, dtypes.uint8, dtypes.uint16)
}


def dtype_from_enum(code: int) -> DType:
    """The dtype for a DataType value. A reference type gives the type that it refers to."""
    if code not in _BY_CODE:
        name = pb.DataType.Name(code) if code in pb.DataType.values() else code
        raise TypeError(f"The data type {name} is not supported")
    return _BY_CODE[code]


def shape_from_proto(proto: Any) -> Shape:
    if proto.unknown_rank:
        return None
    if len(proto.dim) > MAX_RANK:
        raise ValueError(f"A shape has rank {len(proto.dim)}, and the limit is {MAX_RANK}")
    return tuple([None if dim.size < 0 else dim.size for dim in proto.dim])


def shape_to_proto(shape: Shape) -> Any:
    if shape is None:
        return pb.TensorShapeProto(unknown_rank=True)
    return pb.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in shape])


def listed_values(proto: Any, dtype: DType) -> Array:
    if dtype.is_float8:
        return np.frombuffer(proto.float8_val, dtype.numpy)
    field, item_type = _VALUE_FIELDS[dtype]
    items = getattr(proto, field)
    if dtype is dtypes.string:
        return np.array(list(items), object)
    if dtype.is_complex and len(items) % 2:
        raise ValueError(f"A {dtype.name} tensor lists an odd number of parts")
    wide = np.fromiter(
        items, "int32" if field in ("int_val", "half_val") else item_type, len(items)
    )
    return wide.astype(item_type, copy=False).view(dtype.numpy)


def array_from_proto(proto: Any) -> Array:
    """The value of a TensorProto, not to be written to. A repeated value takes no memory."""
    dtype, shape = dtype_from_enum(proto.dtype), shape_from_proto(proto.tensor_shape)
    if dtype.is_opaque:
        raise TypeError(f"A constant of dtype {dtype.name} is not supported")
    described = f"A {dtype.name} tensor of shape {shapes.format_shape(shape)}"
    if not shapes.is_static(shape):
        raise ValueError(f"{described} has unknown dimensions")
    count = math.prod(shape)
    if count * dtype.size > MEMORY_LIMIT:
        raise ValueError(f"{described} is larger than this machine's memory")
    if content := proto.tensor_content:
        if dtype is dtypes.string:
            return _packed_strings(content, count).reshape(shape)
        if len(content) != count * dtype.size:
            raise ValueError(f"{described} holds {len(content)} bytes, not {count * dtype.size}")
        if dtype is dtypes.bool:
            return np.frombuffer(content, np.uint8).astype(bool).reshape(shape)
        return np.frombuffer(content, dtype.numpy).reshape(shape)
    values = listed_values(proto, dtype)
    if values.size > max(count, 1):
        raise ValueError(f"{described} lists {values.size} values")
    if values.size == count:
        return values.reshape(shape)
    # The last value stands for all that are left out.
    if values.size == 0:
        values = np.full(1, b"" if dtype is dtypes.string else 0, dtype.numpy)
    if values.size == 1:
        return np.broadcast_to(values.reshape(()), shape)
    return np.pad(values, (0, count - values.size), mode="edge").reshape(shape)


def _packed_strings(content: bytes, count: int) -> Array:
    """Strings in the form that C++ writes: all the lengths as varints, then all the bytes."""
    lengths, start = decode_varints(content, 0, count)
    if start + sum(lengths) != len(content):
        raise ValueError(f"The content of a string tensor does not hold {count} strings")
    return cut_strings(content, start, lengths)


def cut_strings(data: bytes, start: int, lengths: Sequence[int]) -> Array:
    """A vector of the strings that follow one another from `start`."""
    ends = itertools.accumulate(lengths, initial=start)
    return np.fromiter((data[a:b] for a, b in itertools.pairwise(ends)), object, len(lengths))


def set_values(proto: Any, array: Array, dtype: DType, *, packed: bool) -> None:
    if dtype.is_opaque:
        raise TypeError(f"A tensor of dtype {dtype.name} cannot be serialized.")
    if array.nbytes > MAX_BYTES:
        raise ValueError(f"A TensorProto cannot hold {array.nbytes} bytes; the limit is 2 GB.")
    if packed and dtype not in (dtypes.string, dtypes.bool):
        proto.tensor_content = array.tobytes()
    elif dtype.is_float8:
        proto.float8_val = array.tobytes()
    else:
        field, item_type = _VALUE_FIELDS[dtype]
        items = np.ascontiguousarray(array).ravel()
        getattr(proto, field).extend(items.view(item_type).tolist())


def array_to_proto(array: Array, dtype: DType) -> Any:
    proto = pb.TensorProto(dtype=dtype.code, tensor_shape=shape_to_proto(array.shape))
    if array.size > 1 and not any(array.strides):
        array = array.flat[:1]
    set_values(proto, array, dtype, packed=array.size > 1)
    return proto


def array_to_bytes(array: Array) -> bytes:
    return bytes(array_to_proto(array, dtypes.from_numpy(array.dtype)).SerializeToString())


def array_from_bytes(data: bytes) -> Array:
    return array_from_proto(parse_binary(pb.TensorProto, data, "A stored tensor"))


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Any:
    """A TensorProto for a value. If `shape` holds more elements, the last one is repeated."""
    if allow_broadcast and verify_shape:
        raise ValueError("allow_broadcast and verify_shape cannot both be set.")
    if isinstance(values, pb.TensorProto):
        return values
    if values is None:
        raise ValueError("None cannot become a tensor.")
    values = values._array() if isinstance(values, EagerTensor) else values
    array, found = conversion.to_array(values, None if dtype is None else dtypes.as_dtype(dtype))
    dims = array.shape if shape is None else tuple(int(extent) for extent in shape)
    count = math.prod(dims)
    mismatch = f"A value of shape {array.shape} does not fit the shape {dims}."
    if (verify_shape and array.shape != dims) or (allow_broadcast and array.size not in (1, count)):
        raise TypeError(mismatch)
    if array.size > count and not allow_broadcast:
        raise ValueError(mismatch)
    proto = pb.TensorProto(dtype=found.code, tensor_shape=shape_to_proto(dims))
    set_values(proto, array, found, packed=array.size == count > 1)
    return proto


def make_ndarray(tensor: Any) -> Array:
    """The value of a TensorProto, as a new array."""
    return array_from_proto(tensor).copy()
