"""Finding values: in sorted rows, among duplicates, and in another vector."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import bisect_rows


def _bound_shape(sorted_inputs: Fact, values: Fact) -> Shape:
    rows, _ = rules.with_rank(sorted_inputs, 2, "sorted_inputs")
    return shapes.merge(rules.with_rank(values, 2, "values"), (rows, None))


def _bisection(goes_right: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def kernel(sorted_inputs: Array, values: Array, *, out_type: DType) -> Array:
        return bisect_rows(sorted_inputs, values, goes_right).astype(out_type.numpy)

    return kernel


for _name, _goes_right in [
    ("LowerBound", lambda found, values: found < values),
    ("UpperBound", lambda found, values: ~(values < found)),
]:
    define(
        _name,
        "sorted_inputs: T, values: T -> output: out_type",
        "T: type; out_type: int32 | int64 = int32",
        shape=_bound_shape,
        kernel=_bisection(_goes_right),
        gradient=no_gradient,
    )


def _unique_axis(x: Fact, axis: Fact | None) -> int | None:
    given = () if axis is None else rules.known_vector(axis, "axis")
    if given == ():
        rules.with_rank(x, 1, "x")
        return 0
    return None if axis is None else rules.known_axis(axis, x.rank)


def _unique_shape(x: Fact, axis: Fact | None = None) -> list[Shape]:
    along = _unique_axis(x, axis)
    if along is None:
        return [rules.unknown_dims(x.rank), (None,), (None,)]
    shape = x.shape or (None,)
    return [rules.replace_extent(shape, along, None), (shape[along],), (None,)]


def _comparable(x: Array) -> Array:
    """NumPy sorts NaN to the end only in its own float types."""
    return x.astype(np.float32) if x.dtype.kind == "V" else x


def _groups_by_hashing(strings: Array) -> tuple[Array, Array]:
    seen: dict[bytes, int] = {}
    earliest = np.fromiter(map(seen.setdefault, strings.tolist(), itertools.count()), np.intp)
    firsts = np.fromiter(seen.values(), np.intp, len(seen))
    return firsts, firsts.searchsorted(earliest)


def _groups(keys: Array) -> tuple[Array, Array]:
    """Where each distinct key first appears, in order, and each key's place among those."""
    if keys.dtype.hasobject:
        return _groups_by_hashing(keys)
    order = keys.argsort(kind="stable")
    ordered, is_new = keys[order], np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    firsts = order[is_new]
    places = np.zeros(len(keys), np.intp)
    places[firsts] = 1
    in_order = places.nonzero()[0]
    places[order] = places.cumsum()[firsts][is_new.cumsum() - 1] - 1
    return in_order, places


def _unique(x: Array, axis: Array | None = None, *, out_idx: DType) -> list[Array]:
    """The distinct slices in order of first appearance, each slice's group, and the counts."""
    along = axis.item() if axis is not None and axis.size else 0
    keys = _comparable(x)
    if x.ndim > 1:
        rows = np.moveaxis(keys, along, 0)
        codes = _groups(rows.reshape(-1))[1].reshape(len(rows), math.prod(rows.shape[1:]))
        keys = np.unique(codes, return_inverse=True, axis=0)[1].reshape(-1)
    firsts, groups = _groups(keys)
    counts = np.bincount(groups)
    return [x.take(firsts, along), groups.astype(out_idx.numpy), counts.astype(out_idx.numpy)]


def _define_unique(name: str, has_axis: bool, has_counts: bool) -> None:
    outputs = 2 + has_counts

    def kernel(*inputs: Any, out_idx: DType) -> list[Array]:
        return _unique(*inputs, out_idx=out_idx)[:outputs]

    define(
        name,
        f"x: T{', axis: Taxis' * has_axis} -> y: T, idx: out_idx{', count: out_idx' * has_counts}",
        f"T: type; {'Taxis: int32 | int64 = int64; ' * has_axis}out_idx: int32 | int64 = int32",
        shape=lambda *inputs: _unique_shape(*inputs)[:outputs],
        constants=["axis"] if has_axis else [],
        kernel=kernel,
        gradient=no_gradient,
    )


_define_unique("Unique", has_axis=False, has_counts=False)
_define_unique("UniqueV2", has_axis=True, has_counts=False)
_define_unique("UniqueWithCounts", has_axis=False, has_counts=True)
_define_unique("UniqueWithCountsV2", has_axis=True, has_counts=True)


def _list_diff_shape(x: Fact, y: Fact) -> list[Shape]:
    rules.with_rank(x, 1, "x")
    rules.with_rank(y, 1, "y")
    return [(None,), (None,)]


def _list_diff(x: Array, y: Array, *, out_idx: DType) -> list[Array]:
    kept = np.flatnonzero(np.isin(_comparable(x), _comparable(y), invert=True))
    return [x[kept], kept.astype(out_idx.numpy)]


define(
    "ListDiff",
    "x: T, y: T -> out: T, idx: out_idx",
    "T: type; out_idx: int32 | int64 = int32",
    shape=_list_diff_shape,
    kernel=_list_diff,
    gradient=no_gradient,
)


def _unravel_shape(indices: Fact, dims: Fact) -> Shape:
    (rank,) = rules.with_rank(dims, 1, "dims")
    if (indices.rank or 0) > 1:
        raise ValueError(f"`indices` must be a scalar or a vector, but has rank {indices.rank}")
    return None if indices.shape is None else (rank, *indices.shape)


define(
    "UnravelIndex",
    "indices: Tidx, dims: Tidx -> output: Tidx",
    "Tidx: int32 | int64 = int32",
    shape=_unravel_shape,
    kernel=lambda indices, dims: np.array(np.unravel_index(indices, dims.tolist()), dims.dtype),
    gradient=no_gradient,
)
