"""Reductions over axes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define, no_gradient, specialized
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape, is_static
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import divide_toward_zero
from tensorbrook._src.ops.building import cast, conj, int_vector, shape_of
from tensorbrook._src.ops.elementwise import is_integer, select
from tensorbrook._src.ops.precision import SAFE_RUN, widen, widest_dtype

Axes = tuple[int, ...]

_sum: Rule = np.add.reduce  # Without the Python wrapper that `np.sum` has.
_limits: Rule = functools.cache(np.iinfo)


def _reduced_shape(x: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    if axes.rank not in (None, 0, 1):
        raise ValueError(f"The axes must be a scalar or a vector, not {format_shape(axes.shape)}")
    if x.shape is None:
        return None
    if axes.value is None:
        if keep_dims:
            return tuple(1 if extent == 1 else None for extent in x.shape)
        count = shapes.element_count(axes.shape)
        return None if count is None else (None,) * (len(x.shape) - count)
    listed = axes.value.ravel().tolist()
    gone = {rules.normalize_axis(axis, len(x.shape)) for axis in listed}
    if len(gone) < len(listed):
        raise ValueError(f"The axes {listed} name a dimension twice")
    if keep_dims:
        return tuple(1 if axis in gone else extent for axis, extent in enumerate(x.shape))
    return tuple(extent for axis, extent in enumerate(x.shape) if axis not in gone)


def _define_reduction(
    name: str, types: str | None, reduce: Rule, gradient: Rule | None, expand: Rule | None = None
) -> None:
    """`reduce` takes an array, a tuple of axes and `keep_dims`. Without `types`, it takes bools."""

    def over_known_axes(x: Fact, axes: Fact, *, keep_dims: bool) -> Rule | None:
        listed = None if axes.value is None else axes.integers()
        return None if listed is None else lambda x, axes: reduce(x, listed, keep_dims)

    @specialized(over_known_axes)
    def kernel(x: Array, axes: Array, *, keep_dims: bool) -> Any:
        return reduce(x, tuple(axes.ravel().tolist()), keep_dims)

    element, attribute = ("T", f"T: {types}") if types else ("bool", "")
    define(
        name,
        f"input: {element}, reduction_indices: Tidx -> output: {element}",
        f"keep_dims: bool = False; {attribute}; Tidx: int32 | int64 = int32",
        shape=_reduced_shape,
        constants=["reduction_indices"],
        kernel=kernel,
        gradient=gradient,
        expand=expand,
    )


def _count(shape: tuple[int, ...], axes: Any) -> int:
    return math.prod([shape[axis] for axis in axes])


def _is_summed_pairwise(x: Array, axes: Axes) -> bool:
    """NumPy sums pairwise along the innermost run of memory, and in sequence along other axes."""
    first = x.ndim - len(axes)
    return x.flags.c_contiguous and all(axis % x.ndim >= first for axis in axes)


def _wide_sum(x: Array, axes: Axes, keep_dims: bool) -> Any:
    """A sum that does not drift. It may be of a wider float type than `x`."""
    if x.itemsize == 2:
        x = widen(x)
    dtype = x.dtype
    may_drift = x.size > SAFE_RUN and dtype.char in "fF" and _count(x.shape, axes) > SAFE_RUN
    if may_drift and not _is_summed_pairwise(x, axes):
        dtype = widest_dtype(x)
    return _sum(x, axes, dtype, None, keep_dims)


def accurate_sum(x: Array, axes: Axes, keep_dims: bool = False) -> Any:
    """The sum over some axes, in the dtype of `x`."""
    total = _wide_sum(x, axes, keep_dims)
    return total if total.dtype is x.dtype else total.astype(x.dtype)


def accurate_mean(x: Array, axes: Axes, keep_dims: bool = False) -> Any:
    """The mean over some axes, in the dtype of `x`. That of integers is rounded toward zero."""
    if x.dtype.kind in "iu":
        total = _sum(x, axes, f"{x.dtype.kind}8", None, keep_dims)
        mean = divide_toward_zero(total, _count(x.shape, axes) or 1)
    else:
        total = _wide_sum(x, axes, keep_dims)
        mean = total / (x.size // (total.size or 1))
    return mean if mean.dtype is x.dtype else mean.astype(x.dtype)


def _is_reduced(x: Tensor, axes: Tensor) -> Tensor:
    """For each axis of `x`, whether it is among `axes`."""
    rank = ops.Rank(x)
    listed = ops.Reshape(cast(axes, dtypes.int32), [-1, 1]) % rank
    return ops.Any(ops.Equal(listed, ops.Range(0, rank, 1)), 0)


def _with_kept_dims(call: Call, reduced: Tensor) -> Tensor:
    """A tensor shaped like a reduction's result, made to broadcast against its input."""
    if call.attrs["keep_dims"] or dims(reduced) == ():
        return reduced
    x, axes = call.inputs
    shape, listed = dims(x), static_value(axes)
    if shape is None or listed is None:
        return ops.Reshape(reduced, select(_is_reduced(x, axes), 1, ops.Shape(x)))
    gone = sorted(axis % len(shape) for axis in listed.ravel().tolist())
    if is_static(shape):
        kept = [1 if axis in gone else extent for axis, extent in enumerate(shape)]
        return ops.Reshape(reduced, int_vector(kept))
    for axis in gone:
        reduced = ops.ExpandDims(reduced, axis)
    return reduced


