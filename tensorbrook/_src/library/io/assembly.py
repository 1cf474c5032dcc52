"""Sparse and ragged tensors whose parts were parsed as separate features."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.debugging.assertions import assert_equal
from tensorbrook._src.library.io import features
from tensorbrook._src.library.io.features import RaggedFeature, SparseFeature
from tensorbrook._src.library.ragged.tensor import RaggedTensor
from tensorbrook._src.library.sparse.layout import merge


def index_keys(feature: SparseFeature) -> list[str]:
    keys = feature.index_key
    return [keys] if isinstance(keys, str) else list(keys)


def sparse_feature(feature: SparseFeature, parsed: Mapping[str, Any]) -> SparseTensor:
    ids, values = [parsed[key] for key in index_keys(feature)], parsed[feature.value_key]
    sizes = list(feature.size) if isinstance(feature.size, list | tuple) else [feature.size]
    if len(sizes) != len(ids):
        raise ValueError(f"A SparseFeature has {len(ids)} index keys, but {len(sizes)} sizes.")
    return merge(ids, values, sizes, feature.already_sorted)


def _grouped(values: Any, length: int, feature: RaggedFeature) -> Any:
    if isinstance(values, RaggedTensor):
        size = convert(length, feature.row_splits_dtype)
        return RaggedTensor.from_uniform_row_length(values, size, validate=feature.validate)
    return ops.Reshape(values, ops.ConcatV2([convert([-1, length]), ops.Shape(values)[1:]], 0))


def _partitioned(values: Any, kind: Any, encoding: Tensor, validate: bool, **more: Any) -> Any:
    build: Any = {
        features.RowSplits: RaggedTensor.from_row_splits,
        features.RowLengths: RaggedTensor.from_row_lengths,
        features.RowStarts: RaggedTensor.from_row_starts,
        features.RowLimits: RaggedTensor.from_row_limits,
        features.ValueRowIds: RaggedTensor.from_value_rowids,
    }[kind]
    return build(values, encoding, validate=validate, **more)


def _partitioned_rows(rows: Any, kind: type, encodings: Any, validate: bool) -> Any:
    """Partitions each row by its own encoding, after shifting those to count across all rows."""
    more = {}
    if kind is features.RowSplits:
        kind, encodings = features.RowLimits, encodings[:, 1:]
    splits, encoding = encodings.row_splits, encodings.values
    if kind is features.ValueRowIds:
        owners = encodings.value_rowids()
        counts = ops.Maximum(ops.UnsortedSegmentMax(encoding + 1, owners, encodings.nrows()), 0)
        splits = ops.Pad(ops.Cumsum(counts, 0), [[1, 0]])
        encoding, more = encoding + ops.GatherV2(splits, owners, 0), {"nrows": splits[-1]}
    elif kind is not features.RowLengths:
        encoding = encoding + ops.GatherV2(rows.row_splits, encodings.value_rowids(), 0)
    inner = _partitioned(rows.values, kind, encoding, validate, **more)
    if validate:
        message = "A record's partition does not cover exactly its own values."
        assert_equal(ops.GatherV2(inner.row_splits, splits, 0), rows.row_splits, message=message)
    return RaggedTensor.from_row_splits(inner, splits, validate=False)


def _with_partition(
    values: Any, partition: Any, encoding: Any, feature: RaggedFeature, depth: int
) -> Any:
    """`depth` is the number of dimensions, of records and steps, that lie outside the feature."""
    if depth == 2:
        inner = None if encoding is None else encoding.values
        return values.with_values(_with_partition(values.values, partition, inner, feature, 1))
    if encoding is None:
        if depth == 0:
            return _grouped(values, partition.length, feature)
        groups = _grouped(values.values, partition.length, feature)
        splits = values.row_splits // partition.length
        return RaggedTensor.from_row_splits(groups, splits, validate=feature.validate)
    if depth == 0:
        encoding = ops.Cast(encoding, DstT=feature.row_splits_dtype)
        return _partitioned(values, type(partition), encoding, feature.validate)
    encoding = encoding.with_values(ops.Cast(encoding.values, DstT=feature.row_splits_dtype))
    return _partitioned_rows(values, type(partition), encoding, feature.validate)


def ragged_feature(key: str, feature: RaggedFeature, parsed: Mapping[str, Any]) -> Any:
    values = parsed[feature.value_key or key]
    depth = values.ragged_rank if isinstance(values, RaggedTensor) else 0
    for partition in reversed(feature.partitions):
        is_uniform = isinstance(partition, features.UniformRowLength)
        encoding = None if is_uniform else parsed[partition.key]
        values = _with_partition(values, partition, encoding, feature, depth)
    return values
