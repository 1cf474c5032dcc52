"""Messages to and from their binary and text forms."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats.damage import lfs_advice

# Protobuf's own limits, in every implementation of it.
MAX_NESTING = 100
MAX_BYTES = 2**31 - 1


def _damaged(kind: Any, name: str, reason: object) -> errors.DataLossError:
    message = f"{name} is damaged, or is not a {kind.DESCRIPTOR.name}: {str(reason)[:300]}"
    return errors.DataLossError(None, None, message + lfs_advice(name))


def parse_binary(kind: Any, data: bytes, name: str) -> Any:
    """A message of class `kind`. `name` says in errors where the data came from."""
    from google.protobuf.message import DecodeError

    if len(data) > MAX_BYTES:
        raise _damaged(kind, name, f"it has {len(data)} bytes, and the limit is {MAX_BYTES}")
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        reason = f"it is cut short, malformed, or nested more than {MAX_NESTING} levels deep"
        raise _damaged(kind, name, reason) from None


def parse_input(kind: Any, data: bytes) -> Any:
    """A message that an op was given. A bad one is a wrong argument, and not a damaged file."""
    try:
        return parse_binary(kind, data, "An input")
    except errors.DataLossError as error:
        raise ValueError(error.message) from None


def parse_text(kind: Any, text: str | bytes, name: str) -> Any:
    """A message of class `kind` from its text form, in UTF-8 with or without a byte order mark."""
    from google.protobuf import text_format
    from google.protobuf.message import EncodeError

    try:
        text = text.decode() if isinstance(text, bytes) else text
        data = text_format.Parse(text.removeprefix("\ufeff"), kind()).SerializeToString()
    except (text_format.ParseError, ValueError) as error:
        raise _damaged(kind, name, error) from None
    except (RecursionError, EncodeError):
        raise _damaged(kind, name, f"it is nested more than {MAX_NESTING} levels deep") from None
    # The binary parser is the one that holds the limit on nesting.
    return parse_binary(kind, data, name)


def to_text(message: Any) -> str:
    from google.protobuf import text_format

    return str(text_format.MessageToString(message))


def adopt(kind: Any, message: Any) -> Any:
    """The message as an instance of our class `kind`, even if TensorFlow's classes made it."""
    if isinstance(message, kind):
        return message
    name = getattr(getattr(message, "DESCRIPTOR", None), "full_name", None)
    if name != kind.DESCRIPTOR.full_name:
        raise TypeError(f"Expected a {kind.DESCRIPTOR.name}, not {type(message).__name__}.")
    return kind.FromString(message.SerializeToString())
