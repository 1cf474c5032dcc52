"""Random ops whose result is a function of a seed, or of a key and a counter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Rule, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import (
    random_bits,
    random_expansions as expansions,
    random_gradients as gradients,
    random_rejection as rejection,
    random_sampling as sampling,
    rules,
)
from tensorbrook._src.ops.random_bits import Philox

Sampler = Callable[..., Array]

INDEX_TYPES = "int32 | int64"
WIDE_INTEGERS = "int32 | int64 | uint32 | uint64"
COMMON_FLOATS = "float16 | float32 | float64"
COUNT_TYPES = f"{COMMON_FLOATS} | int32 | int64"
SEED_TYPE = "Tseed: int32 | int64 = int64"


def requested_shape(shape: Fact, *parameters: Fact) -> Shape:
    """The shape that an op is asked for. Its parameters, if any, are scalars."""
    rules.with_rank(shape, 1, "shape")
    for parameter in parameters:
        rules.with_rank(parameter, 0, "minval` and `maxval")
    return rules.shape_from_tensor(shape)


def shape_ending_in_parameters(shape: Fact, *parameters: Fact) -> Shape:
    result, batch = requested_shape(shape), rules.broadcast_shape(*parameters)
    if result is not None and batch and not shapes.compatible(result[-len(batch) :], batch):
        raise ValueError(
            f"Shape {format_shape(result)} must end with the broadcast shape of the "
            f"distribution's parameters, {format_shape(batch)}"
        )
    return result


def categorical_shape(logits: Fact, num_samples: Fact) -> Shape:
    batch, classes = rules.with_rank(logits, 2, "logits")
    rules.with_rank(num_samples, 0, "num_samples")
    count = num_samples.scalar()
    if count is not None and count < 0:
        raise ValueError(f"`num_samples` must not be negative, but is {count}")
    if classes == 0:
        raise ValueError("`logits` must have at least one class")
    return batch, count


def is_expanded(shape: Tensor, dtype: DType) -> bool:
    """Whether an expansion covers this call. Of the floats, only float32 is worth one."""
    return (dtype is dtypes.float32 or dtype.is_integer) and static_value(shape) is not None


def _check_seed(seed: Fact) -> None:
    if not shapes.compatible(seed.shape, (2,)):
        raise ValueError(f"`seed` must have shape [2], not {format_shape(seed.shape)}")


def _check_key(key: Fact, counter: Fact, alg: Fact) -> None:
    rules.with_rank(alg, 0, "alg")
    random_bits.require_philox(alg.scalar())
    (length,) = rules.with_rank(counter, 1, "counter")
    if not shapes.compatible(key.shape, (1,)) or (length is not None and length < 2):
        raise ValueError(
            "`key` must have shape [1] and `counter` at least two elements, but their shapes "
            f"are {format_shape(key.shape)} and {format_shape(counter.shape)}"
        )


def _define_seeded(
    name: str,
    parameters: str,
    attributes: str,
    sampler: Sampler,
    *,
    shape_type: str = "T",
    shape_rule: Rule = requested_shape,
    expansion: Rule | None = None,
    gradient: Rule = no_gradient,
) -> None:
    def infer(shape: Fact, seed: Fact, *others: Fact) -> Any:
        _check_seed(seed)
        return shape_rule(shape, *others)

    def kernel(shape: Array, seed: Array, *others: Array, dtype: DType) -> Array:
        return sampler(Philox.from_seed(seed.tolist()), tuple(shape.tolist()), dtype.numpy, *others)

    def expand(shape: Tensor, seed: Tensor, *, dtype: DType) -> Any:
        if expansion is None or not is_expanded(shape, dtype):
            return NotImplemented
        return expansion(*expansions.key_and_counter(seed), static_value(shape).tolist(), dtype)

    define(
        name,
        f"shape: {shape_type}, seed: Tseed, {parameters} -> output: dtype",
        attributes,
        shape=infer,
        constants=["shape"],
        kernel=kernel,
        expand=expansion and expand,
        gradient=gradient,
    )


def _define_keyed(
    name: str,
    parameters: str,
    attributes: str,
    sampler: Sampler,
    *,
    shape_type: str = "Tshape",
    shape_rule: Rule = requested_shape,
    expansion: Rule | None = None,
    gradient: Rule = no_gradient,
) -> None:
    def infer(shape: Fact, key: Fact, counter: Fact, alg: Fact, *others: Fact) -> Any:
        _check_key(key, counter, alg)
        return shape_rule(shape, *others)

    def kernel(
        shape: Array, key: Array, counter: Array, alg: Array, *others: Array, dtype: DType
    ) -> Array:
        source = Philox.from_arrays(key, counter)
        return sampler(source, tuple(shape.tolist()), dtype.numpy, *others)

    def expand(shape: Tensor, key: Tensor, counter: Tensor, alg: Tensor, *, dtype: DType) -> Any:
        if expansion is None or not is_expanded(shape, dtype):
            return NotImplemented
        return expansion(key, counter, static_value(shape).tolist(), dtype)

    define(
        name,
        f"shape: {shape_type}, key: uint64, counter: uint64, alg: int32, {parameters} "
        "-> output: dtype",
        f"{attributes}; {shape_type}: {INDEX_TYPES} = int32",
        shape=infer,
        constants=["shape", "alg"],
        kernel=kernel,
        expand=expansion and expand,
        gradient=gradient,
    )


for _name, _sampler, _expansion in [
    ("StatelessRandomUniform", sampling.uniform, expansions.uniform),
    ("StatelessRandomNormal", sampling.normal, expansions.normal),
    ("StatelessTruncatedNormal", sampling.truncated_normal, None),
]:
    _dtype = "dtype: floats = float32"
    _types = f"{_dtype}; T: {INDEX_TYPES} = int32; {SEED_TYPE}"
    _define_seeded(_name, "", _types, _sampler, expansion=_expansion)
    _define_keyed(f"{_name}V2", "", _dtype, _sampler, expansion=_expansion)

_define_seeded(
    "StatelessRandomUniformFullInt",
    "",
    f"dtype: {WIDE_INTEGERS} = uint64; T: {INDEX_TYPES} = int32; Tseed: {WIDE_INTEGERS} = int64",
    sampling.full_integers,
    expansion=expansions.full_integers,
)
_define_keyed(
    "StatelessRandomUniformFullIntV2",
    "",
    f"dtype: {WIDE_INTEGERS} = uint64",
    sampling.full_integers,
    expansion=expansions.full_integers,
)

_BOUNDS = "minval: dtype, maxval: dtype"
_define_seeded(
    "StatelessRandomUniformInt",
    _BOUNDS,
    f"dtype: {INDEX_TYPES}; T: {INDEX_TYPES}; {SEED_TYPE}",
    sampling.integers,
)
_define_keyed("StatelessRandomUniformIntV2", _BOUNDS, f"dtype: {WIDE_INTEGERS}", sampling.integers)

_define_seeded(
    "StatelessRandomGammaV2",
    "alpha: dtype",
    f"dtype: {COMMON_FLOATS}; T: {INDEX_TYPES}; {SEED_TYPE}",
    rejection.gamma,
    shape_rule=shape_ending_in_parameters,
    gradient=gradients.gamma,
)
_define_keyed(
    "StatelessRandomGammaV3",
    "alpha: dtype",
    f"dtype: {COMMON_FLOATS}",
    rejection.gamma,
    shape_type="shape_dtype",
    shape_rule=shape_ending_in_parameters,
    gradient=gradients.gamma,
)
_define_seeded(
    "StatelessRandomPoisson",
    "lam: Rtype",
    f"Rtype: {COUNT_TYPES}; dtype: {COUNT_TYPES}; T: {INDEX_TYPES}; {SEED_TYPE}",
    rejection.poisson,
    shape_rule=shape_ending_in_parameters,
)
_define_seeded(
    "StatelessRandomBinomial",
    "counts: T, probs: T",
    f"S: {INDEX_TYPES}; {SEED_TYPE}; T: {COUNT_TYPES} = float64; dtype: {COUNT_TYPES} = int64",
    rejection.binomial,
    shape_type="S",
    shape_rule=shape_ending_in_parameters,
)
_define_seeded(
    "StatelessParameterizedTruncatedNormal",
    "means: dtype, stddevs: dtype, minvals: dtype, maxvals: dtype",
    f"S: {INDEX_TYPES}; {SEED_TYPE}; dtype: {COMMON_FLOATS}",
    rejection.bounded_normal,
    shape_type="S",
    shape_rule=shape_ending_in_parameters,
    gradient=gradients.bounded_normal,
)


def _multinomial_shape(logits: Fact, num_samples: Fact, seed: Fact) -> Shape:
    _check_seed(seed)
    return categorical_shape(logits, num_samples)


define(
    "StatelessMultinomial",
    "logits: T, num_samples: int32, seed: Tseed -> output: output_dtype",
    f"T: reals; {SEED_TYPE}; output_dtype: {INDEX_TYPES} = int64",
    shape=_multinomial_shape,
    constants=["num_samples"],
    kernel=lambda logits, count, seed, *, output_dtype: sampling.categorical(
        Philox.from_seed(seed.tolist()), logits, int(count), output_dtype.numpy
    ),
    gradient=no_gradient,
)


def _shuffle_shape(value: Fact, key: Fact, counter: Fact, alg: Fact) -> Shape:
    _check_key(key, counter, alg)
    return value.shape


def _shuffle(value: Array, key: Array, counter: Array, alg: Array) -> Array:
    if value.size <= 1:
        return value
    return value[sampling.permutation(Philox.from_arrays(key, counter), len(value))]


define(
    "StatelessShuffle",
    "value: T, key: uint64, counter: uint64, alg: int32 -> output: T",
    "T: type",
    shape=_shuffle_shape,
    constants=["alg"],
    kernel=_shuffle,
)


def _key_counter_shape(seed: Fact) -> list[Shape]:
    _check_seed(seed)
    return [(1,), (2,)]


define(
    "StatelessRandomGetKeyCounter",
    "seed: Tseed -> key: uint64, counter: uint64",
    SEED_TYPE,
    shape=_key_counter_shape,
    kernel=lambda seed: Philox.from_seed(seed.tolist()).to_arrays(),
    expand=expansions.key_and_counter,
    gradient=no_gradient,
)

define(
    "StatelessRandomGetAlg",
    "-> alg: int32",
    shape=lambda: Fact((), value=np.array(random_bits.PHILOX, np.int32)),
    kernel=lambda: np.array(random_bits.PHILOX, np.int32),
    gradient=no_gradient,
)

define(
    "StatelessRandomGetKeyCounterAlg",
    "seed: Tseed -> key: uint64, counter: uint64, alg: int32",
    SEED_TYPE,
    shape=lambda seed: [*_key_counter_shape(seed), ()],
    expand=lambda seed: [*ops.StatelessRandomGetKeyCounter.many(seed), ops.StatelessRandomGetAlg()],
    gradient=no_gradient,
)
