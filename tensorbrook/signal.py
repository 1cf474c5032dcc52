"""Fourier transforms and audio features."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.signal.cosine import dct as dct, idct as idct
    from tensorbrook._src.library.signal.fourier import (
        fft as fft,
        fft2d as fft2d,
        fft3d as fft3d,
        fftnd as fftnd,
        fftshift as fftshift,
        ifft as ifft,
        ifft2d as ifft2d,
        ifft3d as ifft3d,
        ifftnd as ifftnd,
        ifftshift as ifftshift,
        irfft as irfft,
        irfft2d as irfft2d,
        irfft3d as irfft3d,
        irfftnd as irfftnd,
        rfft as rfft,
        rfft2d as rfft2d,
        rfft3d as rfft3d,
        rfftnd as rfftnd,
    )
    from tensorbrook._src.library.signal.framing import (
        frame as frame,
        overlap_and_add as overlap_and_add,
    )
    from tensorbrook._src.library.signal.mel import (
        linear_to_mel_weight_matrix as linear_to_mel_weight_matrix,
        mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms,
    )
    from tensorbrook._src.library.signal.spectra import (
        inverse_mdct as inverse_mdct,
        inverse_stft as inverse_stft,
        inverse_stft_window_fn as inverse_stft_window_fn,
        mdct as mdct,
        stft as stft,
    )
    from tensorbrook._src.library.signal.windows import (
        hamming_window as hamming_window,
        hann_window as hann_window,
        kaiser_bessel_derived_window as kaiser_bessel_derived_window,
        kaiser_window as kaiser_window,
        vorbis_window as vorbis_window,
    )

__getattr__, __dir__ = lazy_exports(__name__)
