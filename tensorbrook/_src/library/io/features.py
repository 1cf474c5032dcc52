"""How a program describes the features that it wants from a record."""

from __future__ import annotations

import collections
from typing import Any, NamedTuple, Self

from tensorbrook._src.core import dtypes


class FixedLenFeature(NamedTuple):
    """A feature with as many values as `shape` holds. Without a default it is required."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """A feature with any number of steps of one shape, padded to the longest in a batch."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature with any number of values, which gives a sparse tensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A sparse tensor of shape `size`, whose indices and values are features of their own."""

    index_key: Any
    value_key: Any
    dtype: Any
    size: Any
    already_sorted: bool = False


class RowSplits(NamedTuple):
    key: str


class RowLengths(NamedTuple):
    key: str


class RowStarts(NamedTuple):
    key: str


class RowLimits(NamedTuple):
    key: str


class ValueRowIds(NamedTuple):
    key: str


class UniformRowLength(NamedTuple):
    length: int


_PARTITIONS = RowSplits, RowLengths, RowStarts, RowLimits, ValueRowIds, UniformRowLength
_RaggedFields = collections.namedtuple(
    "_RaggedFields", ["dtype", "value_key", "partitions", "row_splits_dtype", "validate"]
)


class RaggedFeature(_RaggedFields):
    """A ragged tensor, whose values and partitions (outermost first) are features."""

    RowSplits = RowSplits
    RowLengths = RowLengths
    RowStarts = RowStarts
    RowLimits = RowLimits
    ValueRowIds = ValueRowIds
    UniformRowLength = UniformRowLength

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Any = (),
        row_splits_dtype: Any = dtypes.int32,
        validate: bool = False,
    ) -> Self:
        dtype, row_splits_dtype = dtypes.as_dtype(dtype), dtypes.as_dtype(row_splits_dtype)
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"`value_key` must be a non-empty string, not {value_key!r}.")
        if dtype not in (dtypes.int64, dtypes.float32, dtypes.string):
            raise ValueError(f"`dtype` must be int64, float32 or string, not {dtype.name}.")
        if row_splits_dtype not in (dtypes.int32, dtypes.int64):
            raise ValueError(f"`row_splits_dtype` is {row_splits_dtype.name}, not int32 or int64.")
        if not isinstance(partitions, list | tuple) or not all(
            isinstance(partition, _PARTITIONS) for partition in partitions
        ):
            kinds = ", ".join(kind.__name__ for kind in _PARTITIONS)
            raise TypeError(f"`partitions` must be a list of {kinds}, not {partitions!r}.")
        if not isinstance(validate, bool):
            raise TypeError(f"`validate` must be a bool, not {validate!r}.")
        return super().__new__(cls, dtype, value_key, partitions, row_splits_dtype, validate)
