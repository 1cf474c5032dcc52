"""Collects what each thread does while the profiler is on."""

from __future__ import annotations

import collections
import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter_ns
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tensorbrook._src.core import errors, profiling, registry
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.profiling import Kind, Work
from tensorbrook._src.profiler import op_work

# Past this, work is still counted, but is left out of the trace.
MOST_EVENTS = 500_000
_NANOSECONDS_BETWEEN_MEMORY_SAMPLES = 2_000_000
_switch = threading.Lock()


class Mark(NamedTuple):
    """A stretch that shows in the trace but is not work: a user's `Trace`, or a Python call."""

    kind: str
    name: str
    details: Mapping[str, Any] = {}


class Total:
    __slots__ = ("calls", "nanoseconds")

    def __init__(self) -> None:
        self.calls = self.nanoseconds = 0

    def add(self, calls: int, nanoseconds: int) -> None:
        self.calls += calls
        self.nanoseconds += nanoseconds


class Timeline:
    """One thread's part, which only that thread writes to."""

    def __init__(self) -> None:
        self.thread_id = threading.get_native_id()
        self.name = threading.current_thread().name
        self.events: list[tuple[Work | Mark, int, int]] = []
        self.totals: dict[Work | str, Total] = collections.defaultdict(Total)
        # All the time that has been given to some work, so that none is given twice.
        self.counted = 0
        self.overhead = 0  # The part of that which was spent on counting.
        self.enclosing: Kind | None = None


def peak_memory() -> int:
    """The most bytes that the process has held in memory so far; 0 where that is not known."""
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


@functools.cache
def _clock_offset() -> int:
    """From the system's monotonic clock to ours. The reading that was held up least is the best."""
    return max(perf_counter_ns() - time.clock_gettime_ns(time.CLOCK_MONOTONIC) for _ in range(10))


def _form(value: Any) -> Any:
    return (value.shape, value.itemsize) if type(value) is np.ndarray else None


def _rebind_eager_kernels() -> None:
    for op in list(registry.OPS.entries.values()):
        op.forget_checked_calls()


