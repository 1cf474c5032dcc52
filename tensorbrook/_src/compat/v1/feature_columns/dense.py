"""Columns that give numbers for each example."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compat.v1.feature_columns.base import (
    CategoricalColumn,
    DenseColumn,
    Features,
    IdWeightPair,
    without_padding,
)
from tensorbrook._src.compat.v1.initializers import TruncatedNormal
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.library.arrays.indexing import one_hot
from tensorbrook._src.library.io.features import FixedLenFeature
from tensorbrook._src.library.nn.embeddings import safe_embedding_lookup_sparse
from tensorbrook._src.library.sparse.layout import retain
from tensorbrook._src.ops.building import cast


@dataclasses.dataclass(frozen=True)
class NumericColumn(DenseColumn):
    key: str
    shape: tuple[int, ...]
    default_value: Any
    dtype: DType
    normalizer_fn: Callable[[Any], Any] | None

    @property
    def name(self) -> str:
        return self.key

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: FixedLenFeature(self.shape, self.dtype, self.default_value)}

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        values = transformation_cache.get(self.key, state_manager)
        if isinstance(values, SparseTensor):
            raise ValueError(f"The numeric feature {self.key!r} must not be sparse.")
        values = self.normalizer_fn(values) if self.normalizer_fn else values
        return cast(convert(values), dtypes.float32)


@dataclasses.dataclass(frozen=True)
class BucketizedColumn(DenseColumn, CategoricalColumn):
    source_column: NumericColumn
    boundaries: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([*self.source_column.shape, len(self.boundaries) + 1])

    @property
    def num_buckets(self) -> int:
        return (len(self.boundaries) + 1) * self.source_column.shape[0]

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.source_column.parse_example_spec

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        values = transformation_cache.get(self.source_column, state_manager)
        return cast(ops.Bucketize(values, boundaries=self.boundaries), dtypes.int64)

    def get_dense_tensor(self, transformation_cache: Features, state_manager: Any) -> Any:
        return one_hot(transformation_cache.get(self, state_manager), len(self.boundaries) + 1)

    def get_sparse_tensors(
        self, transformation_cache: Features, state_manager: Any
    ) -> IdWeightPair:
        first_ids = np.arange(0, self.num_buckets, len(self.boundaries) + 1)
        ids = transformation_cache.get(self, state_manager) + first_ids
        return IdWeightPair(without_padding(ids), None)


@dataclasses.dataclass(frozen=True)
class _OfIds(DenseColumn):
    categorical_column: CategoricalColumn

    def __post_init__(self) -> None:
        if not isinstance(self.categorical_column, CategoricalColumn):
            raise ValueError(f"Expected a categorical column, not {self.categorical_column!r}.")

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec


@dataclasses.dataclass(frozen=True)
class IndicatorColumn(_OfIds):
    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([1, self.categorical_column.num_buckets])

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        source = self.categorical_column
        ids, weights = source.get_sparse_tensors(transformation_cache, state_manager)
        amounts = weights or ids.with_values(ops.OnesLike(cast(ids.values, dtypes.float32)))
        is_known = (ids.values >= 0) & (ids.values < source.num_buckets)
        ids, amounts = retain(ids, is_known), retain(amounts, is_known)
        places = ops.ConcatV2([ids.indices[:, :-1], ids.values[:, None]], 1)
        shape = ops.ConcatV2([ids.dense_shape[:-1], [source.num_buckets]], 0)
        return ops.ScatterNd(places, amounts.values, shape)


@dataclasses.dataclass(frozen=True)
class EmbeddingColumn(_OfIds):
    dimension: int
    combiner: str
    initializer: Any
    max_norm: float | None
    trainable: bool

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_embedding"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def create_state(self, state_manager: Any) -> None:
        state_manager.create_variable(
            self,
            name="embedding_weights",
            shape=(self.categorical_column.num_buckets, self.dimension),
            dtype=dtypes.float32,
            trainable=self.trainable,
            initializer=self.initializer,
        )

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        pair = self.categorical_column.get_sparse_tensors(transformation_cache, state_manager)
        table = state_manager.get_variable(self, name="embedding_weights")
        return safe_embedding_lookup_sparse(table, *pair, self.combiner, max_norm=self.max_norm)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: Any = None,
    dtype: Any = dtypes.float32,
    normalizer_fn: Callable[[Any], Any] | None = None,
) -> NumericColumn:
    """A feature of numbers, after `normalizer_fn`. Parsing gives `default_value` for a lack."""
    extents: Any = tuple(TensorShape(shape).as_list())
    dtype = dtypes.as_dtype(dtype)
    if not all(extents) or not (dtype.is_integer or dtype.is_floating):
        raise ValueError(f"{key!r} needs positive extents and real numbers: {shape}, {dtype.name}.")
    if default_value is not None:
        default_value = _frozen(np.broadcast_to(default_value, extents).tolist())
    return NumericColumn(key, extents, default_value, dtype, normalizer_fn)


def bucketized_column(
    source_column: NumericColumn, boundaries: Sequence[float]
) -> BucketizedColumn:
    """Which of the ranges between `boundaries` each number is in. A range includes its start."""
    if not isinstance(source_column, NumericColumn) or len(source_column.shape) != 1:
        raise ValueError(f"Expected a numeric column of one dimension, not {source_column!r}.")
    if not len(boundaries) or any(a >= b for a, b in itertools.pairwise(boundaries)):
        raise ValueError(f"`boundaries` must be a list that rises, not {boundaries}.")
    return BucketizedColumn(source_column, tuple(boundaries))


def indicator_column(categorical_column: CategoricalColumn) -> IndicatorColumn:
    """How often an example has each id, or the sum of those weights."""
    return IndicatorColumn(categorical_column)


def embedding_column(
    categorical_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
    use_safe_embedding_lookup: bool = True,
) -> EmbeddingColumn:
    """The learned vectors of an example's ids, combined. Without ids it gives zeros."""
    if dimension is None or dimension < 1:
        raise ValueError(f"`dimension` must be at least 1, but is {dimension}.")
    if ckpt_to_load_from or tensor_name_in_ckpt:
        raise NotImplementedError("Load an embedding with tf.compat.v1.train.init_from_checkpoint.")
    initializer = initializer or TruncatedNormal(stddev=1 / math.sqrt(dimension))
    return EmbeddingColumn(
        categorical_column, dimension, combiner, initializer, max_norm, trainable
    )
