"""Finding GPUs, or the reason why there are none."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import NamedTuple

from tensorbrook._src.core import settings
from tensorbrook._src.core.device_names import DEVICE_TYPES, DeviceType
from tensorbrook._src.devices import placement
from tensorbrook._src.devices.interface import PluggableDevice


class Search(NamedTuple):
    gpus: list[PluggableDevice]
    problems: list[str]  # Why there are no more.


def _has_driver() -> bool:
    """CuPy takes a second to import, so this is asked first."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


@functools.cache
def search() -> Search:
    """The driver itself heeds CUDA_VISIBLE_DEVICES."""
    if not settings.uses_cuda():
        return Search([], ["GPUs are off unless TENSORBROOK_CUDA=1 is set"])
    if not _has_driver():
        return Search([], ["NVIDIA's driver (libcuda) is not installed"])
    from tensorbrook._src.devices.cuda import device, driver

    try:
        found = list(map(driver.Gpu, range(driver.count())))
    except (ImportError, RuntimeError) as error:
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        return Search(
            [], [f"{error}" + f"; CUDA_VISIBLE_DEVICES is {chosen!r}" * (chosen is not None)]
        )
    problems = [
        f"{gpu.name} is older than compute capability 7.0" for gpu in found if not gpu.target
    ]
    return Search([device.CudaDevice(gpu) for gpu in found if gpu.target], problems)


def register() -> None:
    if settings.uses_cuda():
        DEVICE_TYPES.entries["GPU"] = DeviceType(lambda: search().gpus, preferred=True)
        placement.default_changed()
