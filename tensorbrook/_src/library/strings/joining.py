"""Joining and formatting the elements of ragged tensors."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged import rows
from tensorbrook._src.library.ragged.broadcasting import elementwise
from tensorbrook._src.library.ragged.reductions import reduce
from tensorbrook._src.library.ragged.tensor import RaggedTensor, is_ragged
from tensorbrook._src.library.strings import elementwise as strings
from tensorbrook._src.library.vectors import known_rank, nonzero, take


def join(inputs: Any, separator: str = "") -> Any:
    def of_dense(*parts: Tensor) -> Tensor:
        return strings.join(parts, separator)

    return elementwise(of_dense, *inputs)


def reduce_join(inputs: Any, axis: Any = None, keepdims: Any = False, separator: str = "") -> Any:
    of_dense = functools.partial(strings.reduce_join, separator=separator)
    combine = functools.partial(ops.UnsortedSegmentJoin, separator=separator)
    return reduce(of_dense, combine, inputs, axis, keepdims)


def _as_text(x: RaggedTensor, summarize: int) -> Tensor:
    """One string of nested lists. Of long rows, it shows `summarize` items from each end."""
    depth = known_rank(x, "to format it")
    partitions, items = rows.peel(rows.expand_dims(x, 0), depth, dtypes.int64)
    if items.dtype is dtypes.string:
        items = ops.StringJoin(
            ["'", ops.StaticRegexReplace(items, pattern=r"['\\]", rewrite=r"\\\0"), "'"]
        )
    items = ops.AsString(items)
    for partition in reversed(partitions):
        row_ids = partition.value_rowids()
        if summarize >= 0:
            offsets = partition.offsets_in_rows()
            tail_starts = take(partition.row_lengths(), row_ids) - summarize
            is_hidden = (offsets >= summarize) & (offsets < tail_starts)
            kept = nonzero(~is_hidden | ops.Equal(offsets, summarize))
            items, row_ids = take(ops.SelectV2(is_hidden, "...", items), kept), take(row_ids, kept)
        joined = ops.UnsortedSegmentJoin(items, row_ids, partition.nrows(), separator=", ")
        items = ops.StringJoin(["[", joined, "]"])
    return ops.Reshape(items, [])


def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3) -> Tensor:
    texts = [
        _as_text(value, summarize)
        if is_ragged(value)
        else strings.format("{}", [value], "{}", summarize)
        for value in strings.format_arguments(template, inputs, placeholder)
    ]
    first, *pieces = template.split(placeholder)
    return ops.StringJoin([first, *itertools.chain(*zip(texts, pieces, strict=True))])
