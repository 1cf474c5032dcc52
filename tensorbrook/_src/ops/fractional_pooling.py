"""Pooling over a random grid, which shrinks an image by a ratio that need not be whole."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Effect, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import divide_toward_zero
from tensorbrook._src.ops.random_bits import Philox
from tensorbrook._src.ops.random_sampling import permutation, uniform
from tensorbrook._src.ops.random_streams import Stream
from tensorbrook._src.ops.windows import require_gradient_shape

_TYPES = "T: float32 | float64 | int32 | int64"
_SEQUENCES = "row_pooling_sequence: int64, col_pooling_sequence: int64"


def _cell_count(extent: int | None, ratio: float) -> Any:
    if extent is not None and extent < ratio:
        raise ValueError(f"A pooling ratio of {ratio} leaves nothing of a dimension of {extent}")
    return None if extent is None else int(np.float32(extent) / np.float32(ratio))


def _pooled_shapes(
    value: Fact, *, pooling_ratio: tuple[float, ...], deterministic: bool, seed: int, seed2: int
) -> list[Shape]:
    if len(pooling_ratio) != 4 or not all(ratio >= 1 for ratio in pooling_ratio):
        raise ValueError(f"`pooling_ratio` must be 4 numbers of at least 1, not {pooling_ratio}")
    if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
        raise errors.unimplemented("The batch and the channels cannot be pooled fractionally")
    if (seed or seed2) and not deterministic:
        raise ValueError("Both seeds must be 0 unless `deterministic` is set")
    batch, *spatial, channels = rules.with_rank(value, 4, "value")
    counts = list(map(_cell_count, spatial, pooling_ratio[1:3]))
    return [(batch, *counts, channels), *((count and count + 1,) for count in counts)]


def _evenly_spread_edges(source: Philox, extent: int, count: int) -> Array:
    """Steps of the exact ratio from a random phase, as in Graham's "Fractional Max-Pooling"."""
    ratio, narrow = extent / count, extent // count
    latest = min((narrow + 2) / ratio - 1, (extent + 1 - narrow) / ratio - (count - 1))
    phase = uniform(source, (), np.dtype(np.float64)) * latest
    inner = np.ceil(ratio * (np.arange(1, count) + phase)) - 1
    return np.concatenate([[0], inner, [extent]]).astype(np.int64)


def _shuffled_edges(source: Philox, extent: int, count: int) -> Array:
    """Narrow and wide cells in a random order."""
    widths = extent // count + (permutation(source, count) < extent % count)
    return np.pad(np.cumsum(widths, dtype=np.int64), (1, 0))


def _reduce_cells(combine: Any, x: Array, edges: Array, axis: int, overlapping: bool) -> Array:
    cells: Array = combine.reduceat(x, edges[:-1], axis, x.dtype)
    if overlapping:
        inner = np.moveaxis(cells, axis, 0)[:-1]
        combine(inner, np.moveaxis(x, axis, 0)[edges[1:-1]], out=inner)
    return cells


def _reduce_grid(combine: Any, x: Array, rows: Array, columns: Array, overlapping: bool) -> Array:
    by_row = _reduce_cells(combine, x, rows, 1, overlapping)
    return _reduce_cells(combine, by_row, columns, 2, overlapping)


def _average(x: Array, *grid: Any) -> Array:
    totals = _reduce_grid(np.add, x, *grid)
    sizes = _reduce_grid(np.add, np.ones((1, *x.shape[1:3], 1), x.dtype), *grid)
    if x.dtype.kind == "i":
        return divide_toward_zero(totals, sizes)  # type: ignore[no-any-return]
    return totals / sizes


