"""TensorBoard's event files: TFRecord files of Event messages."""

from __future__ import annotations

import itertools
import os
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_binary
from tensorbrook._src.formats.records import tfrecord

_file_numbers = itertools.count()


def _append(path: str, queue: list[bytes]) -> None:
    if queue:
        filesystems.write_bytes(path, b"".join(queue), append=True)
        queue.clear()


class EventFile:
    """A new event file in a folder.

    On a disk each event is written at once, so a killed process loses none. An object store must
    rewrite the whole file, so there events wait until `max_queue` or `flush_seconds` is passed.
    """

    def __init__(
        self, folder: filesystems.Path, suffix: str, max_queue: int, flush_seconds: float
    ) -> None:
        if (local := filesystems.local_path(folder)) is not None:
            folder, max_queue = os.path.abspath(local), 0
        gfile.makedirs(folder)
        # TensorBoard reads a folder's files in the order of their names.
        unique = f"{int(time.time())}.{socket.gethostname()}.{os.getpid()}.{next(_file_numbers):06}"
        self.path = gfile.join(folder, f"events.out.tfevents.{unique}{suffix}")
        self._max_queue, self._flush_seconds = max_queue, flush_seconds
        self._queue: list[bytes] = []
        self._lock = threading.RLock()
        self._flushed_at = time.monotonic()
        weakref.finalize(self, _append, self.path, self._queue)
        self.add(0, file_version="brain.Event:2")
        self.flush()

    def add(self, step: int, **content: Any) -> None:
        self.add_event(pb.Event(wall_time=time.time(), step=step, **content))

    def add_event(self, event: Any) -> None:
        record = tfrecord.frame(event.SerializeToString())
        with self._lock:
            self._queue.append(record)
            waited = time.monotonic() - self._flushed_at
            if len(self._queue) > self._max_queue or waited > self._flush_seconds:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            _append(self.path, self._queue)
            self._flushed_at = time.monotonic()


def summary_iterator(path: filesystems.Path) -> Iterator[Any]:
    """The Event messages of a file. It goes on after its end if the file grows."""
    name = f"A record of {filesystems.as_text(path)}"
    return map(lambda data: parse_binary(pb.Event, data, name), tfrecord.tf_record_iterator(path))  # noqa: C417
