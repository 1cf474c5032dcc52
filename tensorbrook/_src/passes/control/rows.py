"""Reading and replacing one row of a tensor, at an index that is known only at run time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.conversion import wrap_constant
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.building import cast, int_vector

Extents = tuple[int, ...]

# Larger constants are not searched for a pattern.
_LARGEST_INSPECTED = 1 << 18


def _check_index(index: Array, length: Array, *, message: str, wraps: bool) -> Array:
    bad = (index < (-length if wraps else 0)) | (index >= length)
    if bad.any():
        raise ValueError(message.format(index=index[bad].flat[0], length=length))
    return np.where(index < 0, index + length, index)


def _replace_row(rows: Array, index: Array, row: Array, *, axis: int) -> Array:
    result = rows.copy()
    np.moveaxis(result, axis, 0)[index] = row
    return result


# Like the other ops of this package they exist only between the passes and the compiler, and so
# are not registered.
CHECKED_INDEX = Op(
    "_CheckedIndex",
    "index: T, length: T -> output: T",
    "T: ints; message: string; wraps: bool",
    shape=lambda index, length: index.shape,
    kernel=_check_index,
)
# Its index has been checked.
WITH_ROW = Op(
    "_WithRow",
    "rows: T, index: Tindex, row: T -> output: T",
    "T: type; Tindex: ints; axis: int",
    shape=lambda rows, index, row: rows.shape,
    kernel=_replace_row,
)


def extents(tensor: Tensor) -> Extents:
    """The shape of a tensor that is known to have a static one."""
    return tensor._dims  # type: ignore[return-value]


def byte_size(tensor: Tensor) -> int:
    shape, dtype = tensor._fact.handle or (extents(tensor), tensor.dtype)
    return math.prod(shape) * dtype.size  # type: ignore[arg-type]


def producer(tensor: Any, *types: str) -> Node | None:
    """The node that gives a tensor, if it is of one of these types."""
    return tensor.op if tensor.op.type in types else None


def checked(index: Tensor, length: Tensor | int, message: str, wraps: bool = False) -> Tensor:
    """`index`, if it is below `length`. With `wraps`, a negative one counts from the end."""
    limit = (
        int_vector(length, index.dtype) if isinstance(length, int) else cast(length, index.dtype)
    )
    return dispatch.apply(CHECKED_INDEX, [index, limit], {"message": message, "wraps": wraps})[0]


def with_row(rows: Tensor, index: Tensor, row: Tensor, axis: int = 0) -> Tensor:
    return dispatch.apply(WITH_ROW, [rows, index, row], {"axis": axis})[0]


def reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if extents(x) == tuple(shape) else ops.Reshape(x, int_vector(shape))


def moved_axis(x: Tensor, source: int, destination: int) -> Tensor:
    order = [axis for axis in range(len(extents(x))) if axis != source]
    order.insert(destination, source)
    return x if source == destination else ops.Transpose(x, int_vector(order))


def sliced(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    begin, size = [0] * len(extents(x)), list(extents(x))
    if length == size[axis]:
        return x
    begin[axis], size[axis] = start, length
    return ops.Slice(x, int_vector(begin), int_vector(size))


def zeros(shape: Sequence[int], dtype: DType) -> Tensor:
    return ops.Fill(int_vector(shape), np.zeros((), dtype.numpy))


def is_zeros(tensor: Any) -> bool:
    while source := producer(tensor, "Fill", "BroadcastTo", "Reshape"):
        tensor = source.inputs[source.type == "Fill"]
    value = static_value(tensor)
    return value is not None and value.size <= _LARGEST_INSPECTED and not value.any()


def repeated(row: Tensor, count: int) -> Tensor:
    shape = count, *extents(row)
    if (value := static_value(row)) is not None:
        return wrap_constant(np.broadcast_to(value, shape), row.dtype)
    return ops.BroadcastTo(row, int_vector(shape))


def common_row(rows: Any) -> Tensor | None:
    """The one row that `rows` repeats, if it is known to."""
    shape = extents(rows)[1:]
    if (value := static_value(rows)) is not None:
        first = value[0, ...]
        if not value.strides[0] or (
            value.size <= _LARGEST_INSPECTED and value.tobytes() == first.tobytes() * len(value)
        ):
            return wrap_constant(first, rows.dtype)
    elif fill := producer(rows, "Fill"):
        return ops.Fill(int_vector(shape), fill.inputs[1])
    elif broadcast := producer(rows, "BroadcastTo"):
        x: Tensor = broadcast.inputs[0]
        count, *rest = (1,) * (1 + len(shape) - len(extents(x))) + extents(x)
        if count == 1:
            x = x if len(extents(x)) <= len(shape) else reshaped(x, rest)
            return x if extents(x) == shape else ops.BroadcastTo(x, int_vector(shape))
    return None


def rows_at(table: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """The rows along `axis` that a vector picks, stacked. Evenly spaced ones need no copy."""
    picks, table = static_value(indices), moved_axis(table, axis, 0)
    if picks is None or picks.min() < 0 or picks.max() >= extents(table)[0]:
        return ops.GatherV2(table, indices, 0)
    if (row := common_row(table)) is not None:
        return repeated(row, len(picks))
    first, strides = int(picks[0]), set(np.diff(picks).tolist()) or {1}
    stride = strides.pop()
    if strides:
        return ops.GatherV2(table, indices, 0)
    if stride in (0, 1):
        run = sliced(table, 0, first, len(picks) if stride else 1)
        return run if stride else repeated(reshaped(run, extents(run)[1:]), len(picks))
    end = first + stride * len(picks)
    bounds = (int_vector([bound]) for bound in (first, end, stride))
    return ops.StridedSlice(table, *bounds, end_mask=int(end < 0))
