"""A stable text form of a graph, for dumps, tests and fingerprints."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from tensorbrook._src.core.shapes import format_shape
from tensorbrook._src.graph.graph import Graph, Node


def _format_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.size <= 8:
            return repr(value.tolist())
        sample = value.flat[:: -(-value.size // 64)]
        return f"<{value.size} elements, {zlib.crc32(repr(sample.tolist()).encode()):08x}>"
    if isinstance(value, tuple):
        return f"({', '.join(map(_format_value, value))})"
    return f"@{value.graph.name}" if hasattr(value, "graph") else repr(value)


def _format_attrs(node: Node) -> list[str]:
    signature = node.definition.signature
    return [
        f"{name}={_format_value(node.attrs[name])}"
        for name, attr in signature.attrs.items()
        if name not in signature.inferred
        and name != "dtype"
        and (attr.kind in ("tensor", "func") or node.attrs[name] != attr.default)
    ]


def format_graph(graph: Graph) -> str:
    names: dict[int, str] = {}
    lines = []
    for node in graph.nodes:
        for output in node.outputs:
            names[id(output)] = f"%{len(names)}"
        results = ", ".join(
            f"{names[id(t)]}: {t.dtype.name}{format_shape(t.fact.shape)}" for t in node.outputs
        )
        arguments = ", ".join([names[id(t)] for t in node.inputs] + _format_attrs(node))
        lines.append(f"  {results}{' = ' * bool(results)}{node.type}({arguments})")
    inputs, outputs = (", ".join(names[id(t)] for t in ts) for ts in (graph.inputs, graph.outputs))
    return "\n".join([f"graph {graph.name}({inputs}):", *lines, f"  return {outputs}"])
