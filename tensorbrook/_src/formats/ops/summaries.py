"""The ops with which TensorFlow 1 graphs make Summary messages for TensorBoard."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_binary
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import define_string_op

_LARGEST = sys.float_info.max


def _summary(values: list[Any]) -> Array:
    return np.array(pb.Summary(value=values).SerializeToString(), object)


def _scalar_shape(tags: Fact, values: Fact) -> Shape:
    shapes.merge(tags.shape, values.shape)
    return ()


def _scalar_summary(tags: Array, values: Array) -> Array:
    pairs = zip(tags.flat, values.astype(np.float32).ravel().tolist(), strict=True)
    return _summary([{"tag": tag, "simple_value": value} for tag, value in pairs])


define_string_op(
    "ScalarSummary",
    "tags: string, values: T -> summary: string",
    "T: reals",
    shape=_scalar_shape,
    kernel=_scalar_summary,
)


@functools.cache
def _bucket_limits() -> Array:
    """Upper limits that grow by a tenth from 1e-12 to 1e20, on each side of zero."""
    positive = np.cumprod([1e-12, *[1.1] * 800])
    positive = np.append(positive[positive < 1e20], _LARGEST)
    return np.concatenate([-positive[::-1], [0.0], positive])


def _histogram_summary(tag: Array, values: Array) -> Array:
    numbers, limits = values.astype(np.float64).ravel(), _bucket_limits()
    if not np.isfinite(numbers).all():
        raise ValueError(f"The histogram {tag.item().decode()!r} was given NaN or infinity")
    counts = np.bincount(np.searchsorted(limits[:-1], numbers, "right"), minlength=len(limits))
    # Of a run of empty buckets, only the last is written.
    is_kept = (counts > 0) | np.append(counts[1:] > 0, True)
    histogram = {
        "min": numbers.min(initial=_LARGEST),
        "max": numbers.max(initial=-_LARGEST),
        "num": numbers.size,
        "sum": numbers.sum(),
        "sum_squares": numbers @ numbers,
        "bucket_limit": limits[is_kept].tolist(),
        "bucket": counts[is_kept].tolist(),
    }
    return _summary([{"tag": tag.item(), "histo": histogram}])


define_string_op(
    "HistogramSummary",
    "tag: string, values: T -> summary: string",
    "T: reals = float32",
    shape=lambda tag, values: rules.with_rank(tag, 0, "tag"),
    kernel=_histogram_summary,
)


def _merge_summary(inputs: list[Array]) -> Array:
    try:
        summaries = [parse_binary(pb.Summary, s, "An input") for each in inputs for s in each.flat]
    except errors.DataLossError as error:
        raise ValueError(error.message) from None
    values = [value for summary in summaries for value in summary.value]
    seen = set()
    for tag in filter(None, (value.tag for value in values)):
        if tag in seen:
            raise ValueError(f"The tag {tag!r} occurs in two summaries")
        seen.add(tag)
    return _summary(values)


define_string_op(
    "MergeSummary",
    "inputs: N * string -> summary: string",
    "N: int >= 1",
    shape=rules.scalar_shape,
    kernel=_merge_summary,
)
