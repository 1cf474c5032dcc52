"""TFE_TensorHandle: an eager tensor, which may be on any device and still pending."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.capi import memory
from tensorbrook._src.capi.boundary import CData, Handle, c, export
from tensorbrook._src.capi.contexts import Context
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, from_array
from tensorbrook._src.devices.base import place_of, settled
from tensorbrook._src.devices.registration import debug_info


class TensorHandle(Handle, deleter="TFE_DeleteTensorHandle"):
    def __init__(self, tensor: Any) -> None:
        self.tensor: EagerTensor = tensor


class DebugInfo(Handle, deleter="TFE_DeleteTensorDebugInfo"):
    def __init__(self, extents: list[int]) -> None:
        self.extents = extents


def _extent(extents: Any, axis: int) -> int:
    if not 0 <= axis < len(extents):
        raise ValueError(f"A tensor of rank {len(extents)} has no axis {axis}")
    return int(extents[axis])


@export
def TFE_NewTensorHandle(tensor: CData) -> TensorHandle:
    return TensorHandle(from_array(memory.array_of(tensor)))


@export
def TFE_NewTensorHandleFromTensor(context: Context, tensor: CData) -> TensorHandle:
    return TFE_NewTensorHandle(tensor)


@export
def TFE_NewTensorHandleFromScalar(code: int, data: bytes) -> TensorHandle:
    dtype = memory.dtype_of_code(code)
    if dtype is dtypes.string or len(data) != dtype.size:
        raise ValueError(f"{len(data)} bytes are not a scalar of dtype {dtype.name}")
    return TensorHandle(EagerTensor(np.frombuffer(data, dtype.numpy).reshape(()), dtype))


@export
def TFE_AllocateHostTensor(context: Context, code: int, dims: list[int]) -> CData:
    tensor = c.lib.tb_new_result(code, dims, len(dims), c.ffi.NULL)
    if not tensor:
        raise ValueError(f"A tensor of shape {dims} cannot be allocated")
    return tensor


@export
def TFE_TensorHandleDataType(handle: TensorHandle) -> int:
    return handle.tensor.dtype.code


@export
def TFE_TensorHandleNumDims(handle: TensorHandle) -> int:
    return len(handle.tensor._dims)


@export
def TFE_TensorHandleDim(handle: TensorHandle, axis: int) -> int:
    return _extent(handle.tensor._dims, axis)


@export
def TFE_TensorHandleNumElements(handle: TensorHandle) -> int:
    return math.prod(handle.tensor._dims)


@export
def TFE_TensorHandleDeviceName(handle: TensorHandle) -> CData:
    return handle.lend(handle.tensor.device)


@export
def TFE_TensorHandleBackingDeviceName(handle: TensorHandle) -> CData:
    return handle.lend(handle.tensor.backing_device)


@export
def TFE_TensorHandleDeviceType(handle: TensorHandle) -> CData:
    return handle.lend(str(place_of(handle.tensor).spec.device_type))


@export
def TFE_TensorHandleDeviceID(handle: TensorHandle) -> int:
    return place_of(handle.tensor).index


@export
def TFE_TensorHandleGetStatus(handle: TensorHandle) -> None:
    settled(handle.tensor)


@export
def TFE_TensorHandleResolve(handle: TensorHandle) -> CData:
    return memory.new_tensor(handle.tensor._value, handle.tensor.dtype)


@export
def TFE_TensorHandleCopySharingTensor(handle: TensorHandle) -> TensorHandle:
    return handle.retain()


@export
def TFE_TensorHandleCopyToDevice(
    handle: TensorHandle, context: Context, device: str
) -> TensorHandle:
    with context.running_on(context.device(device)):
        return TensorHandle(ops.Identity(handle.tensor))


@export
def TFE_TensorHandleTensorDebugInfo(handle: TensorHandle) -> DebugInfo:
    return DebugInfo(memory.extents_of(debug_info(settled(handle.tensor))[1] or ()))


@export
def TFE_TensorDebugInfoOnDeviceNumDims(info: DebugInfo) -> int:
    return len(info.extents)


@export
def TFE_TensorDebugInfoOnDeviceDim(info: DebugInfo, axis: int) -> int:
    return _extent(info.extents, axis)
