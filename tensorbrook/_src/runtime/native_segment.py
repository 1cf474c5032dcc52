"""A run of nodes as one call into machine code."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.control_plan import plan_segment
from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.executor import StepWord
from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.compiler.cpu.matmul_kernel import MatmulWords
from tensorbrook._src.compiler.plan import Plan
from tensorbrook._src.core import errors
from tensorbrook._src.core.allocation import aligned_empty
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.ops.variables import Lease
from tensorbrook._src.passes.variables import to_pure_graph
from tensorbrook._src.runtime import native_code, thread_pool
from tensorbrook._src.runtime.interpreter import Interpreter, node_task, picker

_FOLLOWER_WORD = MatmulWords._fields.index("loop_kernel")


class _UnexpectedInputError(Exception):
    """An array is not what the graph said: `set_shape` or a Python function misled it."""


def _dense(array: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """The array as native code will address it."""
    if array.shape != shape or array.dtype != dtype:
        raise _UnexpectedInputError
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


class _Linked:
    """A plan with its machine code: the table of steps that the native executor walks."""

    def __init__(self, plan: Plan, threads: int) -> None:
        self.plan = plan
        self.constants = [
            np.require(constant, requirements=["C", "A"]) for constant in plan.constants
        ]
        self.allocations = [(shape, dtype.numpy) for shape, dtype in plan.allocations]
        self.threads = threads if any(step.tasks > 1 for step in plan.steps) else 1
        self.arena_bytes = plan.arena + self.threads * plan.scratch
        self._code: dict[native_code.Kernel, llvm.LoadedCode] = {}
        words = [len(plan.steps), plan.arena, plan.scratch]
        for step in plan.steps:
            own = list(step.words)
            if step.follower is not None:
                own[_FOLLOWER_WORD] = self._address(step.follower)
            words += StepWord.SIZE + len(own), self._address(step.kernel), step.tasks
            words += step.rows, step.columns, step.row_block, step.column_block, *own
        self._table = np.array(words, np.int64)
        self._table_address = self._table.ctypes.data
        self._run_arrays = native_code.executor().run_arrays

    def _address(self, kernel: native_code.Kernel | None) -> int:
        if kernel is None:
            return 0
        if kernel not in self._code:
            self._code[kernel] = native_code.load_kernel(kernel, llvm.host())
        return self._code[kernel].address(KERNEL_NAME)

    def run(self, slots: list[Any], lease: Lease | None = None) -> bool:
        """Whether all checks passed."""
        pool = thread_pool.pool_address(self.threads) if self.threads > 1 else None
        status = self._run_arrays(self._table_address, tuple(slots), len(slots), pool, 0)
        # Signal handlers run while a loop pauses. One that uses a variable ends the lease.
        while status < 0 and (lease is None or lease.arrays is not None):
            status = self._run_arrays(self._table_address, tuple(slots), len(slots), pool, -status)
        return not status


class _Binding:
    """Moves a call's tensors and variables into the slots of one plan, and its results out."""

    def __init__(
        self, linked: _Linked, inputs: Sequence[SymbolicTensor], written: list[int]
    ) -> None:
        self.linked, self._written = linked, written
        self._written_cells = picker(written)
        self._lease: Callable[[], Lease | None] = lambda: None
        plan = linked.plan
        kinds: list[list[tuple[int, Shape, np.dtype[Any]]]] = [[], [], [], []]
        self._tensors, self._read, self._replaced, self._overwritten = kinds
        for position, tensor in enumerate(inputs):
            shape, dtype = tensor.fact.handle or (tensor.fact.shape, tensor.dtype)
            kind = bool(tensor.fact.handle) + (position in written) + (position in plan.overwritten)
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
        slots = [arena, *values, *linked.constants]
        for allocation in linked.allocations:
            slots.append(np.empty(*allocation))
        for position, shape, dtype in self._tensors:
            slots[position + 1] = _dense(values[position], shape, dtype)
        # Reads may wait for another thread's lock, so they come before we take any.
        for position, shape, dtype in self._read:
            slots[position + 1] = _dense(values[position].read(), shape, dtype)
        if not (self._run_writing(values, slots) if self._written else linked.run(slots)):
            return None
        return [
            slots[slot] if shape is None else slots[slot].reshape(shape)
            for slot, shape in self._results
        ]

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
                (position + 1, _dense(values[position].take(lease, aligned=True), shape, dtype))
                for position, shape, dtype in self._overwritten
            ]
            self._lease = weakref.ref(lease)
            with lease.lock:
                return self._run_leased(lease, values, slots)

    def _run_leased(self, lease: Lease, values: Sequence[Any], slots: list[Any]) -> bool:
        for slot, array in lease.arrays:
            slots[slot] = array
        for position, shape, dtype in self._replaced:
            slots[position + 1] = _dense(values[position].array, shape, dtype)
        if not self.linked.run(slots, lease):
            return False
        for position, slot, shape in self._new_values:
            values[position].array = slots[slot] if shape is None else slots[slot].reshape(shape)
        return True


class NativeSegment:
    """Called with the values of `inputs`, it gives those of `outputs` and updates the variables.

    A failed check stops the native code before any variable has changed. The nodes are then
    interpreted, which raises the same error, with the same effects, as the other tier.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: Sequence[SymbolicTensor],
        outputs: Sequence[SymbolicTensor],
        arenas: list[Array],
        may_alias: bool,
    ) -> None:
        self._nodes, self._inputs, self._outputs = nodes, inputs, outputs
        # Shared by all plans of a function. Each call in progress has taken one out.
        self._arenas = arenas
        self._variables = [p for p, tensor in enumerate(inputs) if tensor.fact.handle]
        self._may_alias = may_alias and len(self._variables) > 1
        self._by_aliasing: dict[tuple[int, ...], _Binding] = {}
        self._distinct = self._bind(tuple(range(len(inputs))))

    @property
    def plan(self) -> Plan:
        return self._distinct.linked.plan

    def _bind(self, same_as: tuple[int, ...]) -> _Binding:
        if same_as not in self._by_aliasing:
            graph, written = to_pure_graph(self._nodes, self._inputs, self._outputs, same_as)
            updates = dict(enumerate(written, len(self._outputs)))
            threads = thread_pool.thread_count()
            linked = _Linked(plan_segment(graph, updates, llvm.host(), threads), threads)
            self._by_aliasing[same_as] = _Binding(linked, self._inputs, written)
        return self._by_aliasing[same_as]

    def _binding_for(self, values: Sequence[Any]) -> _Binding:
        first = {id(values[position]): position for position in reversed(self._variables)}
        if len(first) == len(self._variables):
            return self._distinct
        return self._bind(tuple(first.get(id(value), p) for p, value in enumerate(values)))

    def __call__(self, *values: Any) -> list[Any]:
        binding = self._binding_for(values) if self._may_alias else self._distinct
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = None
        if arena is None or arena.size < binding.linked.arena_bytes:
            del arena  # Freed before its successor is made.
            arena = _new_arena(binding.linked.arena_bytes)
        try:
            results = binding.run(arena, values)
        except (_UnexpectedInputError, errors.FailedPreconditionError):  # Or an empty variable.
            results = None
        self._arenas.append(arena)
        if results is None:
            tasks = [node_task(node, recheck=True) for node in self._nodes]
            return Interpreter(tasks, self._inputs, self._outputs).run(values)
        return results


def _new_arena(size: int) -> Array:
    try:
        return aligned_empty((size,))
    except MemoryError:
        message = f"Out of memory: a step needs {size:,} bytes for its intermediate values."
        raise errors.ResourceExhaustedError(None, None, message) from None
