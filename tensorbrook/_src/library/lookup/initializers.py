"""What a static table is filled from."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.ops import tables
from tensorbrook._src.state.asset import Asset
from tensorbrook._src.state.trackable import Trackable


def value_now(value: Any, dtype: Any = None) -> Tensor:
    """An eager tensor, even while tracing: a table is made once, outside any function."""
    with context.scoped(handler=None, recorders=()):
        tensor = convert(value, None if dtype is None else dtypes.as_dtype(dtype))
    return evaluate_now(tensor)


class TableInitializerBase(Trackable):
    """Fills a table whose keys and values have its dtypes."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self._key_dtype = dtypes.as_dtype(key_dtype)
        self._value_dtype = dtypes.as_dtype(value_dtype)

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    def initialize(self, table: Any) -> None:
        raise NotImplementedError

    def _handle_of(self, table: Any) -> Any:
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            raise TypeError(
                f"The table maps {table.key_dtype.name} to {table.value_dtype.name}, but its "
                f"initializer maps {self.key_dtype.name} to {self.value_dtype.name}."
            )
        return table.resource_handle


class KeyValueTensorInitializer(TableInitializerBase):
    """Fills a table from a tensor of keys and one of values."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        self._keys = value_now(keys, key_dtype)
        self._values = value_now(values, value_dtype)
        super().__init__(self._keys.dtype, self._values.dtype)

    def initialize(self, table: Any) -> None:
        ops.LookupTableImportV2.many(self._handle_of(table), self._keys, self._values)


class TextFileIndex:
    """What a key or value can be, besides a column: the whole line, or its number from 0."""

    WHOLE_LINE = tables.WHOLE_LINE
    LINE_NUMBER = tables.LINE_NUMBER


def _check_column(side: str, index: int, dtype: DType) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"`{side}_index` is {index}, which is no column and no TextFileIndex.")
    if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
        raise ValueError(f"Line numbers are int64, but `{side}_dtype` is {dtype.name}.")
    if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype is dtypes.string):
        raise ValueError(
            f"Whole lines are strings or integers, but `{side}_dtype` is {dtype.name}."
        )


def _as_asset(filename: Any) -> Asset:
    return filename if isinstance(filename, Asset) else Asset(filename)


class TextFileInitializer(TableInitializerBase):
    """Fills a table with one entry for each line of a file."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        if not is_tensor_like(filename) and not filename:
            raise ValueError("`filename` must not be empty.")
        _check_column("key", key_index, self.key_dtype)
        _check_column("value", value_index, self.value_dtype)
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"`vocab_size` must be positive, but is {vocab_size}.")
        self._filename = self._track_trackable(_as_asset(filename), "_filename")
        self._attrs = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def initialize(self, table: Any) -> None:
        ops.InitializeTableFromTextFileV2.many(
            self._handle_of(table), self._filename.asset_path, **self._attrs
        )
