"""Random ops whose counter and key are the three integers of a variable."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, Rule, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, random_rejection, rules
from tensorbrook._src.ops.random_bits import BLOCKS_PER_NUMBER, PHILOX, Philox, require_philox
from tensorbrook._src.ops.random_stateless import (
    COUNT_TYPES,
    INDEX_TYPES,
    requested_shape,
    shape_ending_in_parameters,
)
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.ops.variables import contents

STATE_SIZE = 3
# What a binomial op counts each sample as, when it sets counters aside.
_NUMBERS_PER_BINOMIAL = 50


def _check_state(resource: Fact, algorithm: Fact) -> None:
    rules.with_rank(algorithm, 0, "algorithm")
    require_philox(algorithm.scalar())
    shape = contents(resource, dtypes.int64)
    if not shapes.compatible(shape, (STATE_SIZE,)):
        raise ValueError(f"A Philox state must have shape [3], not {format_shape(shape)}")


def _advance(cell: VariableCell, numbers: int) -> Array:
    """Moves the state past what `numbers` draws may use, and returns it as it was."""
    with cell.lock:
        state = cell.read()
        key, counter = _source(state).skip(numbers * BLOCKS_PER_NUMBER % 2**64).to_arrays()
        cell.write(np.concatenate([counter, key]).astype(np.int64))
    return state


def _source(state: Array) -> Philox:
    return Philox.from_arrays(state[2:], state[:2])


def _skip_shape(resource: Fact, alg: Fact, delta: Fact) -> Shape:
    _check_state(resource, alg)
    rules.with_rank(delta, 0, "delta")
    return (STATE_SIZE,)


def _expand_read_and_skip(resource: Tensor, alg: Tensor, delta: Tensor) -> Tensor:
    state = ops.ReadVariableOp(resource, dtype=dtypes.int64)
    words, blocks = ops.Bitcast(state, type=dtypes.uint64), delta * BLOCKS_PER_NUMBER
    low = words[0] + blocks
    moved = ops.Pack([low, words[1] + ops.Cast(low < blocks, DstT=dtypes.uint64), words[2]])
    ops.AssignVariableOp.many(resource, ops.Bitcast(moved, type=dtypes.int64))
    return state


define(
    "RngReadAndSkip",
    "resource: resource, alg: int32, delta: uint64 -> value: int64",
    shape=_skip_shape,
    constants=["alg"],
    kernel=lambda cell, alg, delta: _advance(cell, int(delta)),
    expand=_expand_read_and_skip,
    gradient=no_gradient,
    effect=Effect.WRITES,
)

define(
    "RngSkip",
    "resource: resource, algorithm: int64, delta: int64 ->",
    shape=_skip_shape,
    constants=["algorithm"],
    kernel=lambda cell, algorithm, delta: _advance(cell, int(delta)),
    gradient=no_gradient,
    effect=Effect.WRITES,
)


def next_key_and_counter(resource: Tensor, algorithm: Any, shape: Tensor) -> list[Tensor]:
    """Takes from a state the key and counter for a result of this shape."""
    count = ops.Cast(ops.Prod(building.cast(shape, dtypes.int64), 0), DstT=dtypes.uint64)
    words = ops.Bitcast(ops.RngReadAndSkip(resource, algorithm, count), type=dtypes.uint64)
    return [words[2:], words[:2]]


def _draw_shape(resource: Fact, algorithm: Fact, shape: Fact, *bounds: Fact) -> Shape:
    _check_state(resource, algorithm)
    return requested_shape(shape, *bounds)


def _through(stateless_name: str) -> Rule:
    def expand(
        resource: Tensor, algorithm: Tensor, shape: Tensor, *bounds: Tensor, dtype: DType
    ) -> Any:
        start = next_key_and_counter(resource, PHILOX, shape)
        return getattr(ops, stateless_name)(shape, *start, PHILOX, *bounds, dtype=dtype)

    return expand


for _name, _stateless_name, _bounds, _default in [
    ("StatefulUniform", "StatelessRandomUniformV2", "", "float32"),
    ("StatefulStandardNormalV2", "StatelessRandomNormalV2", "", "float32"),
    ("StatefulTruncatedNormal", "StatelessTruncatedNormalV2", "", "float32"),
    ("StatefulUniformFullInt", "StatelessRandomUniformFullIntV2", "", "uint64"),
    ("StatefulUniformInt", "StatelessRandomUniformIntV2", "minval: dtype, maxval: dtype", "int64"),
]:
    define(
        _name,
        f"resource: resource, algorithm: int64, shape: shape_dtype, {_bounds} -> output: dtype",
        f"dtype: type = {_default}; shape_dtype: type = int64",
        shape=_draw_shape,
        constants=["algorithm", "shape"],
        expand=_through(_stateless_name),
        gradient=no_gradient,
        effect=Effect.WRITES,
    )


def _binomial_shape(resource: Fact, algorithm: Fact, shape: Fact, *parameters: Fact) -> Shape:
    _check_state(resource, algorithm)
    return shape_ending_in_parameters(shape, *parameters)


def _binomial(
    cell: VariableCell, algorithm: Array, shape: Array, counts: Array, probs: Array, *, dtype: DType
) -> Array:
    padded_count = int(shape.prod()) + 3 * np.broadcast(counts, probs).size
    source = _source(_advance(cell, padded_count * _NUMBERS_PER_BINOMIAL))
    return random_rejection.binomial(source, tuple(shape.tolist()), dtype.numpy, counts, probs)


define(
    "StatefulRandomBinomial",
    "resource: resource, algorithm: int64, shape: S, counts: T, probs: T -> output: dtype",
    f"S: {INDEX_TYPES}; T: {COUNT_TYPES} = float64; dtype: {COUNT_TYPES} = int64",
    shape=_binomial_shape,
    constants=["algorithm", "shape"],
    kernel=_binomial,
    gradient=no_gradient,
    effect=Effect.WRITES,
)
