"""Convolutions, their transposes, and their counterparts in morphology."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value
from tensorbrook._src.library.arrays.blocks import required_space_to_batch_paddings
from tensorbrook._src.library.nn.layouts import Layout, refuse_strided_dilation, spatial_count
from tensorbrook._src.ops import building
from tensorbrook._src.ops.convolution import over_batch_axes


def _attrs(layout: Layout, strides: Any, padding: Any, dilations: Any) -> dict[str, Any]:
    return layout.attrs(strides, padding) | {"dilations": layout.per_axis(dilations, "dilations")}


def _lift_filters(layout: Layout, filters: Tensor) -> Tensor:
    return ops.ExpandDims(filters, 0) if layout.spatial == 1 else filters


def _sizes(shape: Any) -> Tensor:
    listed = shape.as_list() if isinstance(shape, TensorShape) else shape
    return building.cast(convert(listed, hint=dtypes.int32), dtypes.int32)


def _convolve(layout: Layout, x: Any, filters: Any, *window: Any) -> Tensor:
    """`window` is the strides, the padding and the dilations. `x` may have several batch axes."""
    x, filters = convert_together(x, filters)
    batch_axes = (rank_of(x) or 0) - layout.spatial - 1
    if batch_axes > 1:
        return over_batch_axes(
            lambda flat: _convolve(layout, flat, filters, *window), x, batch_axes
        )
    op = ops.Conv3D if layout.spatial == 3 else ops.Conv2D
    return layout.lower(
        op(layout.lift(x), _lift_filters(layout, filters), **_attrs(layout, *window))
    )


def _transpose(layout: Layout, x: Any, filters: Any, output_shape: Any, *window: Any) -> Tensor:
    x, filters = convert_together(x, filters)
    sizes, rank = _sizes(output_shape), layout.spatial + 2
    if not sizes.shape.is_compatible_with([rank]):
        raise ValueError(f"`output_shape` must have {rank} items, but has shape {sizes.shape}.")
    if layout.spatial == 1:
        sizes = ops.Pack(layout.lift_items(ops.Unpack.many(sizes, num=rank), 1))
    op = ops.Conv3DBackpropInputV2 if layout.spatial == 3 else ops.Conv2DBackpropInput
    filters = _lift_filters(layout, filters)
    return layout.lower(op(sizes, filters, layout.lift(x), **_attrs(layout, *window)))


@api
def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Cross-correlates along one axis. Filters with fewer channels than the input form groups."""
    return _convolve(Layout.of(1, data_format), input, filters, stride, padding, dilations)


@api
def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv1d` for an input of shape `output_shape`, used as an upsampling."""
    layout = Layout.of(1, data_format)
    return _transpose(layout, input, filters, output_shape, strides, padding, dilations)


@api
def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Cross-correlates along two axes. Filters with fewer channels than the input form groups."""
    return _convolve(Layout.of(2, data_format), input, filters, strides, padding, dilations)


@api
def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` for an input of shape `output_shape`, used as an upsampling."""
    layout = Layout.of(2, data_format)
    return _transpose(layout, input, filters, output_shape, strides, padding, dilations)


@api
def conv3d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Cross-correlates along three axes. Filters with fewer channels than the input form groups."""
    return _convolve(Layout.of(3, data_format), input, filters, strides, padding, dilations)


@api
def conv3d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` for an input of shape `output_shape`, used as an upsampling."""
    layout = Layout.of(3, data_format)
    return _transpose(layout, input, filters, output_shape, strides, padding, dilations)


@api
def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Cross-correlates along as many axes, from one to three, as the filters have."""
    input, filters = convert_together(input, filters)
    layout = Layout.of(spatial_count(filters, input), data_format)
    refuse_strided_dilation(
        layout.per_axis(strides, "strides"), layout.per_axis(dilations, "dilations")
    )
    return _convolve(layout, input, filters, strides, padding, dilations)


@api
def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution`, with as many axes as `output_shape` has."""
    sizes = _sizes(output_shape)
    rank = sizes.shape.num_elements()
    layout = Layout.of(None if rank is None else rank - 2, data_format)
    return _transpose(layout, input, filters, sizes, strides, padding, dilations)


@api
def atrous_conv2d(
    value: Any, filters: Any, rate: Any, padding: Any, name: str | None = None
) -> Tensor:
    """`conv2d` with the filter's taps `rate` pixels apart."""
    return conv2d(value, filters, 1, padding, dilations=rate)


