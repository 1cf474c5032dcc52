"""Resizing, cropping, padding and warping images."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform

METHODS = ["bilinear", "nearest", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]
IMAGE, BATCH = uniform(5, 4, 3), uniform(2, 5, 7, 2)
BYTES = integers(5, 6, 3, high=256, dtype="uint8")
BOXES = np.array([[0.1, 0.2, 0.8, 0.9], [0.9, 0.7, 0.3, -0.2], [0, 0.13, 1.3, 0.97]], "float32")
OWNERS = np.array([0, 1, 1], "int32")
WARPS = np.array(
    [[1.3, 0.2, -4.4, -0.3, 0.9, 1.2, 0.01, 0], [2.1, 0, 9.3, 0, -3.1, 0.4, 0, 0]], "float32"
)
OFFSETS = np.array([[0.3, -0.6], [0.9, 0.4]], "float32")


def resized(*args, **kwargs):
    """Resizing works in float32, which is too coarse for finite differences."""
    return sample(*args, **kwargs).options(finite_differences=False)


def warp(images, transforms, **attrs):
    # TensorFlow's gradient is not the derivative, and with a fill value is not even linear.
    return sample(
        "raw_ops.ImageProjectiveTransformV3",
        images=images,
        transforms=transforms,
        output_shape=[4, 6],
        **attrs,
    ).options(finite_differences=False, gradient=not attrs["fill_value"])


SAMPLES = [
    *[resized("image.resize", BATCH, [8, 3], method) for method in METHODS],
    *[resized("image.resize", IMAGE, [2, 7], method, antialias=True) for method in METHODS],
    *[
        sample("image.resize", BYTES, [1, 11], method)
        for method in ("bilinear", "nearest", "bicubic", "area")
    ],
    sample("image.resize", BATCH, [3, 4], "area").options(gradient=False),
    resized("image.resize", IMAGE, np.array([7, 9], "int32"), preserve_aspect_ratio=True),
    resized("image.resize", IMAGE.astype("float16"), [5, 4]),
    resized("image.resize", uniform(0, 2, 2, 1), [3, 3]),
    rejects("image.resize", IMAGE, [0, 2]),
    rejects("image.resize", IMAGE, [2.0, 2.0]),
    rejects("image.resize", IMAGE, [2]),
    rejects("image.resize", IMAGE, [2, 2], "cubic"),
    rejects("image.resize", normal(2, 2), [2, 2]),
    *[
        resized(f"raw_ops.Resize{name}", images=BATCH, size=[9, 4], align_corners=align)
        for name in ("Bilinear", "NearestNeighbor", "Bicubic")
        for align in (False, True)
    ],
    sample("raw_ops.ResizeArea", images=BYTES[None], size=[3, 4], align_corners=True),
    rejects(
        "raw_ops.ResizeBilinear",
        images=BATCH,
        size=[2, 2],
        align_corners=True,
        half_pixel_centers=True,
    ),
    *[
        sample(f"raw_ops.Resize{name}Grad", grads=normal(2, 3, 9, 2), original_image=BATCH).options(
            gradient=False
        )
        for name in ("Bilinear", "Bicubic")
    ],
    sample("raw_ops.ResizeNearestNeighborGrad", grads=BATCH, size=[2, 9]).options(gradient=False),
    *[
        resized(
            "raw_ops.ScaleAndTranslate",
            images=BATCH,
            size=[6, 5],
            scale=[1.5, 0.6],
            translation=[1.2, -0.7],
            kernel_type=kernel,
        )
        for kernel in ("box", "lanczos1")
    ],
    sample(
        "raw_ops.ScaleAndTranslateGrad",
        grads=normal(2, 3, 9, 2),
        original_image=BATCH,
        scale=[0.6, 1.3],
        translation=[0.0, 0.5],
    ).options(gradient=False),
    resized("image.resize_with_pad", IMAGE, 7, 9),
    resized("image.resize_with_pad", BATCH, np.int32(6), 4, "nearest"),
    rejects("image.resize_with_pad", IMAGE, 0, 9),
    sample("image.resize_with_crop_or_pad", IMAGE, 2, 7),
    sample("image.resize_with_crop_or_pad", BATCH, np.int32(8), 4),
    rejects("image.resize_with_crop_or_pad", IMAGE, 2, -1),
    sample("image.flip_left_right", IMAGE),
    sample("image.flip_up_down", BYTES[None]),
    rejects("image.flip_up_down", normal(2, 2)),
    sample("image.transpose", IMAGE),
    *[sample("image.rot90", IMAGE, k) for k in (0, 1, 2, -1)],
    sample("image.rot90", BATCH, np.int32(7)),
    sample("image.central_crop", BATCH, 0.5),
    sample("image.central_crop", BYTES, np.float32(0.3)),
    sample("image.central_crop", IMAGE, 1.0),
    rejects("image.central_crop", IMAGE, 0.0),
    sample("image.crop_to_bounding_box", IMAGE, 1, 0, 3, 2),
    sample("image.crop_to_bounding_box", BATCH, np.int32(1), 2, 3, 2),
    rejects("image.crop_to_bounding_box", IMAGE, 3, 0, 3, 2),
    rejects("image.crop_to_bounding_box", IMAGE, np.int32(-1), 0, 3, 2),
    sample("image.pad_to_bounding_box", IMAGE, 1, 0, 7, 5),
    sample("image.pad_to_bounding_box", BATCH, np.int32(0), 1, 5, 8),
    rejects("image.pad_to_bounding_box", IMAGE, 1, 0, 5, 5),
    resized("image.crop_and_resize", BATCH, BOXES, OWNERS, [3, 4], extrapolation_value=-1),
    resized("image.crop_and_resize", BATCH, BOXES, OWNERS, [1, 2], "nearest"),
    resized("image.crop_and_resize", BYTES[None], BOXES[:1], [0], [2, 1]),
    resized("image.crop_and_resize", BATCH, BOXES[:0], OWNERS[:0], [2, 2]),
    sample(
        "raw_ops.CropAndResizeGradImage",
        grads=normal(3, 2, 2, 2),
        boxes=BOXES,
        box_ind=OWNERS,
        image_size=[2, 5, 7, 2],
        T="float32",
    ).options(gradient=False),
    sample(
        "raw_ops.CropAndResizeGradBoxes",
        grads=normal(3, 2, 2, 2),
        image=BATCH,
        boxes=BOXES,
        box_ind=OWNERS,
    ).options(gradient=False),
    rejects("image.crop_and_resize", BATCH, BOXES, OWNERS + 1, [2, 2]),
    rejects("image.crop_and_resize", BATCH, BOXES * np.nan, OWNERS, [2, 2]),
    rejects("image.crop_and_resize", BATCH, BOXES, OWNERS[:2], [2, 2]),
    sample("image.extract_patches", BATCH, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
    sample("image.extract_patches", BYTES[None], [1, 3, 3, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"),
    rejects("image.extract_patches", BATCH, [1, 2, 2, 2], [1, 1, 1, 1], [1, 1, 1, 1], "SAME"),
    sample(
        "extract_volume_patches", normal(1, 3, 4, 3, 2), [1, 2, 2, 2, 1], [1, 1, 2, 2, 1], "SAME"
    ),
    *[
        sample(
            "image.extract_glimpse", BATCH, [3, 4], OFFSETS * scale, centered, normalized, "zero"
        ).options(gradient=False)
        for centered in (False, True)
        for normalized, scale in [(False, 4), (True, 1)]
    ],
    *[
        warp(BATCH, WARPS, fill_value=0.0, interpolation=interpolation, fill_mode=mode)
        for interpolation in ("NEAREST", "BILINEAR")
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    ],
    warp(BATCH, WARPS[:1], fill_value=0.5, interpolation="BILINEAR"),
    warp(BYTES[None], WARPS[:1], fill_value=7.0, interpolation="NEAREST"),
    resized(
        "raw_ops.ImageProjectiveTransformV2",
        images=BATCH,
        transforms=WARPS,
        output_shape=[5, 7],
        interpolation="BILINEAR",
    ),
]