def _sum_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    return [ops.BroadcastTo(_with_kept_dims(call, grad), shape_of(call.inputs[0])), None]


def reduced_count(x: Tensor, axes: Tensor, dtype: DType) -> Any:
    """How many elements a reduction merges into one: a Python number if that is static."""
    shape, listed = dims(x), static_value(axes)
    if shape is not None and listed is not None:
        extents = tuple(shape[axis] for axis in listed.ravel().tolist())
        if is_static(extents):
            return math.prod(extents)
    extents_or_ones = select(_is_reduced(x, axes), ops.Shape(x, out_type=dtypes.int64), 1)
    return cast(ops.Prod(extents_or_ones, 0), dtype)


def _mean_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, axes = call.inputs
    # The count may be too large for a half type.
    wide = dtypes.float32 if grad.dtype.size == 2 else grad.dtype
    share = cast(grad, wide) / reduced_count(x, axes, wide)
    return _sum_gradient(call, cast(share, grad.dtype))


_define_reduction("Sum", "numbers", accurate_sum, _sum_gradient)
_define_reduction("Mean", "numbers", accurate_mean, _mean_gradient)


def _product(x: Array, axes: Axes, keep_dims: Any) -> Any:
    wide = widen(x)
    return np.multiply.reduce(wide, axes, wide.dtype, keepdims=keep_dims).astype(
        x.dtype, copy=False
    )


def _product_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    """Each element gets the product of those before and after it: dividing would fail at 0."""
    x, axes = call.inputs
    is_reduced, shape = _is_reduced(x, axes), ops.Shape(x)
    _, reduced_first = ops.TopKV2.many(cast(is_reduced, dtypes.int32), ops.Rank(x))
    moved = ops.Transpose(x, reduced_first)
    rows, columns = (ops.Prod(select(part, shape, 1), 0) for part in (is_reduced, ~is_reduced))
    matrix = ops.Reshape(moved, [rows, columns])
    before = ops.Cumprod(matrix, 0, exclusive=True)
    after = ops.Cumprod(matrix, 0, exclusive=True, reverse=True)
    others = ops.Reshape(before * after, ops.Shape(moved))
    others = ops.Transpose(others, ops.InvertPermutation(reduced_first))
    others.set_shape(x.shape)
    return [_with_kept_dims(call, grad) * conj(others), None]


_define_reduction("Prod", "numbers", _product, _product_gradient)


def _largest(x: Array, axes: Axes, keep_dims: Any) -> Any:
    lowest = _limits(x.dtype).min if is_integer(x) else -np.inf
    return np.maximum.reduce(x, axes, keepdims=keep_dims, initial=lowest)


def _smallest(x: Array, axes: Axes, keep_dims: Any) -> Any:
    highest = _limits(x.dtype).max if is_integer(x) else np.inf
    return np.minimum.reduce(x, axes, keepdims=keep_dims, initial=highest)


