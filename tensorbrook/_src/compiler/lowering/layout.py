"""Ops that rearrange elements. Most of them are only views."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.compiler.lowering.table import NodeBuilder, lowers
from tensorbrook._src.compiler.primitives import View
from tensorbrook._src.core.op import Attrs
from tensorbrook._src.core.tensor import from_array
from tensorbrook._src.ops.strided_slice import resolve_strided_slice, sliced_shape

_BOUNDS = ("begin", "end", "strides")


@lowers("Reshape", "Squeeze", "ExpandDims", constants=("shape", "dim"))
def _reshape(b: NodeBuilder, x: View, *shape: Any) -> View:
    return b.reshape(x, b.shape)


lowers("BroadcastTo", constants=("shape",))(lambda b, x, shape: x.broadcast(b.shape))
lowers("Fill", constants=("dims",))(lambda b, dims, x: b.reshape(x, ()).broadcast(b.shape))
lowers("Transpose", "ConjugateTranspose", constants=("perm",))(lambda b, x, perm: x.permuted(perm))


@lowers("Tile", constants=("multiples",))
def _tile(b: NodeBuilder, x: View, multiples: list[int]) -> View:
    spaced = b.reshape(x, tuple(each for extent in x.shape for each in (1, extent)))
    tiled = tuple(each for pair in zip(multiples, x.shape, strict=True) for each in pair)
    return b.reshape(spaced.broadcast(tiled), b.shape)


@lowers("ReverseV2", constants=("axis",))
def _reverse(b: NodeBuilder, x: View, axes: list[int]) -> View:
    for axis in axes:
        x = x.sliced(axis % len(x.shape), x.shape[axis] - 1, x.shape[axis], step=-1)
    return x


@lowers("Slice", constants=("begin", "size"))
def _slice(b: NodeBuilder, x: View, begin: list[int], size: list[int]) -> View:
    for axis, (start, length) in enumerate(zip(begin, b.shape, strict=True)):
        x = x.sliced(axis, start, length)
    return x


def _subscript(x: View, bounds: Any, attrs: Attrs) -> View:
    """The elements that a strided slice picks, with one axis for each of `x`'s."""
    masks = {name: value for name, value in attrs.items() if name.endswith("_mask")}
    index = resolve_strided_slice(x.shape, *map(np.array, bounds), **masks)
    for axis, item in enumerate(item for item in index if item is not None):
        picked = range(x.shape[axis])[item]
        if isinstance(picked, range):
            x = x.sliced(axis, picked.start, len(picked), picked.step)
        else:
            x = x.sliced(axis, picked, 1)
    return x


@lowers("StridedSlice", constants=_BOUNDS)
def _strided_slice(b: NodeBuilder, x: View, *bounds: Any) -> View:
    return b.reshape(_subscript(x, bounds, b.attrs), b.shape)


@lowers("StridedSliceGrad", constants=("shape", *_BOUNDS))
def _strided_slice_grad(b: NodeBuilder, shape: Any, *inputs: Any) -> View:
    *bounds, grad = inputs
    zeros = b.copy(b.scalar(0, b.dtype).broadcast(b.shape), private=True)
    place = _subscript(zeros, bounds, b.attrs)
    return b.put(zeros, place, b.reshape(grad, place.shape))


@lowers("TensorStridedSliceUpdate", constants=_BOUNDS)
def _strided_slice_update(b: NodeBuilder, x: View, *inputs: Any) -> View:
    *bounds, value = inputs
    masks = {name: mask for name, mask in b.attrs.items() if name.endswith("_mask")}
    picked = sliced_shape(x.shape, *(from_array(np.array(v))._fact for v in bounds), **masks)
    target = b.copy(x, private=True)
    place = _subscript(target, bounds, b.attrs)
    if 0 in place.shape:
        return x
    return b.put(target, place, b.reshape(value.broadcast(picked), place.shape))


def _pieces(b: NodeBuilder, x: View, axis: int) -> list[View]:
    axis %= len(x.shape)
    pieces, start = [], 0
    for shape in b.shapes:
        length = shape[axis] if len(shape) == len(x.shape) else 1
        pieces.append(b.reshape(x.sliced(axis, start, length), shape))
        start += length
    return pieces


lowers("Split", constants=("split_dim",))(lambda b, axis, x: _pieces(b, x, int(np.ravel(axis)[0])))
lowers("SplitV", constants=("size_splits", "split_dim"))(
    lambda b, x, sizes, axis: _pieces(b, x, int(np.ravel(axis)[0]))
)
lowers("Unpack")(lambda b, x, *, axis: _pieces(b, x, axis))


@lowers("ConcatV2", constants=("axis",))
def _concat(b: NodeBuilder, values: list[View], axis: Any) -> View:
    axis = int(np.ravel(axis)[0]) % len(b.shape)
    result, start = b.empty(b.dtype, b.shape), 0
    for value in values:
        result = b.put(result, result.sliced(axis, start, value.shape[axis]), value)
        start += value.shape[axis]
    return result


@lowers("Pack")
def _pack(b: NodeBuilder, values: list[View], *, axis: int) -> View:
    axis %= len(b.shape)
    piece = (*b.shape[:axis], 1, *b.shape[axis + 1 :])
    return _concat(b, [b.reshape(value, piece) for value in values], axis)


lowers("Pad", "PadV2", constants=("paddings",))(NodeBuilder.pad)
