"""The custom gradients of a loaded model.

A file names a gradient function on an IdentityN node. That function may capture tensors of the
forward graph, which become further inputs of the node here, so that it finds them in its call.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import zeros_for
from tensorbrook._src.core import context, nest, registry
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.named_gradients import gradient_named
from tensorbrook._src.core.op import Call
from tensorbrook._src.formats.protos import structures
from tensorbrook._src.saving.graphs.edges import parse_edge
from tensorbrook._src.saving.graphs.library import FunctionLibrary, functions_in
from tensorbrook._src.saving.models.binding import captured_tensor
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing.calls import call_function
from tensorbrook._src.tracing.concrete import result_builder

GRADIENT_NAME = "_gradient_op_type"
_IS_LINKED = "_has_gradient_captures"


def _flat_position(edge_text: str, nodes: dict[str, Any]) -> tuple[str, int]:
    """The node and output number of an edge, as far as ops with single outputs go."""
    edge = parse_edge(edge_text)
    op = registry.find(nodes[edge.node].op) if edge.argument and edge.node in nodes else None
    names = [arg.name for arg in op.signature.outputs] if op else []
    return edge.node, edge.position + (names.index(edge.argument) if edge.argument in names else 0)


def _gradient_name(node_def: Any) -> str:
    return str(node_def.attr[GRADIENT_NAME].s.decode(errors="replace"))


class SavedGradients:
    """Gives nodes the gradient functions that were saved for them."""

    def __init__(self, graph_def: Any) -> None:
        registered = graph_def.library.registered_gradients
        self._function_names = {each.registered_op_type: each.gradient_func for each in registered}
        self._gradients: dict[str, Callable[..., Any]] = {}

    def adjust(self, node_def: Any, attrs: dict[str, Any]) -> None:
        if GRADIENT_NAME not in node_def.attr:
            return
        name, op = _gradient_name(node_def), registry.find(node_def.op)
        if _IS_LINKED in node_def.attr and name in self._gradients:
            attrs["_gradient"] = self._gradients[name]
        elif op is not None and op.is_memoized:  # Calls name the gradient that we derive anyway.
            attrs["_gradient"] = gradient_named(name)

    def link(self, library: FunctionLibrary, object_graph: Any, objects: Sequence[Any]) -> None:
        """Rewrites the library's definitions, none of which has been converted yet."""
        for holder, definition in library.definitions.items() if self._function_names else ():
            for node_def in definition.node_def:
                if node_def.op != "IdentityN" or GRADIENT_NAME not in node_def.attr:
                    continue
                name = _gradient_name(node_def)
                function = self._function_names.get(name, "")
                if function not in library.definitions:
                    continue
                proto = object_graph.concrete_functions[function]
                nodes = [object_graph.nodes[node_id] for node_id in proto.bound_inputs]
                if _add_captures(node_def, holder, function, nodes, library.definitions):
                    bound = [objects[node_id] for node_id in proto.bound_inputs]
                    self._gradients[name] = _gradient(library, function, proto, bound)


def _add_captures(
    node_def: Any, holder: str, function: str, bound: Sequence[Any], definitions: dict[str, Any]
) -> bool:
    """Makes what a gradient captures inputs of its node, if `holder` has those tensors."""
    parameters = definitions[function].signature.input_arg
    edges, types = [], []
    for node, parameter in zip(bound, parameters[len(parameters) - len(bound) :], strict=True):
        if node.HasField("captured_tensor"):
            edges.append(_find_in(holder, node.captured_tensor, definitions))
            types.append(parameter.type)
    if None in edges:
        return False
    count = len(node_def.attr["T"].list.type)
    node_def.input[count:count] = edges
    node_def.attr["T"].list.type.extend(types)
    node_def.attr[_IS_LINKED].b = True
    return True


def _find_in(holder: str, captured: Any, definitions: dict[str, Any]) -> str | None:
    """The name in `holder` of a tensor of its own, or of one that its callers pass down to it."""
    edge = parse_edge(captured.name)
    pending, seen = [(captured.concrete_function, edge.node, edge.position)], set()
    while pending:
        function, source, position = item = pending.pop()
        if function == holder:
            return f"{source}:{position}"
        if item in seen or function not in definitions:
            continue
        seen.add(item)
        nodes = {node_def.name: node_def for node_def in definitions[function].node_def}
        for node_def in nodes.values():
            data = [text for text in node_def.input if not text.startswith("^")]
            for callee in filter(definitions.__contains__, functions_in(node_def)):
                # A callee takes the last inputs of its node.
                parameters = definitions[callee].signature.input_arg
                pending += [
                    (callee, parameter.name, 0)
                    for text, parameter in zip(data[::-1], reversed(parameters), strict=False)
                    if _flat_position(text, nodes) == (source, position)
                ]
    return None


def _gradient(
    library: FunctionLibrary, name: str, proto: Any, bound: Sequence[Any]
) -> Callable[..., Any]:
    """`bound` has None for each tensor of the forward graph."""
    linked = sum(obj is None for obj in bound)

    def gradient(call: Call, *grads: Any) -> list[Any]:
        count = len(call.inputs) - linked
        pairs = zip(grads[:count], call.outputs, strict=False)
        inputs = [zeros_for(output) if grad is None else convert(grad) for grad, output in pairs]
        forward = iter(call.inputs[count:])
        for obj in bound:
            inputs.append(next(forward) if obj is None else captured_tensor(obj))
            if isinstance(obj, Variable):
                context.variable_accessed(obj)
        results = call_function(library.function(name, [t._fact for t in inputs]), inputs)
        structure = structures.decode(proto.output_signature)
        return [*nest.flatten(result_builder(structure)(results)), *[None] * linked]

    return gradient
