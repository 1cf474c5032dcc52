"""Executors, which run eager ops in order on a thread of their own, and their pending tensors."""

from __future__ import annotations

import contextlib
import operator
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from tensorbrook._src.core import dispatch, errors, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices import late_errors
from tensorbrook._src.devices.base import (
    Device,
    DeviceOp,
    PlacedTensor,
    fact_at_hand,
    is_index_like,
    place_of,
)

T = TypeVar("T")

_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


class Worker:
    """A thread that does jobs in order. It starts with its first job, and ends when collected.

    With a `limit`, `submit` blocks while so many jobs are unfinished.
    """

    def __init__(self, limit: int = 0) -> None:
        self._limit = limit or sys.maxsize
        self.reset()
        _workers.add(self)

    def reset(self) -> None:
        self._pool = ThreadPoolExecutor(1, "tensorbrook")
        self._room = threading.Semaphore(self._limit)
        # The thread that gave it its last job.
        self.producer: int | None = None

    def submit(self, job: Callable[[], T]) -> Future[T]:
        room, self.producer = self._room, threading.get_ident()
        room.acquire()
        future = self._pool.submit(job)
        future.add_done_callback(lambda _: room.release())
        return future

    def drain(self) -> None:
        if self.producer is not None:
            self.submit(tuple).result()


def _before_fork() -> None:
    """The child has none of the workers' threads, so what it may wait for must be finished."""
    for worker in list(_workers):
        if worker.producer == threading.get_ident():
            worker.drain()


def _after_fork() -> None:
    for worker in list(_workers):
        worker.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


class PendingTensor(PlacedTensor):
    """A result of an op that an executor has been given. Using its value waits for that op."""

    __slots__ = ("_future", "_position")

    def __init__(
        self, place: Device, fact: Fact, future: Future[list[EagerTensor]], position: int
    ) -> None:
        super().__init__(place, fact.dtype, fact.shape, handle_data=fact.handle)
        self._future = future
        self._position = position

    def _settled(self) -> EagerTensor:
        late_errors.heard(self._future.exception())
        tensor = self._future.result()[self._position]
        self._place = place_of(tensor)
        return tensor

    @property
    def _value(self) -> Any:
        return self._settled()._value

    @property
    def _dims(self) -> Shape:  # type: ignore[override]
        return self._shape if shapes.is_static(self._shape) else self._settled()._dims

    @property
    def _fact(self) -> Fact:
        if self.dtype.is_opaque or is_index_like(self.dtype, self._dims):
            return self._settled()._fact
        return Fact(self._dims, self.dtype)

    @property
    def backing_device(self) -> str:
        return self._settled().device

    def _text(self, render: Any) -> str:
        return self._settled()._text(render)


def _expected(op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[Fact]:
    """What is known of an op's results before it runs, so that asking for a shape need not wait."""
    with contextlib.suppress(*dispatch.KERNEL_ERRORS):  # Running it will raise that again.
        return op._definition.infer(list(map(fact_at_hand, inputs)), op.attrs)
    return [Fact(None, dtype) for dtype in op._definition.signature.output_dtypes(op.attrs)]


def _note_origin(error: BaseException, op: DeviceOp) -> None:
    if op._location is not None:
        note = 'The {} op was enqueued at "{}", line {}.'.format(op.type, *op._location)
        if not isinstance(error, errors.OpError):
            error.add_note(note)
        elif " op was enqueued at " not in error.message:
            error.message += f"\n{note}"


class Executor:
    """Runs the eager ops of the threads that use it, in order.

    An asynchronous one does so on its own thread, and ops return at once. `in_flight_limit`, unless
    0, makes them block while so many have not finished. After an error it runs nothing more, and
    raises that error for each op and each wait, until `clear_error`. If the program never gets to
    see the error, it becomes a warning when the executor is collected or the process exits.
    """

    def __init__(self, enable_async: bool = True, in_flight_limit: int = 0) -> None:
        if operator.index(in_flight_limit) < 0:
            raise ValueError(f"The in-flight limit is {in_flight_limit}; it must be 0 or more.")
        self._is_async = bool(enable_async)
        self._worker = Worker(in_flight_limit)
        self._error: BaseException | None = None

    def is_async(self) -> bool:
        return self._is_async

    def wait(self) -> None:
        """Waits for all ops so far, and raises the error of the first that failed."""
        self._worker.drain()
        self._raise_error()

    def clear_error(self) -> None:
        """Lets it run ops again. The results of those that failed or were skipped still raise."""
        self._worker.drain()
        late_errors.heard(self._error)
        self._error = None

    def _give_up(self) -> None:
        """As `clear_error`, for a program that has not asked for that."""
        self._worker.drain()
        late_errors.warn_unless_heard(self._error)
        self._error = None

    def _raise_error(self) -> None:
        if self._error is not None:
            late_errors.heard(self._error)
            raise self._error.with_traceback(None)

    def _enqueue(
        self,
        run: Callable[[], list[EagerTensor]],
        place: Device,
        op: DeviceOp,
        inputs: Sequence[EagerTensor],
    ) -> list[EagerTensor]:
        def job() -> list[EagerTensor]:
            if self._error is not None:
                raise self._error.with_traceback(None)
            try:
                return run()
            except BaseException as error:
                _note_origin(error, op)
                late_errors.watch(error, self)
                self._error = error
                raise

        self._raise_error()
        facts = _expected(op, inputs)
        future = self._worker.submit(job)
        return [PendingTensor(place, fact, future, index) for index, fact in enumerate(facts)]


def new_executor(
    enable_async: bool, enable_streaming_enqueue: bool = True, in_flight_nodes_limit: int = 0
) -> Executor:
    """An executor. Streaming concerns only ops that are sent to other processes."""
    return Executor(enable_async, in_flight_nodes_limit)
