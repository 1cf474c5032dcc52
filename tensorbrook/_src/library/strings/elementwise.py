"""String functions whose results are dense."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Writes each element as C's printf would."""
    return ops.AsString(
        input, precision=precision, scientific=scientific, shortest=shortest, width=width, fill=fill
    )


@api
def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Reads each string as a number."""
    return ops.StringToNumber(input, out_type=out_type)


@api
def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """The number of bytes in each string or, for "UTF8_CHAR", of characters."""
    return ops.StringLength(input, unit=unit)


@api
def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Lower case: for ASCII letters or, if `encoding` is "utf-8", for all."""
    return ops.StringLower(input, encoding=encoding)


@api
def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Upper case: for ASCII letters or, if `encoding` is "utf-8", for all."""
    return ops.StringUpper(input, encoding=encoding)


@api
def strip(input: Any, name: str | None = None) -> Tensor:
    """Removes whitespace from both ends of each string."""
    return ops.StringStrip(input)


@api
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """Up to `len` bytes or characters from `pos`, which counts from the end if negative."""
    return ops.Substr(input, pos, len, unit=unit)


@api
def join(inputs: Any, separator: str = "", name: str | None = None) -> Tensor:
    """Joins the corresponding strings of several tensors. Scalars are repeated."""
    return ops.StringJoin(inputs, separator=separator)


@api
def reduce_join(
    inputs: Any,
    axis: Any = None,
    keepdims: bool = False,
    separator: str = "",
    name: str | None = None,
) -> Tensor:
    """Joins strings along the given axes, or all of them in row-major order."""
    strings = convert(inputs, dtypes.string)
    if axis is None:
        axis = ops.Range(ops.Rank(strings) - 1, -1, -1)
    return ops.ReduceJoin(strings, axis, keep_dims=bool(keepdims), separator=separator)


@api
def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Tensor:
    """Joins the strings that share a segment id."""
    return ops.UnsortedSegmentJoin(inputs, segment_ids, num_segments, separator=separator)


@api
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether the whole of each string matches a pattern in RE2's syntax."""
    if isinstance(pattern, str | bytes):
        return ops.StaticRegexFullMatch(input, pattern=pattern)
    return ops.RegexFullMatch(input, pattern)


@api
def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Replaces all matches of a pattern, or the first. In `rewrite`, `\1` is the first group."""
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        return ops.StaticRegexReplace(
            input, pattern=pattern, rewrite=rewrite, replace_global=replace_global
        )
    return ops.RegexReplace(input, pattern, rewrite, replace_global=replace_global)


@api
def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """Each string's MurmurHash, modulo `num_buckets`."""
    return ops.StringToHashBucket(input, num_buckets=num_buckets)


@api
def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """Each string's FarmHash fingerprint, modulo `num_buckets`."""
    return ops.StringToHashBucketFast(input, num_buckets=num_buckets)


@api
def to_hash_bucket_strong(
    input: Any, num_buckets: int, key: Any, name: str | None = None
) -> Tensor:
    """Each string's SipHash under a secret pair of integers, modulo `num_buckets`."""
    return ops.StringToHashBucketStrong(input, num_buckets=num_buckets, key=key)


@api
def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes that stand for each row of a tensor."""
    return ops.Fingerprint(data, method)


@api
def unicode_script(input: Any, name: str | None = None) -> Tensor:
    """ICU's number for the script of each code point."""
    return ops.UnicodeScript(input)


@api
def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string in another encoding."""
    return ops.UnicodeTranscode(
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
    )


def format_arguments(template: str, inputs: Any, placeholder: str) -> list[Any]:
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if template.count(placeholder) != len(values):
        raise ValueError(
            f"The template holds {placeholder!r} {template.count(placeholder)} times, but there "
            f"are {len(values)} inputs."
        )
    return list(values)


@api
def format(
    template: str,
    inputs: Any,
    placeholder: str = "{}",
    summarize: int = 3,
    name: str | None = None,
) -> Tensor:
    """`template` with a summary of the next of `inputs` in place of each `placeholder`."""
    values = format_arguments(template, inputs, placeholder)
    return ops.StringFormat(values, template=template, placeholder=placeholder, summarize=summarize)
