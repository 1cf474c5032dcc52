"""Colours, random changes, and measures of images."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform

IMAGE, BATCH = uniform(3, 4, 3), uniform(4, 2, 3, 3)
BYTES = integers(3, 4, 3, high=256, dtype="uint8")
PURE = np.array(
    [[[0, 0, 0], [1, 1, 1], [1, 0, 0], [0.5, 0.5, 0], [0, 0.2, 0.2], [-1, 0, 2]]], "float32"
)
LARGE = uniform(2, 13, 12, 2, seed=1)
NOISY = LARGE + uniform(13, 12, 2, high=0.2, seed=2)
SEED = np.array([3, 4], "int32")
RANDOM = {
    "flip_left_right": (BATCH,),
    "flip_up_down": (IMAGE,),
    "brightness": (IMAGE, 0.3),
    "contrast": (BATCH, 0.5, 2.0),
    "hue": (IMAGE, 0.4),
    "saturation": (BATCH, 0.2, 3.0),
    "jpeg_quality": (BYTES, 20, 80),
    "crop": (BATCH, [2, 1, 2, 3]),
}


def in_float32(*args, **kwargs):
    """For what works in float32 on any input, which is too coarse for finite differences."""
    return sample(*args, **kwargs).options(finite_differences=False)


def values_only(*args, **kwargs):
    """For what TensorFlow has no gradient of."""
    return sample(*args, **kwargs).options(gradient=False)


SAMPLES = [
    *[
        sample("image.convert_image_dtype", BYTES, to)
        for to in ("float32", "int8", "uint16", "uint8")
    ],
    *[sample("image.convert_image_dtype", IMAGE, to) for to in ("uint8", "int16", "float64")],
    sample("image.convert_image_dtype", IMAGE * 3 - 1, "uint8", saturate=True),
    sample("image.convert_image_dtype", np.array([-900, 30000], "int16"), "uint8", True),
    rejects("image.convert_image_dtype", IMAGE, "bool"),
    in_float32("image.rgb_to_grayscale", BATCH),
    sample("image.rgb_to_grayscale", BYTES),
    rejects("image.rgb_to_grayscale", uniform(3, 2, 4)),
    sample("image.grayscale_to_rgb", uniform(2, 3, 1)),
    rejects("image.grayscale_to_rgb", IMAGE),
    sample("image.rgb_to_hsv", IMAGE),
    values_only("image.rgb_to_hsv", PURE),
    values_only("image.hsv_to_rgb", BATCH),
    rejects("image.rgb_to_hsv", uniform(2, 4)).options(
        expected="InvalidArgumentError", why="TensorFlow calls this a failed precondition"
    ),
    *[
        sample(f"image.{name}", IMAGE)
        for name in ("rgb_to_yiq", "yiq_to_rgb", "rgb_to_yuv", "yuv_to_rgb")
    ],
    in_float32("image.adjust_brightness", IMAGE, 0.2),
    sample("image.adjust_brightness", BYTES, -0.3),
    values_only("image.adjust_contrast", BATCH, 1.7),
    sample("image.adjust_contrast", BYTES, 2),
    rejects("image.adjust_contrast", normal(2, 2), 2.0),
    in_float32("image.adjust_gamma", IMAGE, 0.5, 2),
    sample("image.adjust_gamma", BYTES, 2.2),
    rejects("image.adjust_gamma", IMAGE, -1),
    *[values_only("image.adjust_hue", image, -0.3) for image in (IMAGE, PURE, BYTES)],
    rejects("image.adjust_hue", IMAGE, 1.5),
    *[values_only("image.adjust_saturation", image, 1.5) for image in (IMAGE, PURE, BYTES)],
    values_only("image.adjust_jpeg_quality", uniform(9, 10, 3), 60),
    sample("image.adjust_jpeg_quality", BYTES[..., :1], np.int32(30), "INTEGER_ACCURATE"),
    rejects("image.adjust_jpeg_quality", BYTES, 101),
    in_float32("image.per_image_standardization", BATCH),
    sample("image.per_image_standardization", BYTES * 0 + 7),
    *[values_only(f"image.stateless_random_{name}", *args, SEED) for name, args in RANDOM.items()],
    rejects("image.random_brightness", IMAGE, -1),
    rejects("image.random_hue", IMAGE, 0.6),
    rejects("image.random_contrast", IMAGE, 2, 1),
    rejects("image.random_saturation", IMAGE, -1, 1),
    rejects("image.random_jpeg_quality", BYTES, 50, 101),
    rejects("image.random_crop", IMAGE, [4, 4, 3]),
    rejects("image.random_flip_left_right", normal(2, 2)),
    rejects("image.random_flip_up_down", normal(2, 2)),
    sample("image.image_gradients", BATCH),
    rejects("image.image_gradients", IMAGE),
    sample("image.sobel_edges", BATCH),
    sample("image.total_variation", BATCH),
    sample("image.total_variation", integers(3, 4, 1)),
    in_float32("image.psnr", LARGE, NOISY, 1.0),
    sample("image.psnr", BYTES, BYTES // 2, 255),
    rejects("image.psnr", IMAGE, IMAGE[:1], 1.0),
    in_float32("image.ssim", LARGE, NOISY, 1.0).options(rtol=1e-3, atol=1e-5),
    sample("image.ssim", BYTES, BYTES // 2, 255, 2, 0.8, return_index_map=True).options(rtol=1e-4),
    rejects("image.ssim", IMAGE, IMAGE, 1.0),
    in_float32("image.ssim_multiscale", LARGE, NOISY, 1.0, (0.2, 0.3, 0.5), 3).options(
        rtol=1e-3, atol=1e-5
    ),
]
