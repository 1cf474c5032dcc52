"""A run of nodes as one call into machine code."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.control_plan import plan_segment
from tensorbrook._src.compiler.plan import Plan
from tensorbrook._src.core import allocation, errors
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.ops.variable_cell import Lease
from tensorbrook._src.passes.variables import to_pure_graph
from tensorbrook._src.runtime import native_code, thread_pool
from tensorbrook._src.runtime.arenas import new_arena, spares_for
from tensorbrook._src.runtime.derived_values import DerivedValues
from tensorbrook._src.runtime.interpreter import Interpreter, node_task, picker
from tensorbrook._src.runtime.linked import Linked, UnexpectedInputError, dense

# Weights that have changed before so many calls in a row are being trained by something else.
_MOST_MISSES = 3
_FIRST_RETRY = 16  # Calls.

# By which inputs are one variable, and by whether weights are steady: a plan, and the positions of
# the variables that it writes to.
Plans = dict[tuple[tuple[int, ...], bool], tuple[Plan, list[int]]]


class _Binding:
    """Moves a call's tensors and variables into the slots of one plan, and its results out."""

    def __init__(
        self, linked: Linked, inputs: Sequence[SymbolicTensor], written: list[int]
    ) -> None:
        self.linked, self._written = linked, written
        self.arenas = spares_for(linked.arena_bytes)  # Each call in progress has taken one out.
        self._written_cells = picker(written)
        self._lease: Callable[[], Lease | None] = lambda: None
        plan = linked.plan
        if sum(math.prod(shape) for shape, _ in plan.allocations) >= allocation.LARGE:
            allocation.keep_freed_memory()
        self.derived = None
        if plan.derived:
            self.derived = DerivedValues(plan.derived, inputs, thread_pool.thread_count())
        kinds: list[list[tuple[int, Shape, np.dtype[Any]]]] = [[], [], [], []]
        self._tensors, self._read, self._replaced, self._overwritten = kinds
        for position, tensor in enumerate(inputs):
            shape, dtype = tensor.fact.handle or (tensor.fact.shape, tensor.dtype)
            kind = bool(tensor.fact.handle) + (position in written) + (position in plan.overwritten)
            if position not in plan.unread or position in written:
                kinds[kind].append((position, shape, dtype.numpy))
        count = len(plan.results) - len(written)
        self._results = plan.results[:count]
        self._new_values = [
            (position, *result)
            for position, result in zip(written, plan.results[count:], strict=True)
            if position not in plan.overwritten
        ]

    def run(self, arena: Array, values: Sequence[Any]) -> list[Any] | None:
        """The results; None if a check failed, and then no variable has changed."""
        linked = self.linked
        derived = () if self.derived is None else self.derived.arrays(values)
        slots = [arena, *values, *derived, *linked.constants]
        for extents, dtype in linked.allocations:
            slots.append(np.empty(extents, dtype))
        for position, shape, dtype in self._tensors:
            slots[position + 1] = dense(values[position], shape, dtype)
        # Reads may wait for another thread's lock, so they come before we take any.
        for position, shape, dtype in self._read:
            slots[position + 1] = dense(values[position].read(), shape, dtype)
        if not (self._run_writing(values, slots) if self._written else linked.run(slots)):
            return None
        results = []
        for slot, shape in self._results:
            results.append(slots[slot] if shape is None else slots[slot].reshape(shape))
        return results

    def _run_writing(self, values: Sequence[Any], slots: list[Any]) -> bool:
        cells, lease = self._written_cells(values), self._lease()
        if lease is not None:
            with lease.lock:
                if lease.arrays is not None and lease.cells == cells:
                    return self._run_leased(lease, values, slots)
        with contextlib.ExitStack() as held:
            for cell in sorted(
                cells, key=id
            ):  # One order everywhere, so no two wait on each other.
                held.enter_context(cell.lock)
            lease = Lease(cells)
            for position, _, _ in self._replaced:
                values[position].read()
                values[position].lend(lease)
            lease.arrays = [
                (position + 1, dense(values[position].take(lease, aligned=True), shape, dtype))
                for position, shape, dtype in self._overwritten
            ]
            self._lease = weakref.ref(lease)
            with lease.lock:
                return self._run_leased(lease, values, slots)

    def _run_leased(self, lease: Lease, values: Sequence[Any], slots: list[Any]) -> bool:
        for slot, array in lease.arrays:
            slots[slot] = array
        for position, shape, dtype in self._replaced:
            slots[position + 1] = dense(values[position].array, shape, dtype)
        if not self.linked.run(slots, lease):
            return False
        for position, slot, shape in self._new_values:
            values[position].array = slots[slot] if shape is None else slots[slot].reshape(shape)
        return True


