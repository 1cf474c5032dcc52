"""Learning rates as functions of the step. When executing eagerly, each gives a callable."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.random import stateful
from tensorbrook._src.ops.building import cast

P = ParamSpec("P")


def _schedule(formula: Callable[P, Tensor]) -> Callable[P, Any]:
    named = api(formula)

    @functools.wraps(formula)
    def schedule(*args: P.args, **kwargs: P.kwargs) -> Any:
        rate = functools.partial(named, *args, **kwargs)
        return rate if current_graph() is None else rate()

    return schedule


def _numbers(learning_rate: Any, global_step: Any, *others: Any) -> list[Tensor]:
    """All as tensors of the learning rate's dtype."""
    if global_step is None:
        raise ValueError("A decaying learning rate needs a `global_step`.")
    rate = convert(learning_rate)
    return [rate, *(cast(convert(x, hint=rate.dtype), rate.dtype) for x in (global_step, *others))]


def _periods(step: Tensor, period: Tensor, staircase: bool) -> Tensor:
    return ops.Floor(step / period) if staircase else step / period


def _half_cosine(fraction: Tensor) -> Tensor:
    """Falls from one to zero as `fraction` goes from zero to one."""
    return 0.5 * (1.0 + ops.Cos(math.pi * fraction))


@_schedule
def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiplies the rate by `decay_rate` every `decay_steps`."""
    rate, step, period, factor = _numbers(learning_rate, global_step, decay_steps, decay_rate)
    return rate * factor ** _periods(step, period, staircase)


@_schedule
def natural_exp_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiplies the rate by `exp(-decay_rate)` every `decay_steps`."""
    rate, step, period, speed = _numbers(learning_rate, global_step, decay_steps, decay_rate)
    return rate * ops.Exp(-speed * _periods(step, period, staircase))


@_schedule
def inverse_time_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Divides the rate by a number that grows by `decay_rate` every `decay_steps`."""
    rate, step, period, speed = _numbers(learning_rate, global_step, decay_steps, decay_rate)
    return rate / (1.0 + speed * _periods(step, period, staircase))


@_schedule
def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Reaches the end rate after `decay_steps` or, with `cycle`, at each multiple of them."""
    rate, step, period, end, exponent = _numbers(
        learning_rate, global_step, decay_steps, end_learning_rate, power
    )
    if cycle:
        period *= ops.Maximum(ops.Ceil(step / period), 1)
    return (rate - end) * (1.0 - ops.Minimum(step, period) / period) ** exponent + end


@_schedule
def cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine to the fraction `alpha` of the rate."""
    rate, step, period, floor = _numbers(learning_rate, global_step, decay_steps, alpha)
    return rate * ((1.0 - floor) * _half_cosine(ops.Minimum(step, period) / period) + floor)


@_schedule
def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: Any = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """`cosine_decay` again and again, each time `t_mul` as long and `m_mul` as high."""
    rate, step, period, longer, higher, floor = _numbers(
        learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha
    )
    elapsed, is_even = step / period, ops.Equal(longer, 1)
    # The periods form a geometric series, unless they are all alike.
    growing = ops.Floor(ops.Log(1.0 - elapsed * (1.0 - longer)) / ops.Log(longer))
    restarts = ops.SelectV2(is_even, ops.Floor(elapsed), growing)
    begun = ops.SelectV2(is_even, restarts, (1.0 - longer**restarts) / (1.0 - longer))
    height = higher**restarts * _half_cosine((elapsed - begun) / longer**restarts)
    return rate * ((1.0 - floor) * height + floor)


def _linear_cosine(numbers: list[Tensor], noise: Callable[[Tensor], Any]) -> Tensor:
    rate, step, period, waves, alpha, beta = numbers
    step = ops.Minimum(step, period)
    line: Tensor = alpha + (period - step) / period + noise(step)
    return rate * (line * _half_cosine(waves * step / period * 2.0) + beta)


@_schedule
def linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """A falling line times a cosine."""
    numbers = _numbers(learning_rate, global_step, decay_steps, num_periods, alpha, beta)
    return _linear_cosine(numbers, lambda step: 0.0)


@_schedule
def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay` with noise on the line, whose variance decays."""

    def noise(step: Tensor) -> Tensor:
        stddev = ops.Sqrt(initial_variance / (1.0 + step) ** variance_decay)
        return stateful.normal([], stddev=stddev, dtype=step.dtype)

    numbers = _numbers(learning_rate, global_step, decay_steps, num_periods, alpha, beta)
    return _linear_cosine(numbers, noise)


@_schedule
def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """`values[i]`, where `x` is above `i` of the boundaries."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need one more value, not {len(values)}.")
    step, rate = convert(x), convert(values[0])
    for boundary, value in zip(boundaries, values[1:], strict=True):
        is_past = step > cast(convert(boundary, hint=step.dtype), step.dtype)
        rate = ops.SelectV2(is_past, convert(value, rate.dtype), rate)
    return rate
