"""Making sparse tensors, and making them dense."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.vectors import arange, as_positions, join, require_equal, zero_of
from tensorbrook._src.ops.building import cast, shape_of


def as_sparse(value: Any) -> SparseTensor:
    if not isinstance(value, SparseTensor):
        raise TypeError(f"Expected a SparseTensor, but got a {type(value).__name__}.")
    return value


def parts_of(value: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The inputs by which ops take a sparse tensor."""
    sparse = as_sparse(value)
    return sparse.indices, sparse.values, sparse.dense_shape


def sparse_like(model: SparseTensor, indices: Tensor, values: Tensor) -> SparseTensor:
    """Other entries in the shape of `model`."""
    result = SparseTensor(indices, values, model.dense_shape)
    result.set_shape(model.shape)
    return result


@api
def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The elements of a tensor that are not zero, or not the empty string."""
    dense = convert(tensor)
    indices = ops.Where(ops.NotEqual(dense, zero_of(dense.dtype)))
    return SparseTensor(indices, ops.GatherNd(dense, indices), shape_of(dense, dtypes.int64))


@api
def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """A dense tensor, with `default_value` wherever the sparse one has no entry."""
    indices, values, dense_shape = parts_of(sp_input)
    default = zero_of(values.dtype) if default_value is None else default_value
    dense = ops.SparseToDense(
        indices, dense_shape, values, default, validate_indices=validate_indices
    )
    dense.set_shape(sp_input.shape)
    return dense


@api
def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """Replaces the last dimension with flags that tell which ids each row holds."""
    indices, ids, dense_shape = parts_of(sp_input)
    places = ops.ConcatV2([indices[:, :-1], as_positions(ids)[:, None]], 1)
    shape = join(dense_shape[:-1], as_positions(vocab_size)[None])
    return ops.SparseToDense(places, shape, True, False, validate_indices=False)


@api
def eye(
    num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> SparseTensor:
    """A sparse matrix with ones on its diagonal."""
    rows = as_positions(num_rows)
    columns = rows if num_columns is None else as_positions(num_columns)
    diagonal = arange(ops.Minimum(rows, columns))
    ones = cast(ops.OnesLike(diagonal), dtypes.as_dtype(dtype))
    return SparseTensor(ops.Pack([diagonal, diagonal], axis=1), ones, ops.Pack([rows, columns]))


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Calls `op` with the values of all sparse arguments, which must have the same indices."""
    sparse = [leaf for leaf in nest.flatten((args, kwargs)) if isinstance(leaf, SparseTensor)]
    if not sparse:
        raise ValueError("At least one argument of map_values must be a SparseTensor.")
    for other in sparse[1:]:
        require_equal(sparse[0].dense_shape, other.dense_shape, "The sparse shapes must be equal")
        require_equal(sparse[0].indices, other.indices, "The sparse indices must be equal")
    args, kwargs = nest.map_structure(
        lambda leaf: leaf.values if isinstance(leaf, SparseTensor) else leaf, (args, kwargs)
    )
    return sparse[0].with_values(op(*args, **kwargs))
