"""Reading WAV data, and writing it as 16-bit PCM."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


@api
def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """Samples in [-1, 1), a column for each channel, and the sample rate."""
    sizes = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return DecodeWav(*ops.DecodeWav.many(contents, **sizes))


@api
def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    """The bytes of a WAV file for samples in [-1, 1], a column for each channel."""
    return ops.EncodeWav(audio, sample_rate)
