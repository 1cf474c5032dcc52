"""Columns that turn strings and integers into ids."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from tensorbrook._src.compat.v1 import lookup
from tensorbrook._src.compat.v1.feature_columns.base import (
    CategoricalColumn,
    Features,
    IdWeightPair,
    make_parse_example_spec,
    without_padding,
)
from tensorbrook._src.compat.v1.graph_building import holding_graph
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats import filesystems
from tensorbrook._src.library.io.features import VarLenFeature
from tensorbrook._src.library.lookup import initializers
from tensorbrook._src.library.sparse.crosses import cross_hashed
from tensorbrook._src.ops.building import cast

_eager_tables: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _require_positive(**counts: Any) -> None:
    for name, count in counts.items():
        if count is None or count < 1:
            raise ValueError(f"`{name}` must be at least 1, but is {count}.")


@dataclasses.dataclass(frozen=True)
class _OfOneFeature(CategoricalColumn):
    key: str
    dtype: DType

    def __post_init__(self) -> None:
        if self.dtype is not dtypes.string and not self.dtype.is_integer:
            raise ValueError(f"{self.key!r} must hold strings or integers, not {self.dtype.name}.")

    @property
    def name(self) -> str:
        return self.key

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: VarLenFeature(self.dtype)}

    def _ids(self, items: Tensor) -> Tensor:
        raise NotImplementedError

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        items = without_padding(transformation_cache.get(self.key, state_manager))
        if items.dtype.is_integer != self.dtype.is_integer or items.dtype.is_floating:
            raise ValueError(f"{self.key!r} is {items.dtype.name}, not {self.dtype.name}.")
        values = cast(items.values, dtypes.int64) if items.dtype.is_integer else items.values
        return items.with_values(self._ids(values))


@dataclasses.dataclass(frozen=True)
class HashedCategoricalColumn(_OfOneFeature):
    hash_bucket_size: int

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _ids(self, items: Tensor) -> Tensor:
        texts = ops.AsString(items) if items.dtype.is_integer else items
        return ops.StringToHashBucketFast(texts, num_buckets=self.hash_bucket_size)


@dataclasses.dataclass(frozen=True)
class IdentityCategoricalColumn(_OfOneFeature):
    number_buckets: int
    default_value: int | None

    @property
    def num_buckets(self) -> int:
        return self.number_buckets

    def _ids(self, items: Tensor) -> Tensor:
        if self.default_value is None:
            return items
        return ops.SelectV2((items < 0) | (items >= self.num_buckets), self.default_value, items)


@dataclasses.dataclass(frozen=True)
class _WithVocabulary(_OfOneFeature):
    default_value: int
    num_oov_buckets: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_oov_buckets < 0 or (self.num_oov_buckets and self.default_value != -1):
            raise ValueError("Give either a `default_value` or a positive `num_oov_buckets`.")

    def _initializer(self, key_dtype: DType) -> Any:
        raise NotImplementedError

    def _new_table(self, key_dtype: DType) -> Any:
        with context.scoped(handler=None, recorders=()):
            initializer = self._initializer(key_dtype)
        if self.num_oov_buckets:
            return lookup.StaticVocabularyTable(initializer, self.num_oov_buckets)
        return lookup.StaticHashTable(initializer, self.default_value)

    def _ids(self, items: Tensor) -> Tensor:
        if holding_graph() is not None:
            return convert(self._new_table(items.dtype).lookup(items))
        if self not in _eager_tables:
            _eager_tables[self] = self._new_table(items.dtype)
        return convert(_eager_tables[self].lookup(items))


@dataclasses.dataclass(frozen=True)
class VocabularyListCategoricalColumn(_WithVocabulary):
    vocabulary_list: tuple[Any, ...]

    @property
    def num_buckets(self) -> int:
        return len(self.vocabulary_list) + self.num_oov_buckets

    def _initializer(self, key_dtype: DType) -> Any:
        keys = list(self.vocabulary_list)
        return initializers.KeyValueTensorInitializer(keys, range(len(keys)), key_dtype, "int64")


@dataclasses.dataclass(frozen=True)
class VocabularyFileCategoricalColumn(_WithVocabulary):
    vocabulary_file: str
    vocabulary_size: int

    @property
    def num_buckets(self) -> int:
        return self.vocabulary_size + self.num_oov_buckets

    def _initializer(self, key_dtype: DType) -> Any:
        index = initializers.TextFileIndex
        columns = key_dtype, index.WHOLE_LINE, dtypes.int64, index.LINE_NUMBER
        return initializers.TextFileInitializer(
            self.vocabulary_file, *columns, self.vocabulary_size
        )


@dataclasses.dataclass(frozen=True)
class WeightedCategoricalColumn(CategoricalColumn):
    categorical_column: CategoricalColumn
    weight_feature_key: str
    dtype: DType

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        own = {self.weight_feature_key: VarLenFeature(self.dtype)}
        return self.categorical_column.parse_example_spec | own

    def get_sparse_tensors(
        self, transformation_cache: Features, state_manager: Any
    ) -> IdWeightPair:
        ids, _ = self.categorical_column.get_sparse_tensors(transformation_cache, state_manager)
        weights = transformation_cache.get(self.weight_feature_key, state_manager)
        is_dense = isinstance(weights, Tensor)
        values = ops.GatherNd(weights, ids.indices) if is_dense else weights.values
        return IdWeightPair(ids, ids.with_values(cast(values, dtypes.float32)))


@dataclasses.dataclass(frozen=True)
class CrossedColumn(CategoricalColumn):
    keys: tuple[Any, ...]
    hash_bucket_size: int
    hash_key: int | None

    def _leaves(self) -> Iterator[Any]:
        for key in self.keys:
            yield from key._leaves() if isinstance(key, CrossedColumn) else [key]

    @property
    def name(self) -> str:
        return "_X_".join(sorted(getattr(leaf, "name", leaf) for leaf in self._leaves()))

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        raw = {key: VarLenFeature(dtypes.string) for key in self.keys if isinstance(key, str)}
        return raw | make_parse_example_spec(key for key in self.keys if not isinstance(key, str))

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        inputs = [
            transformation_cache.get(leaf, state_manager)
            if isinstance(leaf, str)
            else leaf.get_sparse_tensors(transformation_cache, state_manager).id_tensor
            for leaf in self._leaves()
        ]
        return cross_hashed(inputs, self.hash_bucket_size, self.hash_key)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = dtypes.string
) -> HashedCategoricalColumn:
    """The hash of each item, modulo a size."""
    _require_positive(hash_bucket_size=hash_bucket_size)
    return HashedCategoricalColumn(key, dtypes.as_dtype(dtype), hash_bucket_size)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdentityCategoricalColumn:
    """Integers that are ids already. `default_value` replaces those out of range."""
    _require_positive(num_buckets=num_buckets)
    if default_value is not None and not 0 <= default_value < num_buckets:
        raise ValueError(f"`default_value` is {default_value}, and not below {num_buckets}.")
    return IdentityCategoricalColumn(key, dtypes.int64, num_buckets, default_value)


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Any,
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> VocabularyListCategoricalColumn:
    """Each item's place in a list. Others get `default_value`, or are hashed to further ids."""
    words = tuple(vocabulary_list)
    if not words or len(set(words)) < len(words):
        raise ValueError(f"The vocabulary of {key!r} must not be empty or repeat an item.")
    found = dtypes.string if isinstance(words[0], str | bytes) else dtypes.int64
    dtype = dtypes.as_dtype(dtype or found)
    return VocabularyListCategoricalColumn(key, dtype, default_value, num_oov_buckets, words)


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: Any,
    vocabulary_size: int | None = None,
    dtype: Any = dtypes.string,
    default_value: int | None = None,
    num_oov_buckets: int = 0,
    file_format: str | None = None,
) -> VocabularyFileCategoricalColumn:
    """Each item's line in a file. Others get `default_value`, or are hashed to further ids."""
    if file_format is not None:
        raise NotImplementedError("A vocabulary must be a text file: leave out `file_format`.")
    if vocabulary_size is None:
        vocabulary_size = len(filesystems.read_bytes(vocabulary_file).rstrip(b"\r\n").splitlines())
    _require_positive(vocabulary_size=vocabulary_size)
    unknown = -1 if default_value is None else default_value, num_oov_buckets
    file = filesystems.as_text(vocabulary_file), vocabulary_size
    return VocabularyFileCategoricalColumn(key, dtypes.as_dtype(dtype), *unknown, *file)


