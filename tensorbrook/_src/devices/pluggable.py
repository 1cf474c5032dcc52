"""The runtime's side of a pluggable device: its memory, copies, kernels and variables."""

from __future__ import annotations

import functools
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from tensorbrook._src.core import dispatch, dtypes, errors, kernels
from tensorbrook._src.core.context import quiet
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Attrs, Op, Rule
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices.accelerator import Accelerator
from tensorbrook._src.devices.base import Device, DeviceOp, PlacedTensor
from tensorbrook._src.devices.interface import KernelContext, PluggableDevice
from tensorbrook._src.ops.variable_cell import Lease, VariableCell

_DEVICE_LEASE = Lease(())
_ON_DEVICE = np.empty(0)
_SOLE_OWNER = 2  # What `getrefcount` gives for an attribute's value: that, and its own argument.


class _Memory(KernelContext):
    """A logical device's stream, and the account of its buffers."""

    def __init__(self, hardware: PluggableDevice, name: str, limit: float) -> None:
        self.device = hardware
        self.stream = hardware.create_stream()
        self.current = self.peak = 0
        self._name, self._limit = name, limit
        # Reentrant, since a collection may start while it is held.
        self._lock = threading.RLock()

    def _count(self, size: int) -> None:
        with self._lock:
            self.current += size

    def allocate(self, shape: Sequence[int], dtype: Any) -> Any:
        shape, dtype = tuple(shape), dtypes.as_dtype(dtype)
        size = math.prod(shape) * dtype.size
        with self._lock:
            try:
                if self.current + size > self._limit:
                    raise MemoryError(f"its limit is {self._limit:,.0f} bytes")
                buffer = self.device.allocate(shape, dtype.numpy)
            except MemoryError as error:
                message = (
                    f"{self._name} has no room for a {dtype.name} tensor of shape "
                    f"{format_shape(shape)} beside the {self.current:,} bytes in use: {error}"
                )
                raise errors.ResourceExhaustedError(None, None, message) from None
            weakref.finalize(buffer, self._count, -size).atexit = False
            self._count(size)
            self.peak = max(self.peak, self.current)
        return buffer

    def upload(self, array: Array) -> Any:
        buffer = self.allocate(array.shape, array.dtype)
        self.device.copy_to_device(np.asarray(array, order="C"), buffer, self.stream)
        return buffer

    def download(self, buffer: Any, dtype: DType) -> Array:
        array = np.empty(buffer.shape, dtype.numpy)
        self.device.copy_to_host(buffer, array, self.stream)
        self.device.synchronize(self.stream)
        return array


class DeviceCell(VariableCell):
    """A variable in a device's memory, which any kernel of the CPU's can use all the same.

    The device has it on a lease that never ends, so that each use on the host passes `lend`, which
    fetches the value. If the host then changes it, the device's next use uploads it again.
    """

    __slots__ = ("_buffer", "_fetched", "place")

    def __init__(self, place: PluggedDevice, shape: Shape, dtype: DType) -> None:
        super().__init__(None, shape, dtype)
        self.place = place
        self._buffer: Any = None
        # The host's copy of the buffer. This second reference keeps it from being written to.
        self._fetched: Array | None = None

    def lend(self, lease: Lease | None) -> None:
        super().lend(lease or _DEVICE_LEASE)
        if self.array is _ON_DEVICE:
            dtype = self.handle_data.dtype
            self.array = self._fetched = self.place.memory.download(self._buffer, dtype)

    def load(self) -> PlacedTensor:
        with self.lock:
            if self.array is not _ON_DEVICE and (array := self.read()) is not self._fetched:
                self.store(self.place.memory.upload(array))
            return self.place.wrap(self._buffer, self.handle_data.dtype)

    def own_buffer(self, duplicate: Callable[[Any], Any]) -> Any:
        """The value in a buffer that no tensor shares. The caller holds `lock`."""
        self.load()
        if getrefcount(self._buffer) > _SOLE_OWNER:
            self.store(duplicate(self._buffer))
        return self._buffer

    def store(self, buffer: Any) -> None:
        with self.lock:
            super().lend(_DEVICE_LEASE)
            self.array, self._buffer, self._fetched = _ON_DEVICE, buffer, None


