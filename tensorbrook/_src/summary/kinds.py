"""Scalars, histograms, images, audio and text, in the forms that TensorBoard's plug-ins read."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.arrays.ordering import linspace
from tensorbrook._src.library.debugging.assertions import assert_non_negative
from tensorbrook._src.library.debugging.structure import assert_rank, assert_scalar, assert_type
from tensorbrook._src.library.flow.mapping import map_fn
from tensorbrook._src.library.image.colors import convert_image_dtype
from tensorbrook._src.ops import building
from tensorbrook._src.summary.recording import plugin_metadata, summary_scope, write

_DEFAULT_BUCKETS = 30
_WAV_CONTENT = b"\x10\x0b"  # The audio plug-in's own message, with its encoding set to WAV.


def _write(name: str, make: Callable[[], Any], step: Any, metadata: Any) -> Tensor:
    with summary_scope(name, f"{metadata.plugin_data.plugin_name.rstrip('s')}_summary") as (tag, _):
        return write(tag, make, step, metadata)


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Writes one number. Like the other kinds, it returns whether it did."""
    number = convert(data)
    assert_scalar(number, f"The summary {name!r} takes one number")
    metadata = plugin_metadata("scalars", description)
    return _write(name, lambda: building.cast(number, dtypes.float32), step, metadata)


def _buckets(data: Any, count: Any) -> Tensor:
    """A row of left edge, right edge and size for each of `count` buckets of equal width."""
    count = ops.Maximum(building.cast(convert(count), dtypes.int32), 0)
    values = building.cast(ops.Reshape(data, [-1]), dtypes.float64)
    is_finite = ops.IsFinite(values)
    low = ops.Min(ops.SelectV2(is_finite, values, math.inf), 0)
    high = ops.Max(ops.SelectV2(is_finite, values, -math.inf), 0)
    has_values = low <= high
    low, high = ops.SelectV2(has_values, low, 0), ops.SelectV2(has_values, high, 0)
    total = building.cast(count, dtypes.float64)
    places = ops.Floor((values - low) / ((high - low) / total))
    # The largest value goes in the last bucket, and so do all if they are equal and give NaN.
    places = ops.SelectV2(is_finite, ops.SelectV2(places < total, places, total - 1), -1)
    sizes = ops.UnsortedSegmentSum(ops.OnesLike(values), building.cast(places, dtypes.int32), count)
    edges = linspace(low, high, count + 1)
    return ops.Pack([edges[:-1], edges[1:], sizes], axis=1)


def histogram(
    name: str, data: Any, step: Any = None, buckets: Any = None, description: str | None = None
) -> Tensor:
    """Writes how the finite values of a tensor are distributed."""
    count = _DEFAULT_BUCKETS if buckets is None else buckets
    metadata = plugin_metadata("histograms", description)
    return _write(name, lambda: _buckets(data, count), step, metadata)


def _first(data: Any, axes: list[str], max_outputs: Any) -> Tensor:
    batch = convert(data)
    assert_rank(batch, len(axes), f"This summary takes a batch, with the axes {axes}")
    assert_non_negative(max_outputs)
    return batch[:max_outputs]


def image(
    name: str, data: Any, step: Any = None, max_outputs: Any = 3, description: str | None = None
) -> Tensor:
    """Writes the first images of a batch. Floats are clipped to the range from 0 to 1."""

    def encoded() -> Tensor:
        images = _first(data, ["image", "height", "width", "channel"], max_outputs)
        pixels = convert_image_dtype(images, dtypes.uint8, saturate=True)
        width_and_height = ops.AsString(ops.Shape(pixels)[2:0:-1])
        return building.concat([width_and_height, ops.EncodePng(pixels)], 0)

    return _write(name, encoded, step, plugin_metadata("images", description))


def audio(
    name: str,
    data: Any,
    sample_rate: Any,
    step: Any = None,
    max_outputs: Any = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    """Writes the first clips of a batch, each of frames by channels, from -1 to 1."""
    if encoding not in (None, "wav"):
        raise ValueError(f"Unknown encoding: {encoding!r}. Only 'wav' is supported.")

    def encoded() -> Tensor:
        clips = building.cast(
            _first(data, ["clip", "frame", "channel"], max_outputs), dtypes.float32
        )
        rate = building.cast(convert(sample_rate), dtypes.int32)
        files = map_fn(lambda clip: ops.EncodeWav(clip, rate), clips, dtype=dtypes.string)
        labels = ops.Fill(ops.Shape(files), "")
        return ops.Pack([files, labels], axis=1)

    return _write(name, encoded, step, plugin_metadata("audio", description, _WAV_CONTENT))


def text(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Writes strings, which TensorBoard reads as Markdown; a vector or matrix becomes a table."""
    strings = convert(data)
    assert_type(strings, dtypes.string)
    return _write(name, lambda: strings, step, plugin_metadata("text", description))