categorical_column_with_vocabulary_file_v1 = respelled(
    categorical_column_with_vocabulary_file,
    "key, vocabulary_file, vocabulary_size=None, num_oov_buckets=0, default_value=None, "
    "dtype=string",
)


def weighted_categorical_column(
    categorical_column: CategoricalColumn, weight_feature_key: str, dtype: Any = dtypes.float32
) -> WeightedCategoricalColumn:
    """Gives each id the weight at the same place in another feature."""
    return WeightedCategoricalColumn(categorical_column, weight_feature_key, dtypes.as_dtype(dtype))


def crossed_column(
    keys: Iterable[Any], hash_bucket_size: int, hash_key: int | None = None
) -> CrossedColumn:
    """The hash of each combination of the items of several features or categorical columns."""
    _require_positive(hash_bucket_size=hash_bucket_size)
    if len(parts := tuple(keys)) < 2:
        raise ValueError(f"A cross needs at least two keys, not {parts}.")
    for part in parts:
        is_refused = isinstance(part, HashedCategoricalColumn | WeightedCategoricalColumn)
        if is_refused or not isinstance(part, str | CategoricalColumn):
            raise ValueError(f"Only keys, and ids that are not hashed or weighted, cross: {part!r}")
    return CrossedColumn(parts, hash_bucket_size, hash_key)
