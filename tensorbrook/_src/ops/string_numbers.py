"""Writing numbers as strings, and reading them back."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import define_string_op, map_items


def _as_string_shape(
    x: Fact, *, precision: int, scientific: bool, shortest: bool, fill: str
) -> Shape:
    if x.dtype.is_opaque:
        raise errors.unimplemented("A variant tensor cannot be written as a string")
    is_fractional = x.dtype.is_floating or x.dtype.is_complex
    if not is_fractional and (precision >= 0 or scientific or shortest):
        raise ValueError(f"`precision`, `scientific` and `shortest` do not apply to {x.dtype.name}")
    if scientific and shortest:
        raise ValueError("Choose one of `scientific` and `shortest`")
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise ValueError(f"`fill` must be one of printf's flags (' +-0#'), but is {fill!r}")
    return x.shape


def _float_writer(flag: str, rest: str) -> Callable[[float], bytes]:
    finite = f"%{flag}{rest}".encode()
    # C pads "inf" and "nan" with spaces, where Python would put zeros.
    special = f"%{flag.strip('0')}{rest}".encode()
    return lambda number: (finite if math.isfinite(number) else special) % number


def _as_string(
    x: Array, *, T: DType, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Array:
    if T.is_bool:
        return map_items(lambda flag: b"true" if flag else b"false", x)
    size = str(width) if width > 0 else ""
    if T.is_integer or T is dtypes.string:
        flag = fill.strip("+ ") if T.is_unsigned else fill
        return map_items(f"%{flag}{size}{'d' if T.is_integer else 's'}".encode().__mod__, x)
    digits = f".{precision}" if precision >= 0 else ""
    write = _float_writer(fill, size + digits + ("g" if shortest else "e" if scientific else "f"))
    if T.is_complex:
        return map_items(lambda z: b"(%s,%s)" % (write(z.real), write(z.imag)), x)
    return map_items(write, x.astype(float))


define_string_op(
    "AsString",
    "input: T -> output: string",
    "T: numbers | bool | variant | string; precision: int = -1; scientific: bool = False; "
    "shortest: bool = False; width: int = -1; fill: string = ''",
    shape=_as_string_shape,
    kernel=_as_string,
)


def _read_float(text: bytes) -> float:
    if b"_" in text:  # Python alone allows underscores between digits.
        raise ValueError
    return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)


def _read_integer(text: bytes, dtype: DType) -> int:
    pattern = rb"\s*\+?\d+\s*" if dtype.is_unsigned else rb"\s*[+-]?\d+\s*"
    if not re.fullmatch(pattern, text) or not dtype.min <= int(text) <= dtype.max:
        raise ValueError
    return int(text)


def read_number(text: bytes, dtype: DType) -> Any:
    """The number that a string spells, which must fit `dtype`."""
    try:
        return _read_float(text) if dtype.is_floating else _read_integer(text, dtype)
    except (ValueError, OverflowError):
        raise ValueError(f"Could not convert the string {text!r} to {dtype.name}") from None


define_string_op(
    "StringToNumber",
    "string_tensor: string -> output: out_type",
    "out_type: float32 | float64 | int32 | int64 | uint32 | uint64 = float32",
    shape=rules.same_shape,
    kernel=lambda x, *, out_type: map_items(
        functools.partial(read_number, dtype=out_type), x, dtype=out_type.numpy
    ),
)
