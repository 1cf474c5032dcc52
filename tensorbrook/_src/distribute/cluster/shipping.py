"""Copies of graphs, and pickles of all that a graph or a dataset may hold."""

from __future__ import annotations

import functools
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from tensorbrook._src.core import registry
from tensorbrook._src.core.extras import require
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.data.stages.shuffling import Seeds
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.ops.random_streams import Stream
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.services import Service
from tensorbrook._src.tracing.concrete import ConcreteFunction

# What a function becomes on arrival. It sends requests of its own, and so uses this module.
_spanning_function: Service[type[GraphFunction]] = Service("spanning_function")
_LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}


class FlatNode(NamedTuple):
    op: Op
    attrs: dict[str, Any]
    device: str
    name: str
    location: Any
    # Tensors are numbered in the order in which they are made.
    inputs: list[int]
    facts: list[Fact]


class FlatGraph(NamedTuple):
    """A graph without links between objects, which pickle would follow too deeply."""

    name: str
    nodes: list[FlatNode]
    arguments: list[int]
    captures: list[int]
    outputs: list[int]

    @classmethod
    def of(cls, graph: Graph, change: Callable[[Node, FlatNode], FlatNode]) -> FlatGraph:
        """Leaves out gradients and devices, which `change` may put back."""
        numbers: dict[int, int] = {}
        nodes = []
        for node in graph.nodes:
            attrs = {name: value for name, value in node.attrs.items() if name != "_gradient"}
            inputs, facts = [numbers[id(t)] for t in node.inputs], [t.fact for t in node.outputs]
            flat = FlatNode(node.definition, attrs, "", node.name, node.location, inputs, facts)
            nodes.append(change(node, flat))
            for tensor in node.outputs:
                numbers[id(tensor)] = len(numbers)
        ends = graph.arguments, graph.capture_placeholders, graph.outputs
        return cls(graph.name, nodes, *([numbers[id(t)] for t in each] for each in ends))

    def build(self) -> Graph:
        graph = Graph(self.name)
        graph.outer = None
        tensors: list[SymbolicTensor] = []
        for op, attrs, device, name, location, inputs, facts in self.nodes:
            node = graph.add_node(op, [tensors[i] for i in inputs], attrs, facts, name)
            node.location, node.device = location, device
            graph.devices_named.update([device] if device else [])
            tensors += node.outputs
        graph.arguments, graph.capture_placeholders, graph.outputs = (
            [tensors[i] for i in each] for each in (self.arguments, self.captures, self.outputs)
        )
        graph.captures = list(graph.capture_placeholders)
        return graph


def _op_named(name: str) -> Op:
    return getattr(registry.ops, name)  # type: ignore[no-any-return]


def _function(graph: Graph, compile_at_once: bool) -> Any:
    return _spanning_function()(graph, compile_at_once)


def _new_lock(is_reentrant: bool) -> Any:
    return threading.RLock() if is_reentrant else threading.Lock()


def _reduce(item: Any) -> Any:
    if isinstance(item, Op) and registry.find(item.name) is item:
        return _op_named, (item.name,)
    if isinstance(item, Graph):
        return FlatGraph.build, (FlatGraph.of(item, lambda node, flat: flat),)
    if isinstance(item, GraphFunction | ConcreteFunction):
        return _function, (item.graph, item.compile_at_once)
    if isinstance(item, EagerTensor):
        return EagerTensor, (item._value, item.dtype)
    if isinstance(item, SymbolicTensor):  # Outside its graph, it only marks a place.
        return object, ()
    if isinstance(item, VariableCell):
        return VariableCell, (item.read(), *item.handle_data)
    if isinstance(item, Stream):  # Copies of one position would make all tasks draw alike.
        return Stream, ()
    if isinstance(item, Seeds):
        return Seeds, item.given
    if type(item) in _LOCKS:
        return _new_lock, (_LOCKS[type(item)] is threading.RLock,)
    return NotImplemented


@functools.cache
def pickler() -> type[pickle.Pickler]:
    """Python functions, such as a generator or the body of a `py_function`, go by value."""

    class Pickler(require("cloudpickle", extra="cluster").Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            reduced = _reduce(item)
            return super().reducer_override(item) if reduced is NotImplemented else reduced

    return Pickler
