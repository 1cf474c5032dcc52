"""Between strings and rows of their parts: words, bytes, characters and n-grams."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged import rows
from tensorbrook._src.library.ragged.row_partition import RowPartition, from_splits
from tensorbrook._src.library.ragged.tensor import (
    as_ragged_or_dense,
    flat_values_of,
    is_ragged,
    partitioned,
    partitions_of,
    positions_dtype,
)
from tensorbrook._src.library.vectors import arange, extent, join, known_rank
from tensorbrook._src.ops.building import shape_of

# From a vector of strings to the rows of their parts, and one or more vectors about those parts.
Splitter = Callable[[Tensor], tuple[RowPartition, list[Tensor]]]


def _split_each(input: Any, splitter: Splitter) -> list[Any]:
    """Adds a last, ragged dimension. The parts of a scalar are a dense vector."""
    strings = as_ragged_or_dense(input, dtypes.string)
    flat = flat_values_of(strings)
    rank = known_rank(flat, "to split its strings")
    partition, columns = splitter(ops.Reshape(flat, [-1]))
    if flat.shape.is_fully_defined():
        partition.row_splits().set_shape([(flat.shape.num_elements() or 0) + 1])
    shape = shape_of(flat, dtypes.int64)
    return [
        partitioned(
            rows.unflatten(partitioned(column, partition), shape, rank), *partitions_of(strings)
        )
        for column in columns
    ]


def _splitting_by(op: Any, separator: Any, **attrs: Any) -> Splitter:
    def splitter(strings: Tensor) -> tuple[RowPartition, list[Tensor]]:
        indices, parts, _ = op.many(strings, separator, **attrs)
        return RowPartition.from_value_rowids(indices[:, 0], extent(strings), False), [parts]

    return splitter


@api
def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Splits each string at `sep`, or at runs of whitespace, at most `maxsplit` times."""
    separator = "" if sep is None else sep
    return _split_each(input, _splitting_by(ops.StringSplitV2, separator, maxsplit=maxsplit))[0]


@api
def bytes_split(input: Any, name: str | None = None) -> Any:
    """Splits each string into its bytes."""
    return _split_each(input, _splitting_by(ops.StringSplit, ""))[0]


def _decode(
    op: Any, input: Any, encoding: str, errors: str, replacement: int, replaces_controls: bool
) -> list[Any]:
    def splitter(strings: Tensor) -> tuple[RowPartition, list[Tensor]]:
        splits, *columns = op.many(
            strings,
            input_encoding=encoding,
            errors=errors,
            replacement_char=replacement,
            replace_control_characters=replaces_controls,
        )
        return from_splits(splits), columns

    return _split_each(input, splitter)


@api
def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The code points of each string."""
    options = errors, replacement_char, replace_control_characters
    return _decode(ops.UnicodeDecode, input, input_encoding, *options)[0]


@api
def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, ...]:
    """The code points of each string, and the byte at which each starts."""
    options = errors, replacement_char, replace_control_characters
    return tuple(_decode(ops.UnicodeDecodeWithOffsets, input, input_encoding, *options))


def _encode_each(code_points: Any, encoding: str, errors: str, replacement: int) -> Any:
    flat = flat_values_of(code_points)
    characters = ops.UnicodeEncode(
        flat,
        arange(extent(flat) + 1),
        output_encoding=encoding,
        errors=errors,
        replacement_char=replacement,
    )
    return partitioned(characters, *partitions_of(code_points))


@api
def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """Splits each string into its characters."""
    options = input_encoding, errors, replacement_char
    return _encode_each(unicode_decode(input, *options), *options)


@api
def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> tuple[Any, Any]:
    """The characters of each string, and the byte at which each starts."""
    options = input_encoding, errors, replacement_char
    code_points, offsets = unicode_decode_with_offsets(input, *options)
    return _encode_each(code_points, *options), offsets


def _innermost_rows(x: Any, purpose: str) -> tuple[list[RowPartition], RowPartition, Tensor]:
    """Cuts a ragged tensor's last dimension from the others; a dense one's, from their product."""
    rank = known_rank(x, purpose)
    if rank == 0:
        raise ValueError(f"The input must be at least rank 1 {purpose}.")
    if is_ragged(x):
        (*outer, last), values = rows.peel(x, rank - 1, positions_dtype(x))
        return outer, last, values
    shape = shape_of(x, dtypes.int64)
    last = from_splits(arange(ops.Prod(shape[:-1], 0) + 1) * shape[-1])
    return [], last, ops.Reshape(x, [-1])


@api
def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """One string for each innermost row of code points."""
    code_points = as_ragged_or_dense(input, dtypes.int32)
    outer, last, values = _innermost_rows(code_points, "to encode it")
    strings = ops.UnicodeEncode(
        values,
        last.row_splits(),
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
    )
    if is_ragged(code_points):
        return partitioned(strings, *outer)
    return ops.Reshape(strings, shape_of(code_points)[:-1])


def _pads(pad_values: Any) -> tuple[Any, Any]:
    pads = pad_values if isinstance(pad_values, list | tuple) else [pad_values] * 2
    if len(pads) != 2 or not all(isinstance(pad, str | bytes) for pad in pads):
        raise TypeError(f"`pad_values` must be a string or a pair of them, but is {pad_values!r}.")
    return pads[0], pads[1]


@api
def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Joins each run of adjacent strings, for each of the widths, along the last dimension."""
    widths = tuple(ngram_width) if isinstance(ngram_width, list | tuple) else (ngram_width,)
    if min(widths, default=0) < 1:
        raise ValueError(f"`ngram_width` must be positive, but is {ngram_width}.")
    if padding_width is not None and (padding_width < 1 or pad_values is None):
        raise ValueError("`padding_width` must be positive, and needs `pad_values`.")
    left_pad, right_pad = _pads("" if pad_values is None else pad_values)
    tokens = as_ragged_or_dense(data, dtypes.string)
    outer, last, values = _innermost_rows(tokens, "to make n-grams of it")
    joined, splits = ops.StringNGrams.many(
        values,
        last.row_splits(),
        separator=separator,
        ngram_widths=widths,
        left_pad=left_pad,
        right_pad=right_pad,
        pad_width=0 if pad_values is None else padding_width or -1,
        preserve_short_sequences=preserve_short_sequences,
    )
    if is_ragged(tokens):
        return partitioned(joined, *outer, from_splits(splits))
    per_row = ops.Sum(splits[:2], 0, keep_dims=True)
    return ops.Reshape(joined, join(shape_of(tokens, dtypes.int64)[:-1], per_row))
