"""Readers, which give the records of the files whose names they take from a queue."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.compat.v1.graph_building import add_operation, require_graph
from tensorbrook._src.core.api import api
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.records.tfrecord import TFRecordOptions


class _Record(NamedTuple):
    key: Tensor
    value: Tensor


class _Records(NamedTuple):
    keys: Tensor
    values: Tensor


class ReaderBase:
    """What all readers do. Each session has its own place in the files."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref, self.supports_serialize = reader_ref, supports_serialize

    def _create(self, op: Op, name: str | None, **attrs: Any) -> None:
        require_graph("A reader")
        ReaderBase.__init__(self, add_operation(op, name=name or op.name, **attrs).outputs[0])

    @api
    def read(self, queue: Any, name: str | None = None) -> _Record:
        """The next record, with a key that says where it came from."""
        return _Record(*ops.ReaderReadV2.many(self.reader_ref, getattr(queue, "queue_ref", queue)))

    @api
    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> _Records:
        """The next records, up to the end of one file."""
        handle = getattr(queue, "queue_ref", queue)
        return _Records(*ops.ReaderReadUpToV2.many(self.reader_ref, handle, num_records))

    @api
    def num_records_produced(self, name: str | None = None) -> Tensor:
        return ops.ReaderNumRecordsProducedV2(self.reader_ref)

    @api
    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return ops.ReaderNumWorkUnitsCompletedV2(self.reader_ref)

    @api
    def reset(self, name: str | None = None) -> None:
        """Leaves the current file, and clears the counts."""
        ops.ReaderResetV2.many(self.reader_ref)


class TFRecordReader(ReaderBase):
    """Gives the records of TFRecord files."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        self._create(ops.TFRecordReaderV2, name, compression_type=compression)


class TextLineReader(ReaderBase):
    """Gives the lines of text files, without their ends."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        self._create(ops.TextLineReaderV2, name, skip_header_lines=skip_header_lines or 0)


class FixedLengthRecordReader(ReaderBase):
    """Gives `record_bytes` at a time, between each file's header and footer."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self._create(
            ops.FixedLengthRecordReaderV2,
            name,
            record_bytes=record_bytes,
            header_bytes=header_bytes or 0,
            footer_bytes=footer_bytes or 0,
            hop_bytes=hop_bytes or 0,
            encoding=encoding or "",
        )


class WholeFileReader(ReaderBase):
    """Gives each file as one record."""

    def __init__(self, name: str | None = None) -> None:
        self._create(ops.WholeFileReaderV2, name)


class IdentityReader(ReaderBase):
    """Gives each string of the queue as both key and value."""

    def __init__(self, name: str | None = None) -> None:
        self._create(ops.IdentityReaderV2, name)
