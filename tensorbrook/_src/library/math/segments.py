"""Reductions over the rows that share a segment id."""

from __future__ import annotations

from typing import Any, Protocol

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.math.wrapping import published
from tensorbrook._src.ops import building


class Sorted(Protocol):
    def __call__(self, data: Any, segment_ids: Any, name: str | None = None) -> Tensor: ...


class Unsorted(Protocol):
    def __call__(
        self, data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
    ) -> Tensor: ...


def _sorted(kind: str, noun: str) -> Sorted:
    op_name = f"Segment{kind.title()}"

    def function(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        return getattr(ops, op_name)(data, segment_ids)  # type: ignore[no-any-return]

    summary = f"The {noun} of the rows of each id. The ids must be sorted."
    return published(function, f"segment_{kind}", summary)


def _unsorted(kind: str, noun: str) -> Unsorted:
    op_name = f"UnsortedSegment{kind.title()}"

    def function(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return getattr(ops, op_name)(data, segment_ids, num_segments)  # type: ignore[no-any-return]

    summary = f"The {noun} of the rows of each id. Rows with a negative id are dropped."
    return published(function, f"unsorted_segment_{kind}", summary)


segment_sum = _sorted("sum", "sum")
segment_mean = _sorted("mean", "mean")
segment_prod = _sorted("prod", "product")
segment_max = _sorted("max", "maximum")
segment_min = _sorted("min", "minimum")
unsorted_segment_sum = _unsorted("sum", "sum")
unsorted_segment_prod = _unsorted("prod", "product")
unsorted_segment_max = _unsorted("max", "maximum")
unsorted_segment_min = _unsorted("min", "minimum")


def _sums_and_sizes(data: Any, segment_ids: Any, num_segments: Any) -> tuple[Tensor, Tensor]:
    """Each segment's sum, and its size (1 if it is empty) in a shape that broadcasts to that."""
    sums = ops.UnsortedSegmentSum(data, segment_ids, num_segments)
    ones = ops.Fill(ops.Shape(segment_ids), 1)
    sizes = ops.Maximum(ops.UnsortedSegmentSum(ones, segment_ids, num_segments), 1)
    column = ops.ConcatV2([[-1], ops.Fill([ops.Rank(sums) - 1], 1)], 0)
    return sums, building.cast(ops.Reshape(sizes, column), sums.dtype)


@api
def unsorted_segment_mean(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The mean of the rows of each id, or 0 if there are none."""
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return sums / sizes


@api
def unsorted_segment_sqrt_n(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The sum of the rows of each id, over the square root of their number."""
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return sums / ops.Sqrt(sizes)
