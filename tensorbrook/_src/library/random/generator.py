"""tf.random.Generator: a stream of random numbers whose state is a variable."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.random import arguments
from tensorbrook._src.library.random.arguments import shape_tensor
from tensorbrook._src.ops import building
from tensorbrook._src.ops.random_bits import DOUBLE_WORD, PHILOX, THREEFRY
from tensorbrook._src.ops.random_streams import entropy
from tensorbrook._src.ops.random_variables import STATE_SIZE, next_key_and_counter
from tensorbrook._src.state.trackable import AutoTrackable
from tensorbrook._src.state.variable import Variable


def _state_size(alg: Any) -> int:
    return 2 if arguments.algorithm_id(alg) == THREEFRY else STATE_SIZE


def _as_words(values: Any, count: int) -> Array:
    """`count` int64 words: an integer's, lowest first, or a vector's, with zeros put in front."""
    if isinstance(values, int | np.integer):
        values = [int(values) >> 64 * place for place in range(count)]
    elif np.ndim(values) == 0:
        values = [values]
    if np.ndim(values) != 1:
        raise ValueError(f"A seed must be an integer or a vector of them, not {values!r}.")
    words = [int(value) & DOUBLE_WORD for value in values[:count]]
    return np.array([0] * (count - len(words)) + words, np.uint64).astype(np.int64)


def _as_state(state: Any) -> Tensor:
    if isinstance(state, list | tuple) and not any(map(is_tensor_like, state)):
        state = _as_words(state, len(state))
    return building.cast(convert(state), dtypes.int64)


def _state_from(key: Any, counter: Any, alg: Any) -> Tensor:
    key, counter = _as_state([key]), _as_state(counter)
    key.shape.assert_is_compatible_with([1])
    counter.shape.assert_is_compatible_with([_state_size(alg) - 1])
    return ops.ConcatV2([counter, key], 0)


def create_rng_state(seed: Any, alg: Any) -> Tensor:
    """The state that an integer or a vector seeds an algorithm with."""
    return convert(_as_words(seed, _state_size(alg)))


class Generator(AutoTrackable):
    """Draws random numbers and advances its state, which checkpoints save.

    It starts from a copy of another generator, or from a `state` (a vector, or a variable to
    share) and an `alg`. The `from_` methods are the usual way to make one.
    """

    def __init__(self, copy_from: Any = None, state: Any = None, alg: Any = None) -> None:
        if (copy_from is None) == (state is None) or (state is None) != (alg is None):
            raise ValueError("A generator needs either `copy_from`, or both `state` and `alg`.")
        if copy_from is not None:
            state, alg = convert(copy_from.state), copy_from.algorithm
        self._alg = arguments.algorithm_id(alg)
        if not isinstance(state, Variable):
            state = Variable(_as_state(state), trainable=False, name="StateVar")
        state.shape.assert_is_compatible_with([_state_size(alg)])
        self._state_var: Variable = state

    @classmethod
    def from_state(cls, state: Any, alg: Any) -> Generator:
        """A generator with this state."""
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Generator:
        """A generator seeded with an integer or a vector."""
        alg = PHILOX if alg is None else alg
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Generator:
        """A generator seeded by the operating system."""
        return cls.from_seed(entropy(64 * STATE_SIZE), alg)

    @classmethod
    def from_key_counter(cls, key: Any, counter: Any, alg: Any) -> Generator:
        """A generator at `counter` in the stream of `key`."""
        return cls(state=_state_from(key, counter, alg), alg=alg)

    @property
    def state(self) -> Variable:
        """The variable that holds the counter and then the key."""
        return self._state_var

    @property
    def algorithm(self) -> int:
        """The number of the algorithm."""
        return self._alg

    @property
    def key(self) -> Tensor:
        """The key, which tells this generator's stream from others."""
        return self._state_var[-1]

    def reset(self, state: Any) -> None:
        """Replaces the state."""
        self._state_var.assign(_as_state(state))

    def reset_from_seed(self, seed: Any) -> None:
        """Starts again from a seed."""
        self.reset(create_rng_state(seed, self._alg))

    def reset_from_key_counter(self, key: Any, counter: Any) -> None:
        """Moves to `counter` in the stream of `key`."""
        self.reset(_state_from(key, counter, self._alg))

    def _advance(self, step: Callable[[Tensor], Any]) -> Any:
        """Applies `step` to the state's handle. The copies of a distributed state move together."""
        context.variable_accessed(self._state_var)
        first, *_ = (step(copy.handle) for copy in self._state_var._copies_in_use())
        return first

    def skip(self, delta: Any) -> Tensor:
        """Advances as if `delta` numbers had been drawn, and returns the old state."""
        numbers = building.cast(convert(delta), dtypes.uint64)
        return self._advance(lambda state: ops.RngReadAndSkip(state, self._alg, numbers))  # type: ignore[no-any-return]

    def _stream(self, shape: Tensor) -> list[Any]:
        key, counter = self._advance(lambda state: next_key_and_counter(state, self._alg, shape))
        distribution = context.local.state.distribution
        if self._state_var._values and distribution and distribution.replica is not None:
            # Replicas share a state, so each derives a key of its own from it.
            place = convert([distribution.replica, 0], dtypes.uint64)
            key = ops.StatelessRandomUniformFullIntV2([1], key, place, PHILOX, dtype=dtypes.uint64)
        return [key, counter, self._alg]

    @api
    def normal(
        self,
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed values."""
        shape = shape_tensor(shape)
        values = ops.StatelessRandomNormalV2(shape, *self._stream(shape), dtype=dtype)
        return arguments.rescaled(values, mean, stddev)

    @api
    def truncated_normal(
        self,
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed values, drawn again where they fall beyond two deviations."""
        shape = shape_tensor(shape)
        values = ops.StatelessTruncatedNormalV2(shape, *self._stream(shape), dtype=dtype)
        return arguments.rescaled(values, mean, stddev)

    @api
    def uniform(
        self,
        shape: Any,
        minval: Any = 0,
        maxval: Any = None,
        dtype: Any = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Values spread evenly over [minval, maxval); for integers with neither bound, over all."""
        shape, dtype = shape_tensor(shape), dtypes.as_dtype(dtype)
        arguments.require_both_bounds(minval, maxval, dtype)
        return arguments.keyed_uniform(shape, self._stream(shape), minval, maxval, dtype)

    @api
    def uniform_full_int(
        self, shape: Any, dtype: Any = dtypes.uint64, name: str | None = None
    ) -> Tensor:
        """Integers spread evenly over all that `dtype` holds."""
        shape = shape_tensor(shape)
        return ops.StatelessRandomUniformFullIntV2(shape, *self._stream(shape), dtype=dtype)

    @api
    def binomial(
        self,
        shape: Any,
        counts: Any,
        probs: Any,
        dtype: Any = dtypes.int32,
        name: str | None = None,
    ) -> Tensor:
        """Numbers of successes in `counts` trials. `shape` ends with the parameters' shape."""
        inputs = self._alg, shape_tensor(shape), *arguments.binomial_parameters(counts, probs)
        return self._advance(lambda state: ops.StatefulRandomBinomial(state, *inputs, dtype=dtype))  # type: ignore[no-any-return]

    def make_seeds(self, count: Any = 1) -> Tensor:
        """Seeds for stateless ops, as the `count` columns of a matrix."""
        keys = self.uniform_full_int([count], dtypes.int64)
        return ops.Pack([keys, ops.ZerosLike(keys)])

    def split(self, count: int = 1) -> list[Generator]:
        """New generators, independent of this one and of each other."""
        counter = [0] * (_state_size(self._alg) - 1)
        keys = self.uniform_full_int([count], dtypes.int64)
        return [Generator.from_key_counter(key, counter, self._alg) for key in keys]


class _Global:
    lock = threading.Lock()
    generator: Generator | None = None
    # The key that the operating system gave it. While it has that key, no one has seeded it.
    unseeded_key: int | None = None


def _draw_global_state(generator: Generator) -> None:
    with context.scoped(handler=None, recorders=()):
        generator.reset_from_seed(entropy(64 * STATE_SIZE))
        _Global.unseeded_key = int(generator.key.numpy())


def get_global_generator() -> Generator:
    """The process's generator. Unless one has been set, the operating system seeds it."""
    with _Global.lock, context.scoped(handler=None, recorders=()):
        if _Global.generator is None:
            _Global.generator = Generator.from_seed(0)
            _draw_global_state(_Global.generator)
        return _Global.generator


def set_global_generator(generator: Generator) -> None:
    """Replaces the process's generator. Functions traced earlier keep the old one."""
    _Global.generator = generator


def _after_fork() -> None:
    _Global.lock = threading.Lock()
    generator = _Global.generator
    with context.scoped(handler=None, recorders=()):
        if generator is not None and int(generator.key.numpy()) == _Global.unseeded_key:
            _draw_global_state(generator)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
