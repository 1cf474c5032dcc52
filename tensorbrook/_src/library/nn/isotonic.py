"""Isotonic regression."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn.axes import move_from_last, move_to_last
from tensorbrook._src.ops import building


class IsotonicRegression(NamedTuple):
    output: Tensor
    segments: Tensor


@api
def isotonic_regression(inputs: Any, decreasing: bool = True, axis: Any = -1) -> IsotonicRegression:
    """The nearest monotonic sequences along `axis`, and the number of each value's pooled block."""
    x = move_to_last(convert(inputs), axis)
    if not x.dtype.is_floating:
        x = building.cast(x, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64)
    fit, segments = ops.IsotonicRegression.many(x if decreasing else -x, output_dtype=x.dtype)
    fit = fit if decreasing else -fit
    return IsotonicRegression(move_from_last(fit, axis), move_from_last(segments, axis))
