"""Summaries for TensorBoard, and the writer of its event files."""

from __future__ import annotations

import re
import threading
from typing import Any, ClassVar, Self

from tensorbrook._src.compat.session import get_default_session
from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collections, get_collection
from tensorbrook._src.compat.v1.graph_building import add_operation, holding_graph
from tensorbrook._src.compat.v1.respelling import either
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.events import EventFile
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.ops import building
from tensorbrook._src.summary import recording, writers


def _add(op: Op, name: str, *inputs: Any, collections: Any, **attrs: Any) -> Tensor:
    if holding_graph() is None:
        raise RuntimeError("tf.compat.v1.summary needs a tf.Graph and a session.")
    summary = add_operation(op, *inputs, name=name, **attrs).outputs[0]
    add_to_collections(collections, summary)
    return summary


def _tagged(
    op: Op, name: str, inputs: list[Any], collections: Any, family: str | None, **attrs: Any
) -> Tensor:
    prefix = f"{family}/" if family else ""
    with name_scope(re.sub(r"[^-/\w.]", "_", prefix + name).lstrip("/")) as scope:
        keys = [GraphKeys.SUMMARIES] if collections is None else collections
        return _add(op, scope, prefix + scope.rstrip("/"), *inputs, collections=keys, **attrs)


def scalar(name: str, tensor: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A serialized Summary of one number."""
    return _tagged(ops.ScalarSummary, name, [tensor], collections, family)


def histogram(name: str, values: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A serialized Summary of how values are distributed."""
    return _tagged(ops.HistogramSummary, name, [values], collections, family)


def image(
    name: str, tensor: Any, max_outputs: int = 3, collections: Any = None, family: str | None = None
) -> Tensor:
    """A serialized Summary of the first images of a batch. Floats are stretched to fit a byte."""
    return _tagged(ops.ImageSummary, name, [tensor], collections, family, max_images=max_outputs)


def audio(
    name: str,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Any = None,
    family: str | None = None,
) -> Tensor:
    """A serialized Summary of the first clips of a batch."""
    inputs = [tensor, building.cast(convert(sample_rate), dtypes.float32)]
    return _tagged(ops.AudioSummaryV2, name, inputs, collections, family, max_outputs=max_outputs)


def tensor_summary(
    name: str,
    tensor: Any,
    summary_description: str | None = None,
    collections: Any = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A serialized Summary of any tensor."""
    metadata = pb.SummaryMetadata()
    if summary_metadata is not None:
        metadata.MergeFromString(summary_metadata.SerializeToString())
    metadata.summary_description = summary_description or metadata.summary_description
    metadata.display_name = display_name or metadata.display_name
    inputs = [tensor, metadata.SerializeToString()]
    return _tagged(ops.TensorSummaryV2, name, inputs, collections, family)


def text(name: str, tensor: Any, collections: Any = None) -> Tensor:
    """A serialized Summary of strings."""
    if tensor.dtype is not dtypes.string:
        raise ValueError(f"A text summary takes strings, not {tensor.dtype.name}.")
    return tensor_summary(name, tensor, None, collections, recording.plugin_metadata("text"))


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


def initialize(graph: Any = None, session: Any = None) -> None:
    """Starts the files of the graph's `tf.summary.create_file_writer`s, and writes `graph`."""
    if current_graph() is None:
        return
    session = session or get_default_session()
    if writers.defaults.writer is None:
        raise RuntimeError("There is no default summary writer.")
    if session is None:
        raise ValueError("Pass `session`, since there is no default one.")
    session.run(get_collection(writers.INITIALIZERS))
    if graph is not None:
        session.run(recording.record(ops.WriteGraphSummary, 0, lambda: [_serialized(graph)]))


def all_v2_summary_ops() -> list[Any] | None:
    """What a session must run for the graph's `tf.summary` calls. None when executing eagerly."""
    return None if current_graph() is None else get_collection(writers.WRITES)


def _serialized(graph: Any) -> Any:
    message = graph.as_graph_def(add_shapes=True) if isinstance(graph, Graph) else graph
    return message.SerializeToString()


class FileWriter:
    """Writes events to a new file in `logdir`."""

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
        self._folder = filesystems.as_text(logdir)
        self._settings = filename_suffix or "", max_queue, flush_secs
        self._file: EventFile | None = None
        self.reopen()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def get_logdir(self) -> str:
        return self._folder

    def reopen(self) -> None:
        """Starts another file, if it was closed."""
        self._file = self._file or EventFile(self._folder, *self._settings)

    def _open_file(self) -> EventFile:
        if self._file is None:
            raise RuntimeError("This FileWriter is closed. Call reopen() to write more.")
        return self._file

    def _add(self, step: Any, **content: Any) -> None:
        self._open_file().add(int(step or 0), **content)

    def add_event(self, event: Any) -> None:
        self._open_file().add_event(event)

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Takes a Summary, or what running a summary op gave."""
        data = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self._add(global_step, summary=parsing.parse_binary(pb.Summary, data, "The summary"))

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Takes a graph or a GraphDef."""
        given = either("graph_def", graph_def, "graph", graph)
        self._add(global_step, graph_def=_serialized(given))

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        tagged = {"tag": tag, "run_metadata": run_metadata.SerializeToString()}
        self._add(global_step, tagged_run_metadata=tagged)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self._add(global_step, session_log=parsing.adopt(pb.SessionLog, session_log))

    def flush(self) -> None:
        if self._file is not None:
            self._file.flush()

    def close(self) -> None:
        self.flush()
        self._file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self.close()


class FileWriterCache:
    """One FileWriter for each folder."""

    _writers: ClassVar[dict[Any, FileWriter]] = {}
    _lock = threading.Lock()

    @staticmethod
    def get(logdir: Any) -> FileWriter:
        with FileWriterCache._lock:
            if logdir not in FileWriterCache._writers:
                FileWriterCache._writers[logdir] = FileWriter(logdir, default_graph())
            return FileWriterCache._writers[logdir]

    @staticmethod
    def clear() -> None:
        with FileWriterCache._lock:
            while FileWriterCache._writers:
                FileWriterCache._writers.popitem()[1].close()
