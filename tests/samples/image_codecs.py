"""Decoding and encoding image files."""

import io

import numpy as np
from PIL import Image

from tests.conformance import integers, rejects, sample

RGBA = integers(19, 21, 4, high=256, dtype="uint8")
RGB, GRAY = RGBA[..., :3], RGBA[..., :1]
DEEP = integers(3, 4, 4, high=65536, dtype="uint16")


def file(kind, mode="RGB", frames=1, **options):
    first, *others = (Image.fromarray(np.roll(RGBA, n, 0)).convert(mode) for n in range(frames))
    buffer = io.BytesIO()
    first.save(
        buffer, kind, **options, **{"save_all": True, "append_images": others} if others else {}
    )
    return np.array(buffer.getvalue(), object)


def through_png(**options):
    return lambda tf, image: tf.image.decode_png(tf.image.encode_png(image), **options)


JPEG, PNG, GIF, BMP = file("JPEG"), file("PNG"), file("GIF", frames=2), file("BMP")
WEBP = file("WEBP", lossless=True)

SAMPLES = [
    *[
        sample("image.decode_png", file("PNG", mode), channels)
        for mode in ("1", "L", "LA", "P", "RGB", "RGBA")
        for channels in (0, 1, 4)
        if (mode, channels) != ("1", 4)  # TensorFlow gives such an image an alpha of 1 in 255.
    ],
    sample("image.decode_png", file("PNG", "RGBA"), 3, "uint16"),
    sample("image.decode_png", JPEG),
    *[sample("image.decode_png", file("PNG", mode, transparency=5)) for mode in ("L", "P")],
    *[sample(through_png(dtype="uint16"), DEEP[..., :channels]) for channels in (1, 2, 3, 4)],
    sample(through_png(), DEEP),
    sample(through_png(channels=3), GRAY),
    sample(lambda tf, x: tf.image.decode_png(tf.image.encode_png(x, 9)[1]), np.stack([RGB, ~RGB])),
    rejects("image.decode_png", PNG, 2),
    rejects("image.decode_png", PNG.item()[:80]),
    rejects("image.decode_png", GIF),
    rejects("image.decode_png", BMP),
    rejects("image.encode_png", RGB, 10),
    rejects("image.encode_png", RGB[0]),
    *[sample("image.decode_jpeg", file("JPEG", subsampling=n)) for n in (0, 1, 2)],
    *[sample("image.decode_jpeg", JPEG, ratio=ratio) for ratio in (2, 4, 8)],
    sample("image.decode_jpeg", JPEG, 1),
    sample("image.decode_jpeg", JPEG, fancy_upscaling=False),
    sample("image.decode_jpeg", JPEG, try_recover_truncated=True, dct_method="INTEGER_ACCURATE"),
    sample("image.decode_jpeg", file("JPEG", "L"), 3),
    sample("image.decode_jpeg", file("JPEG", progressive=True)),
    sample("image.decode_and_crop_jpeg", JPEG, [2, 3, 9, 8]),
    rejects("image.decode_and_crop_jpeg", JPEG, [12, 3, 9, 8]),
    rejects("image.decode_jpeg", JPEG, ratio=3),
    rejects("image.decode_jpeg", JPEG, 4),
    rejects("image.decode_jpeg", JPEG.item()[:700]),
    sample("image.encode_jpeg", RGB),
    sample("image.encode_jpeg", GRAY, "grayscale", 40, optimize_size=True, x_density=72),
    sample("image.encode_jpeg", RGB, progressive=True, chroma_downsampling=False),
    rejects("image.encode_jpeg", RGBA),
    rejects("image.encode_jpeg", RGB, "grayscale"),
    sample("image.extract_jpeg_shape", JPEG, "int64"),
    rejects("image.extract_jpeg_shape", PNG),
    sample("image.is_jpeg", np.array([JPEG.item(), PNG.item()], object)),
    sample("image.decode_gif", GIF),
    sample("image.decode_gif", PNG),
    sample("image.decode_bmp", BMP, 4),
    sample("image.decode_bmp", file("BMP", "RGBA")),
    sample("image.decode_bmp", file("BMP", "L")),
    rejects("image.decode_bmp", PNG),
    sample("image.decode_webp", WEBP),
    sample("image.decode_webp", file("WEBP", "RGBA")),
    sample("image.decode_webp", file("WEBP", frames=2, lossless=True)),
    *[sample("image.decode_image", data) for data in (JPEG, PNG, GIF, BMP, WEBP)],
    *[sample("image.decode_image", data, dtype="uint16") for data in (JPEG, GIF, BMP)],
    sample("image.decode_image", GIF, 3, "float32", expand_animations=False),
    sample("image.decode_image", PNG, 1, "float16"),
    rejects("image.decode_image", b"not an image"),
    rejects("image.decode_image", b""),
]
