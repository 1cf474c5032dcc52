"""The runtime's side of a custom device."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dispatch, errors, shapes
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import HandleData
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices.base import Device, DeviceOp, PlacedTensor, fact_at_hand, place_of
from tensorbrook._src.devices.interface import CustomDevice
from tensorbrook._src.devices.thread_state import suspended


class HandledDevice(Device):
    """Its tensors' payloads are the handler's handles."""

    def __init__(self, spec: DeviceSpec, handler: CustomDevice) -> None:
        super().__init__(spec)
        self.handler = handler

    def wrap(self, handle: Any, dtype: DType, contents: HandleData | None = None) -> PlacedTensor:
        shape = shapes.as_dims(self.handler.shape(handle))
        return PlacedTensor(self, dtype, shape, payload=handle, handle_data=contents)

    def handle_of(self, tensor: Any) -> Any:
        if place_of(tensor) is not self:
            return self.handler.copy_to_device(tensor)
        if tensor._payload is None:
            tensor._payload = self.handler.copy_to_device(tensor.cpu())
        return tensor._payload

    def execute(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        dtypes = op._definition.signature.output_dtypes(op.attrs)
        try:
            self._require_own(op, inputs)
            handles = list(self.handler.execute(op, list(map(self.handle_of, inputs))))
            if len(handles) != len(dtypes):
                message = f"{self.name} gave {len(handles)} results in place of {len(dtypes)}"
                raise errors.InternalError(None, None, message)
        except errors.OpError as error:
            raise op._failure(error, inputs) from error.__cause__
        return list(map(self.wrap, handles, dtypes, _contents(op, inputs, dtypes)))

    def _require_own(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> None:
        if self.handler.copies_implicitly:
            return
        for position, tensor in enumerate(inputs):
            # What a function captured is as good as a constant in it.
            may_be_captured = not op._definition.is_memoized and not tensor.dtype.is_opaque
            if place_of(tensor) is not self and not may_be_captured:
                raise errors.invalid_argument(
                    f"Input {position} is on {tensor.device}, and {self.name} copies nothing "
                    "implicitly. First pack non-parallel tensors for each device, or create them "
                    "inside the device's scope"
                )

    def download(self, tensor: PlacedTensor) -> Any:
        with suspended():
            copy: Any = self.handler.copy_from_device(tensor._payload)
            return copy._value

    def peek(self, tensor: PlacedTensor) -> Any:
        return self.download(tensor) if self.handler.copies_implicitly else None

    def summary(self, tensor: PlacedTensor) -> str | None:
        with suspended():
            return None if tensor._payload is None else self.handler.summarize(tensor._payload)

    def shape_on_device(self, tensor: Any) -> Shape:
        with suspended():
            return shapes.as_dims(self.handler.shape_on_device(self.handle_of(tensor)))


def _contents(
    op: DeviceOp, inputs: Sequence[EagerTensor], dtypes: Sequence[DType]
) -> list[HandleData | None]:
    """What each resource or variant among an op's results holds, which tracing needs to know."""
    if any(dtype.is_opaque for dtype in dtypes):
        with contextlib.suppress(*dispatch.KERNEL_ERRORS):
            facts = op._definition.infer(list(map(fact_at_hand, inputs)), op.attrs)
            return [fact.handle for fact in facts]
    return [None] * len(dtypes)
