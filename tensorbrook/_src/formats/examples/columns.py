"""One feature across a batch of parsed records, and its dense, sparse and ragged forms."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import require_memory
from tensorbrook._src.core.shapes import format_shape
from tensorbrook._src.formats.examples import bulk
from tensorbrook._src.formats.examples.bulk import Gathered
from tensorbrook._src.formats.protos.messages import pb

_LISTS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}
# From this mean length on, it pays to convert each list of numbers to an array of its own.
_LONG_LIST = 32


class Records:
    """Serialized messages of one class, which are parsed only if that proves necessary."""

    def __init__(self, kind: Any, serialized: Array, names: Array) -> None:
        if names.size not in (0, serialized.size):
            raise ValueError(f"There are {serialized.size} examples, but {names.size} names")
        self._kind, self._names = kind, names
        self.serialized: list[bytes] = serialized.ravel().tolist()

    def describe(self, index: int) -> str:
        return f"example {self._names.flat[index]!r}" if self._names.size else f"example {index}"

    @functools.cached_property
    def messages(self) -> list[Any]:
        from google.protobuf.message import DecodeError

        messages: list[Any] = []
        try:
            messages.extend(map(self._kind.FromString, self.serialized))
        except (DecodeError, UnicodeDecodeError):
            index, name = len(messages), self._kind.DESCRIPTOR.name
            raise ValueError(
                f"Could not parse {self.describe(index)} as a tf.train.{name}: it starts with "
                f"{self.serialized[index][:40]!r}"
            ) from None
        return messages

    def columns(self, wanted: Sequence[tuple[str, DType]]) -> list[Column]:
        """The features of Example records, or of the contexts of SequenceExample records."""
        is_example = self._kind is pb.Example
        gathered = bulk.read_columns(self.serialized, wanted) if is_example else None
        if gathered is not None:
            return [Column(*pair, self, own) for pair, own in zip(wanted, gathered, strict=True)]
        maps = [(each.features if is_example else each.context).feature for each in self.messages]
        # Asking a map for a key that it lacks adds an empty Feature, which is quicker than `get`.
        return [Column(key, dtype, self, [each[key] for each in maps]) for key, dtype in wanted]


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

    def __init__(
        self, key: str, dtype: DType, records: Records, features: Gathered | list[Any]
    ) -> None:
        self.key, self.dtype, self._records = key, dtype, records
        gathered = features if isinstance(features, Gathered) else self._gather(features)
        self.values, self.counts, self.missing = gathered

    def _gather(self, features: list[Any]) -> Gathered:
        rows = list(map(operator.attrgetter(f"{_LISTS[self.dtype]}.value"), features))
        counts = list(map(len, rows))
        total, item_type = sum(counts), self.dtype.numpy
        if self.dtype is not dtypes.string and total > _LONG_LIST * len(rows):
            values = np.concatenate([np.asarray(row, item_type) for row in rows])
        else:
            # Slicing copies a list in one call, where iterating would end in an exception.
            items = itertools.chain.from_iterable([row[:] for row in rows])
            values = np.fromiter(items, item_type, total)
        # A list of another kind reads as empty, so only empty rows need a closer look.
        empty = [row for row, count in enumerate(counts) if not count]
        missing = [row for row in empty if not self._has_list(features[row], row)]
        return Gathered(values, np.array(counts, np.int64), missing)

    def _describe(self, row: int) -> str:
        return f"Feature {self.key!r} of {self._records.describe(row)}"

    def _has_list(self, feature: Any, row: int) -> bool:
        kind = feature.WhichOneof("kind")
        if kind not in (None, _LISTS[self.dtype]):
            raise ValueError(
                f"Data types don't match: {self._describe(row)} is a {kind}, but "
                f"{self.dtype.name} is asked for"
            )
        return kind is not None

    def _refuse(self, is_wrong: Array, wanted: str) -> None:
        if np.count_nonzero(is_wrong):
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

    def rows(self, inner_shape: tuple[int, ...] = ()) -> list[Array]:
        bounds = itertools.pairwise(_starts(self.counts).tolist())
        return [self.values[start:stop].reshape(-1, *inner_shape) for start, stop in bounds]

    def each_sparse(self) -> list[Any]:
        places = np.arange(self.counts.max(initial=0), dtype=np.int64)[:, None]
        indices = [places[:count] for count in self.counts.tolist()]
        return [indices, self.rows(), self.counts[:, None]]

    def each_ragged(self, splits_dtype: DType) -> list[Any]:
        return [self.rows(), np.outer(self.counts, [0, 1]).astype(splits_dtype.numpy)]


class SequenceColumn(Column):
    """A feature list: its rows are the steps of all records, one record after another."""

    def __init__(self, key: str, dtype: DType, records: Records) -> None:
        lists = [message.feature_lists.feature_list.get(key) for message in records.messages]
        self._absent = [index for index, found in enumerate(lists) if found is None]
        steps = [() if found is None else found.feature[:] for found in lists]
        self.lengths = np.fromiter(map(len, steps), np.int64, len(steps))
        super().__init__(key, dtype, records, list(itertools.chain.from_iterable(steps)))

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
