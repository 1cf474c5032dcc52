"""Stacking the rows that a loop makes into a dense, ragged or sparse tensor."""

from __future__ import annotations

from typing import Any, Protocol

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.composite import TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor, SparseTensorSpec
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.ragged.tensor import RaggedTensor, RaggedTensorSpec
from tensorbrook._src.ops import building
from tensorbrook._src.ops.lists import shape_argument
from tensorbrook._src.state.tensor_array import TensorArray


class Collector(Protocol):
    """Keeps the rows in a state of TensorArrays, which the loop carries."""

    def start(self) -> Any: ...

    def write(self, state: Any, index: Tensor, row: Any) -> Any: ...

    def stack(self, state: Any) -> Any: ...


class _Dense:
    def __init__(self, spec: TensorSpec, count: Any, infer_shape: bool) -> None:
        self._spec, self._count, self._infer_shape = spec, count, infer_shape

    def start(self) -> TensorArray:
        shape, infer_shape = self._spec.shape, self._infer_shape
        return TensorArray(
            self._spec.dtype, self._count, infer_shape=infer_shape, element_shape=shape
        )

    def write(self, state: TensorArray, index: Tensor, row: Any) -> TensorArray:
        if isinstance(row, RaggedTensor | SparseTensor):
            raise ValueError(
                f"`fn` returns a {type(row).__name__}. Say so in `fn_output_signature`."
            )
        return state.write(index, row)

    def stack(self, state: TensorArray) -> Tensor:
        return state.stack()


def _runs(dtype: DType, count: Any) -> TensorArray:
    """An array for tensors of varying length, to be joined along their first axis."""
    return TensorArray(dtype, count, infer_shape=False)


def _joined(runs: TensorArray, inner_shape: TensorShape) -> Tensor:
    shape = shape_argument(shapes.as_dims(TensorShape([None]).concatenate(inner_shape)))
    no_lengths = building.int_vector([], dtypes.int64)
    return ops.TensorListConcatV2(runs.flow, shape, no_lengths, element_dtype=runs.dtype)


class _Ragged:
    """Keeps the flat values, and for each ragged dimension the lengths of its rows."""

    def __init__(self, spec: RaggedTensorSpec, count: Any) -> None:
        self._spec, self._count = spec, count
        self._inner_shape = spec.shape[spec.ragged_rank + 1 :]

    def start(self) -> list[TensorArray]:
        spec = self._spec
        kinds = [spec.dtype, *[spec.row_splits_dtype] * (spec.ragged_rank + 1)]
        return [_runs(dtype, self._count) for dtype in kinds]

    def write(self, state: list[TensorArray], index: Tensor, row: Any) -> list[TensorArray]:
        spec, lengths = self._spec, []
        row = row if isinstance(row, RaggedTensor) else convert(row, hint=spec.dtype)
        if getattr(row, "ragged_rank", 0) != spec.ragged_rank or row.dtype is not spec.dtype:
            raise ValueError(f"`fn` returns {row!r}, which does not fit its signature {spec}.")
        count = row.nrows() if spec.ragged_rank else convert(building.extent(row, 0))
        if spec.ragged_rank:
            row, lengths = row.flat_values, row.nested_row_lengths()
        self._inner_shape = self._inner_shape.merge_with(row.shape[1:])
        lengths = [building.cast(v, spec.row_splits_dtype) for v in (count[None], *lengths)]
        return [runs.write(index, part) for runs, part in zip(state, [row, *lengths], strict=True)]

    def stack(self, state: list[TensorArray]) -> Any:
        lengths = [_joined(runs, TensorShape([])) for runs in state[1:]]
        if isinstance(self._count, int):
            lengths[0].set_shape([self._count])
        is_unseen = self._inner_shape.rank is None and current_graph() is None
        values = _joined(state[0], TensorShape([]) if is_unseen else self._inner_shape)
        return RaggedTensor.from_nested_row_lengths(values, lengths, validate=False)


class _Sparse:
    """Keeps the indices, the values and the dense shapes. The result has the largest extents."""

    def __init__(self, spec: SparseTensorSpec, count: Any) -> None:
        self._spec, self._count = spec, count
        self._rank = spec.shape.rank

    def start(self) -> list[TensorArray]:
        return [
            _runs(dtype, self._count) for dtype in (dtypes.int64, self._spec.dtype, dtypes.int64)
        ]

    def write(self, state: list[TensorArray], index: Tensor, row: Any) -> list[TensorArray]:
        if not self._spec.is_compatible_with(row):
            raise ValueError(
                f"`fn` returns {row!r}, which does not fit its signature {self._spec}."
            )
        self._rank = row.shape.rank
        indices = ops.PadV2(row.indices, [[0, 0], [1, 0]], building.cast(index, dtypes.int64))
        parts = indices, row.values, row.dense_shape[None]
        return [runs.write(index, part) for runs, part in zip(state, parts, strict=True)]

    def stack(self, state: list[TensorArray]) -> SparseTensor:
        rank = self._rank
        inner: Any = [None if rank is None else rank + 1], [], [rank]
        indices, values, extents = map(_joined, state, map(TensorShape, inner))
        count = building.cast(convert([self._count]), dtypes.int64)
        shape = ops.ConcatV2([count, ops.Maximum(ops.Max(extents, 0), 0)], 0)
        return SparseTensor(indices, values, shape)


class _Fields:
    """Keeps each tensor of an extension type in its own way."""

    def __init__(self, spec: Any, count: Any, infer_shape: bool) -> None:
        self._spec, self._count = spec, count
        self._parts = [collector_for(each, count, infer_shape) for each in spec._component_specs]

    def start(self) -> list[Any]:
        return [part.start() for part in self._parts]

    def write(self, state: list[Any], index: Tensor, row: Any) -> list[Any]:
        triples = zip(self._parts, state, self._spec._to_components(row), strict=True)
        return [part.write(own, index, value) for part, own, value in triples]

    def stack(self, state: list[Any]) -> Any:
        stacked = [part.stack(own) for part, own in zip(self._parts, state, strict=True)]
        size = self._count if isinstance(self._count, int) else None
        return self._spec._batch(size)._from_components(stacked)


def row_spec(value: Any) -> TypeSpec:
    """The signature of a function that returns rows like those of `value`, of any extents."""
    if hasattr(value, "__batch_encoder__"):
        return value._type_spec._unbatch()  # type: ignore[no-any-return]
    if isinstance(value, RaggedTensor):
        return RaggedTensorSpec(None, value.dtype, value.ragged_rank - 1, value.row_splits.dtype)
    return (SparseTensorSpec if isinstance(value, SparseTensor) else TensorSpec)(None, value.dtype)


def collector_for(spec: TypeSpec, count: Any, infer_shape: bool) -> Collector:
    if isinstance(spec, TensorSpec):
        return _Dense(spec, count, infer_shape)
    if isinstance(spec, RaggedTensorSpec):
        return _Ragged(spec, count)
    if isinstance(spec, SparseTensorSpec):
        return _Sparse(spec, count)
    if hasattr(spec, "_batch"):
        return _Fields(spec, count, infer_shape)
    raise TypeError(f"Rows of {spec} cannot be stacked.")
