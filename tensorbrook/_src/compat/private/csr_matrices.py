"""The private functions with which Keras multiplies two sparse tensors.

TensorFlow holds such a matrix in a variant tensor. Here it stays a SparseTensor, in row order.
"""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.arrays.joining import repeat
from tensorbrook._src.library.sparse.layout import reorder, transpose
from tensorbrook._src.library.vectors import (
    arange,
    distinct_rows,
    extent,
    join,
    known_rank,
    require,
    require_equal,
    take,
)
from tensorbrook._src.ops.building import conj


def sparse_tensor_to_csr_sparse_matrix(
    indices: Any, values: Any, dense_shape: Any, name: str | None = None
) -> SparseTensor:
    """A matrix, or a batch of matrices, from the parts of a sparse tensor."""
    matrix = SparseTensor(indices, values, dense_shape)
    rank = extent(matrix.dense_shape)
    require((rank == 2) | (rank == 3), "A sparse matrix must have rank 2 or 3")
    return reorder(matrix)


def csr_sparse_matrix_to_sparse_tensor(
    sparse_matrix: SparseTensor, type: Any, name: str | None = None
) -> SparseTensor:
    """The matrix as an object with `indices`, `values` and `dense_shape`."""
    if sparse_matrix.dtype != type:
        raise TypeError(f"The matrix holds {sparse_matrix.dtype.name}, not {type!r}.")
    return sparse_matrix


def _oriented(matrix: SparseTensor, transposed: bool, adjoint: bool) -> SparseTensor:
    if transposed and adjoint:
        raise ValueError("A matrix can be transposed or made adjoint, but not both.")
    if not (transposed or adjoint):
        return matrix
    *batch, rows, columns = range(known_rank(matrix, "to transpose a sparse matrix"))
    turned: SparseTensor = transpose(matrix, [*batch, columns, rows])
    return turned.with_values(conj(turned.values)) if adjoint else turned


def _line_numbers(matrix: SparseTensor, axis: int) -> Tensor:
    """For each entry, the number of its row or column among those of the whole batch."""
    batch = ops.Sum(matrix.indices[:, :-2], 1)
    return batch * matrix.dense_shape[axis] + matrix.indices[:, axis]


def sparse_matrix_sparse_mat_mul(
    a: SparseTensor,
    b: SparseTensor,
    type: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """The sparse product. Its cost is that of the pairs of entries that meet."""
    a = _oriented(csr_sparse_matrix_to_sparse_tensor(a, type), transpose_a, adjoint_a)
    b = _oriented(csr_sparse_matrix_to_sparse_tensor(b, type), transpose_b, adjoint_b)
    require_equal(
        join(a.dense_shape[:-2], a.dense_shape[-1:]),
        b.dense_shape[:-1],
        "The batch sizes and the inner dimensions of the two sparse matrices must agree",
    )
    rows, columns = _line_numbers(b, -2)[None], _line_numbers(a, -1)[None]
    starts = ops.LowerBound(rows, columns, out_type=dtypes.int64)[0]
    limits = ops.UpperBound(rows, columns, out_type=dtypes.int64)[0]
    left = repeat(arange(extent(a.values)), limits - starts)
    _, right = ops.RaggedRange.many(starts, limits, 1)
    places = ops.ConcatV2([take(a.indices[:, :-1], left), take(b.indices[:, -1:], right)], 1)
    indices, ids = distinct_rows(places)
    products = take(a.values, left) * take(b.values, right)
    values = ops.UnsortedSegmentSum(products, ids, extent(indices))
    return SparseTensor(indices, values, join(a.dense_shape[:-1], b.dense_shape[-1:]))
