"""Other ways to write the nodes that TensorFlow could not run as they are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.tracing.control.functional import Loop

# Enough for float64, on a matrix whose norm is at most one.
_TAYLOR_ORDER = 18


def _with_gaps(kernel: Tensor, axis: int, rank: int, rate: int) -> Tensor:
    """A filter with `rate - 1` zeros between its entries along an axis."""
    size = ops.Shape(kernel)[axis]
    places = ops.Range(0, (size - 1) * rate + 1, 1)
    paddings = np.zeros((rank, 2), np.int32)
    paddings[axis, 1] = 1
    chosen = ops.SelectV2(ops.Equal(places % rate, 0), places // rate, size)
    return ops.GatherV2(ops.Pad(kernel, paddings), chosen, axis)


def _undilated(node: Node, inputs: Sequence[Tensor]) -> list[Tensor]:
    first, kernel, *rest = inputs
    rates = node.attrs["dilations"]
    spatial = rates[2:] if node.attrs["data_format"].startswith("NC") else rates[1:-1]
    for axis, rate in enumerate(spatial):
        kernel = kernel if rate == 1 else _with_gaps(kernel, axis, len(rates), rate)
    attrs = {**node.attrs, "dilations": (1,) * len(rates)}
    return dispatch.apply(node.definition, [first, kernel, *rest], attrs)


def _exponential(matrix: Tensor) -> Tensor:
    """A Taylor series for the matrix halved until it is small, squared as many times."""
    sums = ops.Sum(abs(matrix), -1, keep_dims=True)
    halvings = ops.Ceil(ops.Log(ops.Maximum(ops.Max(sums, -2, keep_dims=True), 1)) / math.log(2))
    halvings = ops.SelectV2(ops.IsFinite(halvings), halvings, 0)
    small = matrix * ops.Cast(ops.Pow(0.5, halvings), DstT=matrix.dtype)
    result = identity = ops.MatrixBandPart(ops.OnesLike(matrix), 0, 0)
    for order in range(_TAYLOR_ORDER, 0, -1):
        result = identity + ops.BatchMatMulV2(small, result) / order
    most = ops.Max(ops.Reshape(halvings, [-1]), 0)
    loop = Loop(most > 0)
    power, done = loop.carry(result), loop.carry(ops.ZerosLike(most))
    with loop.graph.as_default():
        loop.update(power, ops.SelectV2(done < halvings, ops.BatchMatMulV2(power, power), power))
        loop.update(done, done + 1)
        go = done + 1 < most
    loop.finish(go)
    return loop.result(power)


def portable_form(node: Node) -> Callable[[Sequence[Tensor]], Any] | None:
    """A function from the node's inputs to its outputs or NotImplemented, if it needs one."""
    op = node.definition
    if op.name.startswith("_") and (expand := op.expand) is not None:
        return lambda inputs: op.call_rule(expand, inputs, node.attrs)
    # TensorFlow's CPU kernels for these have no dilation.
    undilated = "DepthwiseConv2dNative", "Conv3D", "Conv2DBackpropInput"
    if op.name in undilated and max(node.attrs.get("dilations", [1])) > 1:
        return lambda inputs: _undilated(node, inputs)
    if op.name == "MatrixExponential":  # TensorFlow has retired it.
        return lambda inputs: [_exponential(*inputs)]
    return None
