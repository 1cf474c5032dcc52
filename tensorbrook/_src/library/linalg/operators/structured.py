"""Operators of blocks, Kronecker products, updates of low rank, and constant diagonals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.arrays.indexing import gather
from tensorbrook._src.library.linalg import diagonals, products
from tensorbrook._src.library.linalg.operators.base import (
    Combination,
    Hint,
    LinearOperator,
    LinearOperatorFullMatrix,
    batch_shape_of,
    held,
)
from tensorbrook._src.ops import building

Action = Callable[[LinearOperator, Tensor], Tensor]


class _Tiled(Combination):
    """Its extents are the sums, or the products, of its parts'."""

    _total: Callable[[Any], Any]

    def _shape(self) -> TensorShape:
        pairs = [shapes.as_dims(each.shape[-2:]) or (None, None) for each in self.operators]
        extents = zip(*pairs, strict=True)
        return self._shape_from(*(None if None in x else self._total(x) for x in extents))

    def _extents(self, axis: int) -> list[Any]:
        return [building.index_value(each.shape_tensor()[axis]) for each in self.operators]

    def _shape_tensor(self) -> Tensor:
        return self._shape_tensor_from(*(self._total(self._extents(axis)) for axis in (-2, -1)))

    def _through_parts(self, action: Action, x: Tensor, extents: list[Any]) -> Tensor:
        raise NotImplementedError

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        extents = self._extents(-2 if adjoint else -1)
        return self._through_parts(lambda a, b: a._matmul(b, adjoint=adjoint), x, extents)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if not self._has_square_parts():
            return super()._divided(rhs, adjoint)
        return self._through_parts(
            lambda a, b: a._solve(b, adjoint=adjoint), rhs, self._extents(-1)
        )


_INHERITED = "is_non_singular", "is_self_adjoint", "is_positive_definite"


class LinearOperatorBlockDiag(_Tiled):
    """Has `operators` along its diagonal, and zeros elsewhere."""

    _total = staticmethod(sum)

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        self._combine(locals(), *_INHERITED)
        if not self._has_square_parts() and not self.is_non_singular:
            self._is_square = None

    def _through_parts(self, action: Action, x: Tensor, extents: list[Any]) -> Tensor:
        batch = ops.BroadcastArgs(self.batch_shape_tensor(), ops.Shape(x)[:-2])
        x = ops.BroadcastTo(x, building.joined(batch, ops.Shape(x)[-2:]))
        blocks = ops.SplitV.many(x, building.joined(extents), -2, num_split=len(extents))
        return building.concat(list(map(action, self.operators, blocks)), -2)


class LinearOperatorKronecker(_Tiled):
    """The Kronecker product of `operators`."""

    _total = staticmethod(math.prod)

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._combine(locals(), *_INHERITED)

    def _through_parts(self, action: Action, x: Tensor, extents: list[Any]) -> Tensor:
        # The rows have one index for each part. Each acts on the first, and moves it to the end.
        columns = building.extent(x, -1)
        for operator, extent in zip(self.operators, extents, strict=True):
            x = ops.Reshape(x, building.joined(building.extents(x, None, -2), [extent, -1]))
            x = products.matrix_transpose(action(operator, x))
        x = ops.Reshape(x, building.joined(building.extents(x, None, -2), [columns, -1]))
        return products.matrix_transpose(x)

    def _powers(self) -> list[Any]:
        sizes = self._extents(-1)
        return [math.prod(sizes) // size for size in sizes]


class LinearOperatorLowRankUpdate(LinearOperator):
    """`base_operator + u @ diag(diag_update) @ adjoint(v)`. By default `v` is `u`."""

    def __init__(
        self,
        base_operator: LinearOperator,
        u: Any,
        diag_update: Any = None,
        v: Any = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        self.base_operator, self.u = base_operator, held(u, 2, "u")
        self.v = self.u if v is None else held(v, 2, "v")
        self.diag_update = None if diag_update is None else held(diag_update, 1, "diag_update")
        self.is_diag_update_positive = diag_update is None or is_diag_update_positive
        is_symmetric = v is None and base_operator.is_self_adjoint and not self.u.dtype.is_complex
        is_positive = base_operator.is_positive_definite and self.is_diag_update_positive
        self._set_up(
            locals(),
            base_operator.dtype,
            is_self_adjoint=is_symmetric or None,
            is_positive_definite=(is_symmetric and is_positive) or None,
        )

    def _factors(self, adjoint: bool = False) -> tuple[Tensor, Tensor]:
        """The update, or its adjoint, is the first times the adjoint of the second."""
        left, right = convert(self.u), convert(self.v)
        left = left if self.diag_update is None else left * self.diag_update[..., None, :]
        return (right, left) if adjoint else (left, right)

    def _shape(self) -> TensorShape:
        parts = self.base_operator, *self._factors()
        batch = batch_shape_of(*(each.shape[:-2] for each in parts))
        return batch.concatenate(self.base_operator.shape[-2:])

    def _to_dense(self) -> Tensor:
        return self.base_operator.to_dense() + products.matmul(*self._factors(), adjoint_b=True)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        left, right = self._factors(adjoint)
        update = left @ products.matmul(right, x, adjoint_a=True)
        return self.base_operator._matmul(x, adjoint=adjoint) + update

    def _capacitance(self, adjoint: bool = False) -> LinearOperator:
        """The small matrix of Woodbury's identity."""
        left, right = self._factors(adjoint)
        inner = products.matmul(right, self.base_operator.solve(left, adjoint), adjoint_a=True)
        identity = diagonals.eye(building.extent(inner, -1), dtype=self.dtype)
        return LinearOperatorFullMatrix(inner + identity)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        left, right = self._factors(adjoint)
        plain = self.base_operator.solve(rhs, adjoint)
        weights = self._capacitance(adjoint).solve(products.matmul(right, plain, adjoint_a=True))
        return ops.Sub(plain, self.base_operator.solve(left @ weights, adjoint))

    def _determinant(self) -> Tensor:
        return self.base_operator.determinant() * self._capacitance().determinant()

    def _log_abs_determinant(self) -> Tensor:
        return self.base_operator.log_abs_determinant() + self._capacitance().log_abs_determinant()


class LinearOperatorToeplitz(LinearOperator):
    """Constant along each diagonal, with this first column and row. It acts as a dense matrix."""

    def __init__(
        self,
        col: Any,
        row: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        self.col, self.row = held(col, 1, "col"), held(row, 1, "row")
        self.col.shape[-1:].assert_is_compatible_with(self.row.shape[-1:])
        self._set_up(locals(), self.col.dtype, is_square=True)

    def _shape(self) -> TensorShape:
        shape = batch_shape_of(self.col.shape, self.row.shape)
        return shape.concatenate(shape[-1:])

    def _to_dense(self) -> Tensor:
        places = ops.Range(0, building.extent(convert(self.col), -1), 1)
        below = places[:, None] - places
        lower, upper = (gather(x, abs(below), axis=-1) for x in (self.col, self.row))
        return ops.SelectV2(below >= 0, lower, upper)
