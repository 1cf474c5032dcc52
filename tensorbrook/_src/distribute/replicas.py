"""Runs a function once for each local replica, so that the calls can meet in `merge_call`.

Each call needs a stack of its own, and so a thread. Only one of them runs at a time, in the order
of the replicas, so traces and side effects are the same in every run.
"""

from __future__ import annotations

import collections
import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import context
from tensorbrook._src.devices import placement
from tensorbrook._src.devices.thread_state import asked
from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.local import computing_on
from tensorbrook._src.distribute.strategy import AnyFunction, Keywords, ReplicaContext
from tensorbrook._src.distribute.values import regroup, select
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.state import creation
from tensorbrook._src.state.name_scope import current_scope, name_scope
from tensorbrook._src.summary.writers import defaults as summary_defaults

# What a graph keeps for the `with` blocks that are open, and each thread therefore has its own of.
_GRAPH_SETTINGS = ("scope", "device_name", "waiting_for")


class _Abandoned(BaseException):
    """Unwinds a replica that waits for a merge which will not come."""


class _Merge(NamedTuple):
    fn: AnyFunction
    args: Sequence[Any]
    kwargs: Keywords


def _settings_of(graph: Graph | None) -> dict[str, Any]:
    return {name: getattr(graph, name) for name in _GRAPH_SETTINGS} if graph else {}


@contextlib.contextmanager
def _keeping_settings(graph: Graph | None) -> Iterator[None]:
    """For a block in which another thread adds to the graph."""
    with graph.setting(**_settings_of(graph)) if graph else contextlib.nullcontext():
        yield


def _inheritance(writes_summaries: bool) -> Callable[[], None]:
    """A function that gives a new thread this one's scopes. Tapes stay with their thread."""
    state, scope = context.local.state, current_scope()
    handler, substitutes = state.handler, state.substitutes
    scopes = [(each, dict(vars(each))) for each in (creation._creators, asked, summary_defaults)]

    def inherit() -> None:
        context.local.state.handler, context.local.state.substitutes = handler, substitutes
        for each, fields in scopes:
            vars(each).update(fields)
        if not writes_summaries:
            summary_defaults.condition = False
        placement.refresh()
        name_scope(scope).__enter__()

    return inherit


class _SharedVariables:
    """The first replica creates variables. The others get the same ones, by name and order."""

    def __init__(self) -> None:
        self._made: dict[str | None, list[Any]] = collections.defaultdict(list)
        self._taken = collections.Counter[tuple[int, str | None]]()

    def creator(self, next_creator: AnyFunction, **arguments: Any) -> Any:
        index, name = modes.current_copy(), arguments.get("name")
        if not index:
            self._made[name].append(variable := next_creator(**arguments))
            return variable
        position = self._taken[index, name]
        if position >= len(self._made[name]):
            raise RuntimeError(
                f"Replica {index} creates a variable called {name!r} that the first one did not."
            )
        self._taken[index, name] += 1
        return self._made[name][position]


class _Replica(threading.Thread):
    def __init__(self, body: Callable[[], Any], writes_summaries: bool) -> None:
        super().__init__(name="replica", daemon=True)
        self._body, self._inherit = body, _inheritance(writes_summaries)
        self._variables, self._graph = contextvars.copy_context(), current_graph()
        self._may_run, self._has_paused = threading.Semaphore(0), threading.Semaphore(0)
        self._is_abandoned = False
        self._error: BaseException | None = None
        # What it waits for; None once it has returned.
        self.merge: _Merge | None = None
        # What the merge gave it or, in the end, what it returned.
        self.result: Any = None

    def run(self) -> None:
        try:
            self._inherit()
            self.result = self._variables.run(self._body)
        except BaseException as error:
            self._error = error
        self.merge = None
        self._has_paused.release()

    def advance(self) -> None:
        """Lets it run to its next `merge_call` or its end, and raises what it raised."""
        with _keeping_settings(self._graph):
            if self.ident is None:
                self.start()
            else:
                self._may_run.release()
            self._has_paused.acquire()
        if self._error is not None:
            try:
                raise self._error
            finally:
                self._error = None

    def abandon(self) -> None:
        self._is_abandoned = True
        if self.merge is not None:
            with contextlib.suppress(_Abandoned, Exception):
                self.advance()

    def wait_for(self, merge: _Merge) -> Any:
        if current_graph() is not self._graph:
            raise RuntimeError(
                "`merge_call` was called inside a tf.function, a branch or a loop that "
                "`Strategy.run` entered. Applying gradients, `all_reduce` and assigning to a "
                "variable with an aggregation all call it. Move the call out of there, or put the "
                "tf.function around `Strategy.run`."
            )
        if not self._is_abandoned:
            with _keeping_settings(self._graph):
                self.merge = merge
                self._has_paused.release()
                self._may_run.acquire()
        if self._is_abandoned:
            raise _Abandoned
        return self.result


def merge_call(fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
    replica = threading.current_thread()
    if not isinstance(replica, _Replica):
        raise RuntimeError("A replica's context can be used only while that replica runs.")
    return replica.wait_for(_Merge(fn, tuple(args), dict(kwargs)))


def run_replicas(
    contexts: Sequence[ReplicaContext], fn: AnyFunction, args: Sequence[Any], kwargs: Keywords
) -> Any:
    strategy, shared = contexts[0].strategy, _SharedVariables()

    def call(index: int) -> Any:
        with (
            modes.entered(strategy, contexts[index], index),
            computing_on(strategy.extended.worker_devices[index]),
            creation.variable_creator_scope(shared.creator),
        ):
            return fn(*select(index, args), **select(index, kwargs))

    replicas = [_Replica(functools.partial(call, i), not i) for i in range(len(contexts))]
    try:
        while True:
            for replica in replicas:
                replica.advance()
            merges = [replica.merge for replica in replicas if replica.merge is not None]
            if not merges:
                return regroup([replica.result for replica in replicas])
            if len(merges) < len(replicas):
                raise RuntimeError("Some replicas made more calls of `merge_call` than others.")
            merged_args, merged_kwargs = regroup([(each.args, each.kwargs) for each in merges])
            result = merges[0].fn(strategy, *merged_args, **merged_kwargs)
            for index, replica in enumerate(replicas):
                replica.result = select(index, result)
    finally:
        for replica in replicas:
            replica.abandon()
