"""The connectionist temporal classification loss: the probability of all alignments of labels."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import places_in_runs
from tensorbrook._src.ops.gather import check_indices
from tensorbrook._src.ops.softmax import log_softmax


def logits_shape(inputs: Fact, sequence_length: Fact) -> Dims:
    """The number of frames, of examples and of classes."""
    frames, batch, classes = rules.with_rank(inputs, 3, "inputs")
    (lengths,) = rules.with_rank(sequence_length, 1, "sequence_length")
    if not shapes.compatible((batch,), (lengths,)):
        raise ValueError(f"There are {lengths} sequence lengths for a batch of {batch}")
    if classes == 0:
        raise ValueError("There must be at least one class, the blank")
    return frames, lengths if batch is None else batch, classes


def live_frames(inputs: Array, sequence_length: Array) -> Array:
    """For each frame and example, whether the frame is part of the sequence."""
    check_indices(sequence_length, len(inputs) + 1, "sequence_length")
    return np.arange(len(inputs))[:, None] < sequence_length


def _loss_shapes(inputs: Fact, indices: Fact, values: Fact, sequence_length: Fact) -> list[Shape]:
    shape = logits_shape(inputs, sequence_length)
    (count,) = rules.with_rank(values, 1, "labels_values")
    shapes.merge(rules.with_rank(indices, 2, "labels_indices"), (count, 2))
    return [shape[1:2], shape]


def _states(
    rows: Array, labels: Array, batch: int, blank: int, collapse: bool, has_padding: bool
) -> tuple[Array, Array]:
    """Each example's labels with a blank around each of them, and how many labels it has."""
    check_indices(rows, batch, "labels_indices")
    if (np.diff(rows) < 0).any():
        raise ValueError("`labels_indices` must be in row-major order")
    follows = np.diff(rows, prepend=-1) == 0
    keep = (labels < blank) | (not has_padding)  # Padding is the blank or anything above it.
    if (bad := (labels < 0) | (keep & follows & ~np.roll(keep, 1))).any():
        raise ValueError(
            f"Example {rows[bad][0]} has a label that is negative, or that comes after one that "
            f"is not below the blank index {blank}"
        )
    if collapse:
        keep &= ~(follows & (labels == np.roll(labels, 1)))
    rows = rows[keep]
    counts = np.bincount(rows, minlength=batch)
    states = np.full((batch, 2 * counts.max(initial=0) + 1), blank)
    states[rows, 2 * places_in_runs(rows) + 1] = labels[keep]
    return states, counts


def _advance(weights: Array, stay: Array, skip: Array) -> Array:
    """One step along the states. `stay` and `skip` are 0 where that move is allowed, else -inf."""
    moved = weights + stay
    moved[:, 1:] = np.logaddexp(moved[:, 1:], weights[:, :-1])
    moved[:, 2:] = np.logaddexp(moved[:, 2:], weights[:, :-2] + skip)
    return moved


def _forward_backward(
    emissions: Array, live: Array, start: Array, end: Array, stay: Array, skip: Array
) -> tuple[Array, Array]:
    """Each example's log-likelihood, and the probability of each state at each frame."""
    paths = np.empty_like(emissions)
    forward, backward = start, end
    for frame, emitted in enumerate(emissions):
        forward = np.where(live[frame, :, None], _advance(forward, stay, skip) + emitted, forward)
        paths[frame] = forward
    likelihood = np.logaddexp.reduce(forward + end, 1)
    for frame in reversed(range(len(emissions))):
        paths[frame] += backward
        earlier = _advance((backward + emissions[frame])[:, ::-1], stay[:, ::-1], skip[:, ::-1])
        backward = np.where(live[frame, :, None], earlier[:, ::-1], backward)
    is_possible = likelihood[:, None] != -np.inf
    return likelihood, np.where(is_possible, np.exp(paths - likelihood[:, None]), 0)


def _loss(
    inputs: Array,
    indices: Array,
    values: Array,
    sequence_length: Array,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
    _early_end: float | None = None,
) -> list[Array]:
    """`_early_end` lets an alignment stop short of the last label, with that log-probability.

    Dense labels come with it. Their lengths are given, so a blank among them is a label too.
    """
    frames, batch, classes = inputs.shape
    live = live_frames(inputs, sequence_length)
    states, counts = _states(
        indices[:, 0], values, batch, classes - 1, preprocess_collapse_repeated, _early_end is None
    )
    ignored = (counts > sequence_length) & (_early_end is None)
    if not ignore_longer_outputs_than_inputs and (bad := ignored & (sequence_length > 0)).any():
        raise ValueError(
            f"Example {bad.argmax()} has {counts[bad][0]} labels but only "
            f"{sequence_length[bad][0]} frames"
        )
    place = np.broadcast_to(np.arange(states.shape[1]), states.shape)
    is_label, last = place % 2 == 1, 2 * counts[:, None]
    may_skip = is_label[:, 2:] & ((states[:, 2:] != states[:, :-2]) | (not ctc_merge_repeated))
    logs = log_softmax(inputs.astype(np.float64))
    likelihood, occupancy = _forward_backward(
        np.take_along_axis(logs, states[None], 2),
        live,
        start=np.log(place == 0, dtype=np.float64),
        end=np.where((place == last) | (place == last - 1), 0.0, _early_end or -np.inf),
        stay=np.log(~is_label | ctc_merge_repeated, dtype=np.float64),
        skip=np.log(may_skip, dtype=np.float64),
    )
    slots = np.arange(frames * batch).reshape(frames, batch, 1) * classes + states
    by_class = np.bincount(slots.ravel(), occupancy.ravel(), inputs.size).reshape(inputs.shape)
    gradient = np.where((live & ~ignored)[..., None], np.exp(logs) - by_class, 0)
    return [np.where(ignored, 0, -likelihood).astype(inputs.dtype), gradient.astype(inputs.dtype)]


def _loss_gradient(call: Call, grad: Tensor, _: Tensor) -> list[Tensor | None]:
    slope = ops.PreventGradient(call.outputs[1], message="CTCLoss has no second derivative")
    return [ops.ExpandDims(grad, -1) * slope, None, None, None]


define(
    "CTCLoss",
    "inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32 "
    "-> loss: T, gradient: T",
    "preprocess_collapse_repeated: bool = False; ctc_merge_repeated: bool = True; "
    "ignore_longer_outputs_than_inputs: bool = False; T: float32 | float64 = float32",
    shape=_loss_shapes,
    kernel=_loss,
    gradient=_loss_gradient,
)
