"""Random arrays, from the streams of `tf.random`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.numpy.creation import as_shape
from tensorbrook._src.library.numpy.promotion import asarray, result_type
from tensorbrook._src.library.numpy.shaping import broadcast_arrays, broadcast_to
from tensorbrook._src.library.random import seeds, stateful
from tensorbrook._src.ops.building import shape_of


def seed(s: Any) -> None:
    """Sets the global seed, as `tf.random.set_seed` does."""
    try:
        seeds.set_seed(operator.index(s))
    except TypeError:
        raise ValueError(f"A seed must be an integer, not {s!r}.") from None


def _extents(size: Any) -> Tensor:
    return as_shape(() if size is None else size)


def standard_normal(size: Any = None) -> Tensor:
    """Normally distributed values, of mean 0 and deviation 1."""
    return stateful.normal(_extents(size), dtype=dtypes.float64)


def randn(*args: Any) -> Tensor:
    """`standard_normal`, with the dimensions as arguments."""
    return standard_normal(args)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Tensor:
    """Values spread evenly over [low, high)."""
    dtype = dtypes.float64
    low, high = broadcast_arrays(asarray(low, dtype), asarray(high, dtype))
    return stateful.uniform(shape_of(low) if size is None else as_shape(size), low, high, dtype)


def random(size: Any = None) -> Tensor:
    """Values spread evenly over [0, 1)."""
    return uniform(size=size)


def rand(*size: Any) -> Tensor:
    """`random`, with the dimensions as arguments."""
    return uniform(size=size)


def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64) -> Tensor:
    """Integers spread evenly over [low, high), or over [0, low) without `high`."""
    dtype = result_type(dtype)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"`dtype` must be int32 or int64, not {dtype.name}.")
    low, high = (0, low) if high is None else (low, high)
    return stateful.uniform(_extents(size), asarray(low, dtype), asarray(high, dtype), dtype)


def poisson(lam: Any = 1.0, size: Any = None) -> Tensor:
    """Counts from the Poisson distribution of rate `lam`."""
    rate = asarray(lam, dtypes.float32 if isinstance(lam, int | float) else None)
    if size is None or rate.shape.rank == 0:
        return stateful.poisson(_extents(size), rate, dtypes.int64)
    return stateful.poisson((), broadcast_to(rate, size), dtypes.int64)
