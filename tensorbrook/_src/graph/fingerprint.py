"""What identifies a graph from one process to the next."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import registry
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.lazy import lazy_property
from tensorbrook._src.graph.graph import Graph, SymbolicTensor

_PLAIN = type(None), int, str, bytes, float, complex, np.generic
_OUR_OPS = ("tensorbrook._src.core.", "tensorbrook._src.ops.")


class Fingerprint:
    """Digests of a graph and of the functions that it holds.

    outline: leaves out the values of constants, which may be large.
    held: the objects in the graph that mean something only in this process, or that are the user's
        data: constants, functions, ops' states and lines of source. In graphs with equal outlines,
        equal positions play the same part.
    is_complete: whether the digests tell all that a pass could learn. They do not if an op is not
        built in, or a constant is no array.
    """

    def __init__(self, graph: Graph) -> None:
        self.held: list[Any] = []
        self._positions: dict[int, int] = {}
        self._graphs, self._numbers, self._ops = [graph], {id(graph): 0}, set[Any]()
        self.is_complete = True
        digest = hashlib.sha256()
        for each in self._graphs:  # It grows on the way.
            digest.update(repr(self._describe(each)).encode())
        self.outline = digest.hexdigest()
        self.is_complete &= all(
            type(op).__module__.startswith(_OUR_OPS) and registry.OPS.entries.get(op.name) is op
            for op in self._ops
        )

    @lazy_property
    def values(self) -> str:
        """The digest of every element of every constant."""
        digest = hashlib.sha256()
        for array in self.constants:
            # Along a broadcast axis, one element stands for all.
            part = array[(*(slice(None if step else 1) for step in array.strides), ...)]
            digest.update(repr(part.shape).encode())
            if part.dtype.hasobject:
                digest.update(repr(part.tolist()).encode())
            else:
                digest.update(part.ravel().view(np.uint8).data)
        return digest.hexdigest()

    @property
    def constants(self) -> list[Array]:
        return [each for each in self.held if isinstance(each, np.ndarray)]

    def _describe(self, graph: Graph) -> list[Any]:
        numbers: dict[int, int] = {}

        def numbered(tensors: Sequence[SymbolicTensor]) -> list[int | None]:
            found = [numbers.get(id(tensor)) for tensor in tensors]
            self.is_complete &= None not in found  # As where an edge leads back.
            return found

        described: list[Any] = [graph.name]
        for node in graph.nodes:
            self._ops.add(node.definition)
            described += node.type, node.effect.name, node.device, self._hold(node.location)
            described.append(numbered(node.inputs))
            described.append([(name, self._value(node.attrs[name])) for name in sorted(node.attrs)])
            for tensor in node.outputs:
                numbers[id(tensor)], fact = len(numbers), tensor.fact
                described += fact.dtype.code, fact.shape, fact.partial
                described += self._value(fact.handle), self._value(fact.value)
                if fact.value is not None and fact.dtype.is_opaque:
                    self.is_complete = False
        return [*described, numbered(graph.inputs), numbered(graph.outputs)]

    def _hold(self, value: object) -> int:
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.held)
            self.held.append(value)
        return self._positions[id(value)]

    def _value(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, DType):
            return {"dtype": value.code}
        if isinstance(value, tuple | list):
            return [self._value(item) for item in value]
        described: dict[str, Any] = {type(value).__name__: self._hold(value)}
        if isinstance(value, np.ndarray):
            described["of"] = value.dtype.num, value.shape
        elif isinstance(graph := getattr(value, "graph", None), Graph):
            if id(graph) not in self._numbers:
                self._numbers[id(graph)] = len(self._graphs)
                self._graphs.append(graph)
            described["of"] = self._numbers[id(graph)], getattr(value, "compile_at_once", None)
        return described
