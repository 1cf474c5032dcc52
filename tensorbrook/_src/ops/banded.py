"""Products and systems whose matrices are given by a few diagonals.

Elimination is a recurrence, so the solvers step through the rows, for a whole batch at a time.
"""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, matrices
from tensorbrook._src.ops.precision import widen
from tensorbrook._src.ops.solvers import matrix_gradient, right_side_shape

_TYPES = "float32 | float64 | complexes"


def _banded_shape(matrix: Fact, rhs: Fact) -> Shape:
    batch, bands, size = matrices.split_shape(matrix, "matrix")
    rhs_batch, size, columns = right_side_shape(matrix, size, rhs)
    if bands == 0:
        raise ValueError("`matrix` must have at least one band")
    return matrices.batched(shapes.broadcast(batch, rhs_batch), size, columns)


def _forward_substitute(bands: Array, rhs: Array) -> Array:
    """Solves a lower system whose `bands[..., d, i]` is d places left of the diagonal in row i."""
    batch = np.broadcast_shapes(bands.shape[:-2], rhs.shape[:-2])
    x = np.broadcast_to(rhs, batch + rhs.shape[-2:]).copy()
    for row in range(x.shape[-2]):
        reach = min(row, bands.shape[-2] - 1)
        known = bands[..., None, reach:0:-1, row] @ x[..., row - reach : row, :]
        x[..., row, :] = (x[..., row, :] - known[..., 0, :]) / bands[..., :1, row]
    return x


def _banded_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    # Reversing the equations and the unknowns swaps upper and lower triangles.
    bands = widen(matrix if lower else matrix[..., ::-1, ::-1])
    if adjoint:
        count, size = bands.shape[-2:]
        depth = np.arange(count)[:, None]
        bands = bands[..., depth, (size - 1 - np.arange(size) + depth) % size].conj()
    order = slice(None, None, 1 if lower != adjoint else -1)
    x = _forward_substitute(bands, widen(rhs)[..., order, :])
    return np.ascontiguousarray(x[..., order, :], rhs.dtype)


def _banded_solve_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    (bands, rhs), lower = call.inputs, call.attrs["lower"]
    for_rhs = ops.BandedTriangularSolve(bands, grad, lower=lower, adjoint=not call.attrs["adjoint"])
    for_bands = None
    if call.needs[0]:
        count = building.extent(bands, -2)
        k = [1 - count, 0] if lower else [0, count - 1]
        packed = ops.MatrixDiagPartV3(matrix_gradient(call, for_rhs), k, 0, align="LEFT_RIGHT")
        # A single band comes without an axis of its own.
        shape = building.joined(building.extents(grad, None, -2), building.extents(bands, -2))
        for_bands = building.unbroadcast(ops.Reshape(packed, shape), bands)
    return [for_bands, building.unbroadcast(for_rhs, rhs)]


define(
    "BandedTriangularSolve",
    "matrix: T, rhs: T -> output: T",
    f"lower: bool = True; adjoint: bool = False; T: {matrices.LAPACK_TYPES}",
    shape=_banded_shape,
    kernel=_banded_solve,
    gradient=_banded_solve_gradient,
)


def _with_diagonals(diagonals: Fact, count: int, rhs: Fact) -> Shape:
    batch, found, size = matrices.split_shape(diagonals, "diagonals")
    if found not in (None, count):
        raise ValueError(f"Expected {count} diagonals, but got {format_shape(diagonals.shape)}")
    rhs_batch, size, columns = right_side_shape(diagonals, size, rhs)
    return matrices.batched(shapes.merge(batch, rhs_batch), size, columns)


def _tridiagonal_matmul_shape(above: Fact, main: Fact, below: Fact, rhs: Fact) -> Shape:
    shape = shapes.merge(shapes.merge(above.shape, main.shape), below.shape)
    return _with_diagonals(Fact(shape), 1, rhs)


def _moved_down(x: Tensor) -> Tensor:
    return ops.ConcatV2([ops.ZerosLike(x[..., :1, :]), x[..., :-1, :]], -2)


