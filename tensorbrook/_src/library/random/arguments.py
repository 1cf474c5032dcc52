"""What stateful ops, stateless ops and generators do alike with their arguments."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import building, random_bits

FLOATS = dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64
INDICES = dtypes.int32, dtypes.int64


class Algorithm(enum.Enum):
    """The generators of random bits. AUTO_SELECT is Philox."""

    PHILOX = random_bits.PHILOX
    THREEFRY = random_bits.THREEFRY
    AUTO_SELECT = random_bits.AUTO_SELECT


def algorithm_id(alg: Any) -> int:
    """The number of an algorithm that is given as an `Algorithm`, by name or by number."""
    if isinstance(alg, str):
        wanted = alg.strip().upper().replace("-", "").replace("_", "")
        for member in Algorithm:
            if member.name.replace("_", "") == wanted:
                return member.value
        raise ValueError(f"`alg` must be 'philox', 'threefry' or 'auto_select', not {alg!r}.")
    if is_tensor_like(alg) and (value := static_value(convert(alg))) is not None:
        alg = value.item()
    if not isinstance(alg, Algorithm | int | np.integer):
        raise TypeError(f"`alg` must be an Algorithm, a name or a constant integer, not {alg!r}.")
    return Algorithm(alg).value


def shape_tensor(shape: Any) -> Tensor:
    if isinstance(shape, TensorShape):
        shape = shape.as_list()
    return convert(shape, dtypes.int32 if isinstance(shape, list | tuple) and not shape else None)


def one_of(dtype: Any, accepted: tuple[DType, ...]) -> DType:
    found = dtypes.as_dtype(dtype)
    if found not in accepted:
        raise ValueError(f"`dtype` must be one of {accepted}, not {found!r}.")
    return found


def _is(value: Any, number: int) -> bool:
    return type(value) in (int, float) and value == number


def rescaled(values: Tensor, offset: Any, scale: Any) -> Tensor:
    """`values * scale + offset`, without the steps that Python's 1 and 0 make idle."""
    if not _is(scale, 1):
        values = values * convert(scale, values.dtype)
    return values if _is(offset, 0) else values + convert(offset, values.dtype)


def stretched(fractions: Tensor, minval: Any, maxval: Any) -> Tensor:
    """Moves values from [0, 1) to [minval, maxval), where no `maxval` means 1."""
    maxval = 1 if maxval is None else maxval
    if _is(minval, 0):
        return rescaled(fractions, 0, maxval)
    low = convert(minval, fractions.dtype)
    return rescaled(fractions, low, convert(maxval, fractions.dtype) - low)


def gamma_parameters(alpha: Any, beta: Any, dtype: DType) -> tuple[Tensor, Tensor]:
    """`alpha`, broadcast against `beta`, and `beta`."""
    alpha, beta = convert(alpha, dtype), convert(1 if beta is None else beta, dtype)
    return alpha + ops.ZerosLike(beta), beta


def gamma_with_rate(samples: Tensor, beta: Tensor) -> Tensor:
    """Divides by the rate, and keeps the samples above zero so that their logarithm is finite."""
    return ops.Maximum(np.finfo(samples.dtype.numpy).tiny, samples / beta)


def keyed_uniform(
    shape: Tensor, stream: list[Any], minval: Any, maxval: Any, dtype: DType
) -> Tensor:
    """Uniform values from a key, a counter and an algorithm. Integers may lack both bounds."""
    if not dtype.is_integer:
        fractions = ops.StatelessRandomUniformV2(shape, *stream, dtype=dtype)
        return stretched(fractions, 0 if minval is None else minval, maxval)
    if minval is None:
        return ops.StatelessRandomUniformFullIntV2(shape, *stream, dtype=dtype)
    bounds = convert(minval, dtype), convert(maxval, dtype)
    return ops.StatelessRandomUniformIntV2(shape, *stream, *bounds)


def require_both_bounds(minval: Any, maxval: Any, dtype: DType) -> None:
    if dtype.is_integer and (minval is None) != (maxval is None):
        raise ValueError(
            f"For {dtype.name}, give both `minval` and `maxval`, or None for both to draw from "
            f"the whole range. Got minval={minval} and maxval={maxval}."
        )


def binomial_parameters(counts: Any, probs: Any) -> tuple[Tensor, Tensor]:
    probs = convert(probs, hint=None if hasattr(probs, "dtype") else dtypes.float32)
    return building.cast(convert(counts, hint=probs.dtype), probs.dtype), probs
