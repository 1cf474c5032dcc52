"""The convolution ops that `tf` itself offers, with their attributes as they are."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def conv(
    input: Any,
    filter: Any,
    strides: Any,
    padding: str,
    explicit_paddings: Any = [],  # noqa: B006
    data_format: str = "CHANNELS_LAST",
    dilations: Any = [],  # noqa: B006
    batch_dims: int = 1,
    groups: int = 1,
    name: str | None = None,
) -> Tensor:
    """Cross-correlates along two or three axes, which follow `batch_dims` batch axes."""
    return ops.Conv(
        input,
        filter,
        strides=strides,
        padding=padding,
        explicit_paddings=explicit_paddings,
        data_format=data_format,
        dilations=dilations,
        batch_dims=batch_dims,
        groups=groups,
    )


def _gradient(op: Op, inputs: tuple[Any, ...], *values: Any) -> Tensor:
    names = (
        "strides",
        "padding",
        "use_cudnn_on_gpu",
        "explicit_paddings",
        "data_format",
        "dilations",
    )
    return op(*inputs, **dict(zip(names, values, strict=True)))


@api
def conv2d_backprop_input_v2(
    input: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    use_cudnn_on_gpu: bool = True,
    explicit_paddings: Any = [],  # noqa: B006
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of a 2-D convolution for its input, of which only the shape matters."""
    attrs = strides, padding, use_cudnn_on_gpu, explicit_paddings, data_format, dilations
    return _gradient(ops.Conv2DBackpropInputV2, (input, filter, out_backprop), *attrs)


@api
def conv2d_backprop_filter_v2(
    input: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    use_cudnn_on_gpu: bool = True,
    explicit_paddings: Any = [],  # noqa: B006
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of a 2-D convolution for its filter, of which only the shape matters."""
    attrs = strides, padding, use_cudnn_on_gpu, explicit_paddings, data_format, dilations
    return _gradient(ops.Conv2DBackpropFilterV2, (input, filter, out_backprop), *attrs)
