"""Older names of the Fourier and cosine transforms."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook as v2

    dct = v2.signal.dct
    fft = v2.signal.fft
    fft2d = v2.signal.fft2d
    fft3d = v2.signal.fft3d
    idct = v2.signal.idct
    ifft = v2.signal.ifft
    ifft2d = v2.signal.ifft2d
    ifft3d = v2.signal.ifft3d
    irfft = v2.signal.irfft
    irfft2d = v2.signal.irfft2d
    irfft3d = v2.signal.irfft3d
    rfft = v2.signal.rfft
    rfft2d = v2.signal.rfft2d
    rfft3d = v2.signal.rfft3d

__getattr__, __dir__ = lazy_exports(__name__)
