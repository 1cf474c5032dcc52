"""Sessions that restore or initialize their variables, and call hooks around each run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

from tensorbrook._src.compat.session import Session
from tensorbrook._src.compat.v1 import assignment, hooks as basic_hooks, summary
from tensorbrook._src.compat.v1.collections import GraphKeys, collecting_graph, get_collection
from tensorbrook._src.compat.v1.hooks import SessionRunArgs, SessionRunContext, SessionRunValues
from tensorbrook._src.compat.v1.queue_runners import start_queue_runners
from tensorbrook._src.compat.v1.saved_model import main_op
from tensorbrook._src.compat.v1.saver import Saver
from tensorbrook._src.compat.v1.session_manager import SessionManager
from tensorbrook._src.core import errors
from tensorbrook._src.library.coordinator import Coordinator

_DEFAULT: Any = object()
_END_OF_INPUT = errors.OutOfRangeError, StopIteration


class Scaffold:
    """The operations that prepare a model. `finalize` makes those that were not given."""

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Session], None] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
        local_init_feed_dict: Any = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self"}
        del given["copy_from_scaffold"]
        for key, value in given.items():
            setattr(self, key, getattr(copy_from_scaffold, key, None) if value is None else value)

    init_op: Any
    init_feed_dict: Any
    init_fn: Any
    ready_op: Any
    ready_for_local_init_op: Any
    local_init_op: Any
    local_init_feed_dict: Any
    summary_op: Any
    saver: Any

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Any) -> Any:
        """The one item of a collection, which is made if there is none."""
        found = get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(f"The collection {collection_key!r} has several: give `{arg_name}`.")
        if not found and (made := default_constructor()) is not None:
            collecting_graph().add_to_collection(collection_key, made)
            return made
        return found[0] if found else None

    def finalize(self) -> Self:
        """Completes it, and closes the graph to changes."""
        for name, key, make in [
            ("init_op", GraphKeys.INIT_OP, assignment.global_variables_initializer),
            ("ready_op", GraphKeys.READY_OP, assignment.report_uninitialized_variables),
            ("local_init_op", GraphKeys.LOCAL_INIT_OP, main_op),
            ("summary_op", GraphKeys.SUMMARY_OP, summary.merge_all),
            ("saver", GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
        ]:
            if getattr(self, name) is None:
                setattr(self, name, self.get_or_default(name, key, make))
        self.saver.build()
        collecting_graph().finalize()
        return self


class SessionCreator:
    """The base of what makes the session of a MonitoredSession."""

    def create_session(self) -> Session:
        raise NotImplementedError(f"{type(self).__name__} must define create_session.")


class ChiefSessionCreator(SessionCreator):
    """Makes a session whose variables come from a checkpoint if there is one."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._folder, self._prefix = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold.finalize()
        manager = SessionManager(
            scaffold.local_init_op,
            scaffold.ready_op,
            scaffold.ready_for_local_init_op,
            local_init_feed_dict=scaffold.local_init_feed_dict,
        )
        return manager.prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            self._folder,
            self._prefix,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn and functools.partial(scaffold.init_fn, scaffold),
        )


class StepContext:
    """What the function given to `run_step_fn` gets. Its `session` calls no hooks."""

    def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
        self.session, self.run_with_hooks = session, run_with_hooks_fn

    def request_stop(self) -> None:
        raise StopIteration("The step function asked to stop.")


