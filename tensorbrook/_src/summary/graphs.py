"""Graphs for TensorBoard: one that is given, or those of the functions that run for a while."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.library.debugging.watching import Watcher
from tensorbrook._src.profiler import api as profiling
from tensorbrook._src.summary.recording import plugin_metadata, record, summary_scope, write


def graph(graph_data: Any) -> Tensor:
    """Writes a graph or a GraphDef, which TensorBoard shows as the default one of the run."""
    if current_graph() is not None:
        raise ValueError("tf.summary.graph cannot be called inside a graph or a tf.function.")

    def serialized() -> list[Any]:
        message = graph_data.as_graph_def() if isinstance(graph_data, Graph) else graph_data
        if type(message).__name__ != "GraphDef":
            raise ValueError(f"`graph_data` must be a tf.Graph or a GraphDef, not {graph_data!r}.")
        return [message.SerializeToString()]

    return record(ops.WriteGraphSummary, 0, serialized)


class _Trace:
    """Notes the graph of each function that this thread runs."""

    def __init__(self, wants_graphs: bool, is_profiling: bool) -> None:
        self._is_profiling = is_profiling
        self.graphs: dict[int, Graph] | None = {} if wants_graphs else None
        self._watcher = Watcher(self._note)
        self._watcher.switch(wants_graphs)

    def _note(
        self, op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
    ) -> None:
        if op is ops.StatefulPartitionedCall and self.graphs is not None:
            self.graphs[id(attrs["f"].graph)] = attrs["f"].graph

    def stop(self) -> None:
        self._watcher.switch(False)
        self.graphs = None
        if self._is_profiling:
            # The program may have stopped the profiler itself.
            with contextlib.suppress(errors.UnavailableError):
                profiling.stop()


_trace: _Trace | None = None


def _is_eager(name: str) -> bool:
    if current_graph() is not None:
        warnings.warn(f"tf.summary.{name} works only eagerly, so it does nothing.", stacklevel=3)
    return current_graph() is None


def trace_on(graph: bool = True, profiler: bool = False, profiler_outdir: Any = None) -> None:
    """Starts to note the functions that run, and perhaps to profile, for `trace_export`."""
    global _trace
    if not _is_eager("trace_on") or _trace is not None:
        return
    if profiler and profiler_outdir is None:
        warnings.warn("Nothing is profiled, since `profiler_outdir` is not given.", stacklevel=2)
    elif profiler:
        profiling.start(profiler_outdir)
    _trace = _Trace(graph, is_profiling=profiler and profiler_outdir is not None)


def trace_off() -> None:
    """Stops, and forgets the graphs. A profile is saved."""
    global _trace
    trace, _trace = _trace, None
    if trace is not None:
        trace.stop()


def trace_export(name: str, step: Any = None, profiler_outdir: Any = None) -> None:
    """Writes the graphs of the functions that ran since `trace_on`, and stops."""
    if not _is_eager("trace_export"):
        return
    if _trace is None:
        raise ValueError("Must enable trace before export: call tf.summary.trace_on first.")
    if profiler_outdir is not None:
        warnings.warn("`profiler_outdir` has no effect here: pass it to trace_on.", stacklevel=2)
    if _trace.graphs is not None:
        graphs = [{"pre_optimization_graph": g.as_graph_def()} for g in _trace.graphs.values()]
        metadata = plugin_metadata("graph_run_metadata_graph", content=b"1")
        with summary_scope(name) as (tag, _):
            write(tag, pb.RunMetadata(function_graphs=graphs).SerializeToString(), step, metadata)
    trace_off()
