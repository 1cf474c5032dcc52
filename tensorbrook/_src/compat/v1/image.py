"""TensorFlow 1's spellings of tf.image, whose resizing puts pixels at their corners."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.image import boxes as box_functions, geometry
from tensorbrook._src.library.image.checks import on_batch
from tensorbrook._src.library.raw_ops import raw_op


class ResizeMethod:
    """The ways to resize an image."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


_RESIZE_OPS = "ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"
_METHOD_NAMES = "bilinear", "nearest", "bicubic", "area"


def _resizer(op_name: str) -> Callable[..., Any]:
    centers = ", half_pixel_centers=False" * (op_name != "ResizeArea")
    return respelled(raw_op(op_name), f"images, size, align_corners=False, name=None{centers}")


resize_bilinear, resize_nearest_neighbor, resize_bicubic, resize_area = map(_resizer, _RESIZE_OPS)


@api
def resize(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resamples each image to a height and width. One that has them already stays as it is."""
    images, size = geometry.resize_arguments(images, size, preserve_aspect_ratio)
    if method not in (*_METHOD_NAMES, *range(4)):
        raise ValueError(f"{method!r} is not a ResizeMethod.")
    op = getattr(
        ops, _RESIZE_OPS[_METHOD_NAMES.index(method) if isinstance(method, str) else method]
    )
    if size._fact.value is not None and images.shape[-3:-1] == size._fact.value.tolist():
        return images  # type: ignore[no-any-return]
    return on_batch(lambda batch: op(batch, size, align_corners=align_corners), images)


@api
def resize_image_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Resizes each image to fit a size without distortion, and pads it with zeros to fill that."""
    resize_batch = functools.partial(resize, method=method, align_corners=align_corners)
    return geometry.letterboxed(image, target_height, target_width, resize_batch)


crop_and_resize = respelled(
    geometry.crop_and_resize,
    "image, boxes, box_ind=None, crop_size=None, method='bilinear', extrapolation_value=0, "
    "name=None, box_indices=None",
    box_ind="box_indices",
)
extract_image_patches = respelled(
    geometry.extract_patches,
    "images, ksizes=None, strides=None, rates=None, padding=None, name=None, sizes=None",
    ksizes="sizes",
)


def draw_bounding_boxes(
    images: Any, boxes: Any, name: str | None = None, colors: Any = None
) -> Any:
    """A batch of images with the outlines of their boxes."""
    return box_functions.draw_bounding_boxes(images, boxes, colors, name)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of some box: the arguments of `tf.slice`, and as a box."""
    return raw_op("SampleDistortedBoundingBoxV2")(**locals())
