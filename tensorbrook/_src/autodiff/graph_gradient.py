"""A graph split in two for differentiation: a forward graph, and backward graphs on demand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.autodiff.backprop import Tape, backpropagate
from tensorbrook._src.core import context, nest
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, SymbolicTensor
from tensorbrook._src.graph.replay import nodes_needed, replay, replay_nodes


class Backward(NamedTuple):
    """Takes the gradients of the chosen outputs, and captures tensors of the forward graph."""

    graph: Graph
    # For each input of the forward graph: a tensor of `graph`, IndexedSlices of them, or None.
    gradients: list[Any]

    def unflatten(self, outputs: Sequence[Tensor]) -> list[Any]:
        leaves = iter(outputs)
        return [None if g is None else nest.fill(g, leaves, True) for g in self.gradients]


def gradient_fact(tensor: SymbolicTensor) -> Fact:
    fact = tensor.fact
    if fact.dtype.name == "resource" and fact.handle is not None:
        return Fact(*fact.handle)
    return Fact(fact.shape, fact.dtype, handle=fact.handle)


class Differentiated:
    """`forward` computes a graph's outputs, and after them the values that its gradient keeps.

    Those are what the plain gradient for the `wanted` inputs needs, and all that cannot be
    computed twice. Any other gradient, a higher-order one for instance, recomputes what it lacks.
    """

    def __init__(self, graph: Graph, wanted: Sequence[bool]) -> None:
        self.forward = forward = Graph(f"{graph.name}_forward")
        self._tape = Tape()
        self._backward: dict[Any, Backward] = {}
        with forward.as_default(), context.scoped(recorders=(self._tape,)):
            for tensor in graph.inputs:
                argument = forward.add_argument(tensor.fact)
                if argument.dtype.is_differentiable:
                    self._tape.watch(argument)
            results = replay(graph, forward.arguments)
            forward.outputs = [forward.capture(ops.Identity(result)) for result in results]
        seeded = [i for i, t in enumerate(forward.outputs) if t.dtype.is_differentiable]
        try:
            needed = self.backward(seeded, wanted).graph.captures
        except LookupError:  # An op without a gradient is an error only once that is asked for.
            needed = []
        unrepeatable = [t for n in forward.nodes if n.effect is not Effect.NONE for t in n.outputs]
        present = {id(tensor) for tensor in (*forward.arguments, *forward.outputs)}
        for kept in (*needed, *unrepeatable):
            if self._is_own(kept) and id(kept) not in present and kept._fact.value is None:
                present.add(id(kept))
                forward.outputs.append(forward.capture(kept))

    def _is_own(self, tensor: Tensor) -> bool:
        return isinstance(tensor, SymbolicTensor) and tensor.graph is self.forward

    def backward(self, seeded: Sequence[int], needs: Sequence[bool]) -> Backward:
        """The graph from the gradients of outputs `seeded` to those of the inputs in `needs`."""
        key = tuple(seeded), tuple(needs)
        if key not in self._backward:
            graph = Graph(self.forward.name.removesuffix("forward") + "backward")
            targets = [self.forward.outputs[position] for position in seeded]
            sources = [t for t, need in zip(self.forward.arguments, needs, strict=True) if need]
            with graph.as_default():
                seeds = [graph.add_argument(gradient_fact(target)) for target in targets]
                found = iter(backpropagate(list(self._tape.records), targets, seeds, sources))
                gradients = [next(found) if need else None for need in needs]
                leaves = nest.flatten(gradients, expand_composites=True)
                graph.outputs = [graph.capture(leaf) for leaf in leaves if leaf is not None]
            self._backward[key] = Backward(graph, gradients)
        return self._backward[key]

    def captured_values(
        self, backward: Backward, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> list[Tensor]:
        """What a backward graph captures, from one call of `forward` with these tensors."""
        known = [*self.forward.arguments, *self.forward.outputs]
        environment = dict(zip(map(id, known), [*inputs, *outputs], strict=True))
        captures: list[Any] = backward.graph.captures
        missing = [t for t in captures if self._is_own(t) and id(t) not in environment]
        if missing:
            replay_nodes(nodes_needed(self.forward, missing, given=known), environment)
        return [environment.get(id(tensor), tensor) for tensor in captures]
