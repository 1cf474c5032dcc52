"""The functions of a GraphDef, each converted when it is first needed."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorbrook._src.core import context, dtypes, errors, registry
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.op import Effect
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.ops.graph_only import GraphOnlyOp
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.saving.graphs import reading, versions
from tensorbrook._src.saving.graphs.edges import Edge, dependencies_first, parse_edge
from tensorbrook._src.saving.graphs.pruning import prune

# How deep calls, branches and loops may be nested.
MAX_CALL_DEPTH = 40

Adjust = Callable[[Any, dict[str, Any]], None]


def _in_turn(adjustments: Sequence[Adjust], node_def: Any, attrs: dict[str, Any]) -> None:
    for adjust in adjustments:
        adjust(node_def, attrs)


class FunctionLibrary:
    """Each adjustment sees each NodeDef with its decoded attributes, and may change those.

    If it raises an OpError, a run that reaches the node raises that error.
    """

    def __init__(self, graph_def: Any, *adjustments: Adjust) -> None:
        self.producer: int = graph_def.versions.producer
        self.definitions: dict[str, Any] = {f.signature.name: f for f in graph_def.library.function}
        self.adjust: Adjust = functools.partial(_in_turn, adjustments)
        self._converted: dict[Any, GraphFunction] = {}
        self._in_progress: list[str] = []
        self._lock = threading.RLock()

    def can_run(self, op_name: str) -> bool:
        return op_name in self.definitions or bool(registry.find(versions.current_name(op_name)))

    def function(self, name: str, inputs: Sequence[Fact] | None = None) -> GraphFunction:
        """`inputs` ends with a fact for each argument, and tells what the variables hold."""
        if name not in self.definitions:
            raise errors.NotFoundError(None, None, f"The function {name!r} is not in the library")
        definition = self.definitions[name]
        arguments = definition.signature.input_arg
        handles: list[HandleData | None] = [None] * len(arguments)
        for position, fact in zip(
            reversed(range(len(handles))), reversed(inputs or ()), strict=False
        ):
            handles[position] = fact.handle if fact.dtype is dtypes.resource else None
        key = name, *handles
        with self._lock:
            if key not in self._converted:
                self._converted[key] = GraphFunction(self._convert_nested(definition, handles))
            return self._converted[key]

    def _convert_nested(self, definition: Any, handles: list[HandleData | None]) -> Graph:
        name = definition.signature.name
        if name in self._in_progress:
            raise errors.unimplemented(f"The function {name!r} calls itself")
        if len(self._in_progress) >= MAX_CALL_DEPTH:
            raise errors.unimplemented(f"Functions are nested more than {MAX_CALL_DEPTH} deep")
        self._in_progress.append(name)
        try:
            with context.scoped(handler=None, recorders=(), substitutes=()):
                return self._convert(definition, handles)
        except (TypeError, ValueError) as error:
            raise errors.invalid_argument(f"The function {name!r} is malformed: {error}") from None
        finally:
            self._in_progress.pop()

    def _convert(self, definition: Any, handles: list[HandleData | None]) -> Graph:
        signature = definition.signature
        graph = Graph(signature.name)
        graph.location = errors.user_location()
        reader = reading.NodeReader(graph, definition.node_def, self, strict=False)
        for position, arg in enumerate(signature.input_arg):
            argument = graph.add_argument(
                _argument(definition, position, handles[position]), arg.name
            )
            reader.given |= {Edge(arg.name, 0): argument, Edge(arg.name, -1): argument.op}
        for arg in signature.output_arg:
            if arg.name not in definition.ret:
                raise ValueError(f"nothing gives its output {arg.name!r}")
        results = [parse_edge(definition.ret[arg.name]) for arg in signature.output_arg]
        targets = [Edge(name, -1) for name in definition.control_ret.values()]
        types = [reading.dtype_or_variant(arg.type) for arg in signature.output_arg]
        reader.results = [*zip(results, types, strict=True), *((edge, None) for edge in targets)]
        roots = {edge.node for edge in results + targets if edge not in reader.given}
        if missing := roots - reader.node_defs.keys():
            raise ValueError(f"it has no node {missing.pop()!r}")
        # As in TensorFlow, effects happen even if no result waits for them. And no forward edge
        # leads to the end of a loop's step.
        reader.read(
            [
                name
                for name, node in reader.node_defs.items()
                if name in roots or _must_run(node.op)
            ],
            {},
        )
        graph.outputs = [reader.tensor(edge) for edge in results]
        if any(isinstance(node.definition, GraphOnlyOp) for node in graph.nodes):
            graph.keeps_program_order = False
            waited_for = [reader.nodes[edge.node] for edge in targets if edge.node in reader.nodes]
            return prune(graph, graph.arguments, graph.outputs, waited_for, name=graph.name)
        graph.location = None
        return graph

    def used_by(self, node_def: Any) -> list[Any]:
        """The FunctionDefs that a node refers to, directly or not."""

        def named_in(nodes: Sequence[Any]) -> Iterator[str]:
            for node in nodes:
                yield from filter(self.definitions.__contains__, (node.op, *functions_in(node)))

        reached = dependencies_first(
            named_in([node_def]), lambda name: named_in(self.definitions[name].node_def)
        )
        return [self.definitions[name] for name in reached]


def functions_in(node_def: Any) -> list[str]:
    """The names of the functions among a node's attributes."""
    held = (each for value in node_def.attr.values() for each in (value.func, *value.list.func))
    return [each.name for each in held if each.name]


def _must_run(op_name: str) -> bool:
    op = registry.find(op_name)
    return op is not None and (
        op.effect in (Effect.WRITES, Effect.EXTERNAL)
        or op_name in ("StatefulPartitionedCall", "If", "Case", "While", "NextIteration")
    )


def _argument(definition: Any, position: int, handle: HandleData | None) -> Fact:
    arg = definition.signature.input_arg[position]
    dtype = reading.dtype_or_variant(arg.type)
    fact = Fact(() if dtype.is_opaque else None, dtype, handle=handle)
    if dtype is dtypes.resource and handle is None:
        fact.handle = reading.handle_data((item.shape, item.dtype) for item in arg.handle_data)
    if position in definition.arg_attr:
        fact = reading.declared_fact(fact, definition.arg_attr[position].attr)
    if fact.shape is None and "_input_shapes" in definition.attr:
        for shape in definition.attr["_input_shapes"].list.shape[position : position + 1]:
            fact.shape = tensors.shape_from_proto(shape)
    return fact
