"""Lookup tables. They are made at once, even while tracing, and functions capture their handles."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.lookup.initializers import TableInitializerBase, value_now
from tensorbrook._src.ops.building import cast
from tensorbrook._src.state.resource import TrackableResource
from tensorbrook._src.state.trackable import Trackable


def _on_values(function: Callable[[Any], Tensor], keys: Any) -> Any:
    """Applies a function of dense tensors to keys that may be sparse or ragged."""
    if isinstance(keys, SparseTensor):
        return keys.with_values(function(keys.values))
    if isinstance(keys, CompositeTensor) and hasattr(keys, "with_flat_values"):
        return keys.with_flat_values(function(keys.flat_values))  # type: ignore[attr-defined]
    return function(keys)


def _of_dtype(value: Any, dtype: DType, what: str) -> Tensor:
    if is_tensor_like(value) and (found := dtypes.as_dtype(value.dtype)) is not dtype:
        raise TypeError(f"The table's {what} are {dtype.name}, but these are {found.name}.")
    return convert(value, dtype)


class LookupInterface(Trackable):
    """A map from keys of one dtype to values of another."""

    def __init__(self, key_dtype: Any, value_dtype: Any, name: str | None) -> None:
        self._key_dtype = dtypes.as_dtype(key_dtype)
        self._value_dtype = dtypes.as_dtype(value_dtype)
        self._name = name

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype

    @property
    def name(self) -> str | None:
        return self._name

    def lookup(self, keys: Any) -> Any:
        raise NotImplementedError

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)


class _HashTable(LookupInterface, TrackableResource):
    """A table that is one resource."""

    def __init__(
        self, key_dtype: Any, value_dtype: Any, default_value: Any, name: str | None
    ) -> None:
        super().__init__(key_dtype, value_dtype, name)
        self._default_value = value_now(default_value, self._value_dtype)
        self._key_shape = TensorShape([])

    def _create(self, op: Op, *inputs: Tensor, **attrs: Any) -> None:
        types = {"key_dtype": self._key_dtype, "value_dtype": self._value_dtype}
        self._new_handle = functools.partial(op, *inputs, **types, **attrs)
        with context.scoped(handler=None, recorders=()):
            self._handle = self._create_resource()

    def _create_resource(self) -> Tensor:
        return self._new_handle()

    @property
    def resource_handle(self) -> Tensor:
        return self._handle

    def size(self, name: str | None = None) -> Tensor:
        """The number of keys."""
        return ops.LookupTableSizeV2(self._handle)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All keys, and their values."""
        keys, values = ops.LookupTableExportV2.many(
            self._handle, Tkeys=self._key_dtype, Tvalues=self._value_dtype
        )
        keys.set_shape(self._exported_shape(self._key_shape))
        values.set_shape(self._exported_shape(self._default_value.shape))
        return keys, values

    def _exported_shape(self, item_shape: TensorShape) -> TensorShape:
        return TensorShape([None]).concatenate(item_shape)

    def _as_keys(self, keys: Any) -> Tensor:
        return _of_dtype(keys, self._key_dtype, "keys")

    def _find(self, keys: Any, default: Any = None) -> Tensor:
        keys = self._as_keys(keys)
        default = self._default_value if default is None else default
        values = ops.LookupTableFindV2(self._handle, keys, convert(default, self._value_dtype))
        batch_shape = keys.shape[:-1] if len(self._key_shape) else keys.shape
        values.set_shape(batch_shape.concatenate(self._default_value.shape))
        return values

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, or the default. Keys may be dense, sparse or ragged."""
        return _on_values(self._find, keys)


class StaticHashTable(_HashTable):
    """A table that is filled once, by an initializer."""

    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: Any,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype, default_value, name)
        if self._default_value.shape.rank:
            raise ValueError(f"`default_value` must be a scalar, not {self._default_value.shape}.")
        self._initializer = initializer
        if isinstance(initializer, Trackable):
            self._track_trackable(initializer, "_initializer")
        self._create(ops.HashTableV2)
        with context.scoped(handler=None, recorders=()):
            self._initialize()

    def _initialize(self) -> None:
        self._initializer.initialize(self)

    @property
    def default_value(self) -> Tensor:
        return self._default_value


class StaticVocabularyTable(LookupInterface):
    """Maps keys to ids, and hashes unknown keys into the `num_oov_buckets` ids that follow."""

    _table_class = StaticHashTable

    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"`num_oov_buckets` must be positive, but is {num_oov_buckets}.")
        stored_dtype = dtypes.string if initializer is None else initializer.key_dtype
        super().__init__(lookup_key_dtype or stored_dtype, dtypes.int64, name)
        if not (self.key_dtype.is_integer or self.key_dtype is dtypes.string):
            raise TypeError(f"Keys must be integers or strings, not {self.key_dtype.name}.")
        self._bucket_count = num_oov_buckets
        self._table = None
        if initializer is None:
            return
        wanted = dtypes.int64 if self.key_dtype.is_integer else dtypes.string
        if (stored_dtype, initializer.value_dtype) != (wanted, dtypes.int64):
            raise TypeError(
                f"The initializer must map {wanted.name} to int64, but maps {stored_dtype.name} "
                f"to {initializer.value_dtype.name}."
            )
        self._table = self._table_class(initializer, default_value=-1)
        self._track_trackable(initializer, "_initializer")
        self._track_trackable(self._table, "_table")

    @property
    def resource_handle(self) -> Tensor | None:
        return None if self._table is None else self._table.resource_handle

    def _vocabulary_size(self) -> Tensor:
        return convert(0, dtypes.int64) if self._table is None else self._table.size()

    def size(self, name: str | None = None) -> Tensor:
        """The number of keys and of buckets."""
        return self._vocabulary_size() + self._bucket_count

    def _find(self, keys: Any) -> Tensor:
        keys = _of_dtype(keys, self.key_dtype, "keys")
        texts = ops.AsString(keys) if self.key_dtype.is_integer else keys
        buckets = ops.StringToHashBucketFast(texts, num_buckets=self._bucket_count)
        if self._table is None:
            return buckets
        ids = self._table.lookup(cast(keys, self._table.key_dtype))
        return ops.SelectV2(ops.Equal(ids, -1), buckets + self._vocabulary_size(), ids)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key. Keys may be dense, sparse or ragged."""
        return _on_values(self._find, keys)


