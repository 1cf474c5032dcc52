"""The shape helpers of tf.compat. A dimension here is always an integer or None."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.shapes import TensorShape


def dimension_value(dimension: Any) -> Any:
    """The extent of a dimension, or None if it is unknown."""
    return getattr(dimension, "value", dimension)


def dimension_at_index(shape: TensorShape, index: int) -> Any:
    """One dimension of a shape, whose rank may be unknown."""
    return shape[index]
