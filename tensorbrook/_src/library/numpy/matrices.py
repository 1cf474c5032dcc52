"""Diagonals, triangles and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.linalg import products
from tensorbrook._src.library.numpy import reductions
from tensorbrook._src.library.numpy.creation import arange, with_min_rank
from tensorbrook._src.library.numpy.elementwise import multiply
from tensorbrook._src.library.numpy.promotion import asarray, promoted, refuse, result_type
from tensorbrook._src.library.numpy.shaping import broadcast_arrays, moveaxis, ravel, static_rank
from tensorbrook._src.ops import building
from tensorbrook._src.ops.building import cast, extent, extents, index_value, joined


def _diagonal_numbers(rows: Any, columns: Any) -> Tensor:
    """A matrix whose elements tell how far above the main diagonal they are."""
    counts = index_value(rows), index_value(rows if columns is None else columns)
    row, column = (ops.Range(0, count, 1) for count in counts)
    return column - row[:, None]


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Tensor:
    """A matrix with ones on diagonal `k`."""
    return asarray(ops.Equal(_diagonal_numbers(N, M), index_value(k)), dtype or float)


def identity(n: Any, dtype: Any = float) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    """A matrix with ones on and below diagonal `k`."""
    return asarray(_diagonal_numbers(N, M) <= index_value(k), dtype or float)


def _triangle(m: Any, keeps: Callable[[Tensor], Tensor]) -> Tensor:
    x = asarray(m)
    if rank_of(x) in (0, 1):
        raise ValueError(f"A triangle needs a matrix, but the shape is {x.shape}.")
    return ops.SelectV2(keeps(_diagonal_numbers(extent(x, -2), extent(x, -1))), x, ops.ZerosLike(x))


def tril(m: Any, k: Any = 0) -> Tensor:
    """Zeroes what lies above diagonal `k`."""
    return _triangle(m, lambda diagonals: diagonals <= index_value(k))


def triu(m: Any, k: Any = 0) -> Tensor:
    """Zeroes what lies below diagonal `k`."""
    return _triangle(m, lambda diagonals: diagonals >= index_value(k))


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal of the matrices that two axes form, as the last axis."""
    x = moveaxis(a, (axis1, axis2), (-2, -1))
    x = x[..., max(-offset, 0) :, max(offset, 0) :]
    return ops.MatrixDiagPart(x)


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
    """The sum of a diagonal."""
    line = diagonal(asarray(a, dtype), offset, axis1, axis2)
    return reductions.sum(line, -1, None if line.dtype.is_bool else line.dtype)


def diag(v: Any, k: int = 0) -> Tensor:
    """Diagonal `k` of a matrix, or a matrix with a vector on that diagonal."""
    v = asarray(v)
    if static_rank(v) not in (1, 2):
        raise ValueError(f"`diag` takes a vector or a matrix, but the shape is {v.shape}.")
    return diagflat(v, k) if rank_of(v) == 1 else diagonal(v, k)


def diagflat(v: Any, k: int = 0) -> Tensor:
    """A matrix with all elements of `v` on diagonal `k`."""
    above, below = max(k, 0), max(-k, 0)
    return ops.Pad(ops.MatrixDiag(ravel(v)), [[below, above], [above, below]])


def diag_indices(n: Any, ndim: int = 2) -> tuple[Tensor, ...]:
    """The indices of the main diagonal of an array with `ndim` axes of length `n`."""
    if ndim < 0 or (isinstance(n, int) and n < 0):
        raise ValueError(f"`n` and `ndim` must not be negative, but are {n} and {ndim}.")
    return (ops.Range(0, index_value(n), 1),) * ndim


def vander(x: Any, N: Any = None, increasing: bool = False) -> Tensor:
    """A matrix whose columns are the first `N` powers of a vector, by default the highest first."""
    x = asarray(x)
    x.shape.assert_has_rank(1)
    if isinstance(N, int) and N < 0:
        raise ValueError(f"`N` must not be negative, but is {N}.")
    exponents = arange(extent(x, 0) if N is None else N, dtype=x.dtype)
    return ops.Pow(x[:, None], exponents if increasing else exponents[::-1])


