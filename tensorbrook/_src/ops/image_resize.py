"""Resizing images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Rule, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import building, image_filters as filters, rules
from tensorbrook._src.ops.image_filters import Taps
from tensorbrook._src.ops.native import resize_routines

Method = Callable[[int, int, bool, bool], Taps]

_IMAGE_TYPES = "signed | uint8 | uint16 | floats"
_GRID = "align_corners: bool = False; half_pixel_centers: bool = False"
_SPACE = (1, 2)


def image_size(size: Fact, name: str = "size") -> Dims:
    """What is known of a height and a width, which must be positive."""
    extents = rules.known_vector(size, name, 2) or ()
    if any(extent is not None and extent <= 0 for extent in extents):
        raise ValueError(f"`{name}` must be positive, but is {format_shape(extents)}")
    return extents


def image_dims(images: Fact, name: str = "images") -> Dims:
    """The dimensions of a batch of images, each of which must have pixels."""
    extents = rules.with_rank(images, 4, name)
    if 0 in extents[1:3]:
        raise ValueError(f"`{name}` has no pixels: its shape is {format_shape(extents)}")
    return extents


def _resized_shape(
    images: Fact, size: Fact, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Shape:
    if align_corners and half_pixel_centers:
        raise ValueError("`align_corners` and `half_pixel_centers` cannot both be true")
    batch, _, _, channels = image_dims(images)
    return (batch, *image_size(size), channels)


def _original_shape(grads: Fact, original: Fact) -> Shape:
    batch, _, _, channels = image_dims(grads, "grads")
    return shapes.merge(image_dims(original, "original_image"), (batch, None, None, channels))


def _resample(images: Any, maps: Sequence[Taps]) -> Any:
    """Maps the rows and then the columns of an array or a tensor, in float32."""
    if isinstance(images, Tensor):
        return maps[1].build(maps[0].build(building.cast(images, dtypes.float32), 1), 2)
    return maps[1].apply(maps[0].apply(images.astype(np.float32, copy=False), 1), 2)


def _back(grads: Any, maps: Sequence[Taps], size: Any, dtype: DType) -> Any:
    result = _resample(grads, [taps.transposed(n) for taps, n in zip(maps, size, strict=True)])
    if isinstance(result, Tensor):
        return building.cast(result, dtype)
    return result.astype(dtype.numpy, copy=False)


def _size(images: Any) -> list[int]:
    return [images.shape[axis] for axis in _SPACE]


def _values(x: Any) -> Any:
    return static_value(x) if isinstance(x, Tensor) else x


def _maps(method: Method, before: Any, after: Any, *grid: bool) -> list[Taps]:
    with np.errstate(all="ignore"):
        return [method(int(a), int(b), *grid) for a, b in zip(before, after, strict=True)]


def _take(x: Any, indices: Array, axis: int) -> Any:
    return ops.GatherV2(x, indices, axis) if isinstance(x, Tensor) else x.take(indices, axis)


def _nearest(images: Any, maps: Sequence[Taps]) -> Any:
    return _take(_take(images, maps[0].indices[:, 0], 1), maps[1].indices[:, 0], 2)


def _bilinear(images: Any, maps: Sequence[Taps]) -> Any:
    """Interpolates by differences, which keeps a flat area exactly flat."""

    def as_float(x: Any) -> Any:
        if isinstance(x, Tensor):
            return building.cast(x, dtypes.float32)
        return x.astype(np.float32, copy=False)

    rows, columns = maps
    used, places = np.unique(rows.indices, return_inverse=True)
    lines = _take(images, used, 1) if used.size < images.shape[1] else images
    left, right = (as_float(_take(lines, indices, 2)) for indices in columns.indices.T)
    lines = left + (right - left) * columns.weights[:, 1, None]
    top, bottom = (_take(lines, indices, 1) for indices in places.reshape(-1, 2).T)
    return top + (bottom - top) * rows.weights[:, 1, None, None]


def _resizing(method: Method, resample: Callable[[Any, Sequence[Taps]], Any]) -> Rule:
    """A rule that serves as the kernel and as the expansion."""

    def resize(
        images: Any, size: Any, *, align_corners: bool, half_pixel_centers: bool = False
    ) -> Any:
        grid = align_corners, half_pixel_centers
        return resample(images, _maps(method, _size(images), _values(size), *grid))

    return resize


_resize_linearly = _resizing(filters.linear, _bilinear)


def _natively_if_possible(
    images: Any, size: Any, *, align_corners: bool, half_pixel_centers: bool
) -> Any:
    """The kernel and the expansion of ResizeBilinear."""
    if not isinstance(images, Tensor):
        resized = resize_routines().bilinear(
            images, size.tolist(), align_corners, half_pixel_centers
        )
        if resized is not None:
            return resized
    elif images.dtype is dtypes.uint8:
        return NotImplemented  # The kernel is native already, and needs no plan for each size.
    return _resize_linearly(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


def _unresizing(method: Method, size_of: Callable[[Any], Any]) -> Rule:
    def unresize(
        grads: Any, original: Any, *, T: DType, align_corners: bool, half_pixel_centers: bool
    ) -> Any:
        size = size_of(original)
        maps = _maps(method, size, _size(grads), align_corners, half_pixel_centers)
        return _back(grads, maps, size, T)

    return unresize


def _grid_of(call: Call) -> dict[str, bool]:
    return {name: call.attrs[name] for name in ("align_corners", "half_pixel_centers")}


def _size_tensor(images: Tensor) -> Tensor:
    return building.joined([building.extent(images, axis) for axis in _SPACE])


def _resize_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    images, adjoint = call.inputs[0], getattr(ops, f"{call.type}Grad")
    if call.type == "ResizeNearestNeighbor":
        return [adjoint(grad, _size_tensor(images), **_grid_of(call)), None]
    result = adjoint(grad, building.cast(images, dtypes.float32), **_grid_of(call))
    return [building.cast(result, images.dtype), None]


def _unresize_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    resize = getattr(ops, call.type.removesuffix("Grad"))
    return [resize(grad, _size_tensor(call.inputs[0]), **_grid_of(call)), None]


for _name, _resize, _result in [
    ("ResizeNearestNeighbor", _resizing(filters.nearest, _nearest), "T"),
    ("ResizeBilinear", _natively_if_possible, "float32"),
    ("ResizeBicubic", _resizing(filters.cubic, _resample), "float32"),
]:
    define(
        _name,
        f"images: T, size: int32 -> resized_images: {_result}",
        f"T: {_IMAGE_TYPES}; {_GRID}",
        shape=_resized_shape,
        constants=["size"],
        kernel=_resize,
        expand=_resize,
        gradient=_resize_gradient,
    )

for _name, _method, _types in [
    ("ResizeBilinearGrad", filters.linear, "floats"),
    ("ResizeBicubicGrad", filters.cubic, "float32 | float64"),
]:
    define(
        _name,
        "grads: float32, original_image: T -> output: T",
        f"T: {_types}; {_GRID}",
        shape=_original_shape,
        kernel=_unresizing(_method, _size),
        expand=_unresizing(_method, _size),
        gradient=_unresize_gradient,
    )

define(
    "ResizeNearestNeighborGrad",
    "grads: T, size: int32 -> output: T",
    f"T: uint8 | int8 | int32 | floats; {_GRID}",
    shape=_resized_shape,
    constants=["size"],
    kernel=_unresizing(filters.nearest, _values),
    expand=_unresizing(filters.nearest, _values),
    gradient=_unresize_gradient,
)

define(
    "ResizeArea",
    "images: T, size: int32 -> resized_images: float32",
    f"T: {_IMAGE_TYPES}; align_corners: bool = False",
    shape=_resized_shape,
    constants=["size"],
    kernel=_resizing(filters.area, _resample),
    expand=_resizing(filters.area, _resample),
    gradient=no_gradient,
)


def _check_transform(scale: Fact, translation: Fact, kernel_type: str) -> None:
    if kernel_type.lower() not in filters.KERNELS:
        raise ValueError(f"`kernel_type` is {kernel_type!r}, not one of {list(filters.KERNELS)}")
    rules.known_vector(scale, "scale", 2)
    rules.known_vector(translation, "translation", 2)


def _scaled_shape(images: Fact, size: Fact, *transform: Fact, kernel_type: str) -> Shape:
    _check_transform(transform[0], transform[1], kernel_type)
    return _resized_shape(images, size)


def _unscaled_shape(grads: Fact, original: Fact, *transform: Fact, kernel_type: str) -> Shape:
    _check_transform(transform[0], transform[1], kernel_type)
    return _original_shape(grads, original)


def _scale(images: Array, size: Array, *transform: Array, kernel_type: str, antialias: bool) -> Any:
    axes = zip(_size(images), size.tolist(), *transform, strict=True)
    return _resample(images, [filters.filtered(kernel_type, antialias, *axis) for axis in axes])


def _unscale(
    grads: Array, original: Array, *transform: Array, kernel_type: str, antialias: bool
) -> Any:
    axes = zip(_size(original), _size(grads), *transform, strict=True)
    maps = [filters.filtered(kernel_type, antialias, *axis) for axis in axes]
    return _back(grads, maps, _size(original), dtypes.float32)


def _filter_of(call: Call) -> dict[str, Any]:
    return {name: call.attrs[name] for name in ("kernel_type", "antialias")}


def _scale_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    images, _, *transform = call.inputs
    original = building.cast(images, dtypes.float32)
    result = ops.ScaleAndTranslateGrad(grad, original, *transform, **_filter_of(call))
    return [building.cast(result, images.dtype), None, None, None]


def _unscale_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    grads, _, *transform = call.inputs
    result = ops.ScaleAndTranslate(grad, _size_tensor(grads), *transform, **_filter_of(call))
    return [result, None, None, None]


_FILTER = "kernel_type: string = 'lanczos3'; antialias: bool = True"

define(
    "ScaleAndTranslate",
    "images: T, size: int32, scale: float32, translation: float32 -> resized_images: float32",
    f"T: {_IMAGE_TYPES}; {_FILTER}",
    shape=_scaled_shape,
    constants=["size"],
    kernel=_scale,
    gradient=_scale_gradient,
)

define(
    "ScaleAndTranslateGrad",
    "grads: T, original_image: T, scale: float32, translation: float32 -> output: T",
    f"T: float32; {_FILTER}",
    shape=_unscaled_shape,
    kernel=_unscale,
    gradient=_unscale_gradient,
)
