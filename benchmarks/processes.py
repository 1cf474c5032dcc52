"""Runs each engine in a process of its own.

A child's peak memory starts from its parent's, so nothing here imports NumPy.
"""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.workloads import STARTUP_PROGRAMS

_ROOT = Path(__file__).parent.parent
BYTES_PER_MAXRSS = 1 if sys.platform == "darwin" else 1024
# pip gave the peers their bytecode; a checkout has none until a process may write it.
_WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
# Time for an engine's threads to stop spinning before the next engine's turn.
_SETTLING_SECONDS = 0.1


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    first_call: float | None = None
    results: tuple[float, ...] = ()


@contextlib.contextmanager
def _python(*arguments):
    """A process that starts with no cached code. If it fails, so does the benchmark."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as errors:
        caches = dict.fromkeys(["TENSORBROOK_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], cache)
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=_ROOT,
            env=os.environ | caches | _WITH_BYTECODE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
        try:
            with process:
                yield process
        finally:
            if process.returncode:
                errors.seek(0)
                raise SystemExit(f"{errors.read()}\nExit status {process.returncode}: {arguments}")


def run_python(*arguments):
    """The output, wall time and peak megabytes of a new process."""
    start = time.perf_counter()
    with _python(*arguments) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    return output, seconds, usage.ru_maxrss * BYTES_PER_MAXRSS / 1e6


def _measure_startup(engine, duration):
    runs, end = [], time.perf_counter() + duration
    while not runs or time.perf_counter() < end:
        runs.append(run_python("-c", STARTUP_PROGRAMS[engine]))
    _, seconds, megabytes = zip(*runs, strict=True)
    return Measurement(statistics.median(seconds), max(megabytes))


@contextlib.contextmanager
def warmed_up(workload, engine, sizes, warm_up):
    """A function that measures one round, of a given duration, on a waiting engine."""
    if workload == "startup":
        run_python("-c", STARTUP_PROGRAMS[engine])  # Brings the files into the page cache.
        yield functools.partial(_measure_startup, engine)
        return
    job = {"workload": workload, "engine": engine, "sizes": sizes, "warm_up": warm_up}
    with _python("-m", "benchmarks.worker", json.dumps(job)) as process:
        first = json.loads(process.stdout.readline())

        def measure(duration):
            time.sleep(_SETTLING_SECONDS)
            print(duration, file=process.stdin, flush=True)
            return Measurement(**first, **json.loads(process.stdout.readline()))

        yield measure
