"""The ops with which `tf.summary` writes to an event file."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, Opaque
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.events import EventFile
from tensorbrook._src.formats.ops.summaries import tensor_value
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_binary
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import define_string_op

_define = functools.partial(define_string_op, effect=Effect.EXTERNAL)


class _Writer(Opaque):
    file: EventFile | None = None


# Writers with a shared name last as long as the process.
_shared: dict[tuple[str, str], _Writer] = {}


def _handle(
    *, shared_name: str, container: str, _state: dict[Any, _Writer] | None = None
) -> _Writer:
    known = _shared if shared_name else _state
    return _Writer() if known is None else known.setdefault((container, shared_name), _Writer())


_define(
    "SummaryWriter",
    "-> writer: resource",
    "shared_name: string = ''; container: string = ''",
    shape=rules.scalar_shape,
    kernel=_handle,
    node_state=dict,
)


def _scalars(**positions: int) -> Callable[..., list[Shape]]:
    """The shape rule of an op without outputs, whose inputs at these positions are scalars."""

    def shape(*inputs: Fact) -> list[Shape]:
        for name, position in positions.items():
            rules.with_rank(inputs[position], 0, name)
        return []

    return shape


def _as_writer(handle: Any) -> _Writer:
    if not isinstance(handle, _Writer):
        raise TypeError(f"Expected a summary writer, but got a {type(handle).__name__}")
    return handle


def _file_of(handle: Any) -> EventFile:
    if (file := _as_writer(handle).file) is None:
        raise errors.NotFoundError(None, None, "The summary writer is closed, or not initialized")
    return file


def _create(handle: Any, logdir: Array, max_queue: Array, millis: Array, suffix: Array) -> None:
    writer = _as_writer(handle)
    writer.file = writer.file or EventFile(
        logdir.item(), filesystems.as_text(suffix.item()), int(max_queue), int(millis) / 1000
    )


_define(
    "CreateSummaryFileWriter",
    "writer: resource, logdir: string, max_queue: int32, flush_millis: int32, "
    "filename_suffix: string ->",
    shape=_scalars(logdir=1, max_queue=2, flush_millis=3, filename_suffix=4),
    kernel=_create,
    reaches="files",
)


def _close(handle: Any) -> None:
    _file_of(handle).flush()
    handle.file = None


_define("CloseSummaryWriter", "writer: resource ->", shape=rules.no_outputs, kernel=_close)

_define(
    "FlushSummaryWriter",
    "writer: resource ->",
    shape=rules.no_outputs,
    kernel=lambda handle: _file_of(handle).flush(),
)


def _write(
    handle: Any, step: Array, tensor: Array, tag: Array, metadata: Array, *, T: DType
) -> None:
    _file_of(handle).add(int(step), summary={"value": [tensor_value(tag, tensor, T, metadata)]})


_define(
    "WriteSummary",
    "writer: resource, step: int64, tensor: T, tag: string, summary_metadata: string ->",
    "T: type",
    shape=_scalars(step=1, tag=3, summary_metadata=4),
    kernel=_write,
)


def _write_raw(handle: Any, step: Array, summaries: Array) -> None:
    values = [
        v for each in summaries.flat for v in parse_binary(pb.Summary, each, "A tensor").value
    ]
    _file_of(handle).add(int(step), summary={"value": values})


_define(
    "WriteRawProtoSummary",
    "writer: resource, step: int64, tensor: string ->",
    shape=_scalars(step=1),
    kernel=_write_raw,
)

_define(
    "WriteGraphSummary",
    "writer: resource, step: int64, tensor: string ->",
    shape=_scalars(step=1, tensor=2),
    kernel=lambda handle, step, graph: _file_of(handle).add(int(step), graph_def=graph.item()),
)
