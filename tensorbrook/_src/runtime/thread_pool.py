"""The process's one pool of native threads."""

from __future__ import annotations

import ctypes
import functools
import math
import os
from pathlib import Path

import numpy as np

from tensorbrook._src.compiler.cpu.executor import WORDS_PER_LINE, PoolWord
from tensorbrook._src.core import settings
from tensorbrook._src.core.allocation import aligned_empty
from tensorbrook._src.runtime import native_code

_QUOTA_FILES = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)


def _quota() -> float:
    """How many cores' worth of time a container allows."""
    for paths in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join(Path(path).read_text() for path in paths).split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return quota / period
    return math.inf


@functools.cache
def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, round(min(cores or 1, _quota())))


def thread_count() -> int:
    return settings.thread_count or _usable_cores()


# By thread count, which changes only if the user sets it after first use.
_pools: dict[int, int] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)  # Threads do not survive a fork.


def pool_address(threads: int) -> int:
    """The native pool, whose threads start on first use."""
    if threads not in _pools:
        memory = aligned_empty((PoolWord.SHARES + threads * WORDS_PER_LINE,), np.int64)
        memory[:] = 0
        # Its threads outlive the interpreter's last collection.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))
        native_code.executor().start_pool(memory.ctypes.data, threads)
        _pools[threads] = memory.ctypes.data
    return _pools[threads]
