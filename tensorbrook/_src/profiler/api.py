"""`tf.profiler.experimental`."""

from __future__ import annotations

import contextlib
import itertools
import os
import platform
import threading
import time
from typing import Any, NamedTuple

from tensorbrook._src.core import errors
from tensorbrook._src.formats import atomic, gfile
from tensorbrook._src.profiler import chrome_trace, python_calls, report
from tensorbrook._src.profiler.recording import Mark, Recording

_LEVEL_FOR_TRACES, _LEVEL_FOR_WORK = 1, 2
_EXACT_IN_JSON = 2**53


class ProfilerOptions(NamedTuple):
    """What to record.

    host_tracer_level: 0 for nothing, 1 for each `Trace`, and 2 or more for ops and kernels too.
    python_tracer_level: 1 adds the calls of Python functions to the trace.
    device_tracer_level: as in TensorFlow on a CPU, there is no device tracer for it to switch.
    delay_ms: how long after `start` the recording begins.
    """

    host_tracer_level: int = 2
    python_tracer_level: int = 0
    device_tracer_level: int = 1
    delay_ms: int | None = None


class _Session(NamedTuple):
    logdir: str
    recording: Recording
    hooks: contextlib.ExitStack


_session: _Session | None = None
_lock = threading.Lock()


def start(logdir: Any, options: ProfilerOptions | None = None) -> None:
    """Starts to record, in all threads. `stop` writes the results under `logdir`."""
    global _session
    if not isinstance(logdir, str | bytes | os.PathLike):
        raise errors.invalid_argument(f"logdir must be a path, but is {logdir!r}.")
    host_level, python_level, _, delay_ms = options or ProfilerOptions()
    with _lock:
        recording = Recording(int(max(delay_ms or 0, 0) * 1e6), host_level >= _LEVEL_FOR_TRACES)
        hooks = contextlib.ExitStack()
        recording.switch_on(with_work=host_level >= _LEVEL_FOR_WORK)
        if python_level:
            hooks.enter_context(python_calls.traced(recording))
        _session = _Session(os.fsdecode(logdir), recording, hooks)


def _new_run_folder(logdir: str) -> str:
    first = gfile.join(logdir, "plugins", "profile", time.strftime("%Y_%m_%d_%H_%M_%S"))
    candidates = itertools.chain([first], (f"{first}_{number}" for number in itertools.count(1)))
    folder = next(path for path in candidates if not gfile.exists(path))
    gfile.makedirs(folder)
    return folder


def stop(save: bool = True) -> None:
    """Writes a trace and a report to a new folder in `logdir`/plugins/profile."""
    global _session
    with _lock:
        if _session is None:
            raise errors.UnavailableError(None, None, "There is no running profiler to stop.")
        session, _session = _session, None
        session.recording.switch_off()
        session.hooks.close()
    if save:
        prefix = gfile.join(_new_run_folder(session.logdir), platform.node() or "localhost")
        chrome_trace.write(session.recording, f"{prefix}.trace.json.gz")
        text = report.format_report(session.recording, top=0)
        atomic.replace_file(f"{prefix}.report.txt", text.encode())


class Profile:
    """Profiles a `with` block."""

    def __init__(self, logdir: Any, options: ProfilerOptions | None = None) -> None:
        self._logdir, self._options = logdir, options

    def __enter__(self) -> None:
        start(self._logdir, self._options)

    def __exit__(self, typ: object, value: object, tb: object) -> None:
        stop()


def _plain(value: Any) -> int | str:
    return value if isinstance(value, int) and abs(value) < _EXACT_IN_JSON else str(value)


class Trace:
    """Names a `with` block in the trace and the report. Keywords are shown with it."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name, self._details = name, kwargs
        self._start = 0

    def set_metadata(self, **kwargs: Any) -> None:
        self._details |= kwargs

    def __enter__(self) -> Trace:
        self._start = time.perf_counter_ns()
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        if (recording := Recording.current) is not None:
            details = {key: _plain(value) for key, value in self._details.items()}
            recording.end_trace(Mark("trace", str(self._name), details), self._start)
