"""Convolutions, each with the two ops that give its gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, with_attributes_of
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, convolution_kernels as kernels, rules
from tensorbrook._src.ops.windows import (
    EXPLICIT_PADDING,
    FORMATS,
    PADDING,
    Sliding,
    make_sliding,
    require_gradient_shape,
    sliding_kernel,
    sliding_rule,
    window_attrs,
)


def _output_shape(depthwise: bool, sliding: Sliding, x: Fact, filters: Fact) -> Dims:
    batch, spatial, channels = sliding.split(x)
    *window, depth, outputs = rules.with_rank(filters, sliding.rank, "filter")
    described = f"a filter of shape {format_shape(filters.shape)}"
    if 0 in (*window, depth):
        raise ValueError(f"Only the last dimension of {described} may be zero")
    if depth is not None and channels is not None:
        if channels % depth or not channels or (depthwise and channels != depth):
            raise ValueError(f"An input with {channels} channels does not fit {described}")
        if outputs is not None and outputs % (channels // depth):
            raise ValueError(
                f"An input with {channels} channels makes {channels // depth} groups, which "
                f"cannot share the outputs of {described} evenly"
            )
    if depthwise:
        depth = depth or channels
        outputs = None if depth is None or outputs is None else depth * outputs
    return sliding.join(batch, sliding.positions(spatial, tuple(window)), outputs)


def _full_input_shape(sliding: Sliding, sizes: Dims, filters: Dims, grad: Dims) -> Any:
    """A 2-D convolution's `input_sizes` may give only the height and the width."""
    if len(sizes) == 2 == len(sliding.strides):
        return sliding.join(grad[0], sizes, filters[-2])
    return sizes


def _input_gradient_shape(
    depthwise: bool, sliding: Sliding, sizes: Fact, filters: Fact, grad: Fact
) -> Dims:
    shape = rules.shape_from_tensor(sizes, "input_sizes")
    filter_shape = rules.with_rank(filters, sliding.rank, "filter")
    grad_shape = rules.with_rank(grad, sliding.rank, "out_backprop")
    x = Fact(shape and _full_input_shape(sliding, shape, filter_shape, grad_shape))
    require_gradient_shape(grad, _output_shape(depthwise, sliding, x, filters))
    batch, spatial, channels = sliding.split(x)
    return sliding.join(grad_shape[0] if batch is None else batch, spatial, channels)


def _filter_gradient_shape(
    depthwise: bool, sliding: Sliding, x: Fact, sizes: Fact, grad: Fact
) -> Dims:
    filters = Fact(rules.shape_from_tensor(sizes, "filter_sizes"))
    require_gradient_shape(grad, _output_shape(depthwise, sliding, x, filters))
    return rules.with_rank(filters, sliding.rank, "filter")


