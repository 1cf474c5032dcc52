"""The quick ways to decode and resize photographs give the bits that the plain ways give."""

import contextlib
import random

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.ops import image_formats
from tests.io.test_damaged_data import damaged


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_bilinear_resizing(dtype, monkeypatch):
    generator = np.random.default_rng(0)
    for _ in range(60):
        shape = (2, *generator.integers(1, 20, 2), generator.integers(1, 10))
        images = generator.uniform(0, 255, shape).astype(dtype)[:, ::-1]
        grid = ({}, {"align_corners": True}, {"half_pixel_centers": True})[generator.integers(3)]
        size, results = np.int32(generator.integers(1, 30, 2)), []
        for mode in ("off", "always"):
            monkeypatch.setenv("TENSORBROOK_JIT", mode)
            results.append(tf.raw_ops.ResizeBilinear(images=images, size=size, **grid).numpy())
        np.testing.assert_array_equal(*results, strict=True)


def photograph(height, width, channels, **options):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    return tf.io.encode_jpeg(pixels, **options).numpy()


@pytest.mark.parametrize("has_simplejpeg", [True, False])
@pytest.mark.parametrize("options", [{}, {"dct_method": "INTEGER_ACCURATE"}, {"channels": 1}])
def test_jpeg_decoding(options, has_simplejpeg, real_tf, monkeypatch):
    if not has_simplejpeg:
        monkeypatch.setattr(image_formats, "_simplejpeg", lambda: None)
    files = photograph(17, 23, 3), photograph(9, 8, 1), photograph(8, 9, 3, progressive=True)
    for file in files:
        expected = real_tf.io.decode_jpeg(file, **options).numpy()
        np.testing.assert_array_equal(tf.io.decode_jpeg(file, **options), expected, strict=True)


def test_a_damaged_jpeg_is_decoded_or_refused():
    generator, whole = random.Random(0), photograph(16, 16, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="truncated"):
        tf.io.decode_jpeg(whole[:-40])
    for _ in range(200):
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            assert tf.io.decode_jpeg(damaged(whole, generator), channels=3).shape[2] == 3
