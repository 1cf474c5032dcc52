"""Image files as arrays of height, width and channels, through Pillow."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorbrook._src.core import extras
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import require_memory

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_SIGNATURE = b"\xff\xd8\xff"
_SIGNATURES = {"PNG": PNG_SIGNATURE, "JPEG": JPEG_SIGNATURE, "GIF": b"GIF8", "BMP": b"BM"}
# A PNG's colour type, by its number of channels.
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
# The weights of red, green and blue in gray, in units of 2**-15.
_GRAY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)
_ORDINARY_PIXELS = 1 << 26


def format_of(contents: bytes) -> str:
    """Pillow's name for the format that a file's first bytes show."""
    if contents[:4] == b"RIFF" and contents[8:12] == b"WEBP":
        return "WEBP"
    for name, signature in _SIGNATURES.items():
        if contents.startswith(signature):
            return name
    raise ValueError(
        f"Unknown image file format: it starts with {contents[:12]!r}. "
        "One of JPEG, PNG, GIF, BMP or WebP is required"
    )


def _pillow() -> Any:
    return extras.require("PIL.Image", extra="image")


@contextlib.contextmanager
def opened(contents: bytes) -> Iterator[Any]:
    """A Pillow image that is not decoded yet. Whatever is wrong with it raises ValueError."""
    pillow, name = _pillow(), format_of(contents)
    try:
        with pillow.open(io.BytesIO(contents), formats=[name]) as image:
            yield image
    except (OSError, SyntaxError, EOFError, struct.error, pillow.DecompressionBombError) as error:
        raise ValueError(f"Invalid {name} data of {len(contents)} bytes: {error}") from None


def _pixels(image: Any, mode: str | None = None) -> Array:
    return np.atleast_3d(np.asarray(image if mode in (None, image.mode) else image.convert(mode)))


def with_channels(pixels: Array, channels: int) -> Array:
    """Converts among gray and RGB, each with or without alpha. 0 keeps the channels."""
    present = pixels.shape[-1]
    if channels in (0, present):
        return pixels
    color, alpha = np.split(pixels, [3 if present > 2 else 1], axis=-1)
    if channels > 2:
        color = np.broadcast_to(color, (*color.shape[:-1], 3))
    elif present > 2:
        rounding = 1 << 14 if pixels.itemsize == 2 else 0
        color = ((color @ _GRAY_WEIGHTS + rounding) >> 15).astype(pixels.dtype)[..., None]
    if channels % 2:
        return color
    if present % 2:
        alpha = np.full_like(color[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([color, alpha], axis=-1)


def _unpacked(contents: bytes, layout: str) -> Array:
    """A PNG's pixels, with its rows read in another of Pillow's raw layouts."""
    with opened(contents) as image:
        image.tile = [image.tile[0]._replace(args=layout)]
        return _pixels(image)


def decode_png(contents: bytes) -> Array:
    """As uint8, or as uint16 if the file has 16 bits a sample."""
    with opened(contents) as image:
        depth, color_type = contents[24:26]
        if depth < 16:
            palette = "RGBA" if image.has_transparency_data else "RGB"
            return _pixels(image, {"1": "L", "P": palette}.get(image.mode))
        if color_type == _PNG_COLOR_TYPES[1]:
            return _pixels(image).astype(np.uint16)
        # Pillow keeps 8 bits of each colour sample, so the two halves are fetched separately.
        if color_type == _PNG_COLOR_TYPES[2]:
            return _unpacked(contents, "RGBA").view(">u2").astype(np.uint16)
        halves = _pixels(image), _unpacked(contents, f"{image.mode};16L")
        return np.stack(halves, axis=-1).view(">u2")[..., 0].astype(np.uint16)


def encode_png(pixels: Array, level: int) -> bytes:
    """Written here, since Pillow cannot write 16-bit colour."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, channels = pixels.shape
    header = width, height, 8 * pixels.itemsize, _PNG_COLOR_TYPES[channels]
    rows = (
        pixels.astype(pixels.dtype.newbyteorder(">"), order="C").reshape(height, -1).view(np.uint8)
    )
    # Each row starts with filter 2, and holds its difference from the row above.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    bodies = (
        b"IHDR" + struct.pack(">IIBB3x", *header),
        b"IDAT" + zlib.compress(filtered.tobytes(), level),
        b"IEND",
    )
    return PNG_SIGNATURE + b"".join(map(chunk, bodies))


def decode_bmp(contents: bytes) -> Array:
    with opened(contents) as image:
        (bits,) = struct.unpack_from("<H", contents, 28)
        if bits == 32 and image.mode == "RGB":  # Pillow takes the fourth byte for padding.
            (start,) = struct.unpack_from("<I", contents, 10)
            layout = "BGRA", *image.tile[0].args[1:]
            return _pixels(
                _pillow().frombytes("RGBA", image.size, contents[start:], "raw", *layout)
            )
        return _pixels(image, {"1": "L", "P": "RGB"}.get(image.mode))