def _kernel(pool: Rule) -> Rule:
    def kernel(
        value: Array,
        *,
        pooling_ratio: tuple[float, ...],
        pseudo_random: bool,
        overlapping: bool,
        seed: int,
        seed2: int,
    ) -> list[Array]:
        stream, edges = Stream(), []  # Every run starts over, so a seed fixes the grid.
        for extent, ratio in zip(value.shape[1:3], pooling_ratio[1:3], strict=True):
            count = _cell_count(extent, ratio)
            source = stream.reserve(seed, seed2, 1 if pseudo_random else -(-count // 4))
            place = _evenly_spread_edges if pseudo_random else _shuffled_edges
            edges.append(place(source, extent, count))
        return [pool(value, *edges, overlapping), *edges]

    return kernel


def _maximum_gradient(call: Call, grad: Tensor, *unused: Any) -> Tensor:
    pooled, *edges = call.outputs
    overlapping = call.attrs["overlapping"]
    return ops.FractionalMaxPoolGrad(call.inputs[0], pooled, grad, *edges, overlapping=overlapping)


def _average_gradient(call: Call, grad: Tensor, *unused: Any) -> Tensor:
    shape, overlapping = building.shape_of(call.inputs[0], dtypes.int64), call.attrs["overlapping"]
    return ops.FractionalAvgPoolGrad(shape, grad, *call.outputs[1:], overlapping=overlapping)


for _name, _pool, _gradient in [
    ("FractionalMaxPool", lambda x, *grid: _reduce_grid(np.maximum, x, *grid), _maximum_gradient),
    ("FractionalAvgPool", _average, _average_gradient),
]:
    define(
        _name,
        f"value: T -> output: T, {_SEQUENCES}",
        "pooling_ratio: list(float) >= 4; pseudo_random: bool = False; overlapping: bool = False; "
        f"deterministic: bool = False; seed: int = 0; seed2: int = 0; {_TYPES}",
        shape=_pooled_shapes,
        kernel=_kernel(_pool),
        gradient=_gradient,
        effect=Effect.RANDOM,
    )


def _gradient_shape(x: Fact, grad: Fact, rows: Fact, columns: Fact) -> Shape:
    shape = rules.with_rank(x, 4, "orig_input")
    lengths = [rules.with_rank(edges, 1, "pooling_sequence")[0] for edges in (rows, columns)]
    if 0 in lengths or 1 in lengths:
        raise ValueError(f"A pooling sequence needs at least 2 edges, but they have {lengths}")
    require_gradient_shape(grad, (shape[0], *(n and n - 1 for n in lengths), shape[3]))
    return shape


def _cell_places(edges: Tensor, extent: Any, overlapping: bool) -> tuple[Tensor, Tensor]:
    """A row of places for each cell, filled up with its last, and which of them are not fillers."""
    edges = building.cast(edges, dtypes.int32)
    widest = extent // (building.extent(edges, 0) - 1) + 2
    places = edges[:-1, None] + ops.Range(0, widest, 1)
    last = ops.Minimum(edges[1:, None] - int(not overlapping), extent - 1)
    return ops.Minimum(places, last), places <= last


class _Grid:
    """The pixels of each cell, for tensors of shape `[rows, columns, places, batch, channels]`."""

    def __init__(self, shape: list[Any], rows: Tensor, columns: Tensor, overlapping: bool) -> None:
        self._shape = shape
        down, is_down = _cell_places(rows, shape[1], overlapping)
        across, is_across = _cell_places(columns, shape[2], overlapping)
        cells = [building.extent(down, 0), building.extent(across, 0), -1]
        self.pixels = ops.Reshape(down[:, None, :, None] * shape[2] + across[:, None], cells)
        self.is_real = ops.Reshape(is_down[:, None, :, None] & is_across[:, None], [*cells, 1, 1])

    def gather(self, x: Tensor) -> Tensor:
        batch, height, width, channels = self._shape
        by_pixel = ops.Reshape(ops.Transpose(x, [1, 2, 0, 3]), [height * width, batch, channels])
        return ops.GatherV2(by_pixel, self.pixels, 0)

    def scatter(self, grad: Tensor, shares: Tensor) -> Tensor:
        batch, height, width, channels = self._shape
        spread = ops.Transpose(grad, [1, 2, 0, 3])[:, :, None] * shares
        by_pixel = ops.UnsortedSegmentSum(spread, self.pixels, height * width)
        return ops.Transpose(ops.Reshape(by_pixel, [height, width, batch, channels]), [2, 0, 1, 3])


def _to_winners(x: Tensor, y: Tensor, grad: Tensor, *edges: Tensor, overlapping: bool) -> Tensor:
    grid = _Grid([building.extent(x, axis) for axis in range(4)], edges[0], edges[1], overlapping)
    winners = ops.ArgMax(grid.gather(x), 2, output_type=dtypes.int32)
    places = ops.Range(0, building.extent(grid.pixels, 2), 1)[:, None, None]
    return grid.scatter(grad, building.cast(ops.Equal(winners[:, :, None], places), grad.dtype))


def _to_all(shape: Tensor, grad: Tensor, *edges: Tensor, overlapping: bool) -> Tensor:
    extents = [building.index_value(shape[axis]) for axis in range(4)]
    grid = _Grid(extents, edges[0], edges[1], overlapping)
    members = building.cast(grid.is_real, dtypes.float64)
    shares = members / ops.Sum(members, 2, keep_dims=True)
    return building.cast(grid.scatter(building.cast(grad, dtypes.float64), shares), grad.dtype)


define(
    "FractionalMaxPoolGrad",
    f"orig_input: T, orig_output: T, out_backprop: T, {_SEQUENCES} -> output: T",
    f"overlapping: bool = False; {_TYPES}",
    shape=lambda x, y, grad, *edges: _gradient_shape(x, Fact(rules.merged_shape(y, grad)), *edges),
    expand=_to_winners,
)

define(
    "FractionalAvgPoolGrad",
    f"orig_input_tensor_shape: int64, out_backprop: T, {_SEQUENCES} -> output: T",
    f"overlapping: bool = False; {_TYPES}",
    shape=lambda shape, *rest: _gradient_shape(Fact(rules.shape_from_tensor(shape)), *rest),
    constants=["orig_input_tensor_shape"],
    expand=_to_all,
)
