"""Callables that make a variable's first value from its shape and dtype."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library import creation
from tensorbrook._src.library.random import stateful, stateless

_PARTITION_ARGUMENTS = ("partition_shape", "partition_offset")


class Initializer:
    """Makes a tensor of a given shape and dtype, or one partition of it."""

    # The attributes that hold the constructor's arguments.
    _config: ClassVar[tuple[str, ...]] = ()

    def __call__(self, shape: Any, dtype: Any = dtypes.float32, **kwargs: Any) -> Tensor:
        _check_keywords(kwargs)
        return self._make(kwargs.get("partition_shape", shape), dtypes.as_dtype(dtype))

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal initializer."""
        return {name: getattr(self, name) for name in self._config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The initializer that `get_config` described."""
        return cls(**{name: value for name, value in config.items() if name != "dtype"})


def _check_keywords(given: dict[str, Any]) -> None:
    for name in given:
        if name not in _PARTITION_ARGUMENTS:
            raise TypeError(f"Got the keyword {name!r}, but only {_PARTITION_ARGUMENTS} are known.")


def _require(dtype: DType, fits: bool, wanted: str) -> DType:
    if not fits:
        raise ValueError(f"`dtype` must be {wanted}, but is {dtype.name}.")
    return dtype


def _numeric(dtype: DType) -> DType:
    return _require(dtype, dtype.is_numeric or dtype.is_bool, "numeric or boolean")


class zeros_initializer(Initializer):
    """Makes zeros."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return creation.zeros(shape, _numeric(dtype))


class ones_initializer(Initializer):
    """Makes ones."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return creation.ones(shape, _numeric(dtype))


class constant_initializer(Initializer):
    """Makes `value`, repeated or reshaped to the shape that is asked for."""

    _config = ("value",)

    def __init__(self, value: Any = 0, support_partition: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(
                f"`value` must be a scalar, a list or a NumPy array, not a {type(value).__name__}."
            )
        self.value = value
        self.support_partition = support_partition

    def __call__(self, shape: Any, dtype: Any = None, **kwargs: Any) -> Tensor:
        _check_keywords(kwargs)
        if kwargs and not self.support_partition:
            raise ValueError("This initializer takes partitions only with support_partition=True.")
        return creation.constant(self.value, dtype, shape)


class random_normal_initializer(Initializer):
    """Draws from a normal distribution. With a seed, every call gives the same values."""

    _config = ("mean", "stddev", "seed")

    def __init__(self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        _require(dtype, dtype.is_floating, "a floating-point type")
        if self.seed is None:
            return stateful.normal(shape, self.mean, self.stddev, dtype)
        return stateless.stateless_normal(shape, [self.seed, 0], self.mean, self.stddev, dtype)


class random_uniform_initializer(Initializer):
    """Draws from [minval, maxval). With a seed, every call gives the same values."""

    _config = ("minval", "maxval", "seed")

    def __init__(self, minval: Any = -0.05, maxval: Any = 0.05, seed: int | None = None) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        _require(dtype, dtype.is_floating or dtype.is_integer, "a floating-point or integer type")
        if self.seed is None:
            return stateful.uniform(shape, self.minval, self.maxval, dtype)
        return stateless.stateless_uniform(shape, [self.seed, 0], self.minval, self.maxval, dtype)
