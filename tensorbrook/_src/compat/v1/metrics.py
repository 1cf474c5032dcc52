"""Metrics over many runs. Each gives its value, and a tensor that counts one more batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collections
from tensorbrook._src.compat.v1.graph_building import holding_graph
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.compat.v1.variable_scope import variable_scope
from tensorbrook._src.compat.v1.variables import VariableV1
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.arrays.shaping import identity
from tensorbrook._src.library.math.reductions import reduce_sum
from tensorbrook._src.ops.building import cast

_OPTIONS = "weights=None, metrics_collections=None, updates_collections=None, name=None"


def _aligned(*values: Any) -> list[Tensor]:
    """Drops a last axis of extent one from those that have one axis more than another."""
    tensors = list(map(convert, values))
    least = min(filter(None, map(rank_of, tensors)), default=0)
    return [
        ops.Squeeze(x, squeeze_dims=(-1,))
        if least and rank_of(x) == least + 1 and x.shape[-1] == 1
        else x
        for x in tensors
    ]


def _metric(
    default_name: str,
    operands: str,
    terms: Callable[..., dict[str, Tensor]],
    result: Callable[..., Tensor] = ops.DivNoNan,
) -> Callable[..., Any]:
    """terms: what each element adds to each running total. result: a function of those totals."""

    def metric(
        weights: Any = 1.0,
        metrics_collections: Any = (),
        updates_collections: Any = (),
        name: str | None = None,
        **given: Any,
    ) -> tuple[Tensor, Tensor]:
        if holding_graph() is None:
            raise RuntimeError(f"tf.compat.v1.metrics.{default_name} needs a tf.Graph.")
        keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
        with variable_scope(name, default_name):
            *inputs, factors = _aligned(*given.values(), weights)
            totals, updated = [], []
            for label, term in terms(*inputs).items():
                totals.append(total := VariableV1(0.0, False, keys, name=label))
                updated.append(total.assign_add(reduce_sum(_float(term) * _float(factors))))
            value, update = (
                identity(result(*totals), "value"),
                identity(result(*updated), "update_op"),
            )
        add_to_collections(metrics_collections, value)
        add_to_collections(updates_collections, update)
        return value, update

    metric.__doc__ = f"The {default_name.replace('_', ' ')} of all the batches so far."
    return respelled(metric, f"{operands}, {_OPTIONS}")


def _float(tensor: Tensor) -> Tensor:
    return cast(tensor, dtypes.float32)


def _averaged(values: Tensor) -> dict[str, Tensor]:
    return {"total": values, "count": ops.OnesLike(_float(values))}


def _comparison(
    name: str, measure: Callable[[Tensor, Tensor], Tensor], result: Any = ops.DivNoNan
) -> Callable[..., Any]:
    def terms(labels: Tensor, predictions: Tensor) -> dict[str, Tensor]:
        predictions.shape.assert_is_compatible_with(labels.shape)
        return _averaged(measure(labels, cast(predictions, labels.dtype)))

    return _metric(name, "labels, predictions", terms, result)


def _hit_rate(name: str, misses: str, missed: Callable[..., Tensor]) -> Callable[..., Any]:
    def terms(*given: Tensor) -> dict[str, Tensor]:
        labels, predictions = (cast(each, dtypes.bool) for each in given)
        hits = labels & predictions
        return {"true_positives/count": hits, f"{misses}/count": missed(labels, predictions)}

    return _metric(name, "labels, predictions", terms, lambda a, b: ops.DivNoNan(a, a + b))


mean = _metric("mean", "values", _averaged)
accuracy = _comparison("accuracy", ops.Equal)
mean_absolute_error = _comparison("mean_absolute_error", lambda a, b: abs(a - b))
mean_squared_error = _comparison("mean_squared_error", ops.SquaredDifference)
root_mean_squared_error = _comparison(
    "root_mean_squared_error", ops.SquaredDifference, lambda a, b: ops.Sqrt(ops.DivNoNan(a, b))
)
precision = _hit_rate("precision", "false_positives", lambda true, said: ~true & said)
recall = _hit_rate("recall", "false_negatives", lambda true, said: true & ~said)
