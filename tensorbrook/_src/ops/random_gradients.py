"""Gradients of samples for their parameters, holding each sample's quantile fixed."""

from __future__ import annotations

import math

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.op import Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building


def gamma(call: Call, grad: Tensor) -> list[Tensor | None]:
    *others, alpha = call.inputs
    working = dtypes.float64 if alpha.dtype is dtypes.float64 else dtypes.float32
    slope = ops.RandomGammaGrad(*(building.cast(t, working) for t in (alpha, call.outputs[0])))
    total = building.unbroadcast(grad * building.cast(slope, grad.dtype), alpha)
    return [*[None] * len(others), total]


def bounded_normal(call: Call, grad: Tensor) -> list[Tensor | None]:
    parameters = call.inputs[2:]
    mean, deviation, *points = (
        building.cast(t, dtypes.float64) for t in (*parameters, call.outputs[0])
    )
    low, high, sample = ((point - mean) / deviation for point in points)
    # Masses are measured from the nearer tail, where they do not round to 1.
    scale = ops.SelectV2(low > 0, math.sqrt(0.5), ops.OnesLike(low) * -math.sqrt(0.5))
    to_low, to_high, to_sample = (ops.Erfc(point * scale) for point in (low, high, sample))
    quantile = (to_sample - to_low) / (to_high - to_low)
    for_low = (1 - quantile) * ops.Exp((sample * sample - low * low) / 2)
    for_high = quantile * ops.Exp((sample * sample - high * high) / 2)
    for_deviation = sample - ops.MulNoNan(low, for_low) - ops.MulNoNan(high, for_high)
    slopes = [1 - for_low - for_high, for_deviation, for_low, for_high]
    grads = [
        building.unbroadcast(grad * building.cast(slope, grad.dtype), parameter) if needed else None
        for slope, parameter, needed in zip(slopes, parameters, call.needs[2:], strict=True)
    ]
    return [None, None, *grads]
