"""The names of devices."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tensorbrook._src.core.plugins import Registry

_PART = re.compile(
    r"job:(?P<job>[^:]+)|replica:(?P<replica>\d+)|task:(?P<task>\d+)"
    r"|(?P<prefix>device:(?=\w+:))?(?P<device_type>\w+)(?::(?:(?P<device_index>\d+)|\*))?"
)
_STANDARD_TYPES = ("CPU", "GPU", "TPU", "CUSTOM")


class DeviceType(NamedTuple):
    find_devices: Callable[[], Iterable[Any]]
    preferred: bool


DEVICE_TYPES: Registry[DeviceType] = Registry("device type")


def _is_known_type(word: str) -> bool:
    return word.upper() in _STANDARD_TYPES or DEVICE_TYPES.get(word.upper()) is not None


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
            found = (
                {name: text for name, text in match.groupdict().items() if text} if match else {}
            )
            kind = found.get("device_type")
            if kind and not found.pop("prefix", None):
                found = found | {"device_type": kind.upper()} if _is_known_type(kind) else {}
            if not found or (kind and "device_type" in fields):
                raise ValueError(f"{spec!r} is not the name of a device: {part!r} does not fit.")
            fields |= found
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


def local_spec(device_type: str, index: int) -> DeviceSpec:
    """The full name of a device of this process."""
    return DeviceSpec("localhost", 0, 0, device_type, index)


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
