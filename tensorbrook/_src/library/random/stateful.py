"""Random numbers that differ from call to call, and repeat after `set_seed`."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.random import arguments
from tensorbrook._src.library.random.arguments import FLOATS, INDICES, shape_tensor
from tensorbrook._src.library.random.seeds import seed_attrs


@api
def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over [minval, maxval). For floats, `maxval` defaults to 1."""
    dtype = arguments.one_of(dtype, FLOATS + INDICES)
    if dtype.is_floating:
        fractions = ops.RandomUniform(shape_tensor(shape), dtype=dtype, **seed_attrs(seed))
        return arguments.stretched(fractions, minval, maxval)
    if maxval is None:
        raise ValueError(f"Must specify `maxval` for integer dtype {dtype!r}.")
    bounds = convert(minval, dtype), convert(maxval, dtype)
    return ops.RandomUniformInt(shape_tensor(shape), *bounds, **seed_attrs(seed))


@api
def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values."""
    values = ops.RandomStandardNormal(shape_tensor(shape), dtype=dtype, **seed_attrs(seed))
    return arguments.rescaled(values, mean, stddev)


@api
def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values, drawn again where they fall beyond two deviations."""
    values = ops.TruncatedNormal(shape_tensor(shape), dtype=dtype, **seed_attrs(seed))
    return arguments.rescaled(values, mean, stddev)


@api
def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` samples from each gamma distribution with concentration `alpha` and rate `beta`."""
    alpha, beta = arguments.gamma_parameters(alpha, beta, dtypes.as_dtype(dtype))
    samples = ops.RandomGamma(shape_tensor(shape), alpha, **seed_attrs(seed))
    return arguments.gamma_with_rate(samples, beta)


@api
def poisson(
    shape: Any,
    lam: Any,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` samples from each Poisson distribution with mean `lam`."""
    return ops.RandomPoissonV2(shape_tensor(shape), lam, dtype=dtype, **seed_attrs(seed))


@api
def categorical(
    logits: Any,
    num_samples: Any,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of unnormalized log-probabilities, `num_samples` class indices."""
    dtype = arguments.one_of(dtype or dtypes.int64, INDICES)
    return ops.Multinomial(logits, num_samples, output_dtype=dtype, **seed_attrs(seed))


@api
def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """`value` with its first axis in random order."""
    return ops.RandomShuffle(value, **seed_attrs(seed))
