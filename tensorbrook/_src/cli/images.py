"""Image files as the rows of an input, read a batch at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.cli.terminal import note
from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import as_dims, format_shape
from tensorbrook._src.formats import filesystems
from tensorbrook._src.library.image.codecs import decode_image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp")
_CHANNELS = (1, 3, 4, None)


class Images:
    """Sliced like an array. A string input gets the files' bytes, and any other their pixels."""

    def __init__(self, paths: Sequence[str], name: str, spec: Any, pixel_range: Any) -> None:
        self._paths, self._dtype, self._range = paths, spec.dtype, pixel_range or (0.0, 1.0)
        self._has_resized = False
        self.shape: tuple[int, ...] = (len(paths),)
        if spec.dtype is dtypes.string:
            return
        dims = as_dims(spec.shape) or (None,) * 4
        # A grey image may come without an axis for its one channel.
        self._is_flat = len(dims) == 3 and dims[2] not in _CHANNELS
        self._wanted = (*dims[1:], 1) if self._is_flat else dims[-3:]
        if len(dims) not in (3, 4) or self._wanted[2] not in _CHANNELS or spec.dtype.is_bool:
            raise ValueError(
                f"input {name!r} is {spec.dtype.name} {format_shape(dims)}, but images need "
                "[batch,height,width,channels], with 1, 3 or 4 channels"
            )
        if spec.dtype.is_floating and pixel_range is None:
            note("Pixels go in as 0 to 1. If the model wants another range, use --pixel-range.")
        self.shape += self._pixels(paths[0]).shape

    def _pixels(self, path: str) -> Array:
        *size, channels = self._wanted
        try:
            image = decode_image(
                filesystems.read_bytes(path), channels or 3, expand_animations=False
            )
        except errors.InvalidArgumentError:
            raise ValueError(f"{path} is not a whole JPEG, PNG, BMP, GIF or WebP image") from None
        pixels = np.asarray(image)
        size = [wanted or own for wanted, own in zip(size, pixels.shape, strict=False)]
        if list(pixels.shape[:2]) != size:
            if not self._has_resized:
                note(f"Images are resized to the model's {size[0]} rows of {size[1]} pixels.")
            self._has_resized = True
            pixels = np.asarray(ops.ResizeBilinear(pixels[None], size, half_pixel_centers=True))[0]
        low, high = self._range
        pixels = low + pixels * ((high - low) / 255) if self._dtype.is_floating else pixels.round()
        return np.asarray(pixels[..., 0] if self._is_flat else pixels, self._dtype.numpy)

    def __getitem__(self, rows: slice) -> Array:
        paths = self._paths[rows]
        if self._dtype is dtypes.string:
            return np.array(list(map(filesystems.read_bytes, paths)), object)
        images = list(map(self._pixels, paths))
        for path, image in zip(paths, images, strict=True):
            if image.shape != images[0].shape:
                raise ValueError(f"{path} and {paths[0]} differ in size; use --batch-size 1")
        return np.stack(images)
