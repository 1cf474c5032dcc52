"""tf.image as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.image import *

    # isort: split
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.image import (
        ResizeMethod as ResizeMethod,
        crop_and_resize as crop_and_resize,
        draw_bounding_boxes as draw_bounding_boxes,
        extract_image_patches as extract_image_patches,
        resize as resize,
        resize_area as resize_area,
        resize_bicubic as resize_bicubic,
        resize_bilinear as resize_bilinear,
        resize_image_with_pad as resize_image_with_pad,
        resize_nearest_neighbor as resize_nearest_neighbor,
        sample_distorted_bounding_box as sample_distorted_bounding_box,
    )

    resize_image_with_crop_or_pad = v2.image.resize_with_crop_or_pad
    resize_images = resize
    transpose_image = v2.image.transpose
    del extract_glimpse, resize_with_pad, stateless_random_brightness
    del stateless_random_contrast, stateless_random_crop, stateless_random_flip_left_right
    del stateless_random_flip_up_down, stateless_random_hue, stateless_random_jpeg_quality
    del stateless_random_saturation, stateless_sample_distorted_bounding_box

__getattr__, __dir__ = lazy_exports(__name__)
