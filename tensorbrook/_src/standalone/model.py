"""A function as plans and the data that they read, with nothing left for Python to do."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compiler.control_plan import plan_segment
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.lowering.table import is_compiled_dtype
from tensorbrook._src.compiler.plan import Derived, Plan
from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.passes.variables import to_pure_graph
from tensorbrook._src.runtime.derived_values import compute, recipe
from tensorbrook._src.runtime.interpreter import is_computed
from tensorbrook._src.runtime.linked import Linked
from tensorbrook._src.runtime.partition import decompose, obstacle
from tensorbrook._src.runtime.specialization import specialize
from tensorbrook._src.tracing.function import Function

# Work is divided when it is planned, so a library has a plan for each of these.
THREAD_COUNTS = (1, 2, 4, 16)
_MOST_LISTED = 20


class Input(NamedTuple):
    position: int


class Output(NamedTuple):
    position: int


# What a slot points to: one of the caller's buffers, the library's data, or nothing.
Slot = Input | Output | Array | None


class Variant(NamedTuple):
    threads: int
    plan: Plan
    slots: list[Slot]  # All but the arena.
    # For each output, where its value is once the plan has run. Mostly that is itself.
    results: list[Slot]


class Model(NamedTuple):
    """Inputs and outputs are in the order of their sorted keys."""

    inputs: dict[str, Fact]
    outputs: dict[str, Fact]
    variants: list[Variant]


def _refuse_obstacles(graph: Graph, tensors: Mapping[str, Fact]) -> None:
    faults = collections.Counter[str]()
    for node in filter(is_computed, graph.nodes):
        changes = node.definition.update is not None
        if reason := "it changes a variable" if changes else obstacle(node):
            faults[f"{node.type}: {reason}"] += 1
    for name, fact in tensors.items():
        if not is_compiled_dtype(fact.dtype):
            faults[f"{name}: {fact.dtype.name} is not compiled"] += 1
        elif not faults and not shapes.is_static(fact.shape):
            faults[f"{name}: its shape is known only at run time"] += 1
    if faults:
        lines = [f"  {fault}" + f" (x{count})" * (count > 1) for fault, count in faults.items()]
        more = [f"  and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
        listed = "\n".join(lines[:_MOST_LISTED] + more)
        raise ValueError(f"the model cannot be compiled whole:\n{listed}")


def compile_model(
    function: Callable[..., Mapping[str, Any]], specs: Mapping[str, TensorSpec], target: Target
) -> Model:
    """`function` takes tensors by keyword. Its variables are fixed at their present values."""
    keys = sorted(specs)
    traced = Function(
        lambda *given: function(**dict(zip(keys, given, strict=True))), autograph=False
    )
    concrete = traced.get_concrete_function(*(specs[key] for key in keys))
    source = concrete.graph
    captured = [tensor._value for tensor in source.captures]  # type: ignore[attr-defined]
    facts = [tensor.fact for tensor in source.arguments] + [
        Fact((), dtypes.resource, handle=getattr(value, "handle_data", None))
        if tensor.dtype is dtypes.resource
        else Fact(value.shape, tensor.dtype)
        for tensor, value in zip(source.captures, captured, strict=True)
    ]
    graph = specialize(source, facts, decompose)
    if graph is None or len(graph.outputs) != len(concrete.structured_outputs):
        raise ValueError("the model does not give dense tensors for inputs of these shapes")
    inputs = dict(zip(keys, facts, strict=False))
    outputs = {
        k: t.fact for k, t in zip(sorted(concrete.structured_outputs), graph.outputs, strict=True)
    }
    named = {f"input {key!r}": fact for key, fact in inputs.items()}
    _refuse_obstacles(graph, named | {f"output {key!r}": fact for key, fact in outputs.items()})

    computed = [tensor for tensor in graph.outputs if tensor.fact.value is None]
    nodes = list(filter(is_computed, graph.nodes))
    used = {id(t) for node in nodes for t in node.inputs} | set(map(id, computed))
    given: list[Any] = [*map(Input, range(len(keys))), *captured]
    pairs = [(t, value) for t, value in zip(graph.inputs, given, strict=True) if id(t) in used]
    pure, _ = to_pure_graph(nodes, [t for t, _ in pairs], computed, range(len(pairs)))
    values = [value.read() if tensor.fact.handle else value for tensor, value in pairs]
    planner = _Planner(pure, values, target, [fact.value for fact in outputs.values()])
    return Model(inputs, outputs, list(map(planner.variant, THREAD_COUNTS)))


class _Planner:
    """`known` has the value of each output that is a constant, and None for the graph's outputs."""

    def __init__(
        self, graph: Graph, given: list[Any], target: Target, known: list[Array | None]
    ) -> None:
        self._graph, self._target, self._known = graph, target, known
        dense = functools.partial(np.require, requirements=["C", "A"])
        self._given = [each if isinstance(each, Input) else dense(each) for each in given]
        self._derived: dict[Hashable, Array] = {}

    def variant(self, threads: int) -> Variant:
        steady = {p for p, value in enumerate(self._given) if not isinstance(value, Input)}
        plan = plan_segment(self._graph, {}, self._target, threads, steady)
        slots: list[Slot] = [None if p in plan.unread else v for p, v in enumerate(self._given)]
        slots += *map(self._value, plan.derived), *plan.constants, *[None] * len(plan.allocations)
        results: list[Slot] = list(self._known)
        computed = (position for position, value in enumerate(self._known) if value is None)
        for position, (slot, _) in zip(computed, plan.results, strict=True):
            if slots[slot - 1] is None:
                slots[slot - 1] = Output(position)
            results[position] = slots[slot - 1]
        return Variant(threads, plan, slots, results)

    def _value(self, derived: Derived) -> Array:
        """It is computed here, by the target's kernels, which this machine can also compile."""
        key = recipe(derived), *derived.inputs
        if key not in self._derived:
            arrays: list[Any] = [self._given[position] for position in derived.inputs]
            self._derived[key] = compute(Linked(derived.plan, 1, self._target), arrays)
        return self._derived[key]
