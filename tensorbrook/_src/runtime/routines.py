"""Native routines that serve every shape, for kernels whose inputs never repeat theirs."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from tensorbrook._src.core import settings

if TYPE_CHECKING:
    from tensorbrook._src.compiler.cpu.target import Target

# What it costs to load LLVM, and to compile a routine or find it in the cache.
_LOAD_SECONDS = 0.05


class Routine:
    """Like a function, it is compiled once the time spent without it would have paid for that."""

    def __init__(self, emit: Callable[[Target], str], parameter_count: int) -> None:
        self._emit, self._parameter_count = emit, parameter_count
        self._seconds_left = _LOAD_SECONDS
        self._function: Callable[..., int] | None = None
        self._loading = threading.Lock()

    def if_worthwhile(self, seconds: float) -> Callable[..., int] | None:
        """The routine, or None if the caller should do without, which takes about `seconds`."""
        mode = settings.jit_mode()
        if mode == "off":
            return None
        if self._function is None:
            self._seconds_left -= seconds
            is_due = mode == "always" or self._seconds_left <= 0
            # Other threads go on without it meanwhile.
            if is_due and self._loading.acquire(blocking=False):
                try:
                    self._load(is_required=mode == "always")
                finally:
                    self._loading.release()
        return self._function

    def _load(self, is_required: bool) -> None:
        try:
            from tensorbrook._src.runtime.native_code import load_routine

            self._function = load_routine(self._emit, self._parameter_count)
        except Exception as error:
            if is_required:
                raise
            self._seconds_left = float("inf")
            warnings.warn(
                f"A kernel could not be compiled: {error!r}", RuntimeWarning, stacklevel=2
            )
