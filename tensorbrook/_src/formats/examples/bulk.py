"""Reads a batch of Example records without a Python object for each message in them.

Protobuf merges messages that are concatenated, and appends their repeated fields. So one parse of
all records, under a schema in which a map entry's key and value are repeated bytes, lists every
key and every serialized Feature. A marker between the records tells where each ends. One column's
Features are taken apart in the same way.

Whatever is irregular gives None, and is left to the reader that parses each record in full.
"""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats.protos import notation

_SCHEMA = """
    Chunks: 1 chunks [bytes];
    Pairs: 1 keys [bytes], 2 values [bytes];
    Entries: 1 pairs Pairs;
    Examples: 1 features Entries;
    Field1: 1 inner Chunks;
    Field2: 2 inner Chunks;
    Field3: 3 inner Chunks
"""
# The field of a Feature that holds each dtype.
_FIELDS = {dtypes.string: 1, dtypes.float32: 2, dtypes.int64: 3}
_MARKER = os.urandom(12)  # Random, so that no data holds it.
_LONGEST_VARINT = 10


class Gathered(NamedTuple):
    """All values of a feature, how many each row has, and the rows that lack the feature."""

    values: Array
    counts: Array
    missing: list[int]


@functools.cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name=__name__, package="bulk", syntax="proto3")
    notation.describe(file, notation.declarations(_SCHEMA))
    built = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {n: message_factory.GetMessageClass(m) for n, m in built.message_types_by_name.items()}


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2, len(content)]) + content


def _parse(kind: str, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return _classes()[kind].FromString(data)
    except DecodeError:
        return None


def _chunks(number: int, data: bytes) -> Any:
    """The strings in field 1 of field `number`, or None if the data holds anything else."""
    from google.protobuf.unknown_fields import UnknownFieldSet

    message = _parse(f"Field{number}", data)
    if message is None or len(UnknownFieldSet(message)) or len(UnknownFieldSet(message.inner)):
        return None
    return message.inner.chunks


def _lengths(items: Sequence[bytes]) -> Array:
    return np.fromiter(map(len, items), np.int64, len(items))


def _floats(chunks: list[bytes]) -> tuple[Array, Array] | None:
    counts, rest = np.divmod(_lengths(chunks), 4)
    return None if rest.any() else (np.frombuffer(b"".join(chunks), "<f4"), counts)


def _varints(chunks: list[bytes]) -> tuple[Array, Array] | None:
    data, lengths = np.frombuffer(b"".join(chunks), np.uint8), _lengths(chunks)
    if not lengths.all():
        return None
    chunk_ends, ends = lengths.cumsum() - 1, np.flatnonzero(data < 0x80)
    widths = _steps(ends)
    if (data[chunk_ends] >= 0x80).any() or widths.max(initial=0) > _LONGEST_VARINT:
        return None
    # From each number's last byte, which holds its highest bits, back to its first.
    values = data[ends].astype(np.int64)
    for back in range(1, widths.max(initial=0)):
        longer = values << 7 | data.take(ends - back, mode="clip") & 0x7F
        values = np.where(widths > back, longer, values)
    return values, _steps(ends.searchsorted(chunk_ends))


def _steps(positions: Array) -> Array:
    """How far each position is from the one before, counting from -1."""
    steps = positions + 1
    steps[1:] -= positions[:-1] + 1
    return steps


def _gather(features: list[bytes], dtype: DType) -> Gathered | None:
    marker = _field(_FIELDS[dtype], _field(1, _MARKER))
    found = _chunks(_FIELDS[dtype], marker.join([*features, b""]))
    if found is None:
        return None
    items = found[:]
    if len(items) == 2 * len(features) and items[1::2].count(_MARKER) == len(features):
        chunks, counts = items[::2], np.ones(len(features), np.int64)
    else:
        is_chunk = list(map(_MARKER.__ne__, items))
        chunks = list(itertools.compress(items, is_chunk))
        counts = _steps(np.flatnonzero(np.logical_not(is_chunk))) - 1
    if len(counts) != len(features):
        return None
    missing = [] if all(features) else [row for row, each in enumerate(features) if not each]
    if dtype is dtypes.string:
        return Gathered(np.fromiter(chunks, object, len(chunks)), counts, missing)
    numbers = (_floats if dtype is dtypes.float32 else _varints)(chunks)
    if numbers is None or counts.max() > 1:
        return None
    counts[counts > 0] = numbers[1]
    return Gathered(numbers[0], counts, missing)


def read_columns(
    records: list[bytes], wanted: Sequence[tuple[str, DType]]
) -> list[Gathered] | None:
    marker = _field(1, _field(1, _field(1, _MARKER) + _field(2, _MARKER)))
    data = marker.join([*records, b""])
    entries = _chunks(1, data)
    if entries is None or (message := _parse("Examples", data)) is None:
        return None
    pairs = message.features.pairs
    if not len(entries) == len(pairs.keys) == len(pairs.values):
        return None
    # The last row of the table takes the markers and the keys that are not wanted.
    codes = {key.encode(): code for code, (key, _) in enumerate(wanted)} | {_MARKER: -2}
    found = np.fromiter(map(codes.get, pairs.keys[:], itertools.repeat(-1)), np.intp, len(entries))
    values, is_marker = np.fromiter(pairs.values[:], object, len(entries)), found == -2
    if values[is_marker].tolist() != [_MARKER] * len(records):
        return None
    table = np.full((len(wanted) + 1, len(records)), b"", object)
    table[np.maximum(found, -1), is_marker.cumsum() - is_marker] = values  # A later entry wins.
    columns = [_gather(table[codes[key.encode()]].tolist(), dtype) for key, dtype in wanted]
    return None if any(each is None for each in columns) else list(filter(None, columns))
