"""Image files. All but `encode_png` and `is_jpeg` need Pillow, the `image` extra."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.image.colors import convert_image_dtype
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.image_formats import JPEG_SIGNATURE


@api
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Decodes any format. A GIF or WebP file has an axis of frames, if `expand_animations`."""
    wanted = dtypes.as_dtype(dtype)
    decoded = wanted if wanted in (dtypes.uint8, dtypes.uint16, dtypes.float32) else dtypes.uint16
    image = ops.DecodeImage(
        contents, channels=channels, dtype=decoded, expand_animations=expand_animations
    )
    return convert_image_dtype(image, wanted)


@api
def decode_png(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """Decodes a PNG file to uint8 or uint16, with the file's own channels or 1, 3 or 4."""
    return ops.DecodePng(contents, channels=channels, dtype=dtype)


@api
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Decodes a JPEG file, `ratio` times smaller, with the file's own channels or 1 or 3."""
    return ops.DecodeJpeg(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


@api
def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The window [top, left, height, width] of what `decode_jpeg` gives."""
    return ops.DecodeAndCropJpeg(
        contents,
        crop_window,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


@api
def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """Decodes a BMP file, with the file's own channels or 3 or 4."""
    return ops.DecodeBmp(contents, channels=channels)


@api
def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """Decodes all frames of a GIF file to RGB."""
    return ops.DecodeGif(contents)


@api
def decode_webp(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """Decodes all frames of a WebP file, with the file's own channels or 3 or 4."""
    return ops.DecodeWebP(contents, channels=channels, dtype=dtype)


@api
def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """A PNG file for each uint8 or uint16 image, at one of zlib's compression levels."""
    image = convert(image)
    rules.require_min_rank(image._fact, 3, "image")
    return ops.EncodePng(image, compression=compression)


@api
def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """A JPEG file for one gray or RGB uint8 image."""
    return ops.EncodeJpeg(
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
    )


@api
def extract_jpeg_shape(
    contents: Any, output_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The height, width and channels of a JPEG file, from its header."""
    return ops.ExtractJpegShape(contents, output_type=output_type)


@api
def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether each string starts as a JPEG file does."""
    return ops.Equal(ops.Substr(contents, 0, len(JPEG_SIGNATURE)), JPEG_SIGNATURE)
