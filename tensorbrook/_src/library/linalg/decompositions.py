"""Factoring matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.ops import building, matrices, rules
from tensorbrook._src.ops.decompositions import complex_type


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


class Lu(NamedTuple):
    lu: Tensor
    p: Tensor


@api
def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular L with `L L' = input`; NaN unless `input` is positive definite."""
    return ops.Cholesky(input)


@api
def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    """An orthonormal `q` and an upper triangular `r` whose product is `input`."""
    return Qr(*ops.Qr.many(input, full_matrices=full_matrices))


@api
def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    """Both triangular factors in one matrix, and the order of the rows that they multiply to."""
    return Lu(*ops.Lu.many(input, output_idx_type=output_idx_type))


def permuted_rows(x: Tensor, order: Tensor) -> Tensor:
    """The rows of each matrix in the given order, with the two batch shapes broadcast."""
    shape = ops.BroadcastArgs(building.shape_of(x)[:-1], building.shape_of(order))
    rows = ops.BroadcastTo(x, building.joined(shape, building.extents(x, -1)))
    result = ops.GatherV2(rows, ops.BroadcastTo(order, shape), -2, batch_dims=-1)
    result.set_shape(shapes.broadcast(dims(x), dims(matrices.as_columns(order))))
    return result


def unit_lower(lower_upper: Tensor) -> Tensor:
    """The lower factor of what `lu` packed."""
    rules.require_min_rank(lower_upper._fact, 2, "lower_upper")
    ones = ops.OnesLike(matrices.main_diagonal(lower_upper))
    return ops.MatrixSetDiagV3(ops.MatrixBandPart(lower_upper, -1, 0), ones, 0)


@api
def lu_reconstruct(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The matrix that `lu` factored. Shapes are checked whatever `validate_args` says."""
    factors, order = convert(lower_upper, hint=dtypes.float32), convert(perm)
    shuffled = matrices.product(unit_lower(factors), ops.MatrixBandPart(factors, 0, -1))
    _, inverse_order = ops.TopKV2.many(-order, building.extent(order, -1))
    return permuted_rows(shuffled, inverse_order)


@api
def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """Singular values `s`, largest first; with `compute_uv`, `(s, u, v)` with `tensor = u s v'`."""
    s, u, v = ops.Svd.many(tensor, compute_uv=compute_uv, full_matrices=full_matrices)
    s = building.cast(s, s.dtype.real_dtype)
    return (s, u, v) if compute_uv else s


@api
def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, ...]:
    """Ascending eigenvalues, and eigenvectors as columns, from a Hermitian matrix's lower half."""
    return tuple(ops.SelfAdjointEigV2.many(tensor))


@api
def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    """Ascending eigenvalues, from a Hermitian matrix's lower half."""
    return ops.SelfAdjointEigV2(tensor, compute_v=False)


@api
def eig(tensor: Any, name: str | None = None) -> tuple[Tensor, ...]:
    """Complex eigenvalues, and unit eigenvectors as columns."""
    x = convert(tensor)
    return tuple(ops.Eig.many(x, Tout=complex_type(x.dtype)))


@api
def eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """The complex eigenvalues of each matrix."""
    x = convert(tensor)
    return ops.Eig(x, compute_v=False, Tout=complex_type(x.dtype))


def real_matrix(value: Any) -> Tensor:
    a = convert(value, hint=None if hasattr(value, "dtype") else dtypes.float32)
    if not a.dtype.is_floating:
        raise TypeError(f"`a` must be of a floating-point dtype, not {a.dtype.name}.")
    rules.require_min_rank(a._fact, 2, "a")
    return a


def rounding_error(a: Tensor) -> Tensor:
    """How far rounding may move a singular value of `a`, relative to the largest."""
    longer_side = ops.Maximum(building.extent(a, -2), building.extent(a, -1))
    return building.cast(longer_side, a.dtype) * float(np.finfo(a.dtype.numpy).eps)


@api
def matrix_rank(
    a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The number of singular values above `tol`, which defaults to the rounding error."""
    a = real_matrix(a)
    values = svd(a, compute_uv=False)
    if tol is None:
        tol = rounding_error(a) * ops.Max(values, -1, keep_dims=True)
    return ops.Sum(ops.Cast(values > tol, DstT=dtypes.int32), -1)
