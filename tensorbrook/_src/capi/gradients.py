"""TF_AddGradients.

Differentiating rewrites the calls, branches and loops that it passes. A C program's operations must
stay as they are, so it is done in a copy, and the new nodes are imported from there.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.capi.boundary import CData, c, export, fill, items_of
from tensorbrook._src.capi.graphs import Graph, Output, require_valid_name, unused_name
from tensorbrook._src.core import errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.graph import graph as dataflow
from tensorbrook._src.graph.replay import nodes_needed
from tensorbrook._src.library.differentiation import symbolic
from tensorbrook._src.saving.graphs.edges import Edge

_Tensors = Sequence[dataflow.SymbolicTensor]


def _copy(nodes: Sequence[dataflow.Node]) -> tuple[dataflow.Graph, dict[dataflow.Node, Any]]:
    scratch = dataflow.Graph()
    twins = {
        node: scratch.add_node(
            node.definition, (), node.attrs, [t.fact for t in node.outputs], f"{node.name}/"
        )
        for node in nodes
    }
    for node, twin in twins.items():  # Afterwards, since a loop's head has a later node as input.
        twin.inputs = tuple(twins[t.op].outputs[t.value_index] for t in node.inputs)
    return scratch, twins


def _gradient_graph(
    graph: dataflow.Graph, prefix: str, ys: _Tensors, xs: _Tensors, seeds: _Tensors
) -> tuple[Any, list[Edge | None]]:
    """A GraphDef of the new nodes, whose inputs name the graph's, and the gradients in it."""
    needed = nodes_needed(graph, [*ys, *seeds])
    reached = set(nodes_needed(graph, ys))
    for x in xs:
        if x.op not in reached:
            raise ValueError(f"There is no gradient for {x.name!r}: no output depends on it")
    has_frames = any(node.type.endswith("NextIteration") for node in graph.nodes)
    scratch, twins = _copy(graph.nodes if has_frames else needed)
    targets, sources, given = (
        [twins[t.op].outputs[t.value_index] for t in each] for each in (ys, xs, seeds)
    )
    with scratch.as_default(), scratch.name_scope(f"{prefix}/"):
        try:
            found = symbolic.gradients(targets, sources, given or None, name="")
        except LookupError as error:
            raise errors.NotFoundError(None, None, str(error)) from None
        results: list[Any] = [None if g is None else ops.Identity(convert(g)) for g in found]
    old = set(twins.values())
    scratch.nodes = [node for node in scratch.nodes if node not in old]
    return scratch.as_graph_def(), [None if t is None else Edge(t.op.name, 0) for t in results]


@export
def TF_AddGradientsWithPrefix(
    graph: Graph,
    prefix: str | None,
    ys: list[Output],
    xs: list[Output],
    seeds: CData,
    gradients: CData,
) -> None:
    given = list(map(Output.from_c, items_of(seeds, len(ys) if seeds else 0)))
    with graph.guarded():  # The gradient of a call holds a copy of the function.
        if prefix is None:
            prefix = unused_name("gradients", graph.scopes)
        elif prefix in graph.scopes:
            raise ValueError(f"The prefix {prefix!r} is already in use in the graph")
        require_valid_name(prefix)
        tensors = map(graph.tensors, (ys, xs, given))
        graph_def, edges = _gradient_graph(graph.dataflow, prefix, *tensors)
        graph.extend(list(graph_def.node), graph_def.library.function)
        fill(gradients, len(xs), [graph.output(e) if e else (c.ffi.NULL, -1) for e in edges])


@export
def TF_AddGradients(
    graph: Graph, ys: list[Output], xs: list[Output], seeds: CData, gradients: CData
) -> None:
    TF_AddGradientsWithPrefix(graph, None, ys, xs, seeds, gradients)
