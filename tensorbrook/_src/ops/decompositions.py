"""QR, singular value and eigenvalue decompositions."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, matrices
from tensorbrook._src.ops.matrices import (
    LAPACK_TYPES,
    Extent,
    adjoint,
    as_columns,
    as_rows,
    batched,
    diagonal_matrix,
    product,
)
from tensorbrook._src.ops.precision import widen
from tensorbrook._src.ops.solvers import lower_half

# The shape of an output that was not asked for.
_ABSENT = (0,)


def _as_outputs(results: Any, count: int, dtype: np.dtype[Any]) -> list[Array]:
    outputs = [result.astype(dtype, copy=False) for result in results]
    return outputs + [np.zeros(_ABSENT, dtype)] * (count - len(outputs))


def _smaller(rows: Extent, columns: Extent) -> Extent:
    if rows is None or columns is None:
        return 0 if 0 in (rows, columns) else None
    return min(rows, columns)


def _real_part(x: Tensor) -> Tensor:
    return (x + ops.Conj(x)) / 2 if x.dtype.is_complex else x


def _inverse_gaps(values: Tensor) -> Tensor:
    """`1 / (values[j] - values[i])` at row i and column j; zero where the two are equal."""
    return ops.DivNoNan(1, as_rows(values) - as_columns(values))


def _leading_columns(basis: Tensor, grad: Tensor, count: Any) -> tuple[Tensor, Tensor]:
    """The first columns of a full basis, and their gradient. The rest turn with them."""
    kept, rest = basis[..., :count], basis[..., count:]
    return kept, grad[..., :count] - product(rest, product(grad[..., count:], kept, adj_x=True))


def _qr_shape(x: Fact, *, full_matrices: bool) -> list[Shape]:
    batch, rows, columns = matrices.split_shape(x)
    inner = rows if full_matrices else _smaller(rows, columns)
    return [batched(batch, rows, inner), batched(batch, inner, columns)]


def _qr(x: Array, *, full_matrices: bool) -> list[Array]:
    factors = np.linalg.qr(widen(x), "complete" if full_matrices else "reduced")
    return _as_outputs(factors, 2, x.dtype)


def _qr_gradient(call: Call, for_q: Tensor, for_r: Tensor) -> Tensor:
    (x,), (q, r) = call.inputs, call.outputs
    count = building.extent(matrices.main_diagonal(r), -1)
    if call.attrs["full_matrices"]:
        q, for_q = _leading_columns(q, for_q, count)
        r, for_r = r[..., :count, :], for_r[..., :count, :]
    # The leading columns of x fix q, and any others are only multiplied by it.
    square, for_extra = r[..., :count], for_r[..., count:]
    for_q += product(x[..., count:], for_extra, adj_y=True)
    mixed = product(square, for_r[..., :count], adj_y=True) - product(for_q, q, adj_x=True)
    half = lower_half(mixed)
    total = for_q + product(q, half + adjoint(half))
    for_leading = adjoint(ops.MatrixTriangularSolve(square, adjoint(total), lower=False))
    return ops.ConcatV2([for_leading, product(q, for_extra)], -1)


define(
    "Qr",
    "input: T -> q: T, r: T",
    f"full_matrices: bool = False; T: {LAPACK_TYPES}",
    shape=_qr_shape,
    kernel=_qr,
    gradient=_qr_gradient,
)


def _svd_shape(x: Fact, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    batch, rows, columns = matrices.split_shape(x)
    count = _smaller(rows, columns)
    bases = [
        batched(batch, size, size if full_matrices else count) if compute_uv else _ABSENT
        for size in (rows, columns)
    ]
    return [batched(batch, count), *bases]


def _svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> list[Array]:
    def decompose(finite: Array) -> list[Array]:
        if not compute_uv:
            return [np.linalg.svd(finite, compute_uv=False)]
        u, s, v_adjoint = np.linalg.svd(finite, full_matrices)
        return [s, u, matrices.adjoint_array(v_adjoint)]

    return _as_outputs(matrices.on_finite(decompose, x), 3, x.dtype)


def _svd_gradient(call: Call, for_s: Tensor, for_u: Tensor, for_v: Tensor) -> Tensor:
    (x,), (s, u, v) = call.inputs, call.outputs
    if not call.attrs["compute_uv"]:
        _, u, v = ops.Svd.many(x)
        return product(u * as_rows(_real_part(for_s)), v, adj_y=True)
    if call.attrs["full_matrices"]:
        u, for_u = _leading_columns(u, for_u, building.extent(s, -1))
        v, for_v = _leading_columns(v, for_v, building.extent(s, -1))
    turn_u, turn_v = product(u, for_u, adj_x=True), product(v, for_v, adj_x=True)
    spin_u, spin_v = turn_u - adjoint(turn_u), turn_v - adjoint(turn_v)
    # The diagonals of the spins are the phases of complex vectors.
    phases = ops.DivNoNan(matrices.main_diagonal(spin_u - spin_v), 4 * s)
    core = _inverse_gaps(s * s) * (spin_u * as_rows(s) + as_columns(s) * spin_v)
    result = product(product(u, core + diagonal_matrix(_real_part(for_s) + phases)), v, adj_y=True)
    # Only the longer side has room to move out of its span.
    rows, columns = building.extent(x, -2), building.extent(x, -1)
    if (rows > columns) is not False:
        result += product(ops.DivNoNan(for_u - product(u, turn_u), as_rows(s)), v, adj_y=True)
    if (rows < columns) is not False:
        result += product(u, ops.DivNoNan(for_v - product(v, turn_v), as_rows(s)), adj_y=True)
    return result


define(
    "Svd",
    "input: T -> s: T, u: T, v: T",
    f"compute_uv: bool = True; full_matrices: bool = False; T: {LAPACK_TYPES}",
    shape=_svd_shape,
    kernel=_svd,
    gradient=_svd_gradient,
)


def _eigen_shape(x: Fact, *, compute_v: bool) -> list[Shape]:
    batch, size = matrices.split_square_shape(x)
    return [batched(batch, size), batched(batch, size, size) if compute_v else _ABSENT]


def _self_adjoint_eig(x: Array, *, compute_v: bool) -> list[Array]:
    def decompose(finite: Array) -> Any:
        return np.linalg.eigh(finite) if compute_v else [np.linalg.eigvalsh(finite)]

    return _as_outputs(matrices.on_finite(decompose, np.tril(x)), 2, x.dtype)


def _self_adjoint_eig_gradient(call: Call, for_values: Tensor, for_vectors: Tensor) -> Tensor:
    core = diagonal_matrix(for_values)
    if call.attrs["compute_v"]:
        values, vectors = call.outputs
        core += _inverse_gaps(values) * product(vectors, for_vectors, adj_x=True)
    else:
        _, vectors = ops.SelfAdjointEigV2.many(call.inputs[0])
    whole = product(vectors, product(core, vectors, adj_y=True))
    # Only the lower triangle is read, where each entry stands for its mirror image too.
    return lower_half(whole + adjoint(whole))


define(
    "SelfAdjointEigV2",
    "input: T -> e: T, v: T",
    f"compute_v: bool = True; T: {LAPACK_TYPES}",
    shape=_eigen_shape,
    kernel=_self_adjoint_eig,
    gradient=_self_adjoint_eig_gradient,
)


def complex_type(dtype: DType) -> DType:
    return dtypes.complex128 if dtype.real_dtype is dtypes.float64 else dtypes.complex64


def _eig_shape(x: Fact, *, compute_v: bool, Tout: DType) -> list[Shape]:
    if Tout is not complex_type(x.dtype):
        raise TypeError(f"`Tout` must be {complex_type(x.dtype).name} for {x.dtype.name} input")
    return _eigen_shape(x, compute_v=compute_v)


def _eig(x: Array, *, compute_v: bool, Tout: DType) -> list[Array]:
    def decompose(finite: Array) -> list[Array]:
        values, *vectors = np.linalg.eig(finite) if compute_v else [np.linalg.eigvals(finite)]
        if x.dtype.kind != "c":
            return [values, *vectors]
        order = np.argsort(np.abs(values))
        columns = [np.take_along_axis(v, order[..., None, :], -1) for v in vectors]
        return [np.take_along_axis(values, order, -1), *columns]

    return _as_outputs(matrices.on_finite(decompose, x), 2, Tout.numpy)


def _eig_gradient(call: Call, for_values: Tensor, for_vectors: Tensor) -> Tensor:
    (x,), core = call.inputs, diagonal_matrix(for_values)
    if call.attrs["compute_v"]:
        values, vectors = call.outputs
        # Eigenvectors keep unit length, so the part of their gradient along them does not count.
        along = _real_part(ops.Sum(ops.Conj(vectors) * for_vectors, -2, keep_dims=True))
        turn = product(vectors, for_vectors - vectors * along, adj_x=True)
        core += ops.Conj(_inverse_gaps(values)) * turn
    else:
        _, vectors = ops.Eig.many(x, Tout=call.attrs["Tout"])
    whole = ops.MatrixSolve(vectors, product(core, vectors, adj_y=True), adjoint=True)
    return building.cast(whole, x.dtype)


define(
    "Eig",
    "input: T -> e: Tout, v: Tout",
    "compute_v: bool = True; T: float32 | float64 | complexes; Tout: complexes",
    shape=_eig_shape,
    kernel=_eig,
    gradient=_eig_gradient,
)
