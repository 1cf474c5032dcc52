"""Records ops and kernels, and writes a report and a trace that Perfetto opens."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.profiler.api import (
        Profile as Profile,
        ProfilerOptions as ProfilerOptions,
        Trace as Trace,
        start as start,
        stop as stop,
    )

__getattr__, __dir__ = lazy_exports(__name__)
