"""Simulating quantized arithmetic in floating point, for training models that will be quantized."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


class RangeGradients(NamedTuple):
    backprops_wrt_input: Tensor
    backprop_wrt_min: Tensor
    backprop_wrt_max: Tensor


@api
def fake_quant_with_min_max_args(
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Rounds to evenly spaced levels over a fixed range, which is moved so that 0 is a level."""
    return ops.FakeQuantWithMinMaxArgs(
        inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )


@api
def fake_quant_with_min_max_args_gradient(
    gradients: Any,
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`gradients` where the inputs are within the range, and 0 elsewhere."""
    return ops.FakeQuantWithMinMaxArgsGradient(
        gradients, inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )


@api
def fake_quant_with_min_max_vars(
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Rounds to evenly spaced levels between two scalars that can be learned."""
    return ops.FakeQuantWithMinMaxVars(
        inputs, min, max, num_bits=num_bits, narrow_range=narrow_range
    )


@api
def fake_quant_with_min_max_vars_gradient(
    gradients: Any,
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> RangeGradients:
    """The gradients for the inputs and for the two ends of the range."""
    levels = {"num_bits": num_bits, "narrow_range": narrow_range}
    return RangeGradients(
        *ops.FakeQuantWithMinMaxVarsGradient.many(gradients, inputs, min, max, **levels)
    )


@api
def fake_quant_with_min_max_vars_per_channel(
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Rounds to evenly spaced levels, over a range of its own for each index of the last axis."""
    return ops.FakeQuantWithMinMaxVarsPerChannel(
        inputs, min, max, num_bits=num_bits, narrow_range=narrow_range
    )


@api
def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: Any,
    inputs: Any,
    min: Any,
    max: Any,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> RangeGradients:
    """The gradients for the inputs and for the two ends of each channel's range."""
    levels = {"num_bits": num_bits, "narrow_range": narrow_range}
    op = ops.FakeQuantWithMinMaxVarsPerChannelGradient
    return RangeGradients(*op.many(gradients, inputs, min, max, **levels))
