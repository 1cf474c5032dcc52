"""Slices: what `tensor[...]` and `tf.slice` become."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define, specialized
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.core.slicing import MASKS
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import zeros

Index = tuple[int | slice | None, ...]

MASK_ATTRIBUTES = "; ".join(f"{mask}: int = 0" for mask in MASKS)


class _Step(NamedTuple):
    """What a slice does to one axis, or that it inserts one."""

    # Its part of a NumPy index. It has a meaning only if the extent and bounds are all known.
    item: int | slice | None
    # What it adds to the result's shape: nothing for an integer index.
    result: Dims


def _index_step(extent: int | None, index: int | None, stride: int | None) -> _Step:
    if stride is not None and stride < 0:
        raise ValueError(f"An integer index needs a positive stride, not {stride}")
    if extent is None or index is None:
        return _Step(0, ())
    if not -extent <= index < extent:
        raise ValueError(f"Slice index {index} is out of bounds for a dimension of size {extent}")
    return _Step(index % extent, ())


def _range_step(extent: int | None, wanted: slice) -> _Step:
    if extent is None:
        return _Step(wanted, (None,))
    taken = range(extent)[wanted] or range(0)
    return _Step(
        slice(taken.start, None if taken.stop < 0 else taken.stop, taken.step), (len(taken),)
    )


def _steps(
    shape: Dims,
    begin: Dims,
    end: Dims,
    strides: Dims,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> list[_Step]:
    if ellipsis_mask & (ellipsis_mask - 1):
        raise ValueError("A slice may hold only one ellipsis")
    indexed = sum(not (ellipsis_mask | new_axis_mask) >> i & 1 for i in range(len(begin)))
    if indexed > len(shape):
        raise ValueError(f"Too many indices: {indexed} for a tensor of shape {format_shape(shape)}")
    steps = []
    extents = iter(shape)
    whole = slice(None)
    for position, (start, stop, stride) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        if ellipsis_mask & bit:
            steps += [_range_step(next(extents), whole) for _ in range(len(shape) - indexed)]
        elif new_axis_mask & bit:
            steps.append(_Step(None, (1,)))
        elif stride == 0:
            raise ValueError(f"strides[{position}] must be non-zero")
        elif shrink_axis_mask & bit:
            steps.append(_index_step(next(extents), start, stride))
        else:
            open_start, open_stop, extent = begin_mask & bit, end_mask & bit, next(extents)
            wanted = slice(None if open_start else start, None if open_stop else stop, stride)
            is_known = None not in (stride, open_start or start, open_stop or stop)
            steps.append(_range_step(extent if is_known else None, wanted))
    return steps + [_range_step(extent, whole) for extent in extents]


def resolve_strided_slice(
    shape: Sequence[int], begin: Any, end: Any, strides: Any, **masks: int
) -> Index:
    """The NumPy index for a strided slice whose arguments are all known.

    It has one item for each axis of `shape`, and None for each new axis. Integers and the starts of
    slices are in range and not negative. A backward slice that reaches the front stops at None.
    """
    first, last, step = (tuple(np.asarray(bound).tolist()) for bound in (begin, end, strides))
    return tuple(each.item for each in _steps(tuple(shape), first, last, step, **masks))


def with_masks(rule: Any) -> Any:
    """Gives a rule the five mask attributes as one dictionary, before its inputs."""

    def masked(
        *inputs: Any,
        begin_mask: int,
        end_mask: int,
        ellipsis_mask: int,
        new_axis_mask: int,
        shrink_axis_mask: int,
    ) -> Any:
        values = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
        return rule(dict(zip(MASKS, values, strict=True)), *inputs)

    return masked


def masks_of(call: Call) -> dict[str, int]:
    return {mask: call.attrs[mask] for mask in MASKS}


def sliced_shape(shape: Shape, begin: Fact, end: Fact, strides: Fact, **masks: int) -> Shape:
    """The shape of a strided slice, as far as it is known."""
    named = {"begin": begin, "end": end, "strides": strides}
    lengths = {rules.with_rank(fact, 1, name)[0] for name, fact in named.items()} - {None}
    if len(lengths) > 1:
        raise ValueError("`begin`, `end` and `strides` must be vectors of one length")
    if shape is None or not lengths:
        return None
    length = lengths.pop()
    first, last, step = (rules.known_vector(f, name, length) or () for name, f in named.items())
    return tuple(n for found in _steps(shape, first, last, step, **masks) for n in found.result)


def _strided_slice_shape(masks: dict[str, Any], x: Fact, *bounds: Fact) -> Shape | Fact:
    shape = sliced_shape(x.shape, *bounds, **masks)
    values = [bound.value for bound in bounds]
    if any(value is None for value in values):
        return shape
    return rules.moved_integers(shape, lambda array: _strided_slice(array, *values, **masks), [x])


@functools.lru_cache(maxsize=1024)
def _numpy_index(masks: tuple[int, ...], *bounds: int) -> tuple[Any, ...]:
    """For a slice that its shape rule has passed. `bounds` has all begins, ends and strides."""
    count, index = len(bounds) // 3, list[Any]()
    for position in range(count):
        start, stop, stride = bounds[position::count]
        open_start, open_stop, is_ellipsis, is_new, is_shrunk = (m >> position & 1 for m in masks)
        if is_ellipsis or is_new:
            index.append(... if is_ellipsis else None)
        elif is_shrunk:
            index.append(start)
        else:
            index.append(slice(None if open_start else start, None if open_stop else stop, stride))
    # With an ellipsis, NumPy gives an array even for one element.
    return tuple(index) if ... in index else (*index, ...)


def _slice_at_known_bounds(masks: dict[str, int], x: Fact, *bounds: Fact) -> Rule | None:
    values: list[Any] = [bound.value for bound in bounds]
    if any(value is None for value in values):
        return None
    index = _numpy_index(tuple(masks.values()), *np.concatenate(values).tolist())
    return lambda x, begin, end, strides: x[index]


@specialized(with_masks(_slice_at_known_bounds))
def _strided_slice(
    x: Array,
    begin: Any,
    end: Any,
    strides: Any,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return x[_numpy_index(masks, *begin.tolist(), *end.tolist(), *strides.tolist())]  # type: ignore[no-any-return]


def _strided_slice_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, *bounds = call.inputs
    index = dtypes.int64 if bounds[0].dtype is dtypes.int64 else dtypes.int32
    bounds = [building.cast(bound, index) for bound in bounds]
    spread = ops.StridedSliceGrad(building.shape_of(x, index), *bounds, grad, **masks_of(call))
    return [spread, None, None, None]


define(
    "StridedSlice",
    "input: T, begin: Index, end: Index, strides: Index -> output: T",
    f"T: type; Index: int16 | int32 | int64; {MASK_ATTRIBUTES}",
    shape=with_masks(_strided_slice_shape),
    constants=["begin", "end", "strides"],
    kernel=_strided_slice,
    gradient=_strided_slice_gradient,
)


def _spread_shape(
    masks: dict[str, int], shape: Fact, begin: Fact, end: Fact, strides: Fact, dy: Fact
) -> Shape:
    result = rules.shape_from_tensor(shape)
    shapes.merge(sliced_shape(result, begin, end, strides, **masks), dy.shape)
    return result


def _spread(masks: dict[str, int], shape: Array, *inputs: Array) -> Array:
    *bounds, dy = inputs
    result = zeros(shape.tolist(), dy.dtype)
    _strided_slice(result, *bounds, **masks)[...] = dy
    return result


define(
    "StridedSliceGrad",
    "shape: Index, begin: Index, end: Index, strides: Index, dy: T -> output: T",
    f"T: type; Index: int32 | int64; {MASK_ATTRIBUTES}",
    shape=with_masks(_spread_shape),
    constants=["shape", "begin", "end", "strides"],
    kernel=with_masks(_spread),
    gradient=lambda call, grad: [
        *[None] * 4,
        ops.StridedSlice(grad, *call.inputs[1:4], **masks_of(call)),
    ],
)


def _update_shape(
    masks: dict[str, int], x: Fact, begin: Fact, end: Fact, strides: Fact, value: Fact
) -> Shape:
    target = sliced_shape(x.shape, begin, end, strides, **masks)
    shapes.merge(shapes.broadcast(target, value.shape), target)
    return x.shape


def _update(masks: dict[str, int], x: Array, *inputs: Array) -> Array:
    *bounds, value = inputs
    result = x.copy()
    _strided_slice(result, *bounds, **masks)[...] = value
    return result


def _update_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    _, *bounds, value = call.inputs
    masks = masks_of(call)
    kept = ops.TensorStridedSliceUpdate(grad, *bounds, ops.ZerosLike(value), **masks)
    written = building.unbroadcast(ops.StridedSlice(grad, *bounds, **masks), value)
    return [kept, None, None, None, written]


define(
    "TensorStridedSliceUpdate",
    "input: T, begin: Index, end: Index, strides: Index, value: T -> output: T",
    f"T: type; Index: int32 | int64; {MASK_ATTRIBUTES}",
    shape=with_masks(_update_shape),
    constants=["begin", "end", "strides"],
    kernel=with_masks(_update),
    gradient=_update_gradient,
)


def _slice_extent(extent: int | None, start: int | None, size: int | None) -> int | None:
    least_start, least_size = start or 0, max(size or 0, 0)
    if (
        least_start < 0
        or (size or 0) < -1
        or (extent is not None and least_start + least_size > extent)
    ):
        raise ValueError(
            f"Cannot take a slice of size {size} from position {start} of a dimension of {extent}"
        )
    if size != -1:
        return size
    return None if extent is None or start is None else extent - start


def _slice_shape(x: Fact, begin: Fact, size: Fact) -> Shape | Fact:
    starts = rules.known_vector(begin, "begin", x.rank)
    sizes = rules.known_vector(size, "size", None if starts is None else len(starts))
    if sizes is None:
        return None
    unknown = (None,) * len(sizes)
    shape = tuple(map(_slice_extent, x.shape or unknown, starts or unknown, sizes))
    if begin.value is None or size.value is None:
        return shape
    return rules.moved_integers(shape, lambda array: _slice(array, begin.value, size.value), [x])


def _slice(x: Array, begin: Any, size: Any) -> Array:
    pairs = zip(begin.tolist(), size.tolist(), strict=True)
    index: Any = (*(slice(start, None if n == -1 else start + n) for start, n in pairs), ...)
    return np.asarray(x[index])


def _slice_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, begin, _ = call.inputs
    after = building.shape_of(x, begin.dtype) - building.shape_of(grad, begin.dtype) - begin
    padded = ops.Pad(grad, ops.Pack([begin, after], axis=1))
    padded.set_shape(dims(x))
    return [padded, None, None]


define(
    "Slice",
    "input: T, begin: Index, size: Index -> output: T",
    "T: type; Index: int32 | int64",
    shape=_slice_shape,
    constants=["begin", "size"],
    kernel=_slice,
    gradient=_slice_gradient,
)
