"""Watching a folder for new checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

from tensorbrook._src.formats.filesystems import Path
from tensorbrook._src.saving.checkpoints.state_file import latest_checkpoint

_POLL_SECONDS = 1.0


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
