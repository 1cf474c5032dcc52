"""Times tensorbrook against itself: on two threads against one, and with ten times the batch."""

import tempfile

from benchmarks import arguments, exports, processes, report
from benchmarks.workloads import BATCHED, SUBJECT, WORKLOADS

_LARGE = ("resnet50", "mobilenetv2", "bert", "convnet", "transformer")
_LEAST_GAIN_FROM_TWO_THREADS = 1.7
_MOST_COST_OF_TEN_TIMES_THE_BATCH = 11


def _row(name, sizes, options):
    workload = WORKLOADS[name]
    if workload.exported:
        exports.saved_model(workload.task, sizes)
    variants = {
        "threads": {"sizes": sizes, "threads": 1},
        "batch": {"sizes": sizes | {"batch": 10 * sizes["batch"]}, "threads": 2},
    }
    jobs = {"usual": {"sizes": sizes, "threads": 2}} | {key: variants[key] for key in options.of}
    with tempfile.TemporaryDirectory() as cache:
        settings = {"TENSORBROOK_JIT": "always", "TENSORBROOK_CACHE_DIR": cache}
        with processes.workers([SUBJECT] * len(jobs), **settings) as workers:
            for worker, job in zip(workers, jobs.values(), strict=True):
                worker.prepare(workload=name, warm_up=0, checked=False, **job)
            measurers = {key: worker.measure for key, worker in zip(jobs, workers, strict=True)}
            rounds = processes.take_turns(measurers, options.rounds, options.duration)
    outcome = report.Outcome(workload, sizes, rounds)
    cells = [outcome.title, report.format_seconds(outcome.median("usual"))]
    for key in options.of:
        ratio = outcome.median(key) / outcome.median("usual")
        passed = (
            ratio >= _LEAST_GAIN_FROM_TWO_THREADS
            if key == "threads"
            else ratio <= _MOST_COST_OF_TEN_TIMES_THE_BATCH
        )
        cells += f"{ratio:.2f}x", report.verdict(passed)
    return cells


def main(argv=None):
    titles = {
        "threads": ["One thread takes", f"At least {_LEAST_GAIN_FROM_TWO_THREADS}x"],
        "batch": ["Ten times the batch takes", f"At most {_MOST_COST_OF_TEN_TIMES_THE_BATCH}x"],
    }
    parser = arguments.new_parser("scaling", __doc__, rounds=9)
    arguments.add_timing(parser)
    parser.add_argument("--of", nargs="+", choices=titles, default=list(titles))
    options = arguments.parse_with_workloads(parser, argv, _LARGE, BATCHED)
    header = ["Workload", "Two threads", *(title for key in options.of for title in titles[key])]
    print(report.table(header, [_row(*each, options) for each in options.sizes.items()]))
