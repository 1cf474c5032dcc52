"""Arithmetic on vectors of positions, from which sparse and ragged functions are composed."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops.building import cast, int_vector, shape_of


def require(condition: Tensor, message: str) -> None:
    """Raises InvalidArgumentError, now or when the graph runs, unless all of `condition` holds."""
    known = static_value(condition)
    if known is None:
        ops.Assert.many(ops.All(ops.Reshape(condition, [-1]), 0), [message])
    elif not known.all():
        raise errors.invalid_argument(message)


def require_equal(first: Tensor, second: Tensor, message: str) -> None:
    """As `require`, for two vectors that may differ in length too."""
    if first is not second:
        require(ops.Equal(extent(first), extent(second)), message)
        require(ops.Equal(first, cast(second, first.dtype)), message)


def known_rank(x: Any, purpose: str) -> int:
    if x.shape.rank is None:
        raise ValueError(f"The rank of the input must be known {purpose}.")
    return int(x.shape.rank)


def known_integer(value: Any, name: str) -> int:
    known = static_value(convert(value))
    if known is None:
        raise ValueError(f"`{name}` must be known while tracing.")
    return int(known.item())


def positive_axis(axis: Any, rank: int | None, name: str = "axis") -> int:
    position = known_integer(axis, name)
    if rank is None:
        if position < 0:
            raise ValueError(f"`{name}` can be negative only if the rank of the input is known.")
        return position
    if not -rank <= position < rank:
        raise ValueError(f"`{name}` is {position}, which is not in [{-rank}, {rank}).")
    return position % rank


def as_positions(value: Any, dtype: DType = dtypes.int64) -> Tensor:
    """Integers of any width as a tensor of `dtype`."""
    tensor = convert(value, hint=dtype)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Expected integers, but got {tensor.dtype.name}.")
    return cast(tensor, dtype)


def extent(x: Tensor, axis: int = 0, dtype: DType = dtypes.int64) -> Tensor:
    """The size of one dimension, as a scalar."""
    if x.shape.rank == 0:
        raise ValueError("Expected a tensor of at least rank 1, but got a scalar.")
    known = x.shape[axis]
    return ops.Shape(x, out_type=dtype)[axis] if known is None else int_vector(known, dtype)


def arange(count: Tensor) -> Tensor:
    return ops.Range(0, count, 1)


def take(x: Tensor, positions: Tensor) -> Tensor:
    return ops.GatherV2(x, positions, 0)


def join(*parts: Any) -> Tensor:
    """Concatenates along the first axis."""
    return ops.ConcatV2(parts, 0) if len(parts) > 1 else convert(parts[0])


def nonzero(mask: Tensor) -> Tensor:
    return ops.Where(mask)[:, 0]


def largest(sizes: Tensor) -> Tensor:
    """The maximum of a vector, and at least 0."""
    return ops.Maximum(ops.Max(sizes, 0), 0)


def count_by(ids: Tensor, count: Tensor, dtype: DType) -> Tensor:
    """How often each of `count` ids occurs."""
    return ops.UnsortedSegmentSum(cast(ops.OnesLike(ids), dtype), ids, count)


def sorted_rows(matrix: Tensor) -> list[Tensor]:
    """The rows of an int64 matrix in lexicographic order, and where each came from."""
    any_shape = ops.Fill(extent(matrix, 1)[None], int_vector(0, dtypes.int64))
    return ops.SparseReorder.many(matrix, arange(extent(matrix)), any_shape)


def distinct_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of an int64 matrix, sorted, and each row's position among them."""
    ordered, order = sorted_rows(matrix)
    count = extent(matrix)
    is_first = join([True], ops.Any(ops.NotEqual(ordered[1:], ordered[:-1]), 1))[:count]
    ids = ops.Cumsum(cast(is_first, dtypes.int64), 0) - 1
    return take(ordered, nonzero(is_first)), ops.ScatterNd(order[:, None], ids, count[None])


def log_softmax_by_group(values: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    shifted = values - take(ops.StopGradient(ops.UnsortedSegmentMax(values, ids, count)), ids)
    return shifted - ops.Log(take(ops.UnsortedSegmentSum(ops.Exp(shifted), ids, count), ids))


def reshape_leading(x: Tensor, replaced: int, extents: Tensor) -> Tensor:
    """`x` with `extents` in place of its first `replaced` dimensions."""
    return ops.Reshape(x, join(extents, shape_of(x, extents.dtype)[replaced:]))


def merge_leading(x: Tensor, count: int) -> Tensor:
    """`x` with its first `count` dimensions merged into one."""
    if count == 1:
        return x
    return reshape_leading(x, count, ops.Prod(shape_of(x, dtypes.int64)[:count], 0, keep_dims=True))


def zero_of(dtype: DType) -> Tensor:
    return convert(b"" if dtype is dtypes.string else False, dtype)
