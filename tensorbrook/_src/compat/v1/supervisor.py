"""tf.compat.v1.train.Supervisor, the forerunner of monitored sessions."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.compat.session import Session
from tensorbrook._src.compat.v1 import assignment, summary as summaries
from tensorbrook._src.compat.v1.collections import GraphKeys, collecting_graph, global_variables
from tensorbrook._src.compat.v1.graph_building import require_graph
from tensorbrook._src.compat.v1.looper import LooperThread
from tensorbrook._src.compat.v1.monitored_session import Scaffold
from tensorbrook._src.compat.v1.saved_model import main_op
from tensorbrook._src.compat.v1.saver import Saver
from tensorbrook._src.compat.v1.session_manager import SessionManager
from tensorbrook._src.library.coordinator import Coordinator
from tensorbrook._src.saving.graphs.files import write_graph


def _step_counter() -> Any:
    """Programs older than `create_global_step` only gave the variable its name."""
    named = (each for each in global_variables() if each.name == "global_step:0")
    return next((each for each in named if each.dtype.is_integer), None)


class Supervisor:
    """Prepares a session, fills its queues, and saves checkpoints and summaries in `logdir`."""

    USE_DEFAULT = 0

    def __init__(
        self,
        graph: Any = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: Any = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Session], None] | None = None,
        local_init_run_options: Any = None,
    ) -> None:
        if not is_chief:
            raise NotImplementedError("A session runs in one process, which is the chief.")

        def chosen(given: Any, key: str, make: Callable[[], Any]) -> Any:
            return Scaffold.get_or_default(key, key, make) if given is self.USE_DEFAULT else given

        self._graph = graph or require_graph("A Supervisor")
        with self._graph.as_default():
            report = assignment.report_uninitialized_variables
            self.ready_op = chosen(ready_op, GraphKeys.READY_OP, report)
            self.ready_for_local_init_op = chosen(
                ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP, lambda: None
            )
            initialize = assignment.global_variables_initializer
            self.init_op = chosen(init_op, GraphKeys.INIT_OP, initialize)
            local_init_op = chosen(local_init_op, GraphKeys.LOCAL_INIT_OP, main_op)
            self.summary_op = chosen(summary_op, GraphKeys.SUMMARY_OP, summaries.merge_all)
            self.saver = chosen(saver, GraphKeys.SAVERS, lambda: Saver(allow_empty=True))
            self.global_step = chosen(global_step, GraphKeys.GLOBAL_STEP, _step_counter)
            collecting_graph().finalize()
        if summary_writer is self.USE_DEFAULT:
            summary_writer = summaries.FileWriter(logdir) if logdir else None
        self.summary_writer, self.is_chief, self.coord = summary_writer, True, Coordinator()
        self.save_path = os.path.join(logdir, checkpoint_basename) if logdir else None
        self.save_summaries_secs, self.save_model_secs = save_summaries_secs, save_model_secs
        self.init_feed_dict, self._init_fn = init_feed_dict, init_fn
        self._logdir, self._grace_period = logdir, stop_grace_secs
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            self._graph,
            recovery_wait_secs,
            local_init_run_options,
        )

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """A session that is restored or initialized, and whose queues are being filled."""
        self.coord.clear_stop()
        if self.summary_writer:
            self.summary_writer.reopen()
            self.summary_writer.add_graph(self._graph)
        session = self.session_manager.prepare_session(
            master,
            self.init_op,
            self.saver,
            self._logdir,
            wait_for_checkpoint=wait_for_checkpoint,
            max_wait_secs=max_wait_secs,
            config=config,
            init_feed_dict=self.init_feed_dict,
            init_fn=self._init_fn,
        )
        if self._logdir:
            write_graph(self._graph, self._logdir, "graph.pbtxt")
        if start_standard_services:
            self.start_standard_services(session)
        self.start_queue_runners(session)
        return session

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Any = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """A prepared session for a block. Running out of input ends the block quietly."""
        session = self.prepare_or_wait_for_session(
            master, config, start_standard_services=start_standard_services
        )
        with contextlib.closing(session):
            with self.stop_on_exception():
                yield session
            self.stop(close_summary_writer=close_summary_writer)

    def start_standard_services(self, sess: Session) -> list[threading.Thread]:
        """Starts the threads that save summaries and checkpoints."""
        threads: list[threading.Thread] = []
        if self.save_summaries_secs and self.summary_writer and self.summary_op is not None:
            threads.append(self.loop(self.save_summaries_secs, self._summarize, [sess]))
        if self.save_model_secs and self.saver and self.save_path:
            arguments = sess, self.save_path, self.global_step
            threads.append(self.loop(self.save_model_secs, self.saver.save, arguments))
        return threads

    def start_queue_runners(self, sess: Session, queue_runners: Any = None) -> list[Any]:
        if queue_runners is None:
            queue_runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS)
        return [
            thread
            for runner in queue_runners
            for thread in runner.create_threads(sess, self.coord, daemon=True, start=True)
        ]

    def _summarize(self, session: Session) -> None:
        self.summary_computed(session, session.run(self.summary_op))

    def summary_computed(self, sess: Session, summary: Any, global_step: Any = None) -> None:
        """Writes a summary, by default at the current step."""
        if not self.summary_writer:
            raise RuntimeError("Writing a summary needs a `logdir` or a `summary_writer`.")
        if global_step is None and self.global_step is not None:
            global_step = sess.run(self.global_step)
        self.summary_writer.add_summary(summary, global_step)

    def loop(
        self, timer_interval_secs: Any, target: Any, args: Any = None, kwargs: Any = None
    ) -> LooperThread:
        """Calls `target` at intervals in a thread, until the supervisor stops."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Any = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Ends its threads, and raises the first error that any of them met."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._grace_period, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                self.summary_writer.close()

    def request_stop(self, ex: Any = None) -> None:
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self.coord.wait_for_stop()
