"""What `tensorbrook.extend` offers for devices."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tensorbrook._src.core import plugins
from tensorbrook._src.core.device_names import DEVICE_TYPES, DeviceSpec, DeviceType, local_spec
from tensorbrook._src.core.plugins import PluginError
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.base import place_of, settled
from tensorbrook._src.devices.custom import HandledDevice
from tensorbrook._src.devices.interface import CustomDevice, PluggableDevice


def _full_spec(name: Any) -> DeviceSpec | None:
    try:
        spec = placement.as_spec(name)
    except ValueError:
        return None
    if spec.device_type is None or spec.device_index is None:
        return None
    return local_spec(spec.device_type, spec.device_index).make_merged_spec(spec)


def _is_local(spec: DeviceSpec) -> bool:
    return (spec.job, spec.replica, spec.task) == ("localhost", 0, 0)


def register_custom_device(name: str, device: CustomDevice) -> str:
    """Has `device` receive the ops placed on a name such as "/device:LOG:0". Returns it in full."""
    spec = _full_spec(name)
    if spec is None:
        raise PluginError(
            f"A custom device needs a name with a type and an index, such as '/device:LOG:0', "
            f"unlike {name!r}"
        )
    if not isinstance(device, CustomDevice):
        raise PluginError(f"Custom device {name!r} must be a CustomDevice, not {device!r}")
    if _is_local(spec) and spec.device_type in ("CPU", *DEVICE_TYPES.all()):
        raise PluginError(f"The name {name!r} belongs to the {spec.device_type} device type")
    catalog.CUSTOM_DEVICES.add(spec.to_string(), HandledDevice(spec, device))
    return spec.to_string()


def is_custom_device(name: str) -> bool:
    """Whether a custom device has this name."""
    spec = _full_spec(name)
    return spec is not None and catalog.CUSTOM_DEVICES.get(spec.to_string()) is not None


def register_device_type(
    device_type: str,
    find_devices: Callable[[], Iterable[PluggableDevice]],
    *,
    preferred: bool = False,
) -> None:
    """Adds a type of hardware. `find_devices` is called once, when its devices are first needed.

    The first device of a `preferred` type takes the ops that name no device, as a GPU does.
    """
    if not isinstance(device_type, str) or not re.fullmatch(r"[A-Z][A-Z0-9_]*", device_type):
        raise PluginError(f"A device type is a word in capitals, unlike {device_type!r}")
    if not callable(find_devices):
        raise PluginError(f"Device type {device_type!r} needs a function that finds its devices")
    specs = [custom.spec for custom in catalog.CUSTOM_DEVICES.all().values()]
    if device_type in ("CPU", "CUSTOM", *(spec.device_type for spec in filter(_is_local, specs))):
        raise PluginError(f"The device type {device_type!r} is already in use")
    if preferred:
        plugins.on_unload(placement.default_changed)
    DEVICE_TYPES.add(device_type, DeviceType(find_devices, bool(preferred)))
    if preferred:
        placement.default_changed()


class DebugInfo(NamedTuple):
    """Where a tensor is, and its shape as that device stores it."""

    device: str
    shape_on_device: Shape


def debug_info(tensor: Tensor) -> DebugInfo:
    """How an eager tensor is stored. It waits for a pending one."""
    if not isinstance(tensor, EagerTensor):
        raise TypeError(f"Only an eager tensor is stored anywhere, and {tensor!r} is not one.")
    tensor = settled(tensor)
    return DebugInfo(tensor.device, place_of(tensor).shape_on_device(tensor))