def _extreme_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    """Elements that tie share the gradient equally."""
    x, axes = call.inputs
    chosen = cast(ops.Equal(x, _with_kept_dims(call, call.outputs[0])), grad.dtype)
    return [chosen * (_with_kept_dims(call, grad) / ops.Sum(chosen, axes, keep_dims=True)), None]


_define_reduction("Max", "reals", _largest, _extreme_gradient)
_define_reduction("Min", "reals", _smallest, _extreme_gradient)
_define_reduction("All", None, lambda x, axes, keep: x.all(axes, keepdims=keep), no_gradient)
_define_reduction("Any", None, lambda x, axes, keep: x.any(axes, keepdims=keep), no_gradient)


def _euclidean_norm(x: Array, axes: Axes, keep_dims: bool) -> Any:
    """Divides by the largest magnitude first, so that no square overflows or vanishes."""
    if is_integer(x):
        squares = np.square(x, dtype=np.float64)
        return np.sqrt(_sum(squares, axes, keepdims=keep_dims)).astype(x.dtype)
    magnitudes = np.abs(widen(x))
    largest = _largest(magnitudes, axes, True)
    scale = np.where((largest > 0) & (largest < np.inf), largest, 1)
    total = _wide_sum(np.square(magnitudes / scale), axes, keep_dims)
    return (np.sqrt(total) * scale.reshape(total.shape)).astype(x.dtype)


def _expand_euclidean_norm(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    if x.dtype.is_integer:
        squares = ops.Square(cast(x, dtypes.float64))
        return cast(ops.Sqrt(ops.Sum(squares, axes, keep_dims=keep_dims)), x.dtype)
    magnitudes = abs(cast(x, dtypes.float32) if x.dtype.size == 2 else x)
    largest = ops.Max(magnitudes, axes, keep_dims=True)
    scale = ops.StopGradient(select((largest > 0) & (largest < math.inf), largest, 1))
    total = ops.Sum(ops.Square(magnitudes / scale), axes, keep_dims=keep_dims)
    return cast(ops.Sqrt(total) * ops.Reshape(scale, shape_of(total)), x.dtype)


def _euclidean_norm_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    direction = ops.DivNoNan(call.inputs[0], _with_kept_dims(call, call.outputs[0]))
    return [direction * _with_kept_dims(call, grad), None]


_define_reduction(
    "EuclideanNorm", "numbers", _euclidean_norm, _euclidean_norm_gradient, _expand_euclidean_norm
)


def _position_shape(x: Fact, dimension: Fact, *, output_type: DType) -> Shape:
    rules.with_rank(dimension, 0, "dimension")
    rules.require_min_rank(x, 1, "input")
    if x.shape is None:
        return None
    if dimension.value is None:
        return (None,) * (len(x.shape) - 1)
    axis = rules.normalize_axis(dimension.scalar(), len(x.shape), "dimension")
    extent = x.shape[axis]
    if extent == 0:
        raise ValueError(f"Reduction axis {axis} is empty in shape {format_shape(x.shape)}")
    if extent is not None and extent - 1 > output_type.max:
        raise ValueError(f"{output_type.name} cannot hold the positions in {extent} elements")
    return x.shape[:axis] + x.shape[axis + 1 :]


def _position_kernel(find: Rule, loser: float) -> Rule:
    """NumPy picks the first NaN, where TensorFlow passes over it as if it were `loser`."""

    def kernel(x: Array, dimension: Array, *, output_type: DType) -> Any:
        x = widen(x)
        if x.dtype.kind == "f" and (is_nan := np.isnan(x)).any():
            x = np.where(is_nan, loser, x)
        return find(x, dimension.item()).astype(output_type.numpy, copy=False)

    return kernel


for _name, _kernel, _axis_types, _result_types in [
    ("ArgMax", _position_kernel(np.argmax, -np.inf), "int16 | ", "int16 | uint16 | "),
    ("ArgMin", _position_kernel(np.argmin, np.inf), "", ""),
]:
    define(
        _name,
        "input: T, dimension: Tidx -> output: output_type",
        f"T: reals | bool; Tidx: {_axis_types}int32 | int64 = int32; "
        f"output_type: {_result_types}int32 | int64 = int64",
        shape=_position_shape,
        constants=["dimension"],
        kernel=_kernel,
        gradient=no_gradient,
    )
