"""Window functions."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules


def _positions(window_length: Any, dtype: Any) -> tuple[Tensor, Tensor]:
    """0, 1, 2 and so on for each sample of a window, and its length, as floats."""
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"`dtype` must be a floating-point type, not {dtype.name}.")
    length = convert(window_length, hint=dtypes.int32)
    rules.with_rank(length._fact, 0, "window_length")
    return ops.Cast(ops.Range(0, building.index_value(length), 1), DstT=dtype), ops.Cast(
        length, DstT=dtype
    )


def _raised_cosine(window_length: Any, periodic: Any, dtype: Any, level: float) -> Tensor:
    positions, length = _positions(window_length, dtype)
    # A window of odd length is symmetric even if it is to be periodic.
    is_even = ops.Equal(building.index_value(window_length) % 2, 0)
    period = ops.SelectV2(is_even & ops.Cast(periodic, DstT=dtypes.bool), length, length - 1)
    window = level - (1 - level) * ops.Cos(math.tau * positions / period)
    return ops.SelectV2(length > 1, window, 1)


@api
def hann_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that falls to zero."""
    return _raised_cosine(window_length, periodic, dtype, 0.5)


@api
def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that falls to 0.08."""
    return _raised_cosine(window_length, periodic, dtype, 0.54)


@api
def kaiser_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    positions, length = _positions(window_length, dtype)
    beta = building.cast(convert(beta, hint=length.dtype), length.dtype)
    offsets = ops.DivNoNan(2 * positions - (length - 1), length - 1)
    height = beta * ops.Sqrt(1 - offsets * offsets)
    return ops.Exp(abs(height) - abs(beta)) * ops.BesselI0e(height) / ops.BesselI0e(beta)


@api
def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A window for `mdct`, from the running sums of Kaiser's."""
    totals = ops.Cumsum(kaiser_window(window_length // 2 + 1, beta, dtype), 0)
    rising = ops.Sqrt(totals[:-1] / totals[-1])
    return ops.ConcatV2([rising, rising[::-1]], 0)


@api
def vorbis_window(
    window_length: Any, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """The window for `mdct` that the Vorbis codec uses."""
    positions, length = _positions(window_length, dtype)
    return ops.Sin(math.pi / 2 * ops.Square(ops.Sin(math.pi * (positions + 0.5) / length)))
