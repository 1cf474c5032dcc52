"""Measures how fast this machine can multiply and move memory, on as many threads as we use."""

from __future__ import annotations

import ctypes
import functools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.ir import I64, Code, Type, Variable
from tensorbrook._src.runtime import thread_pool

# Independent sums: enough to hide a multiplier's latency, and few enough to stay in registers.
_SUMS = 12
_ROUNDS = 4_000_000
_STREAMED_BYTES = 128 << 20
_ATTEMPTS = 6


class Peak(NamedTuple):
    threads: int
    flops: float  # A second, in float32.
    bytes: float  # A second, read and written, through an array larger than the caches.


def _emit_multiplications(lanes: int) -> str:
    code, scalar = Code(), Type("float")
    with code.function("multiply", [I64, scalar], scalar, exported=True) as (rounds, number):
        factor = number.splat(lanes)
        sums = [Variable(factor + index) for index in range(_SUMS)]
        for _ in code.range(0, rounds):
            for each in sums:
                each.set(each.get().multiply_add(factor, factor))
        total = sum((each.get() for each in sums), factor)
        code.give(sum((total.lane(index) for index in range(lanes)), number))
    return str(code)


def _best_seconds(task: Callable[[Any], Any], shares: Sequence[Any]) -> float:
    """For all shares at once. The task must release the GIL."""
    timings = []
    with ThreadPoolExecutor(len(shares)) as pool:
        for _ in range(_ATTEMPTS):
            start = time.perf_counter()
            list(pool.map(task, shares))
            timings.append(time.perf_counter() - start)
    return min(timings)


@functools.cache
def _measure(threads: int) -> Peak:
    target = llvm.host()
    lanes = target.vector_bytes // 4
    code = llvm.LoadedCode(llvm.compile_object(_emit_multiplications(lanes), target), ["multiply"])
    signature = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_int64, ctypes.c_float)
    multiply = signature(code.address("multiply"))
    multiplying = _best_seconds(lambda rounds: multiply(rounds, 0.5), [_ROUNDS] * threads)
    parts = np.array_split(np.zeros(_STREAMED_BYTES // 4, np.float32), threads)
    streaming = _best_seconds(lambda part: np.negative(part, out=part), parts)
    flops = 2 * lanes * _SUMS * _ROUNDS * threads
    return Peak(threads, flops / multiplying, 2 * _STREAMED_BYTES / streaming)


def measure() -> Peak:
    return _measure(thread_pool.thread_count())
