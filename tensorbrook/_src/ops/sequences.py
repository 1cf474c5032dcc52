"""Evenly spaced numbers, and reversing or rotating along an axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import building, gather, rules


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    first, last, step = (bound.item() for bound in (start, limit, delta))
    if step == 0 or (first > last if step > 0 else first < last):
        raise ValueError(f"A range from {first} never reaches {last} in steps of {step}")
    if isinstance(step, int):
        return -((first - last) // step)  # type: ignore[no-any-return]
    with np.errstate(all="ignore"):
        steps = abs(((limit - start) / delta).item())
    if not math.isfinite(steps):
        raise ValueError(f"A range from {first} to {last} in steps of {step} has no finite length")
    return math.ceil(steps)  # type: ignore[no-any-return]


def _range_shape(*bounds: Fact) -> Shape:
    for bound, name in zip(bounds, ("start", "limit", "delta"), strict=True):
        if bound.shape != (1,):
            rules.with_rank(bound, 0, name)
    values: list[Any] = [bound.value for bound in bounds]
    return (None if any(value is None for value in values) else _range_length(*values),)


def _range(start: Array, limit: Array, delta: Array) -> Array:
    steps = np.arange(_range_length(start, limit, delta)).astype(start.dtype)
    return start + steps * delta  # type: ignore[no-any-return]


define(
    "Range",
    "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx",
    "Tidx: floats | signed | uint16 | uint32 | uint64 = int32",
    shape=_range_shape,
    constants=["start", "limit", "delta"],
    kernel=_range,
    gradient=no_gradient,
)


def _lin_space_shape(start: Fact, stop: Fact, num: Fact) -> Shape:
    rules.with_rank(start, 0, "start")
    rules.with_rank(stop, 0, "stop")
    count = rules.known_scalar(num, "num")
    if count is not None and count <= 0:
        raise ValueError(f"`num` must be positive, but is {count}")
    return (count,)


define(
    "LinSpace",
    "start: T, stop: T, num: Tidx -> output: T",
    "T: floats; Tidx: int32 | int64 = int32",
    shape=_lin_space_shape,
    constants=["num"],
    kernel=lambda start, stop, num: np.linspace(float(start), float(stop), num).astype(start.dtype),
    gradient=no_gradient,
)


def _reverse_shape(tensor: Fact, axis: Fact) -> Shape | Fact:
    given = rules.known_vector(axis, "axis") or ()
    if tensor.shape is None:
        return None
    axes = [rules.normalize_axis(a, len(tensor.shape)) for a in given if a is not None]
    if len(set(axes)) != len(axes):
        raise ValueError(f"`axis` is {format_shape(given)}, which names an axis twice")
    if axis.value is None:
        return tensor.shape
    return rules.moved_integers(tensor.shape, lambda array: np.flip(array, tuple(axes)), [tensor])


define(
    "ReverseV2",
    "tensor: T, axis: Tidx -> output: T",
    "Tidx: int32 | int64 = int32; T: numbers | bool | string",
    shape=_reverse_shape,
    constants=["axis"],
    kernel=lambda tensor, axis: np.flip(tensor, axis.tolist()) if axis.size else tensor,
    gradient=lambda call, grad: [ops.ReverseV2(grad, call.inputs[1]), None],
)


def _reverse_sequence_shape(x: Fact, lengths: Fact, *, seq_dim: int, batch_dim: int) -> Shape:
    batch = rules.with_rank(lengths, 1, "seq_lengths")
    if seq_dim == batch_dim or min(seq_dim, batch_dim) < 0:
        raise ValueError(
            f"`seq_dim` and `batch_dim` must differ and not be negative: {seq_dim} and {batch_dim}"
        )
    rules.require_min_rank(x, max(seq_dim, batch_dim) + 1, "input")
    return x.shape and shapes.merge(x.shape, rules.replace_extent(x.shape, batch_dim, *batch))


def _reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    gather.check_indices(lengths, x.shape[seq_dim] + 1, "seq_lengths")
    steps, ends = np.arange(x.shape[seq_dim]), lengths[:, None]
    sources = np.where(steps < ends, ends - 1 - steps, steps)
    front = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    return np.moveaxis(
        front[np.arange(lengths.size)[:, None], sources], (0, 1), (batch_dim, seq_dim)
    )


def _reverse_sequence_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    axes = {name: call.attrs[name] for name in ("seq_dim", "batch_dim")}
    return [ops.ReverseSequence(grad, call.inputs[1], **axes), None]


define(
    "ReverseSequence",
    "input: T, seq_lengths: Tlen -> output: T",
    "seq_dim: int; batch_dim: int = 0; T: type; Tlen: int32 | int64 = int64",
    shape=_reverse_sequence_shape,
    kernel=_reverse_sequence,
    gradient=_reverse_sequence_gradient,
)


def _roll_shape(x: Fact, shift: Fact, axis: Fact) -> Shape:
    rules.require_min_rank(x, 1, "input")
    if len(shapes.merge(shift.shape, axis.shape) or ()) > 1:
        raise ValueError("`shift` and `axis` must be scalars or vectors")
    for along in axis.integers() or ():
        if along is not None and x.rank is not None:
            rules.normalize_axis(along, x.rank)
    return x.shape


def _expand_roll(x: Tensor, shift: Tensor, axis: Tensor) -> Tensor:
    shifts = ops.Reshape(building.cast(shift, dtypes.int64), [-1])
    for position, along in enumerate(static_value(axis).ravel().tolist()):
        if length := building.extent(x, along):
            sources = building.int_vector(np.arange(length), dtypes.int64) - shifts[position]
            x = ops.GatherV2(x, sources % length, along)
    return x


define(
    "Roll",
    "input: T, shift: Tshift, axis: Taxis -> output: T",
    "T: type; Tshift: int32 | int64; Taxis: int32 | int64",
    shape=_roll_shape,
    constants=["axis"],
    kernel=lambda x, shift, axis: np.roll(x, shift.tolist(), axis.tolist()) if axis.size else x,
    expand=_expand_roll,
    gradient=lambda call, grad: [ops.Roll(grad, -call.inputs[1], call.inputs[2]), None, None],
)
