"""Products of matrices and tensors."""

from __future__ import annotations

import functools
import math
import numbers
import operator
import re
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, dims, rank_of, static_value
from tensorbrook._src.ops import building, einsum_plan, matrices, rules
from tensorbrook._src.ops.einsum import contract
from tensorbrook._src.ops.einsum_plan import ELLIPSIS

# What the search for a contraction order assumes of an unknown extent.
_TYPICAL_EXTENT = 32


@api
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of two matrices, or of batches of them. The sparsity flags are only hints."""
    if not isinstance(a, Tensor):
        a = convert(a)
    if not isinstance(b, Tensor):
        b = convert(b, hint=a.dtype)
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand of matmul cannot be both transposed and adjointed.")
    if a.dtype.is_complex:
        # From here on, flipping an operand is transposing it if both are matrices.
        plain = rank_of(a) == rank_of(b) == 2 and output_type in (None, a.dtype)
        a = building.conj(a) if (adjoint_a if plain else transpose_a) else a
        b = building.conj(b) if (adjoint_b if plain else transpose_b) else b
    flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    if output_type is not None and not a.dtype is b.dtype is dtypes.as_dtype(output_type):
        return ops.BatchMatMulV3(a, b, adj_x=flip_a, adj_y=flip_b, Tout=output_type)
    shape_a, shape_b = dims(a), dims(b)
    if shape_a is None or shape_b is None or len(shape_a) > 2 or len(shape_b) > 2:
        return ops.BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b)
    if len(shape_a) < 2 or len(shape_b) < 2:
        raise ValueError(
            f"matmul takes matrices, but the shapes are {a.shape} and {b.shape}. "
            "For a vector, use tf.linalg.matvec."
        )
    if a.dtype is not b.dtype and dtypes.bfloat16 in (a.dtype, b.dtype):
        return ops.SparseMatMul(a, b, transpose_a=flip_a, transpose_b=flip_b)
    if flip_a or flip_b:
        return ops.MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b)
    return ops.MatMul(a, b)


@api
def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The products of matrices `a` with vectors `b`."""
    a = convert(a)
    column = ops.ExpandDims(convert(b, hint=a.dtype), -1)
    result = matmul(a, column, transpose_a=transpose_a, adjoint_a=adjoint_a)
    return ops.Squeeze(result, squeeze_dims=(-1,))


@api
def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """Sums the products of `a` and `b` over a number of axes, or over two lists of them."""
    a, b = convert(a), convert(b)
    a_axes, b_axes = _paired_axes(a, axes)
    rank_a, rank_b = rank_of(a), rank_of(b)
    if rank_a is None or rank_b is None or isinstance(a_axes, Tensor):
        (left, a_free), (right, b_free) = _as_matrix(a, a_axes), _as_matrix(b, b_axes)
        result = ops.MatMul(left, right, transpose_b=True)
        return ops.Reshape(result, ops.ConcatV2([a_free, b_free], 0))
    a_term = string.ascii_letters[:rank_a]
    b_labels = list(string.ascii_letters[rank_a : rank_a + rank_b])
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        label = a_term[rules.normalize_axis(a_axis, rank_a, "axes")]
        position = rules.normalize_axis(b_axis, rank_b, "axes")
        if label in b_labels or b_labels[position] in a_term:
            raise ValueError(f"`axes` is {axes}, which names an axis twice.")
        b_labels[position] = label
    both = a_term + "".join(b_labels)
    output = "".join(label for label in both if both.count(label) == 1)
    return contract([a, b], [a_term, "".join(b_labels)], output)


def _paired_axes(a: Tensor, axes: Any) -> tuple[Any, Any]:
    """The contracted axes of each operand: two lists of integers, or two tensors."""
    if isinstance(axes, numbers.Integral):
        count, rank = operator.index(axes), rank_of(a)
        if count < 0 or (rank is not None and count > rank):
            raise ValueError(f"`axes` must be between 0 and the rank of `a`, but is {count}.")
        return list(range(-count, 0)), list(range(count))
    if is_tensor_like(axes):
        axes = building.cast(convert(axes), dtypes.int32)
        if static_value(axes) is None:
            return ops.Reshape(axes[0], [-1]), ops.Reshape(axes[1], [-1])
        return _paired_axes(a, static_value(axes).tolist())
    if len(axes) != 2:
        raise ValueError(f"`axes` must be an integer or have length 2, but is {axes}.")
    sides = [ops.Reshape(side, [-1]) if is_tensor_like(side) else side for side in axes]
    if any(isinstance(side, Tensor) and static_value(side) is None for side in sides):
        return convert(sides[0], dtypes.int32), convert(sides[1], dtypes.int32)
    a_axes, b_axes = (
        np.ravel(static_value(side) if isinstance(side, Tensor) else side).tolist()
        for side in sides
    )
    if len(a_axes) != len(b_axes):
        raise ValueError(f"`axes` contracts {len(a_axes)} axes of `a` but {len(b_axes)} of `b`.")
    return a_axes, b_axes


