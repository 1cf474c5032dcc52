"""Reading a checkpoint's tensors by name, and watching a folder for new checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.formats import gfile
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader
from tensorbrook._src.formats.filesystems import Path, as_text
from tensorbrook._src.saving.checkpoints.state_file import latest_checkpoint
from tensorbrook._src.saving.models.files import exported_variables

_POLL_SECONDS = 1.0


def load_checkpoint(ckpt_dir_or_file: Path) -> CheckpointReader:
    """A reader for the checkpoint with this prefix, or for the latest one in this folder."""
    path = as_text(ckpt_dir_or_file)
    prefix = (latest_checkpoint(path) or exported_variables(path)) if gfile.isdir(path) else path
    if prefix is None:
        raise ValueError(f"Couldn't find a 'checkpoint' file that names a checkpoint in {path}")
    return open_checkpoint(prefix)


def list_variables(ckpt_dir_or_file: Path) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor in a checkpoint, in order of name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: Path, name: str) -> Any:
    """The value of one tensor in a checkpoint."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def _await_checkpoint(folder: Path, last: str | None, timeout: float | None) -> str | None:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while (found := latest_checkpoint(folder)) in (None, last):
        if (left := deadline - time.monotonic()) <= 0:
            return None
        time.sleep(min(_POLL_SECONDS, left))
    return found


def checkpoints_iterator(
    checkpoint_dir: Path,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yields a folder's latest checkpoint whenever it changes.

    It ends after `timeout` seconds without a change, unless `timeout_fn` then returns False.
    """
    last = None
    while True:
        found = _await_checkpoint(checkpoint_dir, last, timeout)
        if found is not None:
            last, earliest_next = found, time.monotonic() + min_interval_secs
            yield found
            time.sleep(max(0.0, earliest_next - time.monotonic()))
        elif timeout_fn is None or timeout_fn():
            return
