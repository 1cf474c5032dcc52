"""Saving a checkpoint when a machine is about to be taken away."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.distribute import collective_ops
from tensorbrook._src.saving.checkpoints.manager import CheckpointManager
from tensorbrook._src.state.variable import Variable

# Tells whatever restarts the program that it has not failed. It is TensorFlow's.
RESTART_STATUS = 42
_WATCH_SECONDS = 1.0
# Within a grace period, training stops while there is still time for this many steps and saves.
_MARGIN = 3
# The coordinators of this process.
before_saving: weakref.WeakSet[Any] = weakref.WeakSet()


class TerminationConfig:
    """How a `PreemptionCheckpointHandler` learns of the end, saves, and exits.

    termination_watcher_fn: asked every second, in place of waiting for SIGTERM.
    exit_fn: called after the last save, in place of exiting with status 42.
    grace_period: the seconds from the warning to the end. Training goes on for most of them.
    save_fn: called in place of the manager's `save`.
    """

    def __init__(
        self,
        termination_watcher_fn: Callable[[], Any] | None = None,
        exit_fn: Callable[[], Any] | None = None,
        grace_period: float | None = None,
        save_fn: Callable[..., Any] | None = None,
    ) -> None:
        if not (grace_period or 0) >= 0:
            raise ValueError(f"`grace_period` must be 0 or more seconds, not {grace_period!r}.")
        for function in (termination_watcher_fn, exit_fn, save_fn):
            if function is not None and not callable(function):
                raise TypeError(f"A TerminationConfig takes functions, unlike {function!r}.")
        self.termination_watcher_fn, self.exit_fn = termination_watcher_fn, exit_fn
        self.grace_period, self.save_fn = grace_period, save_fn


class PreemptionCheckpointHandler:
    """Restores the latest checkpoint. After a SIGTERM to any worker, all save one and exit."""

    def __init__(
        self,
        cluster_resolver: Any,
        checkpoint_or_checkpoint_manager: Any,
        checkpoint_dir: str | None = None,
        termination_config: TerminationConfig | None = None,
    ) -> None:
        manager = checkpoint_or_checkpoint_manager
        if not isinstance(manager, CheckpointManager):
            if not checkpoint_dir:
                raise ValueError("With a checkpoint, `checkpoint_dir` must be given too.")
            manager = CheckpointManager(manager, checkpoint_dir, max_to_keep=1)
        self._manager, self._config = manager, termination_config or TerminationConfig()
        self._runs = Variable(0, dtype=dtypes.int64, trainable=False)
        manager.checkpoint.checkpointed_runs = self._runs
        manager.restore_or_initialize()
        self._run_count = int(self._runs)
        self._warned_at: float | None = None
        # Once the workers have agreed to stop: when the grace period ends.
        self._deadline: float | None = None
        self._save_seconds = self._last_check = 0.0
        if self._config.termination_watcher_fn is None:
            signal.signal(signal.SIGTERM, self._warn)
        else:
            threading.Thread(target=self._watch, name="tensorbrook-preemption", daemon=True).start()

    def _warn(self, *signal_and_frame: Any) -> None:
        self._warned_at = self._warned_at or time.monotonic()

    def _watch(self) -> None:
        while not self._is_ending():
            time.sleep(_WATCH_SECONDS)
        self._warn()

    def _is_ending(self) -> bool:
        watcher: Any = self._config.termination_watcher_fn
        try:
            return bool(watcher())
        except Exception as error:  # One failed request must not end the watch.
            message = f"`termination_watcher_fn` raised {error!r}, and will be asked again."
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            return False

    @property
    def total_run_calls(self) -> int:
        """The number of calls of `run`, including those before the restored checkpoint."""
        return self._run_count

    def run(self, distributed_train_function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Calls a training step, unless it is time to save and exit."""
        self.save_checkpoint_if_preempted()
        result = distributed_train_function(*args, **kwargs)
        self._run_count += 1
        return result

    @contextlib.contextmanager
    def watch_preemption_scope(self) -> Iterator[None]:
        """If the block fails after a warning, saves and exits. Its workers may have gone first."""
        try:
            yield
        except Exception:
            if self._warned_at is None:
                raise
            self._save((), {})
            self._exit()
            raise

    def save_checkpoint_if_preempted(self, *args: Any, **kwargs: Any) -> None:
        """All workers call this between the same steps. The arguments are for saving."""
        if context.local.state.handler is not None:
            raise RuntimeError("Preemption can be handled only outside tf.function.")
        now, grace = time.monotonic(), self._config.grace_period or 0
        step_seconds, self._last_check = now - self._last_check, now
        if self._deadline is None:
            age = None if self._warned_at is None else now - self._warned_at
            if not (ages := [each for each in self._gather(age) if each is not None]):
                return
            self._deadline = now - max(ages) + grace
            self._save(args, kwargs)
            if not self._is_out_of_time(self._deadline, 0):
                return
        elif self._is_out_of_time(self._deadline, step_seconds):
            self._save(args, kwargs)
        else:
            return
        self._exit()

    def _gather(self, item: Any) -> list[Any]:
        return collective_ops.workers.all_gather(item, "check for preemption")

    def _is_out_of_time(self, deadline: float, step_seconds: float) -> bool:
        needed = _MARGIN * (step_seconds + self._save_seconds)
        return any(self._gather(time.monotonic() + needed >= deadline))

    def _save(self, args: Any, kwargs: Any) -> None:
        started = time.monotonic()
        for coordinator in list(before_saving):
            coordinator.join()  # The count includes the steps that are still in its queue.
        self._runs.assign(self._run_count)
        if self._config.save_fn is not None:
            self._config.save_fn(*args, **kwargs)
        else:
            self._manager.save(*args, **{"check_interval": False} | kwargs)
        self._last_check = time.monotonic()
        self._save_seconds = self._last_check - started

    def _exit(self) -> None:
        self._manager.sync()  # `exit_fn` may end the process without waiting for threads.
        self._warned_at = self._deadline = None
        if self._config.exit_fn is None:
            sys.exit(RESTART_STATUS)
        self._config.exit_fn()
