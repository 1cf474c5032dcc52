"""Random numbers that depend only on their arguments, among them a seed of two integers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.random import arguments
from tensorbrook._src.library.random.arguments import FLOATS, INDICES, shape_tensor


def _stream(seed: Any, alg: Any) -> list[Any]:
    """The key, counter and algorithm that a seed stands for."""
    algorithm = arguments.algorithm_id(alg)
    if isinstance(seed, np.ndarray) and seed.dtype.kind == "u":
        seed = seed.astype(np.int64)
    return [*ops.StatelessRandomGetKeyCounter.many(seed), algorithm]


@api
def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Values spread evenly over [minval, maxval); for integers with neither bound, over all."""
    dtype = arguments.one_of(dtype, (*FLOATS, *INDICES, dtypes.uint32, dtypes.uint64))
    arguments.require_both_bounds(minval, maxval, dtype)
    return arguments.keyed_uniform(shape_tensor(shape), _stream(seed, alg), minval, maxval, dtype)


@api
def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Normally distributed values."""
    values = ops.StatelessRandomNormalV2(shape_tensor(shape), *_stream(seed, alg), dtype=dtype)
    return arguments.rescaled(values, mean, stddev)


@api
def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Normally distributed values, drawn again where they fall beyond two deviations."""
    values = ops.StatelessTruncatedNormalV2(shape_tensor(shape), *_stream(seed, alg), dtype=dtype)
    return arguments.rescaled(values, mean, stddev)


@api
def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values between bounds. `shape` ends with the parameters' shape."""
    parameters = convert_together(means, stddevs, minvals, maxvals)
    return ops.StatelessParameterizedTruncatedNormal(shape_tensor(shape), seed, *parameters)


@api
def stateless_gamma(
    shape: Any,
    seed: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Gamma samples for concentration `alpha` and rate `beta`, whose shape `shape` ends with."""
    alpha, beta = arguments.gamma_parameters(alpha, beta, dtypes.as_dtype(dtype))
    samples = ops.StatelessRandomGammaV3(shape_tensor(shape), *_stream(seed, "auto_select"), alpha)
    return arguments.gamma_with_rate(samples, beta)


@api
def stateless_poisson(
    shape: Any, seed: Any, lam: Any, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Poisson samples for the means `lam`, whose shape `shape` ends with."""
    return ops.StatelessRandomPoisson(shape_tensor(shape), seed, lam, dtype=dtype)


@api
def stateless_binomial(
    shape: Any,
    seed: Any,
    counts: Any,
    probs: Any,
    output_dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Numbers of successes in `counts` trials. `shape` ends with the parameters' shape."""
    parameters = arguments.binomial_parameters(counts, probs)
    return ops.StatelessRandomBinomial(shape_tensor(shape), seed, *parameters, dtype=output_dtype)


@api
def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """For each row of unnormalized log-probabilities, `num_samples` class indices."""
    dtype = arguments.one_of(dtype or dtypes.int64, INDICES)
    return ops.StatelessMultinomial(logits, num_samples, seed, output_dtype=dtype)


@api
def stateless_shuffle(
    value: Any, seed: Any, alg: Any = "auto_select", name: str | None = None
) -> Tensor:
    """`value` with its first axis in random order."""
    return ops.StatelessShuffle(value, *_stream(seed, alg))


@api
def split(seed: Any, num: Any = 2, alg: Any = "auto_select") -> Tensor:
    """`num` independent seeds, as the rows of a matrix."""
    seed = convert(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


@api
def fold_in(seed: Any, data: Any, alg: Any = "auto_select") -> Tensor:
    """A new seed that depends on `seed` and on the integer `data`."""
    data = convert(data)
    return ops.Pack([stateless_uniform((), seed, None, None, data.dtype, alg=alg), data])


@api
def random_index_shuffle(
    index: Any, seed: Any, max_index: Any, rounds: int = 4, name: str | None = None
) -> Tensor:
    """Where `index` goes in the permutation of 0 to `max_index` that three seed integers pick."""
    return ops.RandomIndexShuffle(index, seed, max_index, rounds=rounds)


@api
def index_shuffle(index: Any, seed: Any, max_index: Any) -> Tensor:
    """Where `index` goes in the permutation of 0 to `max_index` that two seed integers pick."""
    seed = convert(seed)
    padded = ops.ConcatV2([ops.ZerosLike(seed[..., :1]), seed], -1)
    return ops.RandomIndexShuffle(index, padded, max_index)


stateless_split = split
stateless_fold_in = fold_in
