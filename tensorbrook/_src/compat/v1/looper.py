"""tf.compat.v1.train.LooperThread."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from tensorbrook._src.library.coordinator import Coordinator


class LooperThread(threading.Thread):
    """Calls `target`, or `run_loop`, at once and then at intervals, until it is asked to stop."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Any = None,
        kwargs: Any = None,
    ) -> None:
        if target is None and (args or kwargs):
            raise ValueError("`args` and `kwargs` need a `target`.")
        super().__init__(daemon=True)
        self._coordinator, self._interval = coord, timer_interval_secs or 0
        self._call = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
    ) -> LooperThread:
        """A thread that has been started."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coordinator.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coordinator.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called first."""

    def stop_loop(self) -> None:
        """Called last, unless there was an error."""

    def run_loop(self) -> None:
        target, args, kwargs = self._call
        if target is not None:
            target(*args, **kwargs)
