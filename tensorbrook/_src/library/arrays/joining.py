"""Joining, splitting, repeating and padding tensors."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims, rank_of
from tensorbrook._src.library.creation import as_integers
from tensorbrook._src.ops import building, rules


def _check_axis(axis: int, rank: int | None) -> None:
    if rank is not None:
        rules.normalize_axis(axis, rank)


@api
def concat(values: Any, axis: Any, name: str = "concat") -> Tensor:
    """Joins tensors along an axis that they have."""
    if not isinstance(values, list | tuple):
        return ops.Identity(values)
    return ops.Identity(values[0]) if len(values) == 1 else ops.ConcatV2(values, as_integers(axis))


@api
def stack(values: Any, axis: int = 0, name: str = "stack") -> Tensor:
    """Joins tensors of one shape along a new axis."""
    if not isinstance(values, list | tuple | np.ndarray):
        if axis == 0:
            return convert(values)
        raise TypeError(f"`values` must be a sequence of tensors, not a {type(values).__name__}.")
    if axis == 0 and not any(map(is_tensor_like, values)):
        try:
            return convert(values)
        except ValueError:
            pass  # The op says which shapes differ.
    parts = convert_together(*values)
    if parts and (rank := rank_of(parts[0])) is not None:
        _check_axis(axis, rank + 1)
    return ops.Pack(parts, axis=axis)


@api
def parallel_stack(values: Any, name: str = "parallel_stack") -> Tensor:
    """Joins tensors of one shape along a new first axis."""
    return ops.Pack(values)


@api
def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str = "unstack"
) -> list[Tensor]:
    """The slices of `value` along an axis, of which there are `num`."""
    value = convert(value)
    if num is None:
        _check_axis(axis, rank_of(value))
        if (num := value.shape[axis]) is None:
            raise ValueError(f"Cannot infer `num` from shape {value.shape}. Pass it.")
    return ops.Unpack.many(value, num=num, axis=axis)


@api
def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str = "split"
) -> list[Tensor]:
    """Cuts `value` into a number of equal pieces, or into pieces of the given sizes."""
    if isinstance(num_or_size_splits, int | np.integer):
        return ops.Split.many(axis, value, num_split=num_or_size_splits)
    sizes = as_integers(num_or_size_splits)
    if rank_of(sizes) == 0:
        raise ValueError("A number of pieces must be a Python integer, not a tensor.")
    if num is None and (num := sizes.shape[0]) is None:
        raise ValueError(f"Cannot infer `num` from sizes of shape {sizes.shape}. Pass it.")
    return ops.SplitV.many(value, sizes, axis, num_split=num)


@api
def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats all of `input` a number of times along each axis."""
    return ops.Tile(input, as_integers(multiples))


def _repeat_evenly(x: Tensor, count: Any, axis: int) -> Tensor:
    before, after = building.extents(x, 0, axis), building.extents(x, axis + 1)
    length = building.extent(x, axis)
    spread = building.joined(before, [length, count], after)
    copies = ops.BroadcastTo(ops.ExpandDims(x, axis + 1), spread)
    return ops.Reshape(copies, building.joined(before, [length * count], after))


def _repeat_unevenly(x: Tensor, counts: Tensor, axis: int) -> Tensor:
    counts = ops.BroadcastTo(ops.Maximum(counts, 0), building.joined([building.extent(x, axis)]))
    positions = ops.Range(0, ops.Sum(counts, 0), 1)
    sources = ops.UpperBound(ops.Cumsum(counts, 0)[None], positions[None])[0]
    return ops.GatherV2(x, sources, axis)


@api
def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Repeats each slice along an axis, or each element if there is none, `repeats` times."""
    x, counts = convert(input), as_integers(repeats)
    if not counts.dtype.is_integer:
        raise TypeError(f"`repeats` must hold integers, not {counts.dtype.name}.")
    if (rank_of(counts) or 0) > 1:
        raise ValueError(f"`repeats` must be a scalar or a vector, but has shape {counts.shape}.")
    if axis is None or rank_of(x) == 0:
        x, axis = ops.Reshape(x, [-1]), axis or 0
    if (rank := rank_of(x)) is not None:
        axis = rules.normalize_axis(operator.index(axis), rank)
    elif axis < 0:
        raise ValueError(f"`axis` is {axis}, but may be negative only if the rank is known.")
    if dims(counts) in ((), (1,)):
        return _repeat_evenly(x, building.index_value(counts), axis)
    counts.shape.merge_with([x.shape[axis]])
    return _repeat_unevenly(x, building.cast(counts, dtypes.int32), axis)


@api
def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    """Each vector, repeated over the grid that all of them span. `indexing` is "xy" or "ij"."""
    indexing = kwargs.pop("indexing", "xy")
    kwargs.pop("name", None)
    if kwargs:
        raise TypeError(f"meshgrid() got an unexpected keyword argument {next(iter(kwargs))!r}")
    if indexing not in ("xy", "ij"):
        raise ValueError(f"`indexing` must be 'xy' or 'ij', not {indexing!r}.")
    vectors = [convert(arg) for arg in args]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grid = [building.extent_product(vectors[axis]) for axis in axes]
    lines = [
        ops.Reshape(vector, building.joined([n if i == axis else 1 for i, n in enumerate(grid)]))
        for vector, axis in zip(vectors, axes, strict=True)
    ]
    return [ops.BroadcastTo(line, building.joined(grid)) for line in lines]


@api
def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    constant_values: Any = 0,
    name: str | None = None,
) -> Tensor:
    """Adds margins of a constant, or a mirror image without or with ("SYMMETRIC") the edge."""
    if mode.upper() in ("REFLECT", "SYMMETRIC"):
        return ops.MirrorPad(tensor, paddings, mode=mode.upper())
    if mode.upper() != "CONSTANT":
        raise ValueError(f"`mode` must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}.")
    if isinstance(constant_values, int | float) and constant_values == 0:
        return ops.Pad(tensor, paddings)
    return ops.PadV2(convert(tensor), paddings, constant_values)


@api
def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """Deals each slice of `data` to the output that `partitions` names for it."""
    return ops.DynamicPartition.many(data, partitions, num_partitions=num_partitions)


@api
def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    """One tensor whose rows `indices[i]` hold `data[i]`."""
    return ops.DynamicStitch(indices, data)
