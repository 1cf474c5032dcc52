"""What sessions and contexts share: a ConfigProto, and the devices that it gives them."""

from __future__ import annotations

import threading
from typing import Any

from tensorbrook._src.capi import memory
from tensorbrook._src.capi.boundary import CData, Handle, export, export_as
from tensorbrook._src.core import settings
from tensorbrook._src.core.device_names import LogicalDeviceConfiguration
from tensorbrook._src.core.op import MEMORY_LIMIT
from tensorbrook._src.devices import catalog
from tensorbrook._src.devices.base import Device
from tensorbrook._src.formats.protos.messages import pb

_MAX_CPUS = 1024
_configuring = threading.Lock()


class Configured(Handle):
    """The options of a session or a context."""

    def __init__(self) -> None:
        self.config = pb.ConfigProto()

    def apply(self) -> list[Device]:
        """Makes the settings, which hold for the whole process, and gives the devices to use."""
        limits = self.config.device_count
        if not 0 < (cpus := limits.get("CPU", 1)) <= _MAX_CPUS:
            raise ValueError(f"There must be from 1 to {_MAX_CPUS} CPU devices, not {cpus}")
        with _configuring:
            if self.config.intra_op_parallelism_threads > 0:
                settings.thread_count = self.config.intra_op_parallelism_threads
            if cpus > len(catalog.logical_devices("CPU")):
                catalog.hardware("CPU")[0].parts = [LogicalDeviceConfiguration()] * cpus
        limits = {**limits, "CPU": cpus}
        devices = catalog.logical_devices()
        return [d for d in devices if d.index < limits.get(d.spec.device_type, len(devices))]


@export_as("TF_SetConfig", "TFE_ContextOptionsSetConfig")
def set_config(options: Configured, proto: bytes) -> None:
    options.config = memory.parse(pb.ConfigProto, proto)


@export
def TF_EnableXLACompilation(options: Configured, is_on: bool) -> None:
    _set_compiling(options.config, is_on)


def _set_compiling(config: Any, is_on: bool) -> None:
    config.graph_options.optimizer_options.global_jit_level = "ON_1" if is_on else "OFF"


@export
def TF_CreateConfig(compiles_at_once: bool, allows_growth: bool, cpu_count: int) -> CData:
    config = pb.ConfigProto(
        device_count={"CPU": cpu_count}, gpu_options={"allow_growth": allows_growth}
    )
    _set_compiling(config, compiles_at_once)
    return memory.new_buffer(config)


@export
def TF_CreateRunOptions(is_traced: bool) -> CData:
    return memory.new_buffer(pb.RunOptions(trace_level="FULL_TRACE" if is_traced else "NO_TRACE"))


class DeviceList(Handle, deleter="TF_DeleteDeviceList"):
    def __init__(self, devices: list[Device]) -> None:
        self.devices = devices

    def at(self, index: int) -> Device:
        if not 0 <= index < len(self.devices):
            raise ValueError(f"There are {len(self.devices)} devices, and so no device {index}")
        return self.devices[index]


@export
def TF_DeviceListCount(devices: DeviceList) -> int:
    return len(devices.devices)


@export
def TF_DeviceListName(devices: DeviceList, index: int) -> CData:
    return devices.lend(devices.at(index).name)


@export
def TF_DeviceListType(devices: DeviceList, index: int) -> CData:
    return devices.lend(str(devices.at(index).spec.device_type))


@export
def TF_DeviceListMemoryBytes(devices: DeviceList, index: int) -> int:
    devices.at(index)
    return MEMORY_LIMIT


@export
def TF_DeviceListIncarnation(devices: DeviceList, index: int) -> int:
    """A number that tells a device from any other, and is never 0."""
    return id(devices.at(index))
