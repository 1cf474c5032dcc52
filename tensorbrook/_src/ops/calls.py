"""Calling a function from a graph. `tracing.calls` gives these ops their gradients."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.graph.graph import (
    Callee,
    Graph,
    SymbolicTensor,
    current_graph,
    signature_fact,
)
from tensorbrook._src.graph.replay import replay


def require_callable(
    function: Callee, inputs: Sequence[Fact], results: Sequence[DType] | None = None
) -> None:
    """Raises unless the function takes such inputs, and gives the dtypes in `results`."""
    graph = function.graph
    takes, given = [t.dtype for t in graph.inputs], [fact.dtype for fact in inputs]
    if takes != given:
        raise ValueError(f"{graph.name} takes {takes}, not {given}")
    gives = [tensor.dtype for tensor in graph.outputs]
    if results is not None and gives != list(results):
        raise ValueError(f"{graph.name} gives {gives}, not {list(results)}")


def _inferred_again(graph: Graph, args: Sequence[Fact]) -> list[Fact]:
    """What a graph's outputs are for arguments of which more is known than when it was traced."""
    facts: dict[int, Fact] = {}

    def refine(tensors: Sequence[SymbolicTensor], found: Sequence[Fact]) -> None:
        for tensor, fact in zip(tensors, found, strict=True):
            old = tensor.fact
            shape, partial = shapes.merge(old.shape, fact.shape), fact.partial or old.partial
            facts[id(tensor)] = Fact(
                shape, old.dtype, value=old.value, partial=partial, handle=old.handle
            )

    refine(graph.inputs, args)
    for node in graph.nodes:
        if node.type != "Placeholder":
            inputs = [facts[id(tensor)] for tensor in node.inputs]
            refine(node.outputs, node.definition.infer(inputs, node.attrs))
    return [Fact(facts[id(t)].shape, handle=t.fact.handle) for t in graph.outputs]


def _call_shape(args: list[Fact], *, f: Callee, Tout: Sequence[DType]) -> list[Fact]:
    require_callable(f, args, Tout)
    pairs = zip(args, f.graph.inputs, strict=True)
    if current_graph() and any(shapes.relax(a.shape, b._dims) != a.shape for a, b in pairs):
        # Arguments that break a rule are reported when the call runs, by the op that they break.
        with contextlib.suppress(ValueError, TypeError, errors.OpError):
            return _inferred_again(f.graph, args)
    return [signature_fact(output) for output in f.graph.outputs]


def _call(args: list[Any], *, f: Callee) -> list[Any]:
    return f.run(args)


for _name in ("PartitionedCall", "StatefulPartitionedCall"):
    define(
        _name,
        "args: Tin -> output: Tout",
        "Tin: list(type) >= 0; Tout: list(type) >= 0; f: func; config: string = ''; "
        "config_proto: string = ''; executor_type: string = ''",
        shape=_call_shape,
        kernel=_call,
        expand=lambda args, *, f: replay(f.graph, args),
        sparse_gradients=True,
    )
