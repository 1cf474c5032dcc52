"""Applying the If, Case and While ops to finished graphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import context, dispatch, dtypes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Subgraph, SymbolicTensor, signature_fact
from tensorbrook._src.ops import building
from tensorbrook._src.runtime.graph_function import GraphFunction


def _runnable(graph: Graph) -> GraphFunction:
    for variable in graph.variables.values():
        context.variable_accessed(variable)
    return GraphFunction(graph, compile_at_once=graph.compile_at_once)


def _apply(name: str, graphs: Sequence[Graph], inputs: Sequence[Tensor], **attrs: Any) -> Any:
    prefix = "Stateless" if all(graph.is_pure() for graph in graphs) else ""
    return dispatch.apply(getattr(ops, prefix + name), inputs, attrs)


def apply_branches(
    kind: str, selector: Tensor, graphs: Sequence[Graph], inputs: Sequence[Tensor], **private: Any
) -> list[Tensor]:
    """An op of `kind` "If" or "Case", whose branches all take `inputs`."""
    functions = tuple(map(_runnable, graphs))
    attrs: dict[str, Any] = {"branches": functions}
    if kind == "If":
        attrs = dict(zip(("then_branch", "else_branch"), functions, strict=True))
    attrs["Tin"] = tuple(tensor.dtype for tensor in inputs)
    attrs["Tout"] = tuple(tensor.dtype for tensor in graphs[0].outputs)
    return _apply(kind, graphs, [selector, *inputs], **attrs, **private)  # type: ignore[no-any-return]


def apply_captured_branches(kind: str, selector: Tensor, graphs: Sequence[Graph]) -> list[Tensor]:
    """An If or Case op whose branches take nothing but what they capture."""
    captures = list({id(t): t for graph in graphs for t in graph.captures}.values())
    for graph in graphs:
        graph.share_captures(captures)
    return apply_branches(kind, selector, graphs, captures)


def apply_while(cond: Graph, body: Graph, inputs: Sequence[Tensor], **private: Any) -> list[Tensor]:
    attrs = {"T": tuple(t.dtype for t in inputs), "cond": _runnable(cond), "body": _runnable(body)}
    return _apply("While", (cond, body), inputs, **attrs, **private)  # type: ignore[no-any-return]


def graph_taking(name: str, facts: Sequence[Fact], compile_at_once: bool) -> Graph:
    graph = Subgraph(name)
    graph.compile_at_once = compile_at_once
    for fact in facts:
        graph.add_argument(fact)
    return graph


class Loop:
    """A loop over flat tensors, whose body is traced into `graph`.

    The condition is carried like any other value: it is given once before the loop and once at the
    end of the body. So each step is one function, which is compiled as a whole.
    """

    def __init__(self, go: Tensor, maximum_iterations: Tensor | None = None) -> None:
        self.graph = Subgraph("while")
        self._limit = limit = maximum_iterations
        self._initial: list[Tensor] = []
        # By the id of an argument: its value after a step and, once finished, after the loop.
        self._updates: dict[int, Tensor] = {}
        self._results: dict[int, Tensor] = {}
        self._go = self.carry(go if limit is None else go & (limit > 0), Fact((), dtypes.bool))
        if limit is not None:
            self._steps = self.carry(building.int_vector(0, limit.dtype))

    def carry(self, initial: Tensor, fact: Fact | None = None) -> SymbolicTensor:
        """Adds a loop variable, and returns its value at the start of a step."""
        self._initial.append(initial)
        fact = fact or signature_fact(initial)
        # A step may put a different list in a variant.
        is_variant = fact.dtype is dtypes.variant
        return self.graph.add_argument(Fact((), fact.dtype) if is_variant else fact)

    def update(self, argument: Tensor, value: Tensor) -> None:
        self._updates[id(argument)] = value

    def finish(self, go: Tensor) -> None:
        """Adds the loop to the outer graph, which is the default again. `go` is of the body."""
        body = self.graph
        with body.as_default():
            if self._limit is not None:
                self.update(self._steps, steps := self._steps + 1)
                go = go & (steps < self._limit)
        self.update(self._go, go)
        results = [body.capture(self._updates.get(id(t), t)) for t in body.arguments]
        body.outputs = results + body.capture_placeholders
        cond = graph_taking("while_cond", [t.fact for t in body.inputs], body.compile_at_once)
        cond.outputs = cond.arguments[:1]
        outputs = apply_while(cond, body, self._initial + body.captures)
        self._results = dict(zip(map(id, body.inputs), outputs, strict=True))

    def result(self, argument: Tensor) -> Tensor:
        return self._results[id(argument)]
