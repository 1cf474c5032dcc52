"""Softmax, the cross-entropies built on it, and the L2 loss."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import are_below
from tensorbrook._src.ops.precision import widened


def _softmax_shape(logits: Fact) -> Shape:
    rules.require_min_rank(logits, 1, "logits")
    return logits.shape


def _shifted(logits: Array) -> Array:
    """Logits whose largest is zero in each row. Row-major, so that NumPy sums rows pairwise."""
    largest = np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf)
    return np.subtract(logits, largest, order="C")


def _softmax(logits: Array) -> Array:
    result = _shifted(logits)
    np.exp(result, out=result)
    result /= np.add.reduce(result, -1, keepdims=True)
    return result


def log_softmax(logits: Array) -> Array:
    result = _shifted(logits)
    result -= np.log(np.add.reduce(np.exp(result), -1, keepdims=True))
    return result


def _row_sums(x: Tensor) -> Tensor:
    return ops.Sum(x, building.int_vector(-1), keep_dims=True)


def _expand_shifted(logits: Tensor) -> Tensor:
    return logits - ops.Max(logits, building.int_vector(-1), keep_dims=True)


def _expand_softmax(logits: Tensor) -> Tensor:
    powers = ops.Exp(_expand_shifted(logits))
    return powers * ops.Reciprocal(_row_sums(powers))


def _expand_log_softmax(logits: Tensor) -> Tensor:
    shifted = _expand_shifted(logits)
    return shifted - ops.Log(_row_sums(ops.Exp(shifted)))


def _through_softmax(grad: Tensor, probabilities: Tensor) -> Tensor:
    return (grad - _row_sums(grad * probabilities)) * probabilities


define(
    "Softmax",
    "logits: T -> softmax: T",
    "T: floats",
    shape=_softmax_shape,
    kernel=widened(_softmax),
    expand=_expand_softmax,
    gradient=lambda call, grad: _through_softmax(grad, call.outputs[0]),
)

define(
    "LogSoftmax",
    "logits: T -> logsoftmax: T",
    "T: floats",
    shape=_softmax_shape,
    kernel=widened(log_softmax),
    expand=_expand_log_softmax,
    gradient=lambda call, grad: grad - _row_sums(grad) * ops.Exp(call.outputs[0]),
)


def _dense_shapes(features: Fact, labels: Fact) -> list[Shape]:
    shape = rules.with_rank(Fact(rules.broadcast_shape(features, labels)), 2, "logits")
    return [shape[:1], shape]


def _dense_cross_entropy(features: Array, labels: Array) -> list[Array]:
    if features.shape != labels.shape:
        features, labels = np.broadcast_arrays(features, labels)
    logs = log_softmax(features)
    return [np.add.reduce(labels * -logs, -1), np.exp(logs) - labels]


def _broadcast_logits(features: Tensor, labels: Tensor) -> Tensor:
    if features.shape.is_fully_defined() and features.shape == labels.shape:
        return features
    return ops.BroadcastTo(features, ops.BroadcastArgs(ops.Shape(features), ops.Shape(labels)))


def _expand_dense_cross_entropy(features: Tensor, labels: Tensor) -> list[Tensor]:
    shifted = _expand_shifted(_broadcast_logits(features, labels))
    powers = ops.Exp(shifted)
    total = _row_sums(powers)
    loss = ops.Sum(labels * (ops.Log(total) - shifted), building.int_vector(-1))
    return [loss, powers * ops.Reciprocal(total) - labels]


def _column(vector: Any) -> Tensor:
    return ops.ExpandDims(vector, building.int_vector(-1))


def _logits_gradient(logits: Tensor, backprop: Tensor, for_loss: Any, for_backprop: Any) -> Tensor:
    """Only a second derivative gives `backprop` a gradient, so only that pays for one."""
    if for_backprop is None:
        return _column(for_loss) * backprop
    curvature = _through_softmax(for_backprop, ops.Softmax(logits))
    return curvature if for_loss is None else curvature + _column(for_loss) * backprop


def _dense_gradient(call: Call, for_loss: Any, for_backprop: Any) -> list[Tensor | None]:
    features, labels = call.inputs
    logits = features
    if call.needs[1] or for_backprop is not None:
        logits = _broadcast_logits(features, labels)
    for_features = for_labels = None
    if call.needs[0]:
        full = _logits_gradient(logits, call.outputs[1], for_loss, for_backprop)
        for_features = building.unbroadcast(full, features)
    if call.needs[1]:
        terms = [] if for_loss is None else [_column(for_loss) * ops.LogSoftmax(logits)]
        terms += [] if for_backprop is None else [for_backprop]
        for_labels = building.unbroadcast(-ops.AddN(terms), labels)
    return [for_features, for_labels]


define(
    "SoftmaxCrossEntropyWithLogits",
    "features: T, labels: T -> loss: T, backprop: T",
    "T: floats",
    shape=_dense_shapes,
    kernel=widened(_dense_cross_entropy),
    expand=_expand_dense_cross_entropy,
    gradient=_dense_gradient,
    sparse_gradients=True,
)


def _sparse_shapes(features: Fact, labels: Fact) -> list[Shape]:
    rows, classes = rules.with_rank(features, 2, "logits")
    if not shapes.compatible((rows,), rules.with_rank(labels, 1, "labels")):
        raise ValueError(
            f"There must be one label for each row of logits, but their shapes are "
            f"{format_shape(labels.shape)} and {format_shape(features.shape)}"
        )
    if classes == 0:
        raise ValueError("There must be at least one class, but the logits have none")
    rows = rows if labels.shape is None or rows is not None else labels.shape[0]
    return [(rows,), (rows, classes)]


def _sparse_cross_entropy(features: Array, labels: Array) -> list[Array]:
    classes = features.shape[1]
    if not are_below(labels, classes):
        bad = labels[(labels < 0) | (labels >= classes)][0]
        raise ValueError(f"Label {bad} is outside the valid range of [0, {classes})")
    if not len(labels):
        return [np.empty(0, features.dtype), features]
    # Along short rows, `reduceat` is faster than `reduce`.
    starts = np.arange(0, features.size, classes)
    chosen = starts + labels
    largest = np.maximum.reduceat(features.ravel(), starts)
    shifted = np.subtract(features, largest[:, None], order="C")
    backprop = np.exp(shifted)
    flat = backprop.ravel()
    total = np.add.reduceat(flat, starts)
    backprop /= total[:, None]
    flat[chosen] -= 1
    return [np.log(total) - shifted.take(chosen), backprop]


define(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features: T, labels: Tlabels -> loss: T, backprop: T",
    "T: floats; Tlabels: int32 | int64 = int64",
    shape=_sparse_shapes,
    kernel=widened(_sparse_cross_entropy),
    gradient=lambda call, *grads: [_logits_gradient(call.inputs[0], call.outputs[1], *grads), None],
    sparse_gradients=True,
)


define(
    "L2Loss",
    "t: T -> output: T",
    "T: floats",
    shape=rules.scalar_shape,
    kernel=widened(lambda t: np.add.reduce(np.square(t).ravel("K")) / 2),
    expand=lambda t: ops.Sum(t * t, building.int_vector(range(len(t.shape)))) * 0.5,
    gradient=lambda call, grad: call.inputs[0] * grad,
)
