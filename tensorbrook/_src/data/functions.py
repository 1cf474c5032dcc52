"""Users' functions of elements: traced once, and then run on values."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorbrook._src.core import context, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.data import blocks, elements
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.parsing_ahead import ParsingAhead
from tensorbrook._src.data.vectorizing import BlockForms
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.library.python_functions import as_op_errors
from tensorbrook._src.ops.random_streams import Stream
from tensorbrook._src.ops.table_storage import Table
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.runtime.interpreter import is_computed
from tensorbrook._src.tracing.autograph.conversion import DEFAULT_CONVERTER

# All that these do beside computing is to fail, which a pipeline reports in its place.
_CHECKS = ("Assert", "CheckNumerics", "CheckNumericsV2")

_FEWEST_PARSED_AHEAD = 4
_is_debugging = False

# AutoGraph leaves our own wrappers alone, so they pass a user's function through this.
converted = DEFAULT_CONVERTER.convert


def enable_debug_mode() -> None:
    """Makes the datasets that follow call their functions eagerly, and without threads."""
    global _is_debugging
    if context.local.state.handler is not None:
        raise ValueError("Debug mode can be enabled only in eager mode.")
    _is_debugging = True


def is_debugging() -> bool:
    return _is_debugging


def _all_nodes(graph: Graph) -> Iterator[Node]:
    """The nodes of a graph, with those of the functions that it holds in place of their callers."""
    for node in graph.nodes:
        callees = [] if node.definition.is_memoized else node.callees()
        if not callees:
            yield node
        for callee in callees:
            yield from _all_nodes(callee.graph)


class TracedFunction:
    """A function traced for elements of one spec. A plain tuple is spread over its parameters."""

    def __init__(self, function: Callable[..., Any], input_spec: Any, role: str) -> None:
        if not callable(function):
            raise TypeError(f"`{role}` must be callable, but is {function!r}.")
        self._function, self._input_spec, self._role = function, input_spec, role
        self.graph = graph = Graph(f"Dataset_{role}")
        graph.convert_callable = converted
        with graph.as_default():
            arguments = [
                graph.add_argument(Fact(shapes.as_dims(spec.shape), spec.dtype), f"args_{index}")
                for index, spec in enumerate(elements.component_specs(input_spec))
            ]
            result = self._call(converted(function), arguments)
            graph.outputs = list(map(graph.capture, elements.tensors_of(result)))
            self.output_spec = elements.spec_of(result)
        graph.outer = None
        self.captures = graph.captures
        self.runnable = GraphFunction(graph)
        self.block_forms = BlockForms(graph)
        self.parsing_ahead = ParsingAhead.of(graph)
        self.is_eager = _is_debugging
        nodes = list(_all_nodes(graph))
        self.op_count = sum(map(is_computed, nodes))
        self.effects = {n.type for n in nodes if n.effect is not Effect.NONE} - {*_CHECKS}
        # The datasets that it makes may have functions of their own.
        inner = [each for node in nodes for each in node.attrs.get("_functions", ())]
        self.calls_python: bool = any(each.calls_python for each in inner) or any(
            node.definition.reaches == "python" for node in nodes
        )
        states = [node.attrs.get("_state") for node in nodes]
        self.streams: list[Stream] = [state for state in states if isinstance(state, Stream)]
        self.is_random = bool(self.streams)
        self.streams += [stream for each in inner for stream in each.streams]

    def __getstate__(self) -> dict[str, Any]:
        """Another process needs the trace, and not all that the Python function refers to."""
        function = self._function if self.is_eager else None
        return vars(self) | {"_function": function, "block_forms": None, "parsing_ahead": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.block_forms, self.parsing_ahead = BlockForms(self.graph), ParsingAhead.of(self.graph)

    def _call(self, function: Callable[..., Any], tensors: Sequence[Tensor]) -> Any:
        element = elements.assembled(self._input_spec, tensors)
        result = function(*element) if type(element) is tuple else function(element)
        try:
            return elements.normalized(tuple(result) if isinstance(result, list) else result)
        except (TypeError, ValueError) as error:
            raise TypeError(f"`{self._role}` returned an unsupported value: {error}") from None

    def run_eagerly(self, values: Element) -> Element:
        types = [tensor.dtype for tensor in self.graph.arguments]
        call = as_op_errors(lambda given: elements.tensors_of(self._call(self._function, given)))
        with context.scoped(handler=None, recorders=()):
            results: Any = call(list(map(EagerTensor, values, types)))
        return [tensor._value for tensor in results]

    def announce_variables(self) -> None:
        for variable in self.graph.variables.values():
            context.variable_accessed(variable)

    def bind(self, values: Iterator[Any]) -> BoundFunction:
        return BoundFunction(self, list(itertools.islice(values, len(self.captures))))


class BoundFunction:
    """A traced function with the values of the tensors that it captured."""

    def __init__(self, traced: TracedFunction, captured: list[Any]) -> None:
        self.traced = traced
        self.captured = captured
        self.calls_python = traced.calls_python

    @functools.cached_property
    def is_pure(self) -> bool:
        """Whether nobody can tell when, or how often, it runs."""
        effects = self.traced.effects
        if all(value._is_static for value in self.captured if isinstance(value, Table)):
            effects = effects - {"LookupTableFindV2"}
        return not effects and not self.traced.is_eager

    def __call__(self, element: Element) -> Element:
        if self.traced.is_eager:
            return self.traced.run_eagerly(element)
        return self.traced.runnable.run(element + self.captured)

    def on_block(self, block: Block) -> Block | None:
        """For a pure function: the results for the first several elements, if it can give them."""
        return self.traced.block_forms.run(block, self.captured)

    def on_each(self, block: Block) -> Iterator[Element]:
        """For a pure function: the results for one element after another, as they are asked for."""
        ahead, count = self.traced.parsing_ahead, len(block[0])
        parsed = ahead.features(block) if ahead and count >= _FEWEST_PARSED_AHEAD else None
        for index in range(count):
            element = blocks.element_at(block, index)
            if ahead and parsed:
                yield ahead.rest.run(element + self.captured + parsed[index])
            else:
                yield self(element)