class MonitoredSession:
    """Runs as a Session does, with what its hooks add. Running out of input ends its block."""

    StepContext = StepContext

    def __init__(
        self, session_creator: Any = None, hooks: Any = None, stop_grace_period_secs: float = 120
    ) -> None:
        self._hooks, self._coordinator = list(hooks or ()), Coordinator()
        self._grace_period, self._was_finalized = (
            stop_grace_period_secs,
            collecting_graph().finalized,
        )
        for hook in self._hooks:
            hook.begin()
        self._session = (session_creator or ChiefSessionCreator()).create_session()
        self._is_closed = False
        start_queue_runners(self._session, self._coordinator)
        for hook in self._hooks:
            hook.after_create_session(self._session, self._coordinator)

    @property
    def graph(self) -> Any:
        return self._session.graph

    def should_stop(self) -> bool:
        return self._is_closed or bool(self._coordinator.should_stop())

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if self.should_stop():
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._session)
        requests = {i: r for i, hook in enumerate(self._hooks) if (r := hook.before_run(context))}
        feeds = dict(feed_dict or {})
        for request in requests.values():
            if feeds.keys() & (request.feed_dict or {}).keys():
                raise RuntimeError("A hook feeds a tensor that is already fed.")
            feeds |= request.feed_dict or {}
        extra = {i: each.fetches for i, each in requests.items() if each.fetches is not None}
        results, by_hook = self._session.run((fetches, extra), feeds, options, run_metadata)
        for position, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(by_hook.get(position), options, run_metadata))
        if context.stop_requested:
            self._coordinator.request_stop()
        return results

    def run_step_fn(self, step_fn: Callable[[Any], Any]) -> Any:
        """Calls `step_fn` with a StepContext."""
        return step_fn(StepContext(self._session, self.run))

    def _close(self, hooks: Sequence[Any]) -> None:
        if self._is_closed:
            return
        try:
            for hook in hooks:
                hook.end(self._session)
            self._coordinator.request_stop()
            self._coordinator.join(stop_grace_period_secs=self._grace_period)
        finally:
            self._is_closed, self.graph.finalized = True, self._was_finalized
            self._session.close()

    def close(self) -> None:
        self._close(self._hooks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: Any, exception_value: Any, traceback: Any) -> bool:
        is_normal = exception_type is None or issubclass(exception_type, _END_OF_INPUT)
        self._close(self._hooks if is_normal else ())
        return is_normal


class SingularMonitoredSession(MonitoredSession):
    """A MonitoredSession that makes its own session, and gives access to it."""

    def __init__(
        self,
        hooks: Any = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        source = checkpoint_dir, checkpoint_filename_with_path
        creator = ChiefSessionCreator(scaffold, master, config, *source)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session:
        return self._session


def _period(steps: Any, seconds: Any, **default: int) -> dict[str, Any]:
    """The `save_steps` or `save_secs` of a hook; empty if it is turned off."""
    if steps is _DEFAULT and seconds is _DEFAULT:
        return default
    given = {"save_steps": steps, "save_secs": seconds}
    return {key: value for key, value in given.items() if value is not _DEFAULT and value}


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Scaffold | None = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: Any = _DEFAULT,
    save_summaries_steps: Any = _DEFAULT,
    save_summaries_secs: Any = _DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: Any = _DEFAULT,
    summary_dir: Any = None,
    save_graph_def: bool = True,
) -> MonitoredSession:
    """A session that resumes from `checkpoint_dir`, and saves checkpoints and summaries there."""
    if not is_chief:
        raise NotImplementedError("A session runs in one process, which is the chief.")
    scaffold, chosen = scaffold or Scaffold(), list(chief_only_hooks or ())
    folder = summary_dir or checkpoint_dir
    if folder and (period := _period(save_summaries_steps, save_summaries_secs, save_steps=100)):
        chosen.append(basic_hooks.SummarySaverHook(output_dir=folder, scaffold=scaffold, **period))
    if folder and log_step_count_steps:
        chosen.append(basic_hooks.StepCounterHook(log_step_count_steps))
    period = _period(save_checkpoint_steps, save_checkpoint_secs, save_secs=600)
    if checkpoint_dir and period:
        options = {"scaffold": scaffold, "save_graph_def": save_graph_def, **period}
        chosen.append(basic_hooks.CheckpointSaverHook(checkpoint_dir, **options))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*chosen, *(hooks or ())], stop_grace_period_secs)
