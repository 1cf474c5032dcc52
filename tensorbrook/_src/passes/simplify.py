"""Inlining and algebra. Each rewrite keeps every result, NaN and infinities included."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import context, errors
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import is_static
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.passes import options
from tensorbrook._src.passes.driver import Rewrite, rebuild, rewrite

Replacement = Sequence[Tensor] | None


def _is_everywhere(tensor: SymbolicTensor, number: int) -> bool:
    if tensor.op.type == "Fill":
        tensor = tensor.op.inputs[1]
    value = tensor.fact.value
    return value is not None and 0 < value.size <= 4096 and bool((value == number).all())


def _keeps_shape(node: Node, tensor: SymbolicTensor, other: SymbolicTensor | None = None) -> bool:
    shape = tensor.fact.shape
    if other is not None and other.fact.shape == ():
        return True
    return is_static(shape) and shape == node.outputs[0].fact.shape


@rewrite("PartitionedCall", "StatefulPartitionedCall", option="function_optimization")
def inline(node: Node) -> Any:
    """Calls become their bodies."""
    op = node.definition
    assert op.expand is not None
    return op.call_rule(op.expand, node.inputs, node.attrs)


@rewrite(
    "Identity",
    "IdentityN",
    "Snapshot",
    "StopGradient",
    "PreventGradient",
    option="dependency_optimization",
)
def drop_identity(node: Node) -> Replacement:
    """They matter only to gradients."""
    return node.inputs


@rewrite("Assert", "PrintV2", "CheckNumerics", "CheckNumericsV2", option="debug_stripper")
def strip_debugging(node: Node) -> Replacement:
    return node.inputs[: len(node.outputs)]


@rewrite("Reshape", "BroadcastTo", "Tile", "Slice", option="shape_optimization")
def drop_unchanged_shape(node: Node) -> Replacement:
    fixed = all(tensor.fact.value is not None for tensor in node.inputs[1:])
    return node.inputs[:1] if fixed and _keeps_shape(node, node.inputs[0]) else None


@rewrite("StridedSlice", option="shape_optimization")
def drop_empty_subscript(node: Node) -> Replacement:
    """Indexing a ragged tensor leaves `x[()]` behind."""
    is_empty = all(bound.fact.shape == (0,) for bound in node.inputs[1:])
    return node.inputs[:1] if is_empty else None


@rewrite("Cast")
def drop_cast_to_same_dtype(node: Node) -> Replacement:
    return node.inputs if node.inputs[0].dtype is node.outputs[0].dtype else None


@rewrite("Mul", "RealDiv", "Pow", "Sub")
def drop_neutral_operand(node: Node) -> Replacement:
    """x * 1, 1 * x, x / 1 and x ** 1; and x - 0 for integers, since floats have two zeros."""
    x, y = node.inputs
    if x.dtype.is_complex or (node.type == "Sub" and not x.dtype.is_integer):
        return None
    neutral = 0 if node.type == "Sub" else 1
    for kept, other in [(x, y), (y, x)] if node.type == "Mul" else [(x, y)]:
        if _is_everywhere(other, neutral) and _keeps_shape(node, kept, other):
            return [kept]
    return None


@rewrite("Neg")
def cancel_negations(node: Node) -> Replacement:
    source = node.inputs[0].op
    return source.inputs if source.type == "Neg" else None


@rewrite("Transpose")
def merge_transposes(node: Node) -> Replacement:
    x, permutation = node.inputs
    order = permutation.fact.value
    if order is None:
        return None
    if order.tolist() == list(range(order.size)) and x.fact.rank == order.size:
        return [x]
    if x.op.type == "Transpose" and (first := x.op.inputs[1].fact.value) is not None:
        return [ops.Transpose(x.op.inputs[0], first[order])]
    return None


SIMPLIFICATIONS = (
    inline,
    drop_identity,
    strip_debugging,
    drop_unchanged_shape,
    drop_empty_subscript,
    drop_cast_to_same_dtype,
    drop_neutral_operand,
    cancel_negations,
    merge_transposes,
)


def simplify(graph: Graph, inputs: Sequence[Fact] | None = None, *more: Rewrite) -> Graph | None:
    """A copy with the simplifications that are switched on, and `more`, applied to it.

    None if, with more known of it, an op breaks its rule. Running it will report that.
    """
    is_on = functools.partial(options.is_on, node_count=len(graph.nodes))
    rewrites = [*(each for each in SIMPLIFICATIONS if is_on(each.option)), *more]
    fold, merge = is_on("constant_folding"), is_on("arithmetic_optimization")
    try:
        with context.scoped(substitutes=()):
            return rebuild(graph, rewrites, inputs, fold=fold, merge=merge)
    except (ValueError, TypeError, errors.OpError):
        return None
