"""Running a graph's nodes again through dispatch: eagerly, into another graph, under a tape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import context, dispatch, nest
from tensorbrook._src.core.conversion import wrap_constant
from tensorbrook._src.core.op import Attrs, Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, current_graph, signature_fact

# From the id of a tensor of the original graph to the tensor that stands for it.
Environment = dict[int, Tensor]


def replay(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The graph's outputs for these arguments and captures."""
    environment = {id(old): new for old, new in zip(graph.inputs, inputs, strict=True)}
    environment |= {
        id(outside): environment[id(inside)]
        for outside, inside in zip(graph.captures, graph.capture_placeholders, strict=True)
    }
    replay_nodes(graph.nodes, environment)
    return [environment[id(output)] for output in graph.outputs]


def replay_nodes(nodes: Iterable[Node], environment: Environment) -> None:
    """Runs the nodes whose outputs `environment` lacks, and adds those outputs to it."""
    target = current_graph()
    outer_location, outer_device = (target.location, target.device_name) if target else (None, "")
    try:
        for node in nodes:
            if node.outputs and all(id(output) in environment for output in node.outputs):
                continue
            if target:
                target.location, target.device_name = node.location, outer_device
                if node.device in node.graph.devices_named:
                    target.device_name = node.device
                    target.devices_named.add(node.device)
            for old, new in zip(node.outputs, _replay_node(node, environment), strict=True):
                if isinstance(new, SymbolicTensor) and new._dims != old._dims:
                    new.set_shape(old.shape)  # Keeps what `set_shape` had added.
                environment.setdefault(id(old), new)
    finally:
        if target:
            target.location, target.device_name = outer_location, outer_device


def extract(
    nodes: Sequence[Node], inputs: Sequence[Tensor], outputs: Sequence[Tensor], name: str
) -> Graph:
    """A graph of its own for some nodes, which use only `inputs`, constants and one another."""
    graph = Graph(name)
    with graph.as_default():
        environment: Environment = {
            id(tensor): graph.add_argument(signature_fact(tensor)) for tensor in inputs
        }
        used = {tensor.op: None for node in nodes for tensor in node.inputs}
        replay_nodes([node for node in used if node.definition is ops.Const], environment)
        replay_nodes(nodes, environment)
    graph.outputs = [graph.capture(environment[id(tensor)]) for tensor in outputs]
    return graph


def _replay_node(node: Node, environment: Environment) -> list[Tensor]:
    attrs = node.attrs
    if node.definition is ops.Const:
        return [wrap_constant(attrs["value"], attrs["dtype"])]
    attrs = rebound_attrs(attrs, environment)
    return dispatch.apply(node.definition, [environment[id(t)] for t in node.inputs], attrs)


def rebound_attrs(attrs: Attrs, environment: Mapping[int, Tensor]) -> Attrs:
    if "_gradient" not in attrs:
        return attrs
    return {**attrs, "_gradient": _rebound(attrs["_gradient"], environment)}


def _rebound(gradient: Callable[..., Any], environment: Mapping[int, Tensor]) -> Callable[..., Any]:
    """A custom gradient whose closure sees the replay's tensors in place of the original's."""

    def rebound(*args: Any) -> Any:
        with context.scoped(substitutes=(environment, *context.local.state.substitutes)):
            return nest.map_structure(dispatch.substitute, gradient(*args), expand_composites=True)

    return rebound


def nested_nodes(graph: Graph) -> Iterator[Node]:
    """Its nodes, and those of the functions that they hold."""
    graphs, seen = [graph], {id(graph)}
    for each in graphs:
        for node in each.nodes:
            yield node
            for callee in () if node.definition.is_memoized else node.callees():
                if id(callee.graph) not in seen:
                    seen.add(id(callee.graph))
                    graphs.append(callee.graph)


def must_run(node: Node) -> bool:
    """Whether a node runs even if nothing uses its outputs."""
    return node.effect not in (Effect.NONE, Effect.READS)


def nodes_needed(
    graph: Graph,
    wanted: Iterable[SymbolicTensor],
    given: Iterable[SymbolicTensor] = (),
    effects: bool = False,
) -> list[Node]:
    """The nodes that compute `wanted` from `given`, in order; with `effects`, also all writers."""
    known = {id(tensor) for tensor in given}
    live = {id(tensor) for tensor in wanted} - known
    needed = []
    for node in reversed(graph.nodes):
        if (effects and must_run(node)) or any(id(output) in live for output in node.outputs):
            needed.append(node)
            live.update(id(tensor) for tensor in node.inputs if id(tensor) not in known)
    return needed[::-1]


def evaluate_now(tensor: Tensor) -> Tensor:
    """Computes a tensor of an unfinished trace eagerly, as a new variable's first value needs."""
    if not isinstance(tensor, SymbolicTensor):
        return tensor
    graph = tensor.graph
    outside = graph.first_arguments | dict(
        zip(map(id, graph.capture_placeholders), graph.captures, strict=True)
    )
    environment: Environment = {}
    # Only what leads to the tensor is visited, since a long trace may make many variables.
    pending = [tensor]
    with context.scoped(handler=None, recorders=()):
        while pending:
            last = pending[-1]
            node, value = last.op, last.fact.value
            if id(last) in environment:
                pending.pop()
            elif value is not None:
                environment[id(last)] = wrap_constant(value, last.dtype)
            elif node.definition is ops.Placeholder:
                if id(last) not in outside:
                    raise ValueError(
                        f"A variable's initial value depends on {node.name!r}, which has no value "
                        "yet. Create the variable outside the function, or from a callable."
                    )
                environment[id(last)] = evaluate_now(outside[id(last)])
            elif missing := [each for each in node.inputs if id(each) not in environment]:
                pending += reversed(missing)
            else:
                replay_nodes([node], environment)
    return environment[id(tensor)]
