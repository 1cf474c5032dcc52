"""Running sums and products along an axis."""

from __future__ import annotations

import math

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Op, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import cast, conj
from tensorbrook._src.ops.elementwise import select
from tensorbrook._src.ops.precision import SAFE_RUN, is_half, widen, widest_dtype


def _scan_shape(x: Fact, axis: Fact) -> Shape:
    rules.with_rank(axis, 0, "axis")
    if x.rank is not None and axis.value is not None:
        rules.normalize_axis(axis.scalar(), x.rank)
    return x.shape


def _define_scan(name: str, types: str, combine: np.ufunc, gradient: Rule) -> None:
    def kernel(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
        if not (exclusive or reverse or is_half(x.dtype)) and x.size <= SAFE_RUN:
            return combine.accumulate(x, axis.item(), x.dtype)
        step = -1 if reverse else 1
        lanes = widen(x).swapaxes(0, axis.item())[::step]
        dtype = widest_dtype(x) if len(lanes) > SAFE_RUN else lanes.dtype
        result = np.empty(x.shape, x.dtype)
        totals = result.swapaxes(0, axis.item())[::step]
        if exclusive:
            totals[:1] = combine.identity
            lanes, totals = lanes[:-1], totals[1:]
        totals[...] = combine.accumulate(lanes, 0, dtype)
        return result

    define(
        name,
        "x: T, axis: Tidx -> out: T",
        f"exclusive: bool = False; reverse: bool = False; T: {types}; Tidx: int32 | int64 = int32",
        shape=_scan_shape,
        constants=["axis"],
        kernel=kernel,
        gradient=lambda call, grad: [gradient(call, grad), None],
    )


def _scan_back(op: Op, call: Call, x: Tensor) -> Tensor:
    """For each element, a total over the results of `call` that it went into."""
    return op(
        x, call.inputs[1], exclusive=call.attrs["exclusive"], reverse=not call.attrs["reverse"]
    )


def _product_gradient(call: Call, grad: Tensor) -> Tensor:
    """Divides each element out of the products. The first zero is replaced by 1 instead."""
    x, axis = call.inputs
    exclusive, reverse = call.attrs["exclusive"], call.attrs["reverse"]
    is_zero = ops.Equal(x, 0)
    zeros_so_far = ops.Cumsum(cast(is_zero, dtypes.int32), axis, reverse=reverse)
    is_first_zero = is_zero & ops.Equal(zeros_so_far, 1)
    skipping = ops.Cumprod(select(is_first_zero, 1, x), axis, exclusive=exclusive, reverse=reverse)
    return select(
        is_first_zero,
        _scan_back(ops.Cumsum, call, grad * conj(skipping)),
        _scan_back(ops.Cumsum, call, grad * conj(call.outputs[0])) / conj(select(is_zero, 1, x)),
    )


def _logsumexp_gradient(call: Call, grad: Tensor) -> Tensor:
    """Sums `grad * exp(x - result)` in logarithms, and so for each sign of `grad` apart."""
    x, result = call.inputs[0], call.outputs[0]

    def positive_part(weights: Tensor) -> Tensor:
        counts = (weights > 0) & (result > -math.inf)
        logs = select(counts, ops.Log(select(counts, weights, 1)) - result, -math.inf)
        return ops.Exp(x + _scan_back(ops.CumulativeLogsumexp, call, logs))

    return positive_part(grad) - positive_part(-grad)


_define_scan("Cumsum", "numbers", np.add, lambda call, grad: _scan_back(ops.Cumsum, call, grad))
_define_scan("Cumprod", "numbers", np.multiply, _product_gradient)
_define_scan("CumulativeLogsumexp", "floats", np.logaddexp, _logsumexp_gradient)
