"""Batch normalization as one op. Its statistics are float32 whatever the input's dtype."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Call, Rule, define, with_attributes_of
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape, is_static
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.bias import along_channels, channel_axis, other_axes
from tensorbrook._src.ops.formulas import single


def _image_and_vector(x: Fact, data_format: str, **vectors: Fact) -> tuple[Dims, Dims]:
    """The shape of `x`, and that of the vectors, which have one value for each of its channels."""
    shape = list(rules.with_rank(x, len(data_format), "x"))
    axis = channel_axis(len(shape), data_format)
    for name, vector in vectors.items():
        (length,) = rules.with_rank(vector, 1, name)
        if not shapes.compatible((length,), (shape[axis],)):
            raise ValueError(
                f"`{name}` has {length} values, but there must be one for each channel of `x`, "
                f"which has shape {format_shape(tuple(shape))} in format {data_format}"
            )
        shape[axis] = shape[axis] if length is None else length
    return tuple(shape), (shape[axis],)


class _PerChannel:
    """Moves between a batch and vectors of one value per channel."""

    def __init__(self, x: Tensor, data_format: str) -> None:
        self._x, self._format = x, data_format
        self._axes = other_axes(len(data_format), data_format)

    def spread(self, vector: Tensor) -> Tensor:
        return along_channels(vector, self._x, self._format)

    def total(self, values: Tensor) -> Tensor:
        return ops.Sum(values, building.int_vector(self._axes))

    def count(self) -> Tensor:
        shape = dims(self._x)
        if is_static(shape):
            return convert(math.prod(shape[axis] for axis in self._axes), dtypes.float32)
        extents = ops.GatherV2(ops.Shape(self._x), building.int_vector(self._axes), 0)
        return ops.Prod(_single(extents), 0)


def _single(x: Tensor) -> Tensor:
    return building.cast(x, dtypes.float32)


def _forward_shapes(
    x: Fact,
    scale: Fact,
    offset: Fact,
    mean: Fact,
    variance: Fact,
    *,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> list[Shape]:
    is_unused = is_training and exponential_avg_factor == 1
    running = {} if is_unused else {"mean": mean, "variance": variance}
    shape, vector = _image_and_vector(x, data_format, scale=scale, offset=offset, **running)
    return [shape, vector, vector, vector, vector]


def _normalize(
    x: Tensor,
    *vectors: Tensor,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Tensor]:
    """The result, the running mean and variance, and the mean and variance that were used."""
    scale, offset, mean, variance = map(_single, vectors)
    running = [mean, variance]
    channels = _PerChannel(x, data_format)
    wide = _single(x)
    if is_training:
        count = channels.count()
        mean = channels.total(wide) / count
    centred = wide - channels.spread(mean)
    if is_training:
        variance = channels.total(ops.Square(centred)) / count
        found = [mean, variance * (count / ops.Maximum(count - 1, 1))]
        share = single(exponential_avg_factor)
        running = [
            new if share == 1 else old * (1 - share) + new * share
            for old, new in zip(running, found, strict=True)
        ]
    factor = scale * ops.Rsqrt(variance + epsilon)
    y = centred * channels.spread(factor) + channels.spread(offset)
    statistics = [building.cast(t, vectors[0].dtype) for t in (*running, mean, variance)]
    return [building.cast(y, x.dtype), *statistics]


def _with_workspace(rule: Rule, workspace: Rule) -> Rule:
    """Adds the sixth output of the third version, which only a GPU library has a use for."""

    def extended(*inputs: Any, **attrs: Any) -> list[Any]:
        return [*rule(*inputs, **attrs), workspace(inputs[1].dtype)]

    return with_attributes_of(rule, extended)


def _backward_shapes(
    grad: Fact, x: Fact, scale: Fact, mean: Fact, variance: Fact, *workspace: Fact, data_format: str
) -> list[Shape]:
    shape, vector = _image_and_vector(
        Fact(rules.merged_shape(grad, x)),
        data_format,
        scale=scale,
        reserve_space_1=mean,
        reserve_space_2=variance,
    )
    return [shape, vector, vector, (0,), (0,)]


def _backward(
    grad: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    *workspace: Tensor,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> list[Tensor]:
    channels = _PerChannel(x, data_format)
    grad = _single(grad)
    centred = _single(x) - channels.spread(mean)
    inverse = ops.Rsqrt(variance + epsilon)
    for_offset = channels.total(grad)
    for_scale = channels.total(grad * centred) * inverse
    if is_training:
        count = channels.count()
        through_variance = centred * channels.spread(for_scale * inverse / count)
        grad = grad - channels.spread(for_offset / count) - through_variance
    for_x = building.cast(grad * channels.spread(scale * inverse), x.dtype)
    unused = convert(np.zeros(0, np.float32))
    return [for_x, for_scale, for_offset, unused, unused]


def _gradient(call: Call, for_y: Any, *others: Any) -> list[Tensor | None]:
    """The running statistics pass no gradient. The saved ones get one in a second derivative."""
    x, scale = call.inputs[:2]
    attrs = {name: call.attrs[name] for name in ("epsilon", "data_format", "is_training")}
    mean, variance = call.outputs[3:5] if attrs["is_training"] else call.inputs[3:5]
    for_y = ops.ZerosLike(x) if for_y is None else convert(for_y)
    backward = getattr(ops, call.type.replace("Norm", "NormGrad"))
    saved = map(_single, (scale, mean, variance, *call.outputs[5:]))
    for_x, *for_vectors = backward.many(for_y, x, *saved, **attrs)[:3]
    for_mean, for_variance = others[2:4] if attrs["is_training"] else (None, None)
    channels = _PerChannel(x, attrs["data_format"])
    if for_mean is not None:
        for_x += building.cast(channels.spread(_single(for_mean) / channels.count()), x.dtype)
    if for_variance is not None:
        slope = channels.spread(_single(for_variance) * 2 / channels.count())
        for_x += building.cast((_single(x) - channels.spread(_single(mean))) * slope, x.dtype)
    return [for_x, *(building.cast(t, scale.dtype) for t in for_vectors), None, None]


def _typed(names: str, dtype: str) -> str:
    return ", ".join(f"{name}: {dtype}" for name in names.split())


def _define_version(version: int) -> None:
    suffix, u = (f"V{version}", "U") if version > 1 else ("", "T")
    types = "T: float16 | bfloat16 | float32; U: float32" if version > 1 else "T: float32"
    is_latest = version == 3
    formats = "'NHWC' | 'NCHW'" + " | 'NDHWC' | 'NCDHW'" * is_latest
    mode = f"data_format: {formats} = 'NHWC'; is_training: bool = True"
    saved = _typed("reserve_space_1 reserve_space_2" + " reserve_space_3" * is_latest, u)
    unused = "reserve_space_4 reserve_space_5" if is_latest else "reserve_space_3 reserve_space_4"
    define(
        f"FusedBatchNorm{suffix}",
        f"x: T, {_typed('scale offset mean variance', u)} "
        f"-> y: T, {_typed('batch_mean batch_variance', u)}, {saved}",
        f"{types}{' | bfloat16' * is_latest}; epsilon: float = 0.0001; "
        f"exponential_avg_factor: float = 1; {mode}",
        shape=_with_workspace(_forward_shapes, lambda dtype: ()) if is_latest else _forward_shapes,
        expand=_with_workspace(_normalize, lambda dtype: convert(0, dtype))
        if is_latest
        else _normalize,
        gradient=_gradient,
        sparse_gradients=True,
    )
    define(
        f"FusedBatchNormGrad{suffix}",
        f"y_backprop: T, x: T, scale: {'float32' if version > 1 else 'T'}, {saved} "
        f"-> x_backprop: T, {_typed(f'scale_backprop offset_backprop {unused}', u)}",
        f"{types}; epsilon: float = 0.0001; {mode}",
        shape=_backward_shapes,
        expand=_backward,
    )


for _version in (1, 2, 3):
    _define_version(_version)
