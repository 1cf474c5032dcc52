"""The ops with which TensorFlow 1 graphs make Summary messages for TensorBoard."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_input
from tensorbrook._src.formats.protos.tensors import set_values, shape_to_proto
from tensorbrook._src.ops import image_formats, rules
from tensorbrook._src.ops.audio import encode_wav
from tensorbrook._src.ops.string_arrays import define_string_op

_LARGEST = sys.float_info.max


def _summary(values: list[Any]) -> Array:
    return np.array(pb.Summary(value=values).SerializeToString(), object)


def tensor_value(tag: Array, tensor: Array, dtype: DType, metadata: Array) -> dict[str, Any]:
    """The fields of a Summary.Value that holds a tensor."""
    proto = pb.TensorProto(dtype=dtype.code, tensor_shape=shape_to_proto(tensor.shape))
    set_values(proto, tensor, dtype, packed=True)
    value = {"tag": tag.item(), "tensor": proto}
    if metadata.item():
        value["metadata"] = parse_input(pb.SummaryMetadata, metadata.item())
    return value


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


def _tensor_shape(tag: Fact, tensor: Fact, metadata: Fact) -> Shape:
    rules.with_rank(tag, 0, "tag")
    return rules.with_rank(metadata, 0, "serialized_summary_metadata")


define_string_op(
    "TensorSummaryV2",
    "tag: string, tensor: T, serialized_summary_metadata: string -> summary: string",
    "T: type",
    shape=_tensor_shape,
    kernel=lambda tag, tensor, metadata, *, T: _summary([tensor_value(tag, tensor, T, metadata)]),
)


def _numbered(tag: Array, kind: str, items: list[dict[str, Any]], limit: int) -> Array:
    tags = (f"{tag.item().decode()}/{kind}" + f"/{n}" * (limit > 1) for n in range(len(items)))
    return _summary([{"tag": own, kind: item} for own, item in zip(tags, items, strict=True)])


def _image_shape(tag: Fact, images: Fact) -> Shape:
    *_, height, width, channels = rules.with_rank(images, 4, "tensor")
    if channels not in (None, 1, 3, 4) or 0 in (height, width):
        shape = shapes.format_shape(images.shape)
        raise ValueError(f"Images must have pixels, and 1, 3 or 4 channels, but have shape {shape}")
    return rules.with_rank(tag, 0, "tag")


def _stretched(image: Array, bad_color: Array) -> Array:
    """Floats as bytes. The largest becomes 255, unless some are negative: then zero is gray."""
    if image.dtype == np.uint8:
        return image
    image, is_good = image.astype(np.float32), np.isfinite(image).all(-1, keepdims=True)
    largest = np.abs(image).max(initial=0, where=is_good)
    top, offset = (127, 128) if image.min(initial=0, where=is_good) < 0 else (255, 0)
    scaled = image * (top / largest if largest >= 1e-6 else 0) + offset
    return np.where(is_good, scaled, bad_color[: image.shape[-1]]).astype(np.uint8)


def _image_summary(tag: Array, images: Array, *, max_images: int, bad_color: Array) -> Array:
    _image_shape(Fact(tag.shape), Fact(images.shape))  # Ops that hold a tensor are not rechecked.
    _, height, width, channels = images.shape
    size = {"height": height, "width": width, "colorspace": channels}
    files = [image_formats.encode_png(_stretched(x, bad_color), -1) for x in images[:max_images]]
    return _numbered(tag, "image", [size | {"encoded_image_string": f} for f in files], max_images)


_image_attrs = define_string_op(
    "ImageSummary",
    "tag: string, tensor: T -> summary: string",
    "max_images: int >= 1 = 3; T: uint8 | float32 | float16 | float64 = float32; bad_color: tensor",
    shape=_image_shape,
    kernel=_image_summary,
).signature.attrs
# The notation of signatures has no form for a tensor.
_RED = np.array([255, 0, 0, 255], np.uint8)
_image_attrs["bad_color"] = _image_attrs["bad_color"]._replace(default=_RED)


def _audio_shape(tag: Fact, clips: Fact, sample_rate: Fact) -> Shape:
    if clips.rank not in (None, 2, 3):
        raise ValueError(f"`tensor` must have rank 2 or 3, but has rank {clips.rank}")
    rules.with_rank(sample_rate, 0, "sample_rate")
    return rules.with_rank(tag, 0, "tag")


def _audio_summary(tag: Array, clips: Array, sample_rate: Array, *, max_outputs: int) -> Array:
    items = [
        {
            "sample_rate": float(sample_rate),
            "num_channels": clip.shape[1],
            "length_frames": len(clip),
            "encoded_audio_string": encode_wav(clip, sample_rate.round().astype(np.int32)).item(),
            "content_type": "audio/wav",
        }
        for clip in np.atleast_3d(clips)[:max_outputs]
    ]
    return _numbered(tag, "audio", items, max_outputs)


define_string_op(
    "AudioSummaryV2",
    "tag: string, tensor: float32, sample_rate: float32 -> summary: string",
    "max_outputs: int >= 1 = 3",
    shape=_audio_shape,
    kernel=_audio_summary,
)


def _merge_summary(inputs: list[Array]) -> Array:
    summaries = [parse_input(pb.Summary, data) for each in inputs for data in each.flat]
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
