"""Making arrays."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library import creation
from tensorbrook._src.library.arrays import joining, ordering
from tensorbrook._src.library.numpy.promotion import (
    as_inexact,
    asarray,
    promoted,
    refuse,
    result_type,
)
from tensorbrook._src.library.vectors import known_rank
from tensorbrook._src.ops import building
from tensorbrook._src.ops.building import cast


def as_shape(shape: Any) -> Tensor:
    """A shape as a vector. NumPy takes one integer for the shape of a vector."""
    extents = creation.as_integers(shape)
    return ops.Reshape(extents, [1]) if rank_of(extents) == 0 else extents


def with_min_rank(x: Tensor, rank: int) -> Tensor:
    """`x` with as many new leading axes as it needs to have `rank`."""
    missing = rank - known_rank(x, "to add axes to it") if rank else 0
    return x[(None,) * missing] if missing > 0 else x


def array(val: Any, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """`val` as a tensor of at least rank `ndmin`. Tensors never change, so none is copied."""
    return with_min_rank(asarray(val, dtype), ndmin)


def copy(a: Any) -> Tensor:
    """A tensor with the value that `a` has now."""
    return asarray(a)


def zeros(shape: Any, dtype: Any = float) -> Tensor:
    """An array of zeros."""
    return creation.zeros(shape, result_type(dtype or float))


def ones(shape: Any, dtype: Any = float) -> Tensor:
    """An array of ones."""
    return creation.ones(shape, result_type(dtype or float))


def zeros_like(a: Any, dtype: Any = None) -> Tensor:
    """Zeros with the shape of `a`, and by default its dtype."""
    return creation.zeros_like(asarray(a, dtype))


def ones_like(a: Any, dtype: Any = None) -> Tensor:
    """Ones with the shape of `a`, and by default its dtype."""
    return creation.ones_like(asarray(a, dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """`fill_value`, broadcast to `shape`."""
    return ops.BroadcastTo(asarray(fill_value, dtype), as_shape(shape))


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Tensor:
    """`fill_value`, by default with the shape and the dtype of `a`."""
    refuse(order=None if order == "K" else order, subok=None if subok else subok)
    a = asarray(a)
    extents = building.shape_of(a) if shape is None else shape
    return full(extents, fill_value, a.dtype if dtype is None else dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    """The numbers from `start` up to `stop` in steps of `step`; from 0 without `stop`."""
    if isinstance(step, int | float) and not step:
        raise ValueError("`step` must not be zero.")
    bounds = promoted(*((0, start, step) if stop is None else (start, stop, step)))
    natural = bounds[0].dtype
    start, stop, step = (cast(b, dtypes.int64) if natural.is_integer else b for b in bounds)
    # A range that runs the wrong way is empty.
    stop = ops.SelectV2(step > 0, ops.Maximum(start, stop), ops.Minimum(start, stop))
    return asarray(ops.Range(start, stop, step), natural if dtype is None else dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = float,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced values along a new axis; with `retstep`, also their spacing."""
    count = building.index_value(num)
    if isinstance(count, int) and count < 0:
        raise ValueError(f"`num` must not be negative, but is {count}.")
    is_whole = dtype is not None and result_type(dtype).is_integer
    if dtype is float and any(map(is_tensor_like, (start, stop))):
        dtype = None  # The default leaves tensors their own precision.
    ends = promoted(start, stop) if dtype is None else [start, stop]
    start, stop = (as_inexact(asarray(end, float if is_whole else dtype)) for end in ends)
    intervals = cast(convert(count - 1 if endpoint else count), start.dtype)
    step = ops.SelectV2(count > int(endpoint), (stop - start) / intervals, float("nan"))
    values = ordering.linspace(start, stop, count if endpoint else count + 1, axis=axis)
    if not endpoint:
        values = ops.GatherV2(values, ops.Range(0, count, 1), axis)
    values = asarray(ops.Floor(values) if is_whole else values, dtype)
    return (values, step) if retstep else values


def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """`base` to the power of `num` evenly spaced exponents."""
    exponents = linspace(start, stop, num, endpoint, dtype=None, axis=axis)
    return asarray(ops.Pow(asarray(base, exponents.dtype), exponents), dtype)


def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    """`num` values from `start` to `stop`, each a constant multiple of the one before."""
    start, stop = map(as_inexact, promoted(start, stop))
    logarithm = ops.Log(stop / start)
    exponents = linspace(ops.ZerosLike(logarithm), logarithm, num, endpoint, dtype=None, axis=axis)
    first = ops.ExpandDims(ops.BroadcastTo(start, building.shape_of(logarithm)), axis)
    values = first * ops.Exp(exponents)
    is_whole = dtype is not None and result_type(dtype).is_integer
    return asarray(ops.Rint(values) if is_whole else values, dtype)


def meshgrid(*xi: Any, **kwargs: Any) -> list[Tensor]:
    """Each vector, repeated over the grid that all span. `indexing` is "xy" or "ij"."""
    refuse(sparse=kwargs.pop("sparse", None) or None)
    kwargs.pop("copy", None)
    return joining.meshgrid(*map(asarray, xi), **kwargs)


def ix_(*args: Any) -> list[Tensor]:
    """Index vectors, shaped so that together they pick every combination."""
    lines = []
    for axis, arg in enumerate(args):
        line = asarray(arg)
        if rank_of(line) != 1 or not (line.dtype.is_integer or line.dtype.is_bool):
            raise ValueError(f"`ix_` takes vectors of integers or bools, not {line!r}.")
        line = ops.Where(line) if line.dtype.is_bool else line
        lines.append(ops.Reshape(line, [-1 if i == axis else 1 for i in range(len(args))]))
    return lines
