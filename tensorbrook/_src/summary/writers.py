"""Summary writers, and each thread's choice of writer, step and condition."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Node, current_graph
from tensorbrook._src.library.flow.scopes import init_scope, no_op
from tensorbrook._src.state.resource import TrackableResource

# The collections of a tf.Graph in which a session finds what to run.
INITIALIZERS, WRITES = "_SUMMARY_WRITER_V2", "_SUMMARY_V2"


class _Defaults(threading.local):
    writer: FileWriter | None = None
    step: Any = None
    condition: Any = True


defaults = _Defaults()


def run(op: Op, *inputs: Any) -> Node | None:
    """Applies an op that has no outputs. In a graph it gives the node, for a session to run."""
    op.many(*inputs)
    graph = current_graph()
    return None if graph is None else graph.nodes[-1]


class SummaryWriter:
    """Where summaries go."""

    def set_as_default(self, step: Any = None) -> None:
        """Makes this thread's summaries go here, by default at `step`."""
        raise NotImplementedError

    def as_default(self, step: Any = None) -> contextlib.AbstractContextManager[Any]:
        """Like `set_as_default`, for the length of a `with` block."""
        raise NotImplementedError

    def init(self) -> Any:
        """Starts the file. Only a session needs this."""
        raise NotImplementedError

    def flush(self) -> Any:
        """Writes what is queued."""
        raise NotImplementedError

    def close(self) -> Any:
        """Flushes, and refuses further summaries."""
        raise NotImplementedError


class _NoopWriter(SummaryWriter):
    def set_as_default(self, step: Any = None) -> None:
        pass

    def as_default(self, step: Any = None) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def init(self) -> None:
        pass

    flush = close = init


class _AsDefault:
    """A class and not a generator: one that is entered and then dropped must stay in force."""

    def __init__(self, writer: FileWriter, step: Any) -> None:
        self._writer, self._step = writer, step

    def __enter__(self) -> FileWriter:
        self._before = defaults.writer, defaults.step
        self._writer.set_as_default(self._step)
        return self._writer

    def __exit__(self, *failure: object) -> None:
        defaults.writer = self._before[0]
        if self._step is not None:
            defaults.step = self._before[1]
        self._writer.flush()


class FileWriter(SummaryWriter):
    """Writes to an event file."""

    def __init__(self, *settings: Any) -> None:
        self._settings, self._is_closed = settings, False
        with init_scope():
            self._resource_handle: Any = self._create_resource()
            self._initializer = self._initialize()
        if self._initializer is not None:
            self._initializer.graph.add_to_collection(INITIALIZERS, self._initializer)

    @property
    def resource_handle(self) -> Any:
        return self._resource_handle

    def _create_resource(self) -> Tensor:
        return ops.SummaryWriter()

    def _initialize(self) -> Any:
        return run(ops.CreateSummaryFileWriter, self.resource_handle, *self._settings)

    def _require_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("This SummaryWriter is already closed.")

    def set_as_default(self, step: Any = None) -> None:
        self._require_open()
        defaults.writer = self
        if step is not None:
            defaults.step = step

    def as_default(self, step: Any = None) -> contextlib.AbstractContextManager[Any]:
        self._require_open()
        return _AsDefault(self, step)

    def init(self) -> Any:
        self._require_open()
        return self._initializer

    def flush(self) -> Any:
        return None if self._is_closed else run(ops.FlushSummaryWriter, self.resource_handle)

    def close(self) -> Any:
        if self._is_closed:
            return None
        self._is_closed = current_graph() is None
        return run(ops.CloseSummaryWriter, self.resource_handle)


class _TrackableFileWriter(FileWriter, TrackableResource):
    """One that a SavedModel keeps. Loading the model starts another file."""


def create_file_writer(
    logdir: Any,
    max_queue: Any = None,
    flush_millis: Any = None,
    filename_suffix: Any = None,
    name: str | None = None,
    experimental_trackable: bool = False,
    experimental_mesh: Any = None,
) -> SummaryWriter:
    """A writer to a new event file in `logdir`."""
    if logdir is None:
        raise ValueError("`logdir` cannot be None.")
    if experimental_mesh is not None:
        raise errors.unimplemented("`experimental_mesh` is not supported")
    return (_TrackableFileWriter if experimental_trackable else FileWriter)(
        os.fspath(logdir) if isinstance(logdir, os.PathLike) else logdir,
        10 if max_queue is None else max_queue,
        120_000 if flush_millis is None else flush_millis,
        ".v2" if filename_suffix is None else filename_suffix,
    )


def create_noop_writer() -> SummaryWriter:
    """A writer whose methods do nothing."""
    return _NoopWriter()


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> Any:
    """Writes what `writer`, or else the default writer, has queued."""
    writer = defaults.writer if writer is None else writer
    if writer is None:
        return no_op()
    if not isinstance(writer, SummaryWriter):
        raise ValueError(f"`writer` must be a SummaryWriter, not {writer!r}.")
    return writer.flush()


@contextlib.contextmanager
def record_if(condition: Any) -> Iterator[None]:
    """Its block records only where `condition` holds: a bool, a tensor, or a function for one."""
    before, defaults.condition = defaults.condition, condition
    try:
        yield
    finally:
        defaults.condition = before


def get_step() -> Any:
    """The step of this thread's summaries that are given none."""
    return defaults.step


def set_step(step: Any) -> None:
    """Sets that step. A function keeps what it was traced with, so give it a variable."""
    defaults.step = step
