"""Datasets of the records in files, as strings."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors, nest
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data.blocks import Block
from tensorbrook._src.data.cursors import Cursor
from tensorbrook._src.data.dataset import DatasetV2, WrappedDataset, make_dataset
from tensorbrook._src.data.plans import AUTOTUNE, Plan, Scalar, integer, require_positive, scalar
from tensorbrook._src.data.recipes.sources import path_text
from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.compression import check_compression
from tensorbrook._src.formats.records import plain, tfrecord
from tensorbrook._src.formats.records.reader import RecordReader, Splitter

_RECORD = TensorSpec((), dtypes.string)


def require_not_negative(**values: int) -> None:
    for name, value in values.items():
        if value < 0:
            raise errors.invalid_argument(f"`{name}` must not be negative, but is {value}.")


class Files(Cursor):
    """The records of one file after another. After an error in reading it takes the next file."""

    # The place of the next record: a file, an offset in it, and a count of records from there.
    saved: tuple[str, ...] = ("_file", "_offset", "_taken")
    _split: Splitter

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        _, compression, buffer_size, *own = arguments
        check_compression(compression.decode())
        require_not_negative(buffer_size=buffer_size)
        cls._check(*own)
        return Plan(cls, arguments)

    @staticmethod
    def _check(*arguments: Any) -> None:
        """Raises if a subclass's own arguments are wrong."""

    def __init__(self, paths: Array, compression: bytes, buffer_size: int) -> None:
        self._paths = paths.ravel()
        self._compression = compression.decode()
        self._start_file(0)

    def _start_file(self, number: int) -> None:
        self._file, self._offset, self._taken = number, 0, 0
        self._reader: RecordReader | None = None
        self._records: list[bytes] = []

    def _open(self, path: str) -> RecordReader:
        return RecordReader(path, self._compression, self._split, self._offset)

    def _upcoming(self, limit: int) -> list[bytes]:
        """The next records, which it does not yet count as taken. Empty at the end."""
        while self._taken >= len(self._records) and self._file < len(self._paths):
            self._taken -= len(self._records)
            self._records = []
            try:
                reader = self._reader or self._open(filesystems.as_text(self._paths[self._file]))
                self._reader, self._offset = reader, reader.offset
                self._records = reader.read()
            except errors.OpError:
                self._start_file(self._file + 1)
                raise
            if not self._records:
                self._start_file(self._file + 1)
        return self._records[self._taken : self._taken + limit]

    def read(self, limit: int) -> Block | None:
        records = self._upcoming(limit)
        self._taken += len(records)
        return [np.fromiter(records, object, len(records))] if records else None


class TFRecords(Files):
    _split = staticmethod(tfrecord.split_records)


class TextLines(Files):
    def _open(self, path: str) -> RecordReader:
        self._split = plain.Lines()
        return super()._open(path)


class FixedLengthRecords(Files):
    _split: plain.FixedLengthRecords

    @staticmethod
    def _check(*arguments: Any) -> None:
        size, header, footer = arguments
        require_positive(size, "record_bytes")
        require_not_negative(header_bytes=header, footer_bytes=footer)

    def __init__(self, paths: Array, compression: bytes, buffer_size: int, *layout: int) -> None:
        super().__init__(paths, compression, buffer_size)
        self._split = plain.FixedLengthRecords(*layout)

    def _open(self, path: str) -> RecordReader:
        size, header, footer = dataclasses.astuple(self._split)
        body = 0 if self._compression else gfile.stat(path).length - header - footer
        if body < 0 or body % size:
            raise errors.invalid_argument(
                f"{path} has {body + header + footer} bytes, which is not a header of {header}, "
                f"whole records of {size} and a footer of {footer}"
            )
        return super()._open(path)


def file_names(filenames: Any) -> Tensor:
    names = convert(nest.map_structure(path_text, filenames), hint=dtypes.string)
    if names.dtype is not dtypes.string:
        raise TypeError(f"`filenames` must be strings, but has dtype {names.dtype.name}.")
    return names


def file_settings(compression_type: Any, buffer_size: Any) -> list[Scalar]:
    compression = "" if compression_type is None else compression_type
    return [
        scalar(compression, dtypes.string, "compression_type"),
        _size(buffer_size, "buffer_size"),
    ]


def _size(value: Any, name: str) -> Scalar:
    return integer(0 if value is None else value, name)


def across_files(names: Any, read: Callable[[Any], Any], parallel_reads: Any) -> Any:
    """The elements of one file after another, or of `parallel_reads` files in turn."""
    if parallel_reads is None:
        return names.flat_map(read)
    is_automatic = isinstance(parallel_reads, int) and parallel_reads == AUTOTUNE
    cycle_length = None if is_automatic else parallel_reads
    return names.interleave(read, cycle_length, num_parallel_calls=parallel_reads)


def _records(kind: type[Files], filenames: Any, parallel_reads: Any, *arguments: Any) -> Any:
    def read(names: Any) -> Any:
        return make_dataset(_RECORD, kind, file_names(names), *arguments)

    if isinstance(filenames, DatasetV2):
        spec = filenames.element_spec
        if not isinstance(spec, TensorSpec) or not _RECORD.is_compatible_with(spec):
            raise TypeError(f"`filenames` must be a dataset of scalar strings, not of {spec}.")
    elif parallel_reads is None:
        return read(filenames)
    else:
        filenames = DatasetV2.from_tensor_slices(ops.Reshape(file_names(filenames), [-1]))
    return across_files(filenames, read, parallel_reads)


class TFRecordDataset(WrappedDataset):
    """The records of TFRecord files. `filenames` is a tensor or a dataset."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        settings = file_settings(compression_type, buffer_size)
        super().__init__(_records(TFRecords, filenames, num_parallel_reads, *settings))


class TextLineDataset(WrappedDataset):
    """The lines of text files, without their ends."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        settings = file_settings(compression_type, buffer_size)
        super().__init__(_records(TextLines, filenames, num_parallel_reads, *settings))


class FixedLengthRecordDataset(WrappedDataset):
    """The records of files that hold a header, records of one length, and a footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        arguments = [
            *file_settings(compression_type, buffer_size),
            integer(record_bytes, "record_bytes"),
            _size(header_bytes, "header_bytes"),
            _size(footer_bytes, "footer_bytes"),
        ]
        super().__init__(_records(FixedLengthRecords, filenames, num_parallel_reads, *arguments))
