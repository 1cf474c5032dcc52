"""The base of linear operators, and the operators that its methods give."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.debugging.assertions import Assert, assert_equal, assert_positive
from tensorbrook._src.library.linalg import (
    decompositions,
    diagonals,
    products,
    solvers,
)
from tensorbrook._src.library.math.elementwise import real
from tensorbrook._src.library.math.reductions import reduce_all, reduce_prod, reduce_sum
from tensorbrook._src.ops import building
from tensorbrook._src.services import Service
from tensorbrook._src.state.module import Module
from tensorbrook._src.state.variable import Variable

Hint = bool | None
_HINTS = "is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square"


def held(value: Any, least_rank: int, name: str) -> Any:
    """An argument as a tensor. A variable is kept, and read at each use."""
    value = value if isinstance(value, Variable) else convert(value)
    if value.shape.rank is not None and value.shape.rank < least_rank:
        raise ValueError(f"`{name}` needs {least_rank} dimensions, but has shape {value.shape}.")
    return value


def log_magnitude(x: Tensor) -> Tensor:
    return ops.Log(abs(x))


def batch_shape_of(*batches: TensorShape) -> TensorShape:
    return TensorShape(functools.reduce(shapes.broadcast, map(shapes.as_dims, batches)))


class LinearOperator(Module):
    """A batch of matrices. A subclass defines `_shape`, `_shape_tensor` and `_matmul`.

    All else follows from the dense matrix, unless the subclass defines `_solve`, `_determinant`
    and the like too. The `is_` arguments are promises, which nothing checks.
    """

    _load_overrides: Service[object] = Service("operator_overrides")
    parameters: dict[str, Any]

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if is_positive_definite and is_non_singular is False:
            raise ValueError("A positive definite matrix is not singular.")
        self.is_non_singular = is_positive_definite or is_non_singular
        if (self.is_non_singular or is_self_adjoint) and is_square is False:
            raise ValueError("A matrix that is self-adjoint or not singular is square.")
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self._is_square = True if self.is_non_singular or is_self_adjoint else is_square
        self.dtype, self._name = dtype and dtypes.as_dtype(dtype), name or type(self).__name__
        vars(self)["parameters"] = dict(parameters or {})  # Not tracked a second time.

    def _set_up(self, given: Mapping[str, Any], dtype: Any, **known: Hint) -> None:
        """Initializes it from a constructor's arguments, and the hints that its structure gives."""
        hints = {key: given[key] for key in _HINTS}
        for key, value in known.items():
            if value is not None:
                if hints[key] not in (None, value):
                    raise ValueError(f"`{key}` is always {value} for this {type(self).__name__}.")
                hints[key] = value
        parameters = {key: x for key, x in given.items() if key not in ("self", "__class__")}
        LinearOperator.__init__(self, dtype, name=given["name"], parameters=parameters, **hints)

    def _shape(self) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} must define _shape.")

    def _shape_tensor(self) -> Tensor:
        return ops.Shape(self._to_dense())

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._times(products.adjoint(x) if adjoint_arg else x, adjoint)

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        """`_matmul`, for the built-in operators."""
        return products.matmul(self._to_dense(), x, adjoint_a=adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._divided(products.adjoint(rhs) if adjoint_arg else rhs, adjoint)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        """`_solve`, for the built-in operators."""
        batch = ops.BroadcastArgs(self.batch_shape_tensor(), ops.Shape(rhs)[:-2])
        matrix, rhs = (
            ops.BroadcastTo(x, building.joined(batch, ops.Shape(x)[-2:]))
            for x in (self._to_dense(), rhs)
        )
        return solvers.solve(matrix, rhs, adjoint)

    def _to_dense(self) -> Tensor:
        return self._matmul(diagonals.eye(self.domain_dimension_tensor(), dtype=self.dtype))

    def _diag_part(self) -> Tensor:
        return diagonals.diag_part(self._to_dense())

    def _trace(self) -> Tensor:
        return reduce_sum(self._diag_part(), -1)

    def _determinant(self) -> Tensor:
        return ops.MatrixDeterminant(self._to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return real(ops.LogMatrixDeterminant.many(self._to_dense())[1])

    def _inverse(self) -> LinearOperator:
        return LinearOperatorInversion(self)

    def _cholesky(self) -> LinearOperator:
        return LinearOperatorLowerTriangular(ops.Cholesky(self._to_dense()), is_non_singular=True)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._shape())

    @property
    def batch_shape(self) -> TensorShape:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        return self.shape.rank

    @property
    def range_dimension(self) -> Any:
        return self.shape[-2]

    @property
    def domain_dimension(self) -> Any:
        return self.shape[-1]

    @property
    def is_square(self) -> Hint:
        if self._is_square is None and self.shape[-2:].is_fully_defined():
            return bool(self.shape[-2] == self.shape[-1])
        return self._is_square

    @property
    def H(self) -> LinearOperator:
        return self.adjoint()

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        shape = self.shape
        is_static = shape.is_fully_defined()
        return building.int_vector(shape.as_list()) if is_static else self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self.shape_tensor()[:-2]

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        return ops.Size(self.shape_tensor())

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        return self.shape_tensor()[-2]

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        return self.shape_tensor()[-1]

    def _operand(self, x: Any, own_axis: int, its_axis: int) -> Tensor:
        tensor = convert(x, hint=self.dtype)
        if tensor.dtype is not self.dtype:
            raise TypeError(f"The operator is {self.dtype.name}, but not {tensor!r}.")
        extents = shapes.as_dims(
            [self.shape[own_axis], tensor.shape.with_rank_at_least(2)[its_axis]]
        )
        if len(set(extents or ()) - {None}) > 1:
            raise ValueError(f"An operator of shape {self.shape} does not fit {tensor.shape}.")
        return tensor

    def _require_square(self, action: str) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"Only a square operator has {action}.")

    @api
    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Any:
        """Its product with matrices, or with another operator. Batch dimensions broadcast."""
        if isinstance(x, LinearOperator):
            return LinearOperatorComposition(
                [self.H if adjoint else self, x.H if adjoint_arg else x]
            )
        x = self._operand(x, -2 if adjoint else -1, -1 if adjoint_arg else -2)
        return self._matmul(x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def __matmul__(self, other: Any) -> Any:
        return self.matmul(other)

    @api
    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Any:
        return self.matmul(convert(x, hint=self.dtype)[..., None], adjoint)[..., 0]

    @api
    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Any:
        """The product of its inverse with `rhs`."""
        self._require_square("an inverse")
        if self.is_non_singular is False:
            raise NotImplementedError("A singular operator has no inverse.")
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg)
        rhs = self._operand(rhs, -1, -1 if adjoint_arg else -2)
        return self._solve(rhs, adjoint=adjoint, adjoint_arg=adjoint_arg)

    @api
    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Any:
        return self.solve(convert(rhs, hint=self.dtype)[..., None], adjoint)[..., 0]

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        return self if self.is_self_adjoint else LinearOperatorAdjoint(self)

    def inverse(self, name: str = "inverse") -> LinearOperator:
        if False in (self.is_square, self.is_non_singular):
            raise ValueError("An operator that is singular or not square has no inverse.")
        return self._inverse()

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        if not (self.is_self_adjoint and self.is_positive_definite):
            raise ValueError("The operator must be marked as self-adjoint and positive definite.")
        return self._cholesky()

    @api
    def to_dense(self, name: str = "to_dense") -> Tensor:
        return self._to_dense()

    @api
    def diag_part(self, name: str = "diag_part") -> Tensor:
        return self._diag_part()

    @api
    def trace(self, name: str = "trace") -> Tensor:
        return self._trace()

    @api
    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        return ops.AddV2(self._to_dense(), x)

    @api
    def determinant(self, name: str = "det") -> Tensor:
        self._require_square("a determinant")
        return self._determinant()

    @api
    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        self._require_square("a determinant")
        return self._log_abs_determinant()

    @api
    def eigvals(self, name: str = "eigvals") -> Tensor:
        if not self.is_self_adjoint:
            raise NotImplementedError("Only a self-adjoint operator gives its eigenvalues.")
        return decompositions.eigvalsh(self._to_dense())

    @api
    def cond(self, name: str = "cond") -> Tensor:
        """The ratio of the largest singular value to the least."""
        values = decompositions.svd(self._to_dense(), compute_uv=False)
        return ops.RealDiv(values[..., 0], values[..., -1])

    @api
    def assert_non_singular(self, name: str = "assert_non_singular") -> None:
        size = building.cast(self.domain_dimension_tensor(), self.dtype.real_dtype)
        rounding = float(np.finfo(self.dtype.numpy).eps) * ops.Maximum(size, 100)
        Assert(reduce_all(self.cond() * rounding < 1), ["The matrix is singular"])

    @api
    def assert_self_adjoint(self, name: str = "assert_self_adjoint") -> None:
        matrix = self._to_dense()
        assert_equal(matrix, products.adjoint(matrix), "The matrix is not self-adjoint")

    @api
    def assert_positive_definite(self, name: str = "assert_positive_definite") -> None:
        matrix = self._to_dense()
        values = decompositions.eigvalsh(matrix + products.adjoint(matrix))
        assert_positive(real(values), "The matrix is not positive definite")


