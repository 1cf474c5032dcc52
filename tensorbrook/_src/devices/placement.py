"""Chooses the device for each eager op, and has it run there, now or by an executor."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tensorbrook._src.core import dispatch, dtypes, errors
from tensorbrook._src.core.context import ThreadState, local
from tensorbrook._src.core.device_names import DeviceSpec, LogicalDevice
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.devices import catalog
from tensorbrook._src.devices.base import (
    FIRST_CPU,
    Device,
    DeviceOp,
    HostDevice,
    MissingDevice,
    PlacedTensor,
    RemoteDevice,
    place_of,
    settled,
)
from tensorbrook._src.devices.custom import HandledDevice
from tensorbrook._src.devices.pluggable import PluggedDevice
from tensorbrook._src.devices.scopes import Reusable
from tensorbrook._src.devices.thread_state import ANYWHERE, asked, suspended
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.ops.lanes import lane

_parse = functools.lru_cache(256)(DeviceSpec.from_string)


def choose(op: Op, inputs: Sequence[Tensor]) -> Device:
    if isinstance(asked.device, HandledDevice):
        return asked.device
    for tensor in inputs:
        # A resource cannot move, though a function may use several that are apart.
        if tensor.dtype is dtypes.resource:
            place = place_of(tensor)
            if op.is_memoized or isinstance(place, HandledDevice):
                return place
    if asked.device is not None:
        return asked.device
    places = [p for p in map(place_of, inputs) if not isinstance(p, HostDevice | RemoteDevice)]
    for place in places:
        if isinstance(place, HandledDevice):
            if place.handler.copies_implicitly:
                return place
            message = (
                f"{op.name} has an input on {place.name}, but is outside that device's scope. "
                "Ops must be placed on the parallel device explicitly, or their inputs unpacked."
            )
            raise errors.InternalError(None, None, message)
    return places[0] if places else catalog.preferred_device() or FIRST_CPU


def _apply_policy(device: Device, op: DeviceOp, inputs: Sequence[Tensor]) -> None:
    for position, tensor in enumerate(inputs):
        is_excused = asked.policy == "silent_for_int32" and tensor.dtype is dtypes.int32
        can_move = device.holds(tensor.dtype) and not tensor.dtype.is_opaque
        if place_of(tensor) is device or is_excused or not can_move or op.type == "Identity":
            continue
        message = (
            f"Tensors on conflicting devices: input {position} of {op.type} is on {tensor.device}, "
            f"and the op runs on {device.name}. Copy it with tf.identity"
        )
        if asked.policy != "warn":
            raise op._failure(errors.invalid_argument(message), inputs)
        warnings.warn_explicit(message, RuntimeWarning, *(op._location or ("", 0)))


def _spans_devices(device: Device, op: DeviceOp, inputs: Sequence[Tensor]) -> bool:
    """Whether this calls, on a CPU, a function whose variables are on a pluggable device."""
    variables = (tensor for tensor in inputs if tensor.dtype is dtypes.resource)
    is_call = isinstance(device, HostDevice) and op.type.endswith("PartitionedCall")
    return is_call and any(isinstance(place_of(each), PluggedDevice) for each in variables)


def _remote_owner(device: Device, inputs: Sequence[Tensor]) -> RemoteDevice | None:
    """For an op on a device of this process: a remote one that holds any of its resources."""
    places = (place_of(tensor) for tensor in inputs if tensor.dtype is dtypes.resource)
    owner = next((place for place in places if isinstance(place, RemoteDevice)), None)
    return None if isinstance(device, RemoteDevice | MissingDevice) else owner


def run_on(device: Device, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
    inputs = list(map(settled, inputs))
    outer_index, lane.index = lane.index, device.index
    try:
        with suspended():
            if (owner := _remote_owner(device, inputs)) is not None:
                return owner.execute_on_host(op, inputs)
            if not isinstance(device, PluggedDevice) and not _spans_devices(device, op, inputs):
                return device.execute(op, inputs)
            from tensorbrook._src.devices import running  # It loads the passes and the runtime.

            return running.execute(device, op, inputs)
    finally:
        lane.index = outer_index


class _Placer:
    def constant(self, value: Array, dtype: DType) -> Tensor:
        return (asked.device or catalog.preferred_device() or FIRST_CPU).constant(value, dtype)

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        location = errors.user_location()
        try:
            attrs = op.signature.resolve([tensor.dtype for tensor in inputs], attrs)
        except dispatch.KERNEL_ERRORS as error:
            raise dispatch.run_time_error(error, op, inputs, location) from None
        return self.submit(DeviceOp(op, attrs, location), inputs)

    def submit(self, op: DeviceOp, inputs: Sequence[Any]) -> list[Any]:
        for tensor in inputs:
            if not isinstance(tensor, EagerTensor):
                raise dispatch.out_of_scope(tensor)
        device = choose(op._definition, inputs)
        if device is asked.device and not catalog.soft_placement:
            op = dataclasses.replace(op, _is_pinned=True)
        if asked.policy != "silent":
            _apply_policy(device, op, inputs)
        run, executor = functools.partial(run_on, device, op, tuple(inputs)), asked.executor
        # A new variable's handle must not stay pending, or each use of it would come here.
        if executor is None or not executor.is_async() or op.type == "VarHandleOp":
            return run()
        if _writes_files(op):  # Python code goes on to use them, and no tensor would make it wait.
            executor.wait()
            return run()
        return executor._enqueue(run, device, op, inputs)

    def wait(self) -> None:
        if asked.executor is not None:
            asked.executor.wait()


def _writes_files(op: DeviceOp) -> bool:
    reaches = op._definition.reaches
    return (reaches(op.attrs) if callable(reaches) else reaches) == "files"


PLACER = PlacedTensor._placer = _Placer()


def refresh() -> None:
    """Sends the calling thread's ops here, unless the first CPU would run them at once anyway."""
    is_async = asked.executor is not None and asked.executor.is_async()
    is_elsewhere = (asked.device or catalog.preferred_device() or FIRST_CPU) is not FIRST_CPU
    local.state.placer = PLACER if is_async or is_elsewhere else None


