"""The functions of `tf.config` that list and configure devices."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import settings
from tensorbrook._src.core.device_names import (
    LogicalDevice,
    LogicalDeviceConfiguration,
    PhysicalDevice,
)
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.pluggable import PluggedDevice
from tensorbrook._src.devices.thread_state import asked

_POLICIES = ("silent", "silent_for_int32", "warn", "explicit")


def get_soft_device_placement() -> bool:
    """Whether another device stands in for one that does not exist, or lacks a kernel."""
    return catalog.soft_placement


def set_soft_device_placement(enabled: bool) -> None:
    """Sets whether another device stands in for one that does not exist, or lacks a kernel."""
    catalog.soft_placement = bool(enabled)


def get_device_policy() -> str:
    """What this thread does when an op's input is on another device."""
    return asked.policy


def set_device_policy(device_policy: str | None) -> None:
    """Sets whether this thread copies inputs between devices silently, with a warning, or never."""
    if device_policy not in (None, *_POLICIES):
        raise ValueError(f"The device policy must be one of {_POLICIES}, not {device_policy!r}.")
    asked.policy = device_policy or "silent"


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware that can run ops, of one type or of all."""
    return [each.name for each in catalog.hardware(device_type)]


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The devices that ops can be placed on, of one type or of all."""
    local = [
        LogicalDevice(f"/device:{device.short_name}", str(device.spec.device_type))
        for device in catalog.logical_devices(device_type)
    ]
    tasks = catalog.cluster if device_type in (None, "CPU") else ()
    return local + [LogicalDevice(spec.to_string(), "CPU") for spec in tasks]


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware that is in use, of one type or of all."""
    return [each.name for each in catalog.hardware(device_type) if each.is_visible]


def _hardware(device: Any) -> catalog.Hardware:
    for each in catalog.hardware(getattr(device, "device_type", None)):
        if each.name == device:
            return each
    raise ValueError(f"{device!r} is not among tf.config.list_physical_devices().")


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Chooses the hardware of one type, or of all, to use. The CPU cannot be left out."""
    given = [devices] if isinstance(devices, PhysicalDevice) else devices
    chosen = [_hardware(each).name for each in given]
    affected = catalog.hardware(device_type)
    if any(each.plugin is None and each.name not in chosen for each in affected):
        raise ValueError("The CPU cannot be hidden: it is the only device that runs every op.")
    for each in affected:
        each.is_visible = each.name in chosen
    placement.default_changed()


def get_logical_device_configuration(device: Any) -> list[LogicalDeviceConfiguration] | None:
    """What `set_logical_device_configuration` was given for this device, or None."""
    parts = _hardware(device).parts
    return None if parts is None else list(parts)


def set_logical_device_configuration(device: Any, logical_devices: Any) -> None:
    """Divides hardware into logical devices. All but a CPU's need a `memory_limit`, in MiB."""
    hardware, parts = _hardware(device), list(logical_devices)
    for part in parts:
        if not isinstance(part, LogicalDeviceConfiguration):
            raise ValueError(f"Expected a LogicalDeviceConfiguration, but got {part!r}.")
        if hardware.plugin is None and part != LogicalDeviceConfiguration():
            raise ValueError("A CPU takes no memory limit, priority or ordinal.")
        if hardware.plugin is not None and not (part.memory_limit or 0) > 0:
            raise ValueError(f"Each part of {device.name} needs a positive `memory_limit`.")
        if part != LogicalDeviceConfiguration(part.memory_limit):
            raise NotImplementedError("A logical device takes no priority or ordinal.")
    hardware.parts = parts


def get_device_details(device: Any) -> dict[str, Any]:
    """What is known of a device's make. Nothing is reported for the CPU."""
    plugin = _hardware(device).plugin
    return {} if plugin is None else dict(plugin.details())


def _with_own_memory(device: Any) -> catalog.Hardware:
    hardware = _hardware(device)
    if hardware.plugin is None:
        raise ValueError("Memory growth applies only to a device with memory of its own.")
    return hardware


def get_memory_growth(device: Any) -> bool | None:
    """What `set_memory_growth` was given for this device, or None."""
    return _with_own_memory(device).memory_growth


def set_memory_growth(device: Any, enable: bool) -> None:
    """Asks for a device's memory to be claimed bit by bit, as it is in any case."""
    _with_own_memory(device).memory_growth = bool(enable)


def _plugged(name: str) -> PluggedDevice:
    device = catalog.find(placement.as_spec(name))
    if device is None:
        raise ValueError(f"No matching devices found for {name!r}.")
    if not isinstance(device, PluggedDevice):
        raise ValueError(f"Memory is counted only on a device that has its own, unlike {name!r}.")
    return device


def get_memory_info(device: str) -> dict[str, int]:
    """The bytes that a device's tensors take: "current", and at their "peak"."""
    memory = _plugged(device).memory
    return {"current": memory.current, "peak": memory.peak}


def get_memory_usage(device: str) -> int:
    """The bytes that a device's tensors take now."""
    return get_memory_info(device)["current"]


def reset_memory_stats(device: str) -> None:
    """Sets a device's peak of memory to what is in use now."""
    memory = _plugged(device).memory
    memory.peak = memory.current


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Whether ops can run on a GPU; with a capability, on one that reports that much or more."""
    least = tuple(min_cuda_compute_capability or ())
    found = [
        get_device_details(gpu).get("compute_capability") for gpu in get_visible_devices("GPU")
    ]
    return any(not (cuda_only or least) if each is None else tuple(each) >= least for each in found)


def gpu_device_name() -> str:
    """The name of the first GPU, or an empty string."""
    return next((gpu.name for gpu in list_logical_devices("GPU")), "")


def is_built_with_cuda() -> bool:
    """Whether the CUDA device is switched on."""
    return settings.uses_cuda()


def is_built_with_rocm() -> bool:
    """Whether this build holds ROCm or XLA. It holds neither."""
    return False
