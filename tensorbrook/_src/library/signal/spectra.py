"""Short-time Fourier and modified cosine transforms, and their inverses."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.signal.cosine import dct
from tensorbrook._src.library.signal.fourier import irfft, rfft
from tensorbrook._src.library.signal.framing import frame, overlap_and_add, scalar_index
from tensorbrook._src.library.signal.windows import hann_window, vorbis_window
from tensorbrook._src.ops import building
from tensorbrook._src.ops.audio import enclosing_power_of_two
from tensorbrook._src.ops.fourier import resized

Window = Callable[..., Any]


def _fft_length(given: Any, frame_length: Any) -> Any:
    if given is not None:
        return building.index_value(given)
    if isinstance(frame_length, int):
        return enclosing_power_of_two(frame_length)
    powers = 2 ** np.arange(31, dtype=np.int32)
    return ops.Min(ops.SelectV2(frame_length <= powers, powers, powers[-1]), 0)


def _windowed(frames: Tensor, window_fn: Window | None, length: Any) -> Tensor:
    return frames if window_fn is None else frames * window_fn(convert(length), dtype=frames.dtype)


@api
def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The spectrum of each windowed frame. `fft_length` defaults to the next power of two."""
    length = scalar_index(frame_length, "frame_length")
    frames = _windowed(frame(signals, length, frame_step, pad_end), window_fn, length)
    return rfft(frames, [_fft_length(fft_length, length)])


@api
def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """Windows and adds the frames with these spectra. See `inverse_stft_window_fn`."""
    length = scalar_index(frame_length, "frame_length")
    frames = resized(irfft(stfts, [_fft_length(fft_length, length)]), -1, length)
    return overlap_and_add(_windowed(frames, window_fn, length), frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Window = hann_window, name: str | None = None
) -> Window:
    """The window function with which `inverse_stft` undoes an `stft` that used the given one."""

    def inverse_window(frame_length: Any, dtype: Any) -> Tensor:
        window = convert(forward_window_fn(frame_length, dtype=dtype))
        step = scalar_index(frame_step, "frame_step", 1)
        phases = ops.Range(0, scalar_index(frame_length, "frame_length"), 1) % step
        energies = ops.UnsortedSegmentSum(ops.Square(window), phases, step)
        return window / ops.GatherV2(energies, phases, 0)

    return inverse_window


def _lapped(frames: Tensor, window_fn: Window | None, length: Any) -> Tensor:
    return frames * math.sqrt(0.5) if window_fn is None else _windowed(frames, window_fn, length)


@api
def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: Window | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The modified cosine transform of frames that overlap by half."""
    length = scalar_index(frame_length, "frame_length")
    if isinstance(length, int) and length % 4:
        raise ValueError(f"`frame_length` must be a multiple of 4, but is {length}.")
    frames = _lapped(frame(signals, length, length // 2, pad_end), window_fn, length)
    a, b, c, d = ops.Split.many(-1, frames, num_split=4)
    return dct(ops.ConcatV2([-c[..., ::-1] - d, a - b[..., ::-1]], -1), 4, norm=norm)


@api
def inverse_mdct(
    mdcts: Any,
    window_fn: Window | None = vorbis_window,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Undoes `mdct`, except in the first and last half frame."""
    folded = dct(mdcts, 4, norm=norm)
    step = building.extent(folded, -1)
    if norm is None:
        folded /= ops.Cast(2 * step, DstT=folded.dtype)
    first, second = ops.Split.many(-1, folded, num_split=2)
    frames = ops.ConcatV2([second, -folded[..., ::-1], -first], -1)
    return overlap_and_add(_lapped(frames, window_fn, 2 * step), step)
