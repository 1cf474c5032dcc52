"""TensorFlow 1's initializers, which have a dtype of their own and stateful seeds."""

from __future__ import annotations

import inspect
import math
from typing import Any, Self

from tensorbrook._src.compat.v1 import tensors
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library import creation
from tensorbrook._src.library.random import stateful

# Of a standard normal distribution that is cut off at two.
_TRUNCATED_STDDEV = 0.87962566103423978


def _floating(dtype: Any) -> DType:
    if not (found := dtypes.as_dtype(dtype)).is_floating:
        raise ValueError(f"`dtype` must be a floating-point type, but is {found.name}.")
    return found


def _extents(shape: Any) -> Any:
    return TensorShape(shape).as_list()


class Initializer:
    """Makes the first value of a variable, or of one of its parts."""

    dtype: DType

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        whole = shape if partition_info is None else partition_info.full_shape
        return self._make(shape, dtypes.as_dtype(dtype or self.dtype), whole)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal initializer."""
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names} | {"dtype": self.dtype.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The initializer that `get_config` described."""
        return cls(**config)


class Zeros(Initializer):
    """Makes zeros."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return creation.zeros(shape, dtype)


class Ones(Initializer):
    """Makes ones."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return creation.ones(shape, dtype)


class Constant(Initializer):
    """Makes `value`, repeated or reshaped to the shape that is asked for."""

    def __init__(
        self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False
    ) -> None:
        if isinstance(value, Tensor):
            raise TypeError("`value` must be a scalar, a list or a NumPy array, not a tensor.")
        self.value, self.dtype, self.verify_shape = value, dtypes.as_dtype(dtype), verify_shape

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return tensors.constant(self.value, dtype, shape, verify_shape=self.verify_shape)


class RandomUniform(Initializer):
    """Draws from [minval, maxval)."""

    def __init__(
        self,
        minval: Any = 0.0,
        maxval: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed
        self.dtype = dtypes.as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return stateful.uniform(shape, self.minval, self.maxval, dtype, self.seed)


class RandomNormal(Initializer):
    """Draws from a normal distribution."""

    _draw = staticmethod(stateful.normal)

    def __init__(
        self,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        return self._draw(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    """Draws from a normal distribution, within two standard deviations of its mean."""

    _draw = staticmethod(stateful.truncated_normal)


class UniformUnitScaling(Initializer):
    """Draws uniformly, at a scale that keeps the variance of a layer's input."""

    def __init__(
        self, factor: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.factor, self.seed, self.dtype = factor, seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        limit = math.sqrt(3 / max(1, math.prod(_extents(whole)[:-1]))) * self.factor
        return stateful.uniform(shape, -limit, limit, dtype, self.seed)


class VarianceScaling(Initializer):
    """Draws with a variance of `scale`, divided by the number of inputs, outputs or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError(f"`scale` must be positive, but is {scale}.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"`mode` must be 'fan_in', 'fan_out' or 'fan_avg', not {mode!r}.")
        known = "normal", "truncated_normal", "untruncated_normal", "uniform"
        if distribution.lower() not in known:
            raise ValueError(f"`distribution` must be one of {known}, not {distribution!r}.")
        self.scale, self.mode, self.distribution = scale, mode, distribution.lower()
        self.seed, self.dtype = seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        dims = _extents(whole) or [1]
        *window, inputs, outputs = dims * 2 if len(dims) == 1 else dims
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[self.mode]
        variance = self.scale / max(1, fan * math.prod(window))
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return stateful.uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return stateful.normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        stddev = math.sqrt(variance) / _TRUNCATED_STDDEV
        return stateful.truncated_normal(shape, 0.0, stddev, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    """Draws uniformly, scaled by the mean of the numbers of inputs and outputs."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Draws normally, scaled by the mean of the numbers of inputs and outputs."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: int | None = None) -> VarianceScaling:
    """Draws normally, with a variance of two over the number of inputs."""
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    """Draws uniformly, with a variance of two over the number of inputs."""
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    """Draws normally, with a variance of one over the number of inputs."""
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    """Draws uniformly, with a variance of one over the number of inputs."""
    return VarianceScaling(distribution="uniform", seed=seed)


class Orthogonal(Initializer):
    """Makes a random matrix with orthonormal rows or columns, times `gain`."""

    def __init__(
        self, gain: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.gain, self.seed, self.dtype = gain, seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType, whole: Any) -> Tensor:
        if len(dims := _extents(shape)) < 2:
            raise ValueError(f"An orthogonal matrix needs two axes or more, unlike {dims}.")
        sides = math.prod(dims[:-1]), dims[-1]
        q, r = ops.Qr.many(stateful.normal([max(sides), min(sides)], dtype=dtype, seed=self.seed))
        q *= ops.Sign(ops.DiagPart(r))  # Makes the distribution uniform.
        return self.gain * ops.Reshape(ops.Transpose(q, [1, 0]) if sides[0] < sides[1] else q, dims)


class Identity(Initializer):
    """Makes a matrix with `gain` on its diagonal."""

    def __init__(self, gain: float = 1.0, dtype: Any = dtypes.float32) -> None:
        self.gain, self.dtype = gain, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        if len(dims := _extents(shape)) != 2:
            raise ValueError(f"An identity matrix has two axes, unlike {dims}.")
        top, left = (0, 0) if partition_info is None else partition_info.var_offset
        columns = ops.Range(top - left, top - left + dims[0], 1)
        on, off = (creation.constant(each, dtype or self.dtype) for each in (self.gain, 0))
        return ops.OneHot(columns, dims[1], on, off)
