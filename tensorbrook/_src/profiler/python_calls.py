"""Adds the calls of the program's Python functions to a trace."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from time import perf_counter_ns
from types import FrameType
from typing import Any

from tensorbrook._src.profiler.recording import Mark, Recording


@contextlib.contextmanager
def traced(recording: Recording) -> Iterator[None]:
    """Follows this thread and those that start meanwhile. Our own functions are left out."""
    starts: dict[FrameType, int] = {}
    own_hook, threads_hook = sys.getprofile(), threading.getprofile()

    def hook(frame: FrameType, event: str, argument: Any) -> None:
        if not recording.is_on:  # Only a thread itself can remove its hook.
            sys.setprofile(own_hook if threading.current_thread() is first else threads_hook)
        elif event == "call":
            if not frame.f_globals.get("__name__", "").startswith("tensorbrook."):
                starts[frame] = perf_counter_ns()
        elif event == "return" and frame in starts:
            code = frame.f_code
            place = {"file": code.co_filename, "line": code.co_firstlineno}
            recording.end_call(Mark("python", code.co_qualname, place), starts.pop(frame))

    first = threading.current_thread()
    threading.setprofile(hook)
    sys.setprofile(hook)
    try:
        yield
    finally:
        threading.setprofile(threads_hook)
