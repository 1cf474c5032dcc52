"""Pieces that the gradients and expansions of many ops share."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import wrap_constant
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import is_static
from tensorbrook._src.core.tensor import Tensor, dims


def int_vector(values: Any, dtype: DType = dtypes.int32) -> Tensor:
    """A constant from Python integers, without the cost of general conversion."""
    return wrap_constant(np.array(values, dtype.numpy), dtype)


def shape_of(x: Tensor, dtype: DType = dtypes.int32) -> Tensor:
    """The shape of `x` as a tensor: a constant if it is static."""
    shape = dims(x)
    return int_vector(shape, dtype) if is_static(shape) else ops.Shape(x, out_type=dtype)


def reshape_like(x: Tensor, like: Tensor) -> Tensor:
    shape = dims(like)
    return x if is_static(shape) and shape == dims(x) else ops.Reshape(x, shape_of(like))


def cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype is dtype else ops.Cast(x, DstT=dtype)


def conj(x: Tensor) -> Tensor:
    return ops.Conj(x) if x.dtype.is_complex else x


def unbroadcast(grad: Tensor, like: Tensor) -> Tensor:
    """Sums a gradient over the axes along which `like` was broadcast."""
    have, want = dims(grad), dims(like)
    if have is not None and want is not None:
        extra = len(have) - len(want)
        pairs = list(enumerate(zip(have[extra:], want, strict=True), extra))
        # An unknown extent may turn out to be 1, unless the gradient's is 1 as well.
        if all(target is not None or extent == 1 for _, (extent, target) in pairs):
            inner = [axis for axis, (extent, target) in pairs if target == 1 and extent != 1]
            if not extra and not inner:
                return grad
            total = ops.Sum(grad, int_vector([*range(extra), *inner]))
            return ops.Reshape(total, shape_of(like)) if inner else total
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
