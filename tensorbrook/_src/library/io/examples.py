"""`tf.io.parse_example` and its kin."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.io import assembly
from tensorbrook._src.library.io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    UniformRowLength,
    VarLenFeature,
)
from tensorbrook._src.library.ragged.tensor import RaggedTensor

Parsed = dict[str, Any]
_OF_EXAMPLES = VarLenFeature, SparseFeature, FixedLenFeature, FixedLenSequenceFeature, RaggedFeature
_OF_CONTEXTS = VarLenFeature, FixedLenFeature, RaggedFeature
_OF_SEQUENCES = VarLenFeature, FixedLenSequenceFeature, RaggedFeature


def _strings(items: Any) -> Tensor:
    return convert(list(items), dtypes.string)


def _take(outputs: Iterator[Tensor], keys: Mapping[str, Any], parts: int) -> Iterator[Any]:
    """Each key with its parts, from outputs that list all first parts before the second."""
    groups = [list(itertools.islice(outputs, len(keys))) for _ in range(parts)]
    return zip(keys, *groups, strict=True)


class _Request:
    """The sparse, dense and ragged keys that a parse op must read for some features."""

    def __init__(self, features: Mapping[str, Any] | None, kinds: tuple[type, ...]) -> None:
        self._features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, Any] = {}
        self.ragged: dict[str, tuple[DType, DType]] = {}
        for key, feature in self._features.items():
            if not isinstance(feature, kinds):
                allowed = ", ".join(kind.__name__ for kind in kinds)
                raise ValueError(f"Feature {key!r} is {feature!r}, but must be one of {allowed}.")
            self._add(key, feature)
        uses = collections.Counter([*self.sparse, *self.dense, *self.ragged])
        if twice := [key for key, count in uses.items() if count > 1]:
            raise ValueError(f"The keys {sorted(twice)} are read in two different forms.")

    def _add(self, key: str, feature: Any) -> None:
        if feature.dtype is None:
            raise ValueError(f"Feature {key!r} has no dtype.")
        dtype = dtypes.as_dtype(feature.dtype)
        if isinstance(feature, VarLenFeature):
            self._read(self.sparse, key, dtype)
        elif isinstance(feature, SparseFeature):
            if not (feature.index_key and feature.value_key and feature.size):
                raise ValueError(f"Feature {key!r} needs an index_key, a value_key and a size.")
            for index_key in assembly.index_keys(feature):
                self._read(self.sparse, index_key, dtypes.int64)
            self._read(self.sparse, feature.value_key, dtype)
        elif isinstance(feature, RaggedFeature):
            self._read(self.ragged, feature.value_key or key, (dtype, feature.row_splits_dtype))
            for partition in feature.partitions:
                if not isinstance(partition, UniformRowLength):
                    self._read(self.ragged, partition.key, (dtypes.int64, feature.row_splits_dtype))
        else:
            shape = shapes.as_dims(feature.shape)
            if not shapes.is_static(shape):
                raise ValueError(f"Feature {key!r} needs a known shape, not {feature.shape}.")
            self.dense[key] = feature._replace(shape=shape, dtype=dtype)

    @staticmethod
    def _read(keys: dict[str, Any], key: str, types: Any) -> None:
        if keys.setdefault(key, types) != types:
            raise ValueError(f"The key {key!r} is read both as {keys[key]} and as {types}.")

    def keys(self) -> list[Tensor]:
        return [_strings(group) for group in (self.sparse, self.dense, self.ragged)]

    def defaults(self) -> list[Tensor]:
        return [_default(key, feature) for key, feature in self.dense.items()]

    def attrs(self, prefix: str = "", *, pads: bool = False) -> dict[str, Any]:
        dense_shapes = [
            (None, *each.shape)
            if pads and isinstance(each, FixedLenSequenceFeature)
            else each.shape
            for each in self.dense.values()
        ]
        return {
            f"{prefix}sparse_types": tuple(self.sparse.values()),
            f"{prefix}dense_shapes": tuple(dense_shapes),
            f"{prefix}ragged_value_types": tuple(types[0] for types in self.ragged.values()),
            f"{prefix}ragged_split_types": tuple(types[1] for types in self.ragged.values()),
        }

    def results(
        self, outputs: Iterator[Tensor], rank: int | None, *, has_steps: bool = False
    ) -> tuple[Parsed, Parsed]:
        """Takes its share of an op's outputs. Gives the features, and the dense ones' lengths."""
        parsed: Parsed = {
            key: SparseTensor(*parts) for key, *parts in _take(outputs, self.sparse, 3)
        }
        parsed |= _take(outputs, self.dense, 1)
        lengths = dict(_take(outputs, self.dense, 1)) if has_steps else {}
        if self.ragged and rank is None:
            raise ValueError("To parse a RaggedFeature, the rank of `serialized` must be known.")
        for key, values, *splits in _take(outputs, self.ragged, 2 + has_steps):
            nested = splits if rank else splits[1:]
            parsed[key] = RaggedTensor.from_nested_row_splits(values, nested, validate=False)
        return {key: _result(key, each, parsed) for key, each in self._features.items()}, lengths


def _result(key: str, feature: Any, parsed: Parsed) -> Any:
    if isinstance(feature, SparseFeature):
        return assembly.sparse_feature(feature, parsed)
    if isinstance(feature, RaggedFeature):
        return assembly.ragged_feature(key, feature, parsed)
    return parsed[key]


def _default(key: str, feature: Any) -> Tensor:
    value, dtype = feature.default_value, feature.dtype
    if isinstance(feature, FixedLenFeature):
        if value is None:
            return convert(np.empty(0, dtype.numpy), dtype)
        return ops.Reshape(convert(value, dtype), convert(feature.shape, dtypes.int32))
    if not feature.allow_missing:
        raise ValueError(f"Outside a SequenceExample, feature {key!r} needs allow_missing=True.")
    padding = (b"" if dtype is dtypes.string else 0) if value is None else value
    return ops.Reshape(convert(padding, dtype), convert((), dtypes.int32))


def _names(names: Any) -> Tensor:
    return _strings(()) if names is None else convert(names, dtypes.string)


def _one_record(serialized: Any) -> Tensor:
    record = convert(serialized, dtypes.string)
    if record.shape.rank not in (0, None):
        raise ValueError(f"`serialized` must be a scalar, but has shape {record.shape}.")
    return record if record.shape.rank == 0 else ops.EnsureShape(record, shape=())


@api
def parse_example(
    serialized: Any, features: Any, example_names: Any = None, name: str | None = None
) -> Parsed:
    """A tensor for each of `features`, from one serialized Example or a vector of them."""
    if not features:
        raise ValueError("`features` must describe at least one feature.")
    request, records = _Request(features, _OF_EXAMPLES), convert(serialized, dtypes.string)
    outputs = ops.ParseExampleV2.many(
        records,
        _names(example_names),
        *request.keys(),
        request.defaults(),
        num_sparse=len(request.sparse),
        **request.attrs(pads=True),
    )
    return request.results(iter(outputs), records.shape.rank)[0]


@api
def parse_single_example(
    serialized: Any, features: Any, example_names: Any = None, name: str | None = None
) -> Parsed:
    """A tensor for each of `features`, from one serialized Example."""
    return parse_example(_one_record(serialized), features, example_names)


@api
def parse_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """The context, the feature lists, and the dense lists' lengths, of SequenceExample records."""
    if not (context_features or sequence_features):
        raise ValueError("Give `context_features`, `sequence_features` or both.")
    context = _Request(context_features, _OF_CONTEXTS)
    lists = _Request(sequence_features, _OF_SEQUENCES)
    if padded := [key for key, each in lists.dense.items() if each.default_value is not None]:
        raise ValueError(f"The feature lists {padded} cannot have a default_value.")
    records = convert(serialized, dtypes.string)
    outputs = ops.ParseSequenceExampleV2.many(
        records,
        _names(example_names),
        *context.keys(),
        *lists.keys(),
        convert([bool(each.allow_missing) for each in lists.dense.values()], dtypes.bool),
        context.defaults(),
        Ncontext_sparse=len(context.sparse),
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        feature_list_dense_types=tuple(each.dtype for each in lists.dense.values()),
        **context.attrs("context_"),
        **lists.attrs("feature_list_"),
    )
    remaining, rank = iter(outputs), records.shape.rank
    return context.results(remaining, rank)[0], *lists.results(remaining, rank, has_steps=True)


@api
def parse_single_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """The context and the feature lists of one serialized SequenceExample."""
    record = _one_record(serialized)
    return parse_sequence_example(record, context_features, sequence_features, example_name)[:2]
