"""Making tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like, to_array, wrap_constant
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value

# From narrowest to widest. Arguments of `range` take the widest dtype among them.
_RANGE_DTYPES = (
    dtypes.int32,
    dtypes.int64,
    dtypes.float16,
    dtypes.bfloat16,
    dtypes.float32,
    dtypes.float64,
)


def _optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else dtypes.as_dtype(dtype)


def as_integers(value: Any) -> Tensor:
    """A shape, an axis or a permutation as a tensor. Plain integers take a short cut."""
    kind = type(value)
    if kind is int or (kind in (list, tuple) and all(type(item) is int for item in value)):
        try:
            return wrap_constant(np.array(value, np.int32), dtypes.int32)
        except OverflowError:
            return convert(value, dtypes.int64)
    tensor = convert(value)
    return tensor if tensor.dtype.is_integer else convert(value, hint=dtypes.int32)


@api
def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """`value` as a tensor. It must be of `dtype`; `dtype_hint` is used only where it fits."""
    if dtype is None and isinstance(value, Tensor):
        return value
    return convert(value, _optional_dtype(dtype), _optional_dtype(dtype_hint))


@api
def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Tensor:
    """A tensor that holds `value`, reshaped to `shape`. A single value fills all of `shape`."""
    dtype = _optional_dtype(dtype)
    if is_tensor_like(value) and dtype not in (None, value.dtype):
        raise TypeError(f"Expected a tensor of dtype {dtype.name}, but got {value.dtype.name}.")
    tensor = convert(value, dtype)
    if static_value(tensor) is None:
        raise TypeError(f"tf.constant needs a value now, and {value!r} has none. Use tf.identity.")
    if shape is None:
        return tensor
    extents, count = shapes.as_dims(shape), static_value(tensor).size
    if count == shapes.element_count(extents):
        return ops.Reshape(tensor, as_integers(extents))
    if count == 1 and shapes.is_static(extents):
        return ops.Fill(as_integers(extents), ops.Reshape(tensor, as_integers(())))
    raise TypeError(f"Cannot give {count} values the shape {shapes.format_shape(extents)}.")


def _refuse_layout(layout: Any) -> None:
    if layout is not None:
        raise NotImplementedError("`layout` belongs to DTensor, which is not supported.")


def _filled(shape: Any, number: int, dtype: Any) -> Tensor:
    dtype = dtypes.as_dtype(dtype)
    if dtype is dtypes.string and not number:
        value = wrap_constant(*to_array(b""))
    elif not dtype.is_opaque and dtype is not dtypes.string:
        value = wrap_constant(np.array(number, dtype.numpy), dtype)
    else:
        raise TypeError(f"A tensor of dtype {dtype.name} cannot hold the number {number}.")
    extents = as_integers(shape)
    if not extents.dtype.is_integer:
        raise TypeError(f"A shape must hold integers, but got {shape!r}.")
    return ops.Fill(ops.Reshape(extents, [1]) if rank_of(extents) == 0 else extents, value)


@api
def zeros(
    shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None
) -> Tensor:
    """A tensor of zeros, or of empty strings."""
    _refuse_layout(layout)
    return _filled(shape, 0, dtype)


@api
def ones(
    shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None
) -> Tensor:
    """A tensor of ones."""
    _refuse_layout(layout)
    return _filled(shape, 1, dtype)


@api
def fill(dims: Any, value: Any, name: str | None = None, layout: Any = None) -> Tensor:
    """A tensor of shape `dims` with the scalar `value` everywhere."""
    _refuse_layout(layout)
    return ops.Fill(as_integers(dims), value)


@api
def zeros_like(
    input: Any, dtype: Any = None, name: str | None = None, layout: Any = None
) -> Tensor:
    """Zeros in the shape of `input`."""
    _refuse_layout(layout)
    x = convert(input)
    return ops.ZerosLike(x) if dtype in (None, x.dtype) else _filled(ops.Shape(x), 0, dtype)


@api
def ones_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Tensor:
    """Ones in the shape of `input`."""
    _refuse_layout(layout)
    x = convert(input)
    return ops.OnesLike(x) if dtype in (None, x.dtype) else _filled(ops.Shape(x), 1, dtype)


@api
def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str = "range"
) -> Tensor:
    """The numbers from `start` up to `limit` in steps of `delta`; from 0 if `limit` is left out."""
    dtype = _optional_dtype(dtype)
    given = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [convert(value, None if is_tensor_like(value) else dtype) for value in given]
    if dtype is None:
        found = {bound.dtype for bound in bounds}
        dtype = next((d for d in reversed(_RANGE_DTYPES) if d in found), bounds[0].dtype)
    return ops.Range(*(b if b.dtype is dtype else ops.Cast(b, DstT=dtype) for b in bounds))
