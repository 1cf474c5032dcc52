"""Times one workload on one engine.

Its argument is the job, as JSON. After warming up it prints what it found, and then, for each
duration that it reads, the seconds per step over that long. It sleeps in between.
"""

import importlib
import json
import resource
import statistics
import sys
import time

import numpy as np

from benchmarks import problems
from benchmarks.processes import BYTES_PER_MAXRSS
from benchmarks.workloads import SUBJECT, WORKLOADS

_SECONDS_PER_TIMING = 0.02


def build_step(workload, engine_name, sizes):
    framework = engine_name.partition("-")[0]
    if engine_name == SUBJECT:
        importlib.import_module(SUBJECT).replace_tensorflow()
        framework = "tensorflow"
    module = importlib.import_module(f"benchmarks.engines.in_{framework}")
    engine = module.Engine(engine_name, workload.traced)
    if workload.task in ("add", "call"):
        return getattr(engine, workload.task)(problems.vector(**sizes))
    return engine.train(workload.task, getattr(problems, workload.task)(**sizes), sizes)


def seconds_per_step(step, duration):
    """The median over runs of steps, each run long enough for the clock not to matter."""
    timings, count, end = [], 1, time.perf_counter() + duration
    while not timings or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(count):
            step()
        timings.append((time.perf_counter() - start) / count)
        count = max(1, min(10 * count, int(_SECONDS_PER_TIMING / timings[-1])))
    return statistics.median(timings)


def serve(workload, engine, sizes, warm_up):
    replies, sys.stdout = sys.stdout, sys.stderr
    step = build_step(WORKLOADS[workload], engine, sizes)
    start = time.perf_counter()
    results = [step()]
    first_call = time.perf_counter() - start
    results += [step() for _ in range(problems.CHECKED_STEPS - 1)]
    seconds_per_step(step, warm_up)
    sums = [float(np.asarray(result).sum()) for result in results]
    print(json.dumps({"first_call": first_call, "results": sums}), file=replies, flush=True)
    for duration in sys.stdin:
        step()  # Wakes its threads and refills the caches.
        seconds = seconds_per_step(step, float(duration))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_MAXRSS / 1e6
        print(json.dumps({"seconds": seconds, "megabytes": peak}), file=replies, flush=True)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