def _grouped_shape(depthwise: bool, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A depthwise filter is a grouped one with one channel in each group."""
    return (*shape[:-2], 1, shape[-2] * shape[-1]) if depthwise else shape


def _convolve(depthwise: bool, sliding: Sliding, x: Array, filters: Array) -> Array:
    filters = filters.reshape(_grouped_shape(depthwise, filters.shape))
    return sliding.restore(kernels.convolve(sliding, sliding.channels_last(x), filters))


def _input_gradient(
    depthwise: bool, sliding: Sliding, sizes: Array, filters: Array, grad: Array
) -> Array:
    shape = _full_input_shape(sliding, tuple(sizes.tolist()), filters.shape, grad.shape)
    batch, spatial, channels = sliding.split(Fact(shape))
    last: Any = batch, *spatial, channels
    filters = filters.reshape(_grouped_shape(depthwise, filters.shape))
    result = kernels.input_gradient(sliding, last, filters, sliding.channels_last(grad))
    return sliding.restore(result)


def _filter_gradient(
    depthwise: bool, sliding: Sliding, x: Array, sizes: Array, grad: Array
) -> Array:
    shape = tuple(sizes.tolist())
    x, grad = sliding.channels_last(x), sliding.channels_last(grad)
    return kernels.filter_gradient(sliding, x, _grouped_shape(depthwise, shape), grad).reshape(
        shape
    )


def _define_family(
    names: tuple[str, str, str],
    attributes: str,
    *,
    types: str = "floats",
    sizes_type: str = "int32",
    depthwise: bool = False,
) -> None:
    """A convolution is bilinear, so the gradients of each of its three ops are the other two."""

    def bound(shape: Any, kernel: Any) -> dict[str, Any]:
        return {
            "shape": sliding_rule(functools.partial(shape, depthwise)),
            "kernel": sliding_kernel(functools.partial(kernel, depthwise)),
        }

    forward = define(
        names[0],
        "input: T, filter: T -> output: T",
        f"T: {types}; {attributes}",
        **bound(_output_shape, _convolve),
    )
    for_input = define(
        names[1],
        f"input_sizes: {sizes_type}, filter: T, out_backprop: T -> output: T",
        f"T: {types}; {attributes}" + "; Tshape: int32 | int64 = int32" * (sizes_type == "Tshape"),
        constants=["input_sizes"],
        **bound(_input_gradient_shape, _input_gradient),
    )
    for_filter = define(
        names[2],
        "input: T, filter_sizes: int32, out_backprop: T -> output: T",
        f"T: floats; {attributes}",
        constants=["filter_sizes"],
        **bound(_filter_gradient_shape, _filter_gradient),
    )

    @forward.define_gradient
    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        (x, filters), needs, attrs = call.inputs, call.needs, window_attrs(call)
        return [
            for_input(building.shape_of(x), filters, grad, **attrs) if needs[0] else None,
            for_filter(x, building.shape_of(filters), grad, **attrs) if needs[1] else None,
        ]

    @for_input.define_gradient
    def gradient_of_input_op(call: Call, grad: Tensor) -> list[Tensor | None]:
        (_, filters, first), needs, attrs = call.inputs, call.needs, window_attrs(call)
        return [
            None,
            for_filter(grad, building.shape_of(filters), first, **attrs) if needs[1] else None,
            forward(grad, filters, **attrs) if needs[2] else None,
        ]

    @for_filter.define_gradient
    def gradient_of_filter_op(call: Call, grad: Tensor) -> list[Tensor | None]:
        (x, _, first), needs, attrs = call.inputs, call.needs, window_attrs(call)
        return [
            for_input(building.shape_of(x), grad, first, **attrs) if needs[0] else None,
            None,
            forward(x, grad, **attrs) if needs[2] else None,
        ]


_PLANAR = f"{EXPLICIT_PADDING}; {FORMATS[4]}; dilations: list(int) = [1, 1, 1, 1]"

_define_family(
    ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    f"strides: list(int); use_cudnn_on_gpu: bool = True; {_PLANAR}",
    types="floats | int32",
)

_define_family(
    (
        "DepthwiseConv2dNative",
        "DepthwiseConv2dNativeBackpropInput",
        "DepthwiseConv2dNativeBackpropFilter",
    ),
    f"strides: list(int); {_PLANAR}",
    depthwise=True,
)

_define_family(
    ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    f"strides: list(int) >= 5; {PADDING}; {FORMATS[5]}; dilations: list(int) = [1, 1, 1, 1, 1]",
    sizes_type="Tshape",
)


def _define_shapeless(name: str, position: int, types: str) -> None:
    """A gradient op that takes the tensor at `position` itself, in place of its shape."""

    def shape(sliding: Sliding, x: Fact, filters: Fact, grad: Fact) -> Dims:
        require_gradient_shape(grad, _output_shape(False, sliding, x, filters))
        return rules.with_rank((x, filters)[position], 4, "input")

    def expand(*inputs: Tensor, **attrs: Any) -> Tensor:
        sized = [building.shape_of(t) if i == position else t for i, t in enumerate(inputs)]
        return getattr(ops, name)(*sized, **attrs)  # type: ignore[no-any-return]

    rule = sliding_rule(shape)
    define(
        f"{name}V2",
        "input: T, filter: T, out_backprop: T -> output: T",
        f"T: {types}; strides: list(int); use_cudnn_on_gpu: bool = True; {_PLANAR}",
        shape=rule,
        expand=with_attributes_of(rule, expand),
    )


_define_shapeless("Conv2DBackpropInput", 0, "floats | int32")
_define_shapeless("Conv2DBackpropFilter", 1, "floats")


def _fixed_rank_attrs(attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a Conv op, as Conv2D or Conv3D takes them."""
    rank = len(attrs["strides"])
    if rank not in (4, 5):
        raise ValueError(f"There must be 2 or 3 spatial dimensions, but `strides` has {rank} items")
    if rank == 5 and attrs["padding"] == "EXPLICIT":
        raise errors.unimplemented("Explicit padding is for two spatial dimensions only")
    letters = "DHW"[5 - rank :]
    is_first = attrs["data_format"] == "CHANNELS_FIRST"
    return {name: value for name, value in attrs.items() if value != ()} | {
        "data_format": f"NC{letters}" if is_first else f"N{letters}C"
    }


def _general_shape(
    x: Fact,
    filters: Fact,
    *,
    batch_dims: int,
    groups: int,
    strides: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...],
    data_format: str,
    dilations: tuple[int, ...],
) -> Dims:
    window = {"strides": strides, "padding": padding, "data_format": data_format}
    attrs = _fixed_rank_attrs(window | {"dilations": dilations})
    sliding = make_sliding(**attrs, explicit_paddings=explicit_paddings)
    if batch_dims < 0:
        raise ValueError(f"`batch_dims` must not be negative, but is {batch_dims}")
    shape = rules.with_rank(x, batch_dims + sliding.rank - 1, "input")
    example = Fact((None, *shape[batch_dims:]))
    channels, depth = (
        sliding.split(example)[2],
        rules.with_rank(filters, sliding.rank, "filter")[-2],
    )
    if channels and depth and channels != depth * groups:
        raise ValueError(f"{channels} channels are not {groups} groups of the filter's {depth}")
    return shape[:batch_dims] + _output_shape(False, sliding, example, filters)[1:]


def _expand_general(x: Tensor, filters: Tensor, *, batch_dims: int, **attrs: Any) -> Tensor:
    del attrs["groups"]  # The shapes tell.
    op = ops.Conv2D if len(attrs["strides"]) == 4 else ops.Conv3D
    return over_batch_axes(
        lambda flat: op(flat, filters, **_fixed_rank_attrs(attrs)), x, batch_dims
    )


def over_batch_axes(function: Callable[[Tensor], Tensor], x: Tensor, count: int) -> Tensor:
    """Applies a function that expects one batch axis to a tensor that has `count` of them."""
    examples = building.extent_product(x, stop=count)
    y = function(ops.Reshape(x, building.joined([examples], building.extents(x, count))))
    return ops.Reshape(y, building.joined(building.extents(x, stop=count), building.extents(y, 1)))


define(
    "Conv",
    "input: T, filter: T -> output: T",
    f"T: floats | int32; strides: list(int); {EXPLICIT_PADDING}; "
    "data_format: 'CHANNELS_FIRST' | 'CHANNELS_LAST' = 'CHANNELS_LAST'; "
    "dilations: list(int) = []; batch_dims: int = 1; groups: int = 1",
    shape=_general_shape,
    expand=with_attributes_of(_general_shape, _expand_general),
)
