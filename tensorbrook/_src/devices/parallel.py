"""The parallel device: a custom device that runs each op on several others at once."""

from __future__ import annotations

import functools
import itertools
import threading
import weakref
from collections.abc import Sequence
from concurrent import futures
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors, nest, shapes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.device_names import DeviceSpec, local_spec
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.base import DeviceOp, fact_at_hand, place_of, settled
from tensorbrook._src.devices.custom import HandledDevice
from tensorbrook._src.devices.executor import Worker
from tensorbrook._src.devices.interface import CustomDevice
from tensorbrook._src.devices.registration import is_custom_device, register_custom_device
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.ops import collectives
from tensorbrook._src.ops.lanes import lane

_numbers = itertools.count()

Parts = tuple[Any, ...]


class _Components(CustomDevice):
    """A handle is a tuple, with a tensor for each component."""

    copies_implicitly = False

    def __init__(self, specs: Sequence[DeviceSpec]) -> None:
        self.specs = specs
        # The first component runs on the calling thread.
        self._workers = [Worker() for _ in specs[1:]]
        # Two callers must reach all workers in the same order, or their collectives would cross.
        self._lock = threading.RLock()

    def copy_to_device(self, tensor: Tensor) -> Parts:
        return (tensor,) * len(self.specs)

    def copy_from_device(self, handle: Parts) -> Tensor:
        raise errors.unimplemented(
            "Trying to copy a tensor out of a parallel device. It has a value on each component, "
            "so it must be unpacked explicitly."
        )

    def shape(self, handle: Parts) -> Shape:
        each: list[Shape] = [part._dims for part in handle]
        return functools.reduce(shapes.relax, each)

    def summarize(self, handle: Parts) -> str:
        items = (
            f'"{spec.device_type}:{spec.device_index}": {part._text(str).strip()}'
            for spec, part in zip(self.specs, handle, strict=True)
        )
        return "{" + ", ".join(items) + "}"

    def execute(self, op: DeviceOp, handles: list[Parts]) -> list[Parts]:
        cancelled = threading.Event()
        failures: list[BaseException] = []

        def run(position: int) -> list[Tensor]:
            outer, lane.cancelled = lane.cancelled, cancelled
            try:
                with placement.device(self.specs[position]):
                    return [] if failures else op.run([handle[position] for handle in handles])
            except BaseException as error:
                failures.append(error)  # Before the others fail for having been cancelled.
                collectives.cancel(cancelled)
                return []
            finally:
                lane.cancelled = outer

        with self._lock:
            others = [
                worker.submit(functools.partial(run, position))
                for position, worker in enumerate(self._workers, 1)
            ]
            try:
                first = run(0)
                futures.wait(others)
            except BaseException:  # An interrupt.
                collectives.cancel(cancelled)
                raise
        if failures:
            raise failures[0]
        return list(zip(first, *(other.result() for other in others), strict=True))


class ParallelDevice:
    """Within `with device:`, each op runs on every one of the `components` at once.

    Tensors and variables made there have a value on each. `pack` and `unpack` lead in and out.
    """

    def __init__(self, components: Sequence[Any]) -> None:
        if isinstance(components, str) or not len(components):
            raise ValueError(f"Expected a list of one or more devices, but got {components!r}.")
        specs = [_canonical(placement.as_spec(component)) for component in components]
        self.components = tuple(spec.to_string() for spec in specs)
        names = (f"/device:CUSTOM:{number}" for number in _numbers)
        free = next(name for name in names if not is_custom_device(name))
        self._specs = specs
        self._name = register_custom_device(free, _Components(specs))
        self._device: HandledDevice = catalog.CUSTOM_DEVICES.entries[self._name]
        self._scope = placement.device(self._name)
        # Its tensors keep the device itself alive; the name is of no use without this object.
        weakref.finalize(self, catalog.CUSTOM_DEVICES.remove, self._name).atexit = False

    @functools.cached_property
    def device_ids(self) -> Tensor:
        """A parallel tensor that holds, on each component, its position."""
        ids = (np.array(position, np.int32) for position in range(len(self.components)))
        return self._pack(*(EagerTensor(each, dtypes.int32) for each in ids))  # type: ignore[no-any-return]

    def pack(self, tensors: Sequence[Any]) -> Any:
        """Makes parallel tensors from a tensor, or a structure of them, for each component."""
        _require_eager()
        if len(tensors) != len(self.components):
            raise ValueError(
                f"Creating a parallel tensor requires one tensor per component. Got {len(tensors)} "
                f"for {len(self.components)} components."
            )
        with placement.device(None):
            values = nest.map_structure(_read, list(tensors))
        return nest.map_structure(self._pack, *values, expand_composites=True)

    def _pack(self, *tensors: Any) -> Any:
        parts = []
        for spec, tensor in zip(self._specs, tensors, strict=True):
            if not isinstance(tensor, EagerTensor):
                raise ValueError(f"Every component must already be a tensor, unlike {tensor!r}.")
            if tensor.dtype is not tensors[0].dtype:
                kinds = ", ".join(each.dtype.name for each in tensors)
                raise errors.InternalError(
                    None, None, f"Components must have one dtype, not {kinds}."
                )
            place, tensor = catalog.resolve(spec), settled(tensor)
            parts.append(place.adopt(tensor) if place and not tensor.dtype.is_opaque else tensor)
        return self._device.wrap(tuple(parts), parts[0].dtype, fact_at_hand(parts[0]).handle)

    def unpack(self, parallel_tensor: Any) -> list[Any]:
        """For each component, its part of a parallel tensor or of a structure of them."""
        _require_eager()
        structure = nest.map_structure(_read, parallel_tensor)
        columns = list(map(self._unpack, nest.flatten(structure, expand_composites=True)))
        return [
            nest.pack_sequence_as(structure, [each[i] for each in columns], expand_composites=True)
            for i in range(len(self.components))
        ]

    def _unpack(self, tensor: Any) -> Parts:
        if not isinstance(tensor, EagerTensor):
            raise ValueError(f"Expected a tensor to unpack, but got {tensor!r}.")
        if place_of(tensor := settled(tensor)) is not self._device:
            raise errors.invalid_argument(
                f"Expected a parallel tensor on {self._name}, but got one on {tensor.device}."
            )
        return self._device.handle_of(tensor)  # type: ignore[no-any-return]

    def __enter__(self) -> ParallelDevice:
        _require_eager()
        self._scope.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._scope.__exit__(*exception)


def unpack(tensor: Any) -> list[Any]:
    """The parts of a tensor or variable, on whichever parallel device it is."""
    value = settled(_read(tensor))
    place = place_of(value)
    if not isinstance(place, HandledDevice) or not isinstance(place.handler, _Components):
        raise ValueError(f"{tensor!r} is not on a parallel device.")
    return list(place.handle_of(value))


def _canonical(spec: DeviceSpec) -> DeviceSpec:
    return local_spec("CPU", 0).make_merged_spec(spec)


def _read(value: Any) -> Any:
    """A variable's value; anything else as it is."""
    is_variable = is_tensor_like(value) and not isinstance(value, CompositeTensor)
    return convert(value) if is_variable else value


def _require_eager() -> None:
    if current_graph() is not None:
        raise NotImplementedError(
            "A ParallelDevice cannot be used inside a tf.function. Call the function inside the "
            "device's scope instead."
        )
