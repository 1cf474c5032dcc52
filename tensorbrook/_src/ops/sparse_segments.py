"""Sums and means over chosen rows that share a segment id."""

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
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import are_below
from tensorbrook._src.ops.gather import check_indices
from tensorbrook._src.ops.precision import widest_dtype

# In elements. `reduceat` goes down the columns, so runs this long are quicker summed one by one.
_LONG_RUN = 1024


def _segment_shape(data: Fact, indices: Fact, segment_ids: Fact, *num_segments: Fact) -> Shape:
    rules.require_min_rank(data, 1, "data")
    shapes.merge(rules.with_rank(indices, 1, "indices"), segment_ids.shape)
    count: Shape = (None,)
    for given in num_segments:
        rules.with_rank(given, 0, "num_segments")
        count = rules.shape_from_tensor(given, "num_segments")
    return data.shape and count and count + data.shape[1:]


def _sums_of_runs(rows: Array, starts: Array, ends: Array) -> Array:
    dtype = widest_dtype(rows)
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
        if not are_below(ids, count) or np.count_nonzero(ids[1:] < ids[:-1]):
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
