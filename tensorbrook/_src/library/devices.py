"""Devices and their names. There is one device: the CPU."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tensorbrook._src.core import errors
from tensorbrook._src.graph.graph import current_graph

_PART = re.compile(
    r"job:(?P<job>[^:]+)|replica:(?P<replica>\d+)|task:(?P<task>\d+)"
    r"|(?:device:(?=\w+:)|(?=(?i:[cgt]pu)(?::|$)))(?P<device_type>\w+)(?::(?:(?P<device_index>\d+)|\*))?"
)


@dataclasses.dataclass(frozen=True)
class DeviceSpec:
    """The parts of a device's name, any of which may be left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        for field in ("replica", "task", "device_index"):
            if (number := getattr(self, field)) is not None:
                object.__setattr__(self, field, int(number))
        if self.device_type in ("cpu", "gpu", "tpu"):
            object.__setattr__(self, "device_type", self.device_type.upper())

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """Reads a name such as "/job:worker/task:1/device:GPU:0" or "CPU:0"."""
        fields: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            match = _PART.fullmatch(part)
            if match is None or (match["device_type"] and "device_type" in fields):
                raise ValueError(f"{spec!r} is not the name of a device: {part!r} does not fit.")
            fields |= {field: text for field, text in match.groupdict().items() if text}
        return cls(**fields)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        return self.from_string(spec)

    def to_string(self) -> str:
        named = {"job": self.job, "replica": self.replica, "task": self.task}
        text = "".join(f"/{field}:{value}" for field, value in named.items() if value is not None)
        if self.device_type is None:
            return text
        index = "*" if self.device_index is None else self.device_index
        return f"{text}/device:{self.device_type}:{index}"

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """This spec, overridden by the parts that `dev` sets."""
        return self.replace(**{name: part for name, part in vars(dev).items() if part is not None})

    def replace(self, **kwargs: Any) -> DeviceSpec:
        return dataclasses.replace(self, **kwargs)


class PhysicalDevice(NamedTuple):
    """A piece of hardware."""

    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    """A device that ops can be placed on."""

    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    """How much of a physical device one logical device gets."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_CPU_SPEC = DeviceSpec("localhost", 0, 0, "CPU", 0)
_soft_placement = True
_cpu_configuration: list[LogicalDeviceConfiguration] | None = None


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """Asks for the ops of a `with` block to run on a device. The CPU stands in for any other."""
    if callable(device_name):
        raise RuntimeError("tf.device takes the name of a device, not a function.")
    if isinstance(device_name, LogicalDevice):
        device_name = device_name.name
    return _placed_on(device_name)


@contextlib.contextmanager
def _placed_on(name: Any) -> Iterator[None]:
    if not isinstance(name, str | DeviceSpec | None):
        raise ValueError(f"Expected the name of a device, but got {name!r}.")
    spec = name if isinstance(name, DeviceSpec) else DeviceSpec.from_string(name or "")
    if not _soft_placement and _CPU_SPEC.make_merged_spec(spec) != _CPU_SPEC:
        raise errors.invalid_argument(
            f"There is no device {spec.to_string()}, and soft device placement is off."
        )
    graph = current_graph()
    with graph.device(name) if graph and not graph.building_function else contextlib.nullcontext():
        yield


def get_soft_device_placement() -> bool:
    """Whether the CPU stands in for a device that does not exist."""
    return _soft_placement


def set_soft_device_placement(enabled: bool) -> None:
    """Sets whether the CPU stands in for a device that does not exist."""
    global _soft_placement
    _soft_placement = bool(enabled)


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware that can run ops, of one type or of all."""
    return [_CPU] if device_type in (None, "CPU") else []


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The devices that ops can be placed on, of one type or of all."""
    return [LogicalDevice("/device:CPU:0", "CPU") for _ in list_physical_devices(device_type)]


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware that is in use, of one type or of all."""
    return list_physical_devices(device_type)


def _require_known(device: Any) -> None:
    if device != _CPU:
        raise ValueError(f"{device!r} is not among tf.config.list_physical_devices().")


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Chooses the hardware of one type, or of all, to use. The CPU cannot be left out."""
    chosen = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    for each in chosen:
        _require_known(each)
    if list_physical_devices(device_type) and not chosen:
        raise ValueError("The CPU is the only device, so it cannot be hidden.")


def get_logical_device_configuration(device: Any) -> list[LogicalDeviceConfiguration] | None:
    """What `set_logical_device_configuration` was given for this device, or None."""
    _require_known(device)
    return _cpu_configuration


def set_logical_device_configuration(device: Any, logical_devices: Any) -> None:
    """Divides hardware into logical devices. The CPU can only be one, with no limits."""
    global _cpu_configuration
    _require_known(device)
    if any(each != LogicalDeviceConfiguration() for each in logical_devices):
        raise ValueError("A CPU takes no memory limit, priority or ordinal.")
    if len(logical_devices) != 1:
        raise NotImplementedError("The CPU cannot be divided into several logical devices.")
    _cpu_configuration = list(logical_devices)


def get_device_details(device: Any) -> dict[str, Any]:
    """What is known of a GPU's make. Nothing is reported for the CPU."""
    _require_known(device)
    return {}


def set_memory_growth(device: Any, enable: bool) -> None:
    """Sets whether a GPU's memory is claimed bit by bit. The CPU has no such choice."""
    _require_known(device)
    raise ValueError("Memory growth can be set only for a GPU.")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Whether ops can run on a GPU."""
    return bool(list_logical_devices("GPU"))


def gpu_device_name() -> str:
    """The name of the first GPU, or an empty string."""
    return next((gpu.name for gpu in list_logical_devices("GPU")), "")


def is_built_with_cuda() -> bool:
    """Whether this build holds CUDA, ROCm or XLA. It holds none of them."""
    return False
