"""Joining tensors along an axis, and taking them apart again."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules


def _pack_shape(values: list[Fact], *, axis: int) -> Shape | Fact:
    shape = rules.merged_shape(*values)
    if shape is None:
        return None
    axis = rules.normalize_axis(axis, len(shape) + 1)
    packed = (*shape[:axis], len(values), *shape[axis:])
    return rules.moved_integers(packed, lambda *arrays: np.stack(arrays, axis), values)


def _pack(values: list[Array], *, axis: int) -> Array:
    """Packing a few scalars is so common that the checks of `np.stack` would count."""
    if axis:
        return np.stack(values, axis)
    if len(values) == 1:
        return values[0][None]
    return (
        np.concatenate([x[None] for x in values]) if values[0].dtype.hasobject else np.array(values)
    )


define(
    "Pack",
    "values: N * T -> output: T",
    "N: int >= 1; T: type; axis: int = 0",
    shape=_pack_shape,
    kernel=_pack,
    gradient=lambda call, grad: ops.Unpack.many(
        grad, num=len(call.inputs), axis=call.attrs["axis"]
    ),
)


def _unpack(value: Array, *, axis: int) -> list[Array]:
    rows = np.moveaxis(value, axis, 0)
    return [rows[index, ...] for index in range(len(rows))]


def _unpack_shape(value: Fact, *, num: int, axis: int) -> Sequence[Shape | Fact]:
    if value.shape is None:
        return [None] * num
    axis = rules.normalize_axis(axis, len(value.shape))
    if value.shape[axis] not in (num, None):
        raise ValueError(
            f"Cannot unpack axis {axis} of shape {format_shape(value.shape)} into {num} tensors"
        )
    shape = rules.replace_extent(value.shape, axis)
    return [
        rules.moved_integers(shape, lambda array, index=index: array.take(index, axis), [value])
        for index in range(num)
    ]


define(
    "Unpack",
    "value: T -> output: num * T",
    "num: int >= 0; T: type; axis: int = 0",
    shape=_unpack_shape,
    kernel=_unpack,
    gradient=lambda call, *grads: ops.Pack(grads, axis=call.attrs["axis"]),
)


def _concatenated(given: Sequence[Shape], axis_fact: Fact) -> tuple[Shape, int | None]:
    """The shape that tensors of the given shapes join to, and the axis if it is known."""
    ranks = {len(shape) for shape in given if shape is not None}
    if len(ranks) > 1:
        raise ValueError(f"Cannot concatenate tensors of different ranks: {sorted(ranks)}")
    if ranks == {0}:
        raise ValueError("Cannot concatenate scalars. Use tf.stack")
    rank = ranks.pop() if ranks else None
    axis = rules.known_axis(axis_fact, rank)
    if axis is None:
        return rules.unknown_dims(rank), None
    others: Any = None
    for shape in filter(None, given):
        masked = rules.replace_extent(shape, axis, None)
        if not shapes.compatible(others, masked):
            raise ValueError(
                f"Cannot concatenate shapes {format_shape(others)} and {format_shape(shape)}: "
                f"they may differ only along axis {axis}"
            )
        others = shapes.merge(others, masked)
    lengths: list[Any] = [shape and shape[axis] for shape in given]
    return rules.replace_extent(others, axis, None if None in lengths else sum(lengths)), axis


def _concat_shape(values: list[Fact], axis: Fact) -> Shape | Fact:
    shape, known = _concatenated([value.shape for value in values], axis)
    return rules.moved_integers(shape, lambda *arrays: np.concatenate(arrays, known), values)


def _concat_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    *values, axis = call.inputs
    index = building.index_value(axis)
    sizes = building.joined([building.extent(value, index) for value in values])
    return [*ops.SplitV.many(grad, sizes, index, num_split=len(values)), None]


define(
    "ConcatV2",
    "values: N * T, axis: Tidx -> output: T",
    "N: int >= 2; T: type; Tidx: int32 | int64 = int32",
    shape=_concat_shape,
    constants=["axis"],
    kernel=lambda values, axis: np.concatenate(values, axis.item()),
    gradient=_concat_gradient,
)

define(
    "Concat",
    "concat_dim: int32, values: N * T -> output: T",
    "N: int >= 2; T: type",
    shape=lambda axis, values: _concat_shape(values, axis),
    constants=["concat_dim"],
    expand=lambda axis, values: ops.ConcatV2(values, axis),
)


def _concat_offset_shape(axis: Fact, given: list[Fact]) -> list[Shape]:
    _concatenated([rules.known_vector(shape, "shape") for shape in given], axis)
    return [shape.shape for shape in given]


def _concat_offset(axis: Array, given: list[Array]) -> list[Array]:
    table = np.stack(given)
    offsets = np.zeros_like(table)
    offsets[1:, axis.item()] = table[:-1, axis.item()].cumsum()
    return list(offsets)


define(
    "ConcatOffset",
    "concat_dim: int32, shape: N * shape_type -> offset: N * shape_type",
    "N: int >= 2; shape_type: int32 | int64 = int32",
    shape=_concat_offset_shape,
    constants=["concat_dim", "shape"],
    kernel=_concat_offset,
    gradient=no_gradient,
)


def _pieces(value: Array, sizes: Iterable[Any], axis: int) -> list[Array]:
    before = (slice(None),) * (axis % value.ndim)
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [value[(*before, slice(start, stop))] for start, stop in bounds]


def _piece_facts(value: Fact, sizes: Dims, axis: int) -> Sequence[Shape | Fact]:
    pieces = [rules.replace_extent(value.shape or (), axis, size) for size in sizes]
    if None in sizes:
        return pieces
    return [
        rules.moved_integers(shape, lambda array, i=i: _pieces(array, sizes, axis)[i], [value])
        for i, shape in enumerate(pieces)
    ]


def _split_shape(split_dim: Fact, value: Fact, *, num_split: int) -> Sequence[Shape | Fact]:
    axis = rules.known_axis(split_dim, value.rank)
    if value.shape is None or axis is None:
        return [rules.unknown_dims(value.rank)] * num_split
    length = value.shape[axis]
    if length is not None and length % num_split:
        raise ValueError(f"Cannot split axis {axis}, of length {length}, into {num_split} evenly")
    return _piece_facts(value, (length and length // num_split,) * num_split, axis)


def _split(split_dim: Array, value: Array, *, num_split: int) -> list[Array]:
    axis = split_dim.item()
    return _pieces(value, [value.shape[axis] // num_split] * num_split, axis)


define(
    "Split",
    "split_dim: int32, value: T -> output: num_split * T",
    "num_split: int >= 1; T: type",
    shape=_split_shape,
    constants=["split_dim"],
    kernel=_split,
    gradient=lambda call, *grads: [None, building.concat(grads, call.inputs[0])],
)


def split_sizes(sizes: Dims, length: int | None) -> Dims:
    """The sizes of SplitV's pieces, with the rest of `length` in place of a -1."""
    if sizes.count(-1) > 1 or any(size is not None and size < -1 for size in sizes):
        raise ValueError(f"Sizes {format_shape(sizes)} may hold one -1 and no other negative size")
    rest = None
    if length is not None and None not in sizes:
        rest = length - sum(size for size in sizes if size is not None and size > 0)
        if rest < 0 or (rest and -1 not in sizes):
            raise ValueError(f"Sizes {format_shape(sizes)} do not add up to the length, {length}")
    return tuple(rest if size == -1 else size for size in sizes)


def _split_v_shape(
    value: Fact, size_splits: Fact, split_dim: Fact, *, num_split: int
) -> Sequence[Shape | Fact]:
    sizes = rules.known_vector(size_splits, "size_splits", num_split) or ()
    axis = rules.known_axis(split_dim, value.rank)
    if value.shape is None or axis is None:
        return [rules.unknown_dims(value.rank)] * num_split
    return _piece_facts(value, split_sizes(sizes, value.shape[axis]), axis)


def _split_v(value: Array, size_splits: Array, split_dim: Array) -> list[Array]:
    axis = split_dim.item()
    return _pieces(value, split_sizes(tuple(size_splits.tolist()), value.shape[axis]), axis)


define(
    "SplitV",
    "value: T, size_splits: Tlen, split_dim: int32 -> output: num_split * T",
    "num_split: int >= 1; T: type; Tlen: int8 | int32 | int64 = int64",
    shape=_split_v_shape,
    constants=["size_splits", "split_dim"],
    kernel=_split_v,
    gradient=lambda call, *grads: [building.concat(grads, call.inputs[2]), None, None],
)
