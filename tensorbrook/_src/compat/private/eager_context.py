"""Stands in for `tensorflow.python.eager.context`."""

from __future__ import annotations

import contextlib
from typing import Any

from tensorbrook._src.core.context import scoped
from tensorbrook._src.devices.asynchrony import (
    async_clear_error as async_clear_error,
    async_scope as async_scope,
    async_wait as async_wait,
    executor_scope as executor_scope,
)
from tensorbrook._src.devices.configuration import (
    list_physical_devices,
    set_logical_device_configuration,
)
from tensorbrook._src.devices.registration import is_custom_device as is_custom_device
from tensorbrook._src.devices.thread_state import asked
from tensorbrook._src.library.flow.scopes import executing_eagerly as executing_eagerly


class _Context:
    executing_eagerly = staticmethod(executing_eagerly)

    def clear_kernel_cache(self) -> None:
        """There is nothing to drop: compiled code goes with its function."""


def context() -> _Context:
    return _Context()


def get_device_name() -> str:
    return asked.spec.to_string()


def get_config() -> Any:
    from tensorbrook._src.formats.protos.messages import pb

    return pb.ConfigProto()


def _reset_context() -> None:
    """Makes the CPU one device again. Tests call this before they divide it."""
    set_logical_device_configuration(list_physical_devices("CPU")[0], [])


def eager_mode() -> contextlib.AbstractContextManager[None]:
    """Runs the ops of a `with` block at once, even while a graph is being built."""
    return contextlib.nullcontext() if executing_eagerly() else scoped(handler=None)
