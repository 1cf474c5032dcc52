"""Runs a table of steps for the profiler, with the executor noting when each kernel ran."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.compiler.cpu.executor import LOG_WORDS, LOGGED_BETWEEN_PAUSES, TableWord
from tensorbrook._src.compiler.summary import Summary
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.profiling import Kind, Recording, Work

_BETWEEN_KERNELS = Work(Kind.NATIVE, "between kernels: the call, control flow and copies")


def work_of(summary: Summary) -> Work:
    """A product or convolution far outweighs what is fused to it, so it gets all the time."""
    ops = [summary.anchor] if summary.anchor else collections.Counter(summary.origins).elements()
    return Work(Kind.NATIVE, str(summary).strip(), tuple(ops), summary.flops, summary.bytes)


def run_logged(
    recording: Recording,
    works: list[Work],
    table: Array,
    run_arrays: Callable[..., int],
    *arguments: Any,
) -> int:
    """As `run_arrays(table, *arguments)`. The table is copied, since threads may share it."""
    log = np.empty((LOGGED_BETWEEN_PAUSES + len(works), LOG_WORDS), np.int64)
    table = table.copy()
    table[TableWord.LOG] = first = log.ctypes.data
    address = table.ctypes.data
    with recording.timing(_BETWEEN_KERNELS):
        status = run_arrays(address, *arguments)
        recording.add_steps(works, log[: (int(table[TableWord.LOG]) - first) // log.strides[0]])
    return status
