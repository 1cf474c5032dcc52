"""Reductions over axes, and running totals along one."""

from __future__ import annotations

import functools
from typing import Any, Protocol

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, wrap_constant
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.math.wrapping import published
from tensorbrook._src.ops import building
from tensorbrook._src.ops.elementwise import select


class Reduction(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


@functools.cache
def _first_integers(count: int) -> Array:
    return np.arange(count, dtype=np.int32)


def all_axes(x: Tensor) -> Tensor:
    rank = rank_of(x)
    if rank is None:
        return ops.Range(0, ops.Rank(x), 1)
    return wrap_constant(_first_integers(rank), dtypes.int32)


def reduction_axes(x: Tensor, axis: Any) -> Tensor:
    """An `axis` argument as a tensor. None stands for every axis of `x`."""
    if type(axis) is int and axis.bit_length() < 32:
        return building.int_vector(axis)
    if axis is None:
        return all_axes(x)
    axes = convert(axis, hint=dtypes.int32)
    if not axes.dtype.is_integer:
        raise TypeError(f"`axis` must hold integers, but is {axis!r}.")
    return axes


def _reduce(op_name: str, x: Tensor, axis: Any, keepdims: Any) -> Tensor:
    result: Tensor = getattr(ops, op_name)(x, reduction_axes(x, axis), keep_dims=bool(keepdims))
    if axis is None and not keepdims and rank_of(result) is None:
        result.set_shape(())
    return result


def _reduction(public_name: str, op_name: str, summary: str) -> Reduction:
    def function(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        return _reduce(op_name, convert(input_tensor), axis, keepdims)

    return published(function, public_name, summary)


reduce_sum = _reduction("reduce_sum", "Sum", "The sum over some axes, or over all of them.")
reduce_mean = _reduction("reduce_mean", "Mean", "The mean over some axes, or over all of them.")
reduce_prod = _reduction("reduce_prod", "Prod", "The product over some axes, or over all of them.")
reduce_max = _reduction("reduce_max", "Max", "The largest element along some axes, or all of them.")
reduce_min = _reduction("reduce_min", "Min", "The least element along some axes, or all of them.")
reduce_euclidean_norm = _reduction(
    "reduce_euclidean_norm", "EuclideanNorm", "The root of the sum of squares over some axes."
)


@api
def reduce_all(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Whether every element along some axes, or all of them, is true."""
    return _reduce("All", convert(input_tensor, hint=dtypes.bool), axis, keepdims)


@api
def reduce_any(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Whether any element along some axes, or all of them, is true."""
    return _reduce("Any", convert(input_tensor, hint=dtypes.bool), axis, keepdims)


def _squared_magnitude(x: Tensor) -> Tensor:
    return building.cast(x * building.conj(x), x.dtype.real_dtype)


@api
def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The mean squared distance from the mean, over some axes or all of them."""
    x = convert(input_tensor)
    if x.dtype.is_integer:
        raise TypeError(f"The input must be real or complex, not {x.dtype.name}. Use tf.cast.")
    return _reduce("Mean", _squared_magnitude(x - _reduce("Mean", x, axis, True)), axis, keepdims)


@api
def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The standard deviation over some axes, or over all of them."""
    return ops.Sqrt(reduce_variance(input_tensor, axis, keepdims))


@api
def reduce_logsumexp(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """`log(sum(exp(x)))` over some axes or all of them, without overflow."""
    x = convert(input_tensor)
    largest = ops.StopGradient(_reduce("Max", x, axis, True))
    shift = select(ops.IsFinite(largest), largest, 0)
    total = _reduce("Sum", ops.Exp(x - shift), axis, keepdims)
    return ops.Log(total) + building.reshape_like(shift, total)


@api
def count_nonzero(
    input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """How many elements along some axes are not zero, false or the empty string."""
    x = convert(input)
    is_nonzero = ops.NotEqual(x, b"" if x.dtype is dtypes.string else np.zeros((), x.dtype.numpy))
    counts = _reduce("Sum", building.cast(is_nonzero, dtypes.int64), axis, keepdims)
    return building.cast(counts, dtypes.as_dtype(dtype))


@api
def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """The share of the elements that are zero; NaN if there are none."""
    x = convert(value)
    size = ops.Size(x, out_type=dtypes.int64)
    return building.cast((size - count_nonzero(x)) / size, dtypes.float32)


@api
def l2_normalize(
    x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    """`x` over its Euclidean norm along some axes, or over `sqrt(epsilon)` if that is larger."""
    if dim is not None and axis is not None:
        raise ValueError("Give `axis` or its older name `dim`, not both.")
    x = convert(x)
    squared_norm = _reduce("Sum", _squared_magnitude(x), axis if dim is None else dim, True)
    return ops.Mul(x, building.cast(ops.Rsqrt(ops.Maximum(squared_norm, epsilon)), x.dtype))


@api
def argmax(
    input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """The position of the first largest element along an axis, by default axis 0."""
    return ops.ArgMax(input, 0 if axis is None else axis, output_type=output_type)


@api
def argmin(
    input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """The position of the first smallest element along an axis, by default axis 0."""
    return ops.ArgMin(input, 0 if axis is None else axis, output_type=output_type)


def _neighbours(x: Any) -> tuple[Tensor, Tensor]:
    flat = ops.Reshape(x, [-1])
    if not flat.dtype.is_numeric:
        raise TypeError(f"Expected a tensor of numbers, not one of dtype {flat.dtype.name}.")
    return flat[:-1], flat[1:]


@api
def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    """Whether no element, in row-major order, is less than the one before it."""
    return reduce_all(ops.LessEqual(*_neighbours(x)))


@api
def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    """Whether each element, in row-major order, is greater than the one before it."""
    return reduce_all(ops.Less(*_neighbours(x)))


@api
def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running sums along an axis. With `exclusive`, each leaves its own element out."""
    return ops.Cumsum(x, axis, exclusive=exclusive, reverse=reverse)


@api
def cumprod(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running products along an axis. With `exclusive`, each leaves its own element out."""
    return ops.Cumprod(x, axis, exclusive=exclusive, reverse=reverse)


@api
def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    return ops.CumulativeLogsumexp(x, axis, exclusive=exclusive, reverse=reverse)
