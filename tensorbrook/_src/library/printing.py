"""Printing and formatting tensors when their values exist, also from a graph."""

from __future__ import annotations

import logging
import pprint
import sys
from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.inspection import is_tensor
from tensorbrook._src.library.strings.elementwise import format
from tensorbrook._src.ops.printing import FILE_PREFIX, LOGGER_NAME

# Stands for a tensor in a template. It is a private-use character, which text does not hold.
_MARK = "\uf8fe"
_LOG_STREAMS = {"info": "log(info)", "warning": "log(warning)", "error": "log(error)"}


class _Text(str):
    """Text that `pprint` does not quote."""

    __repr__ = str.__str__


def _template(value: Any, found: list[Any]) -> Any:
    """What to show for a leaf: for each tensor, its place in `found` between two marks."""
    if isinstance(value, SparseTensor):
        parts = {"indices": value.indices, "values": value.values, "shape": value.dense_shape}
        fields = ", ".join(f"{name}={_template(part, found)}" for name, part in parts.items())
        return _Text(f"SparseTensor({fields})")
    if not is_tensor(value):
        return value
    found.append(convert(value) if is_tensor_like(value) else value)
    return _Text(f"{_MARK}{len(found) - 1}{_MARK}")


def _in_order_shown(text: str, tensors: list[Any]) -> tuple[str, list[Any]]:
    """A template with one mark for each tensor, and the tensors in the order of those marks."""
    pieces = text.split(_MARK)
    return _MARK.join(pieces[::2]), [tensors[int(position)] for position in pieces[1::2]]


def _stream_name(stream: Any) -> str:
    if stream in (sys.stdout, sys.__stdout__):
        return "stdout"
    if stream in (sys.stderr, sys.__stderr__):
        return "stderr"
    if isinstance(stream, str) and stream.startswith(FILE_PREFIX):
        return stream
    if callable(stream) and getattr(stream, "__name__", None) in _LOG_STREAMS:
        return _LOG_STREAMS[stream.__name__]
    raise ValueError(
        f"Cannot print to {stream!r}. Use sys.stdout, sys.stderr, '{FILE_PREFIX}PATH', or the "
        "info, warning or error method of tf.get_logger()."
    )


@api
def print(*inputs: Any, **kwargs: Any) -> None:
    """Prints tensors, Python values and structures of them; in a graph, each time that it runs.

    It takes the keywords `output_stream` (sys.stderr), `summarize` (3 entries from each end of an
    axis; -1 for all), `sep`, `end` and `name`.
    """
    stream = _stream_name(kwargs.pop("output_stream", sys.stderr))
    summarize, sep = kwargs.pop("summarize", 3), kwargs.pop("sep", " ")
    end = kwargs.pop("end", "\n")
    if unknown := kwargs.keys() - {"name"}:
        raise ValueError(f"tf.print has no keyword {', '.join(sorted(unknown))}.")
    found: list[Any] = []
    pieces = []
    for value in inputs:
        shown = nest.map_structure(lambda leaf: _template(leaf, found), value)
        pieces.append(shown if isinstance(shown, str) else pprint.pformat(shown))
    template, tensors = _in_order_shown(sep.join(pieces), found)
    summarize = -1 if summarize is None else summarize
    first = tensors[0] if template == _MARK else None
    if isinstance(first, Tensor) and first.dtype is dtypes.string and rank_of(first) == 0:
        text = first
    else:
        text = format(template, tensors, _MARK, summarize)
    ops.PrintV2.many(text, output_stream=stream, end=end)


@api
def timestamp(name: str | None = None) -> Tensor:
    """The seconds since the epoch at the moment that the op runs."""
    return ops.Timestamp()


def get_logger() -> logging.Logger:
    """The logger that TensorFlow programs configure, with a handler if logging has none."""
    logger = logging.getLogger(LOGGER_NAME)
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger
