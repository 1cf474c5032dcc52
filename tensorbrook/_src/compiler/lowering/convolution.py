"""Convolutions of any rank, and their gradients, as products and windows over padded images."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.compiler import winograd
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
from tensorbrook._src.compiler.primitives import Extents, Kind, Tiles, View
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.passes import options

# A filter's gradient is a long sum with a small result. It is done in parts, for threads to share.
_MOST_PARTS = 16
_LONGEST_WINDOW_SUM = 1024
_SHORTEST_RUN = 8
# So few outputs would leave most lanes of a product's vectors empty.
_FEW_OUTPUTS = 4
# The parts' results take at most this share of the memory of the output's gradient.
_PARTS_SHARE = 1 / 4


def _as_grouped(shape: Extents, depthwise: bool) -> Extents:
    """A depthwise filter is a grouped one with one channel in each group."""
    return (*shape[:-2], 1, shape[-2] * shape[-1]) if depthwise else shape


def _split_last(b: NodeBuilder, x: View, groups: int) -> View:
    """With a first axis for the group, and only the group's own channels last."""
    x = b.reshape(x, (*x.shape[:-1], groups, x.shape[-1] // groups))
    *others, group, last = range(len(x.shape))
    return x.permuted([group, *others, last])


def _joined_last(b: NodeBuilder, x: View) -> View:
    group, *others, last = range(len(x.shape))
    shape = (*x.shape[1:-1], x.shape[0] * x.shape[-1])
    return b.reshape(x.permuted([*others, group, last]), shape)


def _repeated_channels(b: NodeBuilder, x: View, channels: int) -> View:
    spaced = b.reshape(x, (*x.shape, 1)).broadcast((*x.shape, channels // x.shape[-1]))
    return b.reshape(spaced, (*x.shape[:-1], channels))


def _tiles(
    b: NodeBuilder, geometry: Geometry, x: View, filters: int, is_steady: bool
) -> Tiles | None:
    if geometry[1:4] != ((1, 1), (winograd.TAPS,) * 2, (1, 1)):
        return None
    if not (b.has_winograd and options.is_on("remapping", node_count=1)):
        return None
    (height, width), (top, left) = geometry.counts, geometry.before
    side = winograd.best_tile(x.shape[0], height, width, x.shape[-1], filters, is_steady)
    return Tiles(side, top, left, height, width, filters) if side else None


def _filter_transform(b: NodeBuilder, tiles: Tiles) -> View:
    """From the taps of a filter to the places of a tile."""
    matrix = winograd.transforms(tiles.side).filter
    return b.constant(np.kron(matrix, matrix).astype(b.dtype.numpy), b.dtype)


def _single_output(b: NodeBuilder, windows: View, filters: View, rows: int) -> View | None:
    """A product would use one lane of its vectors. This fills them with neighbouring inputs."""
    *outer, (run, stride) = windows.axes(rows).runs() or [(1, 0)]
    if stride != 1 or run < _SHORTEST_RUN:
        return None
    shape = *([extent for extent, _ in outer] or [1]), run
    weights = b.with_adjacent_columns(b.reshape(filters, shape))
    sums = b.window("dot", b.reshape(windows, windows.shape[:rows] + shape), 0, rows, weights)
    return b.reduce("add", sums, [rows])


def _few_outputs(b: NodeBuilder, geometry: Geometry, x: View, filters: View) -> View:
    """One product gives what each pixel adds through each tap, and a window gathers those."""
    rank, (depth, outputs) = geometry.rank, filters.shape[-2:]
    by_tap = b.reshape(
        filters.permuted([rank, *range(rank), rank + 1]), (depth, filters.size // depth)
    )
    windows = geometry.windows(b, b.product(b.with_adjacent_columns(x), by_tap, 0, 1 + rank))
    strides = list(windows.strides)
    for axis, size in enumerate(geometry.sizes):
        strides[1 + rank + axis] += math.prod(geometry.sizes[axis + 1 :]) * outputs * (size > 1)
    own = windows._replace(shape=(*windows.shape[:-1], outputs), strides=tuple(strides))
    return b.window("add", own, 0, 1 + rank)


def _is_narrowing(geometry: Geometry, depth: int, outputs: int) -> bool:
    is_dense = set(geometry.steps) == {1} and 1 < math.prod(geometry.sizes) <= _LONGEST_WINDOW_SUM
    return is_dense and outputs <= _FEW_OUTPUTS and depth >= 2 * _FEW_OUTPUTS


def _correlate(b: NodeBuilder, geometry: Geometry, x: View, filters: View) -> View:
    *sizes, depth, outputs = filters.shape
    groups, rows = x.shape[-1] // depth, 1 + geometry.rank
    if depth == 1 and groups > 1:
        windows = geometry.windows(b, _repeated_channels(b, x, outputs))
        weights = b.with_adjacent_columns(b.reshape(filters, (*sizes, outputs)))
        return b.window("dot", windows, 0, rows, weights)
    if groups == 1 and (tiles := _tiles(b, geometry, x, outputs, filters.source.is_steady)):
        taps = b.reshape(filters, (math.prod(sizes), depth * outputs))
        places = b.matmul(_filter_transform(b, tiles), taps)
        weights = b.packed(b.reshape(places, (places.shape[0], depth, outputs)))
        shape = x.shape[0], *geometry.counts, outputs
        return b.winograd(Kind.WINOGRAD, b.with_adjacent_columns(x), weights, tiles, shape)
    if outputs == 1 and (result := _single_output(b, geometry.windows(b, x), filters, rows)):
        return result
    if groups == 1 and outputs > 1 and _is_narrowing(geometry, depth, outputs):
        return _few_outputs(b, geometry, x, filters)
    weights = _split_last(b, b.reshape(filters, (filters.size // outputs, outputs)), groups)
    return _joined_last(
        b, b.product(_split_last(b, geometry.windows(b, x), groups), weights, 1, rows)
    )


def _convolve(b: NodeBuilder, x: View, filters: View, depthwise: bool) -> View:
    sliding = sliding_of(b.attrs)
    x, filters = (
        channels_last(sliding, x),
        b.reshape(filters, _as_grouped(filters.shape, depthwise)),
    )
    geometry = Geometry.of(sliding, x.shape[1:-1], filters.shape[:-2])
    return restored(sliding, _correlate(b, geometry, x, filters))


def _input_gradient(b: NodeBuilder, filters: View, grad: View, depthwise: bool) -> View:
    sliding = sliding_of(b.attrs)
    grad, spatial = channels_last(sliding, grad), spatial_extents(sliding, b.shape)
    channels = math.prod(b.shape[1:]) // math.prod(spatial)
    *sizes, depth, outputs = _as_grouped(filters.shape, depthwise)
    geometry, groups = Geometry.of(sliding, spatial, tuple(sizes)), channels // depth
    if groups == 1 and geometry.tiles_evenly():
        matrix = b.reshape(filters, (filters.size // outputs, outputs)).permuted([1, 0])
        taps = b.product(b.with_adjacent_columns(grad), matrix, 0, 1 + geometry.rank)
        taps = b.reshape(taps, (*grad.shape[:-1], *sizes, depth))
        return restored(sliding, geometry.untiled(b, taps, spatial))

    def compute(phase: Phase, grad: View) -> View:
        """Within each group, inputs and outputs change places."""
        picked, rank = phase.pick(filters), geometry.rank
        split = b.reshape(picked, (*phase.geometry.sizes, depth, groups, outputs // groups))
        turned = split.permuted([*range(rank), rank + 2, rank + 1, rank])
        return _correlate(
            b, phase.geometry, grad, b.reshape(turned, (*turned.shape[:-2], channels))
        )

    shape = grad.shape[0], *spatial, channels
    return restored(sliding, slide_back(b, geometry, shape, [grad], compute))


def _depthwise_filter_gradient(b: NodeBuilder, geometry: Geometry, x: View, grad: View) -> View:
    """A window too: the filter's taps are its positions, and the output's positions its taps."""
    windows, rank = geometry.windows(b, _repeated_channels(b, x, grad.shape[-1])), geometry.rank
    batch = 1 if math.prod(geometry.counts) <= _LONGEST_WINDOW_SUM else rank
    taps = range(1 + rank, 1 + 2 * rank)
    turned = windows.permuted([*range(batch), *taps, *range(batch, 1 + rank), 1 + 2 * rank])
    parts = b.window("dot", turned, batch, rank, b.with_adjacent_columns(grad))
    return b.reduce("add", parts, range(batch))


def _winograd_filter_gradient(b: NodeBuilder, tiles: Tiles, x: View, grad: View) -> View:
    count = x.shape[0] * -(-tiles.height // tiles.side) * -(-tiles.width // tiles.side)
    transform = _filter_transform(b, tiles)
    shape = transform.shape[0], x.shape[-1] * tiles.columns
    # These parts are larger, but threads that share one each transform all of its inputs.
    wanted = min(max(int(2 * _PARTS_SHARE * grad.size / math.prod(shape)), 1), _MOST_PARTS)
    x, grad = map(b.with_adjacent_columns, (x, grad))
    tiles = tiles._replace(part=-(-count // 2 ** int(math.log2(wanted))))
    parts = b.winograd(Kind.WINOGRAD_FILTER, x, grad, tiles, (-(-count // tiles.part), *shape))
    return b.matmul(transform.permuted([1, 0]), b.reshape(b.reduce("add", parts, [0]), shape))


def _direct_filter_gradient(
    b: NodeBuilder, geometry: Geometry, x: View, grad: View, groups: int, size: int
) -> View:
    windows, rank = _split_last(b, geometry.windows(b, x), groups), geometry.rank
    # Parts are cut along the first axis of the sum that is longer than one.
    axis = next((axis for axis in range(rank) if grad.shape[axis] > 1), rank)
    extent, most = grad.shape[axis], min(int(_PARTS_SHARE * grad.size / size), _MOST_PARTS)
    parts = max(count for count in range(1, max(most, 1) + 1) if extent % count == 0)
    windows = b.reshape(windows, (groups, parts, extent // parts, *windows.shape[axis + 2 :]))
    first_tap = len(windows.shape) - rank - 1
    turned = windows.permuted([0, 1, *range(first_tap, len(windows.shape)), *range(2, first_tap)])
    outputs = grad.shape[-1]
    matrices = _split_last(
        b, b.reshape(grad, (parts, grad.size // parts // outputs, outputs)), groups
    )
    return _joined_last(b, b.reduce("add", b.product(turned, matrices, 2, rank + 1), [1]))


def _exchanged_filter_gradient(b: NodeBuilder, geometry: Geometry, x: View, grad: View) -> View:
    """The gradient's windows against the image, whose many channels then fill the vectors."""
    rank, shape = geometry.rank, (*geometry.sizes, grad.shape[-1], x.shape[-1])
    before = (
        (size - 1) * dilation - pad for size, dilation, pad in zip(*geometry[2:], strict=True)
    )
    turned = geometry._replace(counts=x.shape[1:-1], before=tuple(before))
    result = b.reshape(_direct_filter_gradient(b, turned, grad, x, 1, math.prod(shape)), shape)
    for axis, size in enumerate(geometry.sizes):
        result = result.sliced(axis, size - 1, size, -1)
    return result.permuted([*range(rank), rank + 1, rank])


def _filter_gradient(b: NodeBuilder, x: View, grad: View, depthwise: bool) -> View:
    sliding = sliding_of(b.attrs)
    x, grad = channels_last(sliding, x), channels_last(sliding, grad)
    *sizes, depth, outputs = _as_grouped(b.shape, depthwise)
    geometry, groups = Geometry.of(sliding, x.shape[1:-1], tuple(sizes)), x.shape[-1] // depth
    if depth == 1 and groups > 1:
        result = _depthwise_filter_gradient(b, geometry, x, grad)
    elif groups == 1 and (tiles := _tiles(b, geometry, x, outputs, is_steady=False)):
        result = _winograd_filter_gradient(b, tiles, x, grad)
    elif groups == 1 and _is_narrowing(geometry, depth, outputs):
        result = _exchanged_filter_gradient(b, geometry, x, grad)
    else:
        result = _direct_filter_gradient(b, geometry, x, grad, groups, math.prod(b.shape))
    return b.reshape(result, b.shape)


def _refuses_input_gradient(node: Node) -> str | None:
    return needs_floats(node) or too_many_phases(node)


def _lower_family(name: str, version: str = "", depthwise: bool = False) -> None:
    def forward(b: NodeBuilder, x: View, filters: View) -> View:
        return _convolve(b, x, filters, depthwise)

    def for_input(b: NodeBuilder, sizes: Any, filters: View, grad: View) -> View:
        return _input_gradient(b, filters, grad, depthwise)

    def for_filter(b: NodeBuilder, x: View, sizes: Any, grad: View) -> View:
        return _filter_gradient(b, x, grad, depthwise)

    lowers(name, refuses=needs_floats)(forward)
    lowers(
        f"{name}BackpropInput{version}", constants=("input_sizes",), refuses=_refuses_input_gradient
    )(for_input)
    lowers(f"{name}BackpropFilter{version}", constants=("filter_sizes",))(for_filter)


_lower_family("Conv2D")
_lower_family("Conv3D", version="V2")
_lower_family("DepthwiseConv2dNative", depthwise=True)
