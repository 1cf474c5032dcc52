"""Summaries for TensorBoard, and the writer of its event files."""

from __future__ import annotations

import os
import re
import socket
import struct
import time
from typing import Any, Self

from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collections, get_collection
from tensorbrook._src.compat.v1.respelling import either
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.compat.v1.variables import add_operation, holding_graph
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.checksums import masked_crc32c
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Graph


def _add(op: Op, name: str, *inputs: Any, collections: Any) -> Tensor:
    if holding_graph() is None:
        raise RuntimeError("tf.compat.v1.summary needs a tf.Graph and a session.")
    summary = add_operation(op, *inputs, name=name).outputs[0]
    add_to_collections(collections, summary)
    return summary


def _tagged(op: Op, name: str, values: Any, collections: Any, family: str | None) -> Tensor:
    prefix = f"{family}/" if family else ""
    with name_scope(re.sub(r"[^-/\w.]", "_", prefix + name).lstrip("/")) as scope:
        keys = [GraphKeys.SUMMARIES] if collections is None else collections
        return _add(op, scope, prefix + scope.rstrip("/"), values, collections=keys)


def scalar(name: str, tensor: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A serialized Summary of one number."""
    return _tagged(ops.ScalarSummary, name, tensor, collections, family)


def histogram(name: str, values: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A serialized Summary of how values are distributed."""
    return _tagged(ops.HistogramSummary, name, values, collections, family)


def merge(inputs: Any, collections: Any = None, name: str | None = None) -> Tensor:
    """One serialized Summary with the values of several."""
    with name_scope(name, "Merge"):
        return _add(ops.MergeSummary, "MergeSummary", list(inputs), collections=collections or ())


def merge_all(
    key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """Merges the summaries of a collection; None if it is empty."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc32c(data))


class FileWriter:
    """Writes events to a new file in `logdir`. Each is flushed at once, so nothing is queued."""

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        self._folder, self._suffix = filesystems.as_text(logdir), filename_suffix or ""
        self._file: Any = None
        self.reopen()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def get_logdir(self) -> str:
        return self._folder

    def reopen(self) -> None:
        """Starts another file, if it was closed."""
        if self._file is not None:
            return
        gfile.makedirs(self._folder)
        unique = f"{int(time.time())}.{socket.gethostname()}.{os.getpid()}.{time.monotonic_ns()}"
        self._path = os.path.join(self._folder, f"events.out.tfevents.{unique}{self._suffix}")
        with filesystems.translated_errors(self._path):
            self._file = filesystems.open_file(self._path, "wb")
        self._add(None, file_version="brain.Event:2")

    def _add(self, step: Any, **content: Any) -> None:
        self.add_event(pb.Event(wall_time=time.time(), step=int(step or 0), **content))

    def add_event(self, event: Any) -> None:
        if self._file is None:
            raise RuntimeError("This FileWriter is closed. Call reopen() to write more.")
        data = event.SerializeToString()
        with filesystems.translated_errors(self._path):
            self._file.write(_checked(struct.pack("<Q", len(data))) + _checked(data))
        self.flush()

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Takes a Summary, or what running a summary op gave."""
        data = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self._add(global_step, summary=parsing.parse_binary(pb.Summary, data, "The summary"))

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Takes a graph or a GraphDef."""
        given = either("graph_def", graph_def, "graph", graph)
        message = given.as_graph_def(add_shapes=True) if isinstance(given, Graph) else given
        self._add(global_step, graph_def=message.SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def flush(self) -> None:
        if self._file is not None:
            with filesystems.translated_errors(self._path):
                self._file.flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with filesystems.translated_errors(self._path):
                file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self.close()
