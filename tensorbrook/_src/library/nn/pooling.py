"""Pooling."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn.convolution import with_space_to_batch
from tensorbrook._src.library.nn.layouts import Layout, refuse_strided_dilation, spatial_count
from tensorbrook._src.library.random.seeds import get_seed


class MaxPoolWithArgmax(NamedTuple):
    output: Tensor
    argmax: Tensor


class FractionalPool(NamedTuple):
    """The pooled images, and the edges of the cells."""

    output: Tensor
    row_pooling_sequence: Tensor
    col_pooling_sequence: Tensor


def _pool(kind: str, layout: Layout, x: Any, ksize: Any, strides: Any, padding: Any) -> Tensor:
    attrs = layout.attrs(strides, padding)
    if kind == "Avg" and "explicit_paddings" in attrs:
        raise TypeError(f"`padding` must be 'SAME' or 'VALID' for an average, not {padding}.")
    if (kind, layout.spatial) == ("Max", 2):  # This op alone has a default dtype.
        x = convert(x, hint=dtypes.float32)
    op: Op = getattr(ops, f"{kind}Pool3D" if layout.spatial == 3 else f"{kind}Pool")
    return layout.lower(op(layout.lift(x), ksize=layout.per_axis(ksize, "ksize"), **attrs))


@api
def max_pool(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The maximum of each window, along all spatial axes."""
    input = convert(input)
    layout = Layout.of(spatial_count(input), data_format)
    return _pool("Max", layout, input, ksize, strides, padding)


@api
def max_pool1d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """The maximum of each window, along one axis."""
    return _pool("Max", Layout.of(1, data_format), input, ksize, strides, padding)


@api
def max_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The maximum of each window, along two axes."""
    return _pool("Max", Layout.of(2, data_format), input, ksize, strides, padding)


@api
def max_pool3d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """The maximum of each window, along three axes."""
    return _pool("Max", Layout.of(3, data_format), input, ksize, strides, padding)


@api
def avg_pool(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The mean of each window, not counting padding, along all spatial axes."""
    input = convert(input)
    layout = Layout.of(spatial_count(input), data_format)
    return _pool("Avg", layout, input, ksize, strides, padding)


@api
def avg_pool1d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, not counting padding, along one axis."""
    return _pool("Avg", Layout.of(1, data_format), input, ksize, strides, padding)


@api
def avg_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, not counting padding, along two axes."""
    return _pool("Avg", Layout.of(2, data_format), input, ksize, strides, padding)


@api
def avg_pool3d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, not counting padding, along three axes."""
    return _pool("Avg", Layout.of(3, data_format), input, ksize, strides, padding)


@api
def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """ "MAX" or "AVG" pooling along as many axes as the window has. It may be dilated."""
    input = convert(input)
    layout = Layout.of(len(window_shape), data_format)
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"`pooling_type` must be 'MAX' or 'AVG', not {pooling_type!r}.")
    if spatial_count(input) not in (None, layout.spatial):
        raise ValueError(f"The window {window_shape} does not fit an input of shape {input.shape}.")
    steps, rates = layout.per_axis(strides, "strides"), layout.per_axis(dilations, "dilations")
    refuse_strided_dilation(steps, rates)
    if np.greater(steps, layout.per_axis(window_shape, "window_shape")).any():
        raise ValueError(f"The strides {strides} must not be above the window {window_shape}.")

    def undilated(x: Tensor, count: int, padding: str) -> Tensor:
        return _pool(pooling_type.capitalize(), layout, x, window_shape, strides, padding)

    if max(rates) == 1:
        return undilated(input, layout.spatial, padding)
    if padding == "SAME":
        raise ValueError("Dilated pooling needs 'VALID' padding.")
    spatial_rates = (rates[2:] if layout.channels_first else rates[1:-1])[-layout.spatial :]
    return with_space_to_batch(input, spatial_rates, padding, undilated, data_format=data_format)


@api
def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: Any = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> MaxPoolWithArgmax:
    """Each window's maximum, and its index in the flattened example or the flattened batch."""
    if data_format != "NHWC":
        raise ValueError(f"`data_format` must be 'NHWC', not {data_format!r}.")
    layout = Layout.of(2, data_format)
    results = ops.MaxPoolWithArgmax.many(
        input,
        ksize=layout.per_axis(ksize, "ksize"),
        strides=layout.per_axis(strides, "strides"),
        padding=padding,
        Targmax=output_dtype,
        include_batch_in_index=include_batch_in_index,
    )
    return MaxPoolWithArgmax(*results)


def _fractional(op: Op, value: Any, pooling_ratio: Any, seed: int, **attrs: Any) -> FractionalPool:
    ratios = np.ravel(pooling_ratio).tolist()
    if len(ratios) < 3:
        ratios = [1, ratios[0], ratios[-1], 1]
    if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1 or min(ratios) < 1:
        raise ValueError(
            "`pooling_ratio` must have 1, 2 or 4 numbers of at least 1, with exactly 1 for the "
            f"batch and the channels, but is {pooling_ratio}."
        )
    if seed != 0:
        attrs["seed"], attrs["seed2"] = get_seed(seed)
    results = op.many(value, pooling_ratio=tuple(ratios), deterministic=seed != 0, **attrs)
    return FractionalPool(*results)


@api
def fractional_max_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> FractionalPool:
    """The maximum of each cell of a random grid, which a seed other than 0 fixes."""
    style = {"pseudo_random": pseudo_random, "overlapping": overlapping}
    return _fractional(ops.FractionalMaxPool, value, pooling_ratio, seed, **style)


@api
def fractional_avg_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> FractionalPool:
    """The mean of each cell of a random grid, which a seed other than 0 fixes."""
    style = {"pseudo_random": pseudo_random, "overlapping": overlapping}
    return _fractional(ops.FractionalAvgPool, value, pooling_ratio, seed, **style)
