"""Metrics that compare an example's best-scoring classes with its set of labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.metrics.running import OPTIONS, Totals, metric
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.math.ranking import top_k
from tensorbrook._src.library.math.reductions import reduce_any, reduce_sum
from tensorbrook._src.library.sparse import conversion, sets
from tensorbrook._src.ops.building import cast


def _double(tensor: Tensor) -> Tensor:
    return cast(tensor, dtypes.float64)


def _label_sets(labels: Any, chosen: Tensor) -> Any:
    """Each example's labels along a last axis, which a single label may lack."""
    if isinstance(labels, SparseTensor):
        return labels.with_values(cast(labels.values, dtypes.int64))
    labels = cast(convert(labels), dtypes.int64)
    return ops.Reshape(labels, ops.ConcatV2([ops.Shape(chosen)[:-1], [-1]], 0))


def _padded(labels: Any) -> Tensor:
    is_sparse = isinstance(labels, SparseTensor)
    return conversion.to_dense(labels, -1, validate_indices=False) if is_sparse else labels


def _are_among(items: Tensor, others: Tensor) -> Tensor:
    return reduce_any(ops.Equal(items[..., None], others[..., None, :]), -1)


def _hit_rate(
    misses: str, labels: Any, chosen: Tensor, weights: Tensor, class_id: int | None = None
) -> Totals:
    chosen = cast(convert(chosen), dtypes.int64)
    labels = _label_sets(labels, chosen)
    if class_id is None:
        hits = _double(sets.size(sets.intersection(chosen, labels)))
        wrong = sets.difference(chosen, labels, aminusb=misses == "false_positive")
        missed = _double(sets.size(wrong))
    else:
        said, is_so = (reduce_any(ops.Equal(x, class_id), -1) for x in (chosen, _padded(labels)))
        hits = _double(said & is_so)
        missed = _double(said if misses == "false_positive" else is_so) - hits
    counts = {"true_positive": hits, misses: missed}
    totals = {key: reduce_sum(count * _double(weights)) for key, count in counts.items()}
    return Totals(totals, lambda found, others: found / (found + others))


def _hit_rates(name: str, misses: str) -> list[Callable[..., Any]]:
    def at_k(predictions: Any, k: int, **given: Any) -> Totals:
        return _hit_rate(misses, chosen=top_k(predictions, k).indices, **given)

    def at_top_k(predictions_idx: Any, k: int | None = None, **given: Any) -> Totals:
        return _hit_rate(misses, chosen=predictions_idx, **given)

    at_k.__doc__ = f"The {name} of the `k` best classes of each example, or of `class_id` alone."
    at_top_k.__doc__ = f"The {name} of the classes that were chosen, or of `class_id` alone."
    options = f"class_id=None, {OPTIONS}"
    return [
        metric(f"labels, predictions, k, {options}", f"{name}_at_k")(at_k),
        metric(f"labels, predictions_idx, k=None, {options}", f"{name}_at_k")(at_top_k),
    ]


precision_at_k, precision_at_top_k = _hit_rates("precision", "false_positive")
recall_at_k, recall_at_top_k = _hit_rates("recall", "false_negative")


@metric(f"labels, predictions, k, {OPTIONS}")
def average_precision_at_k(labels: Any, predictions: Any, k: int, weights: Tensor) -> Totals:
    """The mean of the precisions at each rank up to `k` at which a label was predicted."""
    chosen = cast(top_k(predictions, k).indices, dtypes.int64)
    labels = _padded(_label_sets(labels, chosen))
    hits = _double(_are_among(chosen, labels))
    precisions = ops.Cumsum(hits, -1) / ops.Cumsum(ops.OnesLike(hits), -1)
    possible = ops.Minimum(reduce_sum(_double(labels >= 0), -1), k)
    scores, weights = reduce_sum(precisions * hits, -1) / possible, _double(weights)
    count = reduce_sum(ops.OnesLike(scores) * weights)
    return Totals({"total": reduce_sum(scores * weights), "max": count}, ops.DivNoNan)
