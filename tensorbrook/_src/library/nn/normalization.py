"""Moments, and normalizing by them."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.library.math.reductions import reduction_axes
from tensorbrook._src.ops import building


def _widened(x: Tensor) -> Tensor:
    """Squares overflow float16 too easily."""
    return building.cast(x, dtypes.float32) if x.dtype is dtypes.float16 else x


def _deviation_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    """Deviations from a mean sum to zero, and so would the gradient that goes to that mean.

    Unlike stopping the gradient at the mean, leaving it out here keeps higher derivatives right.
    """
    x, mean = call.inputs
    return [grad * 2 * (x - mean), None]


# So that the backward pass of an eager step that uses it may be traced.
_deviation_gradient.is_stateless = True  # type: ignore[attr-defined]


@api
def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance over `axes`. They do not depend on `shift`."""
    x = convert(x)
    wide, axes = _widened(x), reduction_axes(x, axes)
    mean = ops.Mean(wide, axes, keep_dims=True)
    squares = ops.SquaredDifference(wide, mean, _gradient=_deviation_gradient)
    variance = ops.Mean(squares, axes, keep_dims=bool(keepdims))
    if not keepdims:
        mean = building.reshape_like(mean, variance)
    return building.cast(mean, x.dtype), building.cast(variance, x.dtype)


@api
def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The weighted mean and variance over `axes`; both are 0 where the weights sum to 0."""
    x = convert(x)
    wide, axes = _widened(x), reduction_axes(x, axes)
    weights = building.cast(convert(frequency_weights), wide.dtype) + ops.ZerosLike(wide)

    def average(values: Tensor, keep_dims: bool) -> Tensor:
        total = ops.Sum(weights * values, axes, keep_dims=keep_dims)
        return ops.DivNoNan(total, ops.Sum(weights, axes, keep_dims=keep_dims))

    mean = average(wide, keep_dims=True)
    variance = average(ops.SquaredDifference(wide, mean), bool(keepdims))
    mean = building.reshape_like(mean, variance)
    return building.cast(mean, x.dtype), building.cast(variance, x.dtype)


@api
def sufficient_statistics(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, sum and sum of squares of `x - shift` over `axes`, and the shift."""
    x = convert(x)
    axes = building.int_vector(sorted({int(axis) for axis in axes}))
    extents = ops.GatherV2(building.shape_of(x), axes % ops.Rank(x), 0)
    count = ops.Prod(building.cast(extents, x.dtype), 0)
    if shift is not None:
        shift = convert(shift, hint=x.dtype)
        x = x - shift
    total, squares = (ops.Sum(part, axes, keep_dims=bool(keepdims)) for part in (x, ops.Square(x)))
    return count, total, squares, shift


@api
def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and variance from what `sufficient_statistics` returns."""
    share = ops.Reciprocal(counts)
    mean = share * mean_ss
    variance = share * variance_ss - ops.Square(mean)
    return (mean if shift is None else mean + shift), variance


@api
def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    """`scale * (x - mean) / sqrt(variance + epsilon) + offset`; scale and offset may be None."""
    x = convert(x)
    factor = ops.Rsqrt(convert(variance, hint=x.dtype) + variance_epsilon)
    if scale is not None:
        scale = convert(scale, hint=factor.dtype)
        # Folded together only if that is no larger, as it would be in layer normalization.
        if shapes.broadcast(dims(factor), dims(scale)) == dims(factor):
            factor, scale = factor * scale, None
    # Centring first is more accurate than folding the mean into the offset.
    result = (building.cast(x, factor.dtype) - mean) * factor
    if scale is not None:
        result = result * scale
    return building.cast(result if offset is None else result + offset, x.dtype)


@api
def batch_norm_with_global_normalization(
    input: Any,
    mean: Any,
    variance: Any,
    beta: Any,
    gamma: Any,
    variance_epsilon: Any,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Tensor:
    """An older spelling of `batch_normalization`."""
    scale = gamma if scale_after_normalization else None
    return batch_normalization(input, mean, variance, beta, scale, variance_epsilon)


@api
def local_response_normalization(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """Divides by `(bias + alpha * s) ** beta`, where `s` sums the squares of nearby channels."""
    return ops.LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta)
