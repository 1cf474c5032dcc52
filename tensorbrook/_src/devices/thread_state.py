"""What the calling thread has asked for: a device, an executor, a policy for copies."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tensorbrook._src.core import context
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.devices.base import Device

if TYPE_CHECKING:
    from tensorbrook._src.devices.executor import Executor

ANYWHERE = DeviceSpec()


class _Asked(threading.local):
    # All enclosing `tf.device` scopes, merged, and the device that they come to.
    spec = ANYWHERE
    device: Device | None = None
    executor: Executor | None = None
    policy = "silent"


asked = _Asked()


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Runs a device's own code, whose ops must not come back to it, as plain eager code."""
    before = asked.spec, asked.device, asked.executor, asked.policy
    asked.spec, asked.device, asked.executor, asked.policy = ANYWHERE, None, None, "silent"
    try:
        with context.scoped(handler=None, placer=None, recorders=(), substitutes=()):
            yield
    finally:
        asked.spec, asked.device, asked.executor, asked.policy = before
