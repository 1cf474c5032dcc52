"""Pieces that the gradients and expansions of many ops share."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, wrap_constant
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, is_static
from tensorbrook._src.core.tensor import Tensor, dims, rank_of, static_value


def int_vector(values: Any, dtype: DType = dtypes.int32) -> Tensor:
    """A constant from Python integers, without the cost of general conversion."""
    return wrap_constant(np.array(values, dtype.numpy), dtype)


def shape_of(x: Tensor, dtype: DType = dtypes.int32) -> Tensor:
    """The shape of `x` as a tensor: a constant if it is static."""
    shape = dims(x)
    return int_vector(shape, dtype) if is_static(shape) else ops.Shape(x, out_type=dtype)


def rank(x: Tensor) -> Any:
    """The rank of `x`: a Python integer if it is static, else a tensor."""
    known = rank_of(x)
    return ops.Rank(x) if known is None else known


def extent(x: Tensor, axis: Any) -> Any:
    """One dimension of `x`: a Python integer if it is static, else an int32 tensor."""
    shape = dims(x)
    known = None if shape is None or isinstance(axis, Tensor) else shape[axis]
    return ops.Shape(x)[axis] if known is None else known


def extents(x: Tensor, start: Any = None, stop: Any = None) -> Any:
    """`shape[start:stop]`: a list of what `extent` gives, or a vector if its length is unknown."""
    shape = dims(x)
    if shape is None or isinstance(start, Tensor) or isinstance(stop, Tensor):
        return ops.Shape(x)[start:stop]
    return [extent(x, axis) for axis in range(len(shape))[start:stop]]


def extent_product(x: Tensor, start: Any = None, stop: Any = None) -> Any:
    """The product of `shape[start:stop]`: a Python integer if it is static, else a tensor."""
    factors = extents(x, start, stop)
    return ops.Prod(factors, 0) if isinstance(factors, Tensor) else math.prod(factors)


def index_value(x: Any) -> Any:
    """An integer scalar as a Python integer if its value is known, else as an int32 tensor."""
    if type(x) is int:
        return x
    tensor = convert(x)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Expected an integer, but got a value of dtype {tensor.dtype.name}.")
    value = static_value(tensor)
    return (
        ops.Reshape(cast(tensor, dtypes.int32), int_vector([])) if value is None else value.item()
    )


def joined(*parts: Any) -> Tensor:
    """One int32 vector from vectors, and from lists of integers and scalar tensors."""
    if any(isinstance(part, Tensor) for part in parts):
        return concat([cast(convert(part, hint=dtypes.int32), dtypes.int32) for part in parts], 0)
    return convert([item for part in parts for item in part], dtypes.int32)


def concat(values: Sequence[Tensor], axis: Any) -> Tensor:
    """ConcatV2, which itself refuses a single tensor."""
    return values[0] if len(values) == 1 else ops.ConcatV2(values, axis)


def reshape_like(x: Tensor, like: Tensor) -> Tensor:
    shape = dims(like)
    return x if is_static(shape) and shape == dims(x) else ops.Reshape(x, shape_of(like))


def cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype is dtype else ops.Cast(x, DstT=dtype)


def conj(x: Tensor) -> Tensor:
    return ops.Conj(x) if x.dtype.is_complex else x


@functools.lru_cache(maxsize=1024)
def _broadcast_axes(have: Shape, want: Shape) -> tuple[Array, bool] | None:
    """The axes along which `want` grew to `have`, and whether all are new. None if unknown."""
    if have is None or want is None:
        return None
    extra = len(have) - len(want)
    pairs = list(enumerate(zip(have[extra:], want, strict=True), extra))
    # An unknown extent may turn out to be 1, unless the gradient's is 1 as well.
    if any(target is None and extent != 1 for _, (extent, target) in pairs):
        return None
    inner = [axis for axis, (extent, target) in pairs if target == 1 and extent != 1]
    return np.array([*range(extra), *inner], np.int32), not inner


def unbroadcast(grad: Tensor, like: Tensor) -> Tensor:
    """Sums a gradient over the axes along which `like` was broadcast."""
    known = _broadcast_axes(grad._dims, like._dims)
    if known is not None:
        summed, are_new = known
        if not summed.size:
            return grad
        total = ops.Sum(grad, wrap_constant(summed, dtypes.int32))
        return total if are_new else ops.Reshape(total, shape_of(like))
    axes, _ = ops.BroadcastGradientArgs.many(shape_of(like), shape_of(grad))
    total = ops.Reshape(ops.Sum(grad, axes), shape_of(like))
    total.set_shape(like.shape)
    return total


def binary_gradient(left: Any, right: Any) -> Any:
    """The gradient of a broadcasting op, from `(grad, x, y, result)` functions for each side."""

    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        x, y = call.inputs
        z = call.outputs[0]
        return [
            unbroadcast(left(grad, x, y, z), x) if call.needs[0] else None,
            unbroadcast(right(grad, x, y, z), y) if call.needs[1] else None,
        ]

    return gradient


def passthrough_gradient(call: Call, *grads: Any) -> list[Any]:
    return list(grads)
