"""Times one workload on one engine. Its argument and its last line of output are JSON."""

import importlib
import json
import statistics
import sys
import time

import numpy as np

from benchmarks import problems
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


def measure(workload, engine, sizes, warm_up, duration):
    step = build_step(WORKLOADS[workload], engine, sizes)
    start = time.perf_counter()
    results = [step()]
    first_call = time.perf_counter() - start
    results += [step() for _ in range(problems.CHECKED_STEPS - 1)]
    seconds_per_step(step, warm_up)
    return {
        "seconds": seconds_per_step(step, duration),
        "first_call": first_call,
        "results": [float(np.asarray(result).sum()) for result in results],
    }


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
