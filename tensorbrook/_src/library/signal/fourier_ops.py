"""The N-dimensional Fourier ops as `tf` itself has them: with no defaults and no padding."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def fftnd(input: Any, fft_length: Any, axes: Any, name: str | None = None) -> Tensor:
    """The discrete Fourier transform over `axes`."""
    return ops.FFTND(input, fft_length, axes)


@api
def ifftnd(input: Any, fft_length: Any, axes: Any, name: str | None = None) -> Tensor:
    """The inverse discrete Fourier transform over `axes`."""
    return ops.IFFTND(input, fft_length, axes)


@api
def rfftnd(
    input: Any,
    fft_length: Any,
    axes: Any,
    Tcomplex: Any = dtypes.complex64,
    name: str | None = None,
) -> Tensor:
    """The non-negative frequencies of a real signal, over `axes`."""
    return ops.RFFTND(input, fft_length, axes, Tcomplex=Tcomplex)


@api
def irfftnd(
    input: Any, fft_length: Any, axes: Any, Treal: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """The real signal with these non-negative frequencies, over `axes`."""
    return ops.IRFFTND(input, fft_length, axes, Treal=Treal)
