"""Making a session whose model is ready to run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.session import Session
from tensorbrook._src.compat.v1.collections import collecting_graph
from tensorbrook._src.saving.checkpoints.state_file import get_checkpoint_state


def _require_ready(session: Session, report: Any) -> None:
    if report is not None and len(missing := session.run(report)):
        raise RuntimeError(f"The model is not ready: {missing} have not been initialized.")


class SessionManager:
    """Makes sessions whose variables come from a checkpoint if there is one.

    A session runs in this process, so it never waits for another: the times have no effect.
    """

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Any = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
        local_init_feed_dict: Any = None,
    ) -> None:
        self._graph, self._ready_op = graph or collecting_graph(), ready_op
        self._ready_for_local_init_op, self._local_init_op = ready_for_local_init_op, local_init_op
        self._local_init_arguments = local_init_feed_dict, local_init_run_options

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Session], None] | None = None,
    ) -> Session:
        """A session that is restored, or else initialized by `init_op` and `init_fn`."""
        if checkpoint_dir and checkpoint_filename_with_path:
            raise ValueError("Give either `checkpoint_dir` or `checkpoint_filename_with_path`.")
        session = Session(master, self._graph, config)
        if saver and checkpoint_filename_with_path:
            saver.restore(session, checkpoint_filename_with_path)
        elif saver and checkpoint_dir and (state := get_checkpoint_state(checkpoint_dir)):
            saver.restore(session, state.model_checkpoint_path)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        elif wait_for_checkpoint:
            raise NotImplementedError("There is no checkpoint, and a session cannot wait for one.")
        else:
            if init_op is not None:
                session.run(init_op, init_feed_dict)
            if init_fn is not None:
                init_fn(session)
        _require_ready(session, self._ready_for_local_init_op)
        if self._local_init_op is not None:
            session.run(self._local_init_op, *self._local_init_arguments)
        _require_ready(session, self._ready_op)
        return session
