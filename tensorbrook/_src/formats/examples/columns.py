"""One feature across a batch of parsed records, and its dense, sparse and ragged forms."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import require_memory
from tensorbrook._src.core.shapes import format_shape

_LISTS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}
# From this mean length on, it pays to convert each list of numbers to an array of its own.
_LONG_LIST = 32


class Records(NamedTuple):
    """Parsed messages, with what errors call them."""

    messages: Sequence[Any]
    names: Sequence[bytes]

    def describe(self, index: int) -> str:
        return f"example {self.names[index]!r}" if len(self.names) else f"example {index}"


def parse_records(kind: Any, serialized: Array, names: Array) -> Records:
    from google.protobuf.message import DecodeError

    if names.size not in (0, serialized.size):
        raise ValueError(f"There are {serialized.size} examples, but {names.size} names")
    messages: list[Any] = []
    records = Records(messages, names.ravel().tolist())
    try:
        messages.extend(map(kind.FromString, serialized.ravel().tolist()))
    except (DecodeError, UnicodeDecodeError):
        index = len(messages)
        raise ValueError(
            f"Could not parse {records.describe(index)} as a tf.train.{kind.DESCRIPTOR.name}: "
            f"it starts with {serialized.flat[index][:40]!r}"
        ) from None
    return records


def _starts(counts: Array) -> Array:
    splits = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=splits[1:])
    return splits


def _places(counts: Array) -> tuple[Array, Array]:
    """For each item of rows with these lengths, its row and its position there."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - _starts(counts)[rows]


def _padded(items: Array, counts: Array, padding: Any, dtype: DType) -> Array:
    """Rows with these numbers of items, made as long as the longest."""
    shape = (len(counts), int(counts.max(initial=0)), *items.shape[1:])
    require_memory(Fact(shape, dtype))
    dense = np.full(shape, padding, items.dtype)
    dense[np.arange(shape[1]) < counts[:, None]] = items
    return dense


class Column:
    """The values of a feature, and how many of them each of its Feature messages holds."""

    def __init__(self, key: str, dtype: DType, features: list[Any], records: Records) -> None:
        self.key, self.dtype, self._features, self._records = key, dtype, features, records
        values_of = operator.attrgetter(f"{_LISTS[dtype]}.value")
        rows = list(map(values_of, features))
        self.counts = np.fromiter(map(len, rows), np.int64, len(rows))
        total = int(self.counts.sum())
        if dtype is not dtypes.string and total > _LONG_LIST * len(rows):
            self.values = np.concatenate([np.asarray(row, dtype.numpy) for row in rows])
        else:
            # Slicing copies a list in one call, where iterating would end in an exception.
            items = itertools.chain.from_iterable([row[:] for row in rows])
            self.values = np.fromiter(items, dtype.numpy, total)
        # A list of another kind reads as empty, so only empty rows need a closer look.
        empty = [] if self.counts.all() else np.flatnonzero(self.counts == 0).tolist()
        self.missing = [row for row in empty if not self._has_list(row)]

    @classmethod
    def read(cls, maps: list[Any], key: str, dtype: DType, records: Records) -> Column:
        """The column of one key, from each record's map of features."""
        # Asking a map for a key that it lacks adds an empty Feature, which is quicker than `get`.
        return cls(key, dtype, list(map(operator.itemgetter(key), maps)), records)

    def _describe(self, row: int) -> str:
        return f"Feature {self.key!r} of {self._records.describe(row)}"

    def _has_list(self, row: int) -> bool:
        kind = self._features[row].WhichOneof("kind")
        if kind not in (None, _LISTS[self.dtype]):
            raise ValueError(
                f"Data types don't match: {self._describe(row)} is a {kind}, but "
                f"{self.dtype.name} is asked for"
            )
        return kind is not None

    def _refuse(self, is_wrong: Array, wanted: str) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise ValueError(f"{self._describe(row)} has {self.counts[row]} values, but {wanted}")

    def dense(self, shape: tuple[int, ...], default: Array) -> Array:
        size, row_count = math.prod(shape), len(self.counts)
        is_wrong = self.counts != size
        if self.missing and not default.size:
            raise ValueError(
                f"{self._describe(self.missing[0])} is required but could not be found. "
                "Give it a default_value if it may be missing"
            )
        if self.missing:
            is_wrong[self.missing] = False
        self._refuse(is_wrong, f"its shape {format_shape(shape)} takes {size}")
        if not self.missing:
            return self.values.reshape(row_count, *shape)
        dense = np.broadcast_to(default.reshape(shape), (row_count, *shape)).copy()
        dense[self.counts > 0] = self.values.reshape(-1, *shape)
        return dense

    def padded(self, inner_shape: tuple[int, ...], padding: Array) -> Array:
        size = math.prod(inner_shape)
        self._refuse(self.counts % size != 0, f"they must come in groups of {size}")
        items = self.values.reshape(-1, *inner_shape)
        return _padded(items, self.counts // size, padding.reshape(()), self.dtype)

    def sparse(self) -> list[Array]:
        dense_shape = np.array([len(self.counts), self.counts.max(initial=0)], np.int64)
        return [np.stack(_places(self.counts), 1, dtype=np.int64), self.values, dense_shape]

    def ragged(self, splits_dtype: DType) -> list[Array]:
        return [self.values, _starts(self.counts).astype(splits_dtype.numpy, copy=False)]


class SequenceColumn(Column):
    """A feature list: its rows are the steps of all records, one record after another."""

    def __init__(self, key: str, dtype: DType, records: Records) -> None:
        lists = [message.feature_lists.feature_list.get(key) for message in records.messages]
        self._absent = [index for index, found in enumerate(lists) if found is None]
        steps = [() if found is None else found.feature[:] for found in lists]
        self.lengths = np.fromiter(map(len, steps), np.int64, len(steps))
        super().__init__(key, dtype, list(itertools.chain.from_iterable(steps)), records)

    def _describe(self, row: int) -> str:
        record, step = (int(along[row]) for along in _places(self.lengths))
        return f"Step {step} of feature list {self.key!r} of {self._records.describe(record)}"

    def dense_steps(self, shape: tuple[int, ...], may_be_absent: bool) -> list[Array]:
        if self._absent and not may_be_absent:
            raise ValueError(
                f"Feature list {self.key!r} of {self._records.describe(self._absent[0])} is "
                "required but could not be found. Set allow_missing if it may be missing"
            )
        size = math.prod(shape)
        self._refuse(self.counts != size, f"its shape {format_shape(shape)} takes {size}")
        steps = self.values.reshape(len(self.counts), *shape)
        padding = b"" if self.dtype is dtypes.string else 0
        return [_padded(steps, self.lengths, padding, self.dtype), self.lengths]

    def sparse(self) -> list[Array]:
        (records, steps), (rows, positions) = _places(self.lengths), _places(self.counts)
        indices = np.stack([records[rows], steps[rows], positions], 1, dtype=np.int64)
        extents = [len(self.lengths), self.lengths.max(initial=0), self.counts.max(initial=0)]
        return [indices, self.values, np.array(extents, np.int64)]

    def ragged(self, splits_dtype: DType) -> list[Array]:
        values, inner_splits = super().ragged(splits_dtype)
        return [values, _starts(self.lengths).astype(splits_dtype.numpy), inner_splits]
