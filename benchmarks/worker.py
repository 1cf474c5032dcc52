"""Times steps on the engine that its argument names.

It answers each line of JSON that it reads with another. A request either prepares a step, or asks
for the seconds that the step takes, measured over some duration. It sleeps in between.
"""

import functools
import importlib
import json
import resource
import statistics
import sys
import time

import numpy as np

from benchmarks import exports, problems
from benchmarks.processes import BYTES_PER_MAXRSS
from benchmarks.workloads import SUBJECT, WORKLOADS

_SECONDS_PER_TIMING = 0.02
_VALUES_COMPARED = 1000
# tensorbrook compiles the backward pass of an eager step once it has seen the step 16 times.
_STEPS_TO_SETTLE = 20


@functools.cache
def engine_module(engine):
    framework = engine.partition("-")[0]
    if engine == SUBJECT:
        importlib.import_module(SUBJECT).replace_tensorflow()
        framework = "tensorflow"
    return importlib.import_module(f"benchmarks.engines.in_{framework}")


def build_step(workload, engine_name, sizes):
    engine = engine_module(engine_name).Engine(engine_name, workload.traced)
    if workload.task in ("add", "call"):
        return getattr(engine, workload.task)(problems.vector(**sizes))
    if workload.exported:
        source = exports.source(engine_name, workload.task, sizes)
        return engine.infer(source, problems.model_inputs(workload.task, sizes))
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


def _some_values(result):
    values = np.asarray(result, np.float64).ravel()
    return values[:: values.size // _VALUES_COMPARED or 1].tolist()


def prepare(engine, warm_up, workload=None, sizes=None, folder=None, threads=0, checked=True):
    """A workload's step, or that of the model in a folder, and what its first calls showed."""
    if threads:
        engine_module(engine).tf.config.threading.set_intra_op_parallelism_threads(threads)
    if folder:
        step = importlib.import_module("benchmarks.engines.stored_models").load(folder)
    else:
        step = build_step(WORKLOADS[workload], engine, sizes)
    is_eager = engine == SUBJECT and workload and not WORKLOADS[workload].traced
    return warmed_up(step, warm_up, checked, _STEPS_TO_SETTLE if is_eager else 0, not folder)


def warmed_up(step, warm_up, checked=True, settling_steps=0, is_compared=True):
    start = time.perf_counter()
    results = [step()]
    first_call = time.perf_counter() - start
    if not checked:
        return step, {"first_call": first_call}
    results += [step() for _ in range(problems.CHECKED_STEPS - 1)]
    for _ in range(settling_steps):
        step()
    seconds_per_step(step, warm_up)
    values = [value for result in results for value in _some_values(result)] if is_compared else []
    return step, {"first_call": first_call, "results": values}


def serve(engine, prepare=prepare):
    reply = functools.partial(print, file=sys.stdout, flush=True)
    sys.stdout = sys.stderr
    engine_module(engine)
    reply("{}")
    for request in map(json.loads, sys.stdin):
        if "duration" not in request:
            step, first = prepare(engine, **request)
            reply(json.dumps(first))
            continue
        # The first step wakes the threads and refills the caches, which only a short one feels.
        seconds = seconds_per_step(step, 0)
        if seconds < request["duration"]:
            seconds = seconds_per_step(step, request["duration"])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_MAXRSS / 1e6
        reply(json.dumps({"seconds": seconds, "megabytes": peak}))


if __name__ == "__main__":
    serve(sys.argv[1])
