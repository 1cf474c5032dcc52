"""Running a pure function of one element on a whole block, through `vectorized_map`'s rules.

Wherever that cannot be done, or fails, the caller goes element by element. So errors keep their
text and their place.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import context, errors, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Column
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.graph.replay import replay
from tensorbrook._src.library.flow.vectorize import vectorized_map
from tensorbrook._src.passes.driver import rebuild
from tensorbrook._src.passes.simplify import SIMPLIFICATIONS
from tensorbrook._src.runtime.graph_function import GraphFunction

# Tracing costs about as much as this many calls.
_ELEMENTS_BEFORE_TRACING = 128
_SHORTEST_BLOCK = 4
_FORMS_KEPT = 16
# Beyond its successes, a form may fail this often before it is given up.
_FAILURES_ALLOWED = 4


class _Form:
    """The function for blocks whose columns have one set of shapes."""

    def __init__(self) -> None:
        self.elements_seen = 0
        self.credit = _FAILURES_ALLOWED
        self.function: GraphFunction | None = None
        self.longest = 0

    def trace(self, graph: Graph, values: Sequence[Any], varies: Sequence[bool]) -> None:
        facts = [
            Fact(value.shape, tensor.dtype, value=tensor.fact.value, handle=tensor.fact.handle)
            for value, tensor in zip(values, graph.inputs, strict=True)
        ]
        try:
            with context.scoped(handler=None, recorders=(), substitutes=()):
                single = rebuild(graph, SIMPLIFICATIONS, facts)
                function = GraphFunction(_vectorized(single, varies))
        except (TypeError, ValueError, errors.OpError):
            self.credit = 0
            return
        self.longest = blocks.elements_fitting(_largest_varying(single, varies))
        if self.longest < _SHORTEST_BLOCK:
            self.credit = 0
        self.function = function


def _vectorized(single: Graph, varies: Sequence[bool]) -> Graph:
    graph = Graph(single.name)
    with graph.as_default():
        inputs = [
            graph.add_argument(Fact((None, *t.shape), t.dtype) if is_batch else t.fact)
            for t, is_batch in zip(single.inputs, varies, strict=True)
        ]

        def on_one(rows: list[Tensor]) -> list[Tensor]:
            remaining = iter(rows)
            pairs = zip(inputs, varies, strict=True)
            return replay(single, [next(remaining) if is_batch else t for t, is_batch in pairs])

        batches = list(itertools.compress(inputs, varies))
        results = vectorized_map(on_one, batches, fallback_to_while_loop=False)
        graph.outputs = list(map(graph.capture, results))
    return graph


def _largest_varying(graph: Graph, varies: Sequence[bool]) -> int:
    """The bytes in the largest tensor that each element has for itself."""
    varying = {id(t): t for t in [*itertools.compress(graph.inputs, varies), *graph.outputs]}
    for node in graph.nodes:
        if any(id(tensor) in varying for tensor in node.inputs):
            varying |= {id(tensor): tensor for tensor in node.outputs}
    return max((shapes.element_count(t._dims) or 1) * t.dtype.size for t in varying.values())


def _varies(column: Column) -> bool:
    if type(column) is np.ndarray:
        return True
    first = column[0]
    return first is not column[-1] or len(set(map(id, column))) > 1


class BlockForms:
    """The forms of one graph for the shapes that it has met."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._forms: dict[Hashable, _Form] = {}
        self._patience = _ELEMENTS_BEFORE_TRACING
        self._may_vectorize = not any(tensor.dtype.is_opaque for tensor in graph.outputs)

    def hurry(self) -> bool:
        """From now on, traces at first sight. False if it did so already."""
        was_patient, self._patience = bool(self._patience), 0
        return was_patient

    def run(self, block: Block, captured: list[Any]) -> Block | None:
        if len(block[0]) < _SHORTEST_BLOCK or not self._may_vectorize:
            return None
        first = blocks.element_at(block, 0) + captured
        varies = [*map(_varies, block), *[False] * len(captured)]
        key = *varies, *[value.shape for value in first]
        if key not in self._forms and len(self._forms) >= _FORMS_KEPT:
            return None
        form = self._forms.get(key) or self._forms.setdefault(key, _Form())
        form.elements_seen += len(block[0])
        if form.function is None and form.credit and form.elements_seen >= self._patience:
            form.trace(self._graph, first, varies)
        if form.function is None or form.credit <= 0:
            return None
        results = _attempt(form.function, blocks.sliced(block, 0, form.longest), first, varies)
        form.credit += -1 if results is None else 1
        return results


def _attempt(
    function: GraphFunction, block: Block, first: list[Any], varies: Sequence[bool]
) -> Block | None:
    inputs = first.copy()
    for position in itertools.compress(itertools.count(), varies):
        inputs[position] = blocks.stacked(block[position])
        if inputs[position] is None:
            return None
    try:
        return function.run(inputs)
    except errors.OpError:
        return None
