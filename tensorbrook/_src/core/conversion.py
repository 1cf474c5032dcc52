"""Turning Python and NumPy values into tensors."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.context import local, quiet
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor

_converters: list[tuple[int, Any, Callable[..., Any]]] = []
_PLAIN = frozenset({bool, int, float, complex, str, bytes})


def register_tensor_conversion_function(
    base_type: Any, conversion_func: Callable[..., Any], priority: int = 100
) -> None:
    """Lets instances of `base_type` be used wherever a tensor is expected."""
    kinds = base_type if isinstance(base_type, tuple) else (base_type,)
    if not all(isinstance(kind, type) for kind in kinds) or not callable(conversion_func):
        raise TypeError("Expected a type or a tuple of types, and a function.")
    _converters.append((priority, base_type, conversion_func))
    _converters.sort(key=lambda entry: entry[0])


def _refuse(value: Any, dtype: DType) -> TypeError:
    return TypeError(f"Cannot convert {reprlib.repr(value)} to a tensor of dtype {dtype.name}")


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    raise ValueError(f"Cannot convert {reprlib.repr(item)}, a {type(item).__name__}, to a tensor.")


def string_array(value: Any) -> Array:
    """An object array of bytes, which is how string tensors are held."""
    items = np.array(value, dtype=object)
    result = np.empty(items.shape, object)
    result.ravel()[:] = [_as_bytes(item) for item in items.ravel()]
    return result


def _leaf_types(value: Any) -> set[type]:
    if not isinstance(value, list | tuple):
        return {type(value)}
    kinds = set(map(type, value))
    if any(issubclass(kind, list | tuple) for kind in kinds):
        return set().union(*map(_leaf_types, value))
    return kinds


def _from_numpy(array: Array, dtype: DType | None) -> tuple[Array, DType]:
    found = dtypes.from_numpy(array.dtype)
    dtype = dtype or found
    if array.dtype == object and dtype is not dtypes.string:
        return _from_python(array.tolist(), dtype, _PLAIN)
    if dtype.is_opaque or (array.size and (dtype is dtypes.string) != (found is dtypes.string)):
        raise _refuse(array, dtype)
    if dtype is dtypes.string:
        return string_array(array), dtype
    # A copy, since the caller may go on to change the array.
    if found is dtype:
        return np.array(array, dtype.numpy, order="C"), dtype
    return quiet().run(np.array, array, dtype.numpy, order="C"), dtype


def _from_python(value: Any, dtype: DType | None, kinds: Any) -> tuple[Array, DType]:
    try:
        array = np.array(value)
    except ValueError:
        raise ValueError("Can't convert a non-rectangular Python sequence to a tensor.") from None
    kind = array.dtype.kind
    if kind in "OSU":
        strings = string_array(value)
        if dtype not in (None, dtypes.string):
            raise _refuse(value, dtype)
        return strings, dtypes.string
    if dtype is None:
        if kind == "i" and kinds <= _PLAIN:
            narrow = array.astype(np.int32)
            return (narrow, dtypes.int32) if (narrow == array).all() else (array, dtypes.int64)
        if kind == "f" and kinds <= _PLAIN:
            return quiet().run(array.astype, np.float32), dtypes.float32
        return array, dtypes.from_numpy(array.dtype)
    fits = {
        "b": dtype.is_bool or dtype.is_numeric,
        "i": dtype.is_numeric,
        "u": dtype.is_numeric,
        "c": dtype.is_complex,
    }.get(kind, dtype.is_floating or dtype.is_complex)
    if array.size and not fits:
        raise _refuse(value, dtype)
    return quiet().run(array.astype, dtype.numpy), dtype


def to_array(value: Any, dtype: DType | None = None) -> tuple[Array, DType]:
    """A fresh array for a Python or NumPy value, with its dtype."""
    if hasattr(value, "__array__") and not isinstance(value, bytes):
        return _from_numpy(np.asarray(value), dtype)
    return _from_python(value, dtype, _leaf_types(value))


def wrap_constant(array: Array, dtype: DType) -> Tensor:
    """A tensor for an array that nothing will write to; a Const node while tracing."""
    handler = local.state.handler
    return EagerTensor(array, dtype) if handler is None else handler.constant(array, dtype)


def is_tensor_like(value: Any) -> bool:
    """Whether `value` has a TensorFlow dtype of its own, as tensors and variables do."""
    return isinstance(value, Tensor) or hasattr(type(value), "__tf_tensor__")


def _first_dtype(values: Sequence[Any]) -> DType | None:
    for item in values:
        if is_tensor_like(item):
            return dtypes.as_dtype(item.dtype)
        if isinstance(item, list | tuple) and (found := _first_dtype(item)):
            return found
    return None


def _convert_sequence(value: Any, dtype: DType | None) -> Tensor:
    kinds = _leaf_types(value)
    if any(issubclass(kind, Tensor) or hasattr(kind, "__tf_tensor__") for kind in kinds):
        inner = _first_dtype(value)
        packed = ops.Pack([convert(item, inner) for item in value])
        return packed if dtype in (None, inner) else ops.Cast(packed, DstT=dtype)
    if any(issubclass(kind, CompositeTensor) for kind in kinds):
        raise ValueError("Cannot convert a sequence of composite tensors to a dense tensor.")
    return wrap_constant(*_from_python(value, dtype, kinds))


def _convert_object(value: Any, dtype: DType | None) -> Any:
    for _, base_type, function in _converters:
        if isinstance(value, base_type):
            result = function(value, dtype=dtype, name=None, as_ref=False)
            if result is not NotImplemented:
                return result
    if hasattr(type(value), "__tf_tensor__"):
        return value.__tf_tensor__(dtype, None)
    if isinstance(value, CompositeTensor):
        raise ValueError(f"Cannot convert a {type(value).__name__} to a dense tensor.")
    if isinstance(value, list | tuple):
        return _convert_sequence(value, dtype)
    return wrap_constant(*to_array(value, dtype))


def convert(value: Any, dtype: DType | None = None, hint: DType | None = None) -> Tensor:
    """`value` as a tensor. It must be of `dtype`; `hint` is used only where the value fits it."""
    if isinstance(value, Tensor):
        tensor = value
    else:
        if dtype is None and hint is not None and not is_tensor_like(value):
            try:
                return convert(value, hint)
            except (TypeError, ValueError):
                pass
        tensor = _convert_object(value, dtype)
    if dtype is not None and tensor.dtype is not dtype:
        raise ValueError(
            f"Tensor conversion requested dtype {dtype.name} for a tensor "
            f"with dtype {tensor.dtype.name}. Use tf.cast to change it."
        )
    return tensor


def convert_together(*values: Any, hint: DType | None = None) -> list[Tensor]:
    """Converts operands of one op: Python values take the dtype of the first tensor among them."""
    dtype = _first_dtype(values)
    tensors = []
    for value in values:
        if dtype is None or is_tensor_like(value):
            tensors.append(convert(value, hint=hint))
        else:
            tensors.append(convert(value, dtype))
        dtype = dtype or tensors[-1].dtype
    return tensors