class LinearOperatorFullMatrix(LinearOperator):
    """Holds every element."""

    def __init__(
        self,
        matrix: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self.matrix = held(matrix, 2, "matrix")
        self._set_up(locals(), self.matrix.dtype)

    def _shape(self) -> TensorShape:
        return TensorShape(self.matrix.shape)

    def _to_dense(self) -> Tensor:
        return convert(self.matrix)


class LinearOperatorLowerTriangular(LinearOperator):
    """The part of `tril` on and below its diagonal."""

    def __init__(
        self,
        tril: Any,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        self.tril = held(tril, 2, "tril")
        self._set_up(locals(), self.tril.dtype, is_square=True)

    def _shape(self) -> TensorShape:
        return TensorShape(self.tril.shape)

    def _to_dense(self) -> Tensor:
        return diagonals.band_part(self.tril, -1, 0)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return solvers.triangular_solve(self._to_dense(), rhs, adjoint=adjoint)

    def _determinant(self) -> Tensor:
        return reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return reduce_sum(log_magnitude(self._diag_part()), -1)

    def _get_diag(self) -> Tensor:
        """TensorFlow Probability's subclass calls this."""
        return self._diag_part()


def _hints_of(operator: LinearOperator) -> dict[str, Hint]:
    return {key: getattr(operator, key) for key in _HINTS}


class LinearOperatorAdjoint(LinearOperator):
    """The conjugate transpose of another operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self.operator = operator
        self._set_up(locals(), operator.dtype, **_hints_of(operator))

    def _shape(self) -> TensorShape:
        shape = self.operator.shape
        return shape[:-2].concatenate([shape[-1], shape[-2]])

    def _to_dense(self) -> Tensor:
        return products.adjoint(self.operator.to_dense())

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.operator._matmul(x, adjoint=not adjoint)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self.operator._solve(rhs, adjoint=not adjoint)

    def _determinant(self) -> Tensor:
        return building.conj(self.operator.determinant())

    def _log_abs_determinant(self) -> Tensor:
        return self.operator.log_abs_determinant()


class LinearOperatorInversion(LinearOperator):
    """The inverse of another operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self.operator = operator
        self._set_up(locals(), operator.dtype, **_hints_of(operator) | {"is_non_singular": True})

    def _shape(self) -> TensorShape:
        return self.operator.shape

    def _shape_tensor(self) -> Tensor:
        return self.operator.shape_tensor()

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        return self.operator._solve(x, adjoint=adjoint)

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self.operator._matmul(rhs, adjoint=adjoint)

    def _determinant(self) -> Tensor:
        return 1 / self.operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        return -self.operator.log_abs_determinant()


class Combination(LinearOperator):
    """An operator that is made of several."""

    def _combine(self, given: Mapping[str, Any], *inherited: str) -> None:
        """inherited: the hints that hold for the whole if they do for every part."""
        self.operators: Sequence[LinearOperator] = list(given["operators"])
        if not self.operators:
            raise ValueError("`operators` must not be empty.")
        if len(kinds := {each.dtype for each in self.operators}) > 1:
            raise TypeError(f"The operators must have one dtype, but have {kinds}.")
        known = {key: all(getattr(x, key) for x in self.operators) or None for key in inherited}
        self._set_up(given, kinds.pop(), **known)

    def _shape_from(self, rows: Any, columns: Any) -> TensorShape:
        batch = batch_shape_of(*(each.batch_shape for each in self.operators))
        return batch.concatenate([rows, columns])

    def _shape_tensor_from(self, rows: Any, columns: Any) -> Tensor:
        batches = [each.batch_shape_tensor() for each in self.operators]
        return building.joined(functools.reduce(ops.BroadcastArgs, batches), [rows, columns])

    def _has_square_parts(self) -> bool:
        return all(each.is_square for each in self.operators)

    def _powers(self) -> list[Any]:
        """How often each part's determinant is a factor of the whole's."""
        return [1] * len(self.operators)

    def _determinant(self) -> Tensor:
        if not self._has_square_parts():
            return super()._determinant()
        factors = (each.determinant() for each in self.operators)
        pairs = zip(factors, self._powers(), strict=True)
        return functools.reduce(ops.Mul, (x ** ops.Cast(n, DstT=x.dtype) for x, n in pairs))

    def _log_abs_determinant(self) -> Tensor:
        if not self._has_square_parts():
            return super()._log_abs_determinant()
        terms = (each.log_abs_determinant() for each in self.operators)
        pairs = zip(terms, self._powers(), strict=True)
        return functools.reduce(ops.AddV2, (x * ops.Cast(n, DstT=x.dtype) for x, n in pairs))


class LinearOperatorComposition(Combination):
    """The product of operators."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        self._combine(locals(), "is_non_singular")
        for left, right in itertools.pairwise(self.operators):
            left.shape[-1:].assert_is_compatible_with(right.shape[-2:-1])

    def _shape(self) -> TensorShape:
        return self._shape_from(self.operators[0].shape[-2], self.operators[-1].shape[-1])

    def _shape_tensor(self) -> Tensor:
        first, last = self.operators[0], self.operators[-1]
        return self._shape_tensor_from(first.shape_tensor()[-2], last.shape_tensor()[-1])

    def _times(self, x: Tensor, adjoint: bool) -> Tensor:
        for operator in self.operators if adjoint else reversed(self.operators):
            x = operator._matmul(x, adjoint=adjoint)
        return x

    def _divided(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if not self._has_square_parts():
            return super()._divided(rhs, adjoint)
        for operator in reversed(self.operators) if adjoint else self.operators:
            rhs = operator._solve(rhs, adjoint=adjoint)
        return rhs
