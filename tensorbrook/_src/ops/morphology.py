"""Greyscale dilation: convolution with a maximum for the sum, and a sum for the product."""

from __future__ import annotations

import functools

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.windows import (
    PADDING,
    Sliding,
    best_taps,
    blocks,
    lowest,
    require_gradient_shape,
    scatter_add,
    sliding_kernel,
    sliding_rule,
    tap_axes,
    window_attrs,
)

_ATTRIBUTES = f"T: reals; strides: list(int) >= 4; rates: list(int) >= 4; {PADDING}"


def _dilated_shape(sliding: Sliding, x: Fact, filters: Fact) -> Dims:
    batch, spatial, channels = sliding.split(x)
    *window, depth = rules.with_rank(filters, 3, "filter")
    if 0 in window or not shapes.compatible((channels,), (depth,)):
        raise ValueError(
            f"An input with {channels} channels does not fit a filter of shape "
            f"{format_shape(filters.shape)}"
        )
    positions = sliding.positions(spatial, tuple(window))
    return sliding.join(batch, positions, depth if channels is None else channels)


def _scores(filters: Array, windows: Array, inside: Array) -> Array:
    return np.where(inside, windows + filters, lowest(filters.dtype))


def _windows(sliding: Sliding, x: Array, filters: Array) -> tuple[Array, Array]:
    window = filters.shape[:2]
    return sliding.windows(x, window), sliding.inside(x.shape[1:3], window)


def _dilate(sliding: Sliding, x: Array, filters: Array) -> Array:
    windows, inside = _windows(sliding, x, filters)
    result = np.empty((*windows.shape[:3], x.shape[-1]), x.dtype)
    for block in blocks(windows):
        scores = _scores(filters, windows[block], inside[:, *block[1:]])
        result[block] = scores.max(tap_axes(windows))
    return result


def _winning_taps(sliding: Sliding, x: Array, filters: Array) -> tuple[Array, Array]:
    """Each window's best tap, and whether it has one: a dilated window may miss the input."""
    windows, inside = _windows(sliding, x, filters)
    taps = best_taps(windows, inside, functools.partial(_scores, filters))
    return taps, np.broadcast_to(inside.any(tap_axes(inside)), taps.shape)


def _input_gradient(sliding: Sliding, x: Array, filters: Array, grad: Array) -> Array:
    taps, found = _winning_taps(sliding, x, filters)
    indices = sliding.flat_indices(x.shape, filters.shape[:2], taps)
    return scatter_add(x.shape, indices[found], grad[found])


def _filter_gradient(sliding: Sliding, x: Array, filters: Array, grad: Array) -> Array:
    taps, found = _winning_taps(sliding, x, filters)
    indices = taps.astype(np.intp) * x.shape[-1] + np.arange(x.shape[-1])
    wide = np.float64 if grad.dtype.kind == "f" else grad.dtype
    return scatter_add(filters.shape, indices[found], grad[found].astype(wide))


def _gradient_shape(position: int, sliding: Sliding, x: Fact, filters: Fact, grad: Fact) -> Dims:
    require_gradient_shape(grad, _dilated_shape(sliding, x, filters))
    return [rules.with_rank(x, 4, "input"), rules.with_rank(filters, 3, "filter")][position]


def _dilation_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    backward = ops.Dilation2DBackpropInput, ops.Dilation2DBackpropFilter
    return [
        op(*call.inputs, grad, **window_attrs(call)) if needed else None
        for op, needed in zip(backward, call.needs, strict=True)
    ]


define(
    "Dilation2D",
    "input: T, filter: T -> output: T",
    _ATTRIBUTES,
    shape=sliding_rule(_dilated_shape),
    kernel=sliding_kernel(_dilate),
    gradient=_dilation_gradient,
)

for _position, (_name, _output, _kernel) in enumerate(
    [("Input", "in_backprop", _input_gradient), ("Filter", "filter_backprop", _filter_gradient)]
):
    define(
        f"Dilation2DBackprop{_name}",
        f"input: T, filter: T, out_backprop: T -> {_output}: T",
        _ATTRIBUTES,
        shape=sliding_rule(functools.partial(_gradient_shape, _position)),
        kernel=sliding_kernel(_kernel),
    )
