"""Ops that measure, change, cut and join strings."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import attribute_bytes, define_string_op, map_items, vector

_UNIT = "unit: 'BYTE' | 'UTF8_CHAR' = 'BYTE'"
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def _count_characters(text: bytes) -> int:
    return len(text.translate(None, _CONTINUATION_BYTES))


define_string_op(
    "StringLength",
    "input: string -> output: int32",
    _UNIT,
    shape=rules.same_shape,
    kernel=lambda x, *, unit: map_items(
        len if unit == "BYTE" else _count_characters, x, dtype=np.int32
    ),
)

define_string_op(
    "StringStrip",
    "input: string -> output: string",
    shape=rules.same_shape,
    kernel=lambda x: map_items(bytes.strip, x),
)


def _change_case_shape(x: Fact, *, encoding: str) -> Shape:
    if encoding not in ("", "utf-8"):
        raise ValueError(f"`encoding` must be 'utf-8', or '' for ASCII, but is {encoding!r}")
    return x.shape


def _changing_case(of_ascii: Callable[[bytes], bytes], of_text: Callable[[str], str]) -> Any:
    def of_utf8(text: bytes) -> bytes:
        return of_text(text.decode(errors="replace")).encode()

    return lambda x, *, encoding: map_items(of_utf8 if encoding else of_ascii, x)


for _name, _kernel in [
    ("StringLower", _changing_case(bytes.lower, str.lower)),
    ("StringUpper", _changing_case(bytes.upper, str.upper)),
]:
    define_string_op(
        _name,
        "input: string -> output: string",
        "encoding: string = ''",
        shape=_change_case_shape,
        kernel=_kernel,
    )


def _substr_shape(x: Fact, pos: Fact, length: Fact) -> Shape:
    if not shapes.compatible(pos.shape, length.shape):
        raise ValueError(
            f"`pos` and `len` must have one shape, but have {format_shape(pos.shape)} "
            f"and {format_shape(length.shape)}"
        )
    return rules.broadcast_shape(x, pos, length)


def _start_of(text: bytes, position: int, count: int) -> int:
    if not -count <= position <= count:
        raise ValueError(f"`pos` {position} is out of range for the string {text!r}")
    return position + count if position < 0 else position


def _cut_bytes(text: bytes, position: int, length: int) -> bytes:
    rest = text[_start_of(text, position, len(text)) :]
    return rest if length < 0 else rest[:length]


def _cut_characters(text: bytes, position: int, length: int) -> bytes:
    characters = text.decode(errors="surrogateescape")
    start = _start_of(text, position, len(characters))
    return attribute_bytes(characters[start : start + max(length, 0)])


define_string_op(
    "Substr",
    "input: string, pos: T, len: T -> output: string",
    f"T: int32 | int64; {_UNIT}",
    shape=_substr_shape,
    kernel=lambda x, pos, length, *, unit: map_items(
        _cut_bytes if unit == "BYTE" else _cut_characters, x, pos, length
    ),
)


def _join_shape(inputs: list[Fact]) -> Shape:
    """Scalars are repeated; all other inputs have one shape."""
    others = [fact for fact in inputs if fact.shape != ()]
    return rules.merged_shape(*others) if others else ()


def _join(inputs: list[Array], *, separator: str) -> Any:
    glue = attribute_bytes(separator)
    return map_items(lambda *parts: glue.join(parts), *inputs) if inputs else b""


define_string_op(
    "StringJoin",
    "inputs: N * string -> output: string",
    "N: int >= 0; separator: string = ''",
    shape=_join_shape,
    kernel=_join,
)


def _reduce_join_shape(x: Fact, reduction_indices: Fact, *, keep_dims: bool) -> Shape:
    if x.shape is None:
        return None
    if reduction_indices.value is None:
        return (None,) * len(x.shape) if keep_dims else None
    rank = len(x.shape)
    axes = [rules.normalize_axis(axis, rank) for axis in reduction_indices.value.ravel().tolist()]
    if len(set(axes)) != len(axes):
        raise ValueError(f"The axes {axes} name one dimension twice")
    if keep_dims:
        return tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape))
    return tuple(extent for axis, extent in enumerate(x.shape) if axis not in axes)


def _reduce_join(x: Array, reduction_indices: Array, *, keep_dims: bool, separator: str) -> Array:
    # The first axis named is joined first, so it varies fastest.
    axes = [axis % x.ndim for axis in reversed(reduction_indices.ravel().tolist())]
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    rows = x.transpose(kept + axes).reshape(math.prod(shape), math.prod(x.shape[a] for a in axes))
    joined = vector(map(attribute_bytes(separator).join, rows.tolist())).reshape(shape)
    return np.expand_dims(joined, tuple(axes)) if keep_dims else joined


define_string_op(
    "ReduceJoin",
    "inputs: string, reduction_indices: int32 -> output: string",
    "keep_dims: bool = False; separator: string = ''",
    shape=_reduce_join_shape,
    constants=["reduction_indices"],
    kernel=_reduce_join,
)


def _segment_join_shape(x: Fact, segment_ids: Fact, num_segments: Fact) -> Shape:
    count = num_segments.scalar()
    if count is not None and count < 0:
        raise ValueError(f"`num_segments` is {count}, but must be >= 0")
    if x.shape is None or segment_ids.shape is None:
        return None
    rules.require_min_rank(segment_ids, 1, "segment_ids")
    shapes.merge(x.shape[: len(segment_ids.shape)], segment_ids.shape)
    return count, *x.shape[len(segment_ids.shape) :]


def _segment_join(x: Array, segment_ids: Array, num_segments: Array, *, separator: str) -> Array:
    count, inner = num_segments.item(), x.shape[segment_ids.ndim :]
    if ((segment_ids < 0) | (segment_ids >= count)).any():
        raise ValueError(f"`segment_ids` must lie in [0, {count}), but are {segment_ids}")
    width = math.prod(inner)
    targets = segment_ids.reshape(-1, 1).astype(np.int64) * width + np.arange(width)
    parts: list[list[bytes]] = [[] for _ in range(count * width)]
    for target, text in zip(targets.ravel().tolist(), x.ravel().tolist(), strict=True):
        if text or parts[target]:  # As in TensorFlow, no separator follows leading empty strings.
            parts[target].append(text)
    return vector(map(attribute_bytes(separator).join, parts)).reshape(count, *inner)


define_string_op(
    "UnsortedSegmentJoin",
    "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments -> output: string",
    "separator: string = ''; Tindices: int32 | int64; Tnumsegments: int32 | int64 = int32",
    shape=_segment_join_shape,
    constants=["num_segments"],
    kernel=_segment_join,
)