class _ChangeableTable(_HashTable):
    _is_checkpointed: bool

    @api
    def insert(self, keys: Any, values: Any, name: str | None = None) -> None:
        """Sets the values of keys, whether or not they have one."""
        values = _of_dtype(values, self._value_dtype, "values")
        ops.LookupTableInsertV2.many(self._handle, self._as_keys(keys), values)

    @api
    def remove(self, keys: Any, name: str | None = None) -> None:
        """Removes those of the keys that are in the table."""
        ops.LookupTableRemoveV2.many(self._handle, self._as_keys(keys))

    def _serialize_to_tensors(self) -> dict[str, Any]:
        if not self._is_checkpointed:
            return {}
        return dict(zip(("-keys", "-values"), self.export(), strict=True))

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        if self._is_checkpointed:
            keys, values = restored_tensors["-keys"], restored_tensors["-values"]
            ops.LookupTableImportV2.many(self._handle, keys, values)


class MutableHashTable(_ChangeableTable):
    """A table that can be changed. Its values are scalars or vectors, as `default_value` is."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, name)
        self._is_checkpointed = checkpoint
        if self._default_value.shape.rank:
            self._create(ops.MutableHashTableOfTensorsV2, value_shape=self._default_value.shape)
        else:
            self._create(ops.MutableHashTableV2)

    def lookup(  # type: ignore[override]
        self, keys: Any, dynamic_default_values: Any = None, name: str | None = None
    ) -> Any:
        """The value of each key or else a default, which may be given anew, even for each key."""
        return _on_values(lambda dense: self._find(dense, dynamic_default_values), keys)


class DenseHashTable(_ChangeableTable):
    """A changeable table whose keys may be vectors. It sets two keys aside, which it refuses."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, name)
        self._is_checkpointed = checkpoint
        reserved = [value_now(key, self._key_dtype) for key in (empty_key, deleted_key)]
        self._key_shape = reserved[0].shape
        self._create(
            ops.MutableDenseHashTableV2,
            *reserved,
            value_shape=self._default_value.shape,
            initial_num_buckets=initial_num_buckets,
        )

    def _exported_shape(self, item_shape: TensorShape) -> TensorShape:
        """One row for each bucket, used or not."""
        return TensorShape([None, item_shape.num_elements()])

    insert_or_assign = _ChangeableTable.insert
    erase = _ChangeableTable.remove
