"""Average and maximum pooling, and their gradients."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.compiler.lowering.sliding import (
    Geometry,
    Phase,
    channels_last,
    needs_floats,
    restored,
    slide_back,
    sliding_of,
    spatial_extents,
    too_many_phases,
)
from tensorbrook._src.compiler.lowering.table import NodeBuilder, lowers
from tensorbrook._src.compiler.primitives import Extents, View
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.windows import Sliding

# Sums over more taps than this would drift in float32.
_LONGEST_SUM = 1024
# Where windows overlap, the gradient of a maximum has code for each tap.
_MOST_UNROLLED_TAPS = 32


def _geometry(b: NodeBuilder, shape: Extents) -> tuple[Sliding, Geometry]:
    sliding = sliding_of(b.attrs)
    return sliding, Geometry.of(sliding, spatial_extents(sliding, shape), sliding.window)


def _combined(b: NodeBuilder, op: str, geometry: Geometry, x: View, fill: float = 0) -> View:
    windows = geometry.windows(b, x, b.scalar(fill, x.dtype))
    if op == "add" and math.prod(geometry.sizes) > _LONGEST_SUM:
        totals = b.reduce(op, windows, range(1 + geometry.rank, 1 + 2 * geometry.rank))
        return b.reshape(totals, (x.shape[0], *geometry.counts, x.shape[-1]))
    return b.window(op, windows, 0, 1 + geometry.rank)


def _shared_out(b: NodeBuilder, geometry: Geometry, spatial: Extents, x: View) -> View:
    """Divided by the number of each window's taps that are not on padding."""
    along = []
    for extent, count, step, size, _, before in zip(spatial, *geometry, strict=True):
        starts = np.arange(count) * step - before
        inside = np.minimum(starts + size, extent) - np.maximum(starts, 0)
        along.append(inside if np.ptp(inside) else inside[:1])
    counts = functools.reduce(np.multiply.outer, along)[..., None].astype(x.dtype.numpy)
    return b.map("div", x, b.constant(counts, x.dtype))


@lowers("AvgPool", "AvgPool3D")
def _average(b: NodeBuilder, x: View) -> View:
    sliding, geometry = _geometry(b, x.shape)
    x = channels_last(sliding, x)
    return restored(
        sliding, _shared_out(b, geometry, x.shape[1:-1], _combined(b, "add", geometry, x))
    )


@lowers("MaxPool", "MaxPool3D", refuses=needs_floats)
def _maximum(b: NodeBuilder, x: View) -> View:
    sliding, geometry = _geometry(b, x.shape)
    return restored(sliding, _combined(b, "max", geometry, channels_last(sliding, x), -math.inf))


def _over_taps(b: NodeBuilder, geometry: Geometry, x: View) -> View:
    """A value for each window, repeated for each of its taps."""
    spaced = b.reshape(x, (*x.shape[:-1], *[1] * geometry.rank, x.shape[-1]))
    return spaced.broadcast((*x.shape[:-1], *geometry.sizes, x.shape[-1]))


def _backwards(overlap_limit: float) -> Callable[[Node], str | None]:
    def refuses(node: Node) -> str | None:
        sizes, steps = node.attrs["ksize"], node.attrs["strides"]
        if len({tensor.dtype for tensor in node.inputs[1:]}) > 1:
            return "it mixes dtypes"
        if sizes != steps and math.prod(sizes) > overlap_limit:
            return "its windows are large and overlap"
        return needs_floats(node) or (too_many_phases(node) if sizes != steps else None)

    return refuses


@lowers(
    "AvgPoolGrad",
    "AvgPool3DGrad",
    constants=("orig_input_shape",),
    refuses=_backwards(_LONGEST_SUM),
)
def _average_gradient(b: NodeBuilder, sizes: Any, grad: View) -> View:
    sliding, geometry = _geometry(b, b.shape)
    spatial = spatial_extents(sliding, b.shape)
    shares = _shared_out(b, geometry, spatial, channels_last(sliding, grad))
    if geometry.tiles_evenly():
        return restored(sliding, geometry.untiled(b, _over_taps(b, geometry, shares), spatial))

    def compute(phase: Phase, shares: View) -> View:
        return _combined(b, "add", phase.geometry, shares)

    shape = shares.shape[0], *spatial, shares.shape[-1]
    return restored(sliding, slide_back(b, geometry, shape, [shares], compute))


@lowers("MaxPoolGrad", "MaxPool3DGrad", refuses=_backwards(_MOST_UNROLLED_TAPS))
def _maximum_gradient(b: NodeBuilder, x: View, y: View, grad: View) -> View:
    sliding, geometry = _geometry(b, x.shape)
    x, grad = channels_last(sliding, x), channels_last(sliding, grad)
    if any(geometry.before):  # Padding comes first in some windows, and must not win a tie.
        x = b.map("max", x, np.finfo(x.dtype.numpy).min)
    winners = _combined(b, "argmax", geometry, x, -math.inf)
    numbers = np.arange(math.prod(geometry.sizes), dtype=x.dtype.numpy).reshape(geometry.sizes)

    def share(winners: View, number: Any, grad: View) -> View:
        return b.map("select", b.map("eq", winners, number), grad, 0)

    if geometry.tiles_evenly():
        # Computed in the order of the input, so that it fuses with what uses it.
        woven = [
            0,
            *itertools.chain(*((1 + a, 1 + geometry.rank + a) for a in range(geometry.rank))),
        ]
        woven.append(len(woven))
        winners, grad = (_over_taps(b, geometry, each) for each in (winners, grad))
        each_tap = b.constant(numbers[..., None], x.dtype).broadcast(grad.shape)
        taps = share(*(each.permuted(woven) for each in (winners, each_tap, grad)))
        taps = taps.permuted(np.argsort(woven).tolist())
        return restored(sliding, geometry.untiled(b, taps, x.shape[1:-1]))

    def compute(phase: Phase, *arrays: View) -> View:
        shape = x.shape[0], *phase.geometry.counts, x.shape[-1]
        terms = []
        for tap, number in np.ndenumerate(numbers[np.ix_(*phase.taps)]):
            windows = [phase.geometry.windows(b, each) for each in arrays]
            for axis, position in enumerate(tap, 1 + geometry.rank):
                windows = [each.sliced(axis, position, 1) for each in windows]
            terms.append(share(b.reshape(windows[0], shape), number, b.reshape(windows[1], shape)))
        return functools.reduce(functools.partial(b.map, "add"), terms)

    return restored(sliding, slide_back(b, geometry, x.shape, [winners, grad], compute))
