"""Ops that take each innermost row of a sparse tensor as a whole: as a set or as a sequence."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.sparse_indices import (
    as_codes,
    check_bounds,
    check_order,
    entries_and_rank,
    row_major_order,
    starts_of_runs,
)

_SET_ATTRIBUTES = (
    "validate_indices: bool = True; T: int8 | int16 | int32 | int64 | uint8 | uint16 | string"
)
# From whether each item is in the first set and in the second, to whether it is in the result.
_SET_OPERATIONS: dict[str, Callable[[Array, Array], Any]] = {
    "a-b": lambda a, b: a & ~b,
    "b-a": lambda a, b: b & ~a,
    "intersection": np.logical_and,
    "union": np.logical_or,
}


class _Rows(NamedTuple):
    """Items, each with the index of the row that it lies in, among rows of shape `shape`."""

    places: Array
    items: Array
    shape: list[int]


def _read_rows(parts: tuple[Array, ...], validate: bool) -> _Rows:
    """The rows of one dense tensor, or of the three parts of a sparse one."""
    if len(parts) == 1:
        shape = parts[0].shape
        return _Rows(np.argwhere(np.ones(shape))[:, :-1], parts[0].ravel(), list(shape[:-1]))
    indices, values, dense_shape = parts
    if validate:
        check_bounds(indices, dense_shape)
        check_order(indices)
    check_bounds(indices[:, :-1], dense_shape[:-1])
    return _Rows(indices[:, :-1], values, dense_shape[:-1].tolist())


def _shape_of_rows(parts: tuple[Fact, ...], min_rank: int = 2) -> Shape:
    shape = parts[0].shape
    if len(parts) > 1:
        entries_and_rank(*parts)
        shape = rules.shape_from_tensor(parts[2])
    rules.require_min_rank(Fact(shape), min_rank, "input")
    return shape and shape[:-1]


def _combine_sets(first: _Rows, second: _Rows, operation: str) -> list[Array]:
    distinct, *codes = as_codes(first.items, second.items)
    entries = np.column_stack(
        [np.concatenate([first.places, second.places]), np.concatenate(codes)]
    )
    order = row_major_order(entries)
    starts = np.flatnonzero(starts_of_runs(entries[order]))
    is_first = order < len(first.items)
    in_first, in_second = (np.logical_or.reduceat(side, starts) for side in (is_first, ~is_first))
    kept = entries[order[starts[_SET_OPERATIONS[operation](in_first, in_second)]]]
    positions = np.arange(len(kept))
    columns = positions - np.maximum.accumulate(positions * starts_of_runs(kept[:, :-1]))
    shape = np.array([*first.shape, columns.max(initial=-1) + 1], np.int64)
    return [np.column_stack([kept[:, :-1], columns]), distinct[kept[:, -1]], shape]


def _define_set_operation(name: str, first: list[str], second: list[str]) -> None:
    def shape(*inputs: Fact, set_operation: str) -> list[Shape]:
        if set_operation.lower() not in _SET_OPERATIONS:
            raise ValueError(f"{set_operation!r} is not one of {list(_SET_OPERATIONS)}")
        a, b = _shape_of_rows(inputs[: len(first)]), _shape_of_rows(inputs[len(first) :])
        if not shapes.compatible(a, b):
            raise ValueError(
                "The sets must agree in all but their last dimension, but have leading "
                f"dimensions {format_shape(a)} and {format_shape(b)}"
            )
        leading = shapes.merge(a, b)
        rank = None if leading is None else len(leading) + 1
        return [(None, rank), (None,), (rank,)]

    def kernel(*inputs: Array, set_operation: str, validate_indices: bool) -> list[Array]:
        a = _read_rows(inputs[: len(first)], validate_indices)
        b = _read_rows(inputs[len(first) :], validate_indices)
        return _combine_sets(a, b, set_operation.lower())

    define(
        f"{name}SetOperation",
        f"{', '.join(first + second)} "
        "-> result_indices: int64, result_values: T, result_shape: int64",
        f"set_operation: string; {_SET_ATTRIBUTES}",
        shape=shape,
        constants=[f"set{n}_shape" for n, parts in enumerate([first, second], 1) if len(parts) > 1],
        kernel=kernel,
        gradient=no_gradient,
    )


def _sparse_input(name: str) -> list[str]:
    return [f"{name}_indices: int64", f"{name}_values: T", f"{name}_shape: int64"]


_define_set_operation("DenseToDense", ["set1: T"], ["set2: T"])
_define_set_operation("DenseToSparse", ["set1: T"], _sparse_input("set2"))
_define_set_operation("SparseToSparse", _sparse_input("set1"), _sparse_input("set2"))


def _set_size(*parts: Array, validate_indices: bool) -> Array:
    rows = _read_rows(parts, validate_indices)
    distinct = _combine_sets(rows, rows, "union")[0]
    sizes = np.zeros(rows.shape, np.int32)
    np.add.at(sizes, tuple(distinct[:, :-1].T), 1)
    return sizes


define(
    "SetSize",
    f"{', '.join(_sparse_input('set'))} -> size: int32",
    _SET_ATTRIBUTES,
    shape=lambda *parts: _shape_of_rows(parts),
    constants=["set_shape"],
    kernel=_set_size,
    gradient=no_gradient,
)


def _edit_distance_shape(*parts: Fact) -> Shape:
    a, b = _shape_of_rows(parts[:3]), _shape_of_rows(parts[3:])
    if a is None or b is None:
        return None
    if len(a) != len(b):
        raise ValueError(f"`hypothesis` has rank {len(a) + 1}, but `truth` has {len(b) + 1}")
    return tuple(None if x is None or y is None else max(x, y) for x, y in zip(a, b, strict=True))


def _levenshtein(first: Array, second: Array) -> int:
    short, long = sorted([first, second], key=len)
    steps = np.arange(len(long) + 1)
    costs = steps
    for item in short:
        without_insertions = costs + 1
        without_insertions[1:] = np.minimum(costs[1:] + 1, costs[:-1] + (long != item))
        costs = np.minimum.accumulate(without_insertions - steps) + steps
    return int(costs[-1])


def _sequences(places: Array, codes: Array) -> dict[tuple[int, ...], Array]:
    order = row_major_order(places)
    bounds = [*np.flatnonzero(starts_of_runs(places[order])).tolist(), len(order)]
    return {
        tuple(places[order[start]].tolist()): codes[order[start:end]]
        for start, end in itertools.pairwise(bounds)
    }


def _edit_distance(*parts: Array, normalize: bool) -> Array:
    hypothesis, truth = _read_rows(parts[:3], False), _read_rows(parts[3:], False)
    _, guessed_codes, true_codes = as_codes(hypothesis.items, truth.items)
    guesses = _sequences(hypothesis.places, guessed_codes)
    truths = _sequences(truth.places, true_codes)
    distances = np.zeros(np.maximum(hypothesis.shape, truth.shape), np.float32)
    nothing = true_codes[:0]
    for place in guesses | truths:
        wanted = truths.get(place, nothing)
        distances[place] = _levenshtein(guesses.get(place, nothing), wanted)
        if normalize:
            distances[place] /= len(wanted)
    return distances


define(
    "EditDistance",
    f"{', '.join(_sparse_input('hypothesis') + _sparse_input('truth'))} -> output: float32",
    "normalize: bool = True; T: type",
    shape=_edit_distance_shape,
    constants=["hypothesis_shape", "truth_shape"],
    kernel=_edit_distance,
    gradient=no_gradient,
)
