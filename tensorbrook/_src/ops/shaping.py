"""Ops that read a tensor's shape, or give its elements another layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops import building, rules

define(
    "Rank",
    "input: T -> output: int32",
    "T: type",
    shape=lambda x: Fact((), partial=(x.rank,)),
    kernel=lambda x: np.array(len(x.shape), np.int32),
    gradient=no_gradient,
)

define(
    "Size",
    "input: T -> output: out_type",
    "T: type; out_type: int32 | int64 = int32",
    shape=lambda x: Fact((), partial=(shapes.element_count(x.shape),)),
    kernel=lambda x, *, out_type: np.array(math.prod(x.shape), out_type.numpy),
    gradient=no_gradient,
)

define(
    "ShapeN",
    "input: N * T -> output: N * out_type",
    "N: int >= 1; T: type; out_type: int32 | int64 = int32",
    shape=lambda xs: [Fact((x.rank,), partial=x.shape) for x in xs],
    expand=lambda xs, *, out_type: [building.shape_of(x, out_type) for x in xs],
    gradient=no_gradient,
)


def _ensured_shape(x: Fact, *, shape: Shape) -> Fact:
    if not shapes.compatible(x.shape, shape):
        raise ValueError(
            f"A tensor of shape {format_shape(x.shape)} is not compatible with the expected "
            f"shape {format_shape(shape)}"
        )
    return Fact(shapes.merge(x.shape, shape), partial=x.partial, handle=x.handle)


def _default_shape(x: Fact, *, shape: Shape) -> Shape:
    _ensured_shape(x, shape=shape)
    return shape


for _name, _arguments, _attributes, _shape in [
    ("EnsureShape", "input: T -> output: T", "shape: shape; T: type", _ensured_shape),
    (
        "PlaceholderWithDefault",
        "input: dtype -> output: dtype",
        "dtype: type; shape: shape",
        _default_shape,
    ),
]:
    define(
        _name,
        _arguments,
        _attributes,
        shape=_shape,
        kernel=lambda x: x,
        expand=lambda x: x,
        gradient=building.passthrough_gradient,
    )


def _expand_dims_shape(x: Fact, dim: Fact) -> Shape | Fact:
    rank = None if x.rank is None else x.rank + 1
    axis = rules.known_axis(dim, rank, "dim")
    if x.shape is None or axis is None:
        return rules.unknown_dims(rank)
    return Fact((*x.shape[:axis], 1, *x.shape[axis:]), partial=x.partial)


def _expand_dims(x: Array, dim: Array) -> Array:
    axis = dim.item() % (x.ndim + 1)
    return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))


define(
    "ExpandDims",
    "input: T, dim: Tdim -> output: T",
    "T: type; Tdim: int32 | int64 = int32",
    shape=_expand_dims_shape,
    constants=["dim"],
    kernel=_expand_dims,
    gradient=lambda call, grad: [building.reshape_like(grad, call.inputs[0]), None],
)


def _squeeze_shape(x: Fact, *, squeeze_dims: Sequence[int]) -> Shape | Fact:
    if x.shape is None or (not squeeze_dims and None in x.shape):
        return None
    axes = {rules.normalize_axis(axis, len(x.shape)) for axis in squeeze_dims}
    for axis in axes:
        if x.shape[axis] not in (1, None):
            raise ValueError(
                f"Cannot squeeze dimension {axis} of shape {format_shape(x.shape)}: it is not 1"
            )
    kept = (n for axis, n in enumerate(x.shape) if (axis not in axes if axes else n != 1))
    return Fact(tuple(kept), partial=x.partial)


def _squeeze(x: Array, *, squeeze_dims: Sequence[int]) -> Array:
    return x.squeeze(tuple({axis % x.ndim for axis in squeeze_dims}) or None)


define(
    "Squeeze",
    "input: T -> output: T",
    "T: type; squeeze_dims: list(int) >= 0 = []",
    shape=_squeeze_shape,
    kernel=_squeeze,
    gradient=lambda call, grad: building.reshape_like(grad, call.inputs[0]),
)


def _transpose_shape(x: Fact, perm: Fact) -> Shape | Fact:
    given = rules.known_vector(perm, "perm", x.rank)
    if given is None:
        return None
    axes = [None if a is None else rules.normalize_axis(a, len(given), "perm") for a in given]
    known = [axis for axis in axes if axis is not None]
    if len(set(known)) != len(known):
        raise ValueError(f"`perm` is {format_shape(given)}, which is not a permutation")
    shape = tuple(None if axis is None or x.shape is None else x.shape[axis] for axis in axes)
    if len(known) < len(axes):
        return shape
    return rules.moved_integers(shape, lambda array: array.transpose(known), [x])


def _transpose_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    perm = call.inputs[1]
    known = static_value(perm)
    if known is None:
        inverse = ops.InvertPermutation(perm % ops.Size(perm, out_type=perm.dtype))
    else:
        inverse = building.int_vector(np.argsort(known % max(known.size, 1)))
    return [ops.Transpose(grad, inverse), None]


define(
    "Transpose",
    "x: T, perm: Tperm -> y: T",
    "T: type; Tperm: int32 | int64 = int32",
    shape=_transpose_shape,
    constants=["perm"],
    kernel=lambda x, perm: x.transpose(perm.tolist()),
    gradient=_transpose_gradient,
)

define(
    "ConjugateTranspose",
    "x: T, perm: Tperm -> y: T",
    "T: type; Tperm: int32 | int64 = int32",
    shape=_transpose_shape,
    constants=["perm"],
    expand=lambda x, perm: building.conj(ops.Transpose(x, perm)),
)


def _invert_permutation(x: Array) -> Array:
    inverse = np.argsort(x).astype(x.dtype)
    if (x[inverse] != np.arange(x.size)).any():
        raise ValueError(f"{x} is not a permutation of the numbers below {x.size}")
    return inverse


define(
    "InvertPermutation",
    "x: T -> y: T",
    "T: int32 | int64 = int32",
    shape=lambda x: rules.with_rank(x, 1, "x"),
    kernel=_invert_permutation,
    gradient=no_gradient,
)


def _bitcast_shape(x: Fact, *, type: DType) -> Shape:
    if x.shape is None or x.dtype.size == type.size:
        return x.shape
    if x.dtype.size > type.size:
        return (*x.shape, x.dtype.size // type.size)
    needed = type.size // x.dtype.size
    if x.shape[-1:] not in ((needed,), (None,)):
        raise ValueError(
            f"Cannot bitcast from {x.dtype.name} to {type.name}: the last dimension of "
            f"{format_shape(x.shape)} must be {needed}"
        )
    return x.shape[:-1]


def _bitcast(x: Array, *, type: DType) -> Array:
    if x.itemsize > type.size:
        return x[..., None].view(type.numpy)
    if x.itemsize < type.size:
        return np.ascontiguousarray(x).view(type.numpy)[..., 0]
    return x.view(type.numpy)


define(
    "Bitcast",
    "input: T -> output: type",
    "T: numbers; type: numbers",
    shape=_bitcast_shape,
    kernel=_bitcast,
    gradient=no_gradient,
)


def _broadcast_args_shape(s0: Fact, s1: Fact) -> Fact:
    rules.with_rank(s0, 1, "s0")
    rules.with_rank(s1, 1, "s1")
    result = shapes.broadcast(rules.shape_from_tensor(s0, "s0"), rules.shape_from_tensor(s1, "s1"))
    return Fact((None if result is None else len(result),), partial=result)


define(
    "BroadcastArgs",
    "s0: T, s1: T -> r0: T",
    "T: int32 | int64 = int32",
    shape=_broadcast_args_shape,
    constants=["s0", "s1"],
    kernel=lambda s0, s1: np.array(shapes.broadcast((*s0.tolist(),), (*s1.tolist(),)), s0.dtype),
    gradient=no_gradient,
)


def _tile_shape(x: Fact, multiples: Fact) -> Shape:
    counts = rules.known_vector(multiples, "multiples", x.rank)
    if counts is None:
        return None
    if any(count is not None and count < 0 for count in counts):
        raise ValueError(f"`multiples` is {format_shape(counts)}, but must not be negative")
    pairs = zip(rules.with_rank(x, len(counts), "input"), counts, strict=True)
    return tuple(0 if 0 in (a, b) else None if a is None or b is None else a * b for a, b in pairs)


def _tile_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, multiples = call.inputs
    counts, shape = static_value(multiples), dims(x)
    # Each axis splits in two, of which the first counts the copies.
    split: Any
    if counts is not None and shapes.is_static(shape):
        split = building.int_vector(np.column_stack([counts, shape]).ravel())
        axes = building.int_vector(range(0, 2 * len(shape), 2))
    else:
        split = ops.Reshape(
            ops.Pack([multiples, building.shape_of(x, multiples.dtype)], axis=1), [-1]
        )
        axes = ops.Range(0, 2 * building.rank(x), 2)
    total = ops.Sum(ops.Reshape(grad, split), axes)
    total.set_shape(x.shape)
    return [total, None]


define(
    "Tile",
    "input: T, multiples: Tmultiples -> output: T",
    "T: type; Tmultiples: int32 | int64 = int32",
    shape=_tile_shape,
    constants=["multiples"],
    kernel=lambda x, multiples: np.tile(x, multiples.tolist()),
    gradient=_tile_gradient,
)
