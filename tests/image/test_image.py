"""What samples cannot say of images: random streams, noise, and missing or damaged things."""

import io
import sys

import numpy as np
import pytest
from PIL import Image

import tensorbrook as tf

PIXELS = np.random.default_rng(0).integers(256, size=(4, 9, 8, 3), dtype=np.uint8)
BOX = [[[0.1, 0.1, 0.5, 0.5]]]

RANDOM_CALLS = {
    "crop": lambda image: image.random_crop(PIXELS, [2, 3, 3, 3]),
    "flip of one": lambda image: image.random_flip_up_down(PIXELS[0]),
    "flip of a batch": lambda image: image.random_flip_left_right(PIXELS, seed=2),
    "brightness": lambda image: image.random_brightness(PIXELS, 0.2),
    "contrast": lambda image: image.random_contrast(PIXELS, 0.5, 1.5),
    "hue": lambda image: image.random_hue(PIXELS, 0.2),
    "saturation": lambda image: image.random_saturation(PIXELS, 0.5, 1.5),
    "jpeg quality": lambda image: image.random_jpeg_quality(PIXELS[0], 10, 90),
    "box": lambda image: image.sample_distorted_bounding_box([500, 400, 3], BOX, seed=3)[1],
}


@pytest.mark.parametrize("call", RANDOM_CALLS.values(), ids=RANDOM_CALLS)
def test_seeded_calls_follow_tensorflow(real_tf, call):
    def results(library):
        library.random.set_seed(1)
        try:
            return np.array([call(library.image).numpy() for _ in range(3)], int)
        finally:
            library.random.set_seed(None)

    # Rounding may move a byte by one.
    np.testing.assert_allclose(results(tf), results(real_tf), atol=1)


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_glimpse_noise_stays_in_the_range_of_the_image(noise):
    image = 5 + PIXELS[:1].astype("float32") / 255
    outside = tf.image.extract_glimpse(image, [6, 6], [[20.0, 20.0]], False, False, noise).numpy()
    assert 5 <= outside.min() < outside.max() <= 6


def test_color_adjustments_have_gradients():
    # No two channels are equal, since the functions have a kink there.
    image = tf.constant((PIXELS[0] + [0.1, 0.4, 0.7]) / 256, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(image)
        same = tf.image.hsv_to_rgb(tf.image.rgb_to_hsv(tf.image.adjust_hue(image, 0.0)))
    np.testing.assert_allclose(tape.gradient(same, image), 1, atol=1e-4)


def saved(image, kind):
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def test_bmp_palette_is_applied():
    image = Image.fromarray(PIXELS[0]).convert("P")
    np.testing.assert_array_equal(tf.image.decode_bmp(saved(image, "BMP")), image.convert("RGB"))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "WEBP"])
def test_truncated_files_raise(kind):
    contents = saved(Image.fromarray(PIXELS[0]), kind)
    for length in range(0, len(contents) - 30, 7):
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.image.decode_image(contents[:length])


def test_missing_pillow_names_the_extra(monkeypatch):
    contents = tf.image.encode_png(PIXELS[0])
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ModuleNotFoundError, match="'image' extra"):
        tf.image.decode_png(contents)
