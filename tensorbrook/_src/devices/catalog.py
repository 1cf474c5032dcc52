"""The devices that there are, and the one that a name comes to."""

from __future__ import annotations

import dataclasses
import functools
import math
import threading
import warnings
from collections.abc import Iterator

from tensorbrook._src.core.device_names import (
    DEVICE_TYPES,
    DeviceSpec,
    DeviceType,
    LogicalDeviceConfiguration,
    PhysicalDevice,
    local_spec,
)
from tensorbrook._src.core.plugins import Registry
from tensorbrook._src.devices.base import FIRST_CPU, Device, HostDevice, MissingDevice
from tensorbrook._src.devices.custom import HandledDevice
from tensorbrook._src.devices.interface import PluggableDevice
from tensorbrook._src.devices.pluggable import PluggedDevice

CUSTOM_DEVICES: Registry[HandledDevice] = Registry("custom device")
soft_placement = True
# The tasks of the cluster that this process is connected to.
cluster: dict[DeviceSpec, Device] = {}


@dataclasses.dataclass
class Hardware:
    """A physical device, and how the program has configured it."""

    name: PhysicalDevice
    plugin: PluggableDevice | None = None
    is_visible: bool = True
    parts: list[LogicalDeviceConfiguration] | None = None
    memory_growth: bool | None = None


class _Family:
    """The hardware of one type, and its logical devices, which are numbered across it."""

    def __init__(self, kind: str, plugins: list[PluggableDevice] | list[None]) -> None:
        self.kind = kind
        self.hardware = [
            Hardware(PhysicalDevice(f"/physical_device:{kind}:{index}", kind), plugin)
            for index, plugin in enumerate(plugins)
        ]
        # Kept so that a device stays the same object for as long as its configuration does.
        self._device = functools.cache(self._new_device)

    def _new_device(self, index: int, position: int, megabytes: float | None) -> Device:
        spec, plugin = local_spec(self.kind, index), self.hardware[position].plugin
        if plugin is None:
            return HostDevice(spec) if index else FIRST_CPU
        return PluggedDevice(spec, plugin, math.inf if megabytes is None else megabytes * 2**20)

    def devices(self) -> list[Device]:
        parts = [
            (position, part.memory_limit)
            for position, each in enumerate(self.hardware)
            if each.is_visible
            for part in each.parts or [LogicalDeviceConfiguration()]
        ]
        with _lock:
            return [self._device(index, *part) for index, part in enumerate(parts)]


_lock = threading.RLock()
_CPUS = _Family("CPU", [None])
_found: dict[str, tuple[DeviceType, _Family]] = {}


def _search(kind: str, registered: DeviceType) -> list[PluggableDevice]:
    try:
        found = list(registered.find_devices())
        if not all(isinstance(each, PluggableDevice) for each in found):
            raise TypeError(f"Expected PluggableDevice objects, but got {found!r}")
    except Exception as error:  # A missing driver must not hide the other devices.
        warnings.warn(f"No {kind} devices could be listed: {error!r}", RuntimeWarning, stacklevel=2)
        return []
    return found


def _family(kind: str) -> _Family | None:
    if kind == "CPU":
        return _CPUS
    if (registered := DEVICE_TYPES.get(kind)) is None:
        return None
    with _lock:
        if kind not in _found or _found[kind][0] is not registered:
            _found[kind] = registered, _Family(kind, _search(kind, registered))
        return _found[kind][1]


def _families(kind: str | None) -> Iterator[_Family]:
    return filter(None, map(_family, ["CPU", *DEVICE_TYPES.all()] if kind is None else [kind]))


def hardware(kind: str | None = None) -> list[Hardware]:
    return [each for family in _families(kind) for each in family.hardware]


def logical_devices(kind: str | None = None) -> list[Device]:
    return [device for family in _families(kind) for device in family.devices()]


def preferred_device() -> Device | None:
    """The device that takes the ops which name none, if any but the CPU does."""
    kinds = [kind for kind, registered in DEVICE_TYPES.entries.items() if registered.preferred]
    return next((device for kind in kinds for device in logical_devices(kind)), None)


def _fits(full: DeviceSpec, spec: DeviceSpec) -> bool:
    parts = vars(full)
    return all(part is None or part == parts[name] for name, part in vars(spec).items())


def find(spec: DeviceSpec) -> Device | None:
    """The first device whose name has all the parts that `spec` gives."""
    for device in logical_devices(spec.device_type):
        if _fits(device.spec, spec):
            return device
    for full, device in cluster.items():
        if spec.job is not None and _fits(full, spec):
            return device
    return next((each for each in CUSTOM_DEVICES.all().values() if _fits(each.spec, spec)), None)


def resolve(spec: DeviceSpec) -> Device | None:
    """Where the ops go that ask for `spec`; None if it leaves that open."""
    if spec.device_type is None and _fits(FIRST_CPU.spec, spec):
        return None
    if (device := find(spec)) is not None:
        return device
    # This process never stands in for a task, though a task's CPU does for its other devices.
    names_task = bool(cluster) and spec.job not in (None, FIRST_CPU.spec.job)
    if soft_placement and names_task:
        device = find(spec.replace(device_type=None, device_index=None))
    if device is None and (names_task or not soft_placement):
        others = [*cluster.values(), *CUSTOM_DEVICES.all().values()]
        return MissingDevice(spec, [*logical_devices(), *others])
    return device or next(iter(logical_devices(spec.device_type or "CPU")), FIRST_CPU)
