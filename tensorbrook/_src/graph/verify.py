"""Checks that a graph is well formed."""

from __future__ import annotations

from collections.abc import Sequence

from tensorbrook._src.core import shapes
from tensorbrook._src.graph.graph import Graph, SymbolicTensor
from tensorbrook._src.graph.replay import must_run


class MalformedGraphError(Exception):
    """A pass or a tracer built a graph that breaks the IR's rules."""


def verify(graph: Graph) -> None:
    """Every tensor is defined before its use, and every node agrees with its op's rules."""
    defined: set[int] = set()
    for node in graph.nodes:
        if any(id(tensor) not in defined for tensor in node.inputs):
            raise MalformedGraphError(f"{node!r} uses a tensor that no earlier node defines.")
        op = node.definition
        try:
            attrs = op.signature.resolve([tensor.dtype for tensor in node.inputs], node.attrs)
            facts = op.infer([tensor.fact for tensor in node.inputs], attrs)
        except (TypeError, ValueError) as error:
            raise MalformedGraphError(f"{node!r} breaks its op's rules: {error}") from error
        for fact, output in zip(facts, node.outputs, strict=True):
            if fact.dtype is not output.dtype or not shapes.compatible(fact.shape, output._dims):
                raise MalformedGraphError(f"{output!r} contradicts its op's shape rule.")
            defined.add(id(output))
    if any(id(tensor) not in defined for tensor in (*graph.inputs, *graph.outputs)):
        raise MalformedGraphError(f"An input or output of {graph.name} has no node.")


def require_alike(
    new: Sequence[SymbolicTensor], old: Sequence[SymbolicTensor], described: str
) -> None:
    """Raises unless the new tensors can stand for the old ones."""
    if len(new) != len(old) or any(
        a.dtype is not b.dtype or not shapes.compatible(a._dims, b._dims)
        for a, b in zip(new, old, strict=True)
    ):
        now, before = (
            ", ".join(t.dtype.name + shapes.format_shape(t._dims) for t in each)
            for each in (new, old)
        )
        raise MalformedGraphError(f"It changes {described} from ({before}) to ({now}).")


def verify_substitute(graph: Graph, original: Graph, preserved: Sequence[str]) -> None:
    """Checks that a graph can be called as `original` is, and has these nodes in this order."""
    verify(graph)
    if graph.captures:
        raise MalformedGraphError(f"It uses {graph.captures[0]!r}, which is not of its graph.")
    require_alike(graph.inputs, original.inputs, "the inputs")
    require_alike(graph.outputs, original.outputs, "the outputs")
    kept = [tensor.op for tensor in graph.inputs] + [*filter(must_run, graph.nodes)]
    positions = {node.name: position for position, node in enumerate(kept)}
    if dropped := [name for name in preserved if name not in positions]:
        raise MalformedGraphError(f"It drops {dropped}, which must be preserved.")
    if sorted(preserved, key=positions.__getitem__) != list(preserved):
        raise MalformedGraphError("It changes the order of the nodes that must be preserved.")
