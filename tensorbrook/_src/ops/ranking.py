"""The largest elements along an axis, and the rank of an element among the rest."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import cast, shape_of
from tensorbrook._src.ops.elementwise import is_integer
from tensorbrook._src.ops.precision import widen

# Partitioning before sorting pays only in rows longer than this.
_SHORT_ROW = 64


def _smallest_positions(keys: Array, k: int) -> Array:
    """In each row of a matrix, where the `k` smallest are. Ties keep their order; NaN is last."""
    if not k or keys.shape[1] <= max(_SHORT_ROW, 2 * k):
        return np.argsort(keys, kind="stable")[:, :k]
    chosen = np.sort(np.argpartition(keys, k - 1)[:, :k])
    values = np.take_along_axis(keys, chosen, 1)
    chosen = np.take_along_axis(chosen, np.argsort(values, kind="stable"), 1)
    # Partitioning chooses at random among elements that tie for the last place.
    is_tied = np.count_nonzero(keys <= values.max(1, keepdims=True), axis=1) != k
    chosen[is_tied] = np.argsort(keys[is_tied], kind="stable")[:, :k]
    return chosen


def _top(x: Array, k: int, index_type: DType = dtypes.int32, largest: bool = True) -> list[Array]:
    """The first `k` values along the last axis, with their positions."""
    keys = widen(x).reshape(math.prod(x.shape[:-1]), x.shape[-1])
    if largest:
        keys = ~keys if is_integer(keys) else -keys
    positions = _smallest_positions(keys, k).reshape(*x.shape[:-1], k)
    return [np.take_along_axis(x, positions, -1), positions.astype(index_type.numpy)]


def _top_shapes(x: Fact, k: int | None, axis: int = -1) -> list[Shape]:
    rules.require_min_rank(x, 1, "input")
    if k is not None and k < 0:
        raise ValueError(f"`k` is {k}, but must not be negative")
    if x.shape is None:
        return [None, None]
    axis = rules.normalize_axis(axis, len(x.shape))
    extent = x.shape[axis]
    if k is not None and extent is not None and extent < k:
        raise ValueError(f"Cannot take {k} elements along axis {axis} of {format_shape(x.shape)}")
    return [(*x.shape[:axis], k, *x.shape[axis + 1 :])] * 2


def _top_k_shapes(x: Fact, k: Fact, *, index_type: DType) -> list[Shape]:
    rules.with_rank(k, 0, "k")
    if x.shape and (x.shape[-1] or 0) - 1 > index_type.max:
        raise ValueError(f"{index_type.name} cannot hold the positions in {x.shape[-1]} elements")
    return _top_shapes(x, k.scalar())


def _scatter_along_last(values: Tensor, positions: Tensor, shape: Tensor) -> Tensor:
    """Zeros of an int64 shape, but for `values` at these positions along the last axis."""
    rows, width = ops.Prod(shape[:-1], 0), shape[-1]
    starts = ops.Range(np.int64(0), rows, np.int64(1)) * width
    starts = ops.ExpandDims(ops.Reshape(starts, shape[:-1]), -1)
    flat = ops.UnsortedSegmentSum(values, starts + cast(positions, dtypes.int64), rows * width)
    return ops.Reshape(flat, shape)


def _top_k_gradient(call: Call, grad: Tensor, _: None) -> list[Tensor | None]:
    x = call.inputs[0]
    result = _scatter_along_last(grad, call.outputs[1], shape_of(x, dtypes.int64))
    result.set_shape(x.shape)
    return [result, *[None] * (len(call.inputs) - 1)]


# With `sorted=False` any order will do, so these always sort.
define(
    "TopK",
    "input: T -> values: T, indices: int32",
    "k: int >= 0; sorted: bool = True; T: reals",
    shape=lambda x, *, k: _top_shapes(x, k),
    kernel=lambda x, *, k: _top(x, k),
    gradient=_top_k_gradient,
)

define(
    "TopKV2",
    "input: T, k: Tk -> values: T, indices: index_type",
    "sorted: bool = True; T: reals; Tk: int16 | int32 | int64 = int32; "
    "index_type: int16 | int32 | int64 = int32",
    shape=_top_k_shapes,
    constants=["k"],
    kernel=lambda x, k, *, index_type: _top(x, k.item(), index_type),
    gradient=_top_k_gradient,
)


def _approximate_top_shapes(
    x: Fact, *, k: int, reduction_dimension: int, recall_target: float
) -> list[Shape]:
    if not 0 < recall_target <= 1:
        raise ValueError(f"`recall_target` is {recall_target}, which is not in (0, 1]")
    return _top_shapes(x, k, reduction_dimension)


def _approximate_top(x: Array, *, k: int, reduction_dimension: int, is_max_k: bool) -> list[Array]:
    """The exact answer, which meets every recall target."""
    found = _top(x.swapaxes(reduction_dimension, -1), k, largest=is_max_k)
    return [part.swapaxes(reduction_dimension, -1) for part in found]


def _approximate_top_gradient(call: Call, grad: Tensor, _: None) -> Tensor:
    x, axis = call.inputs[0], call.attrs["reduction_dimension"]
    if axis == -1:
        return _scatter_along_last(grad, call.outputs[1], shape_of(x, dtypes.int64))
    rank = rank_of(x)
    if rank is None:
        raise ValueError(f"The gradient of ApproxTopK along axis {axis} needs a known rank.")
    swap = list(range(rank))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    grad, positions, x = (ops.Transpose(t, swap) for t in (grad, call.outputs[1], x))
    return ops.Transpose(_scatter_along_last(grad, positions, shape_of(x, dtypes.int64)), swap)


define(
    "ApproxTopK",
    "input: T -> values: T, indices: int32",
    "k: int >= 0; reduction_dimension: int = -1; recall_target: float = 0.95; "
    "is_max_k: bool = True; reduction_input_size_override: int = -1; "
    "aggregate_to_topk: bool = True; T: float16 | bfloat16 | float32",
    shape=_approximate_top_shapes,
    kernel=_approximate_top,
    gradient=_approximate_top_gradient,
)


def _nth_element_shape(x: Fact, n: Fact) -> Shape:
    rules.require_min_rank(x, 1, "input")
    rules.with_rank(n, 0, "n")
    position, extent = n.scalar(), x.shape and x.shape[-1]
    if position is not None and (position < 0 or (isinstance(extent, int) and position >= extent)):
        raise ValueError(f"`n` is {position}, which is outside {format_shape(x.shape)}'s last axis")
    return x.shape and x.shape[:-1]


def _nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    position = -1 - n.item() if reverse else n.item()
    return np.partition(widen(x), position)[..., position].astype(x.dtype)


def _nth_element_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    chosen = cast(ops.Equal(call.inputs[0], ops.ExpandDims(call.outputs[0], -1)), grad.dtype)
    return [chosen * ops.ExpandDims(grad / ops.Sum(chosen, -1), -1), None]


define(
    "NthElement",
    "input: T, n: int32 -> values: T",
    "reverse: bool = False; T: reals",
    shape=_nth_element_shape,
    constants=["n"],
    kernel=_nth_element,
    gradient=_nth_element_gradient,
)


def _in_top_k_shape(predictions: Fact, targets: Fact, k: Fact | None = None) -> Shape:
    if k is not None:
        rules.with_rank(k, 0, "k")
    batch = rules.with_rank(predictions, 2, "predictions")[:1]
    return shapes.merge(batch, rules.with_rank(targets, 1, "targets"))


def _in_top_k(predictions: Tensor, targets: Tensor, k: Tensor | int) -> Any:
    """False for a target that is no class, and for a row that holds a NaN or an infinity."""
    classes = ops.Range(0, shape_of(predictions)[1], 1)
    is_target = ops.Equal(ops.ExpandDims(targets, 1), cast(classes, targets.dtype))
    score = ops.Sum(ops.SelectV2(is_target, predictions, 0), 1, keep_dims=True)
    ahead = ops.Sum(cast(predictions > score, targets.dtype), 1)
    return (ahead < k) & ops.Any(is_target, 1) & ops.All(ops.IsFinite(predictions), 1)


define(
    "InTopK",
    "predictions: float32, targets: T -> precision: bool",
    "k: int; T: int32 | int64 = int32",
    shape=_in_top_k_shape,
    expand=lambda predictions, targets, *, k: _in_top_k(predictions, targets, k),
    gradient=no_gradient,
)

define(
    "InTopKV2",
    "predictions: float32, targets: T, k: T -> precision: bool",
    "T: int32 | int64 = int32",
    shape=_in_top_k_shape,
    expand=_in_top_k,
    gradient=no_gradient,
)
