"""TensorFlow 1's summary ops, which old training graphs hold. Each gives a serialized Summary."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.ops import rules


def _serialized(values: Any) -> Array:
    return np.array(pb.Summary(value=values).SerializeToString(), object)


def _scalars_shape(tags: Fact, values: Fact) -> Shape:
    shapes.merge(tags.shape, values.shape)
    return ()


def _scalars(tags: Array, values: Array) -> Array:
    pairs = zip(tags.flat, values.astype(np.float32).flat, strict=True)
    return _serialized({"tag": tag, "simple_value": value} for tag, value in pairs)


@functools.cache
def _bucket_limits() -> Array:
    """They grow by a tenth each, from 1e-12 to 1e20, on both sides of zero."""
    growing = np.cumprod([1e-12, *[1.1] * 800])
    positive = np.append(growing[growing < 1e20], sys.float_info.max)
    return np.concatenate([-positive[::-1], [0.0], positive])


def _histogram(tag: Array, values: Array) -> Array:
    numbers, limits = values.astype(np.float64).ravel(), _bucket_limits()
    if not np.isfinite(numbers).all():
        raise ValueError(f"The histogram {tag.item()!r} has a NaN or an infinity")
    counts = np.bincount(np.searchsorted(limits[:-1], numbers, "right"), minlength=len(limits))
    # A run of empty buckets is written as its last one.
    kept = (counts > 0) | (np.append(counts[1:], 1) > 0)
    histogram = {
        "min": numbers.min(initial=limits[-1]),
        "max": numbers.max(initial=limits[0]),
        "num": numbers.size,
        "sum": numbers.sum(),
        "sum_squares": numbers @ numbers,
        "bucket_limit": limits[kept].tolist(),
        "bucket": counts[kept].tolist(),
    }
    return _serialized([{"tag": tag.item(), "histo": histogram}])


def _merge(inputs: list[Array]) -> Array:
    values, tags = [], set()
    for data in (item for array in inputs for item in array.flat):
        for value in parsing.parse_binary(pb.Summary, data, "A summary").value:
            if value.tag and value.tag in tags:
                raise ValueError(f"The tag {value.tag!r} occurs twice among the summaries")
            tags.add(value.tag)
            values.append(value)
    return _serialized(values)


_define = functools.partial(define, gradient=no_gradient)
_define(
    "ScalarSummary",
    "tags: string, values: T -> summary: string",
    "T: reals",
    shape=_scalars_shape,
    kernel=_scalars,
)
_define(
    "HistogramSummary",
    "tag: string, values: T -> summary: string",
    "T: reals = float32",
    shape=lambda tag, values: rules.with_rank(tag, 0, "tag"),
    kernel=_histogram,
)
_define(
    "MergeSummary",
    "inputs: N * string -> summary: string",
    "N: int >= 1",
    shape=rules.scalar_shape,
    kernel=_merge,
)
