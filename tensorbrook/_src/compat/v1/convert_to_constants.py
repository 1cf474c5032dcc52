"""Freezes concrete functions, as `tensorflow.python.framework.convert_to_constants` does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.compat.v1.freezing import freeze
from tensorbrook._src.compat.v1.graph_util import extract_sub_graph
from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.graph.replay import Environment, replay_nodes
from tensorbrook._src.saving.graphs.importing import import_nodes
from tensorbrook._src.saving.graphs.wrapped import WholeGraph, WrappedFunction


def _inline(source: Graph, inputs: Sequence[Tensor], target: Graph, prefix: str) -> list[Tensor]:
    """Copies a function's nodes, and those of the functions that it calls, under their names."""
    environment: Environment = dict(zip(map(id, source.inputs), inputs, strict=True))
    for node in source.nodes:
        count = len(target.nodes)
        if node.type.endswith("PartitionedCall"):
            given = [environment[id(tensor)] for tensor in node.inputs]
            results = _inline(node.callees()[0].graph, given, target, f"{prefix}{node.name}/")
            environment.update(zip(map(id, node.outputs), results, strict=True))
            continue
        replay_nodes([node], environment)
        if len(target.nodes) > count and target.nodes[-1].definition is node.definition:
            target.rename(target.nodes[-1], prefix + node.name)
    return [environment[id(tensor)] for tensor in source.outputs]


def _flattened(source: Graph) -> tuple[Graph, dict[str, Any]]:
    """A function without calls, and the value of each variable by the name of its placeholder."""
    graph, values = Graph(source.name), {}
    with graph.as_default():
        inputs: list[Tensor] = [graph.add_argument(t.fact, t.op.name) for t in source.arguments]
        inputs += map(graph.capture, source.captures)
        outputs = map(graph.capture, _inline(source, inputs, graph, ""))
        graph.outputs = [
            tensor if tensor.op.name.startswith("Identity") else graph.capture(ops.Identity(tensor))
            for tensor in list(outputs)
        ]
    for outside, inside in zip(graph.captures, graph.capture_placeholders, strict=True):
        if (held := outside._fact.handle) is not None and outside.dtype is dtypes.resource:
            values[inside.op.name] = ops.ReadVariableOp(outside, dtype=held.dtype)
        elif outside.dtype.is_opaque:
            raise ValueError("A function that uses a table or another resource cannot be frozen.")
    return graph, values


def convert_variables_to_constants_v2_as_graph(
    func: Any, lower_control_flow: bool = True, aggressive_inlining: bool = False
) -> tuple[WrappedFunction, Any]:
    """`convert_variables_to_constants_v2`, and the GraphDef of its result."""
    with context.scoped(handler=None, recorders=()):
        flat, values = _flattened(func.graph)
        effects = [node for node in flat.nodes if node.effect not in (Effect.NONE, Effect.READS)]
        wanted = [*(tensor.op for tensor in (*flat.arguments, *flat.outputs)), *effects]
        graph_def = extract_sub_graph(flat.as_graph_def(), [node.name for node in wanted])
        freeze(graph_def, values)
        graph = Graph(flat.name)
        graph.keeps_program_order = False
        with graph.as_default():
            import_nodes(graph_def, graph)
    graph.arguments = [graph.get_tensor_by_name(tensor.name) for tensor in flat.arguments]
    graph.outputs = [graph.get_tensor_by_name(tensor.name) for tensor in flat.outputs]
    feeds = {tensor.op.name: tensor for tensor in graph.arguments}
    return WholeGraph(graph, feeds, graph.outputs), graph_def


def convert_variables_to_constants_v2(
    func: Any, lower_control_flow: bool = True, aggressive_inlining: bool = False
) -> WrappedFunction:
    """A concrete function with its calls inlined and its variables made constants.

    It takes and gives flat lists of tensors. Branches and loops stay If and While ops.
    """
    return convert_variables_to_constants_v2_as_graph(func)[0]
