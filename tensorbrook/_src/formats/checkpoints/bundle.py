"""The V2 format: a table of entries in `PREFIX.index`, and their bytes in numbered data files."""

from __future__ import annotations

import contextlib
import io
import math
import os
import re
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

from tensorbrook._src.core import dtypes, errors, mapped_files
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats import atomic, filesystems, staging
from tensorbrook._src.formats.checkpoints.parts import Part, key_to_name, name_to_key
from tensorbrook._src.formats.checkpoints.sorted_table import Table, open_table, write_table
from tensorbrook._src.formats.checkpoints.stored import (
    VERSION,
    CheckpointReader,
    Entry,
    Stored,
    as_entries,
    require_readable,
)
from tensorbrook._src.formats.checksums import crc32c, mask
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_binary
from tensorbrook._src.formats.protos.tensors import cut_strings, shape_to_proto
from tensorbrook._src.formats.varints import decode_varints, encode_varints

# Small enough to be still in the cache when its checksum is taken.
_CHUNK_SIZE = 1 << 20
_MAPPED_CHUNK_SIZE = 16 << 20
# Smaller tensors are copied, and so are all those of a small checkpoint.
_SMALLEST_MAPPED_TENSOR, _SMALLEST_MAPPED_CHECKPOINT = 32 << 10, 8 << 20
_HEADER_KEY = b""
_PART_KEY_START = b"\0"


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def data_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05d}-of-{count:05d}"


def data_files(prefix: str) -> list[str]:
    """The data files that exist under a prefix, whether or not its index refers to them."""
    folder, name = os.path.split(prefix)
    pattern = re.compile(re.escape(name) + r"\.data-\d{5,}-of-\d{5,}")
    return [
        os.path.join(folder, each) for each in staging.names_in(folder) if pattern.fullmatch(each)
    ]


def _read_header(table: Table, path: str) -> Any:
    data = table.get(_HEADER_KEY)
    if data is None:
        raise damaged(path, "it has no header")
    return parse_binary(pb.BundleHeaderProto, data, path)


def _bytes_of(array: Array) -> memoryview:
    """A view of the memory of a row-major array."""
    return array.reshape(-1).view(np.uint8).data


def _chunks(view: memoryview) -> Iterator[memoryview]:
    return (view[start : start + _CHUNK_SIZE] for start in range(0, len(view), _CHUNK_SIZE))


def _lengths_checksum(lengths: Sequence[int]) -> int:
    """The checksum of strings begins with their lengths as fixed-size integers, not as stored."""
    return crc32c(b"".join(n.to_bytes(8 if n >> 32 else 4, "little") for n in lengths))


class BundleReader(CheckpointReader):
    """Reads a V2 checkpoint. It keeps no file open between calls, but those that it maps."""

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        index = self._index = index_path(prefix)
        with open_table(index) as table:
            self.header = _read_header(table, index)
            require_readable(self.header.version, index)
            self.entries = {
                key: parse_binary(pb.BundleEntryProto, data, index) for key, data in table if key
            }
        self.tensors = {
            key_to_name(key): Stored.from_protos(entry.dtype, entry.shape, entry.slices, index)
            for key, entry in self.entries.items()
            if not key.startswith(_PART_KEY_START)
        }
        self._size = sum(entry.size for entry in self.entries.values())
        self._mapped = weakref.WeakValueDictionary[str, mapped_files.MappedFile]()
        self._unmappable: set[str] = set()

    def _locate(self, name: str, part: Part | None) -> tuple[Any, str]:
        """The entry for a piece of a tensor, and the file that holds its bytes."""
        entry = self.entries.get(part.key(name) if part else name_to_key(name))
        if entry is None:
            raise damaged(self._index, f"it lacks a slice of {name!r}")
        if not 0 <= entry.shard_id < self.header.num_shards or entry.offset < 0:
            raise damaged(self._index, f"it puts {name!r} outside its data files")
        count, dtype = math.prod((part or self.tensors[name]).shape), self.dtype(name)
        if entry.size < count if dtype is dtypes.string else entry.size != count * dtype.size:
            raise damaged(
                self._index, f"{entry.size} bytes cannot be the {count} items of {name!r}"
            )
        return entry, data_path(self.path, entry.shard_id, self.header.num_shards)

    def _read_piece(self, name: str, part: Part | None) -> Array:
        entry, path = self._locate(name, part)
        shape, dtype = (part or self.tensors[name]).shape, self.dtype(name)
        with _open_at(path, entry, name) as file:
            if dtype is dtypes.string:
                return _read_strings(file, entry, math.prod(shape), name, path).reshape(shape)
            array = np.empty(shape, dtype.numpy)
            _fill(file, _chunks(_bytes_of(array)), entry, name, path)
        return self._in_native_order(array)

    def _in_native_order(self, array: Array) -> Array:
        is_native = self.header.endianness == _native_endianness()
        return array if is_native else array.byteswap(inplace=True)

    def _is_one_run_of_numbers(self, name: str) -> bool:
        is_numeric, stored = self.dtype(name).is_numeric, self.tensors[name]
        return is_numeric and not stored.parts and 0 not in stored.shape

    def _mapped_file(self, path: str) -> mapped_files.MappedFile | None:
        """The arrays hold it, and not this reader, which may outlive them."""
        file, local_path = self._mapped.get(path), filesystems.local_path(path)
        if file is None and local_path is not None and path not in self._unmappable:
            if (file := mapped_files.map_file(local_path)) is None:
                self._unmappable.add(path)
            else:
                self._mapped[path] = file
        return file

    def read_shared(self, name: str) -> Array:
        is_plain = self.header.endianness == _native_endianness()
        is_large = self._size >= _SMALLEST_MAPPED_CHECKPOINT
        if is_plain and is_large and self._is_one_run_of_numbers(name):
            (entry, path), dtype = self._locate(name, None), self.dtype(name)
            is_worthwhile = entry.size >= _SMALLEST_MAPPED_TENSOR and not entry.offset % dtype.size
            file = self._mapped_file(path) if is_worthwhile else None
            data = None if file is None else file.bytes_at(entry.offset, entry.size)
            if data is not None:
                _verify_mapped(data, entry, name, path)
                return data.view(dtype.numpy).reshape(self.tensors[name].shape)
        return self.read(name)

    def verify(self, name: str) -> None:
        if not self._is_one_run_of_numbers(name):
            super().verify(name)
            return
        entry, path = self._locate(name, None)
        buffer = np.empty(min(_CHUNK_SIZE, entry.size), np.uint8).data
        with _open_at(path, entry, name) as file:
            chunks = (buffer[:left] for left in range(entry.size, 0, -_CHUNK_SIZE))
            _fill(file, chunks, entry, name, path)

    def read_into(self, name: str, array: Array) -> None:
        if not self._is_one_run_of_numbers(name):
            super().read_into(name, array)
            return
        entry, path = self._locate(name, None)
        with _open_at(path, entry, name) as file:
            _fill(file, _chunks(_bytes_of(array)), entry, name, path)
        self._in_native_order(array)


