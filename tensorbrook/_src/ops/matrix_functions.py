"""Determinants, and the exponential, logarithm and square root of a matrix."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable

import numpy as np

from tensorbrook._src.core import extras
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, matrices
from tensorbrook._src.ops.matrices import LAPACK_TYPES
from tensorbrook._src.ops.precision import widen

# Higham's bound: up to this 1-norm, the Padé approximant of this degree is exact in float64.
_PADE_DEGREE = 13
_PADE_REACH = 5.37


def _batch_shape(x: Fact) -> Shape:
    return matrices.split_square_shape(x)[0]


def _scaled_inverse_adjoint(x: Tensor, scale: Tensor) -> Tensor:
    return scale[..., None, None] * ops.MatrixInverse(x, adjoint=True)


define(
    "MatrixDeterminant",
    "input: T -> output: T",
    f"T: {LAPACK_TYPES}",
    shape=_batch_shape,
    kernel=lambda x: np.asarray(np.linalg.det(widen(x)), x.dtype),
    gradient=lambda call, grad: _scaled_inverse_adjoint(
        call.inputs[0], grad * building.conj(call.outputs[0])
    ),
)


def _log_determinant_gradient(call: Call, for_sign: Tensor, for_log: Tensor) -> Tensor:
    if for_log.dtype.is_complex:
        # The logarithm's real part is the magnitude, and its imaginary part turns the sign.
        turn = for_sign * ops.Conj(call.outputs[0])
        for_log = (for_log + ops.Conj(for_log) + turn - ops.Conj(turn)) / 2
    return _scaled_inverse_adjoint(call.inputs[0], for_log)


define(
    "LogMatrixDeterminant",
    "input: T -> sign: T, log_abs_determinant: T",
    f"T: {LAPACK_TYPES}",
    shape=lambda x: [_batch_shape(x)] * 2,
    kernel=lambda x: [np.asarray(part, x.dtype) for part in np.linalg.slogdet(widen(x))],
    gradient=_log_determinant_gradient,
)


def _exponential(x: Array) -> Array:
    """Halves each matrix until a Padé approximant fits, and squares the result as often."""
    norms = np.abs(x).sum(axis=-2).max(axis=-1)
    halvings = np.ceil(np.log2(np.maximum(norms / _PADE_REACH, 1))).astype(np.intp)
    x = x * 0.5 ** halvings[:, None, None]
    square, power = x @ x, np.eye(x.shape[-1])
    weights = [
        math.comb(_PADE_DEGREE, k) / math.perm(2 * _PADE_DEGREE, k) for k in range(_PADE_DEGREE + 1)
    ]
    even, odd = weights[0] * power, weights[1] * power
    for k in range(2, _PADE_DEGREE, 2):
        power = power @ square
        even, odd = even + weights[k] * power, odd + weights[k + 1] * power
    odd = x @ odd
    result = np.linalg.solve(even - odd, even + odd)
    for done in range(halvings.max()):
        pending = result[halvings > done]
        result[halvings > done] = pending @ pending
    return result


def _from_scipy(name: str) -> Callable[[Array], Array]:
    def apply(x: Array) -> Array:
        function = getattr(extras.require("scipy.linalg", extra="scipy"), name)
        # SciPy warns of singular matrices, and kernels are silent.
        with warnings.catch_warnings(action="ignore"):
            return np.stack([function(matrix) for matrix in x])

    return apply


def _matrix_function(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def kernel(x: Array) -> Array:
        if not x.size:
            return x
        wide = x.astype(np.promote_types(x.dtype, np.float64)).reshape(-1, *x.shape[-2:])
        (result,) = matrices.on_finite(lambda finite: [function(finite)], wide)
        if result.dtype.kind != x.dtype.kind == "f":
            # A real matrix may have no real root. Rounding alone leaves small imaginary parts.
            noise = np.sqrt(np.finfo(x.dtype).eps) * np.abs(result).max(axis=(1, 2))
            is_complex = np.abs(result.imag).max(axis=(1, 2)) > noise
            result = np.where(is_complex[:, None, None], np.nan, result.real)
        return result.astype(x.dtype).reshape(x.shape)

    return kernel


def _block_gradient(call: Call, grad: Tensor) -> Tensor:
    """A function of [[A, E], [0, A]] has its derivative at A along E as its top right block."""
    x = matrices.adjoint(call.inputs[0])
    rows = [ops.ConcatV2(pair, -1) for pair in ([x, grad], [ops.ZerosLike(x), x])]
    size = building.extent(x, -1)
    return getattr(ops, call.type)(ops.ConcatV2(rows, -2))[..., :size, size:]  # type: ignore[no-any-return]


for _name, _types, _function in [
    ("MatrixExponential", LAPACK_TYPES, _exponential),
    ("MatrixSquareRoot", LAPACK_TYPES, _from_scipy("sqrtm")),
    ("MatrixLogarithm", "complexes", _from_scipy("logm")),
]:
    define(
        _name,
        "input: T -> output: T",
        f"T: {_types}",
        shape=matrices.square_shape,
        kernel=_matrix_function(_function),
        gradient=_block_gradient,
    )
