"""Stands in for `tensorflow.python.client.device_lib`, and for the list of plugged-in devices."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.devices import configuration
from tensorbrook._src.formats.protos.messages import pb


def list_local_devices(session_config: Any = None) -> list[Any]:
    return [
        pb.DeviceAttributes(name=device.name, device_type=device.device_type)
        for device in configuration.list_logical_devices()
    ]


def TF_ListPluggablePhysicalDevices() -> list[Any]:
    return [each for each in configuration.list_physical_devices() if each.device_type != "CPU"]
