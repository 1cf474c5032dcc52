"""Times each workload on each engine, in a process of its own and in alternating rounds.

All engines start from the same weights and data, and the command fails if their losses differ.
"""

import argparse
import contextlib
import sys

from benchmarks import processes, report
from benchmarks.workloads import DEFAULT_ENGINES, ENGINES, WORKLOADS


def size(text):
    name, value = text.split("=")
    return name, [int(part) for part in value.split(",")] if name == "widths" else int(value)


def parse_options(argv):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", default=list(WORKLOADS), help=f"any of {', '.join(WORKLOADS)}")
    add("--engines", nargs="+", choices=ENGINES, default=DEFAULT_ENGINES)
    add("--rounds", type=int, default=15)
    add("--warm-up", type=float, default=2.0, help="seconds of steps before the timing")
    add("--duration", type=float, default=0.2, help="seconds of timing in each round")
    add("--odd", action="store_true", help="use sizes that no vector width or tile divides")
    add("--size", nargs="+", type=size, default=[], help="such as batch=33 or widths=90,70,5")
    options = parser.parse_args(argv)
    if unknown := set(options.workloads) - WORKLOADS.keys():
        parser.error(f"no workload is named {', '.join(unknown)}")
    known = {name for workload in options.workloads for name in WORKLOADS[workload].sizes}
    if unknown := dict(options.size).keys() - known:
        parser.error(f"no size is named {', '.join(unknown)}; there are {', '.join(sorted(known))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def run_workload(name, options):
    workload = WORKLOADS[name]
    sizes = workload.odd_sizes if options.odd else workload.sizes
    sizes = sizes | {key: value for key, value in options.size if key in sizes}
    rounds = {engine: [] for engine in workload.engines if engine in options.engines}
    print(f"{name}: {', '.join(rounds)}", file=sys.stderr)
    # A shared machine's speed drifts within seconds, so the engines take many short turns.
    with contextlib.ExitStack() as engines:
        measure = {
            engine: engines.enter_context(processes.warmed_up(name, engine, sizes, options.warm_up))
            for engine in rounds
        }
        for index in range(options.rounds):
            for engine in reversed(rounds) if index % 2 else rounds:
                rounds[engine].append(measure[engine](options.duration))
    return report.Outcome(workload, sizes, rounds)


def main(argv=None):
    options = parse_options(argv)
    outcomes = [run_workload(name, options) for name in options.workloads]
    outcomes = [outcome for outcome in outcomes if outcome.rounds]
    print(report.summary(outcomes), report.details(outcomes), sep="\n\n")
    if disagreements := [line for outcome in outcomes for line in outcome.disagreements()]:
        sys.exit("\n".join(disagreements))


if __name__ == "__main__":
    main()
