"""Reading and writing WAV data."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.signal.wav import (
        decode_wav as decode_wav,
        encode_wav as encode_wav,
    )

__getattr__, __dir__ = lazy_exports(__name__)