class NativeSegment:
    """Called with the values of `inputs`, it gives those of `outputs` and updates the variables.

    A failed check stops the native code before any variable has changed. The nodes are then
    interpreted, which raises the same error, with the same effects, as the other tier.
    It uses the `plans` that it is given, and adds to them those that it has to make.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: Sequence[SymbolicTensor],
        outputs: Sequence[SymbolicTensor],
        plans: Plans,
        may_alias: bool,
    ) -> None:
        self._nodes, self._inputs, self._outputs, self._plans = nodes, inputs, outputs, plans
        self._variables = [p for p, tensor in enumerate(inputs) if tensor.fact.handle]
        self._may_alias = may_alias and len(self._variables) > 1
        self._bindings: dict[tuple[tuple[int, ...], bool], _Binding] = {}
        # Whether the variables that it only reads are taken to seldom change. If they do, that is
        # tried again after ever more calls.
        self._is_steady, self._calls_left, self._retry = True, 0, _FIRST_RETRY
        self._distinct = self._bind(tuple(range(len(inputs))))

    @property
    def plan(self) -> Plan:
        return self._distinct.linked.plan

    def _bind(self, same_as: tuple[int, ...]) -> _Binding:
        key = same_as, self._is_steady
        threads = thread_pool.thread_count()
        if key not in self._plans:
            graph, written = to_pure_graph(self._nodes, self._inputs, self._outputs, same_as)
            updates = dict(enumerate(written, len(self._outputs)))
            steady = set(self._variables) - set(written) if self._is_steady else ()
            plan = plan_segment(graph, updates, native_code.host(), threads, steady)
            self._plans[key] = plan, written
        if key not in self._bindings:
            plan, written = self._plans[key]
            self._bindings[key] = _Binding(Linked(plan, threads), self._inputs, written)
        return self._bindings[key]

    def _reconsider(self) -> None:
        """Packing weights for a single use is slower than packing them block by block."""
        if self._is_steady:
            self._calls_left = self._retry = self._retry * 2
        else:
            self._calls_left -= 1
            if self._calls_left > 0:
                return
        self._is_steady = not self._is_steady
        self._distinct = self._bind(tuple(range(len(self._inputs))))

    def _binding_for(self, values: Sequence[Any]) -> _Binding:
        first = {id(values[position]): position for position in reversed(self._variables)}
        if len(first) == len(self._variables):
            return self._distinct
        return self._bind(tuple(first.get(id(value), p) for p, value in enumerate(values)))

    def __call__(self, *values: Any) -> list[Any]:
        binding = self._binding_for(values) if self._may_alias else self._distinct
        try:
            arena = binding.arenas.pop()
        except IndexError:
            arena = None
        if arena is None or arena.size < binding.linked.arena_bytes:
            del arena  # Freed before its successor is made.
            arena = new_arena(binding.linked.arena_bytes)
        try:
            results = binding.run(arena, values)
        except (UnexpectedInputError, errors.FailedPreconditionError):  # Or an empty variable.
            results = None
        binding.arenas.append(arena)
        if not self._is_steady or (binding.derived and binding.derived.misses >= _MOST_MISSES):
            self._reconsider()
        if results is None:
            tasks = [node_task(node, recheck=True) for node in self._nodes]
            return Interpreter(tasks, self._inputs, self._outputs).run(values)
        return results
