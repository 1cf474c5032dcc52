"""Cutting signals into overlapping frames, and adding frames back together."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, matrices, rules
from tensorbrook._src.ops.fourier import resized


def scalar_index(value: Any, name: str, least: int | None = None) -> Any:
    """An integer argument: a Python integer if it is known, else a scalar tensor."""
    rules.with_rank(convert(value)._fact, 0, name)
    index = building.index_value(value)
    if least is not None and isinstance(index, int) and index < least:
        raise ValueError(f"`{name}` must be at least {least}, but is {index}.")
    return index


def _sample_positions(count: Any, length: Any, step: Any) -> Tensor:
    """Where in the signal each sample of each frame lies."""
    return matrices.as_columns(ops.Range(0, count, 1) * step) + ops.Range(0, length, 1)


def _span(count: Any, length: Any, step: Any) -> Any:
    return building.index_value(ops.Maximum((count - 1) * step + length, 0))


@api
def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: str | None = None,
) -> Tensor:
    """Replaces an axis with one of frames and one of their samples."""
    x = convert(signal)
    rules.require_min_rank(x._fact, 1, "signal")
    length, step = (
        scalar_index(frame_length, "frame_length", 0),
        scalar_index(frame_step, "frame_step", 1),
    )
    axis = scalar_index(axis, "axis")
    if not isinstance(axis, int):
        raise ValueError("`axis` must be constant.")
    samples = building.extent(x, axis)
    if pad_end:
        count = -(-samples // step)
        x = resized(x, axis, _span(count, length, step), pad_value)
    else:
        count = building.index_value(ops.Maximum((samples - length) // step + 1, 0))
    # The reshape changes nothing, except that it makes the gather's gradient dense.
    x = ops.Reshape(x, building.joined(building.extents(x)))
    return ops.GatherV2(x, _sample_positions(count, length, step), axis)


@api
def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """The signal that is the sum of the frames in the last two axes, `frame_step` apart."""
    x = convert(signal)
    rules.require_min_rank(x._fact, 2, "signal")
    if not convert(frame_step).dtype.is_integer:
        raise ValueError(f"`frame_step` must be an integer, not {frame_step!r}.")
    step = scalar_index(frame_step, "frame_step", 1)
    count, length = building.extent(x, -2), building.extent(x, -1)
    flat = ops.Reshape(x, [building.extent_product(x, None, -2), count * length])
    positions, span = _sample_positions(count, length, step), _span(count, length, step)
    totals = ops.UnsortedSegmentSum(matrices.transpose(flat), ops.Reshape(positions, [-1]), span)
    shape = building.joined(building.extents(x, None, -2), [span])
    return ops.Reshape(matrices.transpose(totals), shape)