def _contracted(contract: Callable[..., Tensor], *operands: Any) -> Tensor:
    """A product of promoted operands. The ops have no kernels for bools and narrow integers."""
    tensors = promoted(*operands)
    dtype = tensors[0].dtype
    is_narrow = dtype.is_bool or (dtype.is_integer and dtype.size < 4) or dtype.is_unsigned
    return cast(contract(*(cast(x, dtypes.int64) if is_narrow else x for x in tensors)), dtype)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    """Sums products over the last `axes` of `a` and the first of `b`, or over two lists of axes."""
    return _contracted(lambda x, y: products.tensordot(x, y, axes), a, b)


def _summed_product(a: Any, b: Any, axis_of_b: int) -> Tensor:
    a, b = promoted(a, b)
    if 0 in (static_rank(a), static_rank(b)):
        return multiply(a, b)
    return tensordot(a, b, [[-1], [max(axis_of_b, -static_rank(b))]])


def dot(a: Any, b: Any) -> Tensor:
    """Sums products over the last axis of `a` and the last but one, or only, axis of `b`."""
    return _summed_product(a, b, -2)


def inner(a: Any, b: Any) -> Tensor:
    """Sums products over the last axis of each."""
    return _summed_product(a, b, -1)


def vdot(a: Any, b: Any) -> Tensor:
    """The dot product of all elements, with those of `a` conjugated."""
    a, b = promoted(a, b)
    return inner(building.conj(ravel(a)), ravel(b))


def outer(a: Any, b: Any) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix."""
    a, b = promoted(a, b)
    return multiply(ravel(a)[:, None], ravel(b))


def matmul(x1: Any, x2: Any) -> Tensor:
    """The product of matrices, in batches. Either side may be a vector."""
    x1, x2 = promoted(x1, x2)
    ranks = rank_of(x1), rank_of(x2)
    if 0 in ranks:
        raise ValueError(f"`matmul` takes no scalars, but got shapes {x1.shape} and {x2.shape}.")
    return dot(x1, x2) if 1 in ranks else _contracted(products.matmul, x1, x2)


def einsum(subscripts: str, *operands: Any, **kwargs: Any) -> Tensor:
    """A sum of products in Einstein's notation. It takes `dtype`, `casting` and `optimize`."""
    casting, dtype = kwargs.pop("casting", "safe"), kwargs.pop("dtype", None)
    kwargs.pop("optimize", None)  # The order is always optimised.
    refuse(**kwargs)
    if casting not in ("safe", "no"):
        raise ValueError(f"`casting` must be 'safe' or 'no', not {casting!r}.")
    tensors = [asarray(each) for each in operands]
    wanted = result_type(tensors if dtype is None else dtype)
    for each in tensors:
        if each.dtype is not wanted and (casting == "no" or result_type(each, wanted) != wanted):
            raise TypeError(f"{casting=} does not let {each.dtype.name} become {wanted.name}.")
    tensors = [cast(each, wanted) for each in tensors]
    return _contracted(lambda *inputs: products.einsum(subscripts, *inputs), *tensors)


def kron(a: Any, b: Any) -> Tensor:
    """The Kronecker product: a copy of `b` for each element of `a`, scaled by it."""
    a, b = promoted(a, b)
    rank = max(static_rank(a), static_rank(b))
    a, b = with_min_rank(a, rank), with_min_rank(b, rank)
    blocks = multiply(a[(slice(None), None) * rank], b[(None, slice(None)) * rank])
    return ops.Reshape(blocks, joined([m * n for m, n in zip(extents(a), extents(b), strict=True)]))


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """The cross product of vectors of 2 or 3 elements; only its last element if both have 2."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promoted(a, b)
    vectors = [moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)]
    lengths = [x.shape[-1] for x in vectors]
    if not set(lengths) <= {2, 3}:
        raise ValueError(f"The vectors must be known to have 2 or 3 elements, but have {lengths}.")
    padded = [ops.ConcatV2([x, ops.ZerosLike(x)], -1)[..., :3] for x in vectors]
    product = ops.Cross(*broadcast_arrays(*padded))
    return product[..., 2] if lengths == [2, 2] else moveaxis(product, -1, axisc)
