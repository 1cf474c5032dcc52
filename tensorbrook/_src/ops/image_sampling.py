"""Reading images at computed positions: crops of boxes, projective warps and glimpses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Effect, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.image_filters import round_half_away
from tensorbrook._src.ops.image_resize import image_dims, image_size
from tensorbrook._src.ops.native import box_routines

_CROP_TYPES = "uint8 | uint16 | signed | float16 | float32 | float64"
_CROP_METHOD = "method: 'bilinear' | 'nearest' = 'bilinear'"


class _Line(NamedTuple):
    """Where the rows, or the columns, of each crop fall. All arrays broadcast over the crops."""

    low: Array
    high: Array
    fraction: Array
    inside: Array
    # How far each is from the box's first edge to its second, from 0 to 1.
    progress: Array


def _line(start: Array, end: Array, length: int, size: int, method: str, axis: int) -> _Line:
    start, end, last = start[:, None], end[:, None], np.float32(length - 1)
    if size > 1:
        steps = np.arange(size, dtype=np.float32)
        at, progress = (
            start * last + steps * ((end - start) * last / (size - 1)),
            steps / (size - 1),
        )
    else:
        at, progress = 0.5 * (start + end) * last, np.array([0.5], np.float32)
    inside = (at >= 0) & (at <= last)
    at = np.where(inside, round_half_away(at) if method == "nearest" else at, 0)
    low = np.floor(at)
    parts = low.astype(np.intp), np.ceil(at).astype(np.intp), at - low, inside, progress[None]
    return _Line(*(np.expand_dims(part, 3 - axis) for part in parts))


def _crop_grid(
    shape: Sequence[int], boxes: Array, owners: Array, size: Sequence[int], method: str
) -> tuple[Array, _Line, _Line]:
    if not np.isfinite(boxes).all():
        raise ValueError("`boxes` holds a value that is not finite")
    if ((owners < 0) | (owners >= shape[0])).any():
        raise errors.OutOfRangeError(None, None, f"A box's index is not in [0, {shape[0]})")
    rows = _line(boxes[:, 0], boxes[:, 2], shape[1], size[0], method, axis=1)
    columns = _line(boxes[:, 1], boxes[:, 3], shape[2], size[1], method, axis=2)
    return owners[:, None, None], rows, columns


def _corners(image: Array, owners: Array, rows: _Line, columns: _Line) -> list[Array]:
    return [
        image[owners, y, x].astype(np.float32, copy=False) for y in rows[:2] for x in columns[:2]
    ]


def _between(a: Array, b: Array, line: _Line) -> Array:
    return a + (b - a) * line.fraction[..., None]  # type: ignore[no-any-return]


def _box_count(boxes: Fact, owners: Fact) -> int | None:
    (count,) = rules.with_rank(owners, 1, "box_ind")
    if boxes.shape == (0,) and not count:
        return 0
    return (shapes.merge(rules.with_rank(boxes, 2, "boxes"), (count, 4)) or ())[0]


def _crop_shape(image: Fact, boxes: Fact, owners: Fact, crop_size: Fact) -> Shape:
    channels = image_dims(image, "image")[3]
    return (_box_count(boxes, owners), *image_size(crop_size, "crop_size"), channels)


def _crop(
    image: Array,
    boxes: Array,
    owners: Array,
    size: Array,
    *,
    method: str,
    extrapolation_value: float,
) -> Array:
    owners, rows, columns = _crop_grid(
        image.shape, boxes.reshape(-1, 4), owners, size.tolist(), method
    )
    if method == "nearest":
        crops = image[owners, rows.low, columns.low].astype(np.float32)
    else:
        native = box_routines()
        if (found := native.crop(image, owners, rows, columns, extrapolation_value)) is not None:
            return found
        a, b, c, d = _corners(image, owners, rows, columns)
        crops = _between(_between(a, b, columns), _between(c, d, columns), rows)
    return np.where(
        (rows.inside & columns.inside)[..., None], crops, np.float32(extrapolation_value)
    )


def _crop_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    image, boxes, owners, _ = call.inputs
    for_image = for_boxes = None
    if call.needs[0] and image.dtype.is_floating:
        for_image = ops.CropAndResizeGradImage(
            grad,
            boxes,
            owners,
            building.shape_of(image),
            T=image.dtype,
            method=call.attrs["method"],
        )
    if call.needs[1]:
        for_boxes = ops.CropAndResizeGradBoxes(grad, image, boxes, owners)
    return [for_image, for_boxes, None, None]


define(
    "CropAndResize",
    "image: T, boxes: float32, box_ind: int32, crop_size: int32 -> crops: float32",
    f"T: {_CROP_TYPES}; {_CROP_METHOD}; extrapolation_value: float = 0",
    shape=_crop_shape,
    constants=["crop_size"],
    kernel=_crop,
    gradient=_crop_gradient,
)


def _uncrop_shape(grads: Fact, boxes: Fact, owners: Fact, size: Fact) -> Shape:
    rules.known_vector(size, "image_size", 4)
    shape = image_dims(Fact(rules.shape_from_tensor(size, "image_size")))
    shapes.merge(image_dims(grads, "grads"), (_box_count(boxes, owners), None, None, shape[3]))
    return shape


def _uncrop(
    grads: Array, boxes: Array, owners: Array, size: Array, *, T: DType, method: str
) -> Array:
    shape = size.tolist()
    owners, rows, columns = _crop_grid(
        shape, boxes.reshape(-1, 4), owners, grads.shape[1:3], method
    )
    grads = np.where((rows.inside & columns.inside)[..., None], grads, 0)
    total = np.zeros(math.prod(shape), np.float32)
    for y, y_weight in (rows.low, 1 - rows.fraction), (rows.high, rows.fraction):
        for x, x_weight in (columns.low, 1 - columns.fraction), (columns.high, columns.fraction):
            pixels = (owners.astype(np.intp) * shape[1] + y) * shape[2] + x
            elements = pixels[..., None] * shape[3] + np.arange(shape[3])
            np.add.at(total, elements.ravel(), (grads * (y_weight * x_weight)[..., None]).ravel())
    return total.reshape(shape).astype(T.numpy, copy=False)


def _uncrop_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    grads, boxes, owners, _ = call.inputs
    size = building.joined(building.extents(grads, 1, 3))
    return [ops.CropAndResize(grad, boxes, owners, size, method=call.attrs["method"]), *[None] * 3]


define(
    "CropAndResizeGradImage",
    "grads: float32, boxes: float32, box_ind: int32, image_size: int32 -> output: T",
    f"T: float32 | float16 | float64; {_CROP_METHOD}",
    shape=_uncrop_shape,
    constants=["image_size"],
    kernel=_uncrop,
    gradient=_uncrop_gradient,
)


def _box_gradient_shape(grads: Fact, image: Fact, boxes: Fact, owners: Fact) -> Shape:
    count = _box_count(boxes, owners)
    shapes.merge(image_dims(grads, "grads"), (count, None, None, image_dims(image, "image")[3]))
    return (count, 4)


def _box_gradient(grads: Array, image: Array, boxes: Array, owners: Array) -> Array:
    grid = _crop_grid(image.shape, boxes.reshape(-1, 4), owners, grads.shape[1:3], "bilinear")
    _, rows, columns = grid
    a, b, c, d = _corners(image, *grid)
    slopes = _between(c - a, d - b, columns), _between(b - a, d - c, rows)
    pulls = [
        np.where(rows.inside & columns.inside, (slope * grads).sum(axis=3), 0) * (length - 1)
        for slope, length in zip(slopes, image.shape[1:3], strict=True)
    ]
    shares = 1 - rows.progress, 1 - columns.progress, rows.progress, columns.progress
    edges = [(pull * share).sum(axis=(1, 2)) for pull, share in zip(pulls * 2, shares, strict=True)]
    return np.stack(edges, axis=1)


define(
    "CropAndResizeGradBoxes",
    "grads: float32, image: T, boxes: float32, box_ind: int32 -> output: float32",
    f"T: {_CROP_TYPES}; method: 'bilinear' = 'bilinear'",
    shape=_box_gradient_shape,
    kernel=_box_gradient,
)


def _reflected(at: Array, length: int) -> Array:
    folded = np.fmod(at, 2 * length)
    before = np.where(folded < -length, folded + 2 * length, -folded - 1)
    after = np.where(folded >= length, 2 * length - folded - 1, folded)
    return np.where(at < 0, before, after).clip(0, length - 1)


def _wrapped(at: Array, length: int) -> Array:
    turns = np.trunc(abs(at) / max(length - 1, 1))
    after = np.where(at > length - 1, at - length * turns, at)
    return np.where(at < 0, at + length * (turns + 1), after).clip(0, length - 1)


# How a position outside the image is brought back into it.
_FILL_MODES: dict[str, Callable[[Array, int], Array]] = {
    "CONSTANT": lambda at, length: at,
    "NEAREST": lambda at, length: at.clip(0, length - 1),
    "REFLECT": _reflected,
    "WRAP": _wrapped,
}


def _warp_shape(
    images: Fact, transforms: Fact, size: Fact, *fill: Fact, interpolation: str, fill_mode: str
) -> Shape:
    if interpolation not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"`interpolation` must be NEAREST or BILINEAR, not {interpolation!r}")
    if fill_mode not in _FILL_MODES:
        raise ValueError(f"`fill_mode` must be one of {list(_FILL_MODES)}, not {fill_mode!r}")
    for value in fill:
        rules.with_rank(value, 0, "fill_value")
    batch, _, _, channels = image_dims(images)
    if not any(shapes.compatible(transforms.shape, (count, 8)) for count in (batch, 1)):
        raise ValueError(
            "`transforms` must have a row of 8 for each image, or one for all, but has shape "
            f"{format_shape(transforms.shape)}"
        )
    return (batch, *image_size(size, "output_shape"), channels)


def _warp(
    images: Array,
    transforms: Array,
    size: Array,
    fill: Any = 0,
    *,
    interpolation: str,
    fill_mode: str,
) -> Array:
    batch, height, width, _ = images.shape
    fill = np.asarray(fill).astype(images.dtype)
    rows, columns = np.indices(size.tolist(), np.float32, sparse=True)
    a, b, c, d, e, f, g, h = transforms.T[..., None, None]
    depth = g * columns + h * rows + 1
    x = _FILL_MODES[fill_mode]((a * columns + b * rows + c) / depth, width)
    y = _FILL_MODES[fill_mode]((d * columns + e * rows + f) / depth, height)
    # A point at infinity reads the border of fill values that is put around each image.
    x, y = (np.where((depth != 0) & np.isfinite(at), at, -1) for at in (x, y))
    bordered = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=fill)

    def read(y: Array, x: Array) -> Array:
        places = (at.clip(-1, n).astype(np.intp) + 1 for at, n in ((y, height), (x, width)))
        return bordered[np.arange(batch)[:, None, None], *places]  # type: ignore[no-any-return]

    if interpolation == "NEAREST":
        return read(round_half_away(y), round_half_away(x))
    top, left = np.floor(y), np.floor(x)
    down, right = (y - top)[..., None], (x - left)[..., None]
    upper, lower = (
        (1 - right) * read(at, left) + right * read(at, left + 1) for at in (top, top + 1)
    )
    return ((1 - down) * upper + down * lower).astype(images.dtype)  # type: ignore[no-any-return]


def _warp_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    """Warps the gradient back. As in TensorFlow, this only approximates the derivative."""
    images, transforms, *others = call.inputs
    matrices = ops.Reshape(ops.PadV2(transforms, [[0, 0], [0, 1]], 1.0), [-1, 3, 3])
    inverses = ops.Reshape(ops.MatrixInverse(matrices), [-1, 9])
    result = ops.ImageProjectiveTransformV2(
        grad,
        inverses[:, :8] / inverses[:, 8:],
        building.joined(building.extents(images, 1, 3)),
        interpolation=call.attrs["interpolation"],
        fill_mode=call.attrs["fill_mode"],
    )
    return [result, None, *[None] * len(others)]


for _version, _fill in [("V2", ""), ("V3", ", fill_value: float32")]:
    define(
        f"ImageProjectiveTransform{_version}",
        f"images: dtype, transforms: float32, output_shape: int32{_fill} "
        "-> transformed_images: dtype",
        "dtype: uint8 | int32 | int64 | floats; interpolation: string; "
        "fill_mode: string = 'CONSTANT'",
        shape=_warp_shape,
        constants=["output_shape"],
        kernel=_warp,
        gradient=_warp_gradient,
    )


def _glimpse_shape(
    images: Fact, size: Fact, offsets: Fact, *, uniform_noise: bool, noise: str
) -> Shape:
    if noise not in ("", "uniform", "gaussian", "zero"):
        raise ValueError(f"`noise` must be 'uniform', 'gaussian' or 'zero', not {noise!r}")
    if uniform_noise and noise not in ("", "uniform"):
        raise ValueError(f"`uniform_noise` is true, but `noise` is {noise!r}")
    batch, _, _, channels = image_dims(images, "input")
    batch, _ = shapes.merge(offsets.shape, (batch, 2)) or ()
    rules.known_vector(size, "size", 2)
    return (batch, *(rules.shape_from_tensor(size, "size") or (None, None)), channels)


def _noise(images: Array, shape: Sequence[int], kind: str) -> Array:
    """Noise in the range of each image's channels."""
    low, high = images.min((1, 2), keepdims=True), images.max((1, 2), keepdims=True)
    generator = np.random.default_rng()
    if kind == "uniform":
        return low + (high - low) * generator.random(shape, np.float32)  # type: ignore[no-any-return]
    mean, spread = images.mean((1, 2), keepdims=True), images.std((1, 2), keepdims=True)
    noise: Array = mean + spread * generator.standard_normal(shape, np.float32)
    return noise.clip(low, high)


