"""Tensors as text, and the ops that print them."""

from __future__ import annotations

import logging
import os
import sys
import time
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Attrs, Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules

LOGGER_NAME = "tensorflow"
FILE_PREFIX = "file://"

_LOG_LEVELS = {
    "log(info)": logging.INFO,
    "log(warning)": logging.WARNING,
    "log(error)": logging.ERROR,
}
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | str.maketrans(
    {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "'": "\\'", "\\": "\\\\"}
)


def _decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _format_float(number: Any) -> str:
    """The short form if that reads back as the same number, else all significant digits."""
    kind, digits = (np.float64, (15, 17)) if number.itemsize == 8 else (np.float32, (6, 9))
    short, full = (f"{float(number):.{count}g}" for count in digits)
    return short if kind(short) == kind(number) else full


def format_element(item: Any) -> str:
    if isinstance(item, bytes):
        return f'"{_decode(item).translate(_ESCAPES)}"'
    if item.dtype.kind in "biu":
        return str(int(item))
    if item.dtype.kind == "c":
        return f"({_format_float(item.real)},{_format_float(item.imag)})"
    return _format_float(item)


def format_array(array: Any, summarize: int) -> str:
    """Nested brackets, with `summarize` entries from each end of every axis; all if it is -1."""
    if not isinstance(array, np.ndarray):
        return f"<{type(array).__name__}>"

    def render(part: Any, depth: int) -> str:
        if depth == array.ndim:
            return format_element(part)
        count = len(part)
        is_cut = 0 <= summarize < count / 2
        shown = (
            [*range(summarize), None, *range(count - summarize, count)] if is_cut else range(count)
        )
        below = array.ndim - depth - 1
        gap = "\n" * below + " " * (depth + 1 if below else 1)
        return f"[{gap.join('...' if i is None else render(part[i], depth + 1) for i in shown)}]"

    return render(array[()], 0) if array.size else "[]"


def _format_shape(inputs: list[Fact], *, template: str, placeholder: str) -> Shape:
    if not placeholder or template.count(placeholder) != len(inputs):
        raise ValueError(
            f"The template {template!r} must hold {placeholder!r} once for each of the "
            f"{len(inputs)} inputs"
        )
    return ()


def _format(inputs: list[Array], *, template: str, placeholder: str, summarize: int) -> Array:
    text, *pieces = template.split(placeholder)
    for array, piece in zip(inputs, pieces, strict=True):
        text += format_array(array, summarize) + piece
    return np.array(text.encode(errors="surrogateescape"), object)


define(
    "StringFormat",
    "inputs: T -> output: string",
    "T: list(type) >= 0; template: string = '%s'; placeholder: string = '%s'; summarize: int = 3",
    shape=_format_shape,
    kernel=_format,
    gradient=no_gradient,
)


def _print_shape(text: Fact, *, output_stream: str) -> list[Shape]:
    rules.with_rank(text, 0, "input")
    streams = ("stdout", "stderr", *_LOG_LEVELS)
    if output_stream not in streams and not output_stream.startswith(FILE_PREFIX):
        raise ValueError(
            f"`output_stream` is {output_stream!r}, but must be {FILE_PREFIX}PATH or one of "
            f"{', '.join(streams)}"
        )
    return []


def _print(text: Array, *, output_stream: str, end: str) -> None:
    if output_stream.startswith(FILE_PREFIX):
        try:
            with open(output_stream.removeprefix(FILE_PREFIX), "ab") as file:
                file.write(text.item() + end.encode())
        except OSError as error:
            raise errors.from_os_error(error) from error
        return
    line = text.item().decode(errors="backslashreplace")
    if output_stream in _LOG_LEVELS:
        logging.getLogger(LOGGER_NAME).log(_LOG_LEVELS[output_stream], "%s", line)
    else:
        print(line + end, end="", file=getattr(sys, output_stream), flush=True)


def _print_reach(attrs: Attrs) -> str | None:
    stream = os.fsdecode(attrs.get("output_stream", ""))
    return "files" if stream.startswith(FILE_PREFIX) else None


define(
    "PrintV2",
    "input: string ->",
    "output_stream: string = 'stderr'; end: string = '\\n'",
    shape=_print_shape,
    kernel=_print,
    reaches=_print_reach,
    gradient=no_gradient,
    effect=Effect.EXTERNAL,
)

define(
    "Timestamp",
    "-> ts: float64",
    shape=rules.scalar_shape,
    kernel=lambda: np.array(time.time()),
    gradient=no_gradient,
    effect=Effect.EXTERNAL,
)
