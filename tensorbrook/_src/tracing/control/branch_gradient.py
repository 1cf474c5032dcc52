"""The gradient of If and Case: the same choice, among the gradients of the branches."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import zeros_for
from tensorbrook._src.autodiff.graph_gradient import Differentiated
from tensorbrook._src.core import dispatch
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Attrs, Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Callee, Graph
from tensorbrook._src.graph.replay import replay
from tensorbrook._src.ops import building
from tensorbrook._src.tracing.control import functional, zero_gradients


def _unwrapped(optional: Tensor, like: Tensor) -> Tensor:
    return ops.OptionalGetValue(optional, output_types=(like.dtype,), output_shapes=(like._dims,))


class _RecordedBranches:
    """Branches that also return what their gradients keep.

    Each kept value has an output of its own: an optional, which the other branches leave empty.
    """

    def __init__(self, kind: str, branches: Sequence[Callee], wanted: Sequence[bool]) -> None:
        self._kind = kind
        self._compile_at_once = branches[0].compile_at_once
        self._splits = [Differentiated(branch.graph, wanted) for branch in branches]
        self.result_count = end = len(branches[0].graph.outputs)
        # For each branch, the positions of its optionals among the op's outputs.
        self._slots = []
        for split in self._splits:
            start, end = end, end + len(split.forward.outputs) - self.result_count
            self._slots.append(range(start, end))

    def forward(self, branch: int) -> Graph:
        source, count = self._splits[branch].forward, self.result_count
        facts = [tensor.fact for tensor in source.arguments]
        graph = functional.graph_taking(source.name, facts, self._compile_at_once)
        with graph.as_default():
            values = replay(source, graph.arguments)
            outputs = values[:count] + [ops.OptionalNone()] * sum(map(len, self._slots))
            for slot, kept in zip(self._slots[branch], values[count:], strict=True):
                outputs[slot] = ops.OptionalFromValue([kept])
        graph.outputs = [graph.capture(output) for output in outputs]
        return graph

    def _backward(self, branch: int, call: Call, grads: Sequence[Any]) -> list[Any]:
        split, count = self._splits[branch], self.result_count
        seeds = {i: convert(grad) for i, grad in enumerate(grads[:count]) if grad is not None}
        outputs = list(call.outputs[:count])
        for position, slot in enumerate(self._slots[branch], count):
            kept = split.forward.outputs[position]
            outputs.append(_unwrapped(call.outputs[slot], kept))
            if grads[slot] is not None and kept.dtype.is_differentiable:
                seeds[position] = _unwrapped(grads[slot], kept)
        backward = split.backward(list(seeds), call.needs[1:])
        captured = split.captured_values(backward, call.inputs[1:], outputs)
        return backward.unflatten(replay(backward.graph, [*seeds.values(), *captured]))

    def gradient(self, call: Call, *grads: Any) -> list[Any]:
        graphs, by_branch = [], []
        for branch in range(len(self._splits)):
            graphs.append(functional.graph_taking("cond_gradient", [], self._compile_at_once))
            with graphs[-1].as_default():
                by_branch.append(self._backward(branch, call, grads))
        columns = list(zip(call.inputs[1:], zip(*by_branch, strict=True), strict=True))
        counts = [_add_outputs(graphs, source, column) for source, column in columns]
        if not any(counts):
            return [None] * len(call.inputs)
        flat = iter(functional.apply_captured_branches(self._kind, call.inputs[0], graphs))
        results: list[Any] = [None]
        for (source, _), count in zip(columns, counts, strict=True):
            if count == 2:
                shape = zero_gradients.dense_shape(source)
                results.append(IndexedSlices(next(flat), next(flat), shape))
            else:
                results.append(next(flat) if count else None)
        return results


def _add_outputs(graphs: Sequence[Graph], source: Tensor, gradients: Sequence[Any]) -> int:
    """Makes each branch return its gradient for `source`, as none, one or, if sparse, 2 tensors."""
    present = [gradient for gradient in gradients if gradient is not None]
    if not present:
        return 0
    dtype = present[0].dtype
    is_sparse = all(isinstance(gradient, IndexedSlices) for gradient in present)
    for graph, gradient in zip(graphs, gradients, strict=True):
        with graph.as_default():
            if is_sparse:
                index_dtype = max((g.indices.dtype for g in present), key=lambda each: each.size)
                parts = (
                    zero_gradients.no_rows(source, dtype, index_dtype)
                    if gradient is None
                    else [gradient.values, building.cast(gradient.indices, index_dtype)]
                )
            elif gradient is None:
                parts = [zeros_for(source, dtype)]
            else:
                parts = [convert(gradient)]
        graph.outputs += map(graph.capture, parts)
    return 2 if is_sparse else 1


def _branch_under_tape(kind: str, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    branches = attrs["branches"] if kind == "Case" else (attrs["then_branch"], attrs["else_branch"])
    selector, *operands = inputs
    recorded = _RecordedBranches(kind, branches, [dispatch.is_tracked(t) for t in operands])
    graphs = [recorded.forward(branch) for branch in range(len(branches))]
    outputs = functional.apply_branches(
        kind, selector, graphs, operands, _gradient=recorded.gradient
    )
    return outputs[: recorded.result_count]


def install() -> None:
    ops.If.when_recorded = functools.partial(_branch_under_tape, "If")
    ops.Case.when_recorded = functools.partial(_branch_under_tape, "Case")
    ops.StatelessIf.when_recorded = ops.If.when_recorded
    ops.StatelessCase.when_recorded = ops.Case.when_recorded