def _as_matrix(x: Tensor, axes: Any) -> tuple[Tensor, Tensor]:
    """`x` with `axes` merged into its columns, and the extents that are merged into its rows."""
    rank, shape = ops.Rank(x), ops.Shape(x)
    axes = ops.Reshape(convert(axes, dtypes.int32), [-1])
    axes = ops.SelectV2(axes < 0, axes + rank, axes)
    free, _ = ops.ListDiff.many(ops.Range(0, rank, 1), axes)
    outer, inner = ops.GatherV2(shape, free, 0), ops.GatherV2(shape, axes, 0)
    moved = ops.Transpose(x, ops.ConcatV2([free, axes], 0))
    return ops.Reshape(moved, [ops.Prod(outer, 0), ops.Prod(inner, 0)]), outer


@functools.lru_cache(maxsize=512)
def _explicit_terms(equation: str) -> tuple[tuple[str, ...], str]:
    """The terms of an equation as users write it: with spaces, and perhaps with no output."""
    compact = equation.replace(" ", "")
    if not re.fullmatch(r"[a-zA-Z,.]*(->[a-zA-Z.]*)?", compact):
        raise ValueError(f"The einsum equation {equation!r} is not correctly formatted.")
    if "->" not in compact:
        once = sorted(c for c in compact if c.isalpha() and compact.count(c) == 1)
        compact += "->" + "..." * (ELLIPSIS in compact) + "".join(once)
    terms, output = einsum_plan.parse(compact)
    if output != einsum_plan.unique(output):
        raise ValueError(f"The output of the einsum equation {equation!r} repeats a label.")
    return terms, output


@functools.lru_cache(maxsize=512)
def _contraction_order(
    terms: tuple[str, ...], output: str, operands: tuple[Shape, ...], optimize: str
) -> list[tuple[int, ...]]:
    """Which operands to contract in turn. Each result goes to the end of the list."""
    import opt_einsum

    einsum_plan.output_shape(einsum_plan.format_equation(terms, output), operands)
    extents = dict.fromkeys("".join(terms), 1)
    for term, shape in zip(terms, operands, strict=True):
        for label in term:
            if shape is None:
                merged: Sequence[int | None] = [None]
            elif label == ELLIPSIS:
                merged = einsum_plan.ellipsis_shape(term, shape) or ()
            else:
                merged = [shape[einsum_plan.label_axis(term, label)]]
            size = math.prod(_TYPICAL_EXTENT if extent is None else extent for extent in merged)
            extents[label] = max(extents[label], size)
    search = opt_einsum.paths.get_path_fn(optimize)
    return list(search([frozenset(term) for term in terms], frozenset(output), extents, None))


@api
def einsum(equation: str, *inputs: Any, **kwargs: Any) -> Tensor:
    """Sums products over labelled axes. Takes `name`, and `optimize` for the order of products."""
    optimize = kwargs.pop("optimize", "greedy")
    if isinstance(optimize, bool):  # The order of the products changes only their cost.
        optimize = "greedy"
    if unknown := kwargs.keys() - {"name"}:
        raise TypeError(f"Invalid keyword arguments for einsum: {', '.join(sorted(unknown))}.")
    terms, output = _explicit_terms(equation)
    if len(terms) != len(inputs):
        raise ValueError(f"{equation!r} takes {len(terms)} inputs, but got {len(inputs)}.")
    operands = convert_together(*inputs)
    if len(operands) <= 2:
        return ops.Einsum(operands, equation=einsum_plan.format_equation(terms, output))
    pending = list(zip(operands, terms, strict=True))
    for positions in _contraction_order(terms, output, tuple(map(dims, operands)), optimize):
        (result, term), *group = (pending.pop(i) for i in sorted(positions, reverse=True))
        while group:
            other, other_term = group.pop()
            needed = ELLIPSIS + output + "".join(later for _, later in group + pending)
            kept = einsum_plan.unique(label for label in other_term + term if label in needed)
            kept = kept if group or pending else output
            result, term = contract([other, result], [other_term, term], kept), kept
        pending.append((result, term))
    return pending[0][0]


@api
def matrix_transpose(a: Any, name: str = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swaps the last two axes, and conjugates if asked."""
    a = convert(a)
    rules.require_min_rank(a._fact, 2, "a")
    return matrices.adjoint(a) if conjugate else matrices.transpose(a)


@api
def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix."""
    return matrix_transpose(matrix, conjugate=True)


@api
def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross products of vectors along the last axis, which has length 3."""
    return ops.Cross(a, b)
