"""TF_Session, and loading a SavedModel into one."""

from __future__ import annotations

import gc
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.capi import importing, memory
from tensorbrook._src.capi.boundary import CData, Handle, c, export, fill, items_of
from tensorbrook._src.capi.configuration import Configured, DeviceList
from tensorbrook._src.capi.graphs import Graph, Operation, Output
from tensorbrook._src.compat import session as python_session
from tensorbrook._src.core import errors, settings, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats.checkpoints.reader import checkpoint_exists
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import SymbolicTensor
from tensorbrook._src.saving.graphs.edges import parse_edge
from tensorbrook._src.saving.graphs.library import Adjust
from tensorbrook._src.saving.models import files, meta_graphs, sandbox
from tensorbrook._src.saving.models.options import LoadOptions

_RUNS_KEPT = 64


class SessionOptions(Configured, deleter="TF_DeleteSessionOptions"):
    target = ""


class _Run:
    """One choice of feeds, fetches and targets, checked and pruned."""

    def __init__(
        self,
        graph: Graph,
        runtime: python_session.Session,
        feeds: Sequence[Output],
        fetches: Sequence[Output],
        targets: Sequence[Operation],
    ) -> None:
        self._fed, fetched = graph.tensors(feeds), graph.tensors(fetches)
        graph.require_own(targets)
        if not fetches and not targets:
            raise ValueError("A run needs something to fetch, or a target")
        if len(set(feeds)) < len(feeds):
            raise ValueError("A tensor is fed more than once")
        self._types = [tensor.dtype for tensor in fetched]
        with graph.lock:
            self._runner = runtime.runner(self._fed, fetched, [each.node for each in targets])

    def __call__(self, values: list[Array]) -> list[tuple[Any, DType]]:
        for tensor, value in zip(self._fed, values, strict=True):
            _require_fit(tensor, value)
        return list(zip(self._runner(values), self._types, strict=True))


class Session(Handle):
    def __init__(self, graph: Graph, options: SessionOptions) -> None:
        self._runtime: python_session.Session | None = python_session.Session(
            options.target, graph.dataflow, options.config
        )
        self.devices = options.apply()
        self.graph = graph.retain()
        # By the pointers and indices that C gave, so that a repeated run looks nothing up.
        self.runs: dict[Any, _Run] = {}

    def stop(self) -> None:
        self._runtime, self.runs = None, {}

    def close(self) -> None:
        self.stop()
        with self.graph.lock:
            is_heavy = self.graph.is_heavy()
        self.graph.release()
        if is_heavy:
            gc.collect()

    def prepare(
        self, feeds: Sequence[Output], fetches: Sequence[Output], targets: Sequence[Operation]
    ) -> _Run:
        if (runtime := self._runtime) is None:
            raise errors.CancelledError(None, None, "The session has been closed")
        return _Run(self.graph, runtime, feeds, fetches, targets)


def _require_fit(tensor: SymbolicTensor, value: Array) -> None:
    """Shapes were inferred, and code is generated, from what the graph declares."""
    dtype, shape = tensor.dtype, tensor.fact.shape
    if dtype.is_opaque or value.dtype != dtype.numpy or not shapes.compatible(value.shape, shape):
        raise ValueError(
            f"{tensor.name!r} is a {dtype.name} tensor of shape {shapes.format_shape(shape)}, but "
            f"is fed {'strings' if value.dtype.hasobject else value.dtype} of {list(value.shape)}"
        )


@export
def TF_NewSessionOptions() -> SessionOptions:
    return SessionOptions()


@export
def TF_SetTarget(options: SessionOptions, target: str) -> None:
    options.target = target


@export
def TF_NewSession(graph: Graph, options: SessionOptions) -> Session:
    return Session(graph, options)


@export
def TF_CloseSession(session: Session) -> None:
    session.stop()


@export
def TF_DeleteSession(session: Session | None) -> None:
    if session is not None:
        session.release()


