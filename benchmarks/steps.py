"""Times each workload on each engine, in a process of its own and in alternating turns.

All engines start from the same weights and data, and the command fails if their answers differ.
"""

import functools
import json
import sys
from pathlib import Path

from benchmarks import arguments, chart, exports, processes, report
from benchmarks.workloads import DEFAULT_ENGINES, ENGINES, STARTUP_PROGRAMS, SUBJECT, WORKLOADS

# The others have compiled all that they will by the end of their first call.
_SHARE_OF_WARM_UP_FOR_PEERS = 0.15
_MOST_STARTUP_ROUNDS = 3


def _time_startup(engines, options):
    measurers = {
        engine: functools.partial(processes.measure_program, STARTUP_PROGRAMS[engine])
        for engine in engines
    }
    return processes.take_turns(
        measurers, min(options.rounds, _MOST_STARTUP_ROUNDS), options.duration
    )


def _time_steps(name, engines, options):
    workload, sizes = WORKLOADS[name], options.sizes[name]
    for engine in engines if workload.exported else ():
        exports.source(engine, workload.task, sizes)
    with processes.workers(engines) as workers:
        for engine, worker in zip(engines, workers, strict=True):
            warm_up = options.warm_up * (1 if engine == SUBJECT else _SHARE_OF_WARM_UP_FOR_PEERS)
            worker.prepare(workload=name, sizes=sizes, warm_up=warm_up)
        measurers = {engine: each.measure for engine, each in zip(engines, workers, strict=True)}
        return processes.take_turns(measurers, options.rounds, options.duration)


def _read_results(path):
    stored = json.loads(path.read_bytes()) if path and path.exists() else {}
    return {name: _outcome(name, *entry) for name, entry in stored.items()}


def _outcome(name, sizes, rounds):
    rounds = {key: [processes.Measurement(*run) for run in runs] for key, runs in rounds.items()}
    return report.Outcome(WORKLOADS[name], sizes, rounds)


def main(argv=None, epilog=None):
    parser = arguments.new_parser("", __doc__, rounds=21)
    parser.epilog = epilog
    arguments.add_timing(parser, warm_up=3.0)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=DEFAULT_ENGINES)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the results, as SVG")
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="JSON that gathers the results of several runs"
    )
    options = arguments.parse_with_workloads(parser, argv, WORKLOADS)
    by_name = _read_results(options.results)
    # A child's peak memory starts from ours, which grows with the results: the smallest goes first.
    for name, sizes in sorted(options.sizes.items(), key=lambda item: item[0] != "startup"):
        engines = [engine for engine in WORKLOADS[name].engines if engine in options.engines]
        if not engines:
            continue
        print(f"{name}: {', '.join(engines)}", file=sys.stderr)
        measure = _time_startup if name == "startup" else functools.partial(_time_steps, name)
        by_name[name] = report.Outcome(WORKLOADS[name], sizes, measure(engines, options))
        if options.results:
            stored = {key: [each.sizes, each.rounds] for key, each in by_name.items()}
            options.results.write_text(json.dumps(stored))
    by_name = {name: by_name[name] for name in WORKLOADS if name in by_name}
    outcomes = by_name.values()
    print(report.summary(outcomes), report.details(outcomes), sep="\n\n")
    if options.chart:
        options.chart.write_text(chart.draw(by_name), encoding="utf-8")
    if disagreements := [line for outcome in outcomes for line in outcome.disagreements()]:
        sys.exit("\n".join(disagreements))
