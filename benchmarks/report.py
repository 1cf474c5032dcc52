"""Measurements as Markdown tables."""

import statistics
from typing import NamedTuple

from benchmarks.processes import Measurement
from benchmarks.workloads import SUBJECT, Workload

_RESULT_TOLERANCE = 1e-3  # As a part of the largest result.


def median(runs, field="seconds"):
    values = [getattr(measurement, field) for measurement in runs]
    return None if None in values else statistics.median(values)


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

    @property
    def is_compared(self):
        return SUBJECT in self.rounds and len(self.rounds) > 1

    def median(self, engine, field="seconds"):
        return median(self.rounds[engine], field)

    def fastest(self, prefix=""):
        """Of the engines besides tensorbrook; None if there is none whose name starts so."""
        others = [name for name in self.rounds if name != SUBJECT and name.startswith(prefix)]
        return min(others, key=self.median, default=None)

    def disagreements(self):
        """Each engine whose answers are not those of the first."""
        (first, reference), *others = ((key, runs[0].results) for key, runs in self.rounds.items())
        limit = _RESULT_TOLERANCE * max(map(abs, reference), default=0)
        lines = []
        for engine, results in others:
            pairs = zip(results, reference, strict=True)
            if wrong := next(((a, b) for a, b in pairs if not abs(a - b) <= limit), None):
                lines.append(f"{self.title}: {engine} gives {wrong[0]}, but {first} {wrong[1]}")
        return lines


def format_seconds(seconds):
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def verdict(passed):
    return "pass" if passed else "miss"


def table_row(cells):
    return f"| {' | '.join(cells)} |"


def table(header, rows):
    return "\n".join(map(table_row, [header, ["---"] * len(header), *rows]))


def _summary_row(outcome):
    workload, peer, tensorflow = outcome.workload, outcome.fastest(), outcome.fastest("tensorflow")
    ours, ratio = outcome.median(SUBJECT), outcome.median(peer) / outcome.median(SUBJECT)
    bar, result = f"{workload.speedup}x", verdict(ratio >= workload.speedup)
    megabytes = outcome.median(SUBJECT, "megabytes")
    if workload.memory:
        limit = outcome.median(peer, "megabytes") if workload.memory == "peer" else workload.memory
        bar, result = f"{bar}, {limit:.0f} MB", f"{result}, {verdict(megabytes <= limit)}"
    return [
        outcome.title,
        format_seconds(ours) + (f", {megabytes:.0f} MB" if workload.memory else ""),
        format_seconds(tensorflow and outcome.median(tensorflow)),
        f"{peer} {format_seconds(outcome.median(peer))}",
        f"{ratio:.2f}x",
        bar,
        "results differ" if outcome.disagreements() else result,
    ]


def summary(outcomes):
    """One row for each workload that ran on tensorbrook and on another engine."""
    header = ["Workload", SUBJECT, "TensorFlow, at best", "Fastest other", "Speed-up", "Bar", ""]
    return table(header, [_summary_row(each) for each in outcomes if each.is_compared])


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
    return table(["Workload", "Engine", "Median", "Rounds", "First call", "Peak memory"], rows)
