"""What an iterator's resource tensor holds."""

from __future__ import annotations

import threading

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Opaque
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.data.cursors import Feed
from tensorbrook._src.data.functions import BoundFunction
from tensorbrook._src.data.plans import Plan


def begin(plan: Plan) -> Feed:
    """A new pass. As in TensorFlow, the seeded random ops in its functions start afresh."""
    for part in plan.parts():
        if isinstance(part, BoundFunction):
            for stream in part.traced.streams:
                stream.seek(None)
    return Feed(plan)


def _uninitialized() -> errors.OpError:
    return errors.FailedPreconditionError(
        None, None, "The iterator has not been initialized. Run its `initializer` first."
    )


class Pass(Opaque):
    """One pass over a plan, which several threads may read."""

    def __init__(self) -> None:
        self._plan: Plan | None = None
        self._feed: Feed | None = None
        self._lock = threading.RLock()

    def start(self, plan: Plan) -> None:
        with self._lock:
            self._plan, self._feed = plan, begin(plan)

    def element(self) -> Element | None:
        with self._lock:
            if self._feed is None:
                raise _uninitialized()
            return self._feed.element()

    def save(self) -> Array:
        from tensorbrook._src.data import checkpointing  # It loads protobuf.

        with self._lock:
            if self._plan is None or self._feed is None:
                raise _uninitialized()
            return checkpointing.snapshot(self._plan, self._feed)

    def restore(self, saved: Array) -> None:
        from tensorbrook._src.data import checkpointing

        with self._lock:
            if self._plan is None:
                raise _uninitialized()
            self._feed = checkpointing.resumed(self._plan, saved)
