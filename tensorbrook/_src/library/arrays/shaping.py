"""Reading and changing the shape of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.creation import as_integers


@api
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The dimensions of `input`, as a vector."""
    return ops.Shape(input, out_type=out_type)


@api
def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """The shape of each tensor in a list."""
    return ops.ShapeN.many(input, out_type=out_type)


@api
def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements in `input`."""
    return ops.Size(input, out_type=out_type)


@api
def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes of `input`."""
    return ops.Rank(input)


@api
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape, in which one dimension may be -1."""
    extents = as_integers(shape)
    if rank_of(extents) == 0:
        raise ValueError(f"`shape` must be a vector, but is the scalar {shape}. Put it in a list.")
    return ops.Reshape(tensor, extents)


@api
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """Inserts an axis of length 1."""
    return ops.ExpandDims(input, as_integers(axis))


@api
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Removes the given axes of length 1, or all of them."""
    if is_tensor_like(axis):
        raise TypeError("`axis` must be an integer or a list of integers, not a tensor.")
    axes = () if axis is None else (axis,) if isinstance(axis, int | np.integer) else tuple(axis)
    return ops.Squeeze(input, squeeze_dims=axes)


@api
def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str = "transpose") -> Tensor:
    """Puts the axes in the order `perm`; in reverse order by default."""
    a = convert(a)
    if perm is None:
        count = rank_of(a)
        perm = ops.Range(ops.Rank(a) - 1, -1, -1) if count is None else [*reversed(range(count))]
    op = ops.ConjugateTranspose if conjugate and a.dtype.is_complex else ops.Transpose
    return op(a, as_integers(perm))


@api
def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeats `input` along new axes, and axes of length 1, to fill `shape`."""
    return ops.BroadcastTo(input, as_integers(shape))


@api
def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape that two shape vectors broadcast to."""
    return ops.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The TensorShape that two TensorShapes broadcast to."""
    return shapes.wrap_shape(shapes.broadcast(shapes.as_dims(shape_x), shapes.as_dims(shape_y)))


@api
def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x` with `shape` as its static shape, which is checked when the op runs."""
    return ops.EnsureShape(x, shape=shapes.as_dims(shape))


@api
def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. Unequal sizes add or remove a last axis."""
    return ops.Bitcast(input, type=dtypes.as_dtype(type))


def _on_components(op: Any, value: Any) -> Any:
    if isinstance(value, CompositeTensor):
        return nest.map_structure(op, value, expand_composites=True)
    return op(value)


@api
def identity(input: Any, name: str | None = None) -> Any:
    """A tensor with the same value; of a variable, a snapshot."""
    return _on_components(ops.Identity, input)


@api
def identity_n(input: Any, name: str | None = None) -> list[Tensor]:
    """The same values, as the outputs of one op."""
    return ops.IdentityN.many(input)


@api
def stop_gradient(input: Any, name: str | None = None) -> Any:
    """The same value, through which no gradient flows."""
    return _on_components(ops.StopGradient, input)


@api
def guarantee_const(input: Any, name: str | None = None) -> Tensor:
    """The same value, with the promise that it is the same in every run."""
    return ops.GuaranteeConst(input)
