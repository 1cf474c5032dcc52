"""A tape made after the fact, from the nodes of a graph that is still being traced."""

from __future__ import annotations

from collections.abc import Sequence

from tensorbrook._src.autodiff.backprop import Tape
from tensorbrook._src.core import context
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node


def tape_of_graph(
    graph: Graph, sources: Sequence[Tensor], constants: Sequence[Tensor] = ()
) -> Tape:
    """What a tape would hold had it watched `sources` from the start, and not `constants`' ops."""
    tape = Tape()
    for source in sources:
        tape.watch(source)
    stops = {id(tensor) for tensor in constants}

    def outside(tensors: Sequence[Tensor]) -> list[Tensor]:
        return [captured.get(id(tensor), tensor) for tensor in tensors]

    captured = dict(zip(map(id, graph.capture_placeholders), graph.captures, strict=True))
    nodes, graph.nodes = graph.nodes, []
    position = 0
    try:
        for node in nodes:
            if not any(id(output) in stops for output in node.outputs):
                inputs = outside(node.inputs)
                is_plain = node.definition.when_recorded and "_gradient" not in node.attrs
                if is_plain and node.outputs and any(map(tape.tracks, inputs)):
                    _make_differentiable(node, inputs, tape)
                    inputs = list(node.inputs)
                tape.record(node.definition, inputs, node.outputs, node.attrs)
            graph.nodes.append(node)
            position += 1
    finally:
        graph.nodes += nodes[position:]
    return tape


def _make_differentiable(node: Node, inputs: Sequence[Tensor], tape: Tape) -> None:
    """Puts, in place of a call, branch or loop, the form that keeps what its gradient needs.

    The node stays, since tensors refer to it, but only passes the new outputs on. So its effects
    happen once, and where they did.
    """
    assert node.definition.when_recorded is not None
    # It waits for what the node waited for, and not for what the gradient is to wait for.
    waits = node.graph.setting(waiting_for=tuple(node.control_inputs))
    with waits, context.scoped(recorders=(tape,)):
        outputs = node.definition.when_recorded(inputs, node.attrs)
    node.inputs = tuple(node.graph.capture(output) for output in outputs)
    node.definition, node.effect = ops.IdentityN, Effect.NONE
    node.attrs = {"T": tuple(output.dtype for output in outputs)}
