"""Checks that a graph is well formed."""

from __future__ import annotations

from tensorbrook._src.core import shapes
from tensorbrook._src.graph.graph import Graph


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
