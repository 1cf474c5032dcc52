"""A recording as text."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tensorbrook._src.core import settings
from tensorbrook._src.core.profiling import Kind, Work
from tensorbrook._src.profiler.recording import Recording, Total

if TYPE_CHECKING:
    from tensorbrook._src.profiler.peak import Peak

_TITLES = {
    Kind.NATIVE: "native kernels",
    Kind.INTERPRETED: "interpreter: ops of functions, on NumPy",
    Kind.EAGER: "eager ops, on NumPy",
    Kind.TRACING: "tracing",
    Kind.COMPILING: "compiling",
}
_KERNEL_KINDS = (Kind.NATIVE, Kind.INTERPRETED, Kind.EAGER)
_LONGEST_NAME = 110


class _Sum:
    def __init__(self) -> None:
        self.calls = self.nanoseconds = self.flops = self.bytes = 0.0

    def add(self, total: Total, flops: int = 0, size: int = 0, part: float = 1.0) -> None:
        self.calls += total.calls
        self.nanoseconds += part * total.nanoseconds
        self.flops += part * total.calls * flops
        self.bytes += part * total.calls * size


def _duration(nanoseconds: float) -> str:
    scale, unit = next(
        (each for each in [(1e9, "s"), (1e6, "ms")] if nanoseconds >= each[0]), (1e3, "us")
    )
    return f"{float(f'{nanoseconds / scale:.3g}'):g} {unit}"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _rate(amount: float, nanoseconds: float, peak: float | None) -> list[str]:
    """In billions a second, and as a part of the peak."""
    if not amount or not nanoseconds:
        return ["", ""]
    rate = amount / nanoseconds
    return [f"{rate:.1f}", f"{rate * 1e9 / peak:.0%}" if peak else ""]


def _label(name: str) -> str:
    name = name if name.isprintable() else repr(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Figures to the right, and then the last column as it comes. Empty columns are dropped."""
    *figures, names = zip(*rows, strict=True)
    columns = [
        [cell.rjust(max(map(len, column))) for cell in column]
        for column in figures
        if any(column[1:])
    ]
    return "\n".join("  ".join(row) for row in zip(*columns, names, strict=True))


class _Tables:
    def __init__(self, elapsed: int, peak: Peak | None, top: int, repeats: int) -> None:
        self._elapsed, self._top, self._repeats = max(elapsed, 1), top, repeats
        self._peak = peak

    def _row(self, name: str, each: _Sum) -> list[str]:
        return [
            _duration(each.nanoseconds / self._repeats),
            f"{each.nanoseconds / self._elapsed:.1%}",
            f"{each.calls / self._repeats:,.10g}" if each.calls else "",
            *_rate(each.flops, each.nanoseconds, self._peak and self._peak.flops),
            *_rate(each.bytes, each.nanoseconds, self._peak and self._peak.bytes),
            _label(name),
        ]

    def table(self, title: str, sums: Mapping[str, _Sum], is_cut: bool = True) -> str:
        ordered = sorted(sums.items(), key=lambda item: -item[1].nanoseconds)
        if is_cut and 0 < self._top < len(ordered):
            ordered, others = ordered[: self._top], ordered[self._top :]
            rest = _Sum()
            rest.nanoseconds = sum(each.nanoseconds for _, each in others)
            ordered.append((f"{len(others)} more", rest))
        header = ["time", "share", "calls", "GFLOP/s", "of peak", "GB/s", "of peak", title]
        return _aligned([header, *(self._row(*item) for item in ordered)])


def _grouped(totals: Mapping[Work | str, Total]) -> list[dict[str, _Sum]]:
    """By kind of work, by source op, by kernel, and by `Trace`."""
    groups: list[dict[str, _Sum]] = [collections.defaultdict(_Sum) for _ in range(4)]
    kinds, ops, kernels, marks = groups
    for work, total in totals.items():
        if isinstance(work, str):
            marks[work].add(total)
        elif work.kind not in _KERNEL_KINDS:
            kinds[_TITLES[work.kind]].add(total)
        else:
            kinds[_TITLES[work.kind]].add(total, work.flops, work.bytes)
            kernels[f"{work.kind}: {work.name}"].add(total, work.flops, work.bytes)
            for op, count in collections.Counter(work.ops).items():
                ops[op].add(total, work.flops, work.bytes, count / len(work.ops))
    return groups


def _peak() -> Peak | None:
    if settings.jit_mode() == "off":  # LLVM is not to be loaded.
        return None
    from tensorbrook._src.profiler import peak

    return peak.measure()


def _heading(recording: Recording, peak: Peak | None, repeats: int) -> Iterable[str]:
    elapsed = recording.end - recording.start
    if repeats > 1:
        yield f"Time: {_duration(elapsed / repeats)} a call, over {repeats:,} calls"
    else:
        yield f"Time: {_duration(elapsed)}"
    (_, before), (_, after) = recording.memory[0], recording.memory[-1]
    memory = f"Memory: a peak of {_megabytes(after)}, against {_megabytes(before)} at the start"
    arena = f"; the largest arena is {_megabytes(recording.largest_arena)}"
    yield memory + arena * bool(recording.largest_arena)
    if peak:
        yield (
            f"Peak of this machine, on {peak.threads} thread(s): {peak.flops / 1e9:.0f} GFLOP/s in "
            f"float32, {peak.bytes / 1e9:.1f} GB/s through memory"
        )
    kept = sum(len(timeline.events) for timeline in recording.timelines)
    if kept < recording.event_count:
        yield f"The trace holds the first {kept:,} of {recording.event_count:,} events"


def format_report(recording: Recording, top: int = 20, repeats: int = 1) -> str:
    """`top` limits each table's rows, unless it is 0. Times and calls are divided by `repeats`."""
    peak, elapsed = _peak(), recording.end - recording.start
    kinds, ops, kernels, marks = _grouped(recording.totals())
    # Threads overlap, so only one of them can say what is left over.
    first = recording.first_timeline
    own = first.overhead + sum(
        total.nanoseconds for what, total in first.totals.copy().items() if isinstance(what, Work)
    )
    kinds["the profiler"].nanoseconds = sum(each.overhead for each in recording.timelines)
    kinds["the rest: Python, dispatch and waiting"].nanoseconds = max(elapsed - own, 0)
    tables = _Tables(elapsed, peak, top, repeats)
    parts = ["\n".join(_heading(recording, peak, repeats)), tables.table("where", kinds, False)]
    named = {"source op": ops, "kernel": kernels, "Trace": marks}
    parts += [tables.table(title, sums) for title, sums in named.items() if sums]
    return "\n\n".join(parts) + "\n"
