"""Tools for testing that TensorFlow may still change."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.devices.asynchrony import sync_devices as sync_devices

__getattr__, __dir__ = lazy_exports(__name__)
