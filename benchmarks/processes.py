"""Runs each measurement in a new process.

A child's peak memory starts from its parent's, so nothing here imports NumPy.
"""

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


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    first_call: float | None = None
    results: tuple[float, ...] = ()


def run_python(*arguments):
    """The output, wall time and peak megabytes of a process that starts with no cached code."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as errors:
        caches = dict.fromkeys(["TENSORBROOK_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], cache)
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *arguments],
            cwd=_ROOT,
            env=os.environ | caches | _WITH_BYTECODE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{errors.read()}\nExit status {process.returncode}: {arguments}")
    return output, seconds, usage.ru_maxrss * BYTES_PER_MAXRSS / 1e6


def _measure_startup(engine, duration):
    run_python("-c", STARTUP_PROGRAMS[engine])  # Brings the files into the page cache.
    runs, end = [], time.perf_counter() + duration
    while not runs or time.perf_counter() < end:
        runs.append(run_python("-c", STARTUP_PROGRAMS[engine]))
    _, seconds, megabytes = zip(*runs, strict=True)
    return Measurement(statistics.median(seconds), max(megabytes))


def measure(workload, engine, sizes, warm_up, duration):
    if workload == "startup":
        return _measure_startup(engine, duration)
    job = {"workload": workload, "engine": engine, "sizes": sizes}
    job |= {"warm_up": warm_up, "duration": duration}
    output, _, megabytes = run_python("-m", "benchmarks.worker", json.dumps(job))
    return Measurement(megabytes=megabytes, **json.loads(output.splitlines()[-1]))