def decode_frames(contents: bytes, first_only: bool) -> Array:
    """The frames of a GIF, in RGB, or of a WebP file, in RGB or RGBA."""
    with opened(contents) as image:
        count = 1 if first_only else image.n_frames
        require_memory(Fact((count, image.height, image.width)))
        has_alpha = image.format == "WEBP" and (image.mode == "RGBA" or image.n_frames > 1)
        frames = []
        for index in range(count):
            image.seek(index)
            frame = _pixels(image, "RGBA")
            if image.format == "GIF":  # What is transparent is black.
                frame = frame * (frame[..., 3:] > 0)
            frames.append(frame if has_alpha else frame[..., :3])
        return np.stack(frames)


def _doubled(plane: Array, axis: int, biases: tuple[int, int] = (0, 0)) -> Array:
    """Twice the samples along an axis: 3 parts of the nearest, and 1 of the next nearest."""
    lines = np.moveaxis(plane, axis, 0)
    padded, tripled = np.concatenate([lines[:1], lines, lines[-1:]]), 3 * lines
    result = np.repeat(plane, 2, axis)
    halves = np.moveaxis(result, axis, 0)
    halves[::2], halves[1::2] = tripled + padded[:-2] + biases[0], tripled + padded[2:] + biases[1]
    return result


def _with_smooth_chroma(pixels: Array, tall: bool) -> Array:
    """RGB from YCbCr whose chroma was repeated, after interpolating the chroma instead."""
    height, width, _ = pixels.shape
    planes = [pixels[:: 1 + tall, ::2, channel].astype(np.int16) for channel in (1, 2)]
    if tall:
        planes = [_doubled(_doubled(plane, 0), 1, (8, 7)) >> 4 for plane in planes]
    else:
        planes = [_doubled(plane, 1, (1, 2)) >> 2 for plane in planes]
    blue, red = (plane[:height, :width].astype(np.int32) - 128 for plane in planes)
    # The JFIF conversion, in units of 2**-16.
    offsets = 91881 * red, -22554 * blue - 46802 * red, 116130 * blue
    result = np.empty_like(pixels)
    for channel, offset in enumerate(offsets):
        result[..., channel] = (pixels[..., 0] + ((offset + 32768) >> 16)).clip(0, 255)
    return result


@functools.cache
def _simplejpeg() -> Any:
    """It only saves time, so Pillow alone is enough."""
    return importlib.import_module("simplejpeg") if importlib.util.find_spec("simplejpeg") else None


def _ordinary_jpeg(contents: bytes, channels: int, smooth: bool, fast: bool) -> Array | None:
    """Straight from libjpeg. None for what is damaged, huge or in CMYK, which is left to Pillow."""
    if (decoder := _simplejpeg()) is None:
        return None
    try:
        height, width, colors, _ = decoder.decode_jpeg_header(contents)
        if colors not in ("Gray", "YCbCr") or height * width > _ORDINARY_PIXELS:
            return None
        wanted = "GRAY" if channels == 1 or (not channels and colors == "Gray") else "RGB"
        return np.asarray(decoder.decode_jpeg(contents, wanted, fast, fastupsample=not smooth))
    except (ValueError, KeyError):
        return None


def decode_jpeg(contents: bytes, channels: int, ratio: int, smooth: bool, fast: bool) -> Array:
    """`smooth` interpolates subsampled chroma, and `fast` uses libjpeg's rougher inverse DCT.

    Pillow has one switch for `fast` and for not `smooth`, so where both are wanted, the usual two
    subsamplings are interpolated here.
    """
    if ratio == 1 and (pixels := _ordinary_jpeg(contents, channels, smooth, fast)) is not None:
        return pixels
    with opened(contents) as image:
        mode = "L" if channels == 1 or (not channels and image.mode == "L") else "RGB"
        sampling = [layer[1:3] for layer in image.layer]
        is_subsampled = mode == "RGB" and len(set(sampling)) > 1
        is_usual = sampling[0] in ((2, 1), (2, 2)) and sampling[1:] == [(1, 1)] * 2
        # A shrunken image gets its chroma from a larger inverse DCT, if both axes are subsampled.
        has_full_chroma = ratio > 1 and sampling[0] == (2, 2)
        interpolates = smooth and is_subsampled and image.width > 4 and not has_full_chroma
        if interpolates and fast and is_usual and ratio == 1:
            image.draft("YCbCr", None)
            image.decoderconfig = 1, True
            return _with_smooth_chroma(_pixels(image), tall=sampling[0][1] == 2)
        wanted = [-(-extent // ratio) for extent in image.size]
        image.draft(mode, [max(extent // ratio, 1) for extent in image.size])
        image.decoderconfig = image.decoderconfig[0], not interpolates and (fast or is_subsampled)
        if list(image.size) != wanted:  # Pillow does not shrink what is smaller than the ratio.
            return _pixels(image.convert(mode).resize(wanted, _pillow().Resampling.BOX))
        return _pixels(image, mode)


def encode_jpeg(pixels: Array, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image = _pillow().fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    try:
        image.save(buffer, "JPEG", **options)
    except OSError as error:
        raise ValueError(
            f"Cannot encode an image of shape {pixels.shape} as JPEG: {error}"
        ) from None
    return buffer.getvalue()
