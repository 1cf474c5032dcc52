"""The text helpers and type groups of tf.compat."""

from __future__ import annotations

import codecs
import numbers
import os
from typing import Any

import numpy as np

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def as_bytes(bytes_or_text: str | bytes | bytearray, encoding: str = "utf-8") -> bytes:
    """Encodes text, and leaves bytes as they are."""
    codecs.lookup(encoding)
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes(bytes_or_text)
    raise TypeError(f"Expected bytes or text, but got {bytes_or_text!r}.")


def as_text(bytes_or_text: str | bytes, encoding: str = "utf-8") -> str:
    """Decodes bytes, and leaves text as it is."""
    codecs.lookup(encoding)
    if isinstance(bytes_or_text, bytes):
        return bytes_or_text.decode(encoding)
    if isinstance(bytes_or_text, str):
        return bytes_or_text
    raise TypeError(f"Expected bytes or text, but got {bytes_or_text!r}.")


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Decodes bytes, and gives the `str` of anything else."""
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """The text of a path object. Anything else stays as it is."""
    return as_str_any(os.fspath(path)) if isinstance(path, os.PathLike) else path
