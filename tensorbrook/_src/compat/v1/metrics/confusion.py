"""Metrics that count how often each class was predicted for each label."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.compat.v1.metrics.running import (
    COLLECTIONS,
    OPTIONS,
    Totals,
    aligned,
    metric,
    single,
)
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.debugging.assertions import Assert
from tensorbrook._src.library.flow.scopes import control_dependencies
from tensorbrook._src.library.math.counting import confusion_matrix
from tensorbrook._src.library.math.reductions import reduce_all, reduce_mean, reduce_sum
from tensorbrook._src.ops.building import cast

# Each outcome's label and prediction.
_OUTCOMES = {
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}
_MARGIN = 1e-7
_SMOOTHING = 1e-6
_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda a, b: (a + b) / 2,
    "careful_interpolation": lambda a, b: (a + b) / 2,
    "minoring": ops.Minimum,
    "majoring": ops.Maximum,
}


def _flat(labels: Any, predictions: Any, weights: Tensor) -> list[Tensor]:
    labels, predictions, weights = aligned(labels, predictions, weights)
    weights = single(weights) * ops.OnesLike(single(labels))
    return [ops.Reshape(each, [-1]) for each in (labels, predictions, weights)]


def _counts(
    outcomes: Sequence[str], labels: Any, predictions: Any, weights: Tensor, thresholds: Any = None
) -> dict[str, Tensor]:
    """The weight of each outcome: a scalar, or else one for each threshold."""
    labels, predictions, weights = _flat(labels, predictions, weights)
    if thresholds is None:
        said, suffix = cast(predictions, dtypes.bool), "/count"
    else:
        scores, suffix = single(predictions), ""
        valid = Assert(reduce_all((scores >= 0) & (scores <= 1)), ["Predictions must be in [0, 1]"])
        with control_dependencies([valid]):
            said = scores > convert(thresholds, dtypes.float32)[:, None]
    truth = cast(labels, dtypes.bool)

    def weight(label: bool, prediction: bool) -> Tensor:
        is_so = ops.Equal(truth, label) & ops.Equal(said, prediction)
        return reduce_sum(single(is_so) * weights, -1)

    return {outcome + suffix: weight(*_OUTCOMES[outcome]) for outcome in outcomes}


def _share(hits: Tensor, misses: Tensor) -> Tensor:
    return ops.DivNoNan(hits, hits + misses)


def _counting(name: str, outcomes: Sequence[str], value: Callable[..., Any]) -> list[Any]:
    """A metric of true and false predictions, and the same for scores at several thresholds."""

    def describe(**given: Any) -> Totals:
        return Totals(_counts(outcomes, **given), value)

    describe.__doc__ = f"The {name.replace('_', ' ')} of all the batches so far."
    return [
        metric(f"labels, predictions, {OPTIONS}", name)(describe),
        metric(f"labels, predictions, thresholds, {OPTIONS}", f"{name}_at_thresholds")(describe),
    ]


def _outcome(name: str) -> list[Any]:
    return _counting(name, [name], lambda count: count)


true_positives, true_positives_at_thresholds = _outcome("true_positives")
true_negatives, true_negatives_at_thresholds = _outcome("true_negatives")
false_positives, false_positives_at_thresholds = _outcome("false_positives")
false_negatives, false_negatives_at_thresholds = _outcome("false_negatives")
precision, precision_at_thresholds = _counting(
    "precision", ["true_positives", "false_positives"], _share
)
recall, recall_at_thresholds = _counting("recall", ["true_positives", "false_negatives"], _share)


def _curve(given: dict[str, Any], count: int, thresholds: Any = None) -> dict[str, Tensor]:
    inner = [i / (count - 1) for i in range(1, count - 1)] if thresholds is None else thresholds
    return _counts(list(_OUTCOMES), thresholds=[-_MARGIN, *sorted(inner), 1 + _MARGIN], **given)


def _interpolated_precision_area(hits: Tensor, missed: Tensor, _: Tensor, wrong: Tensor) -> Tensor:
    """The exact area if hits grow in proportion to predictions between two thresholds."""
    predicted, gained = hits + wrong, hits[:-1] - hits[1:]
    more, fewer = predicted[:-1], predicted[1:]
    slope = ops.DivNoNan(gained, more - fewer)
    growth = ops.SelectV2(fewer > 0, ops.DivNoNan(more, fewer), 1.0)
    areas = slope * (gained + (hits[1:] - slope * fewer) * ops.Log(growth))
    return reduce_sum(ops.DivNoNan(areas, (hits + missed)[1:]))


@metric(
    f"labels, predictions, weights=None, num_thresholds=200, {COLLECTIONS}, curve='ROC', "
    "name=None, summation_method='trapezoidal', thresholds=None"
)
def auc(
    num_thresholds: int, curve: str, summation_method: str, thresholds: Any = None, **given: Any
) -> Totals:
    """The area under the ROC or the precision-recall ('PR') curve, from a grid of thresholds."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"`curve` must be 'ROC' or 'PR', not {curve!r}.")
    if summation_method not in _HEIGHTS:
        raise ValueError(f"`summation_method` is {summation_method!r}, not one of {[*_HEIGHTS]}.")

    def area(hits: Tensor, missed: Tensor, rejected: Tensor, wrong: Tensor) -> Tensor:
        found = (hits + _SMOOTHING) / (hits + missed + _SMOOTHING)
        if curve == "ROC":
            x, y = wrong / (wrong + rejected + _SMOOTHING), found
        else:
            x, y = found, (hits + _SMOOTHING) / (hits + wrong + _SMOOTHING)
        return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]))

    is_exact = (curve, summation_method) == ("PR", "careful_interpolation")
    counts = _curve(given, num_thresholds, thresholds)
    return Totals(counts, _interpolated_precision_area if is_exact else area)


