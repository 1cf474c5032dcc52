"""The mel scale, and cepstral coefficients."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.signal.cosine import dct
from tensorbrook._src.library.signal.framing import scalar_index
from tensorbrook._src.ops import building, matrices
from tensorbrook._src.ops.audio import MEL_CORNER, MEL_FACTOR


def _mels(hertz: Tensor) -> Tensor:
    return MEL_FACTOR * ops.Log(1 + hertz / MEL_CORNER)


def _evenly_spaced(start: Tensor, stop: Tensor, count: Any) -> Tensor:
    steps = ops.Cast(ops.Range(0, count, 1), DstT=stop.dtype)
    return steps * ops.DivNoNan(stop - start, ops.Cast(count - 1, DstT=stop.dtype)) + start


@api
def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The matrix that takes a spectrogram's bins to triangular bands, evenly spaced in mels."""
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"`dtype` must be a floating-point type, not {dtype.name}.")
    bands = scalar_index(num_mel_bins, "num_mel_bins", 1)
    low, high = convert(lower_edge_hertz, dtype), convert(upper_edge_hertz, dtype)
    nyquist = building.cast(convert(sample_rate, hint=dtype), dtype) / 2
    in_order = static_value((low >= 0) & (low < high) & (high <= nyquist))
    if in_order is not None and not in_order:
        raise ValueError(
            "Need 0 <= lower_edge_hertz < upper_edge_hertz <= sample_rate / 2, but they are "
            f"{lower_edge_hertz}, {upper_edge_hertz} and {sample_rate} / 2."
        )
    bins = scalar_index(num_spectrogram_bins, "num_spectrogram_bins", 1)
    mels = matrices.as_columns(_mels(_evenly_spaced(ops.ZerosLike(nyquist), nyquist, bins)))
    edges = _evenly_spaced(_mels(low), _mels(high), bands + 2)
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    rising, falling = (mels - left) / (peak - left), (right - mels) / (right - peak)
    return ops.Maximum(0, ops.Minimum(rising, falling))


@api
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    """Mel-frequency cepstral coefficients, scaled as the HTK toolkit scales them."""
    x = convert(log_mel_spectrograms)
    bands = scalar_index(building.extent(x, -1), "the number of mel bins", 1)
    return dct(x) * ops.Rsqrt(ops.Cast(2 * bands, DstT=x.dtype))
