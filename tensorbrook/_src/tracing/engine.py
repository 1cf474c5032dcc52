"""The base of tracing engines, and how a graph is shown to one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import context, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import bind_attrs
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.passes.driver import Rewrite, rebuild
from tensorbrook._src.passes.simplify import drop_identity, inline
from tensorbrook._src.tracing.concrete import ConcreteFunction


class TracingEngine:
    """Is shown the ops of one trace, and makes something of them. Unchanged, it gives the graph."""

    def decomposes(self, op: Node) -> bool:
        """Whether to be shown the simpler ops that this one is made of, if it has such."""
        return False

    def on_op(self, op: Node) -> None:
        """Called in program order, for inputs and constants too. Calls of functions are inlined."""

    def finish(self, function: ConcreteFunction, outputs: Sequence[Tensor]) -> Any:
        """What `trace` returns. `outputs` are the function's, among those of the ops shown."""
        return function

    def enter(self, op: Node) -> list[list[Tensor]]:
        """Shows this engine the ops of each function that a branch or a loop holds.

        Returns the outputs of each. It is for `on_op` to call, and not to be overridden.
        """
        return [show(callee.graph, self) for callee in op.callees()]


def _decomposition(engine: TracingEngine, node: Node) -> Any:
    op, inputs = node.definition, node.inputs
    masked = zip(inputs, op.constant_mask(node.attrs), strict=True)
    if any(not shapes.is_static(t._dims) or (mask and t.fact.value is None) for t, mask in masked):
        return None
    with context.scoped(handler=None):
        if not engine.decomposes(node):
            return None
    if op.expand is not None:
        results = op.call_rule(op.expand, inputs, node.attrs)
        return None if results is NotImplemented else results
    if op.update is None or op is ops.AssignVariableOp or inputs[0].fact.handle is None:
        return None
    old = ops.ReadVariableOp(inputs[0], dtype=inputs[0].fact.handle.dtype)
    new = bind_attrs(op.update, node.attrs)(old, *inputs[1:])
    return None if new is NotImplemented else ops.AssignVariableOp.many(inputs[0], new)


def show(graph: Graph, engine: TracingEngine) -> list[Tensor]:
    rewrites = inline, drop_identity, Rewrite(functools.partial(_decomposition, engine))
    facts = [Fact(t._dims, t.dtype, handle=t.fact.handle) for t in graph.inputs]
    with context.scoped(handler=None, recorders=(), substitutes=()):
        flat = rebuild(graph, rewrites, facts, fold=False, merge=False)
        for node in flat.nodes:
            engine.on_op(node)
    return list(flat.outputs)
