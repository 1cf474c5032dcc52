"""Solving linear systems, and inverting matrices."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.linalg import decompositions
from tensorbrook._src.ops import building, matrices, rules


@api
def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each matrix, or of its adjoint."""
    return ops.MatrixInverse(input, adjoint=adjoint)


@api
def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The x with `matrix @ x = rhs`, or the same for the adjoint of `matrix`."""
    return ops.MatrixSolve(matrix, rhs, adjoint=adjoint)


@api
def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Solves a system from one triangle of `matrix`. The batch shapes broadcast."""
    return ops.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint)


@api
def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """Solves a system from the Cholesky factor of its matrix."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True)


@api
def lu_solve(
    lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Solves a system from what `lu` gave. Shapes are checked whatever `validate_args` says."""
    factors = convert(lower_upper, hint=None if hasattr(lower_upper, "dtype") else dtypes.float32)
    rhs = convert(rhs, hint=factors.dtype)
    rules.require_min_rank(rhs._fact, 2, "rhs")
    ordered = decompositions.permuted_rows(rhs, convert(perm))
    halfway = triangular_solve(decompositions.unit_lower(factors), ordered)
    return triangular_solve(factors, halfway, lower=False)


@api
def lu_matrix_inverse(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The inverse of a matrix, from what `lu` gave for it."""
    factors = convert(lower_upper)
    return lu_solve(factors, perm, matrices.identity_like(factors), validate_args)


@api
def lstsq(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """The shortest x that minimizes `|matrix @ x - rhs|`.

    With `fast`, it solves the regularized normal equations, which need full rank or a positive
    `l2_regularizer`. Otherwise any rank will do, and there is no regularization.
    """
    ridge = building.cast(convert(l2_regularizer, hint=dtypes.float64), dtypes.float64)
    return ops.MatrixSolveLs(matrix, rhs, ridge, fast=fast)


@api
def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    a = decompositions.real_matrix(a)
    rcond = 10 * decompositions.rounding_error(a) if rcond is None else convert(rcond, a.dtype)
    s, u, v = decompositions.svd(a)
    kept = ops.SelectV2(s > matrices.as_columns(rcond * ops.Max(s, -1)), s, math.inf)
    return matrices.product(v / matrices.as_rows(kept), u, adj_y=True)
