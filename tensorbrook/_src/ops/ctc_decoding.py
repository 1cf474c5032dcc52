"""Finding the likeliest labels from the frames of a CTC model."""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import places_in_runs
from tensorbrook._src.ops.ctc import live_frames, logits_shape
from tensorbrook._src.ops.softmax import log_softmax

_INPUTS = "inputs: T, sequence_length: int32"
_TYPES = "T: float32 | float64 = float32"


def _sparse_parts(rows: Array, labels: Array, batch: int, merge_repeated: bool) -> list[Array]:
    """The indices, values and shape of the sparse tensor whose rows hold these labels."""
    if merge_repeated:
        keep = (np.diff(rows, prepend=-1) != 0) | (np.diff(labels, prepend=-1) != 0)
        rows, labels = rows[keep], labels[keep]
    places = places_in_runs(rows)
    parts = np.stack([rows, places], 1), labels, np.array([batch, places.max(initial=-1) + 1])
    return [part.astype(np.int64) for part in parts]


def _greedy_shapes(inputs: Fact, sequence_length: Fact, *, blank_index: int) -> list[Shape]:
    _, batch, classes = logits_shape(inputs, sequence_length)
    if classes is not None:
        rules.normalize_axis(blank_index, classes, "blank_index")
    return [(None, 2), (None,), (2,), (batch, 1)]


def _greedy(
    inputs: Array, sequence_length: Array, *, merge_repeated: bool, blank_index: int
) -> list[Array]:
    live = live_frames(inputs, sequence_length).T
    best = inputs.argmax(2).T
    keep = live & (best != blank_index % inputs.shape[2])
    if merge_repeated:
        keep[:, 1:] &= best[:, 1:] != best[:, :-1]
    cost = -np.where(live, inputs.max(2).T, 0).sum(1, np.float64, keepdims=True)
    parts = _sparse_parts(keep.nonzero()[0], best[keep], len(live), merge_repeated=False)
    return [*parts, cost.astype(inputs.dtype)]


define(
    "CTCGreedyDecoder",
    f"{_INPUTS} -> decoded_indices: int64, decoded_values: int64, decoded_shape: int64, "
    "log_probability: T",
    f"merge_repeated: bool = False; blank_index: int = -1; {_TYPES}",
    shape=_greedy_shapes,
    kernel=_greedy,
    gradient=no_gradient,
)


def _survivors(before: Array, after: Array, grown: Array, children: Array, width: int) -> list[int]:
    """The best candidates, best first: the beam's sequences are numbered before those in `grown`.

    `before` and `after` score the beam without and with the new frame. `children` gives, for each
    sequence and label, the member of the beam that they make, or -1. As in TensorFlow, a member
    that is pushed out before its parent's turn comes does not grow, so the order matters.
    """
    heap = [(score, -number) for number, score in enumerate(after.tolist())]
    heapq.heapify(heap)
    pushed_out, barren = set(), set()

    def bar() -> float:
        return float(heap[0][0]) if len(heap) == width else -math.inf

    for parent, score in enumerate(before.tolist()):
        if score <= bar():
            break
        if parent in barren:
            continue
        for label in np.flatnonzero((grown[parent] > bar()) | (children[parent] >= 0)).tolist():
            entry = grown.item(parent, label), -(len(before) + parent * grown.shape[1] + label)
            if (child := children.item(parent, label)) in pushed_out:
                barren.add(child)
            elif entry[0] > bar():
                if len(heap) == width:
                    pushed_out.add(-heapq.heappop(heap)[1])
                heapq.heappush(heap, entry)
    return [-negated for _, negated in sorted(heap, reverse=True)]


