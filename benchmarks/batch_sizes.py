"""Calls one function on batches of 1, 2, 3 and so on, and counts the kernels that it compiles."""

import json
import statistics
import sys
import time
from unittest import mock

from benchmarks import arguments, exports, processes, report
from benchmarks.workloads import BATCHED, SUBJECT, WORKLOADS

_DEFAULT = ("mlp-large", "convnet", "mobilenetv2")
_FIRST_FEW = 8


def _build_step(workload, sizes):
    """Each call of the step has a batch that is larger by one."""
    from benchmarks import problems, worker

    engine = worker.engine_module(SUBJECT).Engine(SUBJECT, workload.traced)
    counts = range(1, sizes["batch"] + 1)
    if workload.exported:
        inputs = problems.model_inputs(workload.task, sizes)
        batches = [{name: array[:count] for name, array in inputs.items()} for count in counts]
        step = engine.infer(exports.saved_model(workload.task, sizes), *batches)
    else:
        weights, ((x, y), *_) = getattr(problems, workload.task)(**sizes)
        problem = problems.Problem(weights, [(x[:count], y[:count]) for count in counts])
        step = engine.train(workload.task, problem, sizes)
    for _ in range(problems.CHECKED_STEPS):
        step()
    return step


def measure(name, sizes):
    """For each size of batch, the kernels compiled so far and the seconds of its first call."""
    from tensorbrook._src.compiler.cpu import llvm

    calls = []
    with mock.patch.object(llvm, "compile_object", wraps=llvm.compile_object) as compiler:
        step = _build_step(WORKLOADS[name], sizes)
        for _ in range(sizes["batch"]):
            start = time.perf_counter()
            step()
            calls.append((compiler.call_count, time.perf_counter() - start))
    return calls


def _row(name, sizes, few):
    if WORKLOADS[name].exported:
        exports.saved_model(WORKLOADS[name].task, sizes)
    job = json.dumps([name, sizes])
    output, _, megabytes = processes.run_python("-m", __name__, job, TENSORBROOK_JIT="always")
    counts, seconds = zip(*json.loads(output), strict=True)
    early = counts[few - 1]
    return [
        name,
        *map(str, [counts[0], early, counts[-1]]),
        report.format_seconds(statistics.median(seconds)),
        f"{megabytes:.0f} MB",
        report.verdict(counts[-1] == early),
    ]


def main(argv=None):
    parser = arguments.new_parser("batch-sizes", __doc__)
    parser.add_argument("--count", type=arguments.count, default=50, help="the largest batch")
    options = arguments.parse_with_workloads(parser, argv, _DEFAULT, BATCHED)
    few = min(_FIRST_FEW, (options.count + 1) // 2)
    header = ["Workload", "Kernels after 1 size", f"After {few}", f"After {options.count}"]
    rows = [
        _row(name, sizes | {"batch": options.count}, few) for name, sizes in options.sizes.items()
    ]
    print(report.table([*header, "First call at a size", "Peak memory", ""], rows))


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
