"""Hue, saturation and contrast. All are said in other ops, which gives them gradients too."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules


def _three_channels(images: Fact) -> Shape:
    rules.require_min_rank(images, 1, "images")
    if images.shape is None:
        return None
    if images.shape[-1] not in (3, None):
        raise ValueError(
            f"`images` must have 3 channels, but has shape {format_shape(images.shape)}"
        )
    return (*images.shape[:-1], 3)


def _channels(images: Tensor) -> list[Tensor]:
    return ops.Unpack.many(images, num=3, axis=-1)


def _ratio(x: Tensor, positive: Tensor) -> Tensor:
    """`x / positive`, and zero with a zero gradient where that is not positive."""
    return ops.SelectV2(positive > 0, x / ops.SelectV2(positive > 0, positive, 1), 0)


def _unit(x: Tensor) -> Tensor:
    return ops.Minimum(ops.Maximum(x, 0), 1)


def _hue_chroma_value(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The hue, in turns; the spread of the channels; and the largest channel."""
    red, green, blue = _channels(images)
    value = ops.Maximum(ops.Maximum(red, green), blue)
    chroma = value - ops.Minimum(ops.Minimum(red, green), blue)
    green_or_blue = ops.SelectV2(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = _ratio(ops.SelectV2(red == value, green - blue, green_or_blue), 6 * chroma)
    return ops.SelectV2(hue < 0, hue + 1, hue), chroma, value


def _to_rgb(hue: Tensor, chroma: Tensor, value: Tensor) -> Tensor:
    sixths = hue * 6
    ramps = abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)
    return ops.Pack([value - chroma * (1 - _unit(ramp)) for ramp in ramps], axis=-1)


def _rgb_to_hsv(images: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(images)
    return ops.Pack([hue, _ratio(chroma, value), value], axis=-1)


def _hsv_to_rgb(images: Tensor) -> Tensor:
    hue, saturation, value = _channels(images)
    return _to_rgb(hue, saturation * value, value)


for _name, _expand in [("RGBToHSV", _rgb_to_hsv), ("HSVToRGB", _hsv_to_rgb)]:
    define(
        _name,
        "images: T -> output: T",
        "T: floats = float32",
        shape=_three_channels,
        expand=_expand,
    )


def _adjust_hue(images: Tensor, delta: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(images)
    return _to_rgb((hue + delta) % 1, chroma, value)


def _adjust_saturation(images: Tensor, scale: Tensor) -> Tensor:
    hue, chroma, value = _hue_chroma_value(images)
    return _to_rgb(hue, _unit(_ratio(chroma, value) * scale) * value, value)


def _adjust_contrast(images: Tensor, factor: Tensor) -> Tensor:
    mean = ops.Mean(images, [-3, -2], keep_dims=True)
    return (images - mean) * factor + mean


def _define_adjustment(name: str, amount: str, adjust: Rule, shape_rule: Rule) -> None:
    def shape(images: Fact, by: Fact) -> Any:
        rules.require_min_rank(images, 3, "images")
        rules.with_rank(by, 0, amount)
        return shape_rule(images)

    def expand(images: Tensor, by: Tensor) -> Tensor:
        return building.cast(adjust(building.cast(images, dtypes.float32), by), images.dtype)

    arguments = f"images: T, {amount}: float32 -> output: T"
    define(name, arguments, "T: float16 | float32 = float32", shape=shape, expand=expand)


_define_adjustment("AdjustHue", "delta", _adjust_hue, _three_channels)
_define_adjustment("AdjustSaturation", "scale", _adjust_saturation, _three_channels)
_define_adjustment("AdjustContrastv2", "contrast_factor", _adjust_contrast, rules.same_shape)
