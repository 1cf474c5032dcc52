"""The switches for asynchronous eager execution. Each applies to the calling thread."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.executor import Executor
from tensorbrook._src.devices.thread_state import asked

# Enough to keep the executor busy. Each op that waits keeps its inputs alive.
DEFAULT_IN_FLIGHT_LIMIT = 64


def _use(executor: Executor | None) -> None:
    asked.executor = executor
    placement.refresh()


@contextlib.contextmanager
def executor_scope(executor: Executor) -> Iterator[None]:
    """Gives the ops of a `with` block to an executor. Leaving the block does not wait for them."""
    if not isinstance(executor, Executor):
        raise TypeError(f"Expected an Executor, but got {executor!r}.")
    before = asked.executor
    _use(executor)
    try:
        yield
    finally:
        _use(before)


def get_synchronous_execution() -> bool:
    """Whether each op has finished when it returns."""
    return asked.executor is None or not asked.executor.is_async()


def set_synchronous_execution(enable: bool | None) -> None:
    """With False, ops return before they have run. Going back waits for them, and may raise."""
    is_wanted = enable is None or bool(enable)
    if is_wanted != get_synchronous_execution():
        before = asked.executor
        _use(None if is_wanted else Executor(True, DEFAULT_IN_FLIGHT_LIMIT))
        if before is not None:
            before.wait()


def async_wait() -> None:
    """Waits for all pending ops. It raises the error of the first that failed, and clears it."""
    try:
        placement.PLACER.wait()
    except Exception:
        async_clear_error()
        raise


def async_clear_error() -> None:
    """Lets ops run again after one has failed. Those that were pending behind it never run."""
    if asked.executor is not None:
        asked.executor.clear_error()


@contextlib.contextmanager
def async_scope() -> Iterator[None]:
    """Ops in its block return before they have run. Its end waits for them, and may raise."""
    executor = asked.executor
    if executor is None or not executor.is_async():
        executor = Executor(True, DEFAULT_IN_FLIGHT_LIMIT)
    with executor_scope(executor):
        try:
            yield
        except Exception:
            executor._give_up()
            raise
        async_wait()


def sync_devices() -> None:
    """Waits for all pending ops, and for all that devices have queued."""
    async_wait()
    for device in catalog.logical_devices():
        device.synchronize()
