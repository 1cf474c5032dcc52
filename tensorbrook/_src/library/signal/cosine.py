"""Discrete cosine transforms, through real Fourier transforms."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.signal.fourier import irfft, rfft
from tensorbrook._src.ops import building
from tensorbrook._src.ops.decompositions import complex_type
from tensorbrook._src.ops.fourier import resized

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}


def _half_sample_shift(length: Any, dtype: DType) -> Tensor:
    """The factors that advance a signal of twice this length by half a sample."""
    steps = ops.Cast(ops.Range(0, length, 1), DstT=dtype)
    angles = steps * (math.pi / 2) / ops.Cast(length, DstT=dtype)
    return ops.Complex(ops.Cos(angles), ops.Sin(angles), Tout=complex_type(dtype))


def _orthonormal_weights(length: Any, first: float, dtype: DType) -> Tensor:
    """The roots of `first / length` and then of `0.5 / length`."""
    numerators = ops.OneHot(0, length, convert(first, dtype), convert(0.5, dtype))
    return ops.Sqrt(numerators / ops.Cast(length, DstT=dtype))


def _type_2(x: Tensor, length: Any) -> Tensor:
    spectrum = rfft(x, [2 * length])[..., :length] * ops.Conj(_half_sample_shift(length, x.dtype))
    return 2 * ops.Real(spectrum, Tout=x.dtype)


def _type_3(x: Tensor, length: Any) -> Tensor:
    shift = _half_sample_shift(length, x.dtype)
    signal = irfft(ops.Cast(x, DstT=shift.dtype) * shift, [2 * length])
    return signal[..., :length] * ops.Cast(2 * length, DstT=x.dtype)


def _check_arguments(kind: int, n: int | None, axis: int, norm: str | None) -> None:
    if axis != -1:
        raise NotImplementedError(f"`axis` must be -1, not {axis}.")
    if n is not None and n < 1:
        raise ValueError(f"`n` must be a positive integer or None, not {n}.")
    if kind not in _INVERSE_TYPES:
        raise ValueError(f"`type` must be 1, 2, 3 or 4, not {kind}.")
    if norm not in (None, "ortho") or (norm and kind == 1):
        raise ValueError(f"`norm` must be None or, except for type 1, 'ortho'. Got {norm!r}.")


@api
def dct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The cosine transform of type 1 to 4 over the last axis, first cut or padded to `n`."""
    _check_arguments(type, n, axis, norm)
    x = convert(input) if n is None else resized(convert(input), -1, int(n))
    length = building.extent(x, -1)
    if type == 1:
        if isinstance(length, int) and length < 2:
            raise ValueError(f"A type 1 transform needs at least two points, but got {length}.")
        return ops.Real(rfft(ops.ConcatV2([x, x[..., -2:0:-1]], -1)), Tout=x.dtype)
    if type == 3:
        return _type_3(x * _orthonormal_weights(length, 1, x.dtype) if norm else x, length)
    result = _type_2(x, length) if type == 2 else _type_2(x, 2 * length)[..., 1::2]
    first = 0.25 if type == 2 else 0.5
    return result * _orthonormal_weights(length, first, x.dtype) if norm else result


@api
def idct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `dct`: exactly with `norm="ortho"`, and otherwise up to a constant factor."""
    _check_arguments(type, n, axis, norm)
    return dct(input, _INVERSE_TYPES[type], n, axis, norm)
