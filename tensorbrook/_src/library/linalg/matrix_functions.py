"""Determinants, and functions of whole matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import matrices


class LogMatrixDeterminant(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


@api
def det(input: Any, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return ops.MatrixDeterminant(input)


@api
def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return LogMatrixDeterminant(*ops.LogMatrixDeterminant.many(input))


@api
def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of each positive definite matrix."""
    pivots = matrices.main_diagonal(ops.Cholesky(matrix))
    return 2 * ops.Sum(ops.Log(pivots), -1)


@api
def expm(input: Any, name: str | None = None) -> Tensor:
    """The exponential of each matrix."""
    return ops.MatrixExponential(input)


@api
def logm(input: Any, name: str | None = None) -> Tensor:
    """The principal logarithm of each complex matrix."""
    return ops.MatrixLogarithm(input)


@api
def matrix_square_root(input: Any, name: str | None = None) -> Tensor:
    """The principal square root of each matrix; NaN where a real matrix has no real one."""
    return ops.MatrixSquareRoot(input)


sqrtm = matrix_square_root
