"""Branches and loops as ops that hold functions. `tracing` gives them their gradients."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Callee, Graph, Node, signature_fact
from tensorbrook._src.graph.replay import nodes_needed, replay
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import zeros
from tensorbrook._src.ops.calls import require_callable

_BRANCH_TYPES = "Tin: list(type) >= 0; Tout: list(type) >= 0"
_OUTPUT_SHAPES = "output_shapes: list(shape) = ()"
_PARTIAL_ON_INTEGERS = ("Div", "FloorDiv", "TruncateDiv", "Mod", "FloorMod", "TruncateMod", "Pow")
_TOTAL_OPS = ("Placeholder", "Const", "Identity", "Cast", "SelectV2")
# Computing this many numbers takes about as long as one call of a branch.
_SPECULATED_ELEMENTS = 4096


def truth(value: Array) -> bool:
    """A scalar is true unless it is zero or empty text; any other tensor, unless it is empty."""
    return bool(value.size if value.ndim else value)


define(
    "ToBool",
    "input: T -> output: bool",
    "T: type",
    shape=rules.scalar_shape,
    kernel=lambda value: np.array(truth(value)),
    gradient=no_gradient,
)

# TensorFlow's files use it for the outputs that a branch does not compute.
define(
    "FakeParam",
    "-> output: dtype",
    "dtype: type; shape: shape",
    shape=lambda *, shape: shape,
    kernel=lambda *, dtype, shape: zeros(tuple(extent or 0 for extent in shape or ()), dtype.numpy),
    gradient=no_gradient,
)


def _with_declared_shapes(facts: list[Fact], output_shapes: Sequence[Shape]) -> list[Fact]:
    if output_shapes:
        if len(output_shapes) != len(facts):
            raise ValueError(f"Got {len(output_shapes)} output_shapes for {len(facts)} outputs")
        for fact, shape in zip(facts, output_shapes, strict=True):
            fact.shape = shapes.merge(fact.shape, shape)
    return facts


def _either(a: Fact, b: Fact) -> Fact:
    return Fact(shapes.relax(a.shape, b.shape), handle=a.handle if a.handle == b.handle else None)


def _branch_shapes(
    inputs: list[Fact], branches: Sequence[Callee], types: Sequence[DType], declared: Any
) -> list[Fact]:
    for branch in branches:
        require_callable(branch, inputs, types)
    columns = zip(*(branch.graph.outputs for branch in branches), strict=True)
    facts = [functools.reduce(_either, map(signature_fact, column)) for column in columns]
    return _with_declared_shapes(facts, declared)


def cannot_fail(node: Node) -> bool:
    if node.definition in (ops.If, ops.StatelessIf):
        return all(_is_harmless(branch.graph) for branch in node.callees())
    if node.type in _PARTIAL_ON_INTEGERS and node.inputs[1].dtype.is_integer:
        divisor = node.inputs[1].fact.value
        return divisor is not None and bool((divisor > 0).all())
    return node.definition.elementwise or node.type in _TOTAL_OPS


def _is_harmless(graph: Graph) -> bool:
    """Whether it costs next to nothing, and cannot fail, to run a branch that was not chosen."""
    nodes = nodes_needed(graph, graph.outputs, effects=True)
    tensors = [tensor for node in nodes for tensor in node.outputs]
    counts: list[Any] = [shapes.element_count(tensor._dims) for tensor in tensors]
    if None in counts or any(tensor.dtype.numpy.hasobject for tensor in tensors):
        return False
    return sum(counts) <= _SPECULATED_ELEMENTS and all(map(cannot_fail, nodes))


def _inline_if(
    cond: Tensor, inputs: list[Tensor], *, then_branch: Callee, else_branch: Callee
) -> Any:
    """The branch that is known to be chosen; or else both, if small, so that no call is needed."""
    graphs = then_branch.graph, else_branch.graph
    if (value := static_value(cond)) is not None:
        return replay(graphs[not truth(value)], inputs)
    alike = all(a._dims == b._dims for a, b in zip(*(g.outputs for g in graphs), strict=True))
    if (
        cond._dims != ()
        or not cond.dtype.is_bool
        or not alike
        or not all(map(_is_harmless, graphs))
    ):
        return NotImplemented
    results = zip(*(replay(graph, inputs) for graph in graphs), strict=True)
    return [ops.SelectV2(cond, *pair) for pair in results]


for _name in ("If", "StatelessIf"):
    define(
        _name,
        "cond: Tcond, input: Tin -> output: Tout",
        f"Tcond: type; {_BRANCH_TYPES}; then_branch: func; else_branch: func; {_OUTPUT_SHAPES}",
        shape=lambda cond, inputs, *, then_branch, else_branch, Tout, output_shapes: _branch_shapes(
            inputs, (then_branch, else_branch), Tout, output_shapes
        ),
        kernel=lambda cond, inputs, *, then_branch, else_branch: (
            then_branch if truth(cond) else else_branch
        ).run(inputs),
        expand=_inline_if,
        sparse_gradients=True,
    )


def chosen_branch(index: Array, branches: Sequence[Callee]) -> Callee:
    """The last branch is the default."""
    position = index.item()
    return branches[position if 0 <= position < len(branches) else -1]


def _case_shapes(
    index: Fact, inputs: list[Fact], *, branches: Any, Tout: Any, output_shapes: Any
) -> list[Fact]:
    rules.with_rank(index, 0, "branch_index")
    return _branch_shapes(inputs, branches, Tout, output_shapes)


def _inline_case(index: Tensor, inputs: list[Tensor], *, branches: Sequence[Callee]) -> Any:
    value = static_value(index)
    return NotImplemented if value is None else replay(chosen_branch(value, branches).graph, inputs)


for _name in ("Case", "StatelessCase"):
    define(
        _name,
        "branch_index: int32, input: Tin -> output: Tout",
        f"{_BRANCH_TYPES}; branches: list(func) >= 1; {_OUTPUT_SHAPES}",
        shape=_case_shapes,
        kernel=lambda index, inputs, *, branches: chosen_branch(index, branches).run(inputs),
        expand=_inline_case,
        sparse_gradients=True,
    )


def _while_shapes(
    inputs: list[Fact], *, cond: Callee, body: Callee, T: Any, output_shapes: Any
) -> list[Fact]:
    require_callable(cond, inputs)
    require_callable(body, inputs, T)
    if len(cond.graph.outputs) != 1:
        raise ValueError(f"A loop's condition must give one tensor, not {len(cond.graph.outputs)}")
    pairs = zip(inputs, body.graph.inputs, body.graph.outputs, strict=True)
    facts = [
        Fact(given.shape, handle=given.handle) if after is before else signature_fact(before)
        for given, before, after in pairs
    ]
    return _with_declared_shapes(facts, output_shapes)


def _while(values: list[Any], *, cond: Callee, body: Callee) -> list[Any]:
    test, step = cond.graph, body.run
    position = next((i for i, t in enumerate(test.inputs) if t is test.outputs[0]), None)
    if position is not None and test.outputs[0]._dims == () and test.is_pure():
        # The body computes the condition too, so that a step is a single call.
        while values[position]:
            values = step(values)
    else:
        while truth(cond.run(values)[0]):
            values = step(values)
    return values


for _name in ("While", "StatelessWhile"):
    define(
        _name,
        "input: T -> output: T",
        f"T: list(type) >= 0; cond: func; body: func; {_OUTPUT_SHAPES}; "
        "parallel_iterations: int = 10",
        shape=_while_shapes,
        kernel=_while,
        sparse_gradients=True,
    )
