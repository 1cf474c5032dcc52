"""Ops that TensorFlow no longer writes, but that its early models hold."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules


def _reverse_shape(tensor: Fact, dims: Fact) -> Shape:
    shapes.merge(rules.with_rank(dims, 1, "dims"), (tensor.rank,))
    return tensor.shape


define(
    "Reverse",
    "tensor: T, dims: bool -> output: T",
    "T: numbers | bool | string",
    shape=_reverse_shape,
    kernel=lambda tensor, dims: np.flip(tensor, tuple(np.flatnonzero(dims))),
    gradient=lambda call, grad: [ops.Reverse(grad, call.inputs[1]), None],
)


def _normalization_shape(t: Fact, *statistics: Fact) -> Shape:
    shape = rules.with_rank(t, 4, "t")
    channels: Shape = shape[3:]
    for fact in statistics:
        channels = shapes.merge(channels, fact.shape)
    return shape[:3] + (channels or ())


def _normalize(
    t: Tensor,
    m: Tensor,
    v: Tensor,
    beta: Tensor,
    gamma: Tensor,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Tensor:
    factor = ops.Rsqrt(v + variance_epsilon)
    return (t - m) * (factor * gamma if scale_after_normalization else factor) + beta


define(
    "BatchNormWithGlobalNormalization",
    "t: T, m: T, v: T, beta: T, gamma: T -> result: T",
    "T: numbers; variance_epsilon: float; scale_after_normalization: bool",
    shape=_normalization_shape,
    expand=_normalize,
)