def _native_endianness() -> int:
    return int(pb.BundleHeaderProto.Endianness.Value(sys.byteorder.upper()))


@contextlib.contextmanager
def _open_at(path: str, entry: Any, name: str) -> Iterator[IO[bytes]]:
    """A file that stands at the first of an entry's bytes, and has them all."""
    start, end = entry.offset, entry.offset + entry.size
    with filesystems.translated_errors(path), filesystems.open_file(path) as file:
        if (size := file.seek(0, os.SEEK_END)) < end:
            raise damaged(path, f"it has {size} bytes, but {name!r} ends at byte {end}")
        if filesystems.local_path(path) is None:
            # One request for just these bytes: a remote file would read far ahead.
            filesystem, stripped = filesystems.filesystem_for(path)
            yield io.BytesIO(filesystem.cat_file(stripped, start=start, end=end))
        else:
            file.seek(start)
            yield file


def _fill(file: Any, chunks: Iterable[memoryview], entry: Any, name: str, path: str) -> None:
    crc = 0
    for chunk in chunks:
        crc = crc32c(chunk[: file.readinto(chunk)], crc)
    if mask(crc) != entry.crc32c:
        raise damaged(path, f"{name!r} fails its checksum")


def _verify_mapped(data: Array, entry: Any, name: str, path: str) -> None:
    crc = 0
    for start in range(0, data.size, _MAPPED_CHUNK_SIZE):
        crc = crc32c(chunk := data[start : start + _MAPPED_CHUNK_SIZE], crc)
        mapped_files.drop_pages(chunk)
    if mask(crc) != entry.crc32c:
        raise damaged(path, f"{name!r} fails its checksum")


def _read_strings(file: IO[bytes], entry: Any, count: int, name: str, path: str) -> Array:
    """Strings are stored as their lengths, a checksum of those, and then their bytes."""
    data = file.read(entry.size)
    try:
        lengths, start = decode_varints(data, 0, count)
        if start + 4 + sum(lengths) != len(data):
            raise ValueError("the lengths of its strings do not add up")
    except ValueError as error:
        raise damaged(path, f"in {name!r}, {error}") from None
    if mask(crc32c(memoryview(data)[start:], _lengths_checksum(lengths))) != entry.crc32c:
        raise damaged(path, f"{name!r} fails its checksum")
    return cut_strings(data, start + 4, lengths)


