"""The kinds of column, and the cache through which columns reach their features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.sparse import layout


class FeatureColumn:
    """`transform_feature` makes its value from those that the cache has."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        raise NotImplementedError

    def transform_feature(self, transformation_cache: Features, state_manager: Any) -> Any:
        raise NotImplementedError

    def create_state(self, state_manager: Any) -> None:
        """Has `state_manager` make its variables, if it has any."""


class DenseColumn(FeatureColumn):
    """Gives numbers of `variable_shape` for each example."""

    @property
    def variable_shape(self) -> TensorShape:
        raise NotImplementedError

    def get_dense_tensor(self, transformation_cache: Features, state_manager: Any) -> Any:
        return transformation_cache.get(self, state_manager)


class IdWeightPair(NamedTuple):
    id_tensor: SparseTensor
    weight_tensor: SparseTensor | None


class CategoricalColumn(FeatureColumn):
    """Gives any number of ids below `num_buckets` for each example."""

    @property
    def num_buckets(self) -> int:
        raise NotImplementedError

    def get_sparse_tensors(
        self, transformation_cache: Features, state_manager: Any
    ) -> IdWeightPair:
        return IdWeightPair(transformation_cache.get(self, state_manager), None)


def _as_matrix(key: str, value: Any) -> Any:
    """A vector has one item for each example."""
    value = value if isinstance(value, SparseTensor) else convert(value)
    if value.shape.rank == 0:
        raise ValueError(f"The feature {key!r} is a scalar, but must be a batch.")
    if isinstance(value, SparseTensor):
        return layout.expand_dims(value) if value.shape.rank == 1 else value
    if value.shape.rank is None:
        return ops.Reshape(value, [ops.Shape(value)[0], -1])
    return value[:, None] if value.shape.rank == 1 else value


class Features:
    """The raw features by key, and each column's value, which is computed once."""

    def __init__(self, features: Mapping[str, Any]) -> None:
        self._raw, self._values = features, dict[Any, Any]()

    def get(self, key: Any, state_manager: Any) -> Any:
        if key not in self._values:
            if isinstance(key, FeatureColumn):
                self._values[key] = key.transform_feature(self, state_manager)
            elif key in self._raw:
                self._values[key] = _as_matrix(key, self._raw[key])
            else:
                raise ValueError(f"The feature {key!r} is not among {list(self._raw)}.")
        return self._values[key]


def without_padding(value: Tensor | SparseTensor) -> SparseTensor:
    """In a dense tensor, an empty string, the integer -1 and the float 0 stand for no item."""
    if isinstance(value, SparseTensor):
        return value
    padding = "" if value.dtype is dtypes.string else -1 if value.dtype.is_integer else 0
    places = ops.Where(ops.NotEqual(value, padding))
    return SparseTensor(
        places, ops.GatherNd(value, places), ops.Shape(value, out_type=dtypes.int64)
    )


def make_parse_example_spec(feature_columns: Iterable[FeatureColumn]) -> dict[str, Any]:
    """What `tf.io.parse_example` must read for these columns."""
    specs: dict[str, Any] = {}
    for column in feature_columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(f"Expected a feature column, but got {column!r}.")
        for key, spec in column.parse_example_spec.items():
            if specs.setdefault(key, spec) != spec:
                raise ValueError(f"The feature {key!r} is both {specs[key]} and {spec}.")
    return specs
