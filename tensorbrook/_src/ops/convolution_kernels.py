"""Convolution of any rank and its two gradients, as matrix products over blocks of windows.

Arrays have their channels last. A filter has shape `[*taps, channels per group, outputs]`.
"""

from __future__ import annotations

import math

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.ops.windows import (
    Integers,
    Sliding,
    add_to_windows,
    blocks,
    spread_over_taps,
    tap_axes,
)


def _is_depthwise(channels: int, filter_shape: Integers) -> bool:
    """With one channel to each group, the matrices would be too thin for BLAS."""
    return filter_shape[-2] == 1 < channels


def _repeat_channels(x: Array, outputs: int) -> Array:
    """Gives each output of a depthwise filter an input channel of its own."""
    return x if x.shape[-1] == outputs else np.repeat(x, outputs // x.shape[-1], -1)


def _by_group(x: Array, groups: int, row_axes: int) -> Array:
    """One matrix per group of the last axis, whose rows run over the first `row_axes` axes."""
    grouped = np.moveaxis(x.reshape(*x.shape[:-1], groups, -1), -2, 0)
    return grouped.reshape(groups, math.prod(x.shape[:row_axes]), -1)


def _from_groups(matrices: Array, shape: Integers) -> Array:
    """Undoes `_by_group`."""
    return np.moveaxis(matrices.reshape(len(matrices), *shape[:-1], -1), 0, -2).reshape(shape)


def _einsum_axes(windows: Array) -> tuple[list[int], list[int], list[int]]:
    """Subscripts for the windows, a depthwise filter and the result."""
    every, half = list(range(windows.ndim)), tap_axes(windows)[0]
    return every, every[half:], every[:half] + every[-1:]


def convolve(sliding: Sliding, x: Array, filters: Array) -> Array:
    window, outputs = filters.shape[:-2], filters.shape[-1]
    result = np.zeros((len(x), *sliding.positions(x.shape[1:-1], window), outputs), x.dtype)
    if not result.size:
        return result
    if _is_depthwise(x.shape[-1], filters.shape):
        windows = sliding.windows(_repeat_channels(x, outputs), window)
        of_windows, of_filter, of_result = _einsum_axes(windows)
        return np.einsum(windows, of_windows, filters[..., 0, :], of_filter, of_result, out=result)
    groups, row_axes = x.shape[-1] // filters.shape[-2], x.ndim - 1
    weights = _by_group(filters, groups, row_axes)
    windows = sliding.windows(x, window)
    for block in blocks(windows):
        products = _by_group(windows[block], groups, row_axes) @ weights
        result[block] = _from_groups(products, result[block].shape)
    return result


def input_gradient(sliding: Sliding, shape: Integers, filters: Array, grad: Array) -> Array:
    window, outputs, channels = filters.shape[:-2], filters.shape[-1], shape[-1]
    zero = np.zeros((), grad.dtype)
    if not grad.size:
        return np.zeros(shape, grad.dtype)
    if _is_depthwise(channels, filters.shape):
        result, windows = sliding.canvas((*shape[:-1], outputs), window, zero)
        for block in blocks(windows):
            add_to_windows(windows[block], spread_over_taps(grad[block]) * filters[..., 0, :])
        return result if outputs == channels else result.reshape(*shape, -1).sum(-1, grad.dtype)
    groups, row_axes = channels // filters.shape[-2], grad.ndim - 1
    weights = _by_group(filters, groups, row_axes).mT
    result, windows = sliding.canvas(shape, window, zero)
    for block in blocks(windows):
        products = _by_group(grad[block], groups, row_axes) @ weights
        add_to_windows(windows[block], _from_groups(products, windows[block].shape))
    return result


def filter_gradient(sliding: Sliding, x: Array, shape: Integers, grad: Array) -> Array:
    """In float64, since it is a sum over every example and position."""
    total = np.zeros(shape, np.float64)
    if not grad.size:
        return total
    if _is_depthwise(x.shape[-1], shape):
        windows = sliding.windows(_repeat_channels(x, shape[-1]), shape[:-2])
        of_windows, of_filter, of_result = _einsum_axes(windows)
        for block in blocks(windows):
            total[..., 0, :] += np.einsum(
                windows[block], of_windows, grad[block], of_result, of_filter
            )
        return total
    groups, row_axes = x.shape[-1] // shape[-2], x.ndim - 1
    windows = sliding.windows(x, shape[:-2])
    for block in blocks(windows):
        rows = _by_group(windows[block], groups, row_axes)
        total += _from_groups(rows.mT @ _by_group(grad[block], groups, row_axes), shape)
    return total
