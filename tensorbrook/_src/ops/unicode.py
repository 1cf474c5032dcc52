"""Ops between encoded strings and code points."""

from __future__ import annotations

import codecs
import itertools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape, element_count
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import (
    define_string_op,
    flatten_rows,
    map_items,
    rows_of,
    vector,
)
from tensorbrook._src.ops.unicode_scripts import script_of

_ERRORS = "errors: 'strict' | 'replace' | 'ignore' = 'replace'"
_REPLACEMENT = "replacement_char: int = 65533"
_DECODING = f"{_ERRORS}; {_REPLACEMENT}; replace_control_characters: bool = False"
_OUTPUT_ENCODING = "output_encoding: 'UTF-8' | 'UTF-16-BE' | 'UTF-32-BE'"
_SPLITS = "Tsplits: int32 | int64 = int64"
_LAST_CONTROL_CHARACTER = 0x1F
_WINDOW = 1024  # Bytes.


def _is_character(code_point: int) -> bool:
    return 0 <= code_point <= sys.maxunicode and not 0xD800 <= code_point <= 0xDFFF


def _check_replacement(replacement_char: int) -> None:
    if not 0 <= replacement_char <= sys.maxunicode:
        raise ValueError(f"`replacement_char` is {replacement_char}, which is no code point")


def _check_decoding(input_encoding: str, replacement_char: int) -> None:
    _check_replacement(replacement_char)
    try:
        b"a".decode(input_encoding, "ignore")
    except LookupError:
        raise ValueError(f"`input_encoding` is {input_encoding!r}, which is unknown") from None


def _without_byte_order_mark(text: bytes, encoding: str) -> tuple[str, int]:
    """A codec of fixed byte order, big-endian by default, and the length of the mark to skip."""
    codec = codecs.lookup(encoding).name
    if codec not in ("utf-16", "utf-32"):
        return codec, 0
    for ordered in (f"{codec}-le", f"{codec}-be"):
        if text.startswith(mark := "\ufeff".encode(ordered)):
            return ordered, len(mark)
    return f"{codec}-be", 0


def _characters(text: bytes, encoding: str) -> Iterator[tuple[int | None, int]]:
    """Each code point, or None for a malformed sequence, with the offset at which it ends."""
    codec, position = _without_byte_order_mark(text, encoding)
    while position < len(text):
        # An error holds a copy of what was being decoded, so that is never much.
        window = text[position : position + _WINDOW]
        try:
            valid, malformed = str(window, codec), 0
        except UnicodeDecodeError as error:
            valid, malformed = str(window[: error.start], codec), error.end - error.start
            if error.start > _WINDOW // 2:  # The window may have cut a character in two.
                malformed = 0
        for character in valid:
            position += len(character.encode(codec))
            yield ord(character), position
        if malformed:
            position += malformed
            yield None, position
        elif not valid:  # A mark that stands for no character.
            position += len(window)


class _Decoder(NamedTuple):
    encoding: str
    errors: str
    replacement: int
    replaces_controls: bool

    def decode(self, text: bytes) -> tuple[list[int], list[int]]:
        """The code points of a string, and the offset at which each starts."""
        code_points, starts, start = [], [], 0
        for code_point, end in _characters(text, self.encoding):
            if code_point is None and self.errors == "strict":
                raise ValueError(
                    f"The string {text!r} is not valid {self.encoding} at byte {start}"
                )
            if code_point is None or (
                self.replaces_controls and code_point <= _LAST_CONTROL_CHARACTER
            ):
                code_point = None if self.errors == "ignore" else self.replacement
            if code_point is not None:
                code_points.append(code_point)
                starts.append(start)
            start = end
        return code_points, starts


def _define_decode(name: str, outputs: list[str]) -> None:
    def shape(x: Fact, *, input_encoding: str, replacement_char: int) -> list[Shape]:
        _check_decoding(input_encoding, replacement_char)
        count = element_count(x.shape)
        return [(None if count is None else count + 1,), *[(None,)] * (len(outputs) - 1)]

    def kernel(
        x: Array,
        *,
        input_encoding: str,
        errors: str,
        replacement_char: int,
        replace_control_characters: bool,
        Tsplits: DType,
    ) -> list[Array]:
        decoder = _Decoder(input_encoding, errors, replacement_char, replace_control_characters)
        rows = [decoder.decode(text) for text in x.ravel().tolist()]
        code_points, splits = flatten_rows([row for row, _ in rows], np.int32)
        starts = vector(itertools.chain.from_iterable(row for _, row in rows), np.int64)
        return [splits.astype(Tsplits.numpy), code_points, starts][: len(outputs)]

    arguments = f"input: string -> {', '.join(outputs)}"
    attributes = f"input_encoding: string; {_DECODING}; {_SPLITS}"
    define_string_op(name, arguments, attributes, shape=shape, kernel=kernel)


_DECODED = ["row_splits: Tsplits", "char_values: int32"]
_define_decode("UnicodeDecode", _DECODED)
_define_decode("UnicodeDecodeWithOffsets", [*_DECODED, "char_to_byte_starts: int64"])


def _encode_row(code_points: list[int], encoding: str, errors: str, replacement: int) -> bytes:
    characters = []
    for code_point in code_points:
        if _is_character(code_point):
            characters.append(chr(code_point))
        elif errors == "strict":
            raise ValueError(f"{code_point} is not the code point of a character")
        elif errors == "replace":
            characters.append(chr(replacement))
    return "".join(characters).encode(encoding)


def _encode_shape(values: Fact, splits: Fact, *, replacement_char: int) -> Shape:
    _check_replacement(replacement_char)
    rules.with_rank(values, 1, "input_values")
    (count,) = rules.with_rank(splits, 1, "input_splits")
    if count == 0:
        raise ValueError("`input_splits` is empty, but must start with 0")
    return (count and count - 1,)


def _encode(
    values: Array, splits: Array, *, errors: str, output_encoding: str, replacement_char: int
) -> Array:
    rows = rows_of(values, splits)
    return vector(_encode_row(row, output_encoding, errors, replacement_char) for row in rows)


define_string_op(
    "UnicodeEncode",
    "input_values: int32, input_splits: Tsplits -> output: string",
    f"{_ERRORS}; {_OUTPUT_ENCODING}; {_REPLACEMENT}; {_SPLITS}",
    shape=_encode_shape,
    kernel=_encode,
)


def _transcode_shape(x: Fact, *, input_encoding: str, replacement_char: int) -> Shape:
    _check_decoding(input_encoding, replacement_char)
    return x.shape


def _transcode(
    x: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Array:
    decoder = _Decoder(input_encoding, errors, replacement_char, replace_control_characters)
    return map_items(
        lambda text: _encode_row(
            decoder.decode(text)[0], output_encoding, errors, replacement_char
        ),
        x,
    )


define_string_op(
    "UnicodeTranscode",
    "input: string -> output: string",
    f"input_encoding: string; {_OUTPUT_ENCODING}; {_DECODING}",
    shape=_transcode_shape,
    kernel=_transcode,
)


def _script(code_points: Array) -> Any:
    distinct, places = np.unique(code_points, return_inverse=True)
    return map_items(script_of, distinct, dtype=np.int32)[places].reshape(code_points.shape)


define_string_op(
    "UnicodeScript", "input: int32 -> output: int32", shape=rules.same_shape, kernel=_script
)
