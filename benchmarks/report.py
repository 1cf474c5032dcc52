"""Measurements as Markdown tables."""

import math
import statistics
from typing import NamedTuple

from benchmarks.processes import Measurement
from benchmarks.workloads import SUBJECT, Workload

_RESULT_TOLERANCE = 1e-3


class Outcome(NamedTuple):
    workload: Workload
    sizes: dict
    rounds: dict[str, list[Measurement]]  # By engine.

    @property
    def title(self):
        texts = {
            name: "-".join(map(str, size)) if isinstance(size, list) else size
            for name, size in self.sizes.items()
        }
        return self.workload.title.format(**texts)

    def median(self, engine, field="seconds"):
        values = [getattr(measurement, field) for measurement in self.rounds[engine]]
        return None if None in values else statistics.median(values)

    def disagreements(self):
        """Each engine whose losses are not those of the first."""
        runs = [(engine, runs[0].results) for engine, runs in self.rounds.items()]
        first, reference = runs[0]
        return [
            f"{self.title}: {engine} gives {results}, but {first} gives {reference}"
            for engine, results in runs
            if not all(
                math.isclose(a, b, rel_tol=_RESULT_TOLERANCE)
                for a, b in zip(results, reference, strict=True)
            )
        ]


def format_seconds(seconds):
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _summary_row(outcome):
    workload, ours = outcome.workload, outcome.median(SUBJECT)
    others = [engine for engine in outcome.rounds if engine != SUBJECT]
    peer = min(others, key=outcome.median)
    tensorflow = [outcome.median(engine) for engine in others if engine.startswith("tensorflow")]
    ratio = outcome.median(peer) / ours
    bar, passed = f"{workload.speedup}x", ratio >= workload.speedup
    megabytes = outcome.median(SUBJECT, "megabytes")
    if workload.memory:
        limit = outcome.median(peer, "megabytes") if workload.memory == "peer" else workload.memory
        bar, passed = f"{bar}, {limit:.0f} MB", passed and megabytes <= limit
    return [
        outcome.title,
        format_seconds(ours) + (f", {megabytes:.0f} MB" if workload.memory else ""),
        format_seconds(min(tensorflow, default=None)),
        f"{peer} {format_seconds(outcome.median(peer))}",
        f"{ratio:.2f}x",
        bar,
        "results differ" if outcome.disagreements() else "pass" if passed else "miss",
    ]


def summary(outcomes):
    """One row for each workload that ran on tensorbrook and on another engine."""
    header = ["Workload", SUBJECT, "TensorFlow, at best", "Fastest other", "Speed-up", "Bar", ""]
    compared = [each for each in outcomes if SUBJECT in each.rounds and len(each.rounds) > 1]
    return _table(header, map(_summary_row, compared))


def details(outcomes):
    rows = []
    for outcome in outcomes:
        for index, (engine, runs) in enumerate(outcome.rounds.items()):
            times = sorted(run.seconds for run in runs)
            rows.append(
                [
                    "" if index else outcome.title,
                    engine,
                    format_seconds(outcome.median(engine)),
                    f"{format_seconds(times[0])} to {format_seconds(times[-1])}",
                    format_seconds(outcome.median(engine, "first_call")),
                    f"{outcome.median(engine, 'megabytes'):.0f} MB",
                ]
            )
    return _table(["Workload", "Engine", "Median", "Rounds", "First call", "Peak memory"], rows)
