"""Isotonic regression: the nearest sequence that never rises."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules


def _shapes(x: Fact) -> list[Shape]:
    rules.require_min_rank(x, 1, "input")
    return [x.shape] * 2


def _regress(x: Array, *, output_dtype: DType) -> list[Array]:
    """Pools all neighbouring blocks that are out of order at once, until none is."""
    if not x.size:
        return [np.zeros(x.shape, output_dtype.numpy), np.zeros(x.shape, np.int32)]
    totals, starts = x.astype(np.float64).ravel(), np.arange(x.size)
    while True:
        sizes = np.diff(starts, append=x.size)
        means = totals / sizes
        rises = (np.diff(means, prepend=np.inf) > 0) & (starts % x.shape[-1] != 0)
        if not rises.any():
            break
        kept = np.flatnonzero(~rises)
        totals, starts = np.add.reduceat(totals, kept), starts[kept]
    blocks = np.repeat(np.arange(len(sizes)), sizes).reshape(x.shape)
    return [means[blocks].astype(output_dtype.numpy), (blocks - blocks[..., :1]).astype(np.int32)]


def _gradient(call: Call, grad: Tensor, _: None) -> Tensor:
    """Each result is the mean of its block, so each input gets the mean of its block's gradient."""
    x, segments = call.inputs[0], call.outputs[1]
    count = ops.Size(segments)
    places = building.reshape_like(ops.Range(0, count, 1), segments)
    blocks = places[..., :1] + segments
    totals, sizes = (
        ops.GatherV2(ops.UnsortedSegmentSum(values, blocks, count), blocks, 0)
        for values in (grad, ops.OnesLike(grad))
    )
    return building.cast(totals / sizes, x.dtype)


define(
    "IsotonicRegression",
    "input: T -> output: output_dtype, segments: int32",
    "T: reals; output_dtype: floats = float32",
    shape=_shapes,
    kernel=_regress,
    gradient=_gradient,
)
