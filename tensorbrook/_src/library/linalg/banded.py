"""Matrices that are given by a few diagonals."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims, rank_of
from tensorbrook._src.ops import building, matrices, rules


@api
def banded_triangular_solve(
    bands: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Solves a triangular system from its diagonals, packed with LEFT_RIGHT alignment."""
    return ops.BandedTriangularSolve(bands, rhs, lower=lower, adjoint=adjoint)


def _from_sequence(diagonals: Any) -> Tensor:
    if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
        raise ValueError("In the 'sequence' format, `diagonals` must be a list of three tensors.")
    above, main, below = convert_together(*diagonals)
    # The outer two may lack the element that lies outside the matrix.
    zero, size = ops.ZerosLike(main[..., :1]), building.extent(main, -1)
    for outer in (above, below):
        length = building.extent(outer, -1)
        if isinstance(size, int) and isinstance(length, int) and size - length not in (0, 1):
            raise ValueError(f"A diagonal has length {length}, but the main one has {size}.")
    above = ops.ConcatV2([above[..., : size - 1], zero], -1)
    below = ops.ConcatV2([zero, below[..., building.extent(below, -1) - size + 1 :]], -1)
    return ops.Pack([above, main, below], axis=-2)


def _compact(diagonals: Any, diagonals_format: str) -> Tensor:
    """The three diagonals as the rows of a matrix, with each column holding one equation."""
    if diagonals_format == "sequence":
        return _from_sequence(diagonals)
    if diagonals_format not in ("compact", "matrix"):
        raise ValueError(f"Unrecognized diagonals_format: {diagonals_format!r}")
    x = convert(diagonals)
    if diagonals_format == "matrix":
        matrices.split_square_shape(x._fact, "diagonals")
        parts = x[..., :, 1:], x, x[..., 1:, :]
        return _from_sequence([matrices.main_diagonal(part) for part in parts])
    if matrices.split_shape(x._fact, "diagonals")[1] not in (None, 3):
        raise ValueError(f"Expected 3 diagonals, but `diagonals` has shape {x.shape}.")
    return x


@api
def tridiagonal_matmul(
    diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """Multiplies `rhs` by a tridiagonal matrix in 'compact', 'sequence' or 'matrix' format."""
    rows = ops.Split.many(-2, _compact(diagonals, diagonals_format), num_split=3)
    return ops.TridiagonalMatMul(*rows, rhs)


@api
def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """Solves a tridiagonal system for right-hand sides that are vectors or matrices."""
    if perturb_singular and not partial_pivoting:
        raise ValueError("`perturb_singular` needs `partial_pivoting`.")
    compact = _compact(diagonals, diagonals_format)
    rhs = convert(rhs, hint=compact.dtype)
    is_vector = rank_of(rhs) is not None and rank_of(rhs) == (rank_of(compact) or 0) - 1
    if is_vector:
        rhs = matrices.as_columns(rhs)
    elif transpose_rhs:
        rhs = matrices.transpose(rhs)
    batch, _, size = matrices.split_shape(compact._fact)
    if not shapes.compatible(matrices.batched(batch, size, None), dims(rhs)):
        raise ValueError(f"`rhs` of shape {rhs.shape} does not fit diagonals of {compact.shape}.")
    x = ops.TridiagonalSolve(
        compact,
        building.conj(rhs) if conjugate_rhs else rhs,
        partial_pivoting=partial_pivoting,
        perturb_singular=perturb_singular,
    )
    return ops.Squeeze(x, squeeze_dims=(-1,)) if is_vector else x


def _selection(values: Tensor, select: str, select_range: Any) -> Tensor:
    """The positions of the wanted eigenvalues."""
    if select == "a":
        return ops.Range(0, building.extent(values, 0), 1)
    if select not in ("i", "v"):
        raise ValueError(f"`select` must be 'a', 'i' or 'v', not {select!r}.")
    low, high = select_range[0], select_range[1]
    if not is_tensor_like(low) and not is_tensor_like(high) and low > high:
        raise ValueError(f"`select_range` is {select_range}, which is empty.")
    if select == "i":
        return ops.Range(low, high + 1, 1)
    return ops.Where((values > low) & (values <= high))[:, 0]


@api
def eigh_tridiagonal(
    alpha: Any,
    beta: Any,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Any = None,
    tol: Any = None,
    name: str | None = None,
) -> Any:
    """Eigenvalues of the Hermitian matrix with diagonal `alpha` and superdiagonal `beta`.

    `select` picks all ('a'), or a range of indices ('i') or of values ('v'). They are found to
    working precision, which meets any `tol`.
    """
    alpha, beta = convert(alpha), convert(beta)
    if alpha.dtype is not beta.dtype:
        raise ValueError(f"`alpha` is {alpha.dtype.name}, but `beta` is {beta.dtype.name}.")
    rules.with_rank(alpha._fact, 1, "alpha")
    lower = matrices.diagonal_matrix(alpha) + ops.MatrixDiagV3(building.conj(beta), -1, -1, -1, 0)
    values, vectors = ops.SelfAdjointEigV2.many(lower, compute_v=not eigvals_only)
    values = building.cast(values, values.dtype.real_dtype)
    chosen = _selection(values, select, select_range)
    values = ops.GatherV2(values, chosen, 0)
    return values if eigvals_only else (values, ops.GatherV2(vectors, chosen, 1))
