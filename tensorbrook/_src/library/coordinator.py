"""tf.train.Coordinator."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from tensorbrook._src.core import errors

_POLL_SECONDS = 0.05


class Coordinator:
    """Tells a group of threads to stop, and passes on the first error that one of them met."""

    def __init__(self, clean_stop_exception_types: Iterable[type] | None = None) -> None:
        given = clean_stop_exception_types
        self._clean_types = (errors.OutOfRangeError,) if given is None else tuple(given)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._threads: set[threading.Thread] = set()
        self._error: BaseException | None = None
        self._joined = False

    @property
    def joined(self) -> bool:
        return self._joined

    def register_thread(self, thread: threading.Thread) -> None:
        """Adds a thread to those that `join` waits for."""
        with self._lock:
            self._threads.add(thread)

    def request_stop(self, ex: Any = None) -> None:
        """Asks the threads to stop. `ex` is an exception, or what `sys.exc_info` returns."""
        error = ex[1] if isinstance(ex, tuple) and len(ex) == 3 else ex
        if isinstance(error, self._clean_types):
            error = None
        elif not isinstance(error, BaseException | None):
            error = ValueError(f"`ex` must be an exception or a sys.exc_info(), not {ex!r}.")
        with self._lock:
            if self._joined and error is not None:
                raise error  # Nobody is left to pass it on to.
            if not self._stop.is_set():
                self._error = error
                self._stop.set()

    def clear_stop(self) -> None:
        """Withdraws the request to stop."""
        with self._lock:
            self._joined, self._error = False, None
            self._stop.clear()

    def should_stop(self) -> bool:
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Waits for a request to stop, and says whether one came in time."""
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turns an exception in the block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def raise_requested_exception(self) -> None:
        if self._error is not None:
            raise self._error

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for the threads to end, for a limited time once they have been asked to stop."""
        with self._lock:
            awaited = self._threads | set(threads or ())
        while any(thread.is_alive() for thread in awaited) and not self.wait_for_stop(
            _POLL_SECONDS
        ):
            pass
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, awaited):
            thread.join(max(0.0, deadline - time.monotonic()))
        with self._lock:
            self._joined, self._threads = True, set()
        self.raise_requested_exception()
        running = sorted(thread.name for thread in awaited if thread.is_alive())
        if running and not ignore_live_threads:
            raise RuntimeError(f"These threads did not stop in time: {', '.join(running)}")