def _write_array(file: IO[bytes], array: Array) -> int:
    """Appends an array's bytes, and returns their checksum."""
    crc = 0
    chunks: Iterable[Any]
    if array.dtype.hasobject:
        strings = array.ravel().tolist()
        lengths = list(map(len, strings))
        crc = _lengths_checksum(lengths)
        file.write(encode_varints(lengths))
        chunks = [mask(crc).to_bytes(4, "little"), b"".join(strings)]
    elif array.flags.c_contiguous:
        chunks = _chunks(_bytes_of(array))
    else:  # A broadcast or transposed array is copied a little at a time.
        flags: Any = ["external_loop", "buffered"]
        runs: Any = np.nditer(array, flags, order="C", buffersize=_CHUNK_SIZE // array.itemsize)
        chunks = (_bytes_of(np.ascontiguousarray(run)) for run in runs)
    for chunk in chunks:
        crc = crc32c(chunk, crc)
        file.write(chunk)
    return int(mask(crc))


def _write_data(file: IO[bytes], tensors: list[Entry]) -> dict[bytes, Any]:
    entries: dict[bytes, Any] = {}
    for name, array, part in tensors:
        key, code = name_to_key(name), dtypes.from_numpy(array.dtype).code
        if part is not None and part != Part.all_of(part.whole):
            whole = pb.BundleEntryProto(dtype=code, shape=shape_to_proto(part.whole))
            entries.setdefault(key, whole).slices.append(part.to_proto())
            key = part.key(name)
        entry = pb.BundleEntryProto(dtype=code, shape=shape_to_proto(array.shape))
        entry.offset = file.tell()
        entry.crc32c = _write_array(file, array)
        entry.size = file.tell() - entry.offset
        entries[key] = entry
    return entries


def _write_index(prefix: str, entries: Mapping[bytes, Any], count: int) -> None:
    header = pb.BundleHeaderProto(
        num_shards=count, endianness=_native_endianness(), version={"producer": VERSION}
    )
    messages = {_HEADER_KEY: header, **entries}
    with atomic.replacing_file(index_path(prefix)) as file:
        write_table(file, ((key, messages[key].SerializeToString()) for key in sorted(messages)))


def _unused_count(prefix: str, count: int) -> int:
    """A shard count whose file names the checkpoint now at `prefix` does not use.

    An index and its data cannot be replaced in one step. But the index decides, through the count,
    which data files are read. So a new version takes effect under other names first, and moves to
    the usual ones afterwards. At every moment the index describes whole files of one version.
    """
    index = index_path(prefix)
    try:
        with open_table(index) as table:
            in_use = _read_header(table, index).num_shards
    except (errors.NotFoundError, errors.DataLossError):
        return count
    return count + 1 if in_use == count else count


def _commit(prefix: str, entries: Mapping[bytes, Any], count: int, named_count: int) -> None:
    """Makes current the `count` data files that are named as if there were `named_count`."""
    _write_index(prefix, entries, named_count)
    final = [data_path(prefix, shard, count) for shard in range(count)]
    if named_count != count:
        for shard, path in enumerate(final):
            staging.duplicate(data_path(prefix, shard, named_count), path)
        _write_index(prefix, entries, count)
    kept = set(map(os.path.basename, final))
    for path in data_files(prefix):
        if os.path.basename(path) not in kept:
            staging.discard(path)


def write_bundle(prefix: str, tensors: Mapping[str, Array] | Iterable[Entry]) -> None:
    """Writes a checkpoint, which replaces any at `prefix` atomically."""
    checked = as_entries(tensors)
    staging.prepare_folder(os.path.dirname(prefix))
    named_count = _unused_count(prefix, 1)
    with atomic.replacing_file(data_path(prefix, 0, named_count)) as file:
        entries = _write_data(file, checked)
    _commit(prefix, entries, 1, named_count)


def merge_bundles(sources: Sequence[str], prefix: str) -> None:
    """Makes one checkpoint of several, whose data files become its shards."""
    entries: dict[bytes, Any] = {}
    files: list[str] = []
    for reader in map(BundleReader, sources):
        if reader.header.endianness != _native_endianness():
            raise errors.invalid_argument(f"{reader.path} has another machine's byte order")
        shards: dict[int, int] = {}
        for key, entry in reader.entries.items():
            if not entry.slices:
                entry.shard_id = shards.setdefault(entry.shard_id, len(files) + len(shards))
            known = entries.setdefault(key, entry)
            if known is entry:
                continue
            is_alike = known.dtype == entry.dtype and known.shape == entry.shape
            if not (is_alike and known.slices and entry.slices):
                raise errors.invalid_argument(f"Duplicate key {key!r} among the merged checkpoints")
            known.slices.extend(entry.slices)
        files += [data_path(reader.path, shard, reader.header.num_shards) for shard in shards]
    staging.prepare_folder(os.path.dirname(prefix))
    named_count = _unused_count(prefix, len(files))
    for shard, path in enumerate(files):
        staging.duplicate(path, data_path(prefix, shard, named_count))
    _commit(prefix, entries, len(files), named_count)
    for source in sources:
        if os.path.abspath(source) != os.path.abspath(prefix):
            remove_bundle(source)


def remove_bundle(prefix: str) -> None:
    # The index goes first, so that no checkpoint is ever seen without its data.
    for path in (index_path(prefix), *data_files(prefix)):
        staging.discard(path)
