"""Distributions over classes and counts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook._src.compat.v1.distributions.base import (
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
)
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.arrays.indexing import one_hot
from tensorbrook._src.library.math.reductions import reduce_max, reduce_sum
from tensorbrook._src.library.nn import activations, losses
from tensorbrook._src.library.random import stateful
from tensorbrook._src.ops import building
from tensorbrook._src.ops.building import cast


class _Discrete(Distribution):
    """Given by either `logits` or `probs`, and has both."""

    def _set_up_odds(self, given: Mapping[str, Any], is_binary: bool = False) -> None:
        if (given["logits"] is None) == (given["probs"] is None):
            raise ValueError("Give either `logits` or `probs`.")
        if given["probs"] is None:
            (self.logits,) = self._set_up(given, "logits")
            self.probs = (ops.Sigmoid if is_binary else activations.softmax)(self.logits)
        else:
            (probs,) = self._set_up(given, "probs")
            self.probs = self._checked(
                probs, (probs >= 0) & (probs <= 1), "`probs` is not in [0, 1]"
            )
            logs = ops.Log(self.probs)
            self.logits = logs - ops.Log1p(-self.probs) if is_binary else logs
        self.dtype = dtypes.as_dtype(given.get("dtype", self.dtype))
        self.reparameterization_type = NOT_REPARAMETERIZED


class Bernoulli(_Discrete):
    """Gives 1 with a probability, and else 0."""

    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        self._set_up_odds(locals(), is_binary=True)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        u = stateful.uniform(self._draws_shape(n), dtype=self.probs.dtype, seed=seed)
        return cast(u < self.probs, self.dtype)

    def _expected_log_prob(self, share_of_ones: Tensor) -> Tensor:
        ones = ops.MulNoNan(ops.Softplus(-self.logits), share_of_ones)
        return -ones - ops.MulNoNan(ops.Softplus(self.logits), 1 - share_of_ones)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = cast(x, self.logits.dtype)
        logits, labels = self.logits + ops.ZerosLike(x), x + self._template
        return -losses.sigmoid_cross_entropy_with_logits(labels, logits)

    def _entropy(self) -> Tensor:
        return -self._expected_log_prob(self.probs)

    def _mean(self) -> Tensor:
        return self.probs

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _mode(self) -> Tensor:
        return cast(self.probs > 0.5, self.dtype)


def _class_draws(logits: Tensor, count: Any, seed: int | None) -> Tensor:
    """Of the shape `[count, *batch]`."""
    rows = ops.Reshape(logits, [-1, building.extent(logits, -1)])
    draws = ops.Transpose(stateful.categorical(rows, count, dtypes.int32, seed), [1, 0])
    return ops.Reshape(draws, building.joined([count], ops.Shape(logits)[:-1]))


class Categorical(_Discrete):
    """Gives the number of a class. The classes lie along the last axis of the parameter."""

    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        self._set_up_odds(locals())
        self._template = reduce_sum(self._template, -1)
        self.event_size = convert(building.extent(self.logits, -1))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return cast(_class_draws(self.logits, n, seed), self.dtype)

    def _log_prob(self, k: Tensor) -> Tensor:
        zeros = self._template + cast(ops.ZerosLike(k), self.logits.dtype)
        labels = cast(k, dtypes.int32) + cast(zeros, dtypes.int32)
        logits = self.logits + zeros[..., None]
        return -losses.sparse_softmax_cross_entropy_with_logits(labels, logits)

    def _cdf(self, k: Tensor) -> Tensor:
        """The probability of a class below `k`, as in TensorFlow."""
        is_below = cast(ops.Range(0, self.event_size, 1), k.dtype) < k[..., None]
        return reduce_sum(self.probs * cast(is_below, self.probs.dtype), -1)

    def _entropy(self) -> Tensor:
        return -reduce_sum(ops.MulNoNan(activations.log_softmax(self.logits), self.probs), -1)

    def _mode(self) -> Tensor:
        return cast(ops.ArgMax(self.logits, -1), self.dtype)


class Multinomial(_Discrete):
    """How often each class comes up in `total_count` draws."""

    _event_rank = 1

    def __init__(
        self,
        total_count: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        self._set_up_odds(locals())
        self.total_count = convert(total_count, self.dtype)
        self._template = ops.ZerosLike(self._mean())

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        most = cast(reduce_max(self.total_count), dtypes.int32)
        draws = _class_draws(ops.BroadcastTo(self.logits, self._draws_shape(n)), most, seed)
        turns = ops.Cumsum(ops.OnesLike(draws), 0, exclusive=True)
        counted = ops.SelectV2(cast(turns, self.dtype) < self.total_count, draws, -1)
        return reduce_sum(one_hot(counted, building.extent(self.logits, -1), dtype=self.dtype), 0)

    def _log_prob(self, counts: Tensor) -> Tensor:
        logs = ops.MulNoNan(activations.log_softmax(self.logits), counts) - ops.Lgamma(counts + 1)
        return ops.Lgamma(self.total_count + 1) + reduce_sum(logs, -1)

    def _mean(self) -> Tensor:
        return self.total_count[..., None] * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)

    def _covariance(self) -> Tensor:
        return ops.MatrixDiag(self._mean()) - self._mean()[..., None] * self.probs[..., None, :]


@RegisterKL(Bernoulli, Bernoulli)
def _between_bernoullis(a: Bernoulli, b: Bernoulli, name: str | None = None) -> Tensor:
    return a._expected_log_prob(a.probs) - b._expected_log_prob(a.probs)


@RegisterKL(Categorical, Categorical)
def _between_categoricals(a: Categorical, b: Categorical, name: str | None = None) -> Tensor:
    own, other = activations.log_softmax(a.logits), activations.log_softmax(b.logits)
    return reduce_sum(ops.MulNoNan(own - other, ops.Exp(own)), -1)
