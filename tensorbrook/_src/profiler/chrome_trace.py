"""A recording in Chrome's JSON trace format, which Perfetto opens."""

from __future__ import annotations

import contextlib
import gzip
import json
import os
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.core.profiling import Work
from tensorbrook._src.formats import atomic
from tensorbrook._src.profiler.recording import Mark, Recording


def _details(what: Work | Mark) -> dict[str, Any]:
    if isinstance(what, Mark):
        return dict(what.details)
    details = {"ops": ", ".join(dict.fromkeys(what.ops)), "flops": what.flops, "bytes": what.bytes}
    return {key: value for key, value in details.items() if value}


def _events(recording: Recording) -> Iterator[dict[str, Any]]:
    """Times are in microseconds from the start."""
    process = {"pid": os.getpid(), "tid": recording.first_timeline.thread_id}
    yield {"ph": "M", "name": "process_name", **process, "args": {"name": "tensorbrook"}}
    for timeline in recording.timelines:
        thread = process | {"tid": timeline.thread_id}
        yield {"ph": "M", "name": "thread_name", **thread, "args": {"name": timeline.name}}
        for what, start, end in sorted(timeline.events, key=lambda event: (event[1], -event[2])):
            times = {"ts": (start - recording.start) / 1e3, "dur": (end - start) / 1e3}
            names = {"name": what.name, "cat": what.kind}
            yield {"ph": "X", **names, **thread, **times, "args": _details(what)}
    for time, size in recording.memory:
        sample = {"ts": (time - recording.start) / 1e3, "args": {"bytes": size}}
        yield {"ph": "C", "name": "peak memory", **process, **sample}


def write(recording: Recording, path: str) -> None:
    """Compressed, if the name ends in .gz."""
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(atomic.replacing_file(path))
        if path.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=3, fileobj=file))
        separator = '{"traceEvents": [\n'
        for event in _events(recording):
            file.write((separator + json.dumps(event)).encode())
            separator = ",\n"
        file.write(b"\n]}\n")
