"""TF_Tensors and TF_Buffers, to and from arrays and messages."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.capi.boundary import CData, as_bytes, c, export, items_of, require_pointer
from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats.protos import parsing, tensors
from tensorbrook._src.formats.protos.messages import pb


def as_shape(dims: CData, rank: int) -> Shape:
    """In C, -1 stands for an unknown rank or extent."""
    if rank < 0:
        return None
    extents = items_of(dims, rank)
    if min(extents, default=0) < -1:
        raise ValueError(f"An extent must be -1 or more, unlike one of {extents}")
    return tuple([None if extent == -1 else extent for extent in extents])


def extents_of(shape: Sequence[int | None]) -> list[int]:
    return [-1 if extent is None else extent for extent in shape]


def _transferable(dtype: DType) -> DType:
    if dtype.is_opaque:
        raise errors.unimplemented(f"A TF_Tensor cannot carry a value of dtype {dtype.name}")
    return dtype


def dtype_of_code(code: int) -> DType:
    try:
        return _transferable(tensors.dtype_from_enum(code))
    except TypeError as error:
        raise errors.unimplemented(str(error)) from None


def array_of(tensor: CData) -> Array:
    """A read-only view that keeps the tensor's memory alive; for strings, a copy."""
    dtype = dtype_of_code(require_pointer(tensor).type)
    shape, storage = c.ffi.unpack(tensor.dims, tensor.rank), tensor.storage
    count = math.prod(shape)
    size = count * (c.ffi.sizeof("TF_TString") if dtype is dtypes.string else dtype.size)
    if min(shape, default=0) < 0 or size > storage.length or (size and not storage.data):
        raise ValueError(f"A {dtype.name} tensor of shape {shape} holds {storage.length} bytes")
    if dtype is dtypes.string:
        first = c.ffi.cast("TF_TString*", storage.data)
        data_of, size_of = c.lib.TF_StringGetDataPointer, c.lib.TF_StringGetSize
        strings = [as_bytes(data_of(first + i), size_of(first + i)) for i in range(count)]
        return np.array(strings, object).reshape(shape)
    data = c.ffi.gc(c.lib.tb_retain(tensor), lambda _: c.lib.tb_release(storage))
    view = memoryview(c.ffi.buffer(data, size)).toreadonly()
    if dtype is dtypes.bool and (flags := np.frombuffer(view, np.uint8)).max(initial=0) > 1:
        return flags.astype(bool).reshape(shape)
    return np.frombuffer(view, dtype.numpy).reshape(shape)


def new_tensor(value: Any, dtype: DType) -> CData:
    """A TF_Tensor with a copy of an array, for C to delete."""
    array = np.asarray(value, _transferable(dtype).numpy, order="C")
    is_text = dtype is dtypes.string
    data = c.ffi.NULL if is_text else c.ffi.from_buffer(array.reshape(-1).view(np.uint8))
    tensor = c.lib.tb_new_result(dtype.code, array.shape, array.ndim, data)
    if not tensor:
        raise MemoryError(f"There is no memory for a tensor of shape {list(array.shape)}")
    if is_text:
        first = c.ffi.cast("TF_TString*", tensor.storage.data)
        for index, string in enumerate(array.flat):
            c.lib.TF_StringCopy(first + index, string, len(string))
    return tensor


def fill_tensors(results: CData, values: Sequence[tuple[Any, DType]]) -> None:
    """Puts a new tensor for each value into an array, or else leaves it as it is."""
    made = []
    try:
        for value, dtype in values:
            made.append(new_tensor(value, dtype))
        for index, tensor in enumerate(made):
            require_pointer(results)[index] = tensor
    except BaseException:
        for tensor in made:
            c.lib.TF_DeleteTensor(tensor)
        raise


def value_of_proto(proto: Any) -> tuple[Array, DType]:
    return tensors.array_from_proto(proto), dtype_of_code(proto.dtype)


def parse(kind: Any, data: bytes) -> Any:
    try:
        return parsing.parse_binary(kind, data, "The message")
    except errors.DataLossError as error:
        raise ValueError(error.message) from None


def read_buffer(kind: Any, buffer: CData) -> Any:
    return parse(kind, as_bytes(require_pointer(buffer).data, buffer.length))


def write_buffer(buffer: CData, message: Any) -> None:
    if require_pointer(buffer).data:
        raise ValueError("The TF_Buffer to be filled must be empty")
    data = message.SerializeToString(deterministic=True)
    if not c.lib.tb_fill_buffer(buffer, data, len(data)):
        raise MemoryError(f"There is no memory for a buffer of {len(data)} bytes")


def new_buffer(message: Any) -> CData:
    data = message.SerializeToString(deterministic=True)
    return c.lib.TF_NewBufferFromString(data, len(data))


@export
def TF_TensorFromProto(proto: CData, tensor: CData) -> None:
    require_pointer(tensor)
    made = new_tensor(*value_of_proto(read_buffer(pb.TensorProto, proto)))
    for field in ("type", "rank", "dims", "storage"):
        old, new = getattr(tensor, field), getattr(made, field)
        setattr(tensor, field, new)
        setattr(made, field, old)
    c.lib.TF_DeleteTensor(made)
