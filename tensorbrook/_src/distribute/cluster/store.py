"""What a task keeps for its clients, and how it answers them.

A request is a function, which the task calls with the client's session and then the arguments.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import dataclasses
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import context, dispatch, errors
from tensorbrook._src.core.facts import HandleData, Opaque
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.distribute.cluster import network, shipping

# The name of our messages among those that a Dask worker takes.
OPERATION = "tensorbrook"
# What a client leaves behind is freed after it has been silent for this long.
SESSION_SECONDS = 600.0
_THREADS = 64


class Handle(Opaque):
    """Names a value that the task at `address` keeps."""

    def __init__(
        self, address: str, key: str, shape: tuple[int, ...], contents: HandleData | None
    ) -> None:
        self.address, self.key, self.shape, self._contents = address, key, shape, contents

    @property
    def handle_data(self) -> HandleData | None:
        return self._contents


class Lost(errors.UnavailableError):
    """The task has no value for a handle."""


class Application(NamedTuple):
    """An op with the values of its inputs."""

    op: Op
    attrs: Attrs
    values: Sequence[Any]
    location: errors.Location | None = None

    def run(self, resolve: Callable[[Any], Any]) -> list[Any]:
        types = [dtype for arg in self.op.signature.inputs for dtype in arg.dtypes(self.attrs)]
        inputs = list(map(EagerTensor, map(resolve, self.values), types))
        outputs: Any = dispatch.run_kernel(self.op, inputs, self.attrs, self.location)[0]
        return [tensor._value for tensor in outputs]


class StepId(NamedTuple):
    """One run of a function, however often it is tried."""

    client: str
    number: int
    # The client's steps before this number are over, and will not be tried again.
    first_open: int


@dataclasses.dataclass
class Session:
    store: Store
    last_seen: float = 0.0
    keys: set[str] = dataclasses.field(default_factory=set)
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    first_open: int = 0
    # For each of the client's open steps: how many of its writes this task has applied.
    applied: dict[int, int] = dataclasses.field(default_factory=dict)

    def keep(self, value: Any, address: str, key: str | None = None) -> Handle:
        key = key or uuid.uuid4().hex
        self.store.values[key] = value
        self.keys.add(key)
        shape, contents = getattr(value, "shape", ()), getattr(value, "handle_data", None)
        return Handle(address, key, shape, contents)

    def release(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.keys.discard(key)
            self.store.values.pop(key, None)

    def resolve(self, value: Any) -> Any:
        """The value that a handle names. Anything else stands for itself."""
        if not isinstance(value, Handle):
            return value
        if (found := self.store.values.get(value.key)) is None:
            message = (
                f"The task at {value.address} has restarted, and has lost its variables and "
                "tensors. Restore the variables from a checkpoint."
            )
            raise Lost(None, None, message)
        return found

    def apply_once(self, step: StepId, start: int, writes: Sequence[Application]) -> None:
        """Applies those of a step's writes, numbered from `start`, that no earlier try has."""
        with self.lock:
            if step.first_open > self.first_open:
                self.first_open = step.first_open
                self.applied = {n: c for n, c in self.applied.items() if n >= step.first_open}
            if step.number < self.first_open:  # From a worker that was given up for dead.
                return
            for position, write in enumerate(writes, start):
                if position >= self.applied.get(step.number, 0):
                    write.run(self.resolve)
                    self.applied[step.number] = position + 1


class Store:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()
        self._threads = concurrent.futures.ThreadPoolExecutor(_THREADS, "tensorbrook-task")

    def session(self, client: str) -> Session:
        now = time.monotonic()
        with self._lock:
            if client not in self._sessions:
                self._sessions[client] = Session(self)
            self._sessions[client].last_seen = now
            for name, session in list(self._sessions.items()):
                if now - session.last_seen > SESSION_SECONDS:
                    self._sessions.pop(name).release(list(session.keys))
            return self._sessions[client]

    def _answer(self, client: str, released: Sequence[str], frames: network.Frames) -> Any:
        try:
            session = self.session(client)
            session.release(released)
            # This thread may have begun with a default graph.
            with context.scoped(handler=None):
                function, arguments = network.from_frames(frames)
                return network.to_frames((function(session, *arguments), None), shipping.pickler())
        except Exception as error:
            return network.to_frames((None, _portable(error)))

    async def handle(self, client: str, released: Sequence[str], frames: network.Frames) -> Any:
        loop = asyncio.get_running_loop()
        answer = await loop.run_in_executor(self._threads, self._answer, client, released, frames)
        return {"frames": answer}


def _portable(error: Exception) -> errors.OpError:
    """The client may not have the class of any other exception."""
    if isinstance(error, errors.OpError) and type(error).__module__.startswith("tensorbrook."):
        return error
    return errors.UnknownError(None, None, "".join(traceback.format_exception(error)))


def ping(session: Session) -> None:
    """The request that only keeps a session alive."""


def fetch(session: Session, handle: Handle) -> Any:
    return session.resolve(handle)


def put(session: Session, address: str, make: Callable[[Any], Any] | None, value: Any) -> Handle:
    return session.keep(value if make is None else make(value), address)
