"""Where ops and compiled code report to the profiler. While it is off, that costs one look-up."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from tensorbrook._src.core.facts import Array
    from tensorbrook._src.core.op import Attrs, Op


class Kind(enum.StrEnum):
    NATIVE = "native"
    INTERPRETED = "interpreted"
    EAGER = "eager"
    TRACING = "tracing"
    COMPILING = "compiling"


class Work(NamedTuple):
    """Something that takes time, and what it does each time that it runs."""

    kind: Kind
    name: str
    ops: tuple[str, ...] = ()  # The source ops that share its time equally.
    flops: int = 0
    bytes: int = 0  # Read and written.


class Recording(Protocol):
    def timing(self, work: Work) -> contextlib.AbstractContextManager[None]:
        """Counts the time in a block, apart from that of other work inside it."""

    def timed(
        self, kernel: Callable[..., Any], op: Op, attrs: Attrs, kind: Kind
    ) -> Callable[..., Any]:
        """An op's bound kernel, with each call counted."""

    def add_steps(self, works: Sequence[Work], log: Array) -> None:
        """Counts native steps that have just run.

        Each row has an index into `works`, and then the seconds and nanoseconds of the start and
        of the end, on the system's monotonic clock.
        """

    def note_arena(self, size: int) -> None: ...


recording: Recording | None = None


def timing(kind: Kind, name: str) -> contextlib.AbstractContextManager[None]:
    current = recording
    return contextlib.nullcontext() if current is None else current.timing(Work(kind, name))
