"""Ragged tensors in variants, which is how TensorFlow's saved graphs loop over ragged rows."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, Opaque
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import zeros, zeros_like
from tensorbrook._src.ops.string_arrays import check_splits
from tensorbrook._src.ops.variant_vectors import VariantVector

_TYPES = "Tvalues: type; Tsplits: int32 | int64 = int64"


class RaggedValue(Opaque):
    """Row splits, outermost first, and the values under them. Without splits it is dense."""

    __slots__ = ("splits", "values")

    def __init__(self, splits: Sequence[Array], values: Array) -> None:
        self.splits = splits
        self.values = values

    def row_count(self) -> int:
        return len(self.splits[0]) - 1 if self.splits else len(self.values)

    def row(self, index: int) -> RaggedValue:
        if not self.splits:
            return RaggedValue([], self.values[index, ...])
        start, stop = self.splits[0][index : index + 2]
        inner = []
        for splits in self.splits[1:]:
            inner.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        return RaggedValue(inner, self.values[start:stop])

    def zeros_like(self) -> RaggedValue:
        return RaggedValue(self.splits, zeros_like(self.values))

    def __add__(self, other: RaggedValue) -> RaggedValue:
        return RaggedValue(self.splits, np.asarray(self.values + other.values))


def _to_variant_shape(splits: list[Fact], values: Fact, *, batched_input: bool) -> Shape:
    extents = [rules.with_rank(each, 1, "rt_nested_splits")[0] for each in splits]
    if splits or batched_input:
        rules.require_min_rank(values, 1, "rt_dense_values")
    if not batched_input:
        return ()
    if splits:
        return (extents[0] and extents[0] - 1,)
    return (values.shape[0] if values.shape else None,)


def _to_variant(splits: list[Array], values: Array, *, batched_input: bool) -> Opaque:
    for outer, inner in itertools.zip_longest(splits, splits[1:]):
        check_splits(outer, len(values) if inner is None else len(inner) - 1)
    whole = RaggedValue(splits, values)
    return VariantVector(map(whole.row, range(whole.row_count()))) if batched_input else whole


def _to_variant_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    *splits, values = call.inputs
    outermost = splits[0] if splits else building.int_vector([], call.attrs["Tsplits"])
    shape = building.shape_of(values)
    gradient = ops.RaggedTensorToVariantGradient(grad, outermost, shape, Tvalues=values.dtype)
    return [*[None] * len(splits), gradient]


define(
    "RaggedTensorToVariant",
    "rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: Tvalues -> encoded_ragged: variant",
    f"RAGGED_RANK: int >= 0; {_TYPES}; batched_input: bool",
    shape=_to_variant_shape,
    kernel=_to_variant,
    gradient=_to_variant_gradient,
)


def _held(encoded: Opaque, dtype: DType) -> list[RaggedValue]:
    """The one value of a scalar, or those of a vector."""
    items: Any = encoded.items if isinstance(encoded, VariantVector) else [encoded]
    for item in items:
        if type(item) is not RaggedValue:
            raise ValueError(f"Expected a ragged tensor, but got a {type(item).__name__}")
        if item.values.dtype != dtype.numpy:
            raise ValueError(f"The ragged tensor holds {item.values.dtype}, not {dtype.name}")
    return list(items)


def _stacked(rows: list[RaggedValue], ragged_rank: int, dtype: DType) -> RaggedValue:
    parts = [row.values for row in rows] or [zeros((0,), dtype.numpy)]
    if not ragged_rank:
        return RaggedValue([], np.stack(parts) if rows else parts[0])
    # A row without values may not know their inner dimensions.
    values = np.concatenate([part for part in parts if part.size or part.ndim > 1] or parts)
    lengths: list[Any] = [[row.row_count() for row in rows]]
    for level in range(ragged_rank - 1):
        lengths.append(np.concatenate([[], *(np.diff(row.splits[level]) for row in rows)]))
    return RaggedValue([np.cumsum(np.append(0, each), dtype=np.int64) for each in lengths], values)


def _from_variant(
    encoded: Opaque,
    *,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: DType,
    Tsplits: DType,
) -> list[Array]:
    rows = _held(encoded, Tvalues)
    wanted = max(output_ragged_rank - len(encoded.shape), 0)
    found = {len(row.splits) for row in rows} | {input_ragged_rank}
    if others := found - {wanted, -1}:
        raise ValueError(f"Expected encoded tensors of ragged rank {wanted}, not {others.pop()}")
    whole = _stacked(rows, output_ragged_rank, Tvalues) if encoded.shape else rows[0]
    return [*(splits.astype(Tsplits.numpy) for splits in whole.splits), whole.values]


def _from_variant_shape(encoded: Fact, *, output_ragged_rank: int) -> list[Shape]:
    return [*[(None,)] * output_ragged_rank, None]


def _from_variant_gradient(call: Call, *grads: Any) -> list[Tensor]:
    rank = rank_of(call.inputs[0])
    if rank is None:
        if call.attrs["input_ragged_rank"] < 0:
            raise ValueError("The gradient needs `input_ragged_rank`, or the rank of the variant.")
        rank = call.attrs["output_ragged_rank"] - call.attrs["input_ragged_rank"]
    options = {"batched_input": rank > 0, "Tsplits": call.attrs["Tsplits"]}
    return [ops.RaggedTensorToVariant(call.outputs[:-1], grads[-1], **options)]


define(
    "RaggedTensorFromVariant",
    "encoded_ragged: variant "
    "-> output_nested_splits: output_ragged_rank * Tsplits, output_dense_values: Tvalues",
    f"input_ragged_rank: int >= -1; output_ragged_rank: int >= 0; {_TYPES}",
    shape=_from_variant_shape,
    kernel=_from_variant,
    gradient=_from_variant_gradient,
)


def _values_gradient(encoded: Opaque, splits: Array, shape: Array, *, Tvalues: DType) -> Array:
    parts = [row.values.ravel() for row in _held(encoded, Tvalues)]
    return np.concatenate([zeros((0,), Tvalues.numpy), *parts]).reshape(shape.tolist())


define(
    "RaggedTensorToVariantGradient",
    "encoded_ragged_grad: variant, row_splits: Tsplits, dense_values_shape: int32 "
    "-> dense_values_grad: Tvalues",
    _TYPES,
    shape=lambda encoded, splits, shape: rules.shape_from_tensor(shape, "dense_values_shape"),
    constants=["dense_values_shape"],
    kernel=_values_gradient,
)
