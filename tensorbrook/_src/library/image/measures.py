"""Edges, and how much two images differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.library.image.checks import (
    as_image,
    as_number,
    height_and_width,
    on_batch,
    require,
)
from tensorbrook._src.library.image.colors import convert_image_dtype
from tensorbrook._src.ops import building, rules

_SPACE = [-3, -2]
_WHOLE_IMAGE = [-3, -2, -1]


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def _as_batch(images: Any) -> Tensor:
    batch = convert(images)
    rules.with_rank(batch._fact, 4, "image")
    return batch


@api
def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """Each pixel's difference to the one below and to the one on its right; 0 at the edge."""
    down, across = _differences(_as_batch(image))
    return (
        ops.Pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]),
        ops.Pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]]),
    )


@api
def sobel_edges(image: Any) -> Tensor:
    """The vertical and the horizontal Sobel filter of each channel, along a new last axis."""
    x = ops.MirrorPad(_as_batch(image), [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    down, across = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
    vertical = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    horizontal = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    return ops.Pack([vertical, horizontal], axis=-1)


@api
def total_variation(images: Any, name: str | None = None) -> Tensor:
    """For each image, the sum of the absolute differences between neighbouring pixels."""
    down, across = _differences(as_image(images))
    return ops.Sum(abs(down), _WHOLE_IMAGE) + ops.Sum(abs(across), _WHOLE_IMAGE)


def _comparable(first: Any, second: Any, max_val: Any) -> list[Tensor]:
    """Two images and their dynamic range, as float32 on one scale."""
    a, b = as_image(first, any_batch=True), as_image(second, any_batch=True)
    a.shape[-3:].merge_with(b.shape[-3:])
    shapes.broadcast(dims(a), dims(b))
    if not shapes.is_static(dims(a)) or not shapes.is_static(dims(b)):
        same = ops.All(ops.Shape(a)[-3:] == ops.Shape(b)[-3:], 0)
        require(same, "The images must have the same height, width and channels.")
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, as_number(max_val, a.dtype))]


@api
def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    a, b, peak = _comparable(a, b, max_val)
    error = ops.Mean(ops.SquaredDifference(a, b), _WHOLE_IMAGE)
    return (2 * ops.Log(peak) - ops.Log(error)) * (10 / math.log(10))


def _blurred(images: Tensor, size: Any, sigma: Any) -> Tensor:
    """Local means under a Gaussian window, wherever all of it fits."""
    offsets = as_number(ops.Range(0, size, 1)) - (as_number(size) - 1) / 2
    weights = ops.Softmax(-0.5 * ops.Square(offsets / as_number(sigma)))

    def blur(batch: Tensor) -> Tensor:
        channels = building.extent(batch, -1)
        taps = ops.BroadcastTo(weights[:, None, None], building.joined([size, channels, 1]))
        for line in taps[None], taps[:, None]:
            batch = ops.DepthwiseConv2dNative(batch, line, strides=(1, 1, 1, 1), padding="VALID")
        return batch

    return on_batch(blur, images)


def _similarity(
    a: Tensor, b: Tensor, peak: Tensor, size: Any, sigma: Any, k1: Any, k2: Any
) -> tuple[Tensor, Tensor]:
    """At each place and channel: the likeness in luminance, and in contrast and structure."""
    size = building.index_value(size)
    for extent in height_and_width(a):
        require(convert(extent >= size), "The images are smaller than the filter.")
    mean_a, mean_b = _blurred(a, size, sigma), _blurred(b, size, sigma)
    cross, energy = 2 * mean_a * mean_b, ops.Square(mean_a) + ops.Square(mean_b)
    covariance = 2 * _blurred(a * b, size, sigma) - cross
    variance = _blurred(ops.Square(a) + ops.Square(b), size, sigma) - energy
    c1, c2 = ops.Square(k1 * peak), ops.Square(k2 * peak)
    return (cross + c1) / (energy + c1), (covariance + c2) / (variance + c2)


@api
def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: Any = 11,
    filter_sigma: Any = 1.5,
    k1: Any = 0.01,
    k2: Any = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity of each pair of images; with `return_index_map`, at each place."""
    a, b, peak = _comparable(img1, img2, max_val)
    luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
    return ops.Mean(luminance * structure, -1 if return_index_map else _WHOLE_IMAGE)


def _halved(batch: Tensor) -> Tensor:
    height, width = height_and_width(batch)
    even = ops.MirrorPad(batch, [[0, 0], [0, height % 2], [0, width % 2], [0, 0]], mode="SYMMETRIC")
    return ops.AvgPool(even, ksize=(1, 2, 2, 1), strides=(1, 2, 2, 1), padding="VALID")


@api
def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: Any = 11,
    filter_sigma: Any = 1.5,
    k1: Any = 0.01,
    k2: Any = 0.03,
) -> Tensor:
    """Structural similarity over successively halved images, with one exponent for each scale."""
    a, b, peak = _comparable(img1, img2, max_val)
    product = convert(1.0)
    for level, power in enumerate(power_factors):
        if level:
            a, b = on_batch(_halved, a), on_batch(_halved, b)
        luminance, likeness = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
        if level == len(power_factors) - 1:
            likeness *= luminance
        product *= ops.Relu(ops.Mean(likeness, _SPACE)) ** power
    return ops.Mean(product, -1)
