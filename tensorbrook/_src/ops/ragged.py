"""The two ops of ragged tensors that dense ops compose poorly: ranges, and padding to dense."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.string_arrays import check_splits


def _range_shape(*inputs: Fact) -> list[Shape]:
    vectors = [fact for fact in inputs if fact.shape != ()]
    for fact in vectors:
        rules.with_rank(fact, 1, "starts, limits and deltas")
    (count,) = (rules.merged_shape(*vectors) or (None,)) if vectors else (1,)
    return [(None if count is None else count + 1,), (None,)]


def _range(starts: Array, limits: Array, deltas: Array, *, T: DType, Tsplits: DType) -> list[Array]:
    if not deltas.all():
        raise ValueError("`deltas` must not be zero")
    wide = np.int64 if T.is_integer else np.float64
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
    if T.is_integer:
        sizes = np.maximum(-((starts.astype(wide) - limits) // deltas), 0)
    else:
        sizes = np.maximum(np.ceil((limits - starts) / deltas), 0)
    total = sizes.sum(dtype=np.float64)
    if not total <= Tsplits.max:
        raise ValueError(f"The ranges hold {total:.0f} values, too many for {Tsplits.name} splits")
    require_memory(Fact((int(total),), dtypes.int64))
    sizes = sizes.astype(np.int64)
    splits = np.concatenate([[0], sizes.cumsum()])
    rows = np.repeat(np.arange(len(sizes)), sizes)
    values = starts[rows] + (np.arange(len(rows)) - splits[rows]) * deltas.astype(wide)[rows]
    return [splits.astype(Tsplits.numpy), values.astype(T.numpy)]


define(
    "RaggedRange",
    "starts: T, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T",
    "T: bfloat16 | float32 | float64 | int32 | int64 = int32; Tsplits: int32 | int64 = int64",
    shape=_range_shape,
    kernel=_range,
    gradient=no_gradient,
)


def _ragged_rank(kinds: Sequence[str], tensor_count: int) -> int:
    levels = kinds[1:] if kinds[:1] == ("FIRST_DIM_SIZE",) else kinds
    if len(kinds) != tensor_count or not levels or set(levels) - {"ROW_SPLITS", "VALUE_ROWIDS"}:
        raise ValueError(f"{list(kinds)} does not describe {tensor_count} row partition tensors")
    if kinds[0] == "VALUE_ROWIDS":
        raise ValueError("FIRST_DIM_SIZE must come before the outermost VALUE_ROWIDS")
    return len(levels)


def _to_tensor_shape(
    shape: Fact,
    values: Fact,
    default: Fact,
    partitions: list[Fact],
    *,
    row_partition_types: tuple[str, ...],
) -> Shape:
    ragged_rank = _ragged_rank(row_partition_types, len(partitions))
    rules.require_min_rank(values, 1, "values")
    for kind, fact in zip(row_partition_types, partitions, strict=True):
        rules.with_rank(fact, int(kind != "FIRST_DIM_SIZE"), kind)
    # A scalar asks for no shape in particular, and so does an extent of -1.
    wanted = None if shape.rank == 0 else shape.integers()
    if values.shape is None:
        return wanted and tuple(None if n == -1 else n for n in wanted)
    if not shapes.compatible(shapes.broadcast(values.shape[1:], default.shape), values.shape[1:]):
        raise ValueError(
            f"`default_value`, of shape {format_shape(default.shape)}, must broadcast to the shape "
            f"of one value, {format_shape(values.shape[1:])}"
        )
    split_count = partitions[0].shape[0] if partitions[0].shape else None
    natural = (split_count and split_count - 1,) + (None,) * ragged_rank + values.shape[1:]
    if wanted is None:
        return natural if shape.rank == 0 else (None,) * len(natural)
    if len(wanted) != len(natural) or any(n is not None and n < -1 for n in wanted):
        raise ValueError(f"{format_shape(wanted)} is no shape for a tensor of rank {len(natural)}")
    return tuple(own if n == -1 else n for n, own in zip(wanted, natural, strict=True))


def _nested_splits(partitions: list[Array], kinds: Sequence[str], value_count: int) -> list[Array]:
    nested, row_count = [], 0
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            row_count = int(partition)
            continue
        if kind == "VALUE_ROWIDS":
            if (np.diff(partition, prepend=0, append=max(row_count - 1, 0)) < 0).any():
                raise ValueError(f"Row ids must be sorted and in [0, {row_count}): {partition}")
            partition = np.searchsorted(partition, np.arange(row_count + 1))
        nested.append(partition)
        row_count = int(partition.max(initial=0))
    for splits, count in zip(nested, [*(len(s) - 1 for s in nested[1:]), value_count], strict=True):
        check_splits(splits, count)
    return nested


def _to_tensor(
    shape: Array,
    values: Array,
    default: Array,
    partitions: list[Array],
    *,
    T: DType,
    row_partition_types: tuple[str, ...],
) -> Array:
    nested = _nested_splits(partitions, row_partition_types, len(values))
    extents = [len(nested[0]) - 1, *(int(np.diff(s).max(initial=0)) for s in nested)]
    extents += values.shape[1:]
    if shape.ndim:
        extents = [own if n == -1 else n for n, own in zip(shape.tolist(), extents, strict=True)]
    require_memory(Fact(tuple(extents), T))
    coordinates = [np.arange(len(nested[0]) - 1)]
    for splits in nested:
        rows = np.repeat(np.arange(len(splits) - 1), np.diff(splits))
        coordinates = [*(outer[rows] for outer in coordinates), np.arange(len(rows)) - splits[rows]]
    fits = np.all([along < n for along, n in zip(coordinates, extents, strict=False)], axis=0)
    inner_extents = extents[len(coordinates) :]
    inner = [slice(min(pair)) for pair in zip(values.shape[1:], inner_extents, strict=True)]
    dense = np.full(extents, default, values.dtype)
    places: list[Any] = [along[fits] for along in coordinates]
    dense[*places, *inner] = values[fits][:, *inner]
    return dense


def _to_tensor_gradient(call: Call, grad: Tensor) -> list[Any]:
    shape, values, default, *partitions = call.inputs
    kinds = call.attrs["row_partition_types"]
    values_shape = building.shape_of(values, dtypes.int64)
    count = ops.Prod(values_shape, 0)
    # The same op tells where each element went: padding is sent to one segment past the last.
    labels = ops.Reshape(ops.Range(0, count, 1), values_shape)
    sources = ops.RaggedTensorToTensor(shape, labels, count, partitions, row_partition_types=kinds)
    of_values = of_default = None
    if call.needs[1]:
        totals = ops.UnsortedSegmentSum(grad, sources, count + 1)
        of_values = building.reshape_like(totals[:-1], values)
    if call.needs[2]:
        of_default = building.unbroadcast(ops.SelectV2(ops.Equal(sources, count), grad, 0), default)
    return [None, of_values, of_default] + [None] * len(partitions)


define(
    "RaggedTensorToTensor",
    "shape: Tshape, values: T, default_value: T, "
    "row_partition_tensors: num_row_partition_tensors * Tindex -> result: T",
    "T: type; Tindex: int64 | int32; Tshape: int64 | int32; num_row_partition_tensors: int >= 1; "
    "row_partition_types: list(string)",
    shape=_to_tensor_shape,
    constants=["shape"],
    kernel=_to_tensor,
    gradient=_to_tensor_gradient,
)
