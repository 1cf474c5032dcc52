"""A graph compiled for one set of input shapes: native segments, with the rest interpreted."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.compiler.plan import Plan
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.shapes import element_count
from tensorbrook._src.graph.graph import Callee, Graph, Node
from tensorbrook._src.graph.replay import extract
from tensorbrook._src.runtime.interpreter import Interpreter, Task, is_computed, node_task, picker
from tensorbrook._src.runtime.late_loops import LateLoop, may_compile_later
from tensorbrook._src.runtime.native_segment import NativeSegment, Plans
from tensorbrook._src.runtime.partition import Part, Tier, obstacle, partition

# Fewer nodes than this are not worth a function of their own.
_SMALLEST_DEFERRED = 3
_FEW_NODES, _FEW_ELEMENTS = 8, 64


def _op_count(node: Node) -> int:
    inner = (each for block in node.callees() for each in block.graph.nodes if is_computed(each))
    return 1 + sum(map(_op_count, inner))


def _is_index_arithmetic(part: Part) -> bool:
    """Whether a part is a few ops on indices and shapes, which cost less than calling it would."""
    tensors = [*part.inputs, *(tensor for node in part.nodes for tensor in node.outputs)]
    return (
        part.tier is not Tier.INTERPRETED
        and len(part.nodes) <= _FEW_NODES
        and all(node.effect is Effect.NONE and not node.callees() for node in part.nodes)
        and all(tensor.dtype.is_integer or tensor.dtype.is_bool for tensor in tensors)
        and all((element_count(tensor.fact.shape) or 0) <= _FEW_ELEMENTS for tensor in tensors)
    )


def _kernel_lines(plan: Plan, indent: str) -> Iterator[str]:
    for step, summary in zip(plan.steps, plan.summaries, strict=True):
        if step.tables:
            yield f"{indent}{summary.kernel}, each:"
            depth = len(summary.kernel) - len(summary.kernel.lstrip())
            yield from _kernel_lines(step.tables[0], indent + " " * (depth + 2))
        elif summary.kernel:
            yield f"{indent}{summary}"


class Program(NamedTuple):
    """All that the passes and the compiler work out, as data."""

    graph: Graph
    parts: list[tuple[Part, Plans]]

    @classmethod
    def of(cls, graph: Graph, may_defer: bool) -> Program:
        """One that gets its plans when it is first made into a `Compiled`."""
        return cls(graph, [(part, {}) for part in partition(graph, may_defer)])


class Compiled:
    """`defer` makes the function for a part whose shapes depend on data; None forbids that."""

    def __init__(
        self,
        program: Program,
        may_alias: bool,
        defer: Callable[[Graph], Callee] | None,
    ) -> None:
        self._report: list[str] = []
        tasks: list[Task] = []
        graph = program.graph
        used = {id(t) for node in graph.nodes for t in node.inputs} | set(map(id, graph.outputs))
        is_mixed = any(part.tier is Tier.INTERPRETED for part, _ in program.parts)
        for part, plans in program.parts:
            is_slight = is_mixed and _is_index_arithmetic(part)
            tier = Tier.INTERPRETED if is_slight else part.tier
            if tier is Tier.NATIVE:
                computed = any(t.dtype is dtypes.resource and t.op.inputs for t in part.inputs)
                segment = NativeSegment(*part[1:], plans, may_alias or computed)
                if segment.plan.steps:
                    tasks.append(Task(segment, part.inputs, part.outputs))
                    self._report_segment(segment, sum(map(_op_count, part.nodes)))
                    continue
            elif tier is Tier.DEFERRED and defer and len(part.nodes) >= _SMALLEST_DEFERRED:
                callee = defer(extract(*part[1:], graph.name))
                tasks.append(Task(lambda *v, run=callee.run: run(v), part.inputs, part.outputs))
                self._report.append(
                    f"deferred: {len(part.nodes)} ops, compiled when their shapes are known"
                )
                continue
            reasons = collections.Counter[tuple[str, str | None]]()
            for node in part.nodes:
                if defer and may_compile_later(node):
                    outputs = [tensor for tensor in node.outputs if id(tensor) in used]
                    tasks.append(Task(LateLoop(node, outputs, defer), node.inputs, outputs))
                    self._report.append(f"deferred: {node.type} ({obstacle(node)})")
                else:
                    tasks.append(node_task(node))
                    reasons[
                        node.type, "too little to be worth a call" if is_slight else obstacle(node)
                    ] += 1
            for (name, reason), count in reasons.items():
                times = f" x{count}" * (count > 1)
                self._report.append(f"interpreted: {name}{times} ({reason or 'only a view'})")
        self.has_native_code = any(task.node is None for task in tasks)
        self.run: Callable[[Sequence[Any]], list[Any]]
        self.run = Interpreter(tasks, graph.inputs, graph.outputs).run
        if len(tasks) == 1 and tasks[0].node is None:
            self.run = _direct(tasks[0], graph) or self.run

    def _report_segment(self, segment: NativeSegment, node_count: int) -> None:
        plan = segment.plan
        kernels = sum(step.kernel is not None for step in plan.steps)
        self._report.append(
            f"native: {node_count} ops in {kernels} kernel(s), {plan.arena:,} bytes of "
            f"arena, {len(plan.overwritten)} variable(s) updated in place"
        )
        self._report += _kernel_lines(plan, "  ")
        if plan.derived:
            self._report.append(f"  and {len(plan.derived)} value(s) kept until a weight changes")

    def explain(self) -> str:
        return "\n".join(self._report) or "nothing to compute"


def _direct(task: Task, graph: Graph) -> Callable[[Sequence[Any]], list[Any]] | None:
    """For a graph that is one task, a way to call it without the interpreter."""
    made = {id(tensor): index for index, tensor in enumerate(task.outputs)}
    given = {id(tensor): index for index, tensor in enumerate(graph.inputs)}
    if set(map(id, graph.outputs)) - made.keys() or set(map(id, task.inputs)) - given.keys():
        return None
    pick, function = picker([given[id(tensor)] for tensor in task.inputs]), task.function
    order = [made[id(tensor)] for tensor in graph.outputs]
    if order == list(made.values()):
        return lambda values: function(*pick(values))
    reorder = picker(order)
    return lambda values: list(reorder(function(*pick(values))))