def _where_nearest(rates: Tensor, wanted: float, others: Tensor) -> Tensor:
    """The first of `others` whose rate is nearest to the one that is wanted."""
    if not 0 <= wanted <= 1:
        raise ValueError(f"A sensitivity or specificity lies in [0, 1], but is {wanted}.")
    return ops.GatherV2(others, ops.ArgMin(abs(rates - wanted), 0), 0)


_AT_A_RATE = f"weights=None, num_thresholds=200, {COLLECTIONS}, name=None"


@metric(f"labels, predictions, specificity, {_AT_A_RATE}")
def sensitivity_at_specificity(specificity: float, num_thresholds: int, **given: Any) -> Totals:
    """The recall of positives, at the threshold where that of negatives is `specificity`."""

    def value(hits: Tensor, missed: Tensor, rejected: Tensor, wrong: Tensor) -> Tensor:
        return _where_nearest(_share(rejected, wrong), specificity, _share(hits, missed))

    return Totals(_curve(given, num_thresholds), value)


@metric(f"labels, predictions, sensitivity, {_AT_A_RATE}")
def specificity_at_sensitivity(sensitivity: float, num_thresholds: int, **given: Any) -> Totals:
    """The recall of negatives, at the threshold where that of positives is `sensitivity`."""

    def value(hits: Tensor, missed: Tensor, rejected: Tensor, wrong: Tensor) -> Tensor:
        positives, negatives = _share(hits, missed), _share(rejected, wrong)
        return _where_nearest(positives[::-1], sensitivity, negatives[::-1])

    return Totals(_curve(given, num_thresholds), value)


@metric(f"labels, predictions, num_classes, {OPTIONS}")
def mean_iou(num_classes: int, **given: Any) -> Totals:
    """The mean intersection over union of the classes that occur. The update gives the counts."""
    labels, predictions, weights = _flat(**given)
    weights = cast(weights, dtypes.float64)
    counts = confusion_matrix(labels, predictions, num_classes, weights, dtypes.float64)

    def value(matrix: Tensor) -> Tensor:
        both = single(ops.DiagPart(matrix))
        either = single(reduce_sum(matrix, 0) + reduce_sum(matrix, 1)) - both
        return ops.DivNoNan(reduce_sum(ops.DivNoNan(both, either)), reduce_sum(single(either > 0)))

    return Totals({"total_confusion_matrix": counts}, value, lambda matrix: matrix)


@metric(f"labels, predictions, num_classes, {OPTIONS}", "mean_accuracy")
def mean_per_class_accuracy(num_classes: int, **given: Any) -> Totals:
    """The mean of the classes' accuracies. The update gives that of each class."""
    labels, predictions, weights = _flat(**given)
    labels, predictions = cast(labels, dtypes.int64), cast(predictions, dtypes.int64)
    parts = {"count": single(ops.Equal(labels, predictions)) * weights, "total": weights}
    sums = {key: ops.UnsortedSegmentSum(x, labels, num_classes) for key, x in parts.items()}
    return Totals(sums, lambda *totals: reduce_mean(ops.DivNoNan(*totals)), ops.DivNoNan)
