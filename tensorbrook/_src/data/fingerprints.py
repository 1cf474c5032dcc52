"""A number that is the same, in any process, for plans that are built alike."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorbrook._src.data.functions import BoundFunction, TracedFunction
from tensorbrook._src.data.layouts import Layout
from tensorbrook._src.data.plans import Plan
from tensorbrook._src.data.stages.shuffling import Seeds
from tensorbrook._src.graph.graph import Graph


def _graph_parts(graph: Graph) -> list[Any]:
    parts: list[Any] = [[tensor.name for tensor in graph.outputs]]
    for node in graph.nodes:
        attrs = [
            node.attrs.get(name) for name in node.definition.signature.attrs if name != "token"
        ]
        private = [node.attrs.get(name) for name in ("_kind", "_functions")]
        parts.append([node.type, [tensor.name for tensor in node.inputs], attrs, private])
    return parts


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, list | tuple):
        yield b"[%d" % len(value)
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield from _pieces(value.ravel().tolist()) if value.dtype.hasobject else [value.tobytes()]
    elif isinstance(value, Plan):
        yield from _pieces([value.kind, value.arguments])
    elif isinstance(value, BoundFunction):
        yield from _pieces([value.traced, value.captured])
    elif isinstance(value, TracedFunction) or hasattr(value, "compile_at_once"):
        yield from _pieces(_graph_parts(value.graph))
    elif isinstance(value, Seeds | Layout):
        yield from _pieces(value.given if isinstance(value, Seeds) else list(vars(value).values()))
    elif isinstance(value, bytes | str):
        yield repr(value).encode()
    elif callable(value) or " at 0x" in repr(value):
        # Of Python code and of resources, only the name is the same in every process.
        yield getattr(value, "__qualname__", type(value).__qualname__).encode()
    else:
        yield repr(value).encode()


def fingerprint(plan: Plan) -> int:
    digest = hashlib.blake2b(digest_size=8)
    for piece in _pieces(plan):
        digest.update(piece)
    return int.from_bytes(digest.digest())
