"""Pieces that the rules and kernels of ops on sparse tensors share."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Dims
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import are_below


def entries_and_rank(indices: Fact, values: Fact, dense_shape: Fact) -> Dims:
    """The shape of `indices`, which the three parts of a sparse tensor must agree on."""
    implied = rules.with_rank(values, 1, "values") + rules.with_rank(dense_shape, 1, "dense_shape")
    return shapes.merge(rules.with_rank(indices, 2, "indices"), implied) or ()


def check_bounds(indices: Array, dense_shape: Array) -> None:
    columns = zip(indices.T, dense_shape.tolist(), strict=True)
    if not all(are_below(column, extent) for column, extent in columns):
        entry = ((indices < 0) | (indices >= dense_shape)).any(axis=1).argmax()
        raise ValueError(
            f"indices[{entry}] = {indices[entry].tolist()} is out of bounds for shape "
            f"{dense_shape.tolist()}"
        )


def check_order(indices: Array) -> None:
    """Raises unless the indices are distinct and in row-major order."""
    steps = np.diff(indices, axis=0)
    if not steps.size:
        return
    leading = steps[np.arange(len(steps)), (steps != 0).argmax(axis=1)]
    if (leading <= 0).any():
        entry = (leading <= 0).argmax()
        fault = "out of order; tf.sparse.reorder sorts them" if leading[entry] else "repeated"
        raise ValueError(f"indices[{entry + 1}] = {indices[entry + 1].tolist()} is {fault}")


def row_major_order(indices: Array) -> Array:
    """The stable permutation that sorts indices."""
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def starts_of_runs(rows: Array) -> Array:
    """For each row of a matrix, whether it differs from the one before."""
    differs = np.ones(len(rows), bool)
    differs[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return differs


def as_codes(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The sorted distinct items of two vectors, and each vector as positions among them."""
    distinct, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    return distinct, codes[: len(first)], codes[len(first) :]
