"""Activation functions."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, short_cuts
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn.axes import move_from_last, move_to_last
from tensorbrook._src.ops import activations, building

_relu = short_cuts.unary("Relu")


@api
def relu(features: Any, name: str | None = None) -> Tensor:
    """`max(features, 0)`."""
    return _relu(features)


@api
def relu6(features: Any, name: str | None = None) -> Tensor:
    """`features`, kept between 0 and 6."""
    return ops.Relu6(features)


@api
def crelu(features: Any, axis: Any = -1, name: str | None = None) -> Tensor:
    """The positive and the negative part of `features`, side by side along `axis`."""
    features = convert(features)
    return ops.Relu(ops.ConcatV2([features, -features], axis))


@api
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """`features` where positive, and `alpha * features` elsewhere. Integers become float32."""
    features = convert(features)
    if features.dtype.is_integer:
        features = building.cast(features, dtypes.float32)
    return ops.LeakyRelu(features, alpha=float(alpha))


@api
def elu(features: Any, name: str | None = None) -> Tensor:
    """`features` where positive, and `exp(features) - 1` elsewhere."""
    return ops.Elu(features)


@api
def selu(features: Any, name: str | None = None) -> Tensor:
    """ELU, scaled so that it keeps a mean of 0 and a variance of 1."""
    return ops.Selu(features)


@api
def softplus(features: Any, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`, without overflow."""
    return ops.Softplus(features)


@api
def softsign(features: Any, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""
    return ops.Softsign(features)


@api
def silu(features: Any, beta: Any = 1.0) -> Tensor:
    """`features * sigmoid(beta * features)`."""
    x = convert(features)
    if isinstance(beta, int | float):
        return x * ops.Sigmoid(x if beta == 1 else x * beta)
    return x * ops.Sigmoid(x * building.cast(convert(beta), x.dtype))


@api
def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    """`features` times the normal distribution function of it, or a tanh that is close to that."""
    x = convert(features)
    if not x.dtype.is_floating:
        raise ValueError(f"`features` must be floating point, but has dtype {x.dtype.name}.")
    return activations.gelu(x, approximate)


@api
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Probabilities in proportion to `exp(logits)`, along `axis` (the last by default)."""
    return move_from_last(ops.Softmax(move_to_last(convert(logits), axis)), axis)


@api
def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, accurate even where that underflows."""
    return move_from_last(ops.LogSoftmax(move_to_last(convert(logits), axis)), axis)


@api
def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Adds one number to each channel: the last axis, or axis 1 if `data_format` starts "NC"."""
    value, bias = convert_together(value, bias)
    if data_format is not None and data_format.startswith("NC"):
        return ops.BiasAdd(value, bias, data_format="NCHW")
    if data_format is not None and not (data_format.startswith("N") and data_format.endswith("C")):
        raise ValueError(f"`data_format` must be like 'N...C' or 'NC...', not {data_format!r}.")
    return ops.BiasAdd(value, bias)
