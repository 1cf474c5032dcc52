"""Linear systems, inverses, and the Cholesky and LU factors that solve them."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, matrices, rules
from tensorbrook._src.ops.matrices import LAPACK_TYPES, Extent, adjoint_array, product
from tensorbrook._src.ops.precision import widen

# NumPy has no triangular solver, and its general one does cubic work: it gets blocks this small.
_DIRECT_BLOCK = 32


def _cholesky(x: Array) -> Array:
    """A matrix that is not positive definite gets a factor of NaN."""
    try:
        return np.linalg.cholesky(widen(x)).astype(x.dtype, copy=False)
    except np.linalg.LinAlgError:
        result = np.tril(np.full(x.shape, np.nan, x.dtype))
    for index in np.ndindex(x.shape[:-2]):
        with contextlib.suppress(np.linalg.LinAlgError):
            result[index] = np.linalg.cholesky(widen(x[index]))
    return result


def lower_half(x: Tensor) -> Tensor:
    """The lower triangle, with half of the diagonal."""
    return ops.MatrixSetDiagV3(ops.MatrixBandPart(x, -1, 0), matrices.main_diagonal(x) / 2, 0)


def _cholesky_gradient(call: Call, grad: Tensor) -> Tensor:
    factor = call.outputs[0]
    result = lower_half(product(factor, grad, adj_x=True))
    for _ in range(2):
        result = matrices.adjoint(ops.MatrixTriangularSolve(factor, result, adjoint=True))
    return (result + matrices.adjoint(result)) / 2


define(
    "Cholesky",
    "input: T -> output: T",
    f"T: {LAPACK_TYPES}",
    shape=matrices.square_shape,
    kernel=_cholesky,
    gradient=_cholesky_gradient,
)


def _inverse(x: Array, *, adjoint: bool) -> Array:
    try:
        result = np.linalg.inv(widen(adjoint_array(x) if adjoint else x))
    except np.linalg.LinAlgError:
        raise ValueError("Input is not invertible.") from None
    return result.astype(x.dtype, copy=False)


def _inverse_gradient(call: Call, grad: Tensor) -> Tensor:
    inverse = call.outputs[0]
    result = -product(inverse, product(grad, inverse, adj_y=True), adj_x=True)
    return matrices.adjoint(result) if call.attrs["adjoint"] else result


define(
    "MatrixInverse",
    "input: T -> output: T",
    f"adjoint: bool = False; T: {LAPACK_TYPES}",
    shape=matrices.square_shape,
    kernel=_inverse,
    gradient=_inverse_gradient,
)


def right_side_shape(matrix: Fact, equations: Extent, rhs: Fact) -> tuple[Shape, Extent, Extent]:
    """The batch shape, rows and columns of `rhs`, which must have a row for each equation."""
    batch, rows, columns = matrices.split_shape(rhs, "rhs")
    problem = (
        f"The matrix, of shape {format_shape(matrix.shape)}, and the right-hand side, of shape "
        f"{format_shape(rhs.shape)}, must have the same number of rows"
    )
    return batch, matrices.same_extent(equations, rows, problem), columns


def _system_shape(combine_batches: Any) -> Any:
    def infer(matrix: Fact, rhs: Fact) -> Shape:
        batch, size = matrices.split_square_shape(matrix, "matrix")
        rhs_batch, rows, columns = right_side_shape(matrix, size, rhs)
        return matrices.batched(combine_batches(batch, rhs_batch), rows, columns)

    return infer


def _solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    if not rhs.size:
        return rhs
    try:
        result = np.linalg.solve(widen(adjoint_array(matrix) if adjoint else matrix), widen(rhs))
    except np.linalg.LinAlgError:
        raise ValueError("Input matrix is not invertible.") from None
    return result.astype(rhs.dtype, copy=False)


def matrix_gradient(call: Call, for_rhs: Tensor) -> Tensor:
    """The gradient for the whole matrix of a square system, from that for its right-hand side."""
    pair = (call.outputs[0], for_rhs) if call.attrs["adjoint"] else (for_rhs, call.outputs[0])
    return -product(*pair, adj_y=True)


def _solve_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    for_rhs = ops.MatrixSolve(call.inputs[0], grad, adjoint=not call.attrs["adjoint"])
    return [matrix_gradient(call, for_rhs) if call.needs[0] else None, for_rhs]


define(
    "MatrixSolve",
    "matrix: T, rhs: T -> output: T",
    f"adjoint: bool = False; T: {LAPACK_TYPES}",
    shape=_system_shape(shapes.merge),
    kernel=_solve,
    gradient=_solve_gradient,
)


def _back_substitute(upper: Array, x: Array) -> None:
    """Overwrites a right-hand side with the solution, by halves so that BLAS does the work."""
    size = upper.shape[-1]
    if size == 1:
        x /= upper
    elif size <= _DIRECT_BLOCK and upper.diagonal(0, -2, -1).all() and np.isfinite(upper).all():
        x[...] = np.linalg.solve(np.triu(upper), x)
    else:
        half = size // 2
        _back_substitute(upper[..., half:, half:], x[..., half:, :])
        x[..., :half, :] -= upper[..., :half, half:] @ x[..., half:, :]
        _back_substitute(upper[..., :half, :half], x[..., :half, :])


def _triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool = False) -> Array:
    batch = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    # Reversing the equations and the unknowns makes a lower triangle an upper one.
    order = slice(None, None, -1 if lower != adjoint else 1)
    upper = widen(adjoint_array(matrix) if adjoint else matrix)[..., order, order]
    x = np.broadcast_to(widen(rhs)[..., order, :], batch + rhs.shape[-2:]).copy()
    if x.size:
        _back_substitute(np.ascontiguousarray(upper), x)
    return np.ascontiguousarray(x[..., order, :], rhs.dtype)


def _triangular_solve_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    (matrix, rhs), lower = call.inputs, call.attrs["lower"]
    for_rhs = ops.MatrixTriangularSolve(
        matrix, grad, lower=lower, adjoint=not call.attrs["adjoint"]
    )
    for_matrix = None
    if call.needs[0]:
        whole = building.unbroadcast(matrix_gradient(call, for_rhs), matrix)
        for_matrix = ops.MatrixBandPart(whole, *((-1, 0) if lower else (0, -1)))
    return [for_matrix, building.unbroadcast(for_rhs, rhs) if call.needs[1] else None]


define(
    "MatrixTriangularSolve",
    "matrix: T, rhs: T -> output: T",
    "lower: bool = True; adjoint: bool = False; T: floats | complexes",
    shape=_system_shape(shapes.broadcast),
    kernel=_triangular_solve,
    gradient=_triangular_solve_gradient,
)


def _reorder_rows(block: Array, order: Array) -> None:
    batch, moved = np.nonzero(order != np.arange(order.shape[1]))
    block[batch, moved] = block[batch, order[batch, moved]]


def _factor_in_place(panel: Array) -> Array:
    """Partial-pivoting LU of a batch of tall panels, by halves. Returns the order of the rows."""
    count, rows, columns = panel.shape
    if columns == 1:
        order, pivots = np.tile(np.arange(rows), (count, 1)), np.abs(panel[..., 0]).argmax(axis=1)
        order[np.arange(count), pivots] = 0
        order[:, 0] = pivots
        _reorder_rows(panel, order)
        if not panel[:, 0].all():
            raise ValueError("Input is not invertible.")
        panel[:, 1:] /= panel[:, :1]
        return order
    half = columns // 2
    left, right = panel[..., :half], panel[..., half:]
    order = _factor_in_place(left)
    _reorder_rows(right, order)
    unit_lower = np.where(np.eye(half, dtype=bool), 1, left[:, :half])
    right[:, :half] = _triangular_solve(unit_lower, right[:, :half], lower=True)
    right[:, half:] -= left[:, half:] @ right[:, :half]
    later = _factor_in_place(right[:, half:])
    _reorder_rows(left[:, half:], later)
    _reorder_rows(order[:, half:], later)
    return order


def _lu(x: Array, *, output_idx_type: DType) -> list[Array]:
    if not x.size:
        return [x, np.zeros(x.shape[:-1], output_idx_type.numpy)]
    factors = widen(x).reshape(-1, *x.shape[-2:]).copy()
    order = _factor_in_place(factors).astype(output_idx_type.numpy)
    return [factors.astype(x.dtype, copy=False).reshape(x.shape), order.reshape(x.shape[:-1])]


def _lu_shape(x: Fact) -> list[Shape]:
    shape = matrices.square_shape(x)
    return [shape, shape and shape[:-1]]


define(
    "Lu",
    "input: T -> lu: T, p: output_idx_type",
    f"T: {LAPACK_TYPES}; output_idx_type: int32 | int64 = int32",
    shape=_lu_shape,
    kernel=_lu,
)


def _least_squares_shape(matrix: Fact, rhs: Fact, l2_regularizer: Fact) -> Shape:
    rules.with_rank(l2_regularizer, 0, "l2_regularizer")
    batch, equations, unknowns = matrices.split_shape(matrix, "matrix")
    rhs_batch, _, columns = right_side_shape(matrix, equations, rhs)
    return matrices.batched(shapes.broadcast(batch, rhs_batch), unknowns, columns)


def _least_squares(matrix: Array, rhs: Array, l2_regularizer: Array, *, fast: bool) -> Array:
    if l2_regularizer < 0:
        raise ValueError(f"`l2_regularizer` must be >= 0, but is {l2_regularizer}")
    wide = np.promote_types(matrix.dtype, np.float64)
    a, b = matrix.astype(wide), rhs.astype(wide)
    if not fast:
        cutoff = np.finfo(widen(matrix).dtype).eps * min(a.shape[-2:])
        (inverse,) = matrices.on_finite(lambda x: [np.linalg.pinv(x, cutoff)], a)
        return (inverse @ b).astype(rhs.dtype)  # type: ignore[no-any-return]
    is_tall, flipped = a.shape[-2] >= a.shape[-1], adjoint_array(a)
    gram = flipped @ a if is_tall else a @ flipped
    factor = _cholesky(gram + l2_regularizer * np.eye(gram.shape[-1]))
    halfway = _triangular_solve(factor, flipped @ b if is_tall else b, lower=True)
    solved = _triangular_solve(factor, halfway, lower=True, adjoint=True)
    return (solved if is_tall else flipped @ solved).astype(rhs.dtype)


def _gram_solve(a: Tensor, rhs: Tensor, ridge: Tensor, wanted: Any) -> Tensor:
    """Solves `(a' a + ridge) x = rhs`. Unless `wanted`, that may be singular, and x is zero."""
    gram = product(a, a, adj_x=True)
    identity = matrices.identity_like(gram)
    factor = ops.Cholesky(ops.SelectV2(wanted, gram + ridge * identity, identity))
    halfway = ops.MatrixTriangularSolve(factor, ops.SelectV2(wanted, rhs, 0))
    return ops.MatrixTriangularSolve(factor, halfway, adjoint=True)


def _least_squares_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    (a, b, l2_regularizer), x, fast = call.inputs, call.outputs[0], call.attrs["fast"]
    for_b = ops.MatrixSolveLs(matrices.adjoint(a), grad, l2_regularizer, fast=fast)
    ridge = building.cast(l2_regularizer * float(fast), a.dtype)
    rows, columns = building.extent(a, -2), building.extent(a, -1)
    for_a = -product(for_b, x, adj_y=True)
    if (is_tall := rows >= columns) is not False:
        for_a += product(b - product(a, x), _gram_solve(a, grad, ridge, is_tall), adj_y=True)
    if (is_wide := rows < columns) is not False:
        multipliers = _gram_solve(matrices.adjoint(a), b, ridge, is_wide)
        for_a += product(multipliers, grad - product(a, for_b, adj_x=True), adj_y=True)
    return [building.unbroadcast(for_a, a), building.unbroadcast(for_b, b), None]


define(
    "MatrixSolveLs",
    "matrix: T, rhs: T, l2_regularizer: float64 -> output: T",
    f"T: {LAPACK_TYPES}; fast: bool = True",
    shape=_least_squares_shape,
    kernel=_least_squares,
    gradient=_least_squares_gradient,
)
