"""Drawing bounding boxes, and choosing random crops that cover them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import random_sampling, random_streams, rules
from tensorbrook._src.ops.random_bits import Philox

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia; all opaque.
_HALVES = [
    (2, 2, 0),
    (0, 0, 2),
    (2, 0, 0),
    (0, 2, 0),
    (1, 0, 1),
    (1, 1, 0),
    (1, 0, 0),
    (0, 0, 1),
    (0, 2, 2),
    (2, 0, 2),
]
_DEFAULT_COLORS = np.array([(*color, 2) for color in _HALVES], np.float32) / 2
# One attempt at a crop draws at most its aspect ratio, its height and its two offsets.
_WORDS_PER_ATTEMPT = 4


def _draw_shape(images: Fact, boxes: Fact, *colors: Fact) -> Shape:
    batch, height, width, channels = rules.with_rank(images, 4, "images")
    if channels not in (1, 3, 4, None):
        raise ValueError(f"`images` must have 1, 3 or 4 channels, but has {channels}")
    shapes.merge(boxes.shape, (batch, None, 4))
    for table in colors:
        count, depth = rules.with_rank(table, 2, "colors")
        if count and depth is not None and depth < (channels or 0):
            raise ValueError(f"`colors` has {depth} channels, but `images` has {channels}")
    return (batch, height, width, channels)


def _draw(images: Array, boxes: Array, colors: Array = _DEFAULT_COLORS) -> Array:
    result = images.copy()
    _, height, width, channels = images.shape
    palette = (colors if colors.size else _DEFAULT_COLORS)[:, :channels]
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    for canvas, outlines in zip(result, corners.tolist(), strict=True):
        for index, (top, left, bottom, right) in enumerate(outlines):
            if max(top, 0) <= bottom and max(left, 0) <= right:
                color = palette[index % len(palette)]
                canvas[[y for y in (top, bottom) if 0 <= y < height], max(left, 0) : right + 1] = (
                    color
                )
                canvas[max(top, 0) : bottom + 1, [x for x in (left, right) if 0 <= x < width]] = (
                    color
                )
    return result


for _version, _colors in [("", ""), ("V2", ", colors: float32")]:
    define(
        f"DrawBoundingBoxes{_version}",
        f"images: T, boxes: float32{_colors} -> output: T",
        "T: float32 | float16 = float32",
        shape=_draw_shape,
        kernel=_draw,
        gradient=no_gradient,
    )


def _random_crop(
    words: Iterator[int], height: int, width: int, ratios: Array, areas: Array
) -> list[int] | None:
    """The corners of a crop whose aspect ratio and area are in range, if this attempt finds one."""
    fraction = random_sampling.to_uniform(np.array([next(words)], np.uint32), ratios.dtype)[0]
    ratio = fraction * (ratios[1] - ratios[0]) + ratios[0]
    least, most = areas * width * height

    def columns(rows: int) -> int:
        return round(float(rows * ratio))

    rows, tallest = (round(float(np.sqrt(area / ratio))) for area in (least, most))
    if columns(tallest) > width:
        tallest = int((width + 0.5 - 1e-7) / float(ratio))
        tallest -= columns(tallest) > width
    tallest = min(tallest, height)
    rows = rows + next(words) % (tallest - rows + 1) if rows < tallest else tallest
    # Rounding may have taken the area just out of range.
    rows += int(rows * columns(rows) < least)
    rows -= int(rows * columns(rows) > most)
    if not (
        least <= rows * columns(rows) <= most and 0 < rows <= height and 0 < columns(rows) <= width
    ):
        return None
    top, left = (
        next(words) % room if room else 0 for room in (height - rows, width - columns(rows))
    )
    return [top, left, top + rows, left + columns(rows)]


def _covers(crop: list[int], objects: Array, fraction: Array) -> bool:
    areas = (objects[:, 2:] - objects[:, :2]).prod(axis=1)
    sides = np.minimum(objects[:, 2:], crop[2:]) - np.maximum(objects[:, :2], crop[:2])
    shared = sides.clip(0).prod(axis=1)
    return bool(((areas >= 1) & (np.float32(shared) / np.float32(areas) >= fraction)).any())


def _sample_box(
    source: Philox,
    size: Array,
    boxes: Array,
    covered: Array,
    ratios: Sequence[float],
    areas: Sequence[float],
    attempts: int,
    use_image: bool,
) -> list[Array]:
    height, width, _ = size.tolist()
    if min(height, width) <= 0:
        raise ValueError(f"The image's height and width must be positive: {height} and {width}")
    if not (covered >= 0 and ((boxes >= 0) & (boxes <= 1)).all()):
        raise ValueError("Boxes must lie in [0, 1], and `min_object_covered` must not be negative")
    if not boxes.size and not use_image:
        raise ValueError("There are no bounding boxes. Set `use_image_if_no_bounding_boxes`")
    extents = np.array([height, width] * 2, np.float32)
    objects = ((boxes.reshape(-1, 4) if boxes.size else np.array([[0, 0, 1, 1]])) * extents).astype(
        int
    )
    words = iter(source.words(_WORDS_PER_ATTEMPT * attempts).tolist())
    ranges = np.array(ratios, np.float32), np.array(areas, np.float32)
    crops = (_random_crop(words, height, width, *ranges) for _ in range(attempts))
    crop = next((c for c in crops if c and _covers(c, objects, covered)), [0, 0, height, width])
    top, left, bottom, right = crop
    return [
        np.array([top, left, 0]).astype(size.dtype),
        np.array([bottom - top, right - left, -1]).astype(size.dtype),
        np.array([[crop]], np.float32) / extents,
    ]


def _sample_shape(
    size: Fact,
    boxes: Fact,
    covered: Fact,
    *seed: Fact,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
) -> list[Shape]:
    rules.known_vector(size, "image_size", 3)
    shapes.merge(boxes.shape, (None, None, 4))
    rules.with_rank(covered, 0, "min_object_covered")
    for pair in seed:
        rules.known_vector(pair, "seed", 2)
    if len(aspect_ratio_range) != 2 or min(aspect_ratio_range) <= 0:
        raise ValueError(f"`aspect_ratio_range` must be two positive numbers: {aspect_ratio_range}")
    if len(area_range) != 2 or not 0 < min(area_range) <= max(area_range) <= 1:
        raise ValueError(f"`area_range` must be two numbers in (0, 1]: {area_range}")
    if max_attempts <= 0:
        raise ValueError(f"`max_attempts` must be positive, but is {max_attempts}")
    return [(3,), (3,), (1, 1, 4)]


def _sample(
    size: Array,
    boxes: Array,
    covered: Array,
    stateless_seed: Array | None = None,
    *,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    seed: int = 0,
    seed2: int = 0,
    _state: random_streams.Stream | None = None,
) -> list[Array]:
    options = aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes
    if stateless_seed is None:
        source = random_streams.reserve(_state, seed, seed2, max_attempts, size.dtype, *options)
    else:
        source = Philox.from_seed(stateless_seed.tolist())
    return _sample_box(source, size, boxes, covered, *options)


_INPUTS = "image_size: T, bounding_boxes: float32, min_object_covered: float32"
_OUTPUTS = "begin: T, size: T, bboxes: float32"
_OPTIONS = (
    "aspect_ratio_range: list(float) = [0.75, 1.33]; area_range: list(float) = [0.05, 1]; "
    "max_attempts: int = 100; use_image_if_no_bounding_boxes: bool = False"
)

define(
    "SampleDistortedBoundingBoxV2",
    f"{_INPUTS} -> {_OUTPUTS}",
    f"T: uint8 | signed; seed: int = 0; seed2: int = 0; {_OPTIONS}",
    shape=_sample_shape,
    kernel=_sample,
    gradient=no_gradient,
    effect=Effect.RANDOM,
    node_state=random_streams.Stream,
)

define(
    "StatelessSampleDistortedBoundingBox",
    f"{_INPUTS}, seed: Tseed -> {_OUTPUTS}",
    f"T: uint8 | signed; Tseed: int32 | int64; {_OPTIONS}",
    shape=_sample_shape,
    kernel=_sample,
    gradient=no_gradient,
)
