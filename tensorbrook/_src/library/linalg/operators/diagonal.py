"""Operators that scale each row."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.creation import ones
from tensorbrook._src.library.linalg import diagonals
from tensorbrook._src.library.linalg.operators.base import Hint, LinearOperator, held, log_magnitude
from tensorbrook._src.library.math.reductions import reduce_prod, reduce_sum
from tensorbrook._src.ops import building


class _Diagonal(LinearOperator):
    """A subclass defines `_diag_part`."""

    def _shape(self) -> TensorShape:
        shape = self._diag_part().shape
        return shape.concatenate(shape[-1:])

    def _shape_tensor(self) -> Tensor:
        shape = ops.Shape(self._diag_part())
        return building.joined(shape, shape[-1:])

    def _to_dense(self) -> Tensor:
        return diagonals.diag(self._diag_part())

    def _column(self, adjoint: bool) -> Tensor:
        return (building.conj(self._diag_part()) if adjoint else self._diag_part())[..., None]

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return x * self._column(adjoint)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / self._column(adjoint)

    def _determinant(self) -> Tensor:
        return reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return reduce_sum(log_magnitude(self._diag_part()), -1)

    def _inverse(self) -> LinearOperator:
        hints = self.is_self_adjoint, self.is_positive_definite
        return LinearOperatorDiag(1 / self._diag_part(), True, *hints)

    def _cholesky(self) -> LinearOperator:
        return LinearOperatorDiag(ops.Sqrt(self._diag_part()), True, True, True)

    def eigvals(self, name: str = "eigvals") -> Tensor:
        return self._diag_part()


class LinearOperatorDiag(_Diagonal):
    """The matrices with `diag` on their diagonals."""

    def __init__(
        self,
        diag: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = held(diag, 1, "diag")
        dtype = self.diag.dtype
        self._set_up(locals(), dtype, is_square=True, is_self_adjoint=not dtype.is_complex or None)

    def _diag_part(self) -> Tensor:
        return convert(self.diag)


class _Uniform(_Diagonal):
    def add_to_tensor(self, mat: Any, name: str = "add_to_tensor") -> Tensor:
        """TensorFlow gives the argument another name here."""
        return super().add_to_tensor(mat, name)


class LinearOperatorIdentity(_Uniform):
    """Leaves its operand as it is, but for broadcasting it to `batch_shape`."""

    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        self._set_up(locals(), dtype or dtypes.float32, is_self_adjoint=True, is_non_singular=True)
        self._extents = building.joined([] if batch_shape is None else batch_shape, [num_rows])

    def _diag_part(self) -> Tensor:
        return ones(self._extents, self.dtype)


class LinearOperatorScaledIdentity(_Uniform):
    """Multiplies by a number, or by one for each matrix of a batch."""

    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self.multiplier, self._size = held(multiplier, 0, "multiplier"), num_rows
        dtype = self.multiplier.dtype
        self._set_up(locals(), dtype, is_square=True, is_self_adjoint=not dtype.is_complex or None)

    def _diag_part(self) -> Tensor:
        return convert(self.multiplier)[..., None] * ones([self._size], self.dtype)
