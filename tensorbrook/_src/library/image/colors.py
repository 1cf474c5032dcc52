"""Colour spaces, and adjusting brightness, contrast and colour."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.image.checks import as_image, as_number, require
from tensorbrook._src.library.math.casting import saturate_cast
from tensorbrook._src.ops import building

# Each matrix has one row for each channel of its input.
_RGB_TO_GRAY = [[0.2989], [0.5870], [0.1140]]
_RGB_TO_YIQ = [
    [0.299, 0.59590059, 0.2115],
    [0.587, -0.27455667, -0.52273617],
    [0.114, -0.32134392, 0.31119955],
]
_YIQ_TO_RGB = [
    [1, 1, 1],
    [0.95598634, -0.27201283, -1.10674021],
    [0.6208248, -0.64720424, 1.70423049],
]
_YUV_TO_RGB = [[1, 1, 1], [0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0]]
_RGB_TO_YUV = [
    [0.299, -0.14714119, 0.61497538],
    [0.587, -0.28886916, -0.51496512],
    [0.114, 0.43601035, -0.10001026],
]


@api
def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Changes the dtype and the scale: floats run up to 1, integers to their largest value."""
    pixels, target = convert(image), dtypes.as_dtype(dtype)
    source = pixels.dtype
    if not (target.is_floating or target.is_integer):
        raise AttributeError(
            f"`dtype` must be a floating-point or integer type, not {target.name}."
        )
    if source is target:
        return pixels
    if target.is_floating:
        floats = building.cast(pixels, target)
        return ops.Mul(floats, 1 / source.max) if source.is_integer else floats
    cast = saturate_cast if saturate else building.cast
    if not source.is_integer:
        return cast(pixels * (target.max + 0.5), target)
    if source.max > target.max:
        return cast(pixels // ((source.max + 1) // (target.max + 1)), target)
    return cast(pixels, target) * int((target.max + 1) // (source.max + 1))


def _in_floats(image: Any, adjust: Callable[[Tensor], Tensor], saturate: bool = True) -> Tensor:
    """Adjusts an image on the scale of 0 to 1, and gives it its own dtype again."""
    image = convert(image)
    working = dtypes.float16 if image.dtype is dtypes.float16 else dtypes.float32
    return convert_image_dtype(adjust(convert_image_dtype(image, working)), image.dtype, saturate)


def _mix(images: Any, matrix: Any) -> Tensor:
    images = convert(images)
    leading = building.extents(images, 0, -1)
    pixels = ops.Reshape(images, building.joined([-1, building.extent(images, -1)]))
    mixed = ops.MatMul(pixels, np.array(matrix, images.dtype.numpy))
    return ops.Reshape(mixed, building.joined(leading, [len(matrix[0])]))


@api
def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """The luma of RGB images, as one channel."""
    images = convert(images)
    gray = _mix(convert_image_dtype(images, dtypes.float32), _RGB_TO_GRAY)
    return convert_image_dtype(gray, images.dtype)


@api
def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Repeats the one channel three times."""
    images = convert(images)
    if rank_of(images) in (0, 1) or images.shape[-1] not in (1, None):
        raise ValueError(f"Gray images must have one channel, but have shape {images.shape}.")
    gray = ops.Squeeze(images, squeeze_dims=(-1,))
    return ops.Pack([gray] * 3, axis=-1)


@api
def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each from 0 to 1."""
    return ops.RGBToHSV(images)


@api
def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return ops.HSVToRGB(images)


@api
def rgb_to_yiq(images: Any) -> Tensor:
    """Luma, and NTSC's two chroma channels."""
    return _mix(images, _RGB_TO_YIQ)


@api
def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mix(images, _YIQ_TO_RGB)


@api
def rgb_to_yuv(images: Any) -> Tensor:
    """Luma, and PAL's two chroma channels."""
    return _mix(images, _RGB_TO_YUV)


@api
def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mix(images, _YUV_TO_RGB)


@api
def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Adds `delta`, on the scale of 0 to 1, to every channel."""
    return _in_floats(image, lambda x: x + as_number(delta, x.dtype))


@api
def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Scales each channel's distance from its mean over the image."""
    return _in_floats(images, lambda x: ops.AdjustContrastv2(x, contrast_factor))


@api
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image**gamma`, on the scale of 0 to 1."""
    require(gamma >= 0, "gamma must not be negative.")
    return _in_floats(image, lambda x: gain * x**gamma)


@api
def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Rotates the hue of RGB images by `delta`, from -1 to 1 turns."""
    if not is_tensor_like(delta):
        require(-1 <= delta <= 1, f"delta must be in [-1, 1], but is {delta}.")
    return _in_floats(image, lambda x: ops.AdjustHue(x, delta), saturate=False)


@api
def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Multiplies the saturation of RGB images, up to at most 1."""
    return _in_floats(image, lambda x: ops.AdjustSaturation(x, saturation_factor), saturate=False)


@api
def adjust_jpeg_quality(
    image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None
) -> Tensor:
    """One image after a trip through JPEG at a quality from 0 to 100."""
    image = convert(image)
    pixels = convert_image_dtype(image, dtypes.uint8, saturate=True)
    contents = ops.EncodeJpegVariableQuality(pixels, jpeg_quality)
    decoded = ops.DecodeJpeg(contents, channels=image.shape[-1], dct_method=dct_method)
    decoded.set_shape(image.shape)
    return convert_image_dtype(decoded, image.dtype, saturate=True)


@api
def per_image_standardization(image: Any) -> Tensor:
    """Gives each image a mean of 0 and a variance of 1, as float32. A flat image becomes zeros."""
    image, axes = as_number(as_image(image, any_batch=True)), [-3, -2, -1]
    centered: Tensor = image - ops.Mean(image, axes, keep_dims=True)
    variance = ops.Mean(ops.Square(centered), axes, keep_dims=True)
    least = 1 / as_number(building.extent_product(image, -3))
    return centered * ops.Rsqrt(ops.Maximum(variance, least))