def _moved_up(x: Tensor) -> Tensor:
    return ops.ConcatV2([x[..., 1:, :], ops.ZerosLike(x[..., :1, :])], -2)


def _tridiagonal_matmul(above: Tensor, main: Tensor, below: Tensor, rhs: Tensor) -> Tensor:
    above, main, below = map(matrices.transpose, (above, main, below))
    from_next = _moved_up(_moved_down(above) * rhs)
    return from_next + main * rhs + _moved_down(_moved_up(below) * rhs)


define(
    "TridiagonalMatMul",
    "superdiag: T, maindiag: T, subdiag: T, rhs: T -> output: T",
    f"T: {_TYPES}",
    shape=_tridiagonal_matmul_shape,
    expand=_tridiagonal_matmul,
)


def _tridiagonal_solve_shape(
    diagonals: Fact, rhs: Fact, *, partial_pivoting: bool, perturb_singular: bool
) -> Shape:
    if perturb_singular and not partial_pivoting:
        raise ValueError("`perturb_singular` needs `partial_pivoting`")
    return _with_diagonals(diagonals, 3, rhs)


def _tridiagonal_solve(
    diagonals: Array, rhs: Array, *, partial_pivoting: bool, perturb_singular: bool
) -> Array:
    """Gaussian elimination. A singular system gives NaN, unless its pivots may be perturbed."""
    if not rhs.size:
        return rhs
    # Each row holds three coefficients, starting in the column to eliminate, and its right side.
    rows = np.moveaxis(np.concatenate([diagonals.mT[..., ::-1], rhs], axis=-1), -2, 0).copy()
    rows[-1, ..., 2] = 0
    rows[0, ..., :2], rows[0, ..., 2] = rows[0, ..., 1:3].copy(), 0
    smallest_pivot = np.finfo(rhs.dtype).eps * np.abs(rows[..., :3]).max((0, -1))
    smallest_pivot = np.maximum(smallest_pivot, np.finfo(rhs.dtype).tiny)
    for index, row in enumerate(rows):
        pair = rows[index : index + 2]
        if partial_pivoting:
            swap = np.abs(pair[-1, ..., :1]) > np.abs(row[..., :1])
            pair[:] = np.where(swap, pair[::-1], pair)
        if perturb_singular:
            row[..., 0] = np.where(
                np.abs(row[..., 0]) < smallest_pivot, smallest_pivot, row[..., 0]
            )
        for following in pair[1:]:
            following -= following[..., :1] / row[..., :1] * row
            following[..., :2], following[..., 2] = following[..., 1:3].copy(), 0
    upper = np.moveaxis(rows[::-1], 0, -2)
    x = _forward_substitute(upper[..., :3].mT, upper[..., 3:])[..., ::-1, :]
    return np.where(upper[..., :1].all(-2, keepdims=True), x, np.nan)


def _tridiagonal_solve_gradient(call: Call, grad: Tensor) -> list[Tensor]:
    columns, x = matrices.adjoint(call.inputs[0]), building.conj(call.outputs[0])
    flipped = [_moved_up(columns[..., 2:]), columns[..., 1:2], _moved_down(columns[..., :1])]
    options = {name: call.attrs[name] for name in ("partial_pivoting", "perturb_singular")}
    for_rhs = ops.TridiagonalSolve(matrices.transpose(ops.ConcatV2(flipped, -1)), grad, **options)
    neighbours = _moved_up(x), x, _moved_down(x)
    return [ops.Pack([-ops.Sum(for_rhs * other, -1) for other in neighbours], axis=-2), for_rhs]


define(
    "TridiagonalSolve",
    "diagonals: T, rhs: T -> output: T",
    f"partial_pivoting: bool = True; perturb_singular: bool = False; T: {_TYPES}",
    shape=_tridiagonal_solve_shape,
    kernel=_tridiagonal_solve,
    gradient=_tridiagonal_solve_gradient,
)