@api
def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: Any, padding: Any, name: str | None = None
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate)


@api
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Cross-correlates each channel with filters of its own."""
    attrs = _attrs(Layout.of(2, data_format), strides, padding, dilations)
    return ops.DepthwiseConv2dNative(input, filter, **attrs)


@api
def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` for its input."""
    attrs = _attrs(Layout.of(2, data_format), strides, padding, dilations)
    op = ops.DepthwiseConv2dNativeBackpropInput
    return op(_sizes(input_sizes), filter, out_backprop, **attrs)


@api
def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` for its filter."""
    attrs = _attrs(Layout.of(2, data_format), strides, padding, dilations)
    op = ops.DepthwiseConv2dNativeBackpropFilter
    return op(input, _sizes(filter_sizes), out_backprop, **attrs)


@api
def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """`depthwise_conv2d`, and then a 1x1 convolution that mixes the channels."""
    spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    mixer = convert(pointwise_filter, hint=spread.dtype)
    if not mixer.shape.is_compatible_with([1, 1, None, None]):
        raise ValueError(f"`pointwise_filter` must be 1x1, but has shape {mixer.shape}.")
    return conv2d(spread, mixer, 1, "VALID", data_format)


@api
def dilation2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: str,
    data_format: str,
    dilations: Any,
    name: str | None = None,
) -> Tensor:
    """The largest sum of a pixel and the filter's value for it, in each window and channel."""
    if data_format != "NHWC":
        raise ValueError(f"`data_format` must be 'NHWC', not {data_format!r}.")
    return ops.Dilation2D(
        input, filters, strides=tuple(strides), rates=tuple(dilations), padding=padding
    )


@api
def erosion2d(
    value: Any,
    filters: Any,
    strides: Any,
    padding: str,
    data_format: str,
    dilations: Any,
    name: str | None = None,
) -> Tensor:
    """The dual of `dilation2d`: the smallest difference, with the filter turned around."""
    value, filters = convert_together(value, filters)
    turned = ops.ReverseV2(filters, [0, 1])
    return -dilation2d(-value, turned, strides, padding, data_format, dilations)


def _base_paddings(padding: Any, axes: list[int], rates: Tensor, filter_shape: Any) -> list[Any]:
    """The padding that the dilated op needs on each spatial axis."""
    if isinstance(padding, list | tuple):
        return [list(padding[axis]) for axis in axes]
    if padding == "VALID":
        return [[0, 0]] * len(axes)
    if padding != "SAME":
        raise ValueError(f"`padding` must be 'SAME', 'VALID' or a list, not {padding!r}.")
    if filter_shape is None:
        raise ValueError("`filter_shape` is needed to dilate with 'SAME' padding.")
    totals = (_sizes(filter_shape)[: len(axes)] - 1) * rates
    return [[total // 2, total - total // 2] for total in ops.Unpack.many(totals, num=len(axes))]


@api
def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: Any,
    op: Callable[[Tensor, int, Any], Tensor],
    filter_shape: Any = None,
    spatial_dims: Any = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilates `op(input, spatial_count, padding)`, by running it on interleaved sub-images."""
    input, rates = convert(input), convert(dilation_rate, dtypes.int32)
    count, known = rates.shape.num_elements(), static_value(rates)
    if count is None or rank_of(rates) != 1:
        raise ValueError(f"`dilation_rate` must be a vector of known length, not {rates.shape}.")
    first = 2 if data_format is not None and data_format.startswith("NC") else 1
    axes = list(range(first, first + count) if spatial_dims is None else map(int, spatial_dims))
    if len(axes) != count or axes != sorted(set(axes)) or axes[0] < 1:
        raise ValueError(f"`spatial_dims` must be {count} rising, positive axes, not {axes}.")
    if known is not None and known.min() < 1:
        raise ValueError(f"`dilation_rate` must be positive, but is {known.tolist()}.")
    if known is not None and np.all(known == 1):
        return op(input, count, padding)
    block: list[Any] = [1] * axes[-1]
    base: list[Any] = [[0, 0]] * axes[-1]
    for position, pair in enumerate(_base_paddings(padding, axes, rates, filter_shape)):
        block[axes[position] - 1], base[axes[position] - 1] = rates[position], pair
    extents = building.extents(input, 1, axes[-1] + 1)
    paddings, crops = required_space_to_batch_paddings(extents, block, base)
    result = op(ops.SpaceToBatchND(input, block, paddings), count, "VALID")
    return ops.BatchToSpaceND(result, block, crops)
