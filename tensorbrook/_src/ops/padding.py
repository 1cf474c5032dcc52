"""Padding with a constant or with a mirror image."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import zeros

Pair = tuple[int | None, int | None]

# How many elements at the edge a mirror leaves out.
_SKIPPED = {"REFLECT": 1, "SYMMETRIC": 0}
_MIRROR_ATTRIBUTES = "T: type; Tpaddings: int32 | int64 = int32; mode: 'REFLECT' | 'SYMMETRIC'"


def known_pairs(paddings: Fact, count: int | None, name: str = "paddings") -> list[Pair] | None:
    """What is known of a matrix with a row of two amounts for each of `count` axes."""
    if not shapes.compatible(paddings.shape, (count, 2)):
        raise ValueError(
            f"`{name}` must have shape {format_shape((count, 2))}, "
            f"but has shape {format_shape(paddings.shape)}"
        )
    if count is None and (count := rules.with_rank(paddings, 2, name)[0]) is None:
        return None
    amounts = paddings.integers() or (None,) * (2 * count)
    if any(amount is not None and amount < 0 for amount in amounts):
        raise ValueError(f"`{name}` must not be negative, but holds {format_shape(amounts)}")
    return list(zip(amounts[::2], amounts[1::2], strict=True))


def _each_axis(x: Fact, paddings: Fact, rule: Callable[[int, int, int], int]) -> Shape:
    pairs = known_pairs(paddings, x.rank)
    if pairs is None:
        return None
    rows = zip(rules.with_rank(x, len(pairs), "input"), pairs, strict=True)
    return tuple(
        None if n is None or a is None or b is None else rule(n, a, b) for n, (a, b) in rows
    )


def _pad_shape(x: Fact, paddings: Fact, *fill: Fact) -> Shape:
    for value in fill:
        rules.with_rank(value, 0, "constant_values")
    return _each_axis(x, paddings, lambda extent, before, after: before + extent + after)


def _pad(x: Array, paddings: Array, fill: Any = None) -> Array:
    rows = list(zip(x.shape, paddings.tolist(), strict=True))
    shape = [before + n + after for n, (before, after) in rows]
    result = zeros(shape, x.dtype) if fill is None else np.full(shape, fill, x.dtype)
    inner: Any = (*(slice(before, before + n) for n, (before, _) in rows), ...)
    result[inner] = x
    return result


def _pad_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, paddings, *fill = call.inputs
    known = static_value(paddings)
    begin = paddings[:, 0] if known is None else building.int_vector(known[:, 0], paddings.dtype)
    inner = ops.Slice(grad, begin, building.shape_of(x, paddings.dtype))
    inner.set_shape(dims(x))
    # As in TensorFlow, no gradient reaches the fill value.
    return [inner, None, *[None] * len(fill)]


for _name, _fill in [("Pad", ""), ("PadV2", ", constant_values: T")]:
    define(
        _name,
        f"input: T, paddings: Tpaddings{_fill} -> output: T",
        "T: type; Tpaddings: int32 | int64 = int32",
        shape=_pad_shape,
        constants=["paddings"],
        kernel=_pad,
        gradient=_pad_gradient,
    )


def _mirrored_extent(mode: str, extent: int, before: int, after: int) -> int:
    if max(before, after) > max(extent - _SKIPPED[mode], 0):
        raise ValueError(
            f"{mode} paddings {before} and {after} are too large for a dimension of {extent}"
        )
    return before + extent + after


def _mirror_pad_shape(x: Fact, paddings: Fact, *, mode: str) -> Shape:
    return _each_axis(x, paddings, lambda *row: _mirrored_extent(mode, *row))


def _mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    numpy_mode: Any = mode.lower()
    return np.pad(x, paddings.tolist(), numpy_mode) if paddings.any() else x


def _along(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def _expand_mirror_pad(x: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    skip = _SKIPPED[mode]
    for axis, (before, after) in enumerate(static_value(paddings).tolist()):
        if before or after:
            end = building.extent(x, axis) - skip
            head = ops.ReverseV2(x[_along(axis, skip, skip + before)], [axis])
            tail = ops.ReverseV2(x[_along(axis, end - after, end)], [axis])
            x = ops.ConcatV2([head, x, tail], axis)
    return x


def _mirror_gradient(adjoint: str) -> Callable[[Call, Tensor], list[Tensor | None]]:
    return lambda call, grad: [
        getattr(ops, adjoint)(grad, call.inputs[1], mode=call.attrs["mode"]),
        None,
    ]


define(
    "MirrorPad",
    "input: T, paddings: Tpaddings -> output: T",
    _MIRROR_ATTRIBUTES,
    shape=_mirror_pad_shape,
    constants=["paddings"],
    kernel=_mirror_pad,
    expand=_expand_mirror_pad,
    gradient=_mirror_gradient("MirrorPadGrad"),
)


def _folded_shape(x: Fact, paddings: Fact, *, mode: str) -> Shape:
    def inner(extent: int, before: int, after: int) -> int:
        _mirrored_extent(mode, extent - before - after, before, after)
        return extent - before - after

    return _each_axis(x, paddings, inner)


def _fold(x: Array, paddings: Array, *, mode: str) -> Array:
    """Adds each margin onto the elements that it mirrors."""
    skip = _SKIPPED[mode]
    for axis, (before, after) in enumerate(paddings.tolist()):
        if before or after:
            head, inner, tail = np.split(x, [before, x.shape[axis] - after], axis)
            x, end = inner.copy(), inner.shape[axis] - skip
            x[_along(axis, skip, skip + before)] += np.flip(head, axis)
            x[_along(axis, end - after, end)] += np.flip(tail, axis)
    return x


define(
    "MirrorPadGrad",
    "input: T, paddings: Tpaddings -> output: T",
    _MIRROR_ATTRIBUTES,
    shape=_folded_shape,
    constants=["paddings"],
    kernel=_fold,
    gradient=_mirror_gradient("MirrorPad"),
)
