"""Dask's connections, on an event loop that has a thread to itself."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import io
import os
import pickle
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import numpy as np

from tensorbrook._src.core import errors, settings
from tensorbrook._src.core.extras import require
from tensorbrook._src.distribute.cluster import security

T = TypeVar("T")
# A pickle, and then the memory of its large arrays.
Frames = list[Any]

_DEFAULT_CONNECT_SECONDS = 300.0
# Dask's own back-off has no ceiling, so it is started afresh this often.
_ROUND_SECONDS = 2.0
_HANDSHAKE_SECONDS = 30.0
_UNCOPIED_BYTES = 1 << 15
_starting = threading.Lock()


def dask(module: str) -> Any:
    return require(f"distributed.{module}", extra="cluster")


def connect_timeout() -> float:
    """How long to wait for a task to start."""
    return settings.seconds("TENSORBROOK_CONNECT_TIMEOUT", _DEFAULT_CONNECT_SECONDS)


@functools.cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="tensorbrook-network", daemon=True).start()
    return loop


def start(work: Coroutine[Any, Any, T]) -> Any:
    """The future of a coroutine that runs on the loop."""
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop)


def wait(work: Coroutine[Any, Any, T]) -> T:
    future = start(work)
    try:
        return future.result()  # type: ignore[no-any-return]
    finally:
        future.cancel()


def to_frames(item: Any, pickler: Callable[..., pickle.Pickler] = pickle.Pickler) -> Any:
    """What to put in a message. The arrays in `item` must not change until that is sent."""
    buffers: list[pickle.PickleBuffer] = []

    def is_copied(buffer: pickle.PickleBuffer) -> bool:
        if is_small := buffer.raw().nbytes < _UNCOPIED_BYTES:
            return is_small
        buffers.append(buffer)
        return False

    stream = io.BytesIO()
    pickler(stream, protocol=5, buffer_callback=is_copied).dump(item)
    return dask("protocol.serialize").ToPickle([stream.getvalue(), *buffers])


def from_frames(frames: Frames) -> Any:
    arrays = (np.frombuffer(frame, np.uint8) for frame in frames[1:])
    aligned = [array.copy() if array.ctypes.data % 16 else array for array in arrays]
    return pickle.loads(frames[0], buffers=aligned)


def listen(address: str, serve: Callable[[Any], Awaitable[None]]) -> Any:
    """Binds this address and no other, and has `serve` take each connection until it closes."""
    comms = dask("comm")

    async def serve_until_closed(comm: Any) -> None:
        try:
            with contextlib.suppress(OSError):
                await serve(comm)
        finally:
            comm.abort()

    async def bind(place: security.Endpoint, options: dict[str, Any]) -> Any:
        # Without a default host, Dask would look for this machine's outward address.
        return await comms.listen(place.url, serve_until_closed, default_host=place.host, **options)

    try:
        return wait(bind(security.endpoint(address), security.listening_options()))
    except OSError as error:
        raise errors.UnknownError(None, None, f"Cannot listen on {address}: {error}") from None


async def connect(address: str, timeout: float) -> Any:
    """Tries with back-off, and raises the last OSError once the time is up."""
    deadline, options = time.monotonic() + timeout, security.connecting_options()
    reason = "it did not answer"
    while True:
        started = time.monotonic()
        seconds = min(_ROUND_SECONDS, max(deadline - started, 0.05))
        try:
            # A host's name may appear only when its machine has started.
            url = (await asyncio.to_thread(security.endpoint, address)).url
            attempt = dask("comm").connect(url, timeout=seconds, **options)
            return await asyncio.wait_for(attempt, seconds + min(timeout, _HANDSHAKE_SECONDS))
        except OSError as error:
            reason = _reason(error) or reason  # The last attempt may be too short to learn one.
            if time.monotonic() >= deadline:
                raise OSError(reason) from None
        await asyncio.sleep(started + seconds - time.monotonic())


def _reason(error: OSError) -> str:
    if isinstance(error, dask("comm").CommClosedError):
        return f"it closed the connection, as it does if the TLS settings do not match ({error})"
    return str(error.__cause__ or error)


async def flush(comm: Any) -> None:
    """Waits until the operating system has all that was written."""
    if comm.stream is not None and comm.stream.writing():
        await comm.stream.write(b"")
