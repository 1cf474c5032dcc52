"""Digests that are the same, in any process, for plans that are built alike.

Snapshots are found by them, so a change in a digest makes users compute theirs again.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.data.functions import BoundFunction, TracedFunction
from tensorbrook._src.data.layouts import Layout
from tensorbrook._src.data.plans import Plan
from tensorbrook._src.data.stages.shuffling import Seeds
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.ops.table_storage import Table


def _graph_parts(graph: Graph) -> list[Any]:
    parts: list[Any] = [[tensor.name for tensor in graph.outputs]]
    for node in graph.nodes:
        attrs = [
            node.attrs.get(name) for name in node.definition.signature.attrs if name != "token"
        ]
        private = [node.attrs.get(name) for name in ("_kind", "_functions")]
        parts.append([node.type, [tensor.name for tensor in node.inputs], attrs, private])
    return parts


class _Opaque(NamedTuple):
    """Python code or a resource, and the name that stands for it in a fingerprint."""

    value: Any
    name: str


def _pieces(value: Any) -> Iterator[bytes | _Opaque]:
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
        for node in value.graph.nodes:
            yield _Opaque(node.attrs.get("_function"), "")
    elif isinstance(value, Seeds | Layout):
        yield from _pieces(value.given if isinstance(value, Seeds) else list(vars(value).values()))
    elif not isinstance(value, bytes | str) and (callable(value) or " at 0x" in repr(value)):
        yield _Opaque(value, getattr(value, "__qualname__", type(value).__qualname__))
    else:
        yield repr(value).encode()


def _digest(pieces: Iterable[bytes | _Opaque]) -> int:
    digest = hashlib.blake2b(digest_size=8)
    for piece in pieces:
        digest.update(piece.name.encode() if isinstance(piece, _Opaque) else piece)
    return int.from_bytes(digest.digest())


def fingerprint(plan: Plan) -> int:
    """Covers the stages, their arguments and their traced functions."""
    return _digest(_pieces(plan))


def _contents(value: Any, seen: set[int]) -> list[Any]:
    """What Python code or a table holds that cannot change. Counters and logs are left out."""
    if isinstance(value, Table):
        return value.export() if value._is_static and value._is_filled else []
    if isinstance(value, str | bytes | int | float):
        return [value]
    held: Iterable[Any] = ()
    if isinstance(value, tuple):
        held = value
    elif isinstance(value, functools.partial):
        held = value.func, value.args, *value.keywords.values()
    elif isinstance(value, types.MethodType):
        held = [value.__func__]
    elif isinstance(value, types.CodeType):
        held = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, types.FunctionType):
        held = [] if id(value) in seen else _held_by(value)
        seen.add(id(value))
    elif callable(value):
        return [getattr(value, "__name__", type(value).__name__)]
    return [part for each in held for part in _contents(each, seen)]


def _held_by(function: types.FunctionType) -> list[Any]:
    closure = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            closure.append(cell.cell_contents)
    if str(function.__module__).startswith(
        "tensorbrook."
    ):  # A wrapper, which any release may alter.
        return list(filter(callable, closure))
    return [function.__code__, function.__defaults__, *closure]


def opaque_fingerprint(plan: Plan) -> int:
    """Covers what `fingerprint` knows at most by name: Python functions, and static tables."""
    opaque = (piece.value for piece in _pieces(plan) if isinstance(piece, _Opaque))
    seen: set[int] = set()
    return _digest(_pieces([part for value in opaque for part in _contents(value, seen)]))
