"""Ops that move the entries of a sparse tensor: into a dense one, another order or shape."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.sparse_indices import (
    check_bounds,
    check_order,
    entries_and_rank,
    row_major_order,
)


def _to_dense_shape(indices: Fact, output_shape: Fact, values: Fact, default: Fact) -> Shape:
    (rank,) = rules.with_rank(output_shape, 1, "output_shape")
    rules.with_rank(default, 0, "default_value")
    if indices.shape is not None:
        # A scalar is one index, and a vector lists indices into a vector.
        matrix = indices.shape + (1, 1)[len(indices.shape) :]
        count = None if values.shape == () else rules.with_rank(values, 1, "sparse_values")[0]
        shapes.merge(matrix, (count, rank))
    return rules.shape_from_tensor(output_shape, "output_shape")


def _to_dense(
    indices: Array, output_shape: Array, values: Array, default: Array, *, validate_indices: bool
) -> Array:
    if indices.ndim < 2:
        indices = indices.reshape(-1, 1)
    check_bounds(indices, output_shape)
    if validate_indices:
        check_order(indices)
    # The extra axis lets a scalar be indexed like anything else.
    dense = np.full([1, *output_shape.tolist()], default, default.dtype)
    dense[np.zeros(len(indices), np.intp), *indices.T] = values
    return dense[0, ...]


def _total(x: Tensor) -> Tensor:
    return ops.Sum(ops.Reshape(x, [-1]), 0)


def _to_dense_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    indices, _, values, _ = call.inputs
    if rank_of(indices) in (0, 1):
        indices = ops.Reshape(indices, [-1, 1])
    listed = ops.GatherNd(grad[None], ops.Pad(indices, [[0, 0], [1, 0]]))
    of_default = _total(grad) - _total(listed) if call.needs[3] else None
    return [None, None, _total(listed) if rank_of(values) == 0 else listed, of_default]


define(
    "SparseToDense",
    "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T "
    "-> dense: T",
    "validate_indices: bool = True; T: type; Tindices: int32 | int64",
    shape=_to_dense_shape,
    constants=["output_shape"],
    kernel=_to_dense,
    gradient=_to_dense_gradient,
)


def _reorder_shape(indices: Fact, values: Fact, dense_shape: Fact) -> list[Shape]:
    count, rank = entries_and_rank(indices, values, dense_shape)
    return [(count, rank), (count,)]


def _reorder(indices: Array, values: Array, dense_shape: Array) -> list[Array]:
    order = row_major_order(indices)
    return [indices[order], values[order]]


def _reorder_gradient(call: Call, _: Any, grad: Tensor) -> list[Tensor | None]:
    indices, values, dense_shape = call.inputs
    count = building.shape_of(values, dtypes.int64)
    _, order = ops.SparseReorder.many(indices, ops.Range(0, count[0], 1), dense_shape)
    return [None, ops.ScatterNd(order[:, None], grad, count), None]


define(
    "SparseReorder",
    "input_indices: int64, input_values: T, input_shape: int64 "
    "-> output_indices: int64, output_values: T",
    "T: type",
    shape=_reorder_shape,
    kernel=_reorder,
    gradient=_reorder_gradient,
)


def resolve_reshape(old: Shape, wanted: Dims) -> Dims:
    """The shape `wanted`, with its -1 worked out from the size of `old` where that is known."""
    if wanted.count(-1) > 1 or any(extent is not None and extent < -1 for extent in wanted):
        raise ValueError(f"Shape {format_shape(wanted)} may hold one -1 and no other negative size")
    count, rest = shapes.element_count(old), shapes.element_count(wanted)
    if count is None or rest is None:
        return tuple(None if extent == -1 else extent for extent in wanted)
    result: Any = tuple(count // -rest if extent == -1 and rest else extent for extent in wanted)
    if -1 in result or math.prod(result) != count:
        raise ValueError(
            f"Cannot reshape a sparse tensor with {count} elements to shape {format_shape(wanted)}"
        )
    return tuple(result)


def _reshape_shape(indices: Fact, old: Fact, new: Fact) -> list[Shape | Fact]:
    count, old_rank = rules.with_rank(indices, 2, "input_indices")
    shapes.merge((old_rank,), rules.with_rank(old, 1, "input_shape"))
    (rank,) = rules.with_rank(new, 1, "new_shape")
    wanted = new.integers()
    known = wanted and resolve_reshape(rules.shape_from_tensor(old, "input_shape"), wanted)
    return [(count, rank), Fact((rank,), partial=known)]


_remembered_reshape = functools.lru_cache(maxsize=64)(resolve_reshape)


def _strides(shape: Any) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def _reshape(indices: Array, old: Array, new: Array) -> list[Array]:
    before = tuple(old.tolist())
    shape = _remembered_reshape(before, tuple(new.tolist()))
    check_bounds(indices, old)
    if shape == before:
        return [indices, old]
    offsets = indices @ _strides(before)
    extents = np.array(shape, np.int64)
    return [offsets[:, None] // _strides(shape) % extents, extents]


define(
    "SparseReshape",
    "input_indices: int64, input_shape: int64, new_shape: int64 "
    "-> output_indices: int64, output_shape: int64",
    shape=_reshape_shape,
    constants=["input_shape", "new_shape"],
    kernel=_reshape,
    gradient=no_gradient,
)


def _fill_rows(indices: Array, values: Array, dense_shape: Array, default: Array) -> list[Array]:
    if not dense_shape.size:
        raise ValueError("A scalar has no rows to fill")
    row_count = int(dense_shape[0])
    require_memory(Fact((row_count,), dtypes.int64))
    check_bounds(indices[:, :1], dense_shape[:1])
    rows = indices[:, 0]
    is_empty = np.bincount(rows, minlength=row_count) == 0
    if not np.count_nonzero(is_empty) and not np.count_nonzero(rows[1:] < rows[:-1]):
        return [indices, values, is_empty, np.arange(len(values))]
    added = np.zeros((is_empty.sum(), len(dense_shape)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, np.broadcast_to(default, len(added))])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return [all_indices[order], all_values[order], is_empty, np.argsort(order)[: len(values)]]


def _fill_sparse_shape(indices: Fact, values: Fact, shape: Fact, default: Fact) -> list[Shape]:
    count, rank = entries_and_rank(indices, values, shape)
    rules.with_rank(default, 0, "default_value")
    extents = rules.shape_from_tensor(shape, "dense_shape")
    return [(None, rank), (None,), extents[:1] if extents else (None,), (count,)]


def _fill_ragged_shape(row_ids: Fact, values: Fact, nrows: Fact, default: Fact) -> list[Shape]:
    rules.with_rank(default, 0, "default_value")
    rules.with_rank(nrows, 0, "nrows")
    rules.with_rank(values, 1, "values")
    count = rules.merged_shape(row_ids, values)
    return [(None,), (None,), rules.shape_from_tensor(nrows, "nrows"), count]


def _fill_ragged(row_ids: Array, values: Array, nrows: Array, default: Array) -> list[Array]:
    indices, *rest = _fill_rows(row_ids[:, None], values, nrows[None], default)
    return [indices[:, 0], *rest]


def _fill_gradient(call: Call, _: Any, grad: Tensor, *unused: Any) -> list[Tensor | None]:
    of_values, of_default = getattr(ops, f"{call.type}Grad").many(call.outputs[3], grad)
    return [None, of_values, None, of_default]


def _fill_grad_shape(positions: Fact, grad: Fact) -> list[Shape]:
    rules.with_rank(grad, 1, "grad_values")
    return [rules.with_rank(positions, 1, "reverse_index_map"), ()]


def _expand_fill_grad(positions: Tensor, grad: Tensor) -> list[Tensor]:
    listed = ops.GatherV2(grad, positions, 0)
    others = ops.TensorScatterUpdate(grad, positions[:, None], ops.ZerosLike(listed))
    return [listed, _total(others)]


_FILLED = "output_values: T, empty_row_indicator: bool, reverse_index_map: int64"

define(
    "SparseFillEmptyRows",
    "indices: int64, values: T, dense_shape: int64, default_value: T "
    f"-> output_indices: int64, {_FILLED}",
    "T: type",
    shape=_fill_sparse_shape,
    constants=["dense_shape"],
    kernel=_fill_rows,
    gradient=_fill_gradient,
)

define(
    "RaggedFillEmptyRows",
    "value_rowids: int64, values: T, nrows: int64, default_value: T "
    f"-> output_value_rowids: int64, {_FILLED}",
    "T: type",
    shape=_fill_ragged_shape,
    constants=["nrows"],
    kernel=_fill_ragged,
    gradient=_fill_gradient,
)

for _name in ("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"):
    define(
        _name,
        "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T",
        "T: type",
        shape=_fill_grad_shape,
        expand=_expand_fill_grad,
    )
