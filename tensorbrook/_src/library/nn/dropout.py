"""Dropout."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import EagerTensor, Tensor, rank_of
from tensorbrook._src.library.random.seeds import get_seed
from tensorbrook._src.library.random.stateful import uniform
from tensorbrook._src.library.random.stateless import stateless_uniform
from tensorbrook._src.ops import building


def _checked_rate(x: Tensor, rate: Any) -> Any:
    """A Python number, or a scalar tensor of the dtype of `x`."""
    if not x.dtype.is_floating:
        raise ValueError(f"`x` must be floating point to be scaled, but is {x.dtype.name}.")
    if is_tensor_like(rate):
        rate = convert(rate, x.dtype)
        if rank_of(rate) not in (0, None):
            raise ValueError(f"`rate` must be a scalar, but has shape {rate.shape}.")
        return rate
    if not isinstance(rate, numbers.Real) or not 0 <= float(rate) < 1:
        raise ValueError(f"`rate` must be a number in [0, 1) or a scalar tensor, not {rate!r}.")
    return float(rate)


def _is_zero(rate: Any) -> bool:
    return isinstance(rate, float | EagerTensor) and float(rate) == 0


def _noise_shape(x: Tensor, noise_shape: Any) -> Tensor:
    """A None in it stands for the matching dimension of `x`."""
    if noise_shape is None:
        return building.shape_of(x)
    if isinstance(noise_shape, list | tuple | TensorShape):
        pairs = enumerate(noise_shape, -len(noise_shape))
        noise_shape = [building.extent(x, axis) if size is None else size for axis, size in pairs]
    return convert(noise_shape, hint=dtypes.int32)


@api
def general_dropout(
    x: Any,
    rate: Any,
    uniform_sampler: Callable[..., Tensor],
    noise_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Dropout whose noise comes from `uniform_sampler(shape=..., dtype=...)`."""
    x = convert(x)
    rate = _checked_rate(x, rate)
    if _is_zero(rate):
        return convert(x)
    scaled = x / (1 - rate) if isinstance(rate, Tensor) else x * (1 / (1 - rate))
    noise = uniform_sampler(shape=_noise_shape(x, noise_shape), dtype=x.dtype)
    result = ops.SelectV2(noise >= rate, scaled, 0)
    result.set_shape(x.shape)
    return result


@api
def dropout(
    x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Zeroes each element with probability `rate`, and scales the rest to keep the expected sum."""
    x = convert(x)
    rate = _checked_rate(x, rate)
    if _is_zero(rate):
        get_seed(seed)  # So that the seeds of later ops do not depend on the rate.
    return general_dropout(x, rate, functools.partial(uniform, seed=seed), noise_shape)


@api
def stateless_dropout(
    x: Any,
    rate: Any,
    seed: Any,
    rng_alg: Any = None,
    noise_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Dropout that always drops the same elements for the same pair of integers in `seed`."""
    algorithm = "auto_select" if rng_alg is None else rng_alg
    sampler = functools.partial(stateless_uniform, seed=seed, alg=algorithm)
    return general_dropout(x, rate, sampler, noise_shape)
