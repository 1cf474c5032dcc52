"""Random ops that advance a stream each time they run."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, Rule, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import (
    random_gradients as gradients,
    random_rejection as rejection,
    random_sampling as sampling,
    rules,
)
from tensorbrook._src.ops.random_bits import BLOCKS_PER_NUMBER, PHILOX
from tensorbrook._src.ops.random_stateless import (
    COMMON_FLOATS,
    COUNT_TYPES,
    INDEX_TYPES,
    Sampler,
    categorical_shape,
    is_expanded,
    requested_shape,
)
from tensorbrook._src.ops.random_streams import Stream, reserve, stream_of

_SEEDS = "seed: int = 0; seed2: int = 0"
_define = functools.partial(define, effect=Effect.RANDOM, node_state=Stream, gradient=no_gradient)


def _kernel(name: str, sampler: Sampler, appends_parameters: bool = False) -> Rule:
    """A kernel whose result has the `dtype` attribute's type, or else its first parameter's."""

    def kernel(
        shape: Array,
        *parameters: Array,
        seed: int,
        seed2: int,
        dtype: DType | None = None,
        _state: Stream | None = None,
    ) -> Array:
        extents = tuple(shape.tolist()) + (parameters[0].shape if appends_parameters else ())
        result_type = parameters[0].dtype if dtype is None else dtype.numpy
        blocks = math.prod(extents) * BLOCKS_PER_NUMBER
        source = reserve(_state, seed, seed2, blocks, name, result_type, shape.dtype)
        return sampler(source, extents, result_type, *parameters)

    return kernel


def _expansion(name: str, stateless_name: str) -> Rule:
    def expand(
        shape: Tensor, *, seed: int, seed2: int, dtype: DType, _state: Stream | None = None
    ) -> Any:
        if not is_expanded(shape, dtype):
            return NotImplemented
        stream = stream_of(_state, seed, seed2, name, dtype.numpy, shape.dtype.numpy)
        blocks = np.int64(math.prod(static_value(shape).tolist()) * BLOCKS_PER_NUMBER)
        start = ops._ReserveRandomCounters.many(blocks, seed=seed, seed2=seed2, _state=stream)
        return getattr(ops, stateless_name)(shape, *start, PHILOX, dtype=dtype)

    return expand


for _name, _sampler, _stateless_name in [
    ("RandomUniform", sampling.uniform, "StatelessRandomUniformV2"),
    ("RandomStandardNormal", sampling.normal, "StatelessRandomNormalV2"),
    ("TruncatedNormal", sampling.truncated_normal, None),
]:
    _define(
        _name,
        "shape: T -> output: dtype",
        f"{_SEEDS}; dtype: floats; T: {INDEX_TYPES}",
        shape=requested_shape,
        constants=["shape"],
        kernel=_kernel(_name, _sampler),
        expand=_stateless_name and _expansion(_name, _stateless_name),
    )

_define(
    "RandomUniformInt",
    "shape: T, minval: Tout, maxval: Tout -> output: Tout",
    f"{_SEEDS}; Tout: {INDEX_TYPES}; T: {INDEX_TYPES}",
    shape=requested_shape,
    constants=["shape"],
    kernel=_kernel("RandomUniformInt", sampling.integers),
)


def _samples_per_parameter(shape: Fact, parameter: Fact) -> Shape:
    samples = requested_shape(shape)
    return None if samples is None or parameter.shape is None else samples + parameter.shape


_define(
    "RandomGamma",
    "shape: S, alpha: T -> output: T",
    f"{_SEEDS}; S: {INDEX_TYPES}; T: {COMMON_FLOATS}",
    shape=_samples_per_parameter,
    constants=["shape"],
    kernel=_kernel("RandomGamma", rejection.gamma, appends_parameters=True),
    gradient=gradients.gamma,
)

_define(
    "RandomPoissonV2",
    "shape: S, rate: R -> output: dtype",
    f"{_SEEDS}; S: {INDEX_TYPES}; R: {COUNT_TYPES} = float64; dtype: {COUNT_TYPES} = int64",
    shape=_samples_per_parameter,
    constants=["shape"],
    kernel=_kernel("RandomPoissonV2", rejection.poisson, appends_parameters=True),
)


def _bounded_normal_shape(shape: Fact, *parameters: Fact) -> Shape:
    result = requested_shape(shape)
    if result == ():
        raise ValueError("`shape` must have at least one element")
    for fact in parameters:
        fits = result is None or shapes.compatible(fact.shape, result[:1])
        if not fits and fact.shape not in ((), (1,)):
            raise ValueError(
                f"A parameter has shape {format_shape(fact.shape)}, but must be a scalar or hold "
                f"one value for each row of {format_shape(result)}"
            )
    return result


def _bounded_normal_rows(
    source: Any, shape: tuple[int, ...], dtype: Any, *parameters: Array
) -> Array:
    """Here the parameters go with the first axis, not the last."""
    rows = np.broadcast(*parameters).size
    columns = math.prod(shape) // max(rows, 1)
    return rejection.bounded_normal(source, (columns, rows), dtype, *parameters).T.reshape(shape)


_define(
    "ParameterizedTruncatedNormal",
    "shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype -> output: dtype",
    f"{_SEEDS}; dtype: floats; T: {INDEX_TYPES}",
    shape=_bounded_normal_shape,
    constants=["shape"],
    kernel=_kernel("ParameterizedTruncatedNormal", _bounded_normal_rows),
)


def _multinomial(
    logits: Array,
    num_samples: Array,
    *,
    seed: int,
    seed2: int,
    output_dtype: DType,
    _state: Stream | None = None,
) -> Array:
    count = int(num_samples)
    # Rows are rounded up to whole blocks, and each sample is drawn as a float64.
    blocks = len(logits) * (count + -count % 4) * 2 * BLOCKS_PER_NUMBER
    source = reserve(_state, seed, seed2, blocks, "Multinomial", logits.dtype, output_dtype)
    return sampling.categorical(source, logits, count, output_dtype.numpy)


_define(
    "Multinomial",
    "logits: T, num_samples: int32 -> output: output_dtype",
    f"{_SEEDS}; T: reals; output_dtype: {INDEX_TYPES} = int64",
    shape=categorical_shape,
    constants=["num_samples"],
    kernel=_multinomial,
)


def _shuffle(value: Array, *, seed: int, seed2: int, _state: Stream | None = None) -> Array:
    if value.size <= 1:
        return value
    blocks = -(-(len(value) - 1) // 4)
    source = reserve(_state, seed, seed2, blocks, "RandomShuffle", value.dtype)
    return value[sampling.permutation(source, len(value))]


_define(
    "RandomShuffle",
    "value: T -> output: T",
    f"{_SEEDS}; T: type",
    shape=rules.same_shape,
    kernel=_shuffle,
)
