"""The state of the calling thread that decides where an op goes and who records it."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from tensorbrook._src.core.dtypes import DType
    from tensorbrook._src.core.facts import Array
    from tensorbrook._src.core.op import Attrs, Op
    from tensorbrook._src.core.tensor import Tensor


class Handler(Protocol):
    """Receives ops in place of the eager kernels: a graph being traced."""

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]: ...

    def constant(self, value: Array, dtype: DType) -> Tensor: ...

    def variable_accessed(self, variable: Any) -> None: ...


class Placer(Protocol):
    """Runs eager ops somewhere else than on the first CPU, or at some later time."""

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]: ...

    def constant(self, value: Array, dtype: DType) -> Tensor: ...

    def wait(self) -> None: ...


class Recorder(Protocol):
    """Sees each op after it ran: a gradient tape or a forward accumulator."""

    def record(
        self, op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
    ) -> None: ...

    def tracks(self, tensor: Tensor) -> bool: ...

    def variable_accessed(self, variable: Any) -> None: ...


# Kernels overflow and divide by zero without a warning. NumPy keeps that setting in a context
# variable, and `quiet().run(kernel, ...)` costs a tenth of what `np.errstate` does.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
quiet = _QUIET.copy


class Distribution(NamedTuple):
    """What the layers below tf.distribute know of the strategy that a thread is under."""

    strategy: object
    replicas: int
    # The running replica's place among those of all workers; None in cross-replica context.
    replica: int | None
    # Which of its copies a distributed variable stands for; None for all of them.
    copy: int | None


# An exported function sees a distributed variable as its first copy.
EXPORTING = Distribution(None, 1, None, 0)


class ThreadState:
    __slots__ = ("distribution", "handler", "placer", "recorders", "run_quietly", "substitutes")
    # What a new thread starts with: a graph, once eager execution has been disabled.
    first_handler: Handler | None = None
    # The same for the placer, once a device takes the ops that name none.
    first_placer: Placer | None = None

    def __init__(self) -> None:
        self.handler = self.first_handler
        self.placer = self.first_placer
        self.recorders: tuple[Recorder, ...] = ()
        # None under the default strategy.
        self.distribution: Distribution | None = None
        # Cheaper still than `quiet().run`, but it raises RuntimeError if it is entered twice.
        self.run_quietly = quiet().run
        # Maps from id(tensor), applied in turn to every op's inputs. They let a closure that was
        # made while tracing one graph run on the tensors of a replay of that graph.
        self.substitutes: tuple[Mapping[int, Tensor], ...] = ()


class _Local(threading.local):
    def __init__(self) -> None:
        self.state = ThreadState()


local = _Local()


@contextlib.contextmanager
def scoped(**changes: Any) -> Iterator[None]:
    """Sets fields of this thread's state for the length of a `with` block."""
    state = local.state
    before = {field: getattr(state, field) for field in changes}
    for field, value in changes.items():
        setattr(state, field, value)
    try:
        yield
    finally:
        for field, value in before.items():
            setattr(state, field, value)


def wait_for_pending_ops() -> None:
    """For code that is about to reach, without an op, state that pending ops may use."""
    if (placer := local.state.placer) is not None:
        placer.wait()


def replica_count() -> int:
    distribution = local.state.distribution
    return 1 if distribution is None else distribution.replicas


def variable_accessed(variable: Any) -> None:
    """Tells the tapes, and the graph being traced, that a variable is in use."""
    state = local.state
    if state.handler is not None:
        state.handler.variable_accessed(variable)
    for recorder in state.recorders:
        recorder.variable_accessed(variable)
