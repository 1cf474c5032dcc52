"""tf.train.CheckpointManager."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

from tensorbrook._src.formats.checkpoints.bundle import remove_bundle
from tensorbrook._src.formats.filesystems import Path, as_text
from tensorbrook._src.saving.checkpoints import state_file
from tensorbrook._src.saving.checkpoints.checkpoint import Checkpoint, require_eager
from tensorbrook._src.saving.checkpoints.options import CheckpointOptions

_SECONDS_PER_HOUR = 3600


class CheckpointManager:
    """Saves numbered checkpoints in a folder, and deletes all but the last `max_to_keep`.

    It spares one every `keep_checkpoint_every_n_hours`. With a `checkpoint_interval` it saves only
    once `step_counter` has advanced that far. A new manager carries on from the folder's last one.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Path,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"`max_to_keep` must be positive or None, but is {max_to_keep}.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("`checkpoint_interval` needs a `step_counter`.")
        self._checkpoint = checkpoint
        self._directory = as_text(directory)
        self._prefix = os.path.join(self._directory, checkpoint_name)
        self._max_to_keep = max_to_keep
        self._hours_between_spared = keep_checkpoint_every_n_hours
        self._step_counter = step_counter
        self._interval = checkpoint_interval
        self._init_fn = init_fn
        self._last_step = last_checkpoint_step
        self._latest: str | None = None
        # When each checkpoint that may yet be deleted was saved, oldest first.
        self._saved_at: dict[str, float] = {}
        self._last_spared_at = time.time() - 1
        if (state := state_file.get_checkpoint_state(self._directory)) is not None:
            self._recover(state)

    def _recover(self, state: Any) -> None:
        now = time.time()  # The clock may have been set back since.
        self._latest = state.model_checkpoint_path
        self._last_spared_at = min(state.last_preserved_timestamp, now - 1)
        # What was saved without a timestamp was not saved by a manager, and is left alone. So is
        # what lies elsewhere: the state file of a copied folder may point into the original.
        times = state.all_model_checkpoint_timestamps
        for path, saved_at in zip(state.all_model_checkpoint_paths, times, strict=False):
            name = os.path.relpath(path, self._directory or ".")
            if saved_at > self._last_spared_at and name.split(os.sep)[0] != os.pardir:
                self._saved_at[os.path.join(self._directory, name)] = min(saved_at, now)

    @property
    def checkpoint(self) -> Checkpoint:
        return self._checkpoint

    @property
    def directory(self) -> str:
        return self._directory

    @property
    def checkpoint_interval(self) -> int | None:
        return self._interval

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the checkpoint that was saved last, or None."""
        self.sync()
        return self._latest

    @property
    def checkpoints(self) -> list[str]:
        """The checkpoints that may yet be deleted, oldest first."""
        self.sync()
        return list(self._saved_at)

    def sync(self) -> None:
        """Waits for a save that is under way."""
        if isinstance(self._checkpoint, Checkpoint):  # None is needed just to look at a folder.
            self._checkpoint.sync()

    def _is_due(self, check_interval: bool) -> bool:
        if self._interval is None or self._last_step is None:
            return True
        step = int(self._step_counter)
        is_early = check_interval and step < self._last_step + self._interval
        return step != self._last_step and not is_early

    def _note_step(self) -> None:
        if self._interval is not None:
            self._last_step = int(self._step_counter)

    def save(
        self,
        checkpoint_number: Any = None,
        check_interval: bool = True,
        options: CheckpointOptions | None = None,
    ) -> str | None:
        """Writes a checkpoint and returns its prefix, or returns None if it is not yet time."""
        require_eager("CheckpointManager.save")
        if not isinstance(self._checkpoint, Checkpoint):
            raise TypeError(f"A manager saves a tf.train.Checkpoint, not {self._checkpoint!r}.")
        if not self._is_due(check_interval):
            return None
        counter = self._checkpoint.save_counter.assign_add(1)
        number = int(counter if checkpoint_number is None else checkpoint_number)
        path = f"{self._prefix}-{number}"
        self._checkpoint._write(path, options, self._record, self._follow_chief)
        self._note_step()
        return path

    def _record(self, path: str) -> None:
        self._saved_at.pop(path, None)
        self._saved_at[path] = time.time()
        # The old checkpoints stay listed until they are gone, so that a crash forgets none.
        self._write_state()
        self._latest = path
        if self._max_to_keep is not None and len(self._saved_at) > self._max_to_keep:
            for old in list(self._saved_at)[: -self._max_to_keep]:
                self._retire(old)
            self._write_state()

    def _follow_chief(self, path: str) -> None:
        """Takes note of a checkpoint that another worker has written and recorded."""
        self._saved_at.pop(path, None)
        self._saved_at[path], self._latest = time.time(), path
        if self._max_to_keep is not None:
            self._saved_at = dict(list(self._saved_at.items())[-self._max_to_keep :])

    def _retire(self, path: str) -> None:
        saved_at, hours = self._saved_at.pop(path), self._hours_between_spared
        if hours and saved_at - self._last_spared_at >= hours * _SECONDS_PER_HOUR:
            self._last_spared_at = saved_at
        else:
            remove_bundle(path)

    def _write_state(self) -> None:
        state_file.record_checkpoints(
            self._directory,
            *self._saved_at,
            timestamps=list(self._saved_at.values()),
            last_preserved=self._last_spared_at,
        )

    def restore_or_initialize(self) -> str | None:
        """Restores the latest checkpoint and returns its prefix, or else calls `init_fn`."""
        latest = self.latest_checkpoint
        if latest is not None:
            self._checkpoint.restore(latest)
            self._note_step()
        elif self._init_fn is not None:
            self._init_fn()
        return latest