class PluggedDevice(Device):
    """A logical device on a plug-in's hardware. Its tensors' payloads are buffers."""

    def __init__(self, spec: DeviceSpec, hardware: PluggableDevice, limit: float) -> None:
        super().__init__(spec)
        self.hardware = hardware
        self._limit = limit
        # How each kind of eager call runs, as `plans` has worked it out.
        self.routes: dict[Any, Any] = {}

    @functools.cached_property
    def memory(self) -> _Memory:
        return _Memory(self.hardware, self.short_name, self._limit)

    def holds(self, dtype: DType) -> bool:
        return not dtype.is_opaque and dtype is not dtypes.string

    def wrap(self, buffer: Any, dtype: DType) -> PlacedTensor:
        return PlacedTensor(self, dtype, tuple(buffer.shape), payload=buffer)

    def buffer_of(self, tensor: EagerTensor) -> Any:
        own: Any = self.adopt(tensor)
        if own._payload is None:
            own._payload = self.memory.upload(own._host)
        return own._payload

    def download(self, tensor: PlacedTensor) -> Array:
        return self.memory.download(tensor._payload, tensor.dtype)

    def dlpack_exporter(self, tensor: PlacedTensor) -> Any:
        if not isinstance(self.hardware, Accelerator):
            return super().dlpack_exporter(tensor)
        return self.hardware.shared(self.hardware.duplicate(self.buffer_of(tensor), self.memory))

    def shape_on_device(self, tensor: Any) -> Shape:
        if not self.holds(tensor.dtype):
            return ()
        return tuple(self.hardware.shape_on_device(self.buffer_of(tensor)))

    def synchronize(self) -> None:
        if "memory" in vars(self):
            self.hardware.synchronize(self.memory.stream)

    def holds_all(self, op: Op, attrs: Attrs) -> bool:
        arguments = (*op.signature.inputs, *op.signature.outputs)
        return all(self.holds(dtype) for arg in arguments for dtype in arg.dtypes(attrs))

    def _kernel(self, op: Op, attrs: Attrs) -> Rule | None:
        kernel = kernels.find(op, str(self.spec.device_type), attrs)
        return kernel if kernel is not None and self.holds_all(op, attrs) else None

    def has_kernel(self, op: Op, attrs: Attrs) -> bool:
        if op.name in ("VarHandleOp", "ReadVariableOp", "AssignVariableOp"):
            return self.holds(attrs["dtype"]) and not attrs.get("shared_name")
        return self._kernel(op, attrs) is not None

    def execute(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        """Runs an op that has a kernel here, and whose inputs have passed its shape rule."""
        try:
            return self._execute(op._definition, inputs, op.attrs)
        except dispatch.KERNEL_ERRORS as error:
            raise op._failure(error, inputs) from error.__cause__

    def _execute(self, op: Op, inputs: Sequence[EagerTensor], attrs: Attrs) -> list[EagerTensor]:
        match op.name:
            case "VarHandleOp":
                return [handle_of(DeviceCell(self, attrs["shape"], attrs["dtype"]))]
            case "ReadVariableOp":
                return [inputs[0]._value.load()]
            case "AssignVariableOp":
                inputs[0]._value.store(self.buffer_of(inputs[1]))
                return []
        pairs = zip(inputs, op.constant_mask(attrs), strict=True)
        values = [tensor._value if on_host else self.buffer_of(tensor) for tensor, on_host in pairs]
        kernel = op.bind_kernel({**attrs, "context": self.memory}, self._kernel(op, attrs))
        result = quiet().run(kernel, *values)
        buffers = [result] if op.signature.has_one_output else result or ()
        return self.wrap_all(buffers, op.signature.output_dtypes(attrs))

    def wrap_all(self, buffers: Sequence[Any], types: Sequence[DType]) -> list[EagerTensor]:
        if len(buffers) != len(types) or not all(hasattr(each, "shape") for each in buffers):
            message = f"{self.short_name} must give {len(types)} buffer(s), but gave {buffers!r}"
            raise errors.InternalError(None, None, message)
        return list(map(self.wrap, buffers, types))


def handle_of(cell: DeviceCell) -> PlacedTensor:
    return PlacedTensor(cell.place, dtypes.resource, (), host=cell)
