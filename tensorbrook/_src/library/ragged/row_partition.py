"""How a sequence of values is cut into rows."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.vectors import (
    arange,
    as_positions,
    count_by,
    extent,
    join,
    largest,
    require,
    require_equal,
    take,
)
from tensorbrook._src.ops.building import cast, int_vector


def splits_dtype(dtype: Any) -> DType:
    result = dtypes.as_dtype(dtype)
    if result not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"Row partitions must be int32 or int64, not {result.name}.")
    return result


def _convert(value: Any, name: str, rank: int, dtype: Any, dtype_hint: Any) -> Tensor:
    """An argument of a factory. Arrays keep an int32 dtype, as tensors do."""
    if dtype is None and not is_tensor_like(value) and getattr(value, "dtype", None) == "int32":
        dtype = dtypes.int32
    wanted = None if dtype is None else splits_dtype(dtype)
    tensor = convert(value, wanted, splits_dtype(dtype_hint or dtypes.int64))
    splits_dtype(tensor.dtype)
    if tensor.shape.rank not in (None, rank):
        raise ValueError(f"`{name}` must be rank {rank}, but has shape {tensor.shape}.")
    return tensor if tensor.shape.rank == rank else ops.EnsureShape(tensor, shape=(None,) * rank)


def _require_sorted(vector: Tensor, name: str) -> None:
    require(vector[1:] >= vector[:-1], f"`{name}` must be sorted in ascending order")
    require(vector[:1] >= 0, f"`{name}` must not be negative")


def _static_integer(tensor: Tensor | None) -> int | None:
    known = None if tensor is None else static_value(tensor)
    return None if known is None else int(known)


class RowPartition(CompositeTensor):
    """Cuts values into rows: row `i` holds those from `row_splits[i]` up to `row_splits[i + 1]`."""

    def __init__(
        self,
        row_splits: Tensor,
        row_lengths: Tensor | None = None,
        value_rowids: Tensor | None = None,
        nrows: Tensor | None = None,
        uniform_row_length: Tensor | None = None,
        nvals: Tensor | None = None,
        internal: bool = False,
    ) -> None:
        if not internal:
            raise ValueError("Make a RowPartition with one of its `from_...` methods.")
        # All but the splits are optional: encodings that the maker had at hand.
        self._row_splits = row_splits
        self._row_lengths = row_lengths
        self._value_rowids = value_rowids
        self._nrows = nrows
        self._uniform_row_length = uniform_row_length
        self._nvals = nvals

    @classmethod
    def from_row_splits(
        cls, row_splits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        splits = _convert(row_splits, "row_splits", 1, dtype, dtype_hint)
        if splits.shape[0] == 0:
            raise errors.invalid_argument("`row_splits` must not be empty")
        if validate:
            require(ops.Equal(splits[0], 0), "`row_splits` must start with 0")
            _require_sorted(splits, "row_splits")
        return cls(splits, internal=True)

    @classmethod
    def from_row_lengths(
        cls, row_lengths: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        lengths = _convert(row_lengths, "row_lengths", 1, dtype, dtype_hint)
        if validate:
            require(lengths >= 0, "`row_lengths` must not be negative")
        return cls(join([0], ops.Cumsum(lengths, 0)), lengths, internal=True)

    @classmethod
    def from_row_starts(
        cls,
        row_starts: Any,
        nvals: Any,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> RowPartition:
        starts = _convert(row_starts, "row_starts", 1, dtype, dtype_hint)
        return cls.from_row_splits(join(starts, as_positions(nvals, starts.dtype)[None]), validate)

    @classmethod
    def from_row_limits(
        cls, row_limits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> RowPartition:
        limits = _convert(row_limits, "row_limits", 1, dtype, dtype_hint)
        return cls.from_row_splits(join([0], limits), validate)

    @classmethod
    def from_value_rowids(
        cls,
        value_rowids: Any,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> RowPartition:
        ids = _convert(value_rowids, "value_rowids", 1, dtype, dtype_hint)
        needed = largest(ids[-1:] + 1)
        count = needed if nrows is None else as_positions(nrows, ids.dtype)
        if static_value(count < needed):
            raise ValueError(
                f"`nrows` is {nrows}, but the row ids call for {static_value(needed)}."
            )
        if validate:
            _require_sorted(ids, "value_rowids")
            require(count >= needed, "`nrows` must be greater than all of `value_rowids`")
        lengths = count_by(ids, count, ids.dtype)
        return cls(join([0], ops.Cumsum(lengths, 0)), lengths, ids, count, internal=True)

    @classmethod
    def from_uniform_row_length(
        cls,
        uniform_row_length: Any,
        nvals: Any = None,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> RowPartition:
        if nvals is None and nrows is None:
            raise ValueError("Give `nvals`, `nrows` or both.")
        length = _convert(uniform_row_length, "uniform_row_length", 0, dtype, dtype_hint)
        total = None if nvals is None else as_positions(nvals, length.dtype)
        if nrows is None and total is not None:
            nrows = total // ops.Maximum(length, 1)
        count = as_positions(nrows, length.dtype)
        if validate:
            require(ops.Minimum(length, count) >= 0, "The rows' length and number must be >= 0")
        if validate and total is not None:
            message = "The number of values must be `uniform_row_length` times `nrows`"
            if static_value(ops.NotEqual(length * count, total)):
                raise ValueError(f"{message}, but is {static_value(total)}.")
            require(ops.Equal(length * count, total), message)
        return cls(arange(count + 1) * length, None, None, count, length, length * count, True)

    @property
    def dtype(self) -> DType:
        return self._row_splits.dtype

    def row_splits(self) -> Tensor:
        return self._row_splits

    def row_starts(self) -> Tensor:
        return self._row_splits[:-1]

    def row_limits(self) -> Tensor:
        return self._row_splits[1:]

    def row_lengths(self) -> Tensor:
        if self._row_lengths is not None:
            return self._row_lengths
        return self.row_limits() - self.row_starts()

    def value_rowids(self) -> Tensor:
        """For each value, the row that it lies in."""
        if self._value_rowids is not None:
            return self._value_rowids
        rows_ending = count_by(self.row_limits(), self.nvals() + 1, self.dtype)
        return ops.Cumsum(rows_ending, 0)[:-1]

    def offsets_in_rows(self) -> Tensor:
        """For each value, its position within its row."""
        return arange(self.nvals()) - take(self._row_splits, self.value_rowids())

    def nrows(self) -> Tensor:
        return extent(self._row_splits, 0, self.dtype) - 1 if self._nrows is None else self._nrows

    def nvals(self) -> Tensor:
        return self._row_splits[-1] if self._nvals is None else self._nvals

    def uniform_row_length(self) -> Tensor | None:
        return self._uniform_row_length

    def is_uniform(self) -> bool:
        return self._uniform_row_length is not None

    @property
    def static_nrows(self) -> int | None:
        count = self._row_splits.shape[0]
        return _static_integer(self._nrows) if count is None else count - 1

    @property
    def static_nvals(self) -> int | None:
        if self._value_rowids is not None:
            return self._value_rowids.shape[0]
        return _static_integer(self._nvals)

    @property
    def static_uniform_row_length(self) -> int | None:
        return _static_integer(self._uniform_row_length)

    def with_dtype(self, dtype: Any) -> RowPartition:
        wanted = splits_dtype(dtype)
        if wanted is self.dtype:
            return self
        length = self._uniform_row_length
        return from_splits(
            cast(self._row_splits, wanted), None if length is None else cast(length, wanted)
        )

    @property
    def _type_spec(self) -> RowPartitionSpec:
        return RowPartitionSpec([self.static_nrows, self.static_uniform_row_length], self.dtype)

    def __repr__(self) -> str:
        if self.is_uniform():
            length = self._uniform_row_length
            return f"tf.RowPartition(nrows={self.nrows()}, uniform_row_length={length})"
        return f"tf.RowPartition(row_splits={self._row_splits})"


class RowPartitionSpec(TypeSpec):
    """Describes a RowPartition. `shape` holds the number of rows and their uniform length."""

    def __init__(self, shape: Any, dtype: DType) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtype

    @property
    def value_type(self) -> type:
        return RowPartition

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    @property
    def _component_specs(self) -> TensorSpec:
        count = self.shape[0]
        return TensorSpec([None if count is None else count + 1], self.dtype)

    def _to_components(self, value: Any) -> Any:
        return value.row_splits()

    def _from_components(self, components: Any) -> RowPartition:
        splits, length = convert(components), self.shape[1]
        return from_splits(splits, None if length is None else int_vector(length, splits.dtype))


def from_splits(row_splits: Tensor, uniform_row_length: Tensor | None = None) -> RowPartition:
    """A partition from tensors that are known to be valid, as the next two also are."""
    return RowPartition(row_splits, uniform_row_length=uniform_row_length, internal=True)


def from_lengths(row_lengths: Tensor) -> RowPartition:
    return RowPartition.from_row_lengths(row_lengths, validate=False)


def uniform(nrows: Any, length: Any, dtype: DType) -> RowPartition:
    return RowPartition.from_uniform_row_length(
        as_positions(length, dtype), nrows=nrows, validate=False
    )


def ranges(starts: Tensor, limits: Tensor, step: Any = 1) -> tuple[RowPartition, Tensor]:
    """One row of positions for each pair of bounds."""
    splits, positions = ops.RaggedRange.many(starts, limits, step, Tsplits=starts.dtype)
    return from_splits(splits), positions


def require_same_rows(first: RowPartition, second: RowPartition, what: str) -> None:
    message = f"{what} must have the same rows, but their row splits differ"
    require_equal(first.row_splits(), second.row_splits(), message)
