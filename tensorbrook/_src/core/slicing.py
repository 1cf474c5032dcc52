"""`tensor[...]`, as the arguments of a StridedSlice op."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _index(item: Any) -> Any:
    if is_tensor_like(item):
        tensor = convert(item)
        if tensor.dtype.is_integer and rank_of(tensor) in (0, None):
            return tensor
    elif isinstance(item, int | np.integer) or (isinstance(item, np.ndarray) and not item.ndim):
        return operator.index(item)
    raise TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
        f"tf.int32/tf.int64 tensors are valid indices, got {item!r}"
    )


def slice_arguments(key: Any) -> tuple[list[Tensor], dict[str, int]]:
    """The begin, end and strides tensors, and the masks, that a subscript stands for."""
    rows = []
    masks = dict.fromkeys(_MASKS, 0)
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
        mismatched = [isinstance(part, Tensor) and part.dtype is not dtype for part in parts]
        pairs = zip(parts, mismatched, strict=True)
        return convert([ops.Cast(p, DstT=dtype) if cast else p for p, cast in pairs], dtype)

    return [column(0), column(1), column(2)], masks


def get_item(value: Any, key: Any) -> Tensor:
    tensor = convert(value)
    if isinstance(key, bool):
        return tensor[None][: int(key)]
    if getattr(key, "dtype", None) is not None and dtypes.as_dtype(key.dtype).is_bool:
        mask = convert(key)
        if (rank := rank_of(mask)) is not None:
            tensor.shape[:rank].merge_with(mask.shape)
        return ops.GatherNd(tensor, ops.Where(mask))
    bounds, masks = slice_arguments(key)
    return ops.StridedSlice(tensor, *bounds, **masks)