@export
def TF_ExtendSession(session: Session) -> None:
    """A session runs the graph itself, and has no copy to bring up to date."""


@export
def TF_SessionListDevices(session: Session) -> DeviceList:
    return DeviceList(session.devices)


@export
def TF_SessionRun(
    session: CData,
    run_options: CData,
    feeds: CData,
    values: list[CData],
    fetches: CData,
    results: CData,
    fetch_count: int,
    targets: CData,
    target_count: int,
    run_metadata: CData,
) -> None:
    fill(results, fetch_count, [c.ffi.NULL] * fetch_count)  # Before anything can fail.
    if run_options:
        memory.read_buffer(pb.RunOptions, run_options)
    if run_metadata and run_metadata.data:
        raise ValueError("The TF_Buffer for the run's metadata must be empty")
    owner = Session.from_c(session)
    fed, fetched = items_of(feeds, len(values)), items_of(fetches, fetch_count)
    operations, runs = items_of(targets, target_count), owner.runs
    key = len(fed), *[(each.oper, each.index) for each in fed + fetched], *operations
    if (run := runs.get(key)) is None:
        sources, sinks = list(map(Output.from_c, fed)), list(map(Output.from_c, fetched))
        run = owner.prepare(sources, sinks, list(map(Operation.from_c, operations)))
        if len(runs) >= _RUNS_KEPT:
            runs.clear()
        runs[key] = run
    memory.fill_tensors(results, run(list(map(memory.array_of, values))))


def _guard() -> Adjust:
    """As in Python, a loaded model may not write files unless the user says so."""
    may_write = settings.switch("TENSORBROOK_ALLOW_FILE_WRITES", default=False)
    remedy = "With TENSORBROOK_ALLOW_FILE_WRITES=1, a model that you trust may write files"
    return sandbox.guard(LoadOptions(allow_file_writes=may_write), remedy)


def _import_model(graph: Graph, graph_def: Any) -> None:
    options = importing.Options()
    options.validates_colocation = False
    with graph.lock:
        if graph.operations:
            raise ValueError("A SavedModel must be loaded into an empty graph")
        graph.guard = _guard()
        with graph.guarded():
            importing.import_graph_def(graph, graph_def, options, strict=False)


def _run_with_paths(session: Session, target: str, paths: dict[str, str]) -> None:
    graph = session.graph
    try:
        feeds = [graph.output(parse_edge(name)) for name in paths]
        operation = graph.by_name[parse_edge(target).node]
    except KeyError as error:
        raise errors.NotFoundError(None, None, f"The model has no node {error}") from None
    values = [np.array(os.fsencode(path), object) for path in paths.values()]
    session.prepare(feeds, [], [operation])(values)


def _restore(session: Session, export: files.Export, meta_graph: Any) -> None:
    assets, saver = meta_graphs.asset_feeds(export, meta_graph), meta_graph.saver_def
    if saver.restore_op_name and checkpoint_exists(export.variables):
        prefix = {saver.filename_tensor_name: export.variables}
        _run_with_paths(session, saver.restore_op_name, assets | prefix)
    if (init_op := meta_graphs.init_op_name(meta_graph)) is not None:
        _run_with_paths(session, init_op, assets)


@export
def TF_LoadSessionFromSavedModel(
    options: SessionOptions,
    run_options: CData,
    folder: str,
    tags: list[str],
    graph: Graph,
    meta_graph_def: CData,
) -> Session:
    if run_options:
        memory.read_buffer(pb.RunOptions, run_options)
    try:
        model = files.read_saved_model(folder)
        meta_graph = model.meta_graph(tags)
    except (OSError, RuntimeError) as error:
        raise errors.NotFoundError(None, None, str(error)) from None
    session = Session(graph, options)
    try:
        _import_model(graph, meta_graph.graph_def)
        _restore(session, model, meta_graph)
        if meta_graph_def:
            memory.write_buffer(meta_graph_def, meta_graph)
    except BaseException:
        session.release()
        raise
    return session
