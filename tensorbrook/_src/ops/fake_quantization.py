"""Rounding floats to the levels that quantized inference has, with a straight-through gradient."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules

_LEVELS = "num_bits: int = 8; narrow_range: bool = False"


def _nudged(low: Tensor, high: Tensor, num_bits: int, narrow_range: bool) -> list[Tensor]:
    """The range, moved so that zero is one of its levels; the step; and the steps per unit."""
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (last - first)
    zero = ops.Floor(ops.ClipByValue(first - low / step, first, last) + 0.5)
    return [(first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)]


def _is_unset(low: Tensor, high: Tensor) -> Tensor:
    return ops.Equal(low, 0) & ops.Equal(high, 0)


def _quantize(x: Tensor, low: Tensor, high: Tensor, *, num_bits: int, narrow_range: bool) -> Tensor:
    start, end, step, density = _nudged(low, high, num_bits, narrow_range)
    level = (ops.Maximum(ops.Minimum(x, end), start) - start) * density
    rounded = ops.Floor(level - ops.Floor(0.5 - start * density) + 0.5) * step
    return ops.SelectV2(_is_unset(low, high), 0, rounded)


def _split_gradient(
    grad: Tensor, x: Tensor, low: Tensor, high: Tensor, *, num_bits: int, narrow_range: bool
) -> list[Tensor]:
    """The gradient goes to each input within the range, and for the others to the end they pass."""
    start, end, _, _ = _nudged(low, high, num_bits, narrow_range)
    within = ((x >= start) & (x <= end)) | _is_unset(low, high)
    return [
        ops.SelectV2(within, grad, 0),
        building.unbroadcast(ops.SelectV2(x < start, grad, 0), low),
        building.unbroadcast(ops.SelectV2(x > end, grad, 0), high),
    ]


def _check_bits(num_bits: int) -> None:
    if not 2 <= num_bits <= 16:
        raise ValueError(f"`num_bits` must be between 2 and 16, but is {num_bits}")


def _fixed_range_shape(*inputs: Fact, min: float, max: float, num_bits: int) -> Shape:
    _check_bits(num_bits)
    if not min < max:
        raise ValueError(f"`min` must be below `max`, but they are {min} and {max}")
    return rules.merged_shape(*inputs)


def _with_fixed_range(rule: Rule) -> Rule:
    def expand(*inputs: Tensor, min: float, max: float, num_bits: int, narrow_range: bool) -> Any:
        limits = convert(min), convert(max)
        result = rule(*inputs, *limits, num_bits=num_bits, narrow_range=narrow_range)
        return result[0] if isinstance(result, list) else result

    return expand


def _define_pair(name: str, limits: str, attributes: str, **rules_by_op: dict[str, Rule]) -> None:
    gradients = (
        "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32"
        if limits
        else "backprops: float32"
    )
    backward = define(
        f"{name}Gradient",
        f"gradients: float32, inputs: float32{limits} -> {gradients}",
        attributes,
        **rules_by_op["backward"],
    )
    define(
        name,
        f"inputs: float32{limits} -> outputs: float32",
        attributes,
        gradient=lambda call, grad: backward.many(grad, *call.inputs, **call.attrs),
        **rules_by_op["forward"],
    )


_define_pair(
    "FakeQuantWithMinMaxArgs",
    "",
    f"min: float = -6; max: float = 6; {_LEVELS}",
    forward={"shape": _fixed_range_shape, "expand": _with_fixed_range(_quantize)},
    backward={"shape": _fixed_range_shape, "expand": _with_fixed_range(_split_gradient)},
)


def _define_learned_range(name: str, rank: int) -> None:
    """The ends of the range are scalars, or vectors with a value for each channel."""

    def forward_shape(x: Fact, low: Fact, high: Fact, *, num_bits: int) -> Shape:
        _check_bits(num_bits)
        rules.require_min_rank(x, rank, "inputs")
        ends = shapes.merge(rules.with_rank(low, rank, "min"), rules.with_rank(high, rank, "max"))
        if rank and x.shape is not None:
            shapes.merge(ends, x.shape[-1:])
        return x.shape

    def backward_shapes(grad: Fact, x: Fact, low: Fact, high: Fact, *, num_bits: int) -> Any:
        shape = forward_shape(Fact(rules.merged_shape(grad, x)), low, high, num_bits=num_bits)
        return [shape, rules.with_rank(low, rank, "min"), rules.with_rank(high, rank, "max")]

    _define_pair(
        name,
        ", min: float32, max: float32",
        _LEVELS,
        forward={"shape": forward_shape, "expand": _quantize},
        backward={"shape": backward_shapes, "expand": _split_gradient},
    )


_define_learned_range("FakeQuantWithMinMaxVars", 0)
_define_learned_range("FakeQuantWithMinMaxVarsPerChannel", 1)
