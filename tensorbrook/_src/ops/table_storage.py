"""What the handle of a lookup table holds."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Opaque
from tensorbrook._src.core.shapes import format_shape
from tensorbrook._src.ops.arrays import zeros
from tensorbrook._src.ops.string_hashes import MASK, murmur64


def _bucket_hash(key: Any) -> int:
    """The hash by which TensorFlow's dense tables place a key."""
    parts = key if isinstance(key, tuple) else (key,)
    hashes = [murmur64(part) if isinstance(part, bytes) else part & MASK for part in parts]
    if len(hashes) == 1:
        return hashes[0]
    return functools.reduce(
        lambda a, b: (a ^ (b + 0x9E3779B97F4A7800 + (a << 10) + (a >> 4))) & MASK, hashes, 0
    )


class Table(Opaque):
    """A hash table from keys to values, which may both be arrays of a fixed shape.

    A static table is filled once. `reserved` keys are those that a dense table may not hold.
    """

    def __init__(
        self,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: tuple[int, ...] = (),
        *,
        is_static: bool = False,
        reserved: Sequence[Array] = (),
    ) -> None:
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype
        self._key_shape = reserved[0].shape if reserved else ()
        self._value_shape = value_shape
        self._is_static = is_static
        self._is_filled = False
        self._reserved = {key for array in reserved for key in self._hashable(array)}
        self._empty_key = reserved[0] if reserved else None
        self._lock = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        # Each key's row in `_values`, and the rows that no key has.
        self._rows: dict[Any, int] = {}
        self._free_rows: list[int] = []
        self._values = np.empty((0, *self._value_shape), self.value_dtype.numpy)

    def __len__(self) -> int:
        return len(self._rows)

    def check_dtypes(self, key_dtype: DType, value_dtype: DType | None = None) -> None:
        if key_dtype is not self.key_dtype or value_dtype not in (None, self.value_dtype):
            raise TypeError(
                f"The table maps {self.key_dtype.name} to {self.value_dtype.name}, not "
                f"{key_dtype.name} to {(value_dtype or self.value_dtype).name}"
            )

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        batch_rank = keys.ndim - len(self._key_shape)
        if batch_rank < 0 or keys.shape[batch_rank:] != self._key_shape:
            raise ValueError(
                f"Keys of shape {format_shape(keys.shape)} do not end in the table's key shape, "
                f"{format_shape(self._key_shape)}"
            )
        return keys.shape[:batch_rank]

    def _hashable(self, keys: Array) -> list[Any]:
        self._batch_shape(keys)
        items: list[Any] = keys.reshape(-1, *self._key_shape).tolist()
        return list(map(tuple, items)) if self._key_shape else items

    def _usable(self, keys: Array) -> list[Any]:
        items = self._hashable(keys)
        if self._reserved and not self._reserved.isdisjoint(items):
            raise ValueError("The table's empty_key and deleted_key cannot be used as keys")
        return items

    def _as_rows(self, keys: Array, values: Array) -> Array:
        wanted = self._batch_shape(keys) + self._value_shape
        if values.shape != wanted:
            raise ValueError(
                f"The keys call for values of shape {format_shape(wanted)}, "
                f"not {format_shape(values.shape)}"
            )
        return values.reshape(-1, *self._value_shape)

    def _find_rows(self, keys: list[Any]) -> Array:
        return np.fromiter(map(self._rows.get, keys, itertools.repeat(-1)), np.int64, len(keys))

    def _require_filled(self) -> None:
        if self._is_static and not self._is_filled:
            raise errors.FailedPreconditionError(None, None, "The table is not initialized")

    def _require_mutable(self) -> None:
        if self._is_static:
            raise errors.unimplemented("A static table cannot be changed")

    def find(self, keys: Array, default: Array) -> Array:
        self._require_filled()
        shape = self._batch_shape(keys) + self._value_shape
        if default.shape not in (self._value_shape, shape):
            raise ValueError(
                f"The default must have shape {format_shape(self._value_shape)} or "
                f"{format_shape(shape)}, not {format_shape(default.shape)}"
            )
        result = np.full(shape, default, default.dtype).reshape(-1, *self._value_shape)
        with self._lock:
            rows = self._find_rows(self._usable(keys))
            found = (rows >= 0).nonzero()[0]
            result[found] = self._values[rows[found]]
        return result.reshape(shape)

    def _store(self, keys: list[Any], values: Array) -> Array:
        """Sets the keys' values, and returns their rows."""
        new = list(dict.fromkeys(itertools.filterfalse(self._rows.__contains__, keys)))
        capacity, lacking = len(self._values), len(new) - len(self._free_rows)
        if lacking > 0:
            extra = np.empty((max(lacking, capacity), *self._value_shape), self._values.dtype)
            self._values = np.concatenate([self._values, extra])
            self._free_rows += range(capacity, len(self._values))
        remaining = len(self._free_rows) - len(new)
        self._rows.update(zip(new, self._free_rows[remaining:], strict=True))
        del self._free_rows[remaining:]
        rows = self._find_rows(keys)
        self._values[rows] = values
        return rows

    def insert(self, keys: Array, values: Array) -> None:
        self._require_mutable()
        with self._lock:
            self._store(self._usable(keys), self._as_rows(keys, values))

    def remove(self, keys: Array) -> None:
        self._require_mutable()
        with self._lock:
            present = filter(self._rows.__contains__, self._usable(keys))
            self._free_rows += map(self._rows.pop, present)

    def load(self, keys: Array, values: Array) -> None:
        """Replaces the contents. A static table that has been filled stays as it is."""
        if self._empty_key is not None and keys.ndim == values.ndim == 2:  # Exported buckets.
            keys = keys.reshape(len(keys), *self._key_shape)
            values = values.reshape(len(values), *self._value_shape)
        items, values = self._hashable(keys), self._as_rows(keys, values)
        with self._lock:
            if self._is_static and self._is_filled:
                if len(set(items)) != len(self):
                    message = "The table was already initialized with different data"
                    raise errors.FailedPreconditionError(None, None, message)
                return
            self._clear()
            stored = self._store(items, values)
            if self._is_static:
                self._refuse_conflicts(items, values, self._values[stored])
            # TensorFlow's dense tables export their unused buckets too.
            self._free_rows += [self._rows.pop(key) for key in self._reserved if key in self._rows]
            self._is_filled = True

    def _refuse_conflicts(self, keys: list[Any], given: Array, kept: Array) -> None:
        conflicts = np.flatnonzero((given != kept) & (given == given))
        if conflicts.size:
            self._clear()
            at = conflicts[0]
            message = f"The key {keys[at]!r} is given two values, {given[at]} and {kept[at]}"
            raise errors.FailedPreconditionError(None, None, message)

    def export(self) -> list[Array]:
        self._require_filled()
        with self._lock:
            keys = np.array(list(self._rows), self.key_dtype.numpy).reshape(-1, *self._key_shape)
            values = self._values[list(self._rows.values())]
        return [keys, values] if self._empty_key is None else self._as_buckets(keys, values)

    def _as_buckets(self, keys: Array, values: Array) -> list[Array]:
        """Entries laid out by quadratic probing: TensorFlow imports such arrays as they are."""
        count = max(4, 1 << (2 * len(keys)).bit_length())
        taken: dict[int, None] = {}
        for key in self._hashable(keys):
            probes = itertools.accumulate(itertools.count(1), initial=_bucket_hash(key))
            taken[next(probe % count for probe in probes if probe % count not in taken)] = None
        key_size, value_size = math.prod(self._key_shape), math.prod(self._value_shape)
        key_buckets = np.full((count, key_size), self._empty_key, keys.dtype)
        value_buckets = zeros((count, value_size), values.dtype)
        key_buckets[list(taken)] = keys.reshape(-1, key_size)
        value_buckets[list(taken)] = values.reshape(-1, value_size)
        return [key_buckets, value_buckets]
