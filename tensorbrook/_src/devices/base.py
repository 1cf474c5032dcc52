"""What every device has in common, its tensors, and the CPU."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dispatch, errors, shapes
from tensorbrook._src.core.device_names import DeviceSpec, local_spec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import TRACED_VALUE_LIMIT, Callee


@dataclasses.dataclass(frozen=True, slots=True)
class DeviceOp:
    """One use of an op, as a custom device receives it. `attrs` holds all of its attributes."""

    _definition: Op
    attrs: Attrs
    _location: errors.Location | None
    # Whether the program asked for this very device, with soft placement off.
    _is_pinned: bool = False

    @property
    def type(self) -> str:
        """The op's name. That of a call of a tf.function is "StatefulPartitionedCall"."""
        return self._definition.name

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Runs it on these tensors: on the CPU, or where a `tf.device` around this call says."""
        placer: Any = PlacedTensor._placer
        return placer.submit(self, inputs)  # type: ignore[no-any-return]

    def _failure(self, error: BaseException, inputs: Sequence[Tensor]) -> BaseException:
        return dispatch.run_time_error(error, self._definition, inputs, self._location)


def is_index_like(dtype: DType, shape: Shape) -> bool:
    """Whether a tensor may be a shape, an axis or a condition, which the host has use for."""
    count = shapes.element_count(shape)
    return (dtype.is_integer or dtype.is_bool) and count is not None and count <= TRACED_VALUE_LIMIT


class PlacedTensor(EagerTensor):
    """A tensor on any device but the first CPU.

    It has a `_payload`, which is the device's own form of it, or a value on the `_host`, or both.
    A constant has no payload until an op on the device needs one.
    """

    __slots__ = ("_handle_data", "_host", "_payload", "_place", "_shape")

    def __init__(
        self,
        place: Device,
        dtype: DType,
        shape: Shape,
        *,
        payload: Any = None,
        host: Any = None,
        handle_data: HandleData | None = None,
    ) -> None:
        self.dtype = dtype
        self._place = place
        self._shape = shape
        self._payload = payload
        self._host = host
        self._handle_data = handle_data

    @property
    def _value(self) -> Any:
        return self._place.download(self) if self._host is None else self._host

    @property
    def _dims(self) -> Shape:  # type: ignore[override]
        return self._shape

    @property
    def _fact(self) -> Fact:
        if self._host is None and is_index_like(self.dtype, self._shape):
            self._host = self._place.peek(self)
        return self._fact_at_hand()

    def _fact_at_hand(self) -> Fact:
        """What is known without waiting or copying."""
        if self._host is None:
            return Fact(self._shape, self.dtype, handle=self._handle_data)
        return EagerTensor(self._host, self.dtype)._fact

    def _settled(self) -> EagerTensor:
        return self

    @property
    def device(self) -> str:
        return self._place.name

    def __dlpack_device__(self) -> Any:
        return self._dlpack_exporter().__dlpack_device__()

    def _dlpack_exporter(self) -> Any:
        return self._place.dlpack_exporter(self)

    def cpu(self) -> EagerTensor:
        return EagerTensor(self._value, self.dtype)

    def _text(self, render: Any) -> str:
        return self._place.summary(self) or super()._text(render)


def place_of(tensor: Tensor) -> Device:
    return tensor._place if isinstance(tensor, PlacedTensor) else FIRST_CPU


def settled(tensor: Any) -> EagerTensor:
    """The tensor itself or, after waiting for it, the result that a pending one stands for."""
    return tensor._settled() if isinstance(tensor, PlacedTensor) else tensor


def fact_at_hand(tensor: Tensor) -> Fact:
    return tensor._fact_at_hand() if isinstance(tensor, PlacedTensor) else tensor._fact


class Device(abc.ABC):
    """A logical device. The tensors that it is given are never pending."""

    def __init__(self, spec: DeviceSpec) -> None:
        self.spec = spec
        self.name = spec.to_string()
        self.short_name = f"{spec.device_type}:{spec.device_index}"
        self.index = spec.device_index or 0

    @abc.abstractmethod
    def execute(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        """Runs an op, and copies those of its inputs that are elsewhere."""

    def holds(self, dtype: DType) -> bool:
        """Whether tensors of this dtype can be copied to it."""
        return True

    def constant(self, value: Any, dtype: DType) -> EagerTensor:
        """A tensor on this device for a value on the host."""
        if self is FIRST_CPU or not self.holds(dtype):
            return EagerTensor(value, dtype)
        return PlacedTensor(self, dtype, value.shape, host=value)

    def adopt(self, tensor: EagerTensor) -> EagerTensor:
        """The tensor if it is here, or else a copy that is."""
        return tensor if place_of(tensor) is self else self.constant(tensor._value, tensor.dtype)

    def download(self, tensor: PlacedTensor) -> Any:
        return tensor._host

    def peek(self, tensor: PlacedTensor) -> Any:
        """`download`, or None if the tensor has no one value."""
        return self.download(tensor)

    def dlpack_exporter(self, tensor: PlacedTensor) -> Any:
        return tensor._array().copy()

    def summary(self, tensor: PlacedTensor) -> str | None:
        """What to print in place of the tensor's value."""
        return None

    def shape_on_device(self, tensor: Any) -> Shape:
        return tensor._dims  # type: ignore[no-any-return]

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the work that the device has queued."""


class HostDevice(Device):
    """A logical CPU. All of them share the process's memory and threads, so nothing is copied."""

    def execute(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        on_host = [tensor.cpu() for tensor in inputs]
        outputs: Any = dispatch.run_kernel(op._definition, on_host, op.attrs, op._location)[0]
        return list(map(self.adopt, outputs))


class RemoteDevice(Device):
    """A device of another process. Ops go to it only if they are placed there, or use its state."""

    @abc.abstractmethod
    def call(self, function: Callee, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        """Runs a whole function there."""

    @abc.abstractmethod
    def execute_on_host(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        """Runs, in this process, a function that has resources on remote devices."""


class MissingDevice(Device):
    """What a name that matches nothing stands for while soft placement is off."""

    def __init__(self, spec: DeviceSpec, available: Sequence[Device]) -> None:
        super().__init__(spec)
        self._available = ", ".join(device.name for device in available)

    def holds(self, dtype: DType) -> bool:
        return False

    def execute(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        error = errors.invalid_argument(
            f"Could not satisfy device specification {self.name!r}: there is no such device, and "
            f"soft device placement is off or does not apply. The devices are {self._available}."
        )
        raise op._failure(error, inputs)


FIRST_CPU = HostDevice(local_spec("CPU", 0))
