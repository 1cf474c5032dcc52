"""A loop whose length, or whose lists, are known only when it starts: it is compiled for those.

Such are a loop over `tf.range(n)` that fills a TensorArray, and the gradient of any loop in a
function that is called under a tape, which gets its lists from another function.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import context, dispatch, dtypes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Callee, Graph, Node, SymbolicTensor
from tensorbrook._src.graph.replay import nested_nodes, nodes_needed
from tensorbrook._src.ops.list_values import TensorList
from tensorbrook._src.passes.control import buffers
from tensorbrook._src.passes.control.buffers import Buffer, Dense, Value
from tensorbrook._src.passes.control.counters import LARGEST_FOLLOWED
from tensorbrook._src.runtime.interpreter import Interpreter, node_task
from tensorbrook._src.runtime.partition import decompose
from tensorbrook._src.runtime.specialization import specialize

_LOOPS = ("While", "StatelessWhile")
_VERSIONS_KEPT = 64
# Of running one version from Python, before it is tried whether that version can be compiled.
_SECONDS_BEFORE_TRIAL = 0.03


def may_compile_later(node: Node) -> bool:
    """Whether it is a loop that might lack only what its inputs' values tell."""
    if node.type not in _LOOPS or not node.attrs.get("_lacks_sizes"):
        return False
    inner = nested_nodes(node.attrs["body"].graph)
    return not any(
        each.definition.effect is Effect.EXTERNAL
        or dtypes.string in (t.dtype for t in each.outputs)
        for each in inner
    )


def _deciding_inputs(node: Node) -> set[int]:
    """The positions of the integers and bools on which the number of steps depends."""
    cond, body = node.attrs["cond"].graph, node.attrs["body"].graph
    found: set[int] = set()
    graph, wanted = cond, cond.outputs
    while wanted:
        needed = set(nodes_needed(graph, wanted))
        new = {p for p, tensor in enumerate(graph.inputs) if tensor.op in needed} - found
        found |= new
        graph, wanted = body, [body.outputs[position] for position in new]
    return {p for p in found if node.inputs[p].dtype.is_integer or node.inputs[p].dtype.is_bool}


class _Rows(NamedTuple):
    """What a version assumes of a list."""

    form: Buffer
    length: int
    is_repeated: bool  # Whether its elements are all one array, as a weight's history is.
    counts: tuple[int, ...] = ()  # All its integers, if they go in equal steps, as a counter's do.

    def stacked(self, items: TensorList) -> Array:
        _, (shape, dtype) = buffers.leaves(self.form)
        if self.is_repeated:
            return items.stored(0)  # type: ignore[no-any-return]
        rows = (np.zeros if self.form.has_gaps else np.empty)(shape, dtype.numpy)
        for index, element in items.stored_elements().items():
            rows[index] = element
        return rows


def _rows_of(items: TensorList) -> _Rows | None:
    dtype, elements = items.handle_data.dtype, list(items.stored_elements().values())
    form = Buffer(items.handle_data, max(items.length, 1), limit=items.capacity)
    if not items.length:
        return _Rows(form._replace(is_history=True), 0, False)
    found = items.element_shapes()
    if not buffers.is_buffered_dtype(dtype) or len(found) > 1 or any(0 in s for s in found):
        return None
    parts = tuple(Dense(shape, dtype) for shape in found) if elements else None
    form = form._replace(parts=parts, has_gaps=len(elements) < items.length)
    is_repeated = not form.has_gaps and all(_is_same(each, elements[0]) for each in elements)
    rows = _Rows(form, items.length, is_repeated)
    if dtype.is_integer and not form.has_gaps and elements[0].size <= LARGEST_FOLLOWED:
        numbers = rows._replace(is_repeated=False).stacked(items)
        if not np.diff(numbers, 2, axis=0).any():
            return rows._replace(counts=tuple(numbers.ravel().tolist()))
    return rows


def _is_same(a: Array, b: Array) -> bool:
    return a is b or a.__array_interface__ == b.__array_interface__


class _Version:
    def __init__(self, seconds_left: float) -> None:
        self.seconds_left = seconds_left
        self.function: Callee | None = None


class LateLoop:
    """Called with the values of a loop's inputs, it gives those of `outputs`."""

    def __init__(
        self, node: Node, outputs: Sequence[SymbolicTensor], defer: Callable[[Graph], Callee]
    ) -> None:
        self._node, self._outputs, self._defer = node, outputs, defer
        self._deciding = _deciding_inputs(node)
        self._interpret = Interpreter([node_task(node)], node.inputs, outputs).run
        patience = 0 if defer(node.graph).compile_at_once else _SECONDS_BEFORE_TRIAL
        self._version = functools.lru_cache(_VERSIONS_KEPT)(lambda key: _Version(patience))

    def _assumption(self, position: int, value: Any) -> Any:
        if type(value) is TensorList:
            return _rows_of(value)
        if position in self._deciding and not value.shape:
            return int(value)
        return value.shape if isinstance(value, np.ndarray) else value.handle_data

    def __call__(self, *values: Any) -> list[Any]:
        key = tuple(map(self._assumption, range(len(values)), values))
        version = self._version(key)
        if version.seconds_left <= 0:
            version.function, version.seconds_left = self._try(key, values), float("inf")
        if version.function is None:
            start = perf_counter()
            results = self._interpret(values)
            version.seconds_left -= perf_counter() - start
            return results
        arguments = [
            assumed.stacked(value) if type(assumed) is _Rows else value
            for assumed, value in zip(key, values, strict=True)
            if type(assumed) is not _Rows or assumed.form.parts
        ]
        return version.function.run(arguments)

    def _try(self, key: Sequence[Any], values: Sequence[Any]) -> Callee | None:
        node, graph = self._node, Graph(self._node.graph.name)
        graph.location = node.location
        attrs = {name: value for name, value in node.attrs.items() if not name.startswith("_")}
        with context.scoped(handler=graph, recorders=(), substitutes=()):
            inputs = list(map(functools.partial(_stand_in, graph), node.inputs, key, values))
            results = dispatch.apply(node.definition, inputs, attrs)
        graph.outputs = [graph.capture(results[tensor.value_index]) for tensor in self._outputs]
        trial = specialize(graph, [tensor.fact for tensor in graph.inputs], decompose)
        if trial is None or any(each.type in _LOOPS for each in trial.nodes):
            return None
        return self._defer(graph)


def _stand_in(graph: Graph, tensor: SymbolicTensor, assumed: Any, value: Any) -> Tensor:
    if type(assumed) is _Rows:
        components: list[Tensor] = [
            graph.constant(np.array(assumed.length, np.int32), dtypes.int32)
        ]
        for shape, dtype in buffers.leaves(assumed.form)[1:]:
            rows = graph.add_argument(Fact(shape[assumed.is_repeated :], dtype))
            if assumed.counts:
                rows = graph.constant(np.array(assumed.counts, dtype.numpy).reshape(shape), dtype)
            components.append(rows)
        return buffers.pack(Value(assumed.form, components))
    handle = value.handle_data if tensor.dtype is dtypes.resource else None
    argument = graph.add_argument(Fact(value.shape, tensor.dtype, handle=handle))
    if type(assumed) is int or tensor.fact.value is not None:
        return graph.constant(value, tensor.dtype)
    return argument
