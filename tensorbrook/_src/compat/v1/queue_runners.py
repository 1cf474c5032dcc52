"""The threads that keep a graph's queues filled."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.compat.session import get_default_session
from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collection
from tensorbrook._src.compat.v1.graph_building import require_graph, scoped_name, unscoped_name
from tensorbrook._src.core import errors
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.library.coordinator import Coordinator


class QueueRunner:
    """Runs each of `enqueue_ops` over and over in a thread. The last to finish closes the queue."""

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: tuple[type[Exception], ...] | None = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        graph = require_graph("A QueueRunner")
        if (proto := queue_runner_def) is not None:
            names = proto.queue_name, proto.close_op_name, proto.cancel_op_name
            queue, close_op, cancel_op, *enqueue_ops = (
                graph.as_graph_element(scoped_name(name, import_scope))
                for name in (*names, *proto.enqueue_op_name)
            )
        if queue is None or not enqueue_ops:
            raise ValueError("A QueueRunner needs a queue, and the ops that fill it.")
        self.queue, self.enqueue_ops = queue, enqueue_ops
        self.close_op = close_op or queue.close()
        self.cancel_op = cancel_op or queue.close(cancel_pending_enqueues=True)
        self.queue_closed_exception_types = queue_closed_exception_types or (
            errors.OutOfRangeError,
        )
        self.exceptions_raised: list[Exception] = []
        self._lock = threading.Lock()
        self._running: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    @property
    def name(self) -> str:
        return str(self.queue.name)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """Its QueueRunnerDef; None if it is outside `export_scope`."""
        if export_scope and not self.name.startswith(export_scope):
            return None
        parts = self.queue, self.close_op, self.cancel_op, *self.enqueue_ops
        queue, close, cancel, *fill = (unscoped_name(each.name, export_scope) for each in parts)
        return pb.QueueRunnerDef(
            queue_name=queue, enqueue_op_name=fill, close_op_name=close, cancel_op_name=cancel
        )

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)

    def _fill(self, session: Any, enqueue: Any, coordinator: Coordinator | None) -> None:
        try:
            while not (coordinator and coordinator.should_stop()):
                session.run(enqueue)
        except self.queue_closed_exception_types:
            pass
        except Exception as error:
            if coordinator:
                coordinator.request_stop(error)
            elif not _is_closed(session):
                self.exceptions_raised.append(error)
                raise
        finally:
            with self._lock:
                self._running[session] -= 1
                is_last = not self._running[session]
            # Also after an error, so that whatever reads the queue ends and does not hang.
            if is_last:
                _run_if_open(session, self.close_op)

    def _cancel_on_stop(self, session: Any, coordinator: Coordinator) -> None:
        coordinator.wait_for_stop()
        _run_if_open(session, self.cancel_op)

    def create_threads(
        self, sess: Any, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """Its threads for a session; none if they are running already."""
        with self._lock:
            if self._running.get(sess):
                return []
            self._running[sess], self.exceptions_raised = len(self.enqueue_ops), []
        threads = [
            threading.Thread(target=self._fill, args=(sess, enqueue, coord), daemon=daemon)
            for enqueue in self.enqueue_ops
        ]
        if coord:
            stopper = self._cancel_on_stop
            threads.append(threading.Thread(target=stopper, args=(sess, coord), daemon=daemon))
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads


def _is_closed(session: Any) -> bool:
    return session._runner is None


def _run_if_open(session: Any, operation: Any) -> None:
    try:
        session.run(operation)
    except RuntimeError:
        if not _is_closed(session):
            raise


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Has `start_queue_runners` start it."""
    add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """The threads of all the runners in the session's graph."""
    session = sess or get_default_session()
    if session is None:
        raise ValueError("There is no default session. Pass `sess`.")
    if hasattr(session, "run_step_fn"):  # A monitored session has started them.
        return []
    runners = session.graph.get_collection(collection)
    return [t for runner in runners for t in runner.create_threads(session, coord, daemon, start)]
