"""A run of nodes as one call into machine code."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.executor import StepWord
from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.compiler.cpu.matmul_kernel import MatmulWords
from tensorbrook._src.compiler.memory import ALIGNMENT
from tensorbrook._src.compiler.plan import Plan, make_plan
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.passes.variables import to_pure_graph
from tensorbrook._src.runtime import native_code, thread_pool
from tensorbrook._src.runtime.interpreter import Interpreter, node_task

_FOLLOWER_WORD = MatmulWords._fields.index("loop_kernel")


def _dense(array: Array) -> Array:
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


class _Linked:
    """A plan with its machine code: the table of steps that the native executor walks."""

    def __init__(self, plan: Plan, written: list[int], threads: int) -> None:
        self.plan, self.written = plan, written
        self.constants = [_dense(constant) for constant in plan.constants]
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
        self.table_address = self._table.ctypes.data
        self.run_arrays = native_code.executor().run_arrays

    def _address(self, kernel: native_code.Kernel) -> int:
        if kernel not in self._code:
            self._code[kernel] = native_code.load_kernel(kernel, llvm.host())
        return self._code[kernel].address(KERNEL_NAME)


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
        self._tensors = [p for p, tensor in enumerate(inputs) if not tensor.fact.handle]
        self._may_alias = may_alias and len(self._variables) > 1
        self._by_aliasing: dict[tuple[int, ...], _Linked] = {}
        self._linked = self._link(tuple(range(len(inputs))))

    @property
    def plan(self) -> Plan:
        return self._linked.plan

    def _link(self, same_as: tuple[int, ...]) -> _Linked:
        if same_as not in self._by_aliasing:
            graph, written = to_pure_graph(self._nodes, self._inputs, self._outputs, same_as)
            updates = dict(enumerate(written, len(self._outputs)))
            threads = thread_pool.thread_count()
            plan = make_plan(graph, updates, llvm.host(), threads)
            self._by_aliasing[same_as] = _Linked(plan, written, threads)
        return self._by_aliasing[same_as]

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter([node_task(node) for node in self._nodes], self._inputs, self._outputs)

    def __call__(self, *values: Any) -> list[Any]:
        linked = self._linked
        if self._may_alias and len({id(values[p]) for p in self._variables}) < len(self._variables):
            first: dict[int, int] = {}
            same_as = list(range(len(values)))
            for position in self._variables:
                same_as[position] = first.setdefault(id(values[position]), position)
            linked = self._link(tuple(same_as))
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = None
        if arena is None or arena.size < linked.arena_bytes:
            del arena  # Freed before its successor is made.
            arena = thread_pool.aligned_bytes(linked.arena_bytes, ALIGNMENT)
        slots = [arena, *values, *linked.constants]
        for shape, dtype in linked.allocations:
            slots.append(np.empty(shape, dtype))
        for position in self._tensors:
            slots[position + 1] = _dense(values[position])
        results = (
            self._run_with_variables(linked, values, slots)
            if self._variables
            else self._run(linked, slots)
        )
        self._arenas.append(arena)
        return self._interpreter.run(values) if results is None else results

    def _run(self, linked: _Linked, slots: list[Any]) -> list[Any] | None:
        pool = thread_pool.pool_address(linked.threads) if linked.threads > 1 else None
        if linked.run_arrays(linked.table_address, tuple(slots), len(slots), pool):
            return None
        return [
            slots[slot] if shape is None else slots[slot].reshape(shape)
            for slot, shape in linked.plan.results
        ]

    def _run_with_variables(
        self, linked: _Linked, cells: Sequence[Any], slots: list[Any]
    ) -> list[Any] | None:
        written, overwritten = linked.written, linked.plan.overwritten
        # Reads may wait for another thread's lock, so they come before we take any; and locks are
        # taken in one order everywhere.
        for position in self._variables:
            if position not in written:
                slots[position + 1] = _dense(cells[position].read())
        held = []
        try:
            for cell in sorted([cells[position] for position in written], key=id):
                cell.lock.acquire()
                held.append(cell)
            for position in written:
                cell = cells[position]
                slots[position + 1] = (
                    cell.take() if position in overwritten else _dense(cell.read())
                )
            results = self._run(linked, slots)
            if results is not None:
                count = len(self._outputs)
                for position, array in zip(written, results[count:], strict=True):
                    cells[position].array = array
                del results[count:]
            return results
        finally:
            for position in overwritten:
                if cells[position].array is None and type(slots[position + 1]) is np.ndarray:
                    cells[position].array = slots[position + 1]
            for cell in held:
                cell.lock.release()
