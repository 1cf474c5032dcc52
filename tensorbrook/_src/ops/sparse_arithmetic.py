"""Ops that combine a sparse tensor with a dense one, and reductions over picked rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Call, define, require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.gather import check_indices
from tensorbrook._src.ops.sparse_indices import entries_and_rank

# In elements. `reduceat` goes down the columns, so runs this long are quicker summed one by one.
_LONG_RUN = 1024


def _cwise_shape(indices: Fact, values: Fact, sparse_shape: Fact, dense: Fact) -> Shape:
    count, _ = entries_and_rank(indices, values, sparse_shape)
    target = rules.shape_from_tensor(sparse_shape, "sp_shape")
    if not shapes.compatible(shapes.broadcast(target, dense.shape), target):
        raise ValueError(
            f"The dense operand, of shape {format_shape(dense.shape)}, must broadcast to the "
            f"sparse one's shape, {format_shape(target)}"
        )
    return (count,)


def _broadcast_at(dense: Tensor, indices: Tensor, sparse_shape: Tensor) -> Tensor:
    """The elements that `dense` would have at `indices` if it were broadcast."""
    shape = ops.BroadcastArgs(ops.OnesLike(sparse_shape), building.shape_of(dense, dtypes.int64))
    return ops.GatherNd(ops.Reshape(dense, shape), indices * building.cast(shape > 1, dtypes.int64))


def _cwise(op_name: str) -> Callable[..., Any]:
    return lambda indices, values, shape, dense: getattr(ops, op_name)(
        values, _broadcast_at(dense, indices, shape)
    )


for _name, _dense_op in [("Add", "AddV2"), ("Mul", "Mul"), ("Div", "Div")]:
    define(
        f"SparseDenseCwise{_name}",
        "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T -> output: T",
        "T: numbers",
        shape=_cwise_shape,
        constants=["sp_shape"],
        expand=_cwise(_dense_op),
    )


def _matmul_shape(
    indices: Fact, values: Fact, a_shape: Fact, b: Fact, *, adjoint_a: bool, adjoint_b: bool
) -> Shape:
    entries_and_rank(indices, values, a_shape)
    left = rules.with_rank(Fact(rules.shape_from_tensor(a_shape, "a_shape")), 2, "a")
    right = rules.with_rank(b, 2, "b")
    rows, inner = left[::-1] if adjoint_a else left
    other_inner, columns = right[::-1] if adjoint_b else right
    if not shapes.compatible((inner,), (other_inner,)):
        raise ValueError(
            f"Cannot multiply matrices of shapes {format_shape(left)} and {format_shape(right)}: "
            f"the inner dimensions are {inner} and {other_inner}"
        )
    return rows, columns


def _adjoint(matrix: Tensor) -> Tensor:
    return building.conj(ops.Transpose(matrix, [1, 0]))


def _expand_matmul(
    indices: Tensor, values: Tensor, a_shape: Tensor, b: Tensor, *, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    outer = int(adjoint_a)
    b = _adjoint(b) if adjoint_b else b
    values = building.conj(values) if adjoint_a else values
    terms = values[:, None] * ops.GatherV2(b, indices[:, 1 - outer], 0)
    shape = ops.Pack([a_shape[outer], building.shape_of(b, dtypes.int64)[1]])
    return ops.ScatterNd(building.cast(indices[:, outer, None], dtypes.int64), terms, shape)


def _matmul_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    indices, values, a_shape, b = call.inputs
    adjoint_a, adjoint_b = call.attrs["adjoint_a"], call.attrs["adjoint_b"]
    of_values = of_b = None
    if call.needs[1]:
        outer = int(adjoint_a)
        rows = ops.GatherV2(_adjoint(b) if adjoint_b else b, indices[:, 1 - outer], 0)
        total = ops.Sum(ops.GatherV2(grad, indices[:, outer], 0) * building.conj(rows), 1)
        of_values = building.conj(total) if adjoint_a else total
    if call.needs[3]:
        product = ops.SparseTensorDenseMatMul(
            indices, values, a_shape, grad, adjoint_a=not adjoint_a
        )
        of_b = _adjoint(product) if adjoint_b else product
    return [None, of_values, None, of_b]


define(
    "SparseTensorDenseMatMul",
    "a_indices: Tindices, a_values: T, a_shape: int64, b: T -> product: T",
    "T: type; Tindices: int32 | int64 = int64; adjoint_a: bool = False; adjoint_b: bool = False",
    shape=_matmul_shape,
    constants=["a_shape"],
    expand=_expand_matmul,
    gradient=_matmul_gradient,
)


def _segment_shape(data: Fact, indices: Fact, segment_ids: Fact, *num_segments: Fact) -> Shape:
    rules.require_min_rank(data, 1, "data")
    shapes.merge(rules.with_rank(indices, 1, "indices"), segment_ids.shape)
    count: Shape = (None,)
    for given in num_segments:
        rules.with_rank(given, 0, "num_segments")
        count = rules.shape_from_tensor(given, "num_segments")
    return data.shape and count and count + data.shape[1:]


def _sums_of_runs(rows: Array, starts: Array, ends: Array) -> Array:
    dtype = rows.dtype if rows.dtype.kind in "iu" else np.dtype(np.float64)
    if rows.size < _LONG_RUN * len(starts) or not rows.size:
        return np.add.reduceat(rows, starts, dtype=dtype)
    runs, wide = zip(starts.tolist(), ends.tolist(), strict=True), rows.astype(dtype, copy=False)
    return np.array([np.add.reduce(wide[start:end], 0, dtype) for start, end in runs])


def _segment_kernel(power: float) -> Callable[..., Array]:
    def kernel(data: Array, indices: Array, segment_ids: Array, *num_segments: Array) -> Array:
        check_indices(indices, len(data))
        is_bound = np.ones(len(segment_ids) + 1, bool)
        is_bound[1:-1] = segment_ids[1:] != segment_ids[:-1]
        bounds = is_bound.nonzero()[0]
        starts, ends = bounds[:-1], bounds[1:]
        ids = segment_ids[starts]
        count = int(num_segments[0]) if num_segments else int(ids.max(initial=-1)) + 1
        if not rules.are_below(ids, count) or np.count_nonzero(ids[1:] < ids[:-1]):
            raise ValueError(f"`segment_ids` must be sorted and in [0, {count}): {segment_ids}")
        shape = count, *data.shape[1:]
        require_memory(Fact(shape, dtypes.from_numpy(data.dtype)))
        totals = _sums_of_runs(data.take(indices, 0), starts, ends)
        result = np.zeros(shape, data.dtype)
        result[ids] = (totals.T / (ends - starts) ** power).T if power else totals
        return result

    return kernel


def _segment_gradient(power: float) -> Callable[..., Any]:
    def gradient(call: Call, grad: Tensor) -> list[Any]:
        data, indices, segment_ids = call.inputs[:3]
        if power:
            shape = building.shape_of(grad)
            sizes = ops.UnsortedSegmentSum(ops.OnesLike(segment_ids), segment_ids, shape[0])
            column = ops.ConcatV2([shape[:1], ops.OnesLike(shape[1:])], 0)
            grad /= ops.Reshape(building.cast(ops.Maximum(sizes, 1), grad.dtype) ** power, column)
        rows = IndexedSlices(ops.GatherV2(grad, segment_ids, 0), indices, building.shape_of(data))
        of_data = rows if call.attrs["sparse_gradient"] else convert(rows)
        return [of_data] + [None] * (len(call.inputs) - 1)

    return gradient


# Each segment's sum is divided by its size to this power.
for _name, _allowed, _power in [
    ("Sum", "reals", 0),
    ("Mean", "floats", 1),
    ("SqrtN", "floats", 0.5),
]:
    for _suffix, _count, _count_type in [
        ("", "", ""),
        ("WithNumSegments", ", num_segments: Tnumsegments", "Tnumsegments: int32 | int64 = int32;"),
    ]:
        define(
            f"SparseSegment{_name}{_suffix}",
            f"data: T, indices: Tidx, segment_ids: Tsegmentids{_count} -> output: T",
            f"T: {_allowed}; Tidx: int32 | int64 = int32; {_count_type}"
            "Tsegmentids: int32 | int64 = int32; sparse_gradient: bool = False",
            shape=_segment_shape,
            constants=["num_segments"] if _count else (),
            kernel=_segment_kernel(_power),
            gradient=_segment_gradient(_power),
        )
