"""Runs a graph's nodes one by one, on their reference kernels."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dispatch, dtypes, profiling, shapes
from tensorbrook._src.core.context import quiet
from tensorbrook._src.core.op import Effect, fits_in_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor

_CHECKS_KEPT = 128  # For each node.
_FEW_INTEGERS = 16
_SHAPE, _HANDLE_DATA = operator.attrgetter("shape"), operator.attrgetter("handle_data")


class Task(NamedTuple):
    """A function from the values of `inputs` to those of `outputs`: a node, or many compiled."""

    function: Callable[..., Any]
    inputs: Sequence[SymbolicTensor]
    outputs: Sequence[SymbolicTensor]
    node: Node | None = None


def _view_of(tensor: SymbolicTensor, is_constant: bool) -> Callable[[Any], Hashable] | None:
    """Gives what a shape rule sees of an input; None if it saw all that when the op was traced."""
    fact = tensor.fact
    if is_constant and fact.value is None:
        if fact.dtype.numpy.hasobject:
            return lambda value: (value.shape, *value.flat)
        return lambda value: (value.shape, value.tobytes())
    if fact.dtype is dtypes.resource:
        return None if fact.handle and shapes.is_static(fact.handle.shape) else _HANDLE_DATA
    return None if shapes.is_static(fact.shape) else _SHAPE


def _may_fail_later(node: Node) -> bool:
    """Whether inputs of the traced shapes could still break the shape rule."""
    op = node.definition
    if op.name in ("Shape", "Rank", "Size"):
        return False
    return not op.elementwise or sum(tensor.fact.shape != () for tensor in node.inputs) > 1


def node_task(node: Node, recheck: bool = False) -> Task:
    """With `recheck`, the inputs' static shapes are not taken on trust."""
    op, attrs = node.definition, node.attrs
    kernel = op.bind_kernel(attrs, inputs=[tensor.fact for tensor in node.inputs])
    if not op.is_memoized:
        return Task(kernel, node.inputs, node.outputs, node)
    input_dtypes = [tensor.dtype for tensor in node.inputs]
    public = {name: value for name, value in attrs.items() if not name.startswith("_")}

    def check_and_run(*values: Any) -> Any:
        op.check(list(map(EagerTensor, values, input_dtypes)), public)
        return kernel(*values)

    if recheck or not all(fits_in_memory(tensor.fact) for tensor in node.outputs):
        return Task(check_and_run, node.inputs, node.outputs, node)
    views = enumerate(map(_view_of, node.inputs, op.constant_mask(attrs)))
    varying = [(position, view) for position, view in views if view is not None]
    if not varying or not _may_fail_later(node):
        return Task(kernel, node.inputs, node.outputs, node)
    passed: set[Hashable] = set()
    (first, first_view), *others = varying

    def check_once_and_run(*values: Any) -> Any:
        key = first_view(values[first])
        if others:
            for position, view in others:
                key = key, view(values[position])
        if key in passed:
            return kernel(*values)
        result = check_and_run(*values)
        if len(passed) >= _CHECKS_KEPT:
            passed.clear()
        passed.add(key)
        return result

    return Task(check_once_and_run, node.inputs, node.outputs, node)


def picker(slots: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def _is_index(tensor: SymbolicTensor) -> bool:
    """Whether it is a shape, a count or the like, which is too small to be worth letting go of."""
    is_small = (shapes.element_count(tensor.fact.shape) or _FEW_INTEGERS) < _FEW_INTEGERS
    return is_small and tensor.dtype.is_integer and tensor.op.effect is Effect.NONE


class Interpreter:
    """Runs tasks in order, and lets go of each value after its last use."""

    def __init__(
        self,
        tasks: Sequence[Task],
        inputs: Sequence[SymbolicTensor],
        outputs: Sequence[SymbolicTensor],
    ) -> None:
        slots = {id(tensor): slot for slot, tensor in enumerate(inputs)}
        self._initial: list[Any] = []

        def slot_of(tensor: SymbolicTensor) -> int:
            if id(tensor) not in slots:
                slots[id(tensor)] = len(inputs) + len(self._initial)
                is_constant = tensor.op.definition is ops.Const
                self._initial.append(tensor.fact.value if is_constant else None)
            return slots[id(tensor)]

        results = [slot_of(tensor) for tensor in outputs]
        live = set(results)
        steps = []
        for task in reversed(tasks):
            reads, writes = [*map(slot_of, task.inputs)], [*map(slot_of, task.outputs)]
            held = zip(reads + writes, (*task.inputs, *task.outputs), strict=True)
            dead = tuple({slot for slot, tensor in held if not _is_index(tensor)} - live)
            live.update(reads)
            single = task.node is not None and task.node.definition.signature.has_one_output
            steps.append(
                (task.function, picker(reads), writes[0] if single else writes, dead, task)
            )
        self._steps = steps[::-1]
        self._results = picker(results)

    @classmethod
    def of_graph(cls, graph: Graph) -> Interpreter:
        tasks = [node_task(node) for node in graph.nodes if is_computed(node)]
        return cls(tasks, graph.inputs, graph.outputs)

    def run(self, values: Sequence[Any]) -> list[Any]:
        return quiet().run(self._run, [*values, *self._initial])

    def _timed_steps(self, recording: profiling.Recording) -> list[Any]:
        def timed(function: Callable[..., Any], node: Node | None) -> Callable[..., Any]:
            if node is None:  # Compiled code reports its own kernels.
                return function
            kind = profiling.Kind.INTERPRETED
            return recording.timed(function, node.definition, node.attrs, kind)

        return [(timed(step[0], step[-1].node), *step[1:]) for step in self._steps]

    def _run(self, slots: list[Any]) -> list[Any]:
        ndarray, recording = np.ndarray, profiling.recording
        step: Any
        try:
            for step in self._steps if recording is None else self._timed_steps(recording):
                function, read, target, dead, task = step
                result = function(*read(slots))
                if type(target) is int:
                    if type(result) is not ndarray:
                        result = dispatch.as_value(result, task.outputs[0].dtype)
                    slots[target] = result
                elif target:
                    for slot, value, output in zip(target, result, task.outputs, strict=True):
                        is_array = type(value) is ndarray
                        slots[slot] = value if is_array else dispatch.as_value(value, output.dtype)
                if dead:
                    for slot in dead:
                        slots[slot] = None
        except dispatch.KERNEL_ERRORS as error:
            node = task.node
            if node is None:
                raise
            given = list(map(EagerTensor, read(slots), [tensor.dtype for tensor in node.inputs]))
            op, location = node.definition, node.location
            raise dispatch.run_time_error(error, op, given, location) from error.__cause__
        return list(self._results(slots))


def is_computed(node: Node) -> bool:
    """Whether a node does work when the graph runs, as inputs and constants do not."""
    return node.definition is not ops.Const and node.definition is not ops.Placeholder
