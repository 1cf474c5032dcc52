"""Random changes to images. Each has a stateful form, and a stateless one with a seed pair."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.image import colors
from tensorbrook._src.library.image.checks import as_image, require
from tensorbrook._src.library.random.stateful import uniform
from tensorbrook._src.library.random.stateless import stateless_uniform
from tensorbrook._src.ops import building

# `uniform` or `stateless_uniform`, whose parameters have the same names.
Draw = Callable[..., Tensor]


def _flip(image: Any, axis: int, draw: Draw, seed: Any) -> Tensor:
    image = as_image(image)
    shape = building.joined(building.extents(image, 0, -3), [1, 1, 1])
    chances = draw(shape, minval=0, maxval=1, seed=seed)
    # TensorFlow reads a draw one way for a batch, and the other way for a single image.
    flips = ops.SelectV2(building.rank(image) == 4, chances > 0.5, chances < 0.5)
    return ops.SelectV2(flips, ops.ReverseV2(image, [axis]), image)


def _brightness(image: Any, max_delta: Any, draw: Draw, seed: Any) -> Tensor:
    require(max_delta >= 0, "max_delta must not be negative.")
    return colors.adjust_brightness(image, draw([], minval=-max_delta, maxval=max_delta, seed=seed))


def _hue(image: Any, max_delta: Any, draw: Draw, seed: Any) -> Tensor:
    require((max_delta >= 0) & (max_delta <= 0.5), "max_delta must be in [0, 0.5].")
    return colors.adjust_hue(image, draw([], minval=-max_delta, maxval=max_delta, seed=seed))


def _factor(lower: Any, upper: Any, draw: Draw, seed: Any) -> Tensor:
    require((lower >= 0) & (lower < upper), "The bounds must satisfy 0 <= lower < upper.")
    return draw([], minval=lower, maxval=upper, seed=seed)


def _jpeg_quality(image: Any, lower: Any, upper: Any, draw: Draw, seed: Any) -> Tensor:
    in_order = (lower >= 0) & (lower < upper) & (upper <= 100)
    require(in_order, "The qualities must satisfy 0 <= min < max <= 100.")
    quality = draw([], minval=lower, maxval=upper, dtype=dtypes.int32, seed=seed)
    return colors.adjust_jpeg_quality(image, quality)


def _crop(value: Any, size: Any, draw: Draw, seed: Any) -> Tensor:
    value, size = convert(value), convert(size, dtypes.int32)
    places = ops.Shape(value) - size + 1
    require(ops.All(places > 0, 0), "`size` must not exceed the shape of `value`.")
    numbers = draw(
        ops.Shape(size), minval=0, maxval=dtypes.int32.max, dtype=dtypes.int32, seed=seed
    )
    return ops.Slice(value, numbers % places, size)


@api
def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Mirrors each image along its width, with a chance of one half."""
    return _flip(image, -2, uniform, seed)


@api
def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    """`random_flip_left_right`, decided by `seed` alone."""
    return _flip(image, -2, stateless_uniform, seed)


@api
def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Mirrors each image along its height, with a chance of one half."""
    return _flip(image, -3, uniform, seed)


@api
def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    """`random_flip_up_down`, decided by `seed` alone."""
    return _flip(image, -3, stateless_uniform, seed)


@api
def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """Adds one number from [-max_delta, max_delta) to all images."""
    return _brightness(image, max_delta, uniform, seed)


@api
def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_brightness`, decided by `seed` alone."""
    return _brightness(image, max_delta, stateless_uniform, seed)


@api
def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """Rotates the hue of all images by one number from [-max_delta, max_delta)."""
    return _hue(image, max_delta, uniform, seed)


@api
def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_hue`, decided by `seed` alone."""
    return _hue(image, max_delta, stateless_uniform, seed)


@api
def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """Scales the contrast of all images by one factor from [lower, upper)."""
    return colors.adjust_contrast(image, _factor(lower, upper, uniform, seed))


@api
def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    """`random_contrast`, decided by `seed` alone."""
    return colors.adjust_contrast(image, _factor(lower, upper, stateless_uniform, seed))


@api
def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """Scales the saturation of all images by one factor from [lower, upper)."""
    return colors.adjust_saturation(image, _factor(lower, upper, uniform, seed))


@api
def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """`random_saturation`, decided by `seed` alone."""
    return colors.adjust_saturation(image, _factor(lower, upper, stateless_uniform, seed))


@api
def random_jpeg_quality(
    image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: int | None = None
) -> Tensor:
    """One image after a trip through JPEG at a random quality."""
    return _jpeg_quality(image, min_jpeg_quality, max_jpeg_quality, uniform, seed)


@api
def stateless_random_jpeg_quality(
    image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any
) -> Tensor:
    """`random_jpeg_quality`, decided by `seed` alone."""
    return _jpeg_quality(image, min_jpeg_quality, max_jpeg_quality, stateless_uniform, seed)


@api
def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A block of shape `size` from a random place in `value`."""
    return _crop(value, size, uniform, seed)


@api
def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Tensor:
    """`random_crop`, decided by `seed` alone."""
    return _crop(value, size, stateless_uniform, seed)
