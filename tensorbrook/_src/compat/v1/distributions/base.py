"""What all probability distributions share, and the divergences between them."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, Self

from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.debugging.assertions import Assert
from tensorbrook._src.library.flow.scopes import control_dependencies
from tensorbrook._src.library.math.reductions import reduce_all
from tensorbrook._src.ops import building


@dataclasses.dataclass(frozen=True)
class ReparameterizationType:
    """Says whether gradients flow from a distribution's samples to its parameters."""

    rep_type: str


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")

# For a method that a subclass lacks: another that it may have, and how that gives the result.
_DERIVED: dict[str, list[tuple[str, Callable[[Tensor], Tensor]]]] = {
    "prob": [("log_prob", lambda x: ops.Exp(x))],
    "log_prob": [("prob", lambda x: ops.Log(x))],
    "cdf": [("log_cdf", lambda x: ops.Exp(x))],
    "log_cdf": [("cdf", lambda x: ops.Log(x))],
    "survival_function": [("cdf", lambda x: 1 - x)],
    "log_survival_function": [("cdf", lambda x: ops.Log1p(-x))],
    "variance": [("stddev", lambda x: x * x)],
    "stddev": [("variance", lambda x: ops.Sqrt(x))],
}


def _computed(distribution: Distribution, what: str, name: str, *values: Tensor) -> Any:
    with name_scope(f"{distribution.name}_{name}"):
        for source, finish in [(what, convert), *_DERIVED.get(what, ())]:
            if method := getattr(distribution, f"_{source}", None):
                return finish(method(*values))
    raise NotImplementedError(f"{type(distribution).__name__} has no {what}.")


def _statistic(what: str) -> Callable[..., Any]:
    def method(self: Distribution, name: str = what) -> Any:
        return _computed(self, what, name)

    return method


def _function(what: str) -> Callable[..., Any]:
    def method(self: Distribution, value: Any, name: str = what) -> Any:
        return _computed(self, what, name, convert(value, hint=self.dtype))

    return method


class Distribution:
    """A batch of distributions. A subclass defines `_sample_n`, `_log_prob`, `_mean` and so on."""

    # Has the shape of the batch, followed by that of an event.
    _template: Tensor
    _event_rank = 0

    def __init__(
        self,
        dtype: Any,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: Mapping[str, Any] | None = None,
        graph_parents: Any = None,
        name: str | None = None,
    ) -> None:
        self.dtype, self.reparameterization_type = dtype, reparameterization_type
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats
        given = (parameters or {}).items()
        self.parameters = {key: value for key, value in given if key not in ("self", "__class__")}
        self.name = name or type(self).__name__

    def _set_up(self, given: Mapping[str, Any], *keys: str, positive: str = "") -> list[Tensor]:
        """Initializes it from a constructor's arguments, and gives those named as tensors."""
        dtype = next((given[key].dtype for key in keys if is_tensor_like(given[key])), None)
        tensors = [convert(given[keys[0]], dtype)]
        tensors += [convert(given[key], tensors[0].dtype) for key in keys[1:]]
        if not tensors[0].dtype.is_floating:
            raise ValueError(f"The parameters must be floating-point, not {tensors[0].dtype.name}.")
        flags = given["validate_args"], given["allow_nan_stats"]
        Distribution.__init__(
            self, tensors[0].dtype, FULLY_REPARAMETERIZED, *flags, given, name=given["name"]
        )
        self._template = functools.reduce(ops.AddV2, map(ops.ZerosLike, tensors))
        return [
            self._checked(x, x > 0, f"`{key}` must be positive") if key in positive.split() else x
            for key, x in zip(keys, tensors, strict=True)
        ]

    def _checked(self, value: Tensor, holds: Tensor, demand: str) -> Tensor:
        return require(value, holds, demand) if self.validate_args else value

    def _defined_where(self, holds: Tensor, value: Tensor) -> Tensor:
        """A statistic that some parameters lack."""
        if self.allow_nan_stats:
            return ops.SelectV2(holds, value, float("nan"))
        return require(value, holds, "The statistic is undefined for these parameters")

    def _batch_shape(self) -> TensorShape:
        if not hasattr(self, "_template"):
            return TensorShape(None)
        return self._template.shape[: -self._event_rank or None]

    def _event_shape(self) -> TensorShape:
        return self._template.shape[-1:] if self._event_rank else TensorShape([])

    def _batch_shape_tensor(self) -> Tensor:
        return ops.Shape(self._template)[: -self._event_rank or None]

    def _event_shape_tensor(self) -> Tensor:
        return ops.Shape(self._template)[-1:] if self._event_rank else building.int_vector([])

    @property
    def batch_shape(self) -> TensorShape:
        return TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        return TensorShape(self._event_shape())

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        return ops.Equal(ops.Size(self.batch_shape_tensor()), 0)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        return ops.Equal(ops.Size(self.event_shape_tensor()), 0)

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        return type(self)(**self.parameters | override_parameters_kwargs)

    def _draws_shape(self, count: Any) -> Tensor:
        return building.joined([count], ops.Shape(self._template))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} cannot be sampled.")

    def sample(self, sample_shape: Any = (), seed: int | None = None, name: str = "sample") -> Any:
        """Draws whose shape is `sample_shape`, then that of the batch, then that of an event."""
        with name_scope(f"{self.name}_{name}"):
            leading = building.joined(ops.Reshape(convert(sample_shape, hint=dtypes.int32), [-1]))
            draws = self._sample_n(ops.Prod(leading, 0), seed)
            result = ops.Reshape(draws, building.joined(leading, ops.Shape(draws)[1:]))
        if (known := static_value(leading)) is not None:
            inner = self.batch_shape.concatenate(self.event_shape)
            result.set_shape(TensorShape(known.tolist()).concatenate(inner))
        return result

    batch_shape_tensor = _statistic("batch_shape_tensor")
    event_shape_tensor = _statistic("event_shape_tensor")
    covariance = _statistic("covariance")
    entropy = _statistic("entropy")
    mean = _statistic("mean")
    mode = _statistic("mode")
    stddev = _statistic("stddev")
    variance = _statistic("variance")
    cdf = _function("cdf")
    log_cdf = _function("log_cdf")
    log_prob = _function("log_prob")
    log_survival_function = _function("log_survival_function")
    prob = _function("prob")
    quantile = _function("quantile")
    survival_function = _function("survival_function")

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Any:
        return kl_divergence(self, other, self.allow_nan_stats, name)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Any:
        return self.entropy() + self.kl_divergence(other, name)


def require(value: Tensor, holds: Tensor, demand: str) -> Tensor:
    with control_dependencies([Assert(reduce_all(holds), [demand])]):
        return ops.Identity(value)


_divergences: dict[tuple[type, ...], Callable[..., Tensor]] = {}


class RegisterKL:
    """Decorates the function of `(a, b, name)` that gives the divergence for two classes."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._classes = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if self._classes in _divergences:
            raise ValueError(f"A divergence is already registered for {self._classes}.")
        _divergences[self._classes] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """The Kullback-Leibler divergence of the first distribution from the second."""
    kinds = type(distribution_a), type(distribution_b)
    for pair in itertools.product(*(kind.__mro__ for kind in kinds)):
        if pair in _divergences:
            with name_scope(name, "KullbackLeibler"):
                result = _divergences[pair](distribution_a, distribution_b, name=name)
                if allow_nan_stats:
                    return result
                return require(result, ~ops.IsNan(result), "The divergence is NaN")
    raise NotImplementedError(f"No divergence is registered for {kinds}.")
