"""Pieces that the kernels of string ops share. A string tensor is an object array of bytes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import define, no_gradient

define_string_op = functools.partial(define, gradient=no_gradient)


def attribute_bytes(text: str) -> bytes:
    """The bytes that a string attribute was given as."""
    return text.encode(errors="surrogateescape")


def vector(items: Iterable[Any], dtype: Any = object) -> Array:
    return np.fromiter(items, dtype)


def map_items(function: Callable[..., Any], *arrays: Array, dtype: Any = object) -> Array:
    """Applies a function to the corresponding items of arrays that broadcast together."""
    together = arrays if len(arrays) == 1 else np.broadcast_arrays(*arrays)
    results = map(function, *(array.ravel().tolist() for array in together))
    return vector(results, dtype).reshape(together[0].shape)


def flatten_rows(rows: Sequence[Sequence[Any]], dtype: Any = object) -> tuple[Array, Array]:
    """The items of all rows, and the offsets at which the rows start and end."""
    splits = [0, *itertools.accumulate(map(len, rows))]
    items = np.fromiter(itertools.chain.from_iterable(rows), dtype, splits[-1])
    return items, np.array(splits, np.int64)


def check_splits(splits: Array, count: int) -> None:
    """Raises unless `splits` cuts `count` values into rows."""
    bounds = splits.tolist()
    if not bounds or bounds[0] != 0 or bounds[-1] != count or bounds != sorted(bounds):
        raise ValueError(
            f"Row splits must rise from 0 to the number of values, {count}, but are {splits}"
        )


def rows_of(values: Array, splits: Array) -> list[list[Any]]:
    """The inverse of `flatten_rows`."""
    check_splits(splits, len(values))
    items = values.tolist()
    return [items[start:end] for start, end in itertools.pairwise(splits.tolist())]


def equal_to(strings: Array, one: bytes) -> Array:
    """Which strings equal `one`. Padding is one object many times over, so addresses tell most."""
    flat = np.ascontiguousarray(strings).reshape(-1)
    is_equal: Array = np.frombuffer(flat.data, np.uintp) == id(one)
    others = (~is_equal).nonzero()[0]
    is_equal[others] = flat[others] == np.array(one, object)
    return is_equal.reshape(strings.shape)
