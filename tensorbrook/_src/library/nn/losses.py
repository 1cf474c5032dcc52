"""Losses."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import context, dtypes, errors, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import is_static
from tensorbrook._src.core.tensor import Tensor, dims, rank_of, static_value
from tensorbrook._src.library.math.reductions import all_axes
from tensorbrook._src.library.nn.axes import as_rows, leading_shape, move_to_last
from tensorbrook._src.ops import building


def _require_both(labels: Any, logits: Any) -> None:
    if labels is None or logits is None:
        raise ValueError("Both `labels` and `logits` must be given.")


def _paired(labels: Any, logits: Any) -> tuple[Tensor, Tensor]:
    """Labels and logits that match element for element."""
    _require_both(labels, logits)
    labels, logits = convert(labels), convert(logits)
    if not shapes.compatible(dims(labels), dims(logits)):
        raise ValueError(
            f"Labels and logits must have the same shape, not {labels.shape} and {logits.shape}."
        )
    return labels, logits


def _split_softplus(x: Tensor) -> tuple[Tensor, Tensor]:
    """`relu(x)` and `log1p(exp(-abs(x)))`, such that their sum has softplus's derivatives at 0."""
    positive = x >= 0
    return ops.SelectV2(positive, x, 0), ops.Log1p(ops.Exp(ops.SelectV2(positive, -x, x)))


@api
def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of squares."""
    return ops.L2Loss(t)


@api
def sigmoid_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """The cross-entropy of each label against the probability `sigmoid(logit)`."""
    z, x = _paired(labels, logits)
    ramp, rest = _split_softplus(x)
    return ramp - x * z + rest


@api
def weighted_cross_entropy_with_logits(
    labels: Any, logits: Any, pos_weight: Any, name: str | None = None
) -> Tensor:
    """Sigmoid cross-entropy in which the term of the positive label counts `pos_weight` times."""
    z, x = _paired(labels, logits)
    ramp, rest = _split_softplus(-x)
    weight = 1 + z * (convert(pos_weight, hint=x.dtype) - 1)
    return (1 - z) * x + weight * (ramp + rest)


@api
def log_poisson_loss(
    targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """The negative log-likelihood of counts; the full loss adds Stirling's `log(targets!)`."""
    counts, log_rates = _paired(targets, log_input)
    loss = ops.Exp(log_rates) - log_rates * counts
    if not compute_full_loss:
        return loss
    is_trivial = (counts >= 0) & (counts <= 1)
    count = ops.SelectV2(is_trivial, 1, counts)
    stirling = count * ops.Log(count) - count + ops.Log(count * (2 * math.pi)) * 0.5
    return loss + ops.SelectV2(is_trivial, 0, stirling)


@api
def softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, axis: Any = -1, name: str | None = None
) -> Tensor:
    """The cross-entropy of the distributions in `labels` against `softmax(logits)`."""
    _require_both(labels, logits)
    logits = convert(logits)
    labels = building.cast(convert(labels, hint=logits.dtype), logits.dtype)
    labels, logits = move_to_last(labels, axis), move_to_last(logits, axis)
    if rank_of(logits) == 2 == rank_of(labels):
        return ops.SoftmaxCrossEntropyWithLogits(logits, labels)
    loss = ops.SoftmaxCrossEntropyWithLogits(as_rows(logits), as_rows(labels))
    return ops.Reshape(loss, leading_shape(logits))


@api
def sparse_softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, name: str | None = None
) -> Tensor:
    """`-log(softmax(logits))` at the class that each label names."""
    _require_both(labels, logits)
    labels, logits = convert(labels), convert(logits)
    have, shape = dims(labels), dims(logits)
    wanted = None if shape is None else shape[:-1]
    if shape == () or (have != wanted and not shapes.compatible(have, wanted)):
        raise ValueError(
            "`labels` must have the shape of `logits` without its last dimension, but their "
            f"shapes are {labels.shape} and {logits.shape}."
        )
    if shape is not None and len(shape) == 2:
        return ops.SparseSoftmaxCrossEntropyWithLogits(logits, labels)
    flat_labels = ops.Reshape(labels, building.int_vector([-1]))
    loss = ops.SparseSoftmaxCrossEntropyWithLogits(as_rows(logits), flat_labels)
    loss = building.reshape_like(loss, labels)
    if is_static(have) and is_static(wanted):
        return loss
    # This fails at run time for labels that are right in number but not in shape.
    return ops.BroadcastTo(loss, leading_shape(logits))


def _weighted(losses: Tensor, sample_weight: Any) -> Tensor:
    """Losses times their weights, which may have one trailing axis of 1 more, or fewer."""
    weights = building.cast(convert(sample_weight), losses.dtype)
    rank, weight_rank = building.rank(losses), building.rank(weights)
    if isinstance(rank, int) and isinstance(weight_rank, int) and abs(rank - weight_rank) != 1:
        return losses * weights
    new_rank = ops.SelectV2(abs(convert(rank - weight_rank)) == 1, rank, weight_rank)
    return losses * ops.Reshape(weights, building.joined(building.extents(weights), [1])[:new_rank])


def _batch_size(global_batch_size: Any) -> Tensor:
    size = convert(global_batch_size)
    if not size.dtype.is_integer:
        raise TypeError(f"`global_batch_size` must be an integer, not {size.dtype.name}.")
    if rank_of(size) not in (0, None):
        raise ValueError(f"`global_batch_size` must be a scalar, but has shape {size.shape}.")
    known, message = static_value(size), "`global_batch_size` must not be negative."
    if known is None:
        ops.Assert.many(size >= 0, [convert(message, dtypes.string), size])
    elif known < 0:
        raise errors.invalid_argument(message)
    return size


def _require_replica(what: str) -> None:
    distribution = context.local.state.distribution
    if distribution and distribution.strategy and distribution.replica is None:
        raise RuntimeError(f"{what} must be called inside `Strategy.run`, by each replica.")


@api
def compute_average_loss(
    per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None
) -> Tensor:
    """The weighted sum of losses over the batch size of all replicas, or 0 for an empty batch."""
    if global_batch_size is None:
        _require_replica("compute_average_loss without a `global_batch_size`")
    losses = convert(per_example_loss)
    if sample_weight is not None:
        losses = _weighted(losses, sample_weight)
    if global_batch_size is not None:
        size = _batch_size(global_batch_size)
    elif rank_of(losses) == 0:
        raise errors.invalid_argument("A scalar loss has no batch size: give `global_batch_size`.")
    else:
        size = convert(building.extent(losses, 0) * context.replica_count())
    return ops.DivNoNan(ops.Sum(losses, all_axes(losses)), building.cast(size, losses.dtype))


@api
def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    """This replica's share of the summed losses."""
    _require_replica("scale_regularization_loss")
    losses, replicas = convert(regularization_loss), context.replica_count()
    total = ops.Sum(losses, all_axes(losses))
    return total if replicas == 1 else total / replicas
