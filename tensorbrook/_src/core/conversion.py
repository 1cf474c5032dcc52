"""Turning Python and NumPy values into tensors."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.context import local, quiet
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dimension, TensorShape
from tensorbrook._src.core.tensor import EagerTensor, Tensor

_converters: list[tuple[int, Any, Callable[..., Any]]] = []
_INT32, _FLOAT32 = np.dtype(np.int32), np.dtype(np.float32)
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_BUILT_IN = (bool, int, float, str, bytes, np.generic, np.ndarray, Tensor)


def register_tensor_conversion_function(
    base_type: Any, conversion_func: Callable[..., Any], priority: int = 100
) -> None:
    """Lets instances of `base_type` be used wherever a tensor is expected."""
    kinds = base_type if isinstance(base_type, tuple) else (base_type,)
    if not all(isinstance(kind, type) for kind in kinds) or not callable(conversion_func):
        raise TypeError("Expected a type or a tuple of types, and a function.")
    if any(issubclass(kind, _BUILT_IN) for kind in kinds):
        raise TypeError(f"The conversion of {base_type} is built in, and cannot be replaced.")
    _converters.append((priority, base_type, conversion_func))
    _converters.sort(key=lambda entry: entry[0])


def _refuse(value: Any, dtype: DType) -> TypeError:
    return TypeError(f"Cannot convert {reprlib.repr(value)} to a tensor of dtype {dtype.name}")


def _unsupported(item: Any) -> ValueError:
    return ValueError(
        f"Cannot convert {reprlib.repr(item)}, of type {type(item).__name__}, to a tensor or to an "
        "element of this one."
    )


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    raise _unsupported(item)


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
        return _from_python(array.tolist(), dtype)
    if dtype.is_opaque or (array.size and (dtype is dtypes.string) != (found is dtypes.string)):
        raise _refuse(array, dtype)
    if dtype is dtypes.string:
        return string_array(array), dtype
    # A copy, since the caller may go on to change the array.
    if found is dtype:
        return np.array(array, dtype.numpy, order="C"), dtype
    return quiet().run(np.array, array, dtype.numpy, order="C"), dtype


def _first_element(value: Any) -> Any:
    """The innermost first item of nested sequences, or the innermost sequence if that is empty."""
    while isinstance(value, Sequence | TensorShape) and not isinstance(value, str | bytes):
        if not len(value):
            break
        value = value[0]
    return value


def _inferred_dtype(first: Any, array: Array) -> DType:
    """The dtype for a sequence of numbers. Its first element decides, as in TensorFlow."""
    if isinstance(first, range | TensorShape):
        return dtypes.int32
    if not array.size:
        return dtypes.float32
    kind = array.dtype.kind
    own = np.asarray(first).dtype
    if own.kind == "b" and kind != "b":
        raise ValueError(
            "Can't convert a Python sequence that mixes bools and numbers to a tensor."
        )
    if kind in "iu":
        if kind == "u" and array.max() > dtypes.int64.max:
            raise ValueError(f"{array.max()} is too large for int64. Pass dtype=tf.uint64.")
        return dtypes.int32 if (array.astype(_INT32) == array).all() else dtypes.int64
    if kind in "bc":
        return dtypes.bool if kind == "b" else dtypes.complex128
    if hasattr(first, "__array__") and own.kind not in "iu":
        return dtypes.from_numpy(own)
    magnitudes = np.abs(array)
    if ((magnitudes > _LARGEST_FLOAT32) & (magnitudes < np.inf)).any():
        raise ValueError("A value is too large for float32. Pass dtype=tf.float64.")
    return dtypes.float32


def _from_python(value: Any, dtype: DType | None) -> tuple[Array, DType]:
    first = _first_element(value)
    if isinstance(first, str | bytes):
        strings = string_array(value)
        if dtype not in (None, dtypes.string):
            raise _refuse(value, dtype)
        return strings, dtypes.string
    try:
        array = np.array(value)
    except ValueError:
        raise ValueError("Can't convert a non-rectangular Python sequence to a tensor.") from None
    kind = array.dtype.kind
    if kind in "OSU" or (kind == "f" and dtype is dtypes.uint64):
        return _from_objects(value, dtype)
    if dtype is None:
        dtype = _inferred_dtype(first, array)
    elif array.size and not _fits(kind, dtype):
        raise _refuse(value, dtype)
    return quiet().run(array.astype, dtype.numpy, copy=False), dtype


def _fits(kind: str, dtype: DType) -> bool:
    """Whether Python numbers of this NumPy kind may be given this dtype."""
    if kind in "biu":
        return dtype.is_numeric or dtype.is_float8 or (kind == "b" and dtype.is_bool)
    return dtype.is_complex or (kind != "c" and dtype.is_floating)


def _from_objects(value: Any, dtype: DType | None) -> tuple[Array, DType]:
    """Converts what NumPy finds no numeric type for: arrays of strings, and very large integers."""
    items = np.array(value, object)
    if items.size and all(type(item) is Dimension for item in items.flat):
        sizes = [item.value for item in items.flat]
        return _from_python(np.reshape(sizes, items.shape).tolist(), dtype)
    if dtype is None or dtype is dtypes.string:
        return string_array(items), dtypes.string
    for item in items.flat:
        if not isinstance(item, int | float | np.number | str | bytes):
            raise _unsupported(item)
        if isinstance(item, str | bytes) or not _fits("i" if _is_integer(item) else "f", dtype):
            raise _refuse(value, dtype)
    try:
        numbers = items if dtype.is_integer else items.astype(np.float64)
        return quiet().run(numbers.astype, dtype.numpy), dtype
    except OverflowError:
        raise ValueError(f"{reprlib.repr(value)} is out of range for {dtype.name}.") from None


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer)


def to_array(value: Any, dtype: DType | None = None) -> tuple[Array, DType]:
    """A fresh array for a Python or NumPy value, with its dtype."""
    if hasattr(value, "__array__") and not isinstance(value, bytes):
        return _from_numpy(np.asarray(value), dtype)
    return _from_python(value, dtype)


def wrap_constant(array: Array, dtype: DType) -> Tensor:
    """A tensor for an array that nothing will write to; a Const node while tracing."""
    state = local.state
    receiver = state.handler or state.placer
    return EagerTensor(array, dtype) if receiver is None else receiver.constant(array, dtype)


def is_tensor_like(value: Any) -> bool:
    """Whether `value` has a TensorFlow dtype of its own, as tensors and variables do."""
    return isinstance(value, Tensor) or hasattr(type(value), "__tf_tensor__")


def _is_composite(kind: type) -> bool:
    return hasattr(kind, "_type_spec")


def _first_dtype(values: Sequence[Any]) -> DType | None:
    for item in values:
        if is_tensor_like(item):
            return dtypes.as_dtype(item.dtype)
        if isinstance(item, list | tuple) and (found := _first_dtype(item)):
            return found
    return None


def _convert_sequence(value: Any, dtype: DType | None) -> Tensor:
    kinds = _leaf_types(value)
    if kinds == {int} and (dtype is None or dtype is dtypes.int32):
        try:  # Shapes and axes, which nearly every op takes.
            return wrap_constant(np.array(value, _INT32), dtypes.int32)
        except (OverflowError, ValueError):
            pass
    if any(issubclass(kind, Tensor) or hasattr(kind, "__tf_tensor__") for kind in kinds):
        dtype_of_first = _first_dtype(value)
        if dtype is None or dtype is dtype_of_first:
            return ops.Pack(
                [convert(x, None if is_tensor_like(x) else dtype_of_first) for x in value]
            )
        items = [convert(item, None if is_tensor_like(item) else dtype) for item in value]
        return ops.Pack([x if x.dtype is dtype else ops.Cast(x, DstT=dtype) for x in items])
    if any(map(_is_composite, kinds)):
        raise ValueError("Cannot convert a sequence of composite tensors to a dense tensor.")
    return wrap_constant(*_from_python(value, dtype))


def _convert_object(value: Any, dtype: DType | None) -> Any:
    kind = type(value)
    if kind is int:
        if (dtype is None or dtype is dtypes.int32) and -(2**31) <= value < 2**31:
            return wrap_constant(np.array(value, _INT32), dtypes.int32)
    elif kind is float:
        if (dtype is None or dtype is dtypes.float32) and abs(value) <= _LARGEST_FLOAT32:
            return wrap_constant(np.array(value, _FLOAT32), dtypes.float32)
    elif kind is np.ndarray:
        return wrap_constant(*_from_numpy(value, dtype))
    for _, base_type, function in _converters:
        if isinstance(value, base_type):
            result = function(value, dtype=dtype, name=None, as_ref=False)
            if result is not NotImplemented:
                return result
    if hasattr(kind, "__tf_tensor__"):
        return value.__tf_tensor__(dtype, None)
    if isinstance(value, list | tuple):
        return _convert_sequence(value, dtype)
    if _is_composite(kind):
        raise ValueError(f"Cannot convert a {kind.__name__} to a dense tensor.")
    if kind is TensorShape and not value.is_fully_defined():
        raise ValueError(f"Cannot convert the partly known shape {value} to a tensor.")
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
