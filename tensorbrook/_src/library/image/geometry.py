"""Flipping, cropping, padding and resizing images."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.image.checks import (
    as_image,
    as_number,
    as_scalar,
    height_and_width,
    on_batch,
    require,
)
from tensorbrook._src.ops import building


class ResizeMethod:
    """The names that `resize` takes as its `method`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


# For each method but `area`: its op, and its ScaleAndTranslate kernel for when it antialiases.
_METHODS = {
    "nearest": ("ResizeNearestNeighbor", None),
    "bilinear": ("ResizeBilinear", "triangle"),
    "bicubic": ("ResizeBicubic", "keyscubic"),
    **{name: (None, name) for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")},
}


@api
def flip_left_right(image: Any) -> Tensor:
    """Mirrors each image along its width."""
    return ops.ReverseV2(as_image(image), [-2])


@api
def flip_up_down(image: Any) -> Tensor:
    """Mirrors each image along its height."""
    return ops.ReverseV2(as_image(image), [-3])


def _swapped_if(images: Tensor, odd: Any) -> Tensor:
    return on_batch(lambda batch: ops.Transpose(batch, [0, 1 + odd, 2 - odd, 3]), images)


@api
def transpose(image: Any, name: str | None = None) -> Tensor:
    """Swaps the height and the width."""
    return _swapped_if(as_image(image), 1)


@api
def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """Rotates each image anticlockwise by `k` quarter turns."""
    if rank_of(convert(k)):
        raise ValueError(f"`k` must be a scalar, but is {k}.")
    turns = building.index_value(k) % 4
    # Two turns mirror both axes. An odd number mirrors one of them, and then swaps the two.
    axes = ops.Slice([-2, -3], [turns // 3], [turns % 2 + 2 * (turns // 2) * (1 - turns % 2)])
    return _swapped_if(ops.ReverseV2(as_image(image), axes), turns % 2)


def _crop(image: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    result = image[..., top : top + height, left : left + width, :]
    _set_size(result, height, width)
    return result


def _pad(image: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    rows, columns = height_and_width(image)
    margins = [[0, 0], [top, height - top - rows], [left, width - left - columns], [0, 0]]
    result = on_batch(lambda batch: ops.Pad(batch, margins), image)
    _set_size(result, height, width)
    return result


def _set_size(image: Tensor, *size: Any) -> None:
    known = [extent if isinstance(extent, int) else None for extent in size]
    image.set_shape(image.shape[:-3].concatenate([*known, None]))


def _require_inside(offsets: Sequence[Any], inner: Sequence[Any], outer: Sequence[Any]) -> None:
    for side, offset, small, large in zip(("height", "width"), offsets, inner, outer, strict=True):
        require(offset >= 0, f"offset_{side} must be >= 0.")
        require(small > 0, f"The {side} must be > 0.")
        require(
            offset + small <= large, f"The offset and the inner {side} exceed the outer {side}."
        )


@api
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The part of each image that has this top left corner and size."""
    image = as_image(image)
    box = [as_scalar(n) for n in (offset_height, offset_width, target_height, target_width)]
    _require_inside(box[:2], box[2:], height_and_width(image))
    return _crop(image, *box)


@api
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Each image at this offset, among zeros of this size."""
    image = as_image(image)
    box = [as_scalar(n) for n in (offset_height, offset_width, target_height, target_width)]
    _require_inside(box[:2], height_and_width(image), box[2:])
    return _pad(image, *box)


def _at_least_zero(number: Any) -> Any:
    return ops.Maximum(number, 0) if isinstance(number, Tensor) else max(number, 0)


def _target_size(height: Any, width: Any) -> list[Any]:
    size = [as_scalar(height), as_scalar(width)]
    require(size[0] > 0, "target_height must be > 0.")
    require(size[1] > 0, "target_width must be > 0.")
    return size


@api
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Brings each image to a size by cropping it, or padding it with zeros, about its centre."""
    image, size = as_image(image), _target_size(target_height, target_width)
    pairs = list(zip(height_and_width(image), size, strict=True))
    excess = [_at_least_zero(have - want) for have, want in pairs]
    kept = [have - cut for (have, _), cut in zip(pairs, excess, strict=True)]
    image = _crop(image, *(cut // 2 for cut in excess), *kept)
    return _pad(image, *(_at_least_zero(want - have) // 2 for have, want in pairs), *size)


@api
def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """The middle of each image: this fraction of its height and of its width."""
    image = as_image(image)
    fraction = convert(central_fraction) if is_tensor_like(central_fraction) else central_fraction
    require((fraction > 0) & (fraction <= 1), "central_fraction must be in (0, 1].")

    def margin(extent: Any) -> Any:
        length = as_number(extent, dtypes.float64)
        cut = (length - length * as_number(fraction, dtypes.float64)) / 2
        return building.index_value(building.cast(cut, dtypes.int32))

    height, width = height_and_width(image)
    top, left = margin(height), margin(width)
    return _crop(image, top, left, height - 2 * top, width - 2 * left)


def _float_size(images: Tensor) -> Tensor:
    return as_number(building.joined(height_and_width(images)))


def _resize_batch(images: Tensor, size: Tensor, method: str, antialias: bool) -> Tensor:
    if method == "area":
        return ops.ResizeArea(images, size)
    if method not in _METHODS:
        raise ValueError(f"`method` is {method!r}, but must be one of {[*_METHODS, 'area']}.")
    plain, kernel = _METHODS[method]
    if plain and not (antialias and kernel):
        return getattr(ops, plain)(images, size, half_pixel_centers=True)  # type: ignore[no-any-return]
    scale = as_number(size) / _float_size(images)
    return ops.ScaleAndTranslate(
        images, size, scale, [0.0, 0.0], kernel_type=kernel, antialias=antialias
    )


def resize_arguments(images: Any, size: Any, preserve_aspect_ratio: bool) -> tuple[Tensor, Tensor]:
    """The images, and the height and width that they are to get."""
    images = convert(images)
    if rank_of(images) not in (3, 4):
        raise ValueError(f"`images` must have 3 or 4 dimensions, but has shape {images.shape}.")
    try:
        size = convert(size, dtypes.int32)
        size.shape.merge_with([2])
    except (TypeError, ValueError) as error:
        raise ValueError(f"`size` must be an int32 height and width. {error}") from None
    if preserve_aspect_ratio:
        have = _float_size(images)
        size = building.cast(ops.Round(have * ops.Min(as_number(size) / have, 0)), dtypes.int32)
    return images, size


def letterboxed(
    image: Any, height: Any, width: Any, resize_batch: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Each image as large as fits this size without distortion, with zeros around it."""
    image, size = as_image(image), _target_size(height, width)
    have, want = _float_size(image), as_number(building.joined(size))
    fitted = have / ops.Max(have / want, 0)
    offsets = ops.Maximum(building.cast((want - fitted) / 2, dtypes.int32), 0)
    inner = building.cast(fitted, dtypes.int32)
    resized = on_batch(lambda batch: resize_batch(batch, inner), image)
    return _pad(resized, offsets[0], offsets[1], *size)


@api
def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resamples each image to a height and width. The result is float32, except with `nearest`."""
    images, size = resize_arguments(images, size, preserve_aspect_ratio)
    return on_batch(lambda batch: _resize_batch(batch, size, method, antialias), images)


@api
def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Tensor:
    """Resizes each image to fit a size without distortion, and pads it with zeros to fill that."""
    resize_batch = functools.partial(_resize_batch, method=method, antialias=antialias)
    return letterboxed(image, target_height, target_width, resize_batch)


@api
def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Resamples each box, [top, left, bottom, right] from 0 to 1, of its image to one size."""
    return ops.CropAndResize(
        image, boxes, box_indices, crop_size, method=method, extrapolation_value=extrapolation_value
    )


@api
def extract_patches(
    images: Any,
    sizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Each window of a batch of images, flattened into the channels."""
    return ops.ExtractImagePatches(
        images, ksizes=tuple(sizes), strides=tuple(strides), rates=tuple(rates), padding=padding
    )


@api
def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """One window of each image at its own offset, with noise or zeros beyond the edges."""
    return ops.ExtractGlimpseV2(
        input,
        size,
        offsets,
        centered=centered,
        normalized=normalized,
        uniform_noise=False,
        noise=noise,
    )
