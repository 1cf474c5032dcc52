"""A plan with its machine code, and the memory that it runs in."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tensorbrook._src.compiler.cpu.executor import StepWord
from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.compiler.cpu.lane_kernel import LaneWord
from tensorbrook._src.compiler.cpu.steps import Kernel
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.plan import Plan
from tensorbrook._src.core import profiling
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops.variable_cell import Lease
from tensorbrook._src.runtime import native_code, step_log, thread_pool

A = TypeVar("A")


class UnexpectedInputError(Exception):
    """An array is not what the graph said: `set_shape` or a Python function misled it."""


def dense(array: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """The array as native code will address it."""
    if array.shape != shape or array.dtype != dtype:
        raise UnexpectedInputError
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def table_words(
    plan: Plan, kernel: Callable[[Kernel], A], table: Callable[[Plan], A], run: A
) -> list[int | A]:
    """A plan as the executor reads it. The rest give addresses: numbers, or a linker's symbols."""
    words: list[int | A] = [len(plan.steps), plan.arena, plan.scratch, 0]
    for step in plan.steps:
        own: list[int | A] = list(step.words)
        for word, called in step.calls:
            own[word] = kernel(called)
        if step.tables:
            tables = list(map(table, step.tables))
            own[: LaneWord.FIRST_SLOT] = run, tables[0], tables[-1]
        words += StepWord.SIZE + len(own), 0 if step.kernel is None else kernel(step.kernel)
        words += step.tasks, step.rows, step.columns, step.row_block, step.column_block, *own
    return words


class Linked:
    """The table of steps that the native executor walks.

    It runs here even if it was planned for another `target`, whose vectors LLVM then adapts.
    """

    def __init__(self, plan: Plan, threads: int, target: Target | None = None) -> None:
        self.plan, self._target = plan, target or native_code.host()
        self.constants = [
            np.require(constant, requirements=["C", "A"]) for constant in plan.constants
        ]
        self.allocations = [(shape, dtype.numpy) for shape, dtype in plan.allocations]
        self.threads = threads if any(step.tasks > 1 for step in plan.steps) else 1
        self.arena_bytes = plan.arena + self.threads * plan.scratch
        self._code: dict[Kernel, native_code.Code] = {}
        self._inner: list[Linked] = []
        words = table_words(plan, self._address, self._inner_table, native_code.executor().run)
        self._table = np.array(words, np.int64)
        self._table_address: int = self._table.ctypes.data
        self._run_arrays = native_code.executor().run_arrays

    def _inner_table(self, plan: Plan) -> int:
        self._inner.append(Linked(plan, 1, self._target))
        return self._inner[-1]._table_address

    def _address(self, kernel: Kernel) -> int:
        if kernel not in self._code:
            self._code[kernel] = native_code.load_kernel(kernel, self._target)
        return self._code[kernel].address(KERNEL_NAME)

    @functools.cached_property
    def _works(self) -> list[profiling.Work]:
        return list(map(step_log.work_of, self.plan.summaries))

    def _run_logged(self, address: int, *arguments: Any) -> int:
        if (recording := profiling.recording) is None:  # It stopped during a pause.
            return self._run_arrays(address, *arguments)  # type: ignore[no-any-return]
        recording.note_arena(self.arena_bytes)
        return step_log.run_logged(
            recording, self._works, self._table, self._run_arrays, *arguments
        )

    def run(self, slots: list[Any], lease: Lease | None = None) -> bool:
        """Whether all checks passed."""
        pool = thread_pool.pool_address(self.threads) if self.threads > 1 else 0
        run = self._run_arrays if profiling.recording is None else self._run_logged
        status = run(self._table_address, slots, pool, 0)
        # Signal handlers run while a loop pauses. One that uses a variable ends the lease.
        while status < 0 and (lease is None or lease.arrays is not None):
            status = run(self._table_address, slots, pool, -status)
        return not status
