"""Comparing gradients with finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.differentiation.gradient_tape import GradientTape

_DEFAULT_STEP = 2.0**-10


def _as_reals(tensor: Tensor) -> Array:
    """A flat copy in which each complex number takes two places."""
    return np.array(tensor).reshape(-1).view(tensor.dtype.real_dtype.numpy)


def _from_reals(reals: Array, like: Tensor) -> Tensor:
    return convert(reals.view(like.dtype.numpy).reshape(like.shape))


def _by_backpropagation(f: Callable[[Tensor], Tensor], x: Tensor) -> Array:
    with GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = f(x)
    outputs, inputs = _as_reals(y), _as_reals(x)
    jacobian = np.zeros((outputs.size, inputs.size), inputs.dtype)
    for row, seed in enumerate(np.eye(outputs.size, dtype=outputs.dtype)):
        grad = convert(tape.gradient(y, x, _from_reals(seed, y), "zero"))
        if grad.shape != x.shape:
            raise ValueError(f"The gradient has shape {grad.shape}, but its input has {x.shape}.")
        jacobian[row] = _as_reals(grad)
    return jacobian


def _by_differences(f: Callable[[Tensor], Tensor], x: Tensor, delta: float) -> Array:
    inputs = _as_reals(x)
    jacobian = np.zeros((_as_reals(f(x)).size, inputs.size), inputs.dtype)
    for column, step in enumerate(np.eye(inputs.size, dtype=inputs.dtype) * delta):
        above, below = ((inputs + side).astype(inputs.dtype) for side in (step, -step))
        above, below = (_as_reals(f(_from_reals(point, x))) for point in (above, below))
        jacobian[:, column] = (above.astype(np.float64) - below.astype(np.float64)) / (2 * delta)
    return jacobian


def compute_gradient(
    f: Callable[..., Any], x: Sequence[Any], delta: float | None = None
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """The Jacobians of `f(*x)` for each argument: by its gradient, and by central differences.

    Each has a row for every element of the result and a column for every element of the argument;
    a complex number counts as two elements.
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"`x` must be a list of the arguments of `f`, not {type(x).__name__}.")
    arguments = [convert(value) for value in x]
    theoretical, numerical = [], []
    for position, argument in enumerate(arguments):
        if not (argument.dtype.is_floating or argument.dtype.is_complex):
            raise ValueError(f"Argument {position} is {argument.dtype.name}, so has no gradient.")

        def of_one(value: Tensor, position: int = position) -> Tensor:
            return convert(f(*arguments[:position], value, *arguments[position + 1 :]))

        theoretical.append(_by_backpropagation(of_one, argument))
        numerical.append(
            _by_differences(of_one, argument, _DEFAULT_STEP if delta is None else delta)
        )
    return tuple(theoretical), tuple(numerical)
