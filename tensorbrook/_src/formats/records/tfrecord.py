"""The TFRecord format. Each record is its length, a checksum of that, its bytes and theirs."""

from __future__ import annotations

import functools
import struct
import threading
import zlib
from collections.abc import Iterator
from typing import IO, Any, ClassVar, Self

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.formats import checksums, filesystems
from tensorbrook._src.formats.compression import (
    WINDOW_BITS,
    apparent_compression,
    compression_advice,
)
from tensorbrook._src.formats.damage import Damage
from tensorbrook._src.formats.records import framing
from tensorbrook._src.formats.records.framing import FOOTER_BYTES, HEADER_BYTES
from tensorbrook._src.formats.records.reader import RecordReader

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")


# Most files hold few distinct lengths, so their headers are made, and checked, once.
@functools.lru_cache(4096)
def _header(length: int) -> bytes:
    return _HEADER.pack(length, checksums.masked_crc32c(struct.pack("<Q", length)))


@functools.lru_cache(4096)
def _length_in(header: bytes) -> int | None:
    """None unless these bytes are a whole header, with the right checksum."""
    length = int.from_bytes(header[:8], "little")
    return length if header == _header(length) else None


def frame(record: bytes) -> bytes:
    return b"".join([_header(len(record)), record, _FOOTER.pack(checksums.masked_crc32c(record))])


def split_records(data: bytes, offset: int, is_last: bool) -> tuple[list[bytes], int]:
    return framing.leading_records(data) or _split_with_reasons(data, offset, is_last)


def _split_with_reasons(data: bytes, offset: int, is_last: bool) -> tuple[list[bytes], int]:
    records, footers = [], []
    position, last_end = 0, len(data) - FOOTER_BYTES
    while True:
        start = position + HEADER_BYTES
        length = _length_in(data[position:start])
        if length is None or (end := start + length) > last_end:
            break
        position = end + FOOTER_BYTES
        records.append(data[start:end])
        footers.append(data[end:position])
    if records:
        stored = np.frombuffer(b"".join(footers), "<u4")
        is_wrong = checksums.masked_crc32c_of_each(records) != stored
        if is_wrong[0]:
            raise Damage("corrupted record: its bytes do not match their checksum")
        if is_wrong.any():
            del records[is_wrong.argmax() :]
            position = sum(map(len, records)) + len(records) * (HEADER_BYTES + FOOTER_BYTES)
    elif length is None and (len(data) >= HEADER_BYTES or (data and is_last)):
        if offset == 0 and (kind := apparent_compression(data)):
            raise Damage(f"corrupted record: {compression_advice(kind)}")
        if len(data) < HEADER_BYTES:
            raise Damage("truncated record: the file ends within its header")
        raise Damage("corrupted record: its length does not match its checksum")
    elif data and is_last:
        raise Damage(f"truncated record: it has {length} bytes, and the file ends within it")
    return records, position


class TFRecordCompressionType:
    """TensorFlow 1's numbers for the kinds of compression."""

    NONE, ZLIB, GZIP = range(3)


class TFRecordOptions:
    """How a TFRecord file is compressed. The numbers are zlib's, and None is its default."""

    compression_type_map: ClassVar[dict[int, str]] = {
        TFRecordCompressionType.ZLIB: "ZLIB",
        TFRecordCompressionType.GZIP: "GZIP",
        TFRecordCompressionType.NONE: "",
    }

    def __init__(
        self,
        compression_type: Any = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type = compression_type
        self.flush_mode = flush_mode
        self.input_buffer_size = input_buffer_size
        self.output_buffer_size = output_buffer_size
        self.window_bits = window_bits
        self.compression_level = compression_level
        self.compression_method = compression_method
        self.mem_level = mem_level
        self.compression_strategy = compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """'GZIP', 'ZLIB' or '', from options, a number or a name."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        name = cls.compression_type_map.get(kind, kind) if kind else ""
        if name not in cls.compression_type_map.values():
            raise ValueError(f"Not a valid compression_type: {kind!r}. Use 'GZIP', 'ZLIB' or ''.")
        return str(name)


def _compressor(options: TFRecordOptions) -> Any:
    kind = options.get_compression_type_string(options)
    if not kind:
        return None
    given = {
        "level": options.compression_level,
        "method": options.compression_method,
        "wbits": options.window_bits or WINDOW_BITS[kind],
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if kind == "GZIP" and 0 < chosen["wbits"] <= zlib.MAX_WBITS:
        chosen["wbits"] += 16  # Or zlib would write its own header, and not gzip's.
    if (options.flush_mode or 0) not in range(zlib.Z_FULL_FLUSH + 1):
        raise errors.invalid_argument(f"`flush_mode` is {options.flush_mode}, but must be 0 to 3")
    try:
        return zlib.compressobj(**chosen)
    except (ValueError, zlib.error):
        raise errors.invalid_argument(f"zlib refuses the options {chosen}") from None


class TFRecordWriter:
    """Writes records to a file. `options` may be just the name of a compression."""

    _file: IO[bytes] | None = None

    def __init__(self, path: filesystems.Path, options: Any = None) -> None:
        options = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        self._path, self._lock = path, threading.Lock()
        self._compressor, self._flush_mode = _compressor(options), options.flush_mode or 0
        self._file = filesystems.open_file(path, "wb")

    def _put(self, data: bytes, flush_mode: int) -> IO[bytes]:
        if self._file is None:
            message = f"The writer of {filesystems.as_text(self._path)} is closed"
            raise errors.FailedPreconditionError(None, None, message)
        if self._compressor is not None:
            data = self._compressor.compress(data) + self._compressor.flush(flush_mode)
        try:
            self._file.write(data)
        except Exception:
            with filesystems.translated_errors(self._path):  # Entered only now: records are many.
                raise
        return self._file

    def write(self, record: Any) -> None:
        if not isinstance(record, bytes | str | bytearray | memoryview):
            raise TypeError(
                f"A record must be bytes or a string, not {type(record).__name__}. For a message, "
                "pass its SerializeToString(); for a tensor, its numpy()."
            )
        framed = frame(record.encode() if isinstance(record, str) else bytes(record))
        with self._lock:
            self._put(framed, self._flush_mode)

    def flush(self) -> None:
        with self._lock, filesystems.translated_errors(self._path):
            self._put(b"", zlib.Z_SYNC_FLUSH).flush()

    def close(self) -> None:
        if self._file is None:
            return
        with self._lock, filesystems.translated_errors(self._path):
            try:
                with self._file:
                    self._put(b"", zlib.Z_FINISH)
            finally:
                self._file = None

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


class _RecordIterator:
    """Not a generator, so that it goes on after its end if the file grows."""

    def __init__(self, path: filesystems.Path, compression: str) -> None:
        self._reader = RecordReader(path, compression, split_records)
        self._ready: list[bytes] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        self._ready = self._ready or self._reader.read()[::-1]
        if not self._ready:
            raise StopIteration
        return self._ready.pop()

    def close(self) -> None:
        self._reader.close()


def tf_record_iterator(path: filesystems.Path, options: Any = None) -> Iterator[bytes]:
    """The records of a TFRecord file."""
    return _RecordIterator(path, TFRecordOptions.get_compression_type_string(options))
