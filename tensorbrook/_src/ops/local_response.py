"""Local response normalization: dividing each channel by the energy of its neighbours."""

from __future__ import annotations

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.windows import window_attrs

_ATTRIBUTES = (
    "depth_radius: int = 5; bias: float = 1; alpha: float = 1; beta: float = 0.5; "
    "T: float16 | bfloat16 | float32 = float32"
)


def _shape(*inputs: Fact, depth_radius: int) -> Shape:
    if depth_radius < 0:
        raise ValueError(f"`depth_radius` must not be negative, but is {depth_radius}")
    return rules.with_rank(Fact(rules.merged_shape(*inputs)), 4, "input")


def _neighbourhood_sums(x: Tensor, radius: int) -> Tensor:
    channels = x.shape[-1]
    radius = radius if channels is None else min(radius, channels)
    padded = ops.Pad(x, building.int_vector([[0, 0]] * 3 + [[radius, radius]]))
    width = 2 * radius
    return ops.AddN([padded[..., start : (start - width) or None] for start in range(width + 1)])


def _normalize(x: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Tensor:
    wide = building.cast(x, dtypes.float32)
    energy = _neighbourhood_sums(ops.Square(wide), depth_radius) * alpha + bias
    return building.cast(wide * energy**-beta, x.dtype)


def _backward(*inputs: Tensor, depth_radius: int, bias: float, alpha: float, beta: float) -> Tensor:
    grad, x, y = (building.cast(tensor, dtypes.float32) for tensor in inputs)
    energy = _neighbourhood_sums(ops.Square(x), depth_radius) * alpha + bias
    from_neighbours = x * _neighbourhood_sums(grad * y / energy, depth_radius) * (2 * alpha * beta)
    return building.cast(grad * energy**-beta - from_neighbours, inputs[0].dtype)


define(
    "LRN",
    "input: T -> output: T",
    _ATTRIBUTES,
    shape=_shape,
    expand=_normalize,
    gradient=lambda call, grad: ops.LRNGrad(
        grad, call.inputs[0], call.outputs[0], **window_attrs(call)
    ),
)

define(
    "LRNGrad",
    "input_grads: T, input_image: T, output_image: T -> output: T",
    _ATTRIBUTES,
    shape=_shape,
    expand=_backward,
)