class _Beam(NamedTuple):
    """Label sequences, likeliest first, with the log-probabilities of their alignments so far."""

    prefixes: list[tuple[int, ...]]
    ending_in_blank: Array
    ending_in_label: Array

    @property
    def totals(self) -> Array:
        return np.logaddexp(self.ending_in_blank, self.ending_in_label)

    def step(self, frame: Array, width: int) -> _Beam:
        """The best sequences after one more frame of log-probabilities, whose last is the blank."""
        prefixes, totals, label_count = self.prefixes, self.totals, len(frame) - 1
        last = np.array([prefix[-1] if prefix else -1 for prefix in prefixes], np.intp)
        # Repeating the last label makes a longer sequence only if a blank came between.
        repeats = last[:, None] == np.arange(label_count)
        grown = np.where(repeats, self.ending_in_blank[:, None], totals[:, None]) + frame[:-1]
        in_label = self.ending_in_label + frame[last]
        # A sequence that is in the beam already takes over what grows into it.
        numbers = {prefix: number for number, prefix in enumerate(prefixes)}
        parents = np.array([numbers.get(p[:-1], -1) if p else -1 for p in prefixes], np.intp)
        joined = parents >= 0
        sources = parents[joined], last[joined]
        in_label[joined] = np.logaddexp(in_label[joined], grown[sources])
        grown[sources] = -np.inf
        children = np.full(grown.shape, -1)
        children[sources] = joined.nonzero()[0]

        in_blank = totals + frame[-1]
        best = _survivors(totals, np.logaddexp(in_blank, in_label), grown, children, width)
        in_blank = np.concatenate([in_blank, np.full(grown.size, -np.inf)])
        in_label = np.concatenate([in_label, grown.ravel()])

        def prefix_of(candidate: int) -> tuple[int, ...]:
            if candidate < len(prefixes):
                return prefixes[candidate]
            parent, label = divmod(candidate - len(prefixes), label_count)
            return *prefixes[parent], label

        return _Beam(list(map(prefix_of, best)), in_blank[best], in_label[best])


def _beam_shapes(
    inputs: Fact, sequence_length: Fact, *, beam_width: int, top_paths: int
) -> list[Shape]:
    if top_paths > beam_width:
        raise ValueError(f"`top_paths` is {top_paths}, more than `beam_width`, {beam_width}")
    _, batch, _ = logits_shape(inputs, sequence_length)
    parts: list[Shape] = [(None, 2), (None,), (2,)]
    return [*(part for part in parts for _ in range(top_paths)), (batch, top_paths)]


def _beam_search(
    inputs: Array, sequence_length: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    live = live_frames(inputs, sequence_length)
    batch = len(sequence_length)
    beams = []
    for example in range(batch):
        beam = _Beam([()], np.zeros(1), np.full(1, -np.inf))
        for frame in log_softmax(inputs[live[:, example], example].astype(np.float64)):
            beam = beam.step(frame, beam_width)
        if len(beam.prefixes) < top_paths:
            raise ValueError(
                f"Example {example} has only {len(beam.prefixes)} of the {top_paths} paths wanted"
            )
        beams.append(beam)
    paths = []
    for rank in range(top_paths):
        found = [beam.prefixes[rank] for beam in beams]
        rows = np.repeat(np.arange(batch), np.array([len(prefix) for prefix in found], np.intp))
        labels = np.array([label for prefix in found for label in prefix], np.int64)
        paths.append(_sparse_parts(rows, labels, batch, merge_repeated))
    scores = np.array([beam.totals[:top_paths] for beam in beams], inputs.dtype)
    return [*(path[part] for part in range(3) for path in paths), scores.reshape(batch, top_paths)]


define(
    "CTCBeamSearchDecoder",
    f"{_INPUTS} -> decoded_indices: top_paths * int64, decoded_values: top_paths * int64, "
    "decoded_shape: top_paths * int64, log_probability: T",
    f"beam_width: int >= 1; top_paths: int >= 1; merge_repeated: bool = True; {_TYPES}",
    shape=_beam_shapes,
    kernel=_beam_search,
    gradient=no_gradient,
)