class Recording:
    """Times are in nanoseconds, on the clock of `perf_counter_ns`."""

    current: ClassVar[Recording | None] = None

    def __init__(self, delay: int = 0, has_traces: bool = True) -> None:
        self.start = self.end = perf_counter_ns() + delay
        self.has_traces = has_traces
        self.timelines: list[Timeline] = []
        self.memory = [(self.start, peak_memory())]
        self.largest_arena = self.event_count = 0
        self._work_by_form: dict[tuple[Any, ...], Work] = {}
        self._local = threading.local()
        self.first_timeline = self._timeline()

    @property
    def is_on(self) -> bool:
        return Recording.current is self

    def switch_on(self, with_work: bool = True) -> None:
        with _switch:
            if Recording.current is not None:
                raise errors.AlreadyExistsError(None, None, "Another profiler is running.")
            Recording.current = self
            if with_work:
                profiling.recording = self
                _rebind_eager_kernels()

    def switch_off(self) -> None:
        with _switch:
            self.end = max(self.start, perf_counter_ns())
            Recording.current = profiling.recording = None
            _rebind_eager_kernels()
        self.memory.append((self.end, peak_memory()))

    def _timeline(self) -> Timeline:
        if not hasattr(self._local, "timeline"):
            self._local.timeline = Timeline()
            self.timelines.append(self._local.timeline)
        return self._local.timeline  # type: ignore[no-any-return]

    def _keep(self, timeline: Timeline, what: Work | Mark, start: int, end: int) -> bool:
        if not self.is_on or start < self.start:
            return False
        self.event_count += 1
        if self.event_count <= MOST_EVENTS:
            timeline.events.append((what, start, end))
            if end - self.memory[-1][0] > _NANOSECONDS_BETWEEN_MEMORY_SAMPLES:
                self.memory.append((end, peak_memory()))
        return True

    def end_call(self, mark: Mark, start: int) -> None:
        self._keep(self._timeline(), mark, start, perf_counter_ns())

    def end_trace(self, mark: Mark, start: int) -> None:
        timeline, end = self._timeline(), perf_counter_ns()
        if self.has_traces and self._keep(timeline, mark, start, end):
            timeline.totals[mark.name].add(1, end - start)

    def _add_work(self, timeline: Timeline, work: Work, start: int, end: int, inner: int) -> None:
        if inner:  # The work inside has reported the arithmetic and the traffic.
            work = work._replace(flops=0, bytes=0)
        is_kept = self._keep(timeline, work, start, end)
        if is_kept:
            timeline.totals[work].add(1, end - start - inner)
        now = perf_counter_ns()
        timeline.counted += now - start - inner
        timeline.overhead += (now - end) * is_kept

    @contextlib.contextmanager
    def timing(self, work: Work) -> Iterator[None]:
        timeline = self._timeline()
        enclosing, timeline.enclosing = timeline.enclosing, work.kind
        counted, start = timeline.counted, perf_counter_ns()
        try:
            yield
        finally:
            timeline.enclosing = enclosing
            self._add_work(timeline, work, start, perf_counter_ns(), timeline.counted - counted)

    def timed(
        self, kernel: Callable[..., Any], op: Op, attrs: Attrs, kind: Kind
    ) -> Callable[..., Any]:
        def timed_kernel(*values: Any) -> Any:
            if not self.is_on:  # Another thread has kept it past the end.
                return kernel(*values)
            timeline = self._timeline()
            enclosing = timeline.enclosing
            # The ops that an expansion runs, or that a pass folds, are not the program's own.
            actual = timeline.enclosing = enclosing if enclosing and kind is Kind.EAGER else kind
            counted, start = timeline.counted, perf_counter_ns()
            try:
                result = kernel(*values)
            finally:
                end, timeline.enclosing = perf_counter_ns(), enclosing
            key = op, actual, *map(_form, values), _form(result)
            if (work := self._work_by_form.get(key)) is None:
                work = self._work_by_form[key] = op_work.work_of(op, attrs, actual, values, result)
            self._add_work(timeline, work, start, end, timeline.counted - counted)
            return result

        return timed_kernel

    def add_steps(self, works: Sequence[Work], log: Array) -> None:
        timeline, now = self._timeline(), perf_counter_ns()
        numbers, (starts, ends) = (
            log[:, 0],
            (log[:, 1::2] * 10**9 + log[:, 2::2] + _clock_offset()).T,
        )
        is_kept = self.is_on and len(log) > 0 and bool(starts[0] >= self.start)
        if is_kept:
            calls, spent = (
                np.bincount(numbers).tolist(),
                np.bincount(numbers, ends - starts).tolist(),
            )
            for work, count, nanoseconds in zip(works, calls, spent, strict=False):
                if count:
                    timeline.totals[work].add(count, int(nanoseconds))
            room = max(MOST_EVENTS - self.event_count, 0)
            kept = (column[:room].tolist() for column in (numbers, starts, ends))
            timeline.events += [(works[n], start, end) for n, start, end in zip(*kept, strict=True)]
            self.event_count += len(log)
        timeline.counted += int((ends - starts).sum())
        overhead = perf_counter_ns() - now
        timeline.counted += overhead
        timeline.overhead += overhead * is_kept

    def note_arena(self, size: int) -> None:
        self.largest_arena = max(self.largest_arena, size)

    def totals(self) -> dict[Work | str, Total]:
        """For all threads: by work, and by the name of each `Trace`."""
        merged: dict[Work | str, Total] = collections.defaultdict(Total)
        for timeline in self.timelines:
            for what, total in timeline.totals.copy().items():
                merged[what].add(total.calls, total.nanoseconds)
        return merged
