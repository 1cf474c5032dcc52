"""Runs each engine in a process of its own.

A child's peak memory starts from its parent's, so nothing here imports NumPy.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parent.parent
BYTES_PER_MAXRSS = 1 if sys.platform == "darwin" else 1024
_ENVIRONMENT = {
    # pip gave the peers their bytecode; a checkout has none until a process may write it.
    "PYTHONDONTWRITEBYTECODE": "",
    # The exporters may import ONNX Runtime, which reports its use to its makers by default.
    "ORT_DISABLE_TELEMETRY": "1",
}
# Time for an engine's threads to stop spinning before the next engine's turn.
_SETTLING_SECONDS = 0.05


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    first_call: float | None = None
    results: tuple[float, ...] = ()


@contextlib.contextmanager
def python(*arguments, **environment):
    """A process that by default starts with no cached code. If it fails, so does the benchmark."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as errors:
        caches = dict.fromkeys(["TENSORBROOK_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], cache)
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=_ROOT,
            env=os.environ | caches | _ENVIRONMENT | environment,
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


def run_python(*arguments, **environment):
    """The output, wall time and peak megabytes of a new process."""
    start = time.perf_counter()
    with python(*arguments, **environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    return output, seconds, usage.ru_maxrss * BYTES_PER_MAXRSS / 1e6


def measure_program(program, duration):
    """Runs a program again and again, each time in a new process."""
    runs, end = [], time.perf_counter() + duration
    while not runs or time.perf_counter() < end:
        runs.append(run_python("-c", program))
    _, seconds, megabytes = zip(*runs, strict=True)
    return Measurement(statistics.median(seconds), max(megabytes))


class Worker:
    """The parent's end of a `benchmarks.worker`."""

    def __init__(self, process):
        self._process = process
        self._first = {}

    def reply(self):
        return json.loads(self._process.stdout.readline())

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self.reply()

    def prepare(self, **job):
        """Builds a step and warms it up. The arguments are those of `worker.prepare`."""
        self._first = self.ask(**job)

    def measure(self, duration):
        time.sleep(_SETTLING_SECONDS)
        return Measurement(**self._first, **self.ask(duration=duration))


@contextlib.contextmanager
def workers(engines, module="benchmarks.worker", **environment):
    """A waiting process for each engine. They start together, since imports are not timed."""
    with contextlib.ExitStack() as stack:
        started = [
            Worker(stack.enter_context(python("-m", module, engine, **environment)))
            for engine in engines
        ]
        for worker in started:
            worker.reply()
        yield started


def take_turns(measurers, rounds, *arguments):
    """Each one's results, by its name. A shared machine's speed drifts, so turns alternate."""
    results = {name: [] for name in measurers}
    for index in range(rounds):
        for name in reversed(results) if index % 2 else results:
            results[name].append(measurers[name](*arguments))
    return results
