"""`tensor[...]`, as the arguments of a StridedSlice op."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, profiling
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert, is_tensor_like, wrap_constant
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor, rank_of

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_INDEX_DTYPES = (dtypes.int16, dtypes.int32, dtypes.int64)
_LARGEST_INDEX = 2**62
_PLAIN_BOUNDS = {int, type(None)}


def _index(item: Any) -> Any:
    if is_tensor_like(item):
        tensor = convert(item)
        if tensor.dtype in _INDEX_DTYPES and rank_of(tensor) in (0, None):
            return tensor
    elif isinstance(item, int | np.integer | np.ndarray) and not isinstance(item, bool):
        # Python's slices take bounds of any size.
        return max(-_LARGEST_INDEX, min(operator.index(item), _LARGEST_INDEX))
    raise TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
        f"tf.int32/tf.int64 tensors are valid indices, got {item!r}"
    )


def slice_arguments(key: Any) -> tuple[list[Tensor], dict[str, int]]:
    """The begin, end and strides tensors, and the masks, that a subscript stands for."""
    rows = []
    masks = dict.fromkeys(MASKS, 0)
    for position, item in enumerate(key if isinstance(key, tuple | list) else (key,)):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            parts = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
            rows.append([default if part is None else _index(part) for part, default in parts])
        elif item is Ellipsis or item is None:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= bit
            index = _index(item)
            rows.append([index, index + 1, 1])
    wide = any(
        part.dtype is dtypes.int64 if isinstance(part, Tensor) else abs(part) >= 2**31
        for row in rows
        for part in row
    )
    dtype = dtypes.int64 if wide else dtypes.int32

    def column(position: int) -> Tensor:
        parts = [row[position] for row in rows]
        if not any(isinstance(part, Tensor) for part in parts):
            return wrap_constant(np.array(parts, dtype.numpy), dtype)
        mismatched = [isinstance(part, Tensor) and part.dtype is not dtype for part in parts]
        pairs = zip(parts, mismatched, strict=True)
        return ops.Pack([ops.Cast(p, DstT=dtype) if cast else p for p, cast in pairs])

    return [column(0), column(1), column(2)], masks


def masked(tensor: Tensor, mask: Tensor, axis: Any = 0) -> Tensor:
    """The slices of `tensor` where `mask`, which covers its axes from `axis` on, is true."""
    covered, rank = rank_of(mask), rank_of(tensor)
    if covered is None:
        raise ValueError("The rank of a mask must be known. Give it one with tf.ensure_shape.")
    if covered == 0:
        raise ValueError("A mask cannot be a scalar.")
    if isinstance(axis, int):
        if axis < 0:
            raise ValueError(f"`axis` must not be negative, but is {axis}.")
        tensor.shape[axis : axis + covered].merge_with(mask.shape)
    static = tensor.shape
    if covered > 1 or not (mask.shape.is_fully_defined() and static.is_fully_defined()):
        # Reshaping to the mask's size also checks, when the graph runs, that the two fit.
        shape = ops.Shape(tensor)
        flat = [shape[:axis], ops.Size(mask)[None], shape[axis + covered :]]
        tensor, mask = ops.Reshape(tensor, ops.ConcatV2(flat, 0)), ops.Reshape(mask, [-1])
    result = ops.GatherV2(tensor, ops.Squeeze(ops.Where(mask), squeeze_dims=(1,)), axis)
    if rank is not None and isinstance(axis, int):
        result.set_shape(static[:axis].concatenate([None]).concatenate(static[axis + covered :]))
    return result


def _is_mask(key: Any) -> bool:
    if isinstance(key, np.ndarray | np.generic):
        return bool(key.dtype == np.bool_)
    return isinstance(key, bool) or (is_tensor_like(key) and key.dtype == dtypes.bool)


def _is_plain(item: Any) -> bool:
    """Whether a part of a subscript means the same to NumPy."""
    if type(item) is slice:
        return {type(item.start), type(item.stop), type(item.step)} <= _PLAIN_BOUNDS
    return type(item) is int or item is None or item is Ellipsis


def _view(tensor: EagerTensor, key: Any) -> Tensor | None:
    """The slice without an op, whose check would be done afresh for each new index of a loop."""
    state, items = local.state, key if type(key) is tuple else (key,)
    is_seen = state.handler or state.placer or state.recorders or profiling.recording
    if is_seen or tensor.dtype.is_opaque or not all(map(_is_plain, items)):
        return None
    try:
        # With an ellipsis, NumPy gives an array even for one element.
        return EagerTensor(tensor._value[items if ... in items else (*items, ...)], tensor.dtype)
    except (IndexError, ValueError):
        return None


def get_item(value: Any, key: Any) -> Tensor:
    tensor = convert(value)
    if type(tensor) is EagerTensor and (view := _view(tensor, key)) is not None:
        return view
    if _is_mask(key):
        return masked(tensor, convert(key))
    bounds, masks = slice_arguments(key)
    return ops.StridedSlice(tensor, *bounds, **masks)
