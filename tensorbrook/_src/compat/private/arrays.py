"""What TensorFlow's private modules of dense and ragged arrays have besides public names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.compat.absent import absent_class
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.debugging.assertions import assert_equal


@api
def prevent_gradient(input: Any, message: str = "", name: str | None = None) -> Tensor:
    return ops.PreventGradient(input, message=message)


@api
def broadcast_weights(weights: Any, values: Any) -> Tensor:
    """One weight for each value, from a scalar or from weights of the values' rank."""
    values = convert(values)
    weights = convert(weights, values.dtype)
    if rank_of(weights) and rank_of(values) not in (None, rank_of(weights)):
        raise ValueError(
            f"weights can not be broadcast to values: they must be a scalar or have the rank of "
            f"{values.shape}, but have shape {weights.shape}."
        )
    return ops.BroadcastTo(weights, ops.Shape(values))


def assert_splits_match(nested_splits_lists: Sequence[Sequence[Tensor]]) -> list[Any]:
    first, *others = nested_splits_lists
    message = "Inputs must have identical ragged splits"
    if any(len(other) != len(first) for other in others):
        raise ValueError(message)
    pairs = (pair for other in others for pair in zip(first, other, strict=True))
    return [assert_equal(*pair, message=message) for pair in pairs]


parameterized_truncated_normal = absent_class(
    "random_ops.parameterized_truncated_normal", "Its stateless form is in tf.random."
)
