"""Fused ops that TensorFlow's graph optimizer leaves behind in exported models."""

from __future__ import annotations

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.activations import gelu

_GELUS = {"GeluExact": False, "GeluApproximate": True}
_ACTIVATIONS = ("Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid", *_GELUS)


def _shape(
    a: Fact,
    b: Fact,
    args: list[Fact],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: tuple[str, ...],
) -> Shape:
    if fused_ops not in [("BiasAdd",), *(("BiasAdd", name) for name in _ACTIVATIONS)]:
        raise errors.unimplemented(f"The fusion {list(fused_ops)} is not supported")
    if len(args) != 1:
        raise ValueError(f"`args` must hold only the bias, but holds {len(args)} tensors")
    rows, inner = rules.with_rank(a, 2, "a")[:: -1 if transpose_a else 1]
    depth, columns = rules.with_rank(b, 2, "b")[:: -1 if transpose_b else 1]
    if not shapes.compatible((inner, columns), (depth, *rules.with_rank(args[0], 1, "bias"))):
        found = ", ".join(format_shape(fact.shape) for fact in (a, b, *args))
        raise ValueError(f"The two matrices and the bias do not fit together: {found}")
    return rows, columns


def _expand(
    a: Tensor,
    b: Tensor,
    args: list[Tensor],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: tuple[str, ...],
    leakyrelu_alpha: float,
) -> Tensor:
    x = ops.BiasAdd(ops.MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b), args[0])
    last = fused_ops[-1]
    if last in _GELUS:
        return gelu(x, approximate=_GELUS[last])
    if last == "LeakyRelu":
        return ops.LeakyRelu(x, alpha=leakyrelu_alpha)
    return x if last == "BiasAdd" else getattr(ops, last)(x)


define(
    "_FusedMatMul",
    "a: T, b: T, args: num_args * T -> product: T",
    "transpose_a: bool = False; transpose_b: bool = False; T: float16 | bfloat16 | float32; "
    "num_args: int >= 0; fused_ops: list(string) = []; epsilon: float = 0.0001; "
    "leakyrelu_alpha: float = 0.2",
    shape=_shape,
    expand=_expand,
)
