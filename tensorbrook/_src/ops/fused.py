"""Fused ops that TensorFlow's graph optimizer leaves behind in exported models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import errors, registry, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Attrs, Op, Rule, define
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
    return _activated(x, fused_ops[-1], leakyrelu_alpha)


def _activated(x: Tensor, last: str, leakyrelu_alpha: float) -> Tensor:
    if last in _GELUS:
        return gelu(x, approximate=_GELUS[last])
    if last == "LeakyRelu":
        return ops.LeakyRelu(x, alpha=leakyrelu_alpha)
    return getattr(ops, last)(x) if last in _ACTIVATIONS else x


define(
    "_FusedMatMul",
    "a: T, b: T, args: num_args * T -> product: T",
    "transpose_a: bool = False; transpose_b: bool = False; T: float16 | bfloat16 | float32; "
    "num_args: int >= 0; fused_ops: list(string) = []; epsilon: float = 0.0001; "
    "leakyrelu_alpha: float = 0.2",
    shape=_shape,
    expand=_expand,
)


class _FusedConvolution(Op):
    """Conv2D, then a bias or a frozen batch normalization, and perhaps an activation."""

    def call_rule(self, rule: Rule, inputs: Sequence[Any], attrs: Attrs) -> Any:
        image, kernel, args, _ = self.signature.group(inputs, attrs)
        plain = {name: attrs[name] for name in ops.Conv2D.signature.attrs}
        return [rule(image, kernel, args, plain, attrs)]


def _convolution_shape(
    image: Fact, kernel: Fact, args: list[Fact], plain: Attrs, attrs: Attrs
) -> Shape:
    first, *rest = attrs["fused_ops"] or [""]
    is_known = (first, len(args)) in [("BiasAdd", 1), ("FusedBatchNorm", 4)]
    is_plain = attrs["data_format"] == "NHWC" and attrs["filter_format"] == "HWIO"
    if not (is_known and is_plain) or rest not in [[], *([name] for name in _ACTIVATIONS)]:
        raise errors.unimplemented(f"The fusion {list(attrs['fused_ops'])} is not supported")
    shape = rules.with_rank(ops.Conv2D.infer([image, kernel], plain)[0], 4, "output")
    rules.merged_shape(Fact(shape[3:]), *args)
    return shape


def _convolve(
    image: Tensor, kernel: Tensor, args: list[Tensor], plain: Attrs, attrs: Attrs
) -> Tensor:
    x = ops.Conv2D(image, kernel, **plain)
    if len(args) == 1:
        x = ops.BiasAdd(x, args[0])
    else:
        scale, offset, mean, variance = args
        x = (x - mean) * (scale * ops.Rsqrt(variance + attrs["epsilon"])) + offset
    return _activated(x, attrs["fused_ops"][-1], attrs["leakyrelu_alpha"])


registry.register(
    _FusedConvolution(
        "_FusedConv2D",
        "input: T, filter: T, args: TArgs, host_args: num_host_args * float32 -> output: T",
        "T: float16 | float32 | float64 | int8; TArgs: list(type) >= 1; num_args: int >= 0; "
        "num_host_args: int >= 0 = 0; strides: list(int); padding: 'SAME' | 'VALID' | 'EXPLICIT'; "
        "explicit_paddings: list(int) = []; data_format: 'NHWC' | 'NCHW' | 'NCHW_VECT_C' = 'NHWC'; "
        "filter_format: 'HWIO' | 'OIHW' | 'OIHW_VECT_I' = 'HWIO'; "
        "dilations: list(int) = [1, 1, 1, 1]; use_cudnn_on_gpu: bool = True; "
        "fused_ops: list(string) = []; epsilon: float = 0.0001; leakyrelu_alpha: float = 0.2",
        shape=_convolution_shape,
        expand=_convolve,
    )
)
