"""Splitting strings into tokens, and joining tokens into n-grams."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import (
    attribute_bytes,
    define_string_op,
    flatten_rows,
    rows_of,
)


def _split_shape(x: Fact, separator: Fact) -> list[Shape]:
    rules.with_rank(x, 1, "input")
    rules.with_rank(separator, 0, "separator")
    return [(None, 2), (None,), (2,)]


def _as_sparse_matrix(rows: list[list[bytes]]) -> list[Array]:
    tokens, splits = flatten_rows(rows)
    indices = np.zeros((len(tokens), 2), np.int64)
    indices[:, 1] = np.arange(len(tokens))
    if len(rows) > 1:
        indices[:, 0] = row_ids = np.arange(len(rows)).repeat(splits[1:] - splits[:-1])
        indices[:, 1] -= splits[row_ids]
    return [indices, tokens, np.array([len(rows), max(map(len, rows), default=0)], np.int64)]


def _split_at_any_byte(x: Array, delimiter: Array, *, skip_empty: bool) -> list[Array]:
    texts, delimiters = x.tolist(), delimiter.item()
    if not delimiters:
        views: list[Any] = [memoryview(text).cast("c") for text in texts]
        return _as_sparse_matrix([view.tolist() for view in views])
    first = delimiters[:1]
    to_first = bytes.maketrans(delimiters, first * len(delimiters))
    rows: list[list[bytes]] = [
        text.translate(to_first).split(first) if text else [] for text in texts
    ]
    return _as_sparse_matrix([list(filter(None, row)) for row in rows] if skip_empty else rows)


define_string_op(
    "StringSplit",
    "input: string, delimiter: string -> indices: int64, values: string, shape: int64",
    "skip_empty: bool = True",
    shape=_split_shape,
    kernel=_split_at_any_byte,
)

define_string_op(
    "StringSplitV2",
    "input: string, sep: string -> indices: int64, values: string, shape: int64",
    "maxsplit: int = -1",
    shape=_split_shape,
    # Unlike Python's, a limit of zero is no limit.
    kernel=lambda x, sep, *, maxsplit: _as_sparse_matrix(
        [text.split(sep.item() or None, maxsplit or -1) for text in x.tolist()]
    ),
)


def _ngrams_shape(data: Fact, data_splits: Fact, *, ngram_widths: tuple[int, ...]) -> list[Shape]:
    rules.with_rank(data, 1, "data")
    if min(ngram_widths, default=1) < 1:
        raise ValueError(f"`ngram_widths` must be positive, but are {list(ngram_widths)}")
    return [(None,), rules.with_rank(data_splits, 1, "data_splits")]


def _ngrams(
    data: Array,
    data_splits: Array,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Array]:
    glue, left, right = map(attribute_bytes, (separator, left_pad, right_pad))

    def padded(tokens: list[bytes], count: int) -> list[bytes]:
        return [left] * count + tokens + [right] * count

    def ngrams_of(tokens: list[bytes]) -> list[bytes]:
        ngrams: list[bytes] = []
        for width in ngram_widths:
            # An n-gram never consists of the padding of one side alone.
            items = padded(tokens, width - 1 if pad_width < 0 else min(pad_width, width - 1))
            if width <= len(items):
                shifted = [items[i : len(items) - width + 1 + i] for i in range(width)]
                ngrams += map(glue.join, zip(*shifted, strict=True))
        if tokens and preserve_short_sequences and not ngrams:
            return [glue.join(padded(tokens, pad_width))]
        return ngrams

    ngrams, splits = flatten_rows([ngrams_of(row) for row in rows_of(data, data_splits)])
    return [ngrams, splits.astype(data_splits.dtype)]


define_string_op(
    "StringNGrams",
    "data: string, data_splits: Tsplits -> ngrams: string, ngrams_splits: Tsplits",
    "separator: string; ngram_widths: list(int) >= 0; left_pad: string; right_pad: string; "
    "pad_width: int; preserve_short_sequences: bool; Tsplits: int32 | int64 = int64",
    shape=_ngrams_shape,
    kernel=_ngrams,
)
