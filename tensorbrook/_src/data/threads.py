"""The threads of a pipeline, and the choice of when they pay.

Handing an element from one Python thread to another costs tens of microseconds. So a stage that
may use threads runs in its consumer's thread until it has proved slow.
"""

from __future__ import annotations

import collections
import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block

# The first calls of a stage are slow for reasons that do not last, such as tracing.
_SLOW_READS_NEEDED = 6
# How long dropping an iterator waits for a thread that is in the middle of an element.
_PARTING_SECONDS = 1.0
_BUFFER_BYTES = 64 << 20


class Pace:
    """Notes whether the elements of a stage take longer than `seconds` each."""

    def __init__(self, seconds: float, is_slow: bool) -> None:
        self._seconds = seconds
        self._slow_reads = 0
        self.is_slow = is_slow

    def reset(self) -> None:
        self._slow_reads, self.is_slow = 0, False

    def note(self, seconds: float, count: int) -> None:
        self._slow_reads = self._slow_reads + 1 if seconds > self._seconds * count else 0
        if self._slow_reads >= _SLOW_READS_NEEDED:
            self.is_slow = True


class _Crew:
    """Threads that share a condition, and end when their owner is dropped.

    They must not refer to that owner, or it never would be.
    """

    def __init__(self, owner: object) -> None:
        self._changed = threading.Condition()
        self._is_dismissed = False
        self._threads: list[threading.Thread] = []
        self._process = os.getpid()
        weakref.finalize(owner, self._dismiss)

    def _hire(self, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, name="tf.data", daemon=True))
        self._threads[-1].start()

    def _dismiss(self) -> None:
        if os.getpid() != self._process:
            return
        with self._changed:
            self._is_dismissed = True
            self._changed.notify_all()
        if threading.current_thread() not in self._threads:
            for thread in self._threads:
                thread.join(_PARTING_SECONDS / len(self._threads))

    def _require_threads(self) -> None:
        if os.getpid() != self._process:
            raise errors.FailedPreconditionError(
                None, None, "This iterator's threads did not survive a fork. Make a new iterator."
            )


def _outcome(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or what it raised."""
    try:
        return function(*arguments)
    except BaseException as error:
        return error


def detached(error: errors.OpError) -> errors.OpError:
    """An error that a stage may keep. Its tracebacks would keep that stage from being dropped."""
    error.__traceback__ = error.__context__ = error.__cause__ = None
    return error


def _first_of(outcomes: collections.deque[Any]) -> Any:
    # A local variable for the error would tie this frame, and so the iterator, into a cycle.
    if isinstance(outcomes[0], BaseException):
        raise outcomes.popleft()
    return outcomes.popleft()


class Producer(_Crew):
    """A thread that keeps about `capacity` elements ready. It reads while it holds `turn`."""

    def __init__(
        self,
        owner: object,
        read: Callable[[], Block | None],
        capacity: int,
        turn: Any,
        ready: list[Any],
    ) -> None:
        super().__init__(owner)
        self._read: Any = read
        self._capacity = capacity
        self._turn = turn or contextlib.nullcontext()
        # Blocks and errors, and at last None.
        self._ready: collections.deque[Any] = collections.deque()
        self._count = self._bytes = 0
        self._is_reading = False
        for outcome in ready:
            self._add(outcome)
        self._hire(self._work)

    def _account(self, outcome: Any, sign: int) -> None:
        is_block = type(outcome) is list
        self._count += sign * (len(outcome[0]) if is_block else 1)
        self._bytes += sign * (blocks.block_bytes(outcome) if is_block else 0)

    def _add(self, outcome: Any) -> None:
        with self._changed:
            self._ready.append(outcome)
            self._account(outcome, 1)
            self._is_reading = False
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._count < self._capacity and (self._count < 2 or self._bytes < _BUFFER_BYTES)

    def _begin_read(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._is_dismissed or self._has_room())
            has_ended = bool(self._ready) and self._ready[-1] is None
            self._is_reading = not self._is_dismissed and not has_ended
            return self._is_reading

    def _work(self) -> None:
        while self._begin_read():
            with self._turn:
                self._add(_outcome(self._read))
        self._read = None
        self._forget_if_dismissed()

    def _dismiss(self) -> None:
        super()._dismiss()
        self._forget_if_dismissed()

    def _forget_if_dismissed(self) -> None:
        if self._is_dismissed:  # The traceback of an error refers to the stages that it passed.
            self._ready.clear()

    def take(self) -> Block | None:
        self._require_threads()
        with self._changed:
            while not self._ready:
                self._changed.wait()
            if self._ready[0] is None:
                return None
            self._account(self._ready[0], -1)
            self._changed.notify_all()
            return _first_of(self._ready)  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def paused(self) -> Iterator[list[Any]]:
        """Keeps the thread from reading, and gives what is ready."""
        self._require_threads()
        with self._changed:
            self._changed.wait_for(lambda: not self._is_reading)
            yield list(self._ready)


class Calls(_Crew):
    """Calls a function on up to `workers` threads, and gives the outcomes in order."""

    def __init__(self, owner: object, function: Callable[[Any], Any], workers: int) -> None:
        super().__init__(owner)
        self._function, self._workers = function, workers
        # Each call has a place for its outcome, which stays empty until it has ended.
        self._places: collections.deque[collections.deque[Any]] = collections.deque()
        self._waiting: collections.deque[Any] = collections.deque()

    def __len__(self) -> int:
        return len(self._places)

    def submit(self, argument: Any) -> None:
        with self._changed:
            self._places.append(collections.deque())
            self._waiting.append((argument, self._places[-1]))
            self._changed.notify_all()
        if len(self._threads) < min(self._workers, len(self._places)):
            self._hire(self._work)

    def add_outcome(self, outcome: Any) -> None:
        self._places.append(collections.deque([outcome]))

    def _work(self) -> None:
        while self._call_next():
            pass

    def _call_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._is_dismissed or self._waiting)
            if self._is_dismissed:
                return False
            argument, place = self._waiting.popleft()
        place.append(_outcome(self._function, argument))
        with self._changed:
            self._changed.notify_all()
        return True

    def _await(self, place: collections.deque[Any]) -> None:
        if not place:
            self._require_threads()
            with self._changed:
                self._changed.wait_for(place.__len__)

    def take(self) -> Any:
        self._await(self._places[0])
        return _first_of(self._places.popleft())

    def outcomes(self) -> list[Any]:
        """Those not yet taken, once all calls have ended."""
        for place in self._places:
            self._await(place)
        return [place[0] for place in self._places]
