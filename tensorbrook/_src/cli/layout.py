"""Places the boxes of a directed graph in layers, so that edges run down and seldom cross."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple

GAP = 20.0
_SWEEPS = 8
# A longer edge gets no lane of its own, which keeps the work in proportion to the graph.
_LONGEST_LANE = 200


class Layout(NamedTuple):
    """The first places are the boxes'. The rest are points where an edge crosses a layer."""

    centres: list[float]
    layers: list[int]
    routes: list[list[int]]  # For each edge its places, from where it starts to where it ends.


def _layers(parents: Sequence[Sequence[int]]) -> list[int]:
    """Puts each box below its parents, but for those that close a loop."""
    layers: dict[int, int] = {}
    entered = set()
    waiting = list(range(len(parents)))
    while waiting:
        box = waiting[-1]
        if box not in entered:
            entered.add(box)
            waiting += [parent for parent in parents[box] if parent not in entered]
        elif waiting.pop() not in layers:
            layers[box] = 1 + max((layers.get(parent, -1) for parent in parents[box]), default=-1)
    return [layers[box] for box in range(len(parents))]


def _spread(wanted: Sequence[float], widths: Sequence[float]) -> list[float]:
    """The centres nearest to those wanted at which boxes, in this order, do not overlap."""
    steps = ((left + right) / 2 + GAP for left, right in itertools.pairwise(widths))
    offsets = list(itertools.accumulate(steps, initial=0.0))
    runs: list[tuple[float, int]] = []  # Boxes that touch: their mean shift, and their number.
    for centre, offset in zip(wanted, offsets, strict=True):
        shift, count = centre - offset, 1
        while runs and runs[-1][0] > shift:
            other, more = runs.pop()
            shift, count = (shift * count + other * more) / (count + more), count + more
        runs.append((shift, count))
    shifts = [shift for shift, count in runs for _ in range(count)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]


def arrange(parents: Sequence[Sequence[int]], box_widths: Sequence[float]) -> Layout:
    layers, routes = _layers(parents), []
    for box, own in enumerate(parents):
        for parent in own:
            step = 1 if layers[box] > layers[parent] else -1
            crossed = range(layers[parent] + step, layers[box], step)
            crossed = crossed if len(crossed) <= _LONGEST_LANE else range(0)
            routes.append([parent, *range(len(layers), len(layers) + len(crossed)), box])
            layers += crossed
    widths = [*box_widths, *[0.0] * (len(layers) - len(box_widths))]
    above: list[list[int]] = [[] for _ in layers]
    below: list[list[int]] = [[] for _ in layers]
    for pair in itertools.chain.from_iterable(map(itertools.pairwise, routes)):
        upper, lower = sorted(pair, key=layers.__getitem__)
        above[lower].append(upper)
        below[upper].append(lower)
    by_layer = sorted(range(len(layers)), key=layers.__getitem__)
    rows = [list(row) for _, row in itertools.groupby(by_layer, layers.__getitem__)]
    centres = [0.0] * len(layers)
    # Each place moves towards its neighbours in the layer before, going down and up in turn.
    for sweep in range(_SWEEPS + 1):
        neighbours, order = (below, rows[::-1]) if sweep % 2 else (above, rows)
        for row in order:
            wanted = {
                at: statistics.fmean(centres[n] for n in neighbours[at] or [at]) for at in row
            }
            row.sort(key=wanted.__getitem__)
            placed = _spread([wanted[at] for at in row], [widths[at] for at in row])
            for at, centre in zip(row, placed, strict=True):
                centres[at] = centre
    left = min((c - width / 2 for c, width in zip(centres, widths, strict=True)), default=0.0)
    return Layout([centre - left for centre in centres], layers, routes)
