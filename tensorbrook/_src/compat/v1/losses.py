"""TensorFlow 1's weighted losses, which join a collection."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collection, get_collection
from tensorbrook._src.compat.v1.respelling import either
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library import creation
from tensorbrook._src.library.arrays.shaping import identity
from tensorbrook._src.library.math.elementwise import add_n
from tensorbrook._src.library.math.reductions import reduce_sum
from tensorbrook._src.library.nn import losses as nn_losses
from tensorbrook._src.ops.building import cast


class Reduction:
    """The ways to make one number of weighted losses."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        nonzero = cls.SUM_OVER_NONZERO_WEIGHTS, cls.SUM_BY_NONZERO_WEIGHTS
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, *nonzero

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"`reduction` must be one of {cls.all()}, not {key!r}.")


_LOSSES, _USUAL = GraphKeys.LOSSES, Reduction.SUM_BY_NONZERO_WEIGHTS


def add_loss(loss: Any, loss_collection: str | None = _LOSSES) -> None:
    """Makes a loss count towards `get_total_loss`."""
    if loss_collection and current_graph() is not None:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = _LOSSES) -> list[Any]:
    """The losses that were made or added so far."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Any]:
    """What the regularizers of variables gave."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def _total(losses: list[Any], name: str) -> Tensor:
    return add_n(losses, name) if losses else creation.constant(0.0)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    """The sum of the regularization losses."""
    return _total(get_regularization_losses(scope), name)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of all losses."""
    extra = get_regularization_losses(scope) if add_regularization_losses else []
    return add_n(get_losses(scope) + extra, name)


def _float(value: Any) -> Tensor:
    return cast(convert(value), dtypes.float32)


def _spread(weights: Any, losses: Tensor) -> Tensor:
    """One weight for each loss."""
    weights = _float(weights)
    if rank_of(weights) and rank_of(losses) not in (None, rank_of(weights)):
        raise ValueError(
            f"`weights` must be a scalar or have the rank of the losses, {losses.shape}, "
            f"but has shape {weights.shape}."
        )
    return ops.BroadcastTo(weights, ops.Shape(losses))


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """Multiplies losses by weights, and reduces them."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss"):
        losses = convert(losses)
        weights = _spread(weights, losses)
        loss = _float(losses) * weights
        if reduction != Reduction.NONE:
            loss = reduce_sum(loss)
        if reduction == Reduction.MEAN:
            loss = ops.DivNoNan(loss, reduce_sum(weights))
        elif reduction == Reduction.SUM_BY_NONZERO_WEIGHTS:
            loss = ops.DivNoNan(loss, reduce_sum(_float(ops.NotEqual(weights, 0))))
        elif reduction == Reduction.SUM_OVER_BATCH_SIZE:
            loss = ops.DivNoNan(loss, _float(ops.Size(losses)))
        value: Tensor = identity(cast(loss, losses.dtype), "value")
    add_loss(value, loss_collection)
    return value


def _pair(labels: Any, predictions: Any, dtype: Any = dtypes.float32) -> tuple[Tensor, Tensor]:
    """As tensors of one shape and dtype: by default, that of the predictions."""
    if labels is None or predictions is None:
        raise ValueError("Neither the labels nor the predictions may be None.")
    wanted, got = convert(labels), convert(predictions)
    got.shape.assert_is_compatible_with(wanted.shape)
    return cast(wanted, dtype or got.dtype), cast(got, dtype or got.dtype)


def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The size of each error."""
    with name_scope(scope, "absolute_difference") as scope:
        wanted, got = _pair(labels, predictions)
        return compute_weighted_loss(abs(got - wanted), weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The square of each error."""
    with name_scope(scope, "mean_squared_error") as scope:
        losses = ops.SquaredDifference(*_pair(labels, predictions))
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """Quadratic in errors up to `delta`, and linear beyond."""
    with name_scope(scope, "huber_loss") as scope:
        error = abs(ops.Sub(*_pair(labels, predictions)))
        small = ops.Minimum(error, delta)
        losses = 0.5 * small * small + delta * (error - small)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The binary cross entropy of probabilities."""
    with name_scope(scope, "log_loss") as scope:
        wanted, got = _pair(labels, predictions)
        losses = -wanted * ops.Log(got + epsilon) - (1 - wanted) * ops.Log(1 - got + epsilon)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """By how much each logit misses a margin of one, for labels of zero or one."""
    with name_scope(scope, "hinge_loss") as scope:
        wanted, got = _pair(labels, logits)
        losses = ops.Relu(1 - (2 * wanted - 1) * got)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
    dim: Any = None,
) -> Tensor:
    """One less the inner product of vectors, which must have length one."""
    if (axis := either("dim", dim, "axis", axis)) is None:
        raise ValueError("cosine_distance needs an `axis`.")
    with name_scope(scope, "cosine_distance_loss") as scope:
        losses = 1 - reduce_sum(ops.Mul(*_pair(labels, predictions)), [axis], keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
) -> Tensor:
    """The sum over examples of the mean squared difference between pairs of their errors."""
    with name_scope(scope, "mean_pairwise_squared_error"):
        errors = ops.Sub(*_pair(labels, predictions))
        axes = ops.Range(1, ops.Rank(errors), 1)
        count = reduce_sum(_float(ops.NotEqual(_spread(weights, errors), 0)), axes, keepdims=True)
        squares, total = (reduce_sum(each, axes, keepdims=True) for each in (errors**2, errors))
        spread = ops.DivNoNan(squares - ops.DivNoNan(total**2, count), ops.Maximum(count - 1, 0))
        loss = reduce_sum(2 * spread * _float(weights))
    add_loss(loss, loss_collection)
    return loss


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The binary cross entropy of logits. Smoothing moves labels towards a half."""
    with name_scope(scope, "sigmoid_cross_entropy_loss") as scope:
        wanted, got = _pair(multi_class_labels, logits, dtype=None)
        if label_smoothing > 0:
            wanted = wanted * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = nn_losses.sigmoid_cross_entropy_with_logits(wanted, got)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The cross entropy of logits. Smoothing moves labels towards the uniform distribution."""
    with name_scope(scope, "softmax_cross_entropy_loss") as scope:
        wanted, got = _pair(onehot_labels, logits, dtype=None)
        if label_smoothing > 0:
            classes = cast(ops.Shape(wanted)[-1], got.dtype)
            wanted = wanted * (1 - label_smoothing) + label_smoothing / classes
        losses = nn_losses.softmax_cross_entropy_with_logits(ops.StopGradient(wanted), got)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def _without_last_axis(tensor: Tensor, rank: int | None) -> Tensor:
    """Drops a last axis of extent one, where the rank is one too many."""
    has_extra = rank is not None and rank_of(tensor) == rank + 1
    return ops.Squeeze(tensor, squeeze_dims=(-1,)) if has_extra else tensor


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The cross entropy of logits, for labels that are the numbers of classes."""
    if labels is None or logits is None:
        raise ValueError("Neither the labels nor the logits may be None.")
    with name_scope(scope, "sparse_softmax_cross_entropy_loss") as scope:
        logits = convert(logits)
        rank = None if (full := rank_of(logits)) is None else full - 1
        labels, weights = (_without_last_axis(convert(each), rank) for each in (labels, weights))
        losses = nn_losses.sparse_softmax_cross_entropy_with_logits(labels, logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)
