"""Pieces that the ops on batches of matrices share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.precision import widen

Extent = int | None

LAPACK_TYPES = "float16 | float32 | float64 | complexes"


def split_shape(fact: Fact, name: str = "input") -> tuple[Shape, Extent, Extent]:
    """The batch shape, rows and columns of a batch of matrices."""
    rules.require_min_rank(fact, 2, name)
    if fact.shape is None:
        return None, None, None
    return fact.shape[:-2], fact.shape[-2], fact.shape[-1]


def split_square_shape(fact: Fact, name: str = "input") -> tuple[Shape, Extent]:
    batch, rows, columns = split_shape(fact, name)
    problem = f"`{name}` must hold square matrices, but has shape {format_shape(fact.shape)}"
    return batch, same_extent(rows, columns, problem)


def same_extent(a: Extent, b: Extent, problem: str) -> Extent:
    if not shapes.compatible((a,), (b,)):
        raise ValueError(problem)
    return b if a is None else a


def batched(batch: Shape, *inner: Extent) -> Dims | None:
    return None if batch is None else (*batch, *inner)


def transpose(x: Tensor) -> Tensor:
    """Swaps the last two axes."""
    rank = rank_of(x)
    if rank is not None:
        return ops.Transpose(x, building.int_vector([*range(rank - 2), rank - 1, rank - 2]))
    axes = ops.Range(0, ops.Rank(x), 1)
    return ops.Transpose(x, ops.ConcatV2([axes[:-2], [axes[-1], axes[-2]]], 0))


def adjoint(x: Tensor) -> Tensor:
    return building.conj(transpose(x))


def product(x: Tensor, y: Tensor, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    return ops.BatchMatMulV2(x, y, adj_x=adj_x, adj_y=adj_y)


def main_diagonal(x: Tensor) -> Tensor:
    return ops.MatrixDiagPartV3(x, 0, 0)


def diagonal_matrix(x: Tensor) -> Tensor:
    return ops.MatrixDiagV3(x, 0, -1, -1, 0)


def identity_like(x: Tensor) -> Tensor:
    return diagonal_matrix(ops.OnesLike(main_diagonal(x)))


def as_rows(x: Tensor) -> Tensor:
    """Vectors as one-row matrices: multiplying by them scales each column."""
    return ops.ExpandDims(x, -2)


def as_columns(x: Tensor) -> Tensor:
    return ops.ExpandDims(x, -1)


def square_shape(x: Fact) -> Shape:
    """The shape rule of a function from square matrices to square matrices."""
    batch, size = split_square_shape(x)
    return batched(batch, size, size)


def adjoint_array(x: Array) -> Array:
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


def on_finite(function: Callable[[Array], Any], x: Array) -> list[Array]:
    """The results of a LAPACK routine, with NaN for each matrix that it would refuse."""
    x = widen(x)
    broken: Any = ~np.isfinite(x).all(axis=(-2, -1))
    if broken.any():
        x = np.where(broken[..., None, None], np.eye(*x.shape[-2:], dtype=x.dtype), x)
    results = list(function(x))
    for result in results:
        result[broken] = np.nan
    return results
