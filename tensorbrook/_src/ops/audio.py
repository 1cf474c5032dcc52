"""The ops that speech models use to go from WAV data to features."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterator

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules

# The mel scale is MEL_FACTOR * log(1 + hertz / MEL_CORNER).
MEL_FACTOR, MEL_CORNER = 1127.0, 700.0
_SMALLEST_MEL_ENERGY = 1e-12
_FULL_SCALE = 2**15
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# What ffmpeg, SoX and arecord put for the length when they cannot go back to fill it in.
_OPEN_LENGTHS = (0xFFFFFFFF, 0x7FFFF000, 0x7FFFFFFF, 0x80000000)
# The encoding, channels, sample rate, bytes a second, bytes a frame and bits a sample.
_WAV_FORMAT = struct.Struct("<HHIIHH")
_CHUNK_HEADER = struct.Struct("<4sI")


def enclosing_power_of_two(length: int) -> int:
    return 1 << (length - 1).bit_length()


def _frame_count(samples: int, window_size: int, stride: int) -> int:
    return max((samples - window_size) // stride + 1, 0)


def _spectrogram_shape(audio: Fact, *, window_size: int, stride: int) -> Shape:
    samples, channels = rules.with_rank(audio, 2, "input")
    if window_size < 2 or stride < 1:
        raise ValueError(f"Need window_size > 1 and stride > 0, but got {window_size} and {stride}")
    frames = None if samples is None else _frame_count(samples, window_size, stride)
    return channels, frames, enclosing_power_of_two(window_size) // 2 + 1


def _spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Array:
    length = enclosing_power_of_two(window_size)
    if len(audio) < window_size:
        return np.zeros((audio.shape[1], 0, length // 2 + 1), np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(audio.T, window_size, 1)[:, ::stride]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(window_size + 1)[:-1], length))
    return (np.square(magnitudes) if magnitude_squared else magnitudes).astype(np.float32)


define(
    "AudioSpectrogram",
    "input: float32 -> spectrogram: float32",
    "window_size: int; stride: int; magnitude_squared: bool = False",
    shape=_spectrogram_shape,
    kernel=_spectrogram,
)


def _mfcc_shape(
    spectrogram: Fact,
    sample_rate: Fact,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Shape:
    channels, frames, bins = rules.with_rank(spectrogram, 3, "spectrogram")
    rules.with_rank(sample_rate, 0, "sample_rate")
    if not 0 <= lower_frequency_limit < upper_frequency_limit:
        raise ValueError(
            f"Need 0 <= lower_frequency_limit < upper_frequency_limit, but they are "
            f"{lower_frequency_limit} and {upper_frequency_limit}"
        )
    if not 0 < dct_coefficient_count <= filterbank_channel_count:
        raise ValueError(
            f"Need 0 < dct_coefficient_count <= filterbank_channel_count, but they are "
            f"{dct_coefficient_count} and {filterbank_channel_count}"
        )
    if bins is not None and bins < 2:
        raise ValueError(f"`spectrogram` must have at least 2 frequency bins, but has {bins}")
    return channels, frames, dct_coefficient_count


@functools.lru_cache(maxsize=8)
def _mel_filters(bins: int, sample_rate: int, low: float, high: float, count: int) -> Array:
    """Triangular weights from each frequency bin to each of `count` bands."""
    bin_width = sample_rate / 2 / (bins - 1)
    first, last = int(1.5 + low / bin_width), int(high / bin_width)
    positions = np.arange(bins)[:, None]
    start, stop = np.log1p(np.array([low, high]) / MEL_CORNER)
    places = (np.log1p(positions * bin_width / MEL_CORNER) - start) / (stop - start) * (count + 1)
    weights = np.maximum(1 - np.abs(places - np.arange(1, count + 1)), 0)
    return np.where((positions >= first) & (positions <= last), weights, 0)


def _mfcc(
    spectrogram: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Array:
    if sample_rate <= 0:
        raise ValueError(f"`sample_rate` must be positive, but is {sample_rate}")
    bands, limits = filterbank_channel_count, (lower_frequency_limit, upper_frequency_limit)
    filters = _mel_filters(spectrogram.shape[-1], int(sample_rate), *limits, bands)
    energies = np.maximum(np.sqrt(spectrogram, dtype=np.float64) @ filters, _SMALLEST_MEL_ENERGY)
    angles = np.outer(np.arange(bands) + 0.5, np.arange(dct_coefficient_count)) * math.pi / bands
    return np.asarray(np.log(energies) @ np.cos(angles) * math.sqrt(2 / bands), np.float32)


define(
    "Mfcc",
    "spectrogram: float32, sample_rate: int32 -> output: float32",
    "upper_frequency_limit: float = 4000; lower_frequency_limit: float = 20; "
    "filterbank_channel_count: int = 40; dct_coefficient_count: int = 13",
    shape=_mfcc_shape,
    kernel=_mfcc,
)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The names and contents of a WAV file's parts."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise ValueError(f"This is not WAV data: it starts with {data[:12]!r}")
    position = 12
    while position + _CHUNK_HEADER.size <= len(data):
        name, size = _CHUNK_HEADER.unpack_from(data, position)
        position += _CHUNK_HEADER.size
        if size > len(data) - position and size not in _OPEN_LENGTHS:
            raise ValueError(f"The WAV data ends inside its {name!r} chunk of {size} bytes")
        yield name, data[position : position + size]
        position += size + size % 2


def _levels(contents: bytes, encoding: int, bits: int) -> Array:
    """Samples as numbers from -1 to 1."""
    width = bits // 8
    if encoding == _FLOAT and bits in (32, 64):
        return np.frombuffer(contents, f"<f{width}", len(contents) // width).astype(np.float32)
    if encoding != _PCM or bits not in (8, 16, 24, 32):
        raise ValueError(
            f"Only PCM and floating-point WAV data can be read, but this has format {encoding} "
            f"and {bits} bits"
        )
    if bits == 16:
        return np.frombuffer(contents, "<i2", len(contents) // width).astype(np.float32) / 2**15
    # Each sample becomes the high bytes of an int32. Those of one byte are unsigned.
    words = np.zeros((len(contents) // width, 4), np.uint8)
    words[:, -width:] = np.frombuffer(contents, np.uint8, len(words) * width).reshape(-1, width)
    if bits == 8:
        words[:, -1] ^= 0x80
    return words.view("<i4").ravel().astype(np.float32) / 2**31


def _read_wav(data: bytes) -> tuple[Array, int]:
    header = b""
    for name, contents in _chunks(data):
        if name == b"fmt ":
            header = contents
        elif name == b"data" and len(header) >= _WAV_FORMAT.size:
            encoding, channels, rate, _, _, bits = _WAV_FORMAT.unpack_from(header)
            if not channels:
                raise ValueError("The WAV data has no channels")
            if encoding == _EXTENSIBLE:
                encoding = int.from_bytes(header[24:26], "little")
            levels = _levels(contents, encoding, bits)
            return levels[: len(levels) // channels * channels].reshape(-1, channels), rate
    raise ValueError("The WAV data lacks a format chunk followed by a data chunk")


def _decode_wav_shape(
    contents: Fact, *, desired_channels: int, desired_samples: int
) -> list[Shape]:
    rules.with_rank(contents, 0, "contents")
    if min(desired_samples, desired_channels) < -1:
        raise ValueError(f"Cannot decode {desired_samples} samples of {desired_channels} channels")
    return [tuple(None if n == -1 else n for n in (desired_samples, desired_channels)), ()]


def _decode_wav(contents: Array, *, desired_channels: int, desired_samples: int) -> list[Array]:
    samples, rate = _read_wav(contents.item())
    if desired_channels >= 0:
        samples = samples.take(np.arange(desired_channels), axis=1, mode="clip")
    if desired_samples >= 0:
        samples = samples[:desired_samples]
        samples = np.pad(samples, [(0, desired_samples - len(samples)), (0, 0)])
    return [samples, np.array(rate, np.int32)]


define(
    "DecodeWav",
    "contents: string -> audio: float32, sample_rate: int32",
    "desired_channels: int = -1; desired_samples: int = -1",
    shape=_decode_wav_shape,
    kernel=_decode_wav,
)


def _encode_wav_shape(audio: Fact, sample_rate: Fact) -> Shape:
    rules.with_rank(audio, 2, "audio")
    return rules.with_rank(sample_rate, 0, "sample_rate")


def encode_wav(audio: Array, sample_rate: Array) -> Array:
    channels, rate = audio.shape[1], int(sample_rate)
    if not 0 < channels < 2**15 or not 0 < 2 * channels * rate < 2**32 or audio.size >= 2**31 - 18:
        raise ValueError(f"WAV cannot hold audio of shape {list(audio.shape)} at {rate} Hz")
    scaled = audio.astype(np.float64) * _FULL_SCALE
    rounded = np.clip(np.trunc(scaled + np.copysign(0.5, scaled)), -_FULL_SCALE, _FULL_SCALE - 1)

    def chunk(name: bytes, contents: bytes) -> bytes:
        return _CHUNK_HEADER.pack(name, len(contents)) + contents

    header = _WAV_FORMAT.pack(_PCM, channels, rate, 2 * channels * rate, 2 * channels, 16)
    body = chunk(b"fmt ", header) + chunk(b"data", rounded.astype("<i2").tobytes())
    return np.array(chunk(b"RIFF", b"WAVE" + body), object)


define(
    "EncodeWav",
    "audio: float32, sample_rate: int32 -> contents: string",
    shape=_encode_wav_shape,
    kernel=encode_wav,
)
