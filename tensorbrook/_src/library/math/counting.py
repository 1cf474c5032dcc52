"""Counts of values: by value, by interval and by pair."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops.building import cast


def _flat(x: Any) -> Tensor:
    return ops.Reshape(x, [-1])


def _past_largest(values: Tensor) -> Tensor:
    """One more than the largest value, or 0 if none is at least 0."""
    return ops.Maximum(ops.Max(_flat(values), 0), -1) + 1


@api
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each integer from 0 up occurs, or its total weight; by row if `axis` is -1."""
    if weights is not None and binary_output:
        raise ValueError("Give `weights` or `binary_output`, not both.")
    if axis not in (None, 0, -1):
        raise ValueError(f"`axis` is {axis}, but must be None, 0 or -1.")
    values = convert(arr)
    if values.dtype is not dtypes.int64:
        values = cast(values, dtypes.int32)
    size = _past_largest(values)
    lengths = [
        None if n is None else cast(convert(n), values.dtype) for n in (minlength, maxlength)
    ]
    least, most = (None if length is None else static_value(length) for length in lengths)
    if least is not None and most is not None and most < least:
        raise ValueError(f"`maxlength` is {most}, which is less than `minlength`, {least}.")
    for limit, length in zip((ops.Maximum, ops.Minimum), lengths, strict=True):
        size = size if length is None else limit(size, length)
    amounts = convert(np.zeros(0, dtypes.as_dtype(dtype).numpy) if weights is None else weights)
    if axis != -1:
        values, amounts = _flat(values), _flat(amounts)
    return ops.DenseBincount(values, size, amounts, binary_output=binary_output)


@api
def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """How often each label (a row) met each prediction (a column), or with what total weight."""
    dtype = dtypes.as_dtype(dtype)
    labels, predictions = (cast(_flat(x), dtypes.int64) for x in (labels, predictions))
    pairs = ops.Pack([labels, predictions], axis=1)
    size = _past_largest(pairs) if num_classes is None else cast(convert(num_classes), dtypes.int64)
    if weights is None:
        amounts = cast(ops.OnesLike(labels), dtype)
    else:
        amounts = cast(_flat(weights), dtype)
        shapes.merge(dims(labels), dims(amounts))
    return ops.ScatterNd(pairs, amounts, [size, size])


@api
def histogram_fixed_width(
    values: Any,
    value_range: Any,
    nbins: Any = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """How many values fall in each of `nbins` equal bins. The end bins take those outside."""
    return ops.HistogramFixedWidth(values, value_range, nbins, dtype=dtype)


@api
def histogram_fixed_width_bins(
    values: Any,
    value_range: Any,
    nbins: Any = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """For each value, which of `nbins` equal bins it falls in. The end bins take those outside."""
    values, value_range = convert_together(values, value_range)
    nbins = convert(nbins, dtypes.int32)
    if (count := static_value(nbins)) is not None and count <= 0:
        raise errors.invalid_argument(f"`nbins` is {count}, but must be positive.")
    fraction = (values - value_range[0]) / (value_range[1] - value_range[0])
    nbins = cast(nbins, fraction.dtype)
    bins = ops.Minimum(ops.Maximum(ops.Floor(nbins * fraction), 0), nbins - 1)
    return cast(bins, dtypes.as_dtype(dtype))
