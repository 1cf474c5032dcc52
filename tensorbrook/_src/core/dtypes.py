"""Element types."""

from __future__ import annotations

import builtins
import functools
from typing import Any

import numpy as np

_BY_NAME: dict[str, DType] = {}
_BY_CODE: dict[int, DType] = {}


class DType:
    """An element type. There is one object for each, so `is` compares them."""

    name: str
    code: int
    is_bool: builtins.bool
    is_integer: builtins.bool
    is_unsigned: builtins.bool
    is_floating: builtins.bool
    is_complex: builtins.bool
    is_numeric: builtins.bool
    is_quantized: builtins.bool
    # Eight-bit floats can be stored, moved and cast, but no op computes in them.
    is_float8: builtins.bool
    # Resources and variants: their tensors hold a Python object in place of an array.
    is_opaque: builtins.bool
    # Whether a gradient can flow through a tensor of this type.
    is_differentiable: builtins.bool

    def __new__(cls, type_enum: Any) -> DType:
        return as_dtype(type_enum)

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of the arrays that hold such elements."""
        if self is bfloat16 or self.is_float8:
            import ml_dtypes  # Few programs use it, and it slows the first op.

            found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name))
            return found
        return np.dtype(object if self is string or self.is_opaque else self.name)

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self is string else self.numpy.type

    @property
    def as_datatype_enum(self) -> int:
        return self.code

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return {"complex64": float32, "complex128": float64}.get(self.name, self)

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return not self.is_opaque

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    def _range(self) -> Any:
        if self is bfloat16 or self.is_float8:
            import ml_dtypes

            return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]
        if self.is_floating:
            return np.finfo(self.numpy)
        if self.is_integer:
            return np.iinfo(self.numpy)
        raise TypeError(f"{self.name} has no smallest or largest value.")

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of image intensities in this type."""
        if self.is_integer:
            return 0, self.max
        if self.is_floating or self.is_bool:
            return 0, 1
        raise ValueError(f"{self.name} has no intensity limits.")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def is_subtype_of(self, other: Any) -> builtins.bool:
        return self == other  # type: ignore[no-any-return]

    def most_specific_common_supertype(self, types: Any) -> DType | None:
        return self if all(self == other for other in types) else None

    def __eq__(self, other: object) -> builtins.bool:
        if type(other) is DType or other is None:
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.code

    def __int__(self) -> int:
        return self.code

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


def _define(name: str, code: int) -> DType:
    dtype = object.__new__(DType)
    dtype.name, dtype.code = name, code
    dtype.is_bool = name == "bool"
    dtype.is_unsigned = name.startswith("uint")
    dtype.is_integer = dtype.is_unsigned or name.startswith("int")
    dtype.is_floating = "float" in name
    dtype.is_complex = name.startswith("complex")
    dtype.is_float8 = name.startswith("float8")
    holds_numbers = dtype.is_integer or dtype.is_floating or dtype.is_complex
    dtype.is_numeric = holds_numbers and not dtype.is_float8
    dtype.is_quantized = False
    dtype.is_opaque = name in ("resource", "variant")
    dtype.is_differentiable = dtype.is_floating or dtype.is_complex or dtype.is_opaque
    _BY_NAME[name] = _BY_CODE[code] = dtype
    return dtype


# The codes are those of TensorFlow's DataType enum, which its files store.
float32 = _define("float32", 1)
float64 = _define("float64", 2)
int32 = _define("int32", 3)
uint8 = _define("uint8", 4)
int16 = _define("int16", 5)
int8 = _define("int8", 6)
string = _define("string", 7)
complex64 = _define("complex64", 8)
int64 = _define("int64", 9)
bool = _define("bool", 10)
bfloat16 = _define("bfloat16", 14)
uint16 = _define("uint16", 17)
complex128 = _define("complex128", 18)
float16 = _define("float16", 19)
resource = _define("resource", 20)
variant = _define("variant", 21)
uint32 = _define("uint32", 22)
uint64 = _define("uint64", 23)
float8_e5m2 = _define("float8_e5m2", 24)
float8_e4m3fn = _define("float8_e4m3fn", 25)
half = float16
double = float64

ALL = tuple(_BY_CODE.values())
_BY_NAME |= {"half": float16, "float": float32, "double": float64}
_PYTHON_TYPES = {float: float32, builtins.bool: bool, object: string}


@functools.lru_cache(maxsize=256)
def from_numpy(dtype: np.dtype[Any]) -> DType:
    if dtype.kind in "OSUT":
        return string
    if dtype.name not in _BY_NAME:
        raise TypeError(f"NumPy's {dtype} has no TensorFlow dtype.")
    return _BY_NAME[dtype.name]


def as_dtype(type_value: Any) -> DType:
    """The DType for a DType, a name, a DataType enum value, or a NumPy or Python type."""
    found: DType | None = None
    if type(type_value) is DType:
        found = type_value
    elif isinstance(type_value, str):
        found = _BY_NAME.get(type_value)
    elif isinstance(type_value, int):
        found = _BY_CODE.get(type_value)
    elif isinstance(type_value, type) and type_value in _PYTHON_TYPES:
        found = _PYTHON_TYPES[type_value]
    elif isinstance(type_value, np.dtype) or (
        isinstance(type_value, type) and issubclass(type_value, np.generic)
    ):
        found = from_numpy(np.dtype(type_value))
    elif isinstance(getattr(type_value, "dtype", None), np.dtype):
        found = from_numpy(type_value.dtype)
    if found is None:
        raise TypeError(f"Cannot convert {type_value!r} to a TensorFlow DType.")
    return found
