"""Adding a vector along the channel axis."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.reductions import accurate_sum

_ATTRIBUTES = "T: numbers; data_format: 'NHWC' | 'NCHW' = 'NHWC'"


def channel_axis(rank: int, data_format: str) -> int:
    return 1 if data_format.startswith("NC") else rank - 1


def other_axes(rank: int, data_format: str) -> tuple[int, ...]:
    """All axes but that of the channels."""
    return tuple(axis for axis in range(rank) if axis != channel_axis(rank, data_format))


def along_channels(vector: Tensor, like: Tensor, data_format: str) -> Tensor:
    """One value per channel, shaped to broadcast against `like`."""
    if not data_format.startswith("NC"):
        return vector
    rank = rank_of(like)
    if rank is not None:
        return ops.Reshape(vector, building.int_vector([-1] + [1] * (rank - 2)))
    return ops.Reshape(vector, ops.ConcatV2([[-1], ops.Fill([ops.Rank(like) - 2], 1)], 0))


def _bias_add_shape(value: Fact, bias: Fact, *, data_format: str = "NHWC") -> Shape:
    rules.require_min_rank(value, 2, "value")
    (count,) = rules.with_rank(bias, 1, "bias")
    if value.shape is None:
        return None
    axis = channel_axis(len(value.shape), data_format)
    if not shapes.compatible((count,), (value.shape[axis],)):
        raise ValueError(
            f"There must be one bias for each channel, but there are {count} for a tensor of "
            f"shape {format_shape(value.shape)} in format {data_format}"
        )
    return value.shape if count is None else (*value.shape[:axis], count, *value.shape[axis + 1 :])


def _bias_add(value: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    if data_format == "NCHW":
        bias = bias.reshape(bias.shape + (1,) * (value.ndim - 2))
    return value + bias


def _expand_bias_add(value: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Tensor:
    return value + along_channels(bias, value, data_format)


def _bias_add_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    data_format = call.attrs.get("data_format", "NHWC")
    return [grad, _BIAS_ADD_GRAD(grad, data_format=data_format) if call.needs[1] else None]


for _name, _attributes in [("BiasAdd", _ATTRIBUTES), ("BiasAddV1", "T: numbers")]:
    define(
        _name,
        "value: T, bias: T -> output: T",
        _attributes,
        shape=_bias_add_shape,
        kernel=_bias_add,
        expand=_expand_bias_add,
        gradient=_bias_add_gradient,
    )


def _bias_add_grad_shape(grad: Fact, *, data_format: str) -> Shape:
    rules.require_min_rank(grad, 2, "out_backprop")
    return (None if grad.shape is None else grad.shape[channel_axis(len(grad.shape), data_format)],)


def _bias_add_grad(grad: Array, *, data_format: str) -> Any:
    return accurate_sum(grad, other_axes(grad.ndim, data_format))


def _expand_bias_add_grad(grad: Tensor, *, data_format: str) -> Tensor:
    return ops.Sum(grad, building.int_vector(other_axes(len(grad.shape), data_format)))


def _bias_add_grad_gradient(call: Call, grad: Tensor) -> Tensor:
    (like,) = call.inputs
    spread = along_channels(grad, like, call.attrs["data_format"])
    return ops.BroadcastTo(spread, building.shape_of(like))


_BIAS_ADD_GRAD = define(
    "BiasAddGrad",
    "out_backprop: T -> output: T",
    _ATTRIBUTES,
    shape=_bias_add_grad_shape,
    kernel=_bias_add_grad,
    expand=_expand_bias_add_grad,
    gradient=_bias_add_grad_gradient,
)
