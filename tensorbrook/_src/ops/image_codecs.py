"""Decoding and encoding image files. Most decoders take any format that they recognise."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.ops import image_formats as formats, rules

_define = functools.partial(define, gradient=no_gradient)

_JPEG_OPTIONS = (
    "channels: int = 0; ratio: int = 1; fancy_upscaling: bool = True; "
    "try_recover_truncated: bool = False; acceptable_fraction: float = 1; dct_method: string = ''"
)
# The numbers of channels that can be asked of each format. 0 keeps the file's own.
_CHANNELS = {
    "PNG": (0, 1, 3, 4),
    "JPEG": (0, 1, 3),
    "GIF": (0, 3),
    "BMP": (0, 3, 4),
    "WEBP": (0, 3, 4),
}
_CENTIMETERS_PER_INCH = 2.54


def _image_shape(
    contents: Fact, *, channels: int = 0, ratio: int = 1, dct_method: str = ""
) -> Dims:
    rules.with_rank(contents, 0, "contents")
    for name, value, allowed in [
        ("channels", channels, _CHANNELS["PNG"]),
        ("ratio", ratio, (1, 2, 4, 8)),
        ("dct_method", dct_method, ("", "INTEGER_FAST", "INTEGER_ACCURATE")),
    ]:
        if value not in allowed:
            raise ValueError(f"`{name}` must be one of {list(allowed)}, but is {value!r}")
    return (None, None, channels or None)


def _as_dtype(pixels: Array, dtype: DType, kind: str) -> Array:
    if dtype.is_floating:
        return pixels.astype(np.float32) / np.float32(np.iinfo(pixels.dtype).max)
    if pixels.itemsize > dtype.size:
        return (pixels >> 8).astype(np.uint8)
    if pixels.itemsize < dtype.size:
        return pixels * np.uint16(257 if kind == "PNG" else 256)
    return pixels


def _frames(
    contents: Array,
    *,
    channels: int = 0,
    dtype: DType = dtypes.uint8,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    dct_method: str = "",
    expand_animations: bool = True,
) -> Array:
    """Any file, with a first axis for its frames."""
    data = contents.item()
    kind = formats.format_of(data)
    if channels not in _CHANNELS[kind]:
        raise ValueError(
            f"`channels` must be one of {_CHANNELS[kind]} for {kind}, but is {channels}"
        )
    if kind == "JPEG":
        if try_recover_truncated and b"\xff\xd9" not in data[data.rfind(b"\xff\xda") :]:
            raise errors.unimplemented("The JPEG is truncated, and recovering it is not supported")
        fast = dct_method != "INTEGER_ACCURATE"
        frames = formats.decode_jpeg(data, channels, ratio, fancy_upscaling, fast)[None]
    elif kind in ("GIF", "WEBP"):
        frames = formats.decode_frames(data, first_only=not expand_animations)
    else:
        frames = (formats.decode_png if kind == "PNG" else formats.decode_bmp)(data)[None]
    return _as_dtype(formats.with_channels(frames, channels), dtype, kind)


def _require_format(contents: Array, *kinds: str) -> None:
    if (kind := formats.format_of(contents.item())) not in kinds:
        raise ValueError(f"The data is {kind}, not {' or '.join(kinds)}. Use tf.image.decode_image")


def _still(contents: Array, **options: Any) -> Array:
    _require_format(contents, "PNG", "JPEG", "GIF", "WEBP")
    frames = _frames(contents, **options)
    if len(frames) > 1:
        raise ValueError(f"The file has {len(frames)} frames. Use tf.image.decode_image")
    return frames[0]  # type: ignore[no-any-return]


def _decode_jpeg(
    contents: Array,
    window: Array | None = None,
    *,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    try_recover_truncated: bool,
    dct_method: str,
) -> Array:
    image = _still(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        dct_method=dct_method,
    )
    if window is None:
        return image
    top, left, height, width = window.tolist()
    crop = image[top : top + height, left : left + width]
    if min(top, left) < 0 or crop.shape[:2] != (height, width) or not crop.size:
        raise ValueError(
            f"The crop window {window.tolist()} is not inside the image, {image.shape}"
        )
    return crop


def _cropped_shape(
    contents: Fact, window: Fact, *, channels: int, ratio: int, dct_method: str
) -> Shape:
    _, _, depth = _image_shape(contents, channels=channels, ratio=ratio, dct_method=dct_method)
    _, _, height, width = rules.known_vector(window, "crop_window", 4) or ()
    return (*(n if n is not None and n > 0 else None for n in (height, width)), depth)


_define(
    "DecodeJpeg",
    "contents: string -> image: uint8",
    _JPEG_OPTIONS,
    shape=_image_shape,
    kernel=_decode_jpeg,
)

_define(
    "DecodeAndCropJpeg",
    "contents: string, crop_window: int32 -> image: uint8",
    _JPEG_OPTIONS,
    shape=_cropped_shape,
    constants=["crop_window"],
    kernel=_decode_jpeg,
)

_define(
    "DecodePng",
    "contents: string -> image: dtype",
    "channels: int = 0; dtype: uint8 | uint16 = uint8",
    shape=_image_shape,
    kernel=lambda contents, *, channels, dtype: _still(contents, channels=channels, dtype=dtype),
)


def _decode_bmp(contents: Array, *, channels: int) -> Array:
    _require_format(contents, "BMP")
    return _frames(contents, channels=channels)[0]  # type: ignore[no-any-return]


def _decode_gif(contents: Array) -> Array:
    _require_format(contents, "GIF", "PNG", "JPEG")
    return _frames(contents, channels=3)


def _decode_webp(contents: Array, *, channels: int) -> Array:
    _require_format(contents, "WEBP")
    return _frames(contents, channels=channels)


def _decode_image(
    contents: Array, *, channels: int, dtype: DType, expand_animations: bool
) -> Array:
    frames = _frames(contents, channels=channels, dtype=dtype, expand_animations=expand_animations)
    is_animation = expand_animations and formats.format_of(contents.item()) in ("GIF", "WEBP")
    return frames if is_animation else frames[0]


def _any_image_shape(contents: Fact, *, channels: int, expand_animations: bool) -> Shape:
    shape = _image_shape(contents, channels=channels)
    return None if expand_animations else shape


_define(
    "DecodeBmp",
    "contents: string -> image: uint8",
    "channels: int = 0",
    shape=_image_shape,
    kernel=_decode_bmp,
)

_define(
    "DecodeGif",
    "contents: string -> image: uint8",
    shape=lambda contents: (None, *_image_shape(contents, channels=3)),
    kernel=_decode_gif,
)

_define(
    "DecodeWebP",
    "contents: string -> image: dtype",
    "channels: int = 0; dtype: uint8 = uint8",
    shape=lambda contents, *, channels: (None, *_image_shape(contents, channels=channels)),
    kernel=_decode_webp,
)

_define(
    "DecodeImage",
    "contents: string -> image: dtype",
    "channels: int = 0; dtype: uint8 | uint16 | float32 = uint8; expand_animations: bool = True",
    shape=_any_image_shape,
    kernel=_decode_image,
)


def _jpeg_shape(contents: Array, *, output_type: DType) -> Array:
    _require_format(contents, "JPEG")
    with formats.opened(contents.item()) as image:
        return np.array([image.height, image.width, image.layers], output_type.numpy)


_define(
    "ExtractJpegShape",
    "contents: string -> image_shape: output_type",
    "output_type: int32 | int64 = int32",
    shape=lambda contents: (len(_image_shape(contents)),),
    kernel=_jpeg_shape,
)


def _check_pixels(shape: Dims, channels: Sequence[int]) -> None:
    if 0 in shape or shape[-1] not in (*channels, None):
        raise ValueError(
            f"An image to encode must have pixels, and {' or '.join(map(str, channels))} "
            f"channels, but has shape {format_shape(shape)}"
        )


def _encode_png_shape(image: Fact, *, compression: int) -> Shape:
    if not -1 <= compression <= 9:
        raise ValueError(f"`compression` must be from -1 to 9, but is {compression}")
    rules.require_min_rank(image, 3, "image")
    if image.shape is None:
        return None
    _check_pixels(image.shape[-3:], (1, 2, 3, 4))
    return image.shape[:-3]


def _encode_png(image: Array, *, compression: int) -> Array:
    files = np.empty(image.shape[:-3], object)
    for index in np.ndindex(files.shape):
        files[index] = formats.encode_png(image[index], compression)
    return files


_define(
    "EncodePng",
    "image: T -> contents: string",
    "compression: int = -1; T: uint8 | uint16 = uint8",
    shape=_encode_png_shape,
    kernel=_encode_png,
)


def _encode_jpeg_shape(image: Fact, *quality: Fact, format: str = "") -> Shape:
    channels = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[format]
    _check_pixels(rules.with_rank(image, 3, "image"), channels)
    for value in quality:
        rules.with_rank(value, 0, "quality")
    return ()


def _encode_jpeg(
    image: Array,
    *,
    quality: int,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Array:
    if not 0 <= quality <= 100:
        raise ValueError(f"`quality` must be from 0 to 100, but is {quality}")
    per_inch = _CENTIMETERS_PER_INCH if density_unit == "cm" else 1
    contents = formats.encode_jpeg(
        image,
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling and image.shape[2] == 3 else "4:4:4",
        dpi=(x_density * per_inch, y_density * per_inch),
        xmp=xmp_metadata.encode(errors="surrogateescape"),
    )
    return np.array(contents, object)


_define(
    "EncodeJpeg",
    "image: uint8 -> contents: string",
    "format: '' | 'grayscale' | 'rgb' = ''; quality: int = 95; progressive: bool = False; "
    "optimize_size: bool = False; chroma_downsampling: bool = True; "
    "density_unit: 'in' | 'cm' = 'in'; x_density: int = 300; y_density: int = 300; "
    "xmp_metadata: string = ''",
    shape=_encode_jpeg_shape,
    kernel=_encode_jpeg,
)

_define(
    "EncodeJpegVariableQuality",
    "images: uint8, quality: int32 -> contents: string",
    shape=_encode_jpeg_shape,
    kernel=lambda images, quality: _encode_jpeg(images, quality=int(quality)),
)
