"""Fourier transforms. Those that take an `fft_length` cut or pad their input to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.fourier import last_axes, transform


def _integers(values: Any, name: str) -> list[Any]:
    """A vector's elements: Python integers where they are known, else scalar tensors."""
    vector = convert(values, hint=dtypes.int32)
    (count,) = rules.with_rank(vector._fact, 1, name)
    if count is None:
        raise ValueError(f"The length of `{name}` must be known.")
    return [building.index_value(vector[position]) for position in range(count)]


def _spectrum(value: Any) -> Any:
    """A real NumPy array is taken as complex64, where a real tensor is refused."""
    is_real_array = isinstance(value, np.ndarray) and value.dtype.kind != "c"
    return convert(value, dtypes.complex64) if is_real_array else value


def _operand(kind: str, value: Any) -> Tensor:
    default = dtypes.float32 if kind == "RFFT" else dtypes.complex64
    x = convert(value, hint=None if hasattr(value, "dtype") else default)
    if x.dtype not in (default, dtypes.float64 if kind == "RFFT" else dtypes.complex128):
        wanted = "float32 or float64" if kind == "RFFT" else "complex64 or complex128"
        raise ValueError(f"{kind} requires {wanted} input, but got {x.dtype.name}.")
    return x


def _signal_lengths(kind: str, x: Tensor, axes: Sequence[int], fft_length: Any) -> list[Any]:
    rules.require_min_rank(x._fact, len(axes), "input_tensor")
    if fft_length is not None:
        vector = convert(fft_length, hint=dtypes.int32)
        vector.set_shape([len(axes)])
        return _integers(vector, "fft_length")
    lengths = [building.extent(x, axis) for axis in axes]
    if kind == "IRFFT":
        lengths[-1] = building.index_value(ops.Maximum(2 * (lengths[-1] - 1), 0))
    return lengths


def _over_last_axes(kind: str, rank: int, value: Any, fft_length: Any) -> Tensor:
    x, axes = _operand(kind, value), last_axes(rank)
    return transform(kind, x, axes, _signal_lengths(kind, x, axes, fft_length))


def _over_any_axes(kind: str, value: Any, fft_length: Any, axes: Any, norm: str | None) -> Tensor:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"`norm` must be 'backward', 'ortho' or 'forward', not {norm!r}.")
    x = _operand(kind, value)
    if axes is None:
        count = rank_of(x) if fft_length is None else len(_integers(fft_length, "fft_length"))
        if count is None:
            raise ValueError("For an input of unknown rank, give `axes` or `fft_length`.")
        axes = last_axes(count)
    axes = _integers(axes, "axes")
    if not all(isinstance(axis, int) for axis in axes):
        raise ValueError("`axes` must be constant.")
    lengths = _signal_lengths(kind, x, axes, fft_length)
    result = transform(kind, x, axes, lengths)
    if norm in (None, "backward"):
        return result
    size = building.cast(convert(math.prod(lengths)), result.dtype.real_dtype)
    scale = building.cast(ops.Sqrt(size) if norm == "ortho" else size, result.dtype)
    return result * scale if kind.startswith("I") else result / scale


@api
def fft(input: Any, name: str | None = None) -> Tensor:
    """The discrete Fourier transform over the last axis."""
    return ops.FFT(_spectrum(input))


@api
def fft2d(input: Any, name: str | None = None) -> Tensor:
    """The discrete Fourier transform over the last two axes."""
    return ops.FFT2D(_spectrum(input))


@api
def fft3d(input: Any, name: str | None = None) -> Tensor:
    """The discrete Fourier transform over the last three axes."""
    return ops.FFT3D(_spectrum(input))


@api
def fftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The discrete Fourier transform over any axes."""
    return _over_any_axes("FFT", input_tensor, fft_length, axes, norm)


@api
def ifft(input: Any, name: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform over the last axis."""
    return ops.IFFT(_spectrum(input))


@api
def ifft2d(input: Any, name: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform over the last two axes."""
    return ops.IFFT2D(_spectrum(input))


@api
def ifft3d(input: Any, name: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform over the last three axes."""
    return ops.IFFT3D(_spectrum(input))


@api
def ifftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse discrete Fourier transform over any axes."""
    return _over_any_axes("IFFT", input_tensor, fft_length, axes, norm)


@api
def rfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The non-negative frequencies of a real signal, over the last axis."""
    return _over_last_axes("RFFT", 1, input_tensor, fft_length)


@api
def rfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The non-negative frequencies of a real signal, over the last two axes."""
    return _over_last_axes("RFFT", 2, input_tensor, fft_length)


@api
def rfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The non-negative frequencies of a real signal, over the last three axes."""
    return _over_last_axes("RFFT", 3, input_tensor, fft_length)


@api
def rfftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The non-negative frequencies of a real signal, over any axes."""
    return _over_any_axes("RFFT", input_tensor, fft_length, axes, norm)


@api
def irfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The real signal with these non-negative frequencies, over the last axis."""
    return _over_last_axes("IRFFT", 1, input_tensor, fft_length)


@api
def irfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The real signal with these non-negative frequencies, over the last two axes."""
    return _over_last_axes("IRFFT", 2, input_tensor, fft_length)


@api
def irfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The real signal with these non-negative frequencies, over the last three axes."""
    return _over_last_axes("IRFFT", 3, input_tensor, fft_length)


@api
def irfftnd(
    input_tensor: Any,
    fft_length: Any = None,
    axes: Any = None,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The real signal with these non-negative frequencies, over any axes."""
    return _over_any_axes("IRFFT", input_tensor, fft_length, axes, norm)


def _rolled_by_half(value: Any, axes: Any, direction: int) -> Tensor:
    x = convert(value)
    axes = ops.Range(0, building.rank(x), 1) if axes is None else ops.Reshape(axes, [-1])
    lengths = ops.GatherV2(building.shape_of(x), axes % building.rank(x), 0)
    return ops.Roll(x, lengths // 2 * direction, axes)


@api
def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Moves the zero frequency to the middle of each of `axes`, which default to all."""
    return _rolled_by_half(x, axes, 1)


@api
def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Undoes `fftshift`."""
    return _rolled_by_half(x, axes, -1)
