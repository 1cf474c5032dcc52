"""A client's side of a task: requests, and the lifetimes of what the task keeps for it."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import itertools
import os
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.distribute.cluster import network, shipping, store
from tensorbrook._src.distribute.cluster.store import Handle, StepId

# How long a task that was there may refuse connections before it counts as lost.
PATIENCE_SECONDS = 5.0


class Unreachable(errors.UnavailableError):
    """This process got no answer from the task at `address`."""

    address = ""


class Task:
    def __init__(self, address: str) -> None:
        self.address = address
        self._idle: list[Any] = []
        # Finalizers may run anywhere, so the next request tells the task of these.
        self._released: collections.deque[str] = collections.deque()
        self._placed: dict[int, Handle] = {}
        self._heartbeat: Any = None

    async def _exchange(self, frames: Any, timeout: float) -> network.Frames:
        while self._idle and self._idle[-1].closed():
            self._idle.pop()
        comm = self._idle.pop() if self._idle else await network.connect(self.address, timeout)
        self._heartbeat = self._heartbeat or asyncio.create_task(self._keep_session())
        released = [self._released.popleft() for _ in range(len(self._released))]
        try:
            message = {"client": this_client.name, "released": released, "frames": frames}
            await comm.write({"op": store.OPERATION, **message})
            answer = await comm.read()
        except BaseException:
            comm.abort()
            raise
        self._idle.append(comm)
        if not isinstance(answer, dict) or "frames" not in answer:
            raise OSError("what listens there is no tf.distribute.Server")
        return answer["frames"]  # type: ignore[no-any-return]

    async def _keep_session(self) -> None:
        while True:
            await asyncio.sleep(store.SESSION_SECONDS / 20)
            with contextlib.suppress(OSError):
                await self._exchange(network.to_frames((store.ping, ())), 0)

    def submit(
        self, function: Callable[..., Any], *arguments: Any, timeout: float = PATIENCE_SECONDS
    ) -> Callable[[], Any]:
        """Sends a request, and returns the function that waits for its result.

        `timeout` limits the wait for a connection, and not the work.
        """
        try:
            frames = network.to_frames((function, arguments), shipping.pickler())
        except (pickle.PicklingError, TypeError) as error:
            raise errors.invalid_argument(f"Cannot send this to {self.address}: {error}") from None
        future = network.start(self._exchange(frames, timeout))

        def result(keeps_alive: Any = arguments) -> Any:
            try:
                value, failure = network.from_frames(future.result())
            except OSError as error:
                failure = Unreachable(None, None, f"Cannot reach {self.address}: {error}")
                failure.address = self.address
            finally:
                future.cancel()
            if failure is not None:
                raise failure
            return value

        return result

    def request(
        self, function: Callable[..., Any], *arguments: Any, timeout: float = PATIENCE_SECONDS
    ) -> Any:
        return self.submit(function, *arguments, timeout=timeout)()

    def own(self, handle: Handle) -> Handle:
        """Has the task free the value once this very object is gone."""
        weakref.finalize(handle, self._released.append, handle.key)
        return handle

    def place(
        self, owner: Any, value: Callable[[], Any], make: Callable[[Any], Any] | None = None
    ) -> Handle:
        """The task's copy of `value()`, or what it `make`s of that. It lasts as `owner` does."""
        if (handle := self._placed.get(id(owner))) is None:
            handle = self.own(self.request(store.put, self.address, make, value()))
            self._placed[id(owner)] = handle
            weakref.finalize(owner, self._placed.pop, id(owner), None)
        return handle

    def forget_placed(self) -> None:
        self._placed.clear()


class _Client:
    """This process, as tasks know it."""

    def __init__(self) -> None:
        self.name = uuid.uuid4().hex
        self._tasks: dict[str, Task] = {}
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._open: collections.OrderedDict[int, None] = collections.OrderedDict()

    def task(self, address: str) -> Task:
        return self._tasks.get(address) or self._tasks.setdefault(address, Task(address))

    def open_step(self) -> int:
        with self._lock:
            number = next(self._numbers)
            self._open[number] = None
        return number

    def step_id(self, number: int) -> StepId:
        with self._lock:
            return StepId(self.name, number, next(iter(self._open)))

    def close_step(self, number: int) -> None:
        with self._lock:
            del self._open[number]


this_client = _Client()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=this_client.__init__)  # type: ignore[misc]
