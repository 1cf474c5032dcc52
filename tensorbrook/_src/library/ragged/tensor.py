"""Tensors whose rows differ in length."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.composite import CompositeTensor, ShapedSpec, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.library.ragged.row_partition import (
    RowPartition,
    RowPartitionSpec,
    splits_dtype,
)
from tensorbrook._src.library.vectors import as_positions, extent, join, largest, require, take
from tensorbrook._src.ops.building import cast, shape_of
from tensorbrook._src.services import Service


class Algorithms(Protocol):
    """The work behind some methods. It is written with RaggedTensors, so it lies above them."""

    def from_dense(
        self, tensor: Tensor, lengths: Any, padding: Any, ragged_rank: int, dtype: DType
    ) -> Any: ...

    def from_sparse(self, matrix: Any, dtype: DType) -> Any: ...

    def to_dense(self, x: RaggedTensor, default_value: Any, shape: Any) -> Tensor: ...

    def sparse_parts(self, x: RaggedTensor) -> tuple[Tensor, Tensor, Tensor]: ...

    def lengths_along(self, x: RaggedTensor, axis: int) -> Any: ...

    def merge_dims(self, x: RaggedTensor, outer_axis: int, inner_axis: int) -> Any: ...

    def get_item(self, x: RaggedTensor, key: Any) -> Any: ...

    def elementwise(self, function: Callable[..., Any], *operands: Any) -> Any: ...


_algorithms: Service[Algorithms] = Service("ragged_algorithms")


class RaggedTensor(CompositeTensor):
    """`values`, a dense or ragged tensor, with its first dimension cut into rows."""

    __array_priority__ = 100
    _load_overrides: Service[object] = Service("ragged_overrides")

    def __init__(self, values: Any, row_partition: RowPartition, internal: bool = False) -> None:
        if not internal:
            raise ValueError("Make a RaggedTensor with one of its `from_...` methods.")
        if values.shape.rank == 0:
            raise ValueError("The values of a RaggedTensor must be at least rank 1.")
        if isinstance(values, RaggedTensor):
            values = values.with_row_splits_dtype(row_partition.dtype)
        self._values = values
        self._row_partition = row_partition

    @classmethod
    def _from_encoding(
        cls, values: Any, factory: Callable[..., RowPartition], *encoding: Any, validate: bool
    ) -> RaggedTensor:
        values = as_ragged_or_dense(values)
        partition = factory(*encoding, validate=validate, dtype_hint=positions_dtype(values))
        if partition.static_nvals is not None:
            values.shape[:1].merge_with([partition.static_nvals])
        if validate:
            require(
                ops.Equal(partition.nvals(), row_count(values, partition.dtype)),
                "The rows of a RaggedTensor must hold all of its values and no more",
            )
        return cls(values, partition, internal=True)

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`."""
        factory = RowPartition.from_row_splits
        return cls._from_encoding(values, factory, row_splits, validate=validate)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` takes the next `row_lengths[i]` values."""
        factory = RowPartition.from_row_lengths
        return cls._from_encoding(values, factory, row_lengths, validate=validate)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` starts at `row_starts[i]`, and runs up to the next."""
        values = as_ragged_or_dense(values)
        factory = RowPartition.from_row_starts
        return cls._from_encoding(values, factory, row_starts, row_count(values), validate=validate)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Row `i` ends just before `row_limits[i]`."""
        factory = RowPartition.from_row_limits
        return cls._from_encoding(values, factory, row_limits, validate=validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: Any,
        nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """Value `j` lies in row `value_rowids[j]`. The ids must be sorted."""
        factory = RowPartition.from_value_rowids
        return cls._from_encoding(values, factory, value_rowids, nrows, validate=validate)

    @classmethod
    def from_uniform_row_length(
        cls,
        values: Any,
        uniform_row_length: Any,
        nrows: Any = None,
        validate: bool = True,
        name: str | None = None,
    ) -> RaggedTensor:
        """Every row has the same length, so the new dimension is not ragged."""
        values = as_ragged_or_dense(values)
        encoding = uniform_row_length, row_count(values), nrows
        factory = RowPartition.from_uniform_row_length
        return cls._from_encoding(values, factory, *encoding, validate=validate)

    @classmethod
    def from_nested_row_splits(
        cls,
        flat_values: Any,
        nested_row_splits: Any,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """As `from_row_splits`, for several dimensions, the outermost first."""
        for splits in _inner_first(nested_row_splits):
            flat_values = cls.from_row_splits(flat_values, splits, validate=validate)
        return flat_values

    @classmethod
    def from_nested_row_lengths(
        cls,
        flat_values: Any,
        nested_row_lengths: Any,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """As `from_row_lengths`, for several dimensions, the outermost first."""
        for lengths in _inner_first(nested_row_lengths):
            flat_values = cls.from_row_lengths(flat_values, lengths, validate=validate)
        return flat_values

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """As `from_value_rowids`, for several dimensions, the outermost first."""
        levels = _inner_first(nested_value_rowids)
        counts = [None] * len(levels) if nested_nrows is None else _inner_first(nested_nrows)
        if len(counts) != len(levels):
            raise ValueError("`nested_nrows` must be as long as `nested_value_rowids`.")
        for ids, count in zip(levels, counts, strict=True):
            flat_values = cls.from_value_rowids(flat_values, ids, count, validate=validate)
        return flat_values

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> Any:
        """The rows of a dense tensor, cut to `lengths` or stripped of trailing `padding`."""
        dtype = splits_dtype(row_splits_dtype)
        return _algorithms().from_dense(convert(tensor), lengths, padding, ragged_rank, dtype)

    @classmethod
    def from_sparse(
        cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64
    ) -> Any:
        """The rows of a sparse matrix whose entries fill each row from the left."""
        return _algorithms().from_sparse(st_input, splits_dtype(row_splits_dtype))

    @property
    def dtype(self) -> DType:
        return self.flat_values.dtype

    @property
    def shape(self) -> TensorShape:
        return self._row_partition._type_spec.shape.concatenate(self._values.shape[1:])

    def get_shape(self) -> TensorShape:
        return self.shape

    @property
    def ragged_rank(self) -> int:
        return len(self._partitions)

    @property
    def values(self) -> Any:
        return self._values

    @property
    def flat_values(self) -> Tensor:
        """The dense tensor under all the partitions."""
        values = self._values
        return values.flat_values if isinstance(values, RaggedTensor) else convert(values)

    @property
    def _partitions(self) -> list[RowPartition]:
        return [self._row_partition, *partitions_of(self._values)]

    @property
    def row_splits(self) -> Tensor:
        return self._row_partition.row_splits()

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        return tuple(partition.row_splits() for partition in self._partitions)

    @property
    def uniform_row_length(self) -> Tensor | None:
        return self._row_partition.uniform_row_length()

    def value_rowids(self, name: str | None = None) -> Tensor:
        ids = self._row_partition.value_rowids()
        ids.set_shape(self._values.shape[:1])
        return ids

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        inner = self._values.nested_value_rowids() if self.ragged_rank > 1 else ()
        return self.value_rowids(), *inner

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        count = self._row_partition.nrows()
        return count if out_type is None else cast(count, dtypes.as_dtype(out_type))

    def row_starts(self, name: str | None = None) -> Tensor:
        return self._row_partition.row_starts()

    def row_limits(self, name: str | None = None) -> Tensor:
        return self._row_partition.row_limits()

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The length of each row along `axis`, shaped as the dimensions before it."""
        if axis == 1:
            return self._row_partition.row_lengths()
        return _algorithms().lengths_along(self, axis)

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        return tuple(partition.row_lengths() for partition in self._partitions)

    def bounding_shape(
        self, axis: Any = None, name: str | None = None, out_type: Any = None
    ) -> Tensor:
        """The smallest dense shape that holds this tensor, or its extents along `axis`."""
        dtype = self._row_partition.dtype
        longest = [
            partition.uniform_row_length()
            if partition.is_uniform()
            else largest(partition.row_lengths())
            for partition in self._partitions
        ]
        shape = join(ops.Pack([self.nrows(), *longest]), shape_of(self.flat_values, dtype)[1:])
        shape = shape if out_type is None else cast(shape, dtypes.as_dtype(out_type))
        return shape if axis is None else take(shape, as_positions(axis))

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows over as many other values."""
        values = as_ragged_or_dense(new_values)
        self._values.shape[:1].merge_with(values.shape[:1])
        return RaggedTensor(values, self._row_partition, internal=True)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        if isinstance(self._values, RaggedTensor):
            new_values = self._values.with_flat_values(new_values)
        return self.with_values(new_values)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        partition = self._row_partition.with_dtype(dtype)
        if partition is self._row_partition:
            return self
        return RaggedTensor(self._values, partition, internal=True)

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """Flattens the dimensions from `outer_axis` to `inner_axis`, both included, into one."""
        return _algorithms().merge_dims(self, outer_axis, inner_axis)

    def to_tensor(
        self, default_value: Any = None, name: str | None = None, shape: Any = None
    ) -> Tensor:
        """A dense tensor, padded with `default_value`, and padded or cut to `shape` if given."""
        return _algorithms().to_dense(self, default_value, shape)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        return SparseTensor(*_algorithms().sparse_parts(self))

    def _has_value(self) -> bool:
        return all(
            isinstance(part, EagerTensor) for part in (self.flat_values, *self.nested_row_splits)
        )

    def _rows(self, values: Callable[[Any], Any]) -> list[Any]:
        if not self._has_value():
            raise ValueError("A RaggedTensor has no value while a function is being traced.")
        items = values(self._values)
        return [items[start:end] for start, end in itertools.pairwise(self.row_splits.numpy())]

    def numpy(self) -> Any:
        """An array of the rows, which has dtype object unless they all have one shape."""
        rows = self._rows(lambda values: values.numpy())
        if not rows:
            return np.zeros([n or 0 for n in self.shape], self.dtype.numpy)
        if len({row.shape for row in rows}) == 1:
            return np.stack(rows)
        return np.fromiter(rows, object)

    def to_list(self) -> list[Any]:
        return self._rows(lambda v: v.to_list() if is_ragged(v) else v.numpy().tolist())

    @property
    def _type_spec(self) -> RaggedTensorSpec:
        return RaggedTensorSpec(self.shape, self.dtype, self.ragged_rank, self._row_partition.dtype)

    def __getitem__(self, key: Any) -> Any:
        return _algorithms().get_item(self, key)

    def __iter__(self) -> Iterator[Any]:
        count = self.shape[0]
        if count is None:
            raise errors.OperatorNotAllowedInGraphError(
                "Cannot iterate over a RaggedTensor whose number of rows is unknown."
            )
        return (self[row] for row in range(count))

    def __bool__(self) -> NoReturn:
        raise TypeError("A RaggedTensor cannot be used as a bool.")

    def __hash__(self) -> int:
        graph = getattr(self.row_splits, "graph", None)
        if graph is not None and not graph.building_function:
            return id(self)  # It may be the key of a feed.
        raise TypeError("RaggedTensor is unhashable.")

    def _compare(self, other: Any, comparison: Callable[..., Any], if_unlike: bool) -> Any:
        if other is None:
            return if_unlike
        try:
            return _algorithms().elementwise(comparison, self, other)
        except (errors.InvalidArgumentError, ValueError):
            return if_unlike

    def __eq__(self, other: Any) -> Any:
        return self._compare(other, ops.Equal, if_unlike=False)

    def __ne__(self, other: Any) -> Any:
        return self._compare(other, ops.NotEqual, if_unlike=True)

    def __neg__(self) -> RaggedTensor:
        return self.with_flat_values(-self.flat_values)

    def __abs__(self) -> RaggedTensor:
        return self.with_flat_values(abs(self.flat_values))

    def __invert__(self) -> RaggedTensor:
        return self.with_flat_values(~self.flat_values)

    def __repr__(self) -> str:
        if not self._has_value():
            return f"tf.RaggedTensor(values={self._values!s}, row_splits={self.row_splits!s})"
        with np.printoptions(formatter={"all": _describe}):
            return f"<tf.RaggedTensor {_describe(self.numpy())}>"


def _binary_operator(function: Callable[..., Any], reflected: bool) -> Callable[..., Any]:
    def method(self: RaggedTensor, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        return _algorithms().elementwise(function, *operands)

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _function = getattr(operator, f"__{_name}__")
    setattr(RaggedTensor, f"__{_name}__", _binary_operator(_function, reflected=False))
    setattr(RaggedTensor, f"__r{_name}__", _binary_operator(_function, reflected=True))
for _name in ("lt", "le", "gt", "ge"):
    setattr(RaggedTensor, f"__{_name}__", _binary_operator(getattr(operator, _name), False))


def _describe(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return str(value)
    return np.array2string(value, separator=", ") if value.size else repr(value.tolist())


def _inner_first(levels: Any) -> list[Any]:
    if isinstance(levels, Tensor):
        raise TypeError("Expected a list with one tensor for each dimension, but got a tensor.")
    return list(levels)[::-1]


def is_ragged(value: Any) -> bool:
    return isinstance(value, RaggedTensor)


def as_ragged_or_dense(value: Any, hint: DType | None = None) -> Any:
    return value if is_ragged(value) else convert(value, hint=hint)


def partitions_of(value: Any) -> list[RowPartition]:
    """The partitions of a ragged or dense tensor, the outermost first."""
    return value._partitions if isinstance(value, RaggedTensor) else []


def flat_values_of(value: Any) -> Tensor:
    return value.flat_values if isinstance(value, RaggedTensor) else convert(value)


def positions_dtype(*values: Any) -> DType:
    """The dtype of row splits for a result: int32 only if all ragged inputs have it."""
    found = {value.row_splits.dtype for value in values if is_ragged(value)}
    return dtypes.int32 if found == {dtypes.int32} else dtypes.int64


def row_count(value: Any, dtype: DType = dtypes.int64) -> Tensor:
    return value.nrows(dtype) if isinstance(value, RaggedTensor) else extent(value, 0, dtype)


def partitioned(values: Any, *partitions: RowPartition) -> Any:
    """`values` under partitions that are known to fit it, the outermost first."""
    for partition in reversed(partitions):
        values = RaggedTensor(values, partition, internal=True)
    return values


class RaggedTensorSpec(ShapedSpec):
    """Describes a RaggedTensor. With a ragged rank of 0, it describes a dense tensor."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
        flat_values_spec: TensorSpec | None = None,
    ) -> None:
        self.shape = TensorShape(shape)
        self.dtype: DType = dtypes.as_dtype(dtype)
        self.row_splits_dtype = splits_dtype(row_splits_dtype)
        self.flat_values_spec = flat_values_spec
        rank = self.shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("Give `ragged_rank`, or a `shape` whose rank is known.")
            ragged_rank = rank - 1
        self.ragged_rank = operator.index(ragged_rank)
        if rank is not None and self.ragged_rank >= rank:
            raise ValueError(f"`ragged_rank` is {ragged_rank}, but must be less than rank {rank}.")
        if flat_values_spec is not None and flat_values_spec.dtype is not self.dtype:
            raise ValueError(f"`flat_values_spec` must have dtype {self.dtype.name}.")

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        return value._type_spec

    @property
    def value_type(self) -> type:
        return RaggedTensor if self.ragged_rank else Tensor

    def _serialize(self) -> tuple[Any, ...]:
        parts = self.shape, self.dtype, self.ragged_rank, self.row_splits_dtype
        return parts if self.flat_values_spec is None else (*parts, self.flat_values_spec)

    def _with_shape(self, shape: TensorShape, ranks_added: int) -> TypeSpec:
        rank = self.ragged_rank + ranks_added
        if rank < 0:
            return TensorSpec(shape, self.dtype)
        return RaggedTensorSpec(shape, self.dtype, rank, self.row_splits_dtype)

    def _paired_parts(self, other: TypeSpec) -> list[tuple[Any, Any]]:
        return list(zip(self._serialize(), other._serialize(), strict=False))

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        if not self.ragged_rank and isinstance(spec_or_value, Tensor | TensorSpec):
            return TensorSpec(self.shape, self.dtype).is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    def _partition_specs(self) -> list[RowPartitionSpec]:
        return [
            RowPartitionSpec(
                [None if level else self.shape[0], self.shape[level + 1]], self.row_splits_dtype
            )
            for level in range(self.ragged_rank)
        ]

    @property
    def _component_specs(self) -> list[TensorSpec]:
        inner = self.shape[self.ragged_rank + 1 :]
        shape = TensorShape([None]).concatenate(inner) if self.ragged_rank else self.shape
        values = self.flat_values_spec or TensorSpec(shape, self.dtype)
        return [values, *(spec._component_specs for spec in self._partition_specs())]

    def _to_components(self, value: Any) -> list[Tensor]:
        return [flat_values_of(value), *(level.row_splits() for level in partitions_of(value))]

    def _from_components(self, components: Sequence[Any]) -> Any:
        pairs = zip(self._partition_specs(), components[1:], strict=True)
        return partitioned(convert(components[0]), *(spec._from_components(c) for spec, c in pairs))
