"""TensorFlow 1's readers, which give the records of the files that a queue names."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Array, Opaque
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.records import plain, tfrecord
from tensorbrook._src.formats.records.framing import FOOTER_BYTES, HEADER_BYTES
from tensorbrook._src.formats.records.reader import RecordReader, Splitter
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.queues import as_queue

# Each is a key that says where it came from, and a value.
Records = Iterator[tuple[bytes, bytes]]

_define = functools.partial(define, gradient=no_gradient, effect=Effect.EXTERNAL)
_SHARING = "container: string = ''; shared_name: string = ''"


class _Reader(Opaque):
    def __init__(self, records_of: Callable[[bytes], Records]) -> None:
        self._records_of, self._lock = records_of, threading.Lock()
        self.reset()

    def reset(self) -> None:
        self._current: Records | None = None
        self.records_read = self.files_finished = 0

    def read(self, queue: Any, count: int) -> list[Array]:
        """The keys and the values of up to `count` records, which come from one file."""
        found: list[tuple[bytes, bytes]] = []
        with self._lock:
            while count and not found:
                if self._current is None:
                    ((path,),) = as_queue(queue, [dtypes.string]).take(1)
                    self._current = self._records_of(path.item())
                found = list(itertools.islice(self._current, count))
                self.records_read += len(found)
                if len(found) < count:
                    self._current = None
                    self.files_finished += 1
        return list(np.array(found, object).reshape(-1, 2).T)


def _split(path: bytes, compression: str, splitter: Splitter) -> Iterator[bytes]:
    return itertools.chain.from_iterable(iter(RecordReader(path, compression, splitter).read, []))


def _numbered(path: bytes, records: Iterator[bytes], first: int) -> Records:
    return ((b"%s:%d" % (path, number), each) for number, each in enumerate(records, first))


def _tfrecords(path: bytes, compression: str) -> Records:
    offset = 0
    for record in _split(path, compression, tfrecord.split_records):
        yield b"%s:%d" % (path, offset), record
        offset += HEADER_BYTES + len(record) + FOOTER_BYTES


def _tfrecord_reader(*, compression_type: str) -> _Reader:
    return _Reader(lambda path: _tfrecords(path, compression_type))


def _line_reader(*, skip_header_lines: int) -> _Reader:
    def lines(path: bytes) -> Records:
        numbered = _numbered(path, _split(path, "", plain.Lines()), 1)
        return itertools.islice(numbered, skip_header_lines, None)

    return _Reader(lines)


def _fixed_length_reader(
    *, header_bytes: int, record_bytes: int, footer_bytes: int, hop_bytes: int, encoding: str
) -> _Reader:
    if record_bytes < 1 or hop_bytes not in (0, record_bytes):
        raise ValueError("`record_bytes` must be positive, and `hop_bytes` 0 or the same")
    splitter = plain.FixedLengthRecords(record_bytes, header_bytes, footer_bytes)
    return _Reader(lambda path: _numbered(path, _split(path, encoding, splitter), 0))


for _name, _attributes, _kernel in [
    ("TFRecordReaderV2", f"{_SHARING}; compression_type: string = ''", _tfrecord_reader),
    ("TextLineReaderV2", f"skip_header_lines: int = 0; {_SHARING}", _line_reader),
    (
        "FixedLengthRecordReaderV2",
        "header_bytes: int = 0; record_bytes: int; footer_bytes: int = 0; hop_bytes: int = 0; "
        f"{_SHARING}; encoding: string = ''",
        _fixed_length_reader,
    ),
    (
        "WholeFileReaderV2",
        _SHARING,
        lambda: _Reader(lambda path: iter([(path, filesystems.read_bytes(path))])),
    ),
    ("IdentityReaderV2", _SHARING, lambda: _Reader(lambda path: iter([(path, path)]))),
]:
    _define(
        _name, "-> reader_handle: resource", _attributes, shape=rules.scalar_shape, kernel=_kernel
    )


def _as_reader(handle: Any) -> _Reader:
    if not isinstance(handle, _Reader):
        raise TypeError(f"Expected the handle of a reader, but got a {type(handle).__name__}")
    return handle


_define(
    "ReaderReadV2",
    "reader_handle: resource, queue_handle: resource -> key: string, value: string",
    shape=lambda reader, queue: [(), ()],
    kernel=lambda reader, queue: [each.reshape(()) for each in _as_reader(reader).read(queue, 1)],
)

_define(
    "ReaderReadUpToV2",
    "reader_handle: resource, queue_handle: resource, num_records: int64 "
    "-> keys: string, values: string",
    shape=lambda reader, queue, count: [(None,), (None,)],
    kernel=lambda reader, queue, count: _as_reader(reader).read(queue, int(count)),
)

_define(
    "ReaderResetV2",
    "reader_handle: resource ->",
    shape=rules.no_outputs,
    kernel=lambda reader: _as_reader(reader).reset(),
)

_define(
    "ReaderNumRecordsProducedV2",
    "reader_handle: resource -> records_produced: int64",
    shape=rules.scalar_shape,
    kernel=lambda reader: np.array(_as_reader(reader).records_read, np.int64),
)

_define(
    "ReaderNumWorkUnitsCompletedV2",
    "reader_handle: resource -> units_completed: int64",
    shape=rules.scalar_shape,
    kernel=lambda reader: np.array(_as_reader(reader).files_finished, np.int64),
)
