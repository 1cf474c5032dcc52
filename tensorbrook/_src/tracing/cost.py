"""The tracing engine that counts arithmetic and memory traffic, without running anything."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph import costs
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.engine import TracingEngine


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MOVES = costs.GATHERS | _names(
    "AssignVariableOp Bitcast BroadcastTo Cast ConcatV2 Fill MirrorPad OneHot OnesLike Pack Pad "
    "PadV2 ReverseV2 Select SelectV2 Split SplitV StridedSliceGrad Tile Transpose Unpack ZerosLike"
)


@dataclasses.dataclass
class Cost:
    """What one call of a function takes, as it is written: before any op is merged or fused."""

    # Floating-point operations by op. A multiply-add is two, and any function of an element one.
    flops_by_op: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    bytes_read: int = 0
    bytes_written: int = 0
    # Each op that the totals leave out or only estimate, and why.
    inexact: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def flops(self) -> int:
        return self.flops_by_op.total()


def _shape(tensor: Tensor) -> Any:
    return tensor._dims


def _size(tensor: Tensor) -> int:
    return math.prod(_shape(tensor))


def _bytes(tensors: Sequence[Tensor]) -> int:
    return sum(_size(t) * t.dtype.size for t in tensors if not t.dtype.is_opaque)


def _pooling(node: Node) -> int:
    pooled = node.inputs[-1] if "Grad" in node.type else node.outputs[0]
    return _size(pooled) * int(math.prod(node.attrs["ksize"]))


_FLOPS: dict[str, Callable[[Node], int]] = {
    name: rule
    for rule, names in {
        _pooling: "MaxPool MaxPoolGrad AvgPool AvgPoolGrad MaxPool3D MaxPool3DGrad AvgPool3D "
        "AvgPool3DGrad",
        lambda node: _size(node.inputs[0]): "Sum Prod Max Min Mean ArgMax ArgMin Cumsum Cumprod "
        "BiasAdd BiasAddGrad UnsortedSegmentSum SegmentSum",
        # Each logit goes through a maximum, a difference, exp, a sum and a quotient.
        lambda node: 5 * _size(node.inputs[0]): "SparseSoftmaxCrossEntropyWithLogits",
    }.items()
    for name in names.split()
}


def _flops(node: Node) -> int | None:
    """None if no rule says."""
    has_floats = any(t.dtype.is_floating or t.dtype.is_complex for t in node.inputs)
    if node.type in _MOVES or not has_floats:
        return 0
    all_shapes = [_shape(tensor) for tensor in (*node.inputs, *node.outputs)]
    if flops := costs.product_flops(node.type, all_shapes, node.attrs):
        return flops
    if node.type in _FLOPS:
        return _FLOPS[node.type](node)
    return _size(node.outputs[0]) if node.definition.elementwise else None


class CostEngine(TracingEngine):
    def __init__(self) -> None:
        self._cost = Cost()

    def decomposes(self, op: Node) -> bool:
        return op.type not in costs.FREE and _is_static(op) and _flops(op) is None

    def on_op(self, op: Node) -> None:
        cost = self._cost
        if op.type in costs.FREE:
            return
        if op.callees():
            cost.inexact[op.type] = "each branch or loop body is counted once"
            self.enter(op)
        elif not _is_static(op):
            cost.inexact[op.type] = "its shapes are not known"
        else:
            flops = _flops(op)
            if flops is None:
                cost.inexact[op.type] = "its arithmetic is not known"
            elif flops:
                cost.flops_by_op[op.type] += flops
            read = [*op.outputs, *op.inputs[1:]] if op.type in costs.GATHERS else op.inputs
            cost.bytes_read += _bytes(read)
            cost.bytes_written += _bytes(op.inputs if op.type == "AssignVariableOp" else op.outputs)

    def finish(self, function: ConcreteFunction, outputs: Sequence[Tensor]) -> Cost:
        return self._cost


def _is_static(node: Node) -> bool:
    return all(shapes.is_static(tensor._dims) for tensor in (*node.inputs, *node.outputs))
