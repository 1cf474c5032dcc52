"""Metrics that are the mean of a number for each example."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.metrics.running import OPTIONS, Totals, aligned, metric, single
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.math.reductions import reduce_sum
from tensorbrook._src.ops.building import cast

_PAIRS = f"labels, predictions, {OPTIONS}"


def _averaged(values: Any, weights: Tensor, value: Callable[..., Any] = ops.DivNoNan) -> Totals:
    values, weights = map(single, aligned(values, weights))
    count = reduce_sum(ops.OnesLike(values) * weights)
    return Totals({"total": reduce_sum(values * weights), "count": count}, value)


def _paired(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    labels, predictions = aligned(labels, predictions)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, cast(predictions, labels.dtype)


@metric(f"values, {OPTIONS}")
def mean(values: Any, weights: Tensor) -> Totals:
    """The mean of all the values so far."""
    return _averaged(values, weights)


@metric(f"values, {OPTIONS}", "mean")
def mean_tensor(values: Any, weights: Tensor) -> Totals:
    """The mean of each element, over the runs so far."""
    values, weights = map(single, aligned(values, weights))
    counts = ops.OnesLike(values) * weights
    return Totals({"total_tensor": values * weights, "count_tensor": counts}, ops.DivNoNan)


@metric(f"values, threshold, {OPTIONS}", "percentage_below_threshold")
def percentage_below(values: Any, threshold: Any, weights: Tensor) -> Totals:
    """The share of the values that are below a threshold."""
    return _averaged(ops.Less(values, threshold), weights)


@metric(_PAIRS)
def accuracy(labels: Any, predictions: Any, weights: Tensor) -> Totals:
    """The share of the predictions that equal their labels."""
    return _averaged(ops.Equal(*_paired(labels, predictions)), weights)


@metric(_PAIRS)
def mean_absolute_error(labels: Any, predictions: Any, weights: Tensor) -> Totals:
    """The mean distance of the predictions from their labels."""
    return _averaged(abs(ops.Sub(*_paired(labels, predictions))), weights)


@metric(_PAIRS)
def mean_squared_error(labels: Any, predictions: Any, weights: Tensor) -> Totals:
    """The mean squared distance of the predictions from their labels."""
    return _averaged(ops.SquaredDifference(*_paired(labels, predictions)), weights)


@metric(_PAIRS)
def root_mean_squared_error(labels: Any, predictions: Any, weights: Tensor) -> Totals:
    """The square root of the mean squared error."""
    squares = ops.SquaredDifference(*_paired(labels, predictions))
    return _averaged(squares, weights, lambda total, count: ops.Sqrt(ops.DivNoNan(total, count)))


@metric(f"labels, predictions, normalizer, {OPTIONS}")
def mean_relative_error(labels: Any, predictions: Any, normalizer: Any, weights: Tensor) -> Totals:
    """The mean of the absolute errors divided by `normalizer`; where that is zero, they count 0."""
    errors, normalizer = aligned(abs(ops.Sub(*_paired(labels, predictions))), normalizer)
    return _averaged(ops.DivNoNan(errors, normalizer), weights)


@metric(f"labels, predictions, dim, {OPTIONS}")
def mean_cosine_distance(labels: Any, predictions: Any, dim: int, weights: Tensor) -> Totals:
    """One minus the mean product of the unit vectors along `dim`."""
    cosines = reduce_sum(ops.Mul(*_paired(labels, predictions)), dim, keepdims=True)
    return _averaged(cosines, weights, lambda total, count: 1 - ops.DivNoNan(total, count))