def _glimpse(
    images: Array,
    size: Array,
    offsets: Array,
    *,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
) -> Array:
    extents = np.array(images.shape[1:3], np.float32)
    corners = offsets * extents if normalized else offsets
    if centered:
        corners = (
            (corners + extents - np.float32(size)) / 2 if normalized else corners + extents / 2
        )
    starts = corners.astype(np.intp)[..., None, None]
    y, x = starts[:, 0] + np.arange(size[0])[:, None], starts[:, 1] + np.arange(size[1])
    near_y, near_x = y.clip(0, images.shape[1] - 1), x.clip(0, images.shape[2] - 1)
    glimpses = images[np.arange(len(images))[:, None, None], near_y, near_x]
    kind = noise or ("uniform" if uniform_noise else "gaussian")
    outside = np.float32(0) if kind == "zero" else _noise(images, glimpses.shape, kind)
    return np.where(((y == near_y) & (x == near_x))[..., None], glimpses, outside)


define(
    "ExtractGlimpseV2",
    "input: float32, size: int32, offsets: float32 -> glimpse: float32",
    "centered: bool = True; normalized: bool = True; uniform_noise: bool = True; "
    "noise: string = 'uniform'",
    shape=_glimpse_shape,
    constants=["size"],
    kernel=_glimpse,
    gradient=no_gradient,
    effect=Effect.RANDOM,
)
