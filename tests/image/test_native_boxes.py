"""The native routines for boxes give exactly what the NumPy kernels do."""

import numpy as np
import pytest

import tensorbrook as tf
from tests.compiler.tiers import in_tier


def in_both_tiers(function):
    with in_tier("always"):
        native = function().numpy()
    with in_tier("off"):
        np.testing.assert_array_equal(native, function().numpy(), strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_crops(seed):
    random = np.random.default_rng(seed)
    images = random.normal(size=(3, *random.integers(1, 9, 3))).astype("float32")[:, ::-1]
    boxes = random.uniform(-0.3, 1.3, (seed, 4)).astype("float32")
    owners, size = random.integers(0, 3, seed, "int32"), random.integers(1, 7, 2, "int32")
    in_both_tiers(lambda: tf.image.crop_and_resize(images, boxes, owners, size, "bilinear", 7.5))


@pytest.mark.parametrize("seed", range(12))
def test_suppression(seed):
    random = np.random.default_rng(seed)
    count = 9 * seed
    # Whole numbers, so that there are equal scores, equal boxes and boxes with no area.
    boxes, scores = (random.integers(0, 6, s).astype("float32") for s in [(count, 4), count])
    boxes[: seed % 3, 0], scores[3 : 3 + seed % 2] = np.nan, np.nan
    limit, most = int(random.choice([0, 3, 1000, 1000])), float(random.choice([0, 0.25, 0.5, 1]))
    in_both_tiers(lambda: tf.image.non_max_suppression(boxes, scores, limit, most, 0.0))