def default_changed() -> None:
    """Tells this thread, and those that start later, where the ops go that name no device."""
    ThreadState.first_placer = PLACER if catalog.preferred_device() else None
    refresh()


def as_spec(name: Any) -> DeviceSpec:
    name = name.name if isinstance(name, LogicalDevice) else name
    if not isinstance(name, str | DeviceSpec):
        raise ValueError(f"Expected the name of a device, but got {name!r}.")
    return name if isinstance(name, DeviceSpec) else _parse(name)


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """Asks for the ops of a `with` block to run on a device.

    Parts of the name that it leaves open come from enclosing blocks, which None sets aside.
    """
    if callable(device_name):
        raise RuntimeError("tf.device takes the name of a device, not a function.")
    return Reusable(lambda: _placed_on(None if device_name is None else as_spec(device_name)))


@contextlib.contextmanager
def _placed_on(spec: DeviceSpec | None) -> Iterator[None]:
    merged = ANYWHERE if spec is None else asked.spec.make_merged_spec(spec)
    graph, before = current_graph(), (asked.spec, asked.device)
    # This holds while tracing too, for the variables that are created meanwhile.
    asked.spec, asked.device = merged, catalog.resolve(merged)
    refresh()
    try:
        with graph.device(spec) if graph else contextlib.nullcontext():
            if graph and graph.building_function and graph.device_name:
                graph.devices_named.add(graph.device_name)
            yield
    finally:
        asked.spec, asked.device = before
        refresh()


@contextlib.contextmanager
def colocate_with(op: Any, ignore_existing: bool = False) -> Iterator[None]:
    """Puts the ops of a `with` block on the device of a tensor, variable or operation."""
    if op is None and not ignore_existing:
        raise ValueError("colocate_with needs a tensor, variable or operation, but got None.")
    with _placed_on(None), _placed_on(as_spec(getattr(op, "device", "") or "")):
        yield
